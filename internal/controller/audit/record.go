package audit

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// record is what an informer holds in place of an object. A decoded Pod takes tens of kilobytes,
// and is needed only when it or a policy changes, so it is kept as compressed JSON.
type record struct {
	// The metadata is only what an informer needs.
	metav1.PartialObjectMetadata
	object *ownership.Object
	// packed is nil for a kind that is watched only as an owner.
	packed []byte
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
	var err error
	r.packed, err = pack(object.Object)
	return r, err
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

func pack(content map[string]any) ([]byte, error) {
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	var packed bytes.Buffer
	w.Reset(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(content), w.Close())
	return bytes.Clone(packed.Bytes()), err
}

// unpack decodes the object into a typed one, or into a map.
func (r *record) unpack(into any) error {
	reader := decompressors.Get().(io.Reader)
	defer decompressors.Put(reader)
	if err := reader.(flate.Resetter).Reset(bytes.NewReader(r.packed), nil); err != nil {
		return err
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}
