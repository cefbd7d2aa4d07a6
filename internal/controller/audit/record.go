package audit

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"io"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// record is what an informer holds in place of an object. A decoded Pod takes tens of kilobytes,
// and is needed only when it or a policy changes, so it is kept as compressed JSON.
type record struct {
	// The metadata is only what an informer needs.
	metav1.PartialObjectMetadata
	object *ownership.Object
	// packed is nil for a kind that is watched only as an owner. It continues the stream that sibling starts, if there is one.
	packed, sibling []byte
	// workload is where the object takes its pod template from, if not from itself.
	workload *workloadRef
	// draining is true while the garbage collector deletes all that the object owns, a report too.
	draining bool

	// findings are those under the rules that judged names. Only the reconciler of the
	// object's namespace touches the two.
	findings []ownership.Finding
	judged   string
}

// newRecord takes the object over.
func newRecord(kind *ownership.Kind, object *unstructured.Unstructured, keep bool) (*record, error) {
	r := &record{
		object:   ownership.NewObject(kind, object),
		workload: workloadOf(kind, object),
		draining: slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents),
	}
	r.Namespace, r.Name, r.ResourceVersion = r.object.Namespace, r.object.Name, object.GetResourceVersion()
	if !keep {
		return r, nil
	}
	object.SetManagedFields(nil)
	return r, r.pack(object.Object)
}

// DeepCopyObject implements runtime.Object. What the copy shares is never changed in place.
func (r *record) DeepCopyObject() runtime.Object {
	clone := *r
	return &clone
}

// A compressor takes about a megabyte, and a decompressor 40 KiB.
var (
	compressors = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.BestSpeed) // It fails only for an unknown level.
		return w
	}}
	decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// siblings holds one packed object for each recent owner. The Pods of one owner differ in a few hundred
// bytes, and that is all that each takes once it is compressed after another.
var siblings = lru.New(1024)

// window is how far back a compressor finds what repeats.
const window = 32 << 10

func (r *record) pack(content map[string]any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	if len(r.object.Owners) == 0 || len(text) > window {
		r.packed = compress(nil, text)
		return nil
	}
	sibling, found := siblings.Get(r.object.Owners[0].UID)
	if !found {
		r.packed = compress(nil, text)
		siblings.Add(r.object.Owners[0].UID, r.packed)
		return nil
	}
	r.sibling = sibling.([]byte)
	before, err := decompress(nil, r.sibling)
	r.packed = compress(before, text)
	return err
}

// compress has a text refer to the one before it. That is a preset dictionary, without a new compressor for each.
func compress(before, text []byte) []byte {
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	var packed bytes.Buffer // A write to it never fails.
	w.Reset(&packed)
	_, _ = w.Write(before)
	_ = w.Flush()
	packed.Reset()
	_, _ = w.Write(text)
	_ = w.Close()
	return bytes.Clone(packed.Bytes())
}

func decompress(before, packed []byte) ([]byte, error) {
	reader := decompressors.Get().(io.Reader)
	defer decompressors.Put(reader)
	if err := reader.(flate.Resetter).Reset(bytes.NewReader(packed), before); err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// unpack decodes the object into a typed one, or into a map.
func (r *record) unpack(into any) (err error) {
	var text []byte
	for _, packed := range [][]byte{r.sibling, r.packed} {
		if packed != nil && err == nil {
			text, err = decompress(text, packed)
		}
	}
	return cmp.Or(err, utiljson.Unmarshal(text, into))
}
