package enforce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
)

// id names a bylaw among those of all parts.
type id struct{ part, key string }

// version is one edit of a bylaw with its parameters: all that is needed to compile it again.
type version struct {
	Part       string             `json:"part"`
	Namespace  string             `json:"namespace,omitempty"`
	Name       string             `json:"name"`
	UID        types.UID          `json:"uid,omitempty"`
	Generation int64              `json:"generation,omitempty"`
	ReportAs   string             `json:"reportAs,omitempty"`
	AttachedBy string             `json:"attachedBy,omitempty"`
	Spec       v1alpha1.BylawSpec `json:"spec"`
	// Params is the data of its ConfigMap.
	Params map[string]string `json:"params,omitempty"`

	// hash and size are those of its JSON.
	hash string
	size int
}

// seal completes a version, which must not change afterwards.
func (v *version) seal() *version {
	data := mustMarshal(v)
	v.hash, v.size = digest.Of(data), len(data)
	return v
}

func (v *version) id() id { return id{v.Part, v.bylaw().Key()} }

func (v *version) bylaw() compile.Bylaw {
	b := compile.Bylaw{Namespace: v.Namespace, Name: v.Name, AttachedBy: v.AttachedBy, Spec: v.Spec}
	if v.ReportAs != "" {
		b.Annotations = map[string]string{v1alpha1.AnnotationReportAs: v.ReportAs}
	}
	return b
}

func (v *version) configMap() *v1alpha1.ConfigMapParams {
	if v.Spec.Params == nil {
		return nil
	}
	return v.Spec.Params.ConfigMap
}

func (v *version) byReference() bool {
	return v.configMap() != nil && v.configMap().Delivery == v1alpha1.DeliveryReference
}

// candidate is a bylaw as it is written now, and what became of it.
type candidate struct {
	*version
	// kind and created are those of its API object, if it has one.
	kind    string
	created time.Time

	diagnostics diag.List
	// inForce is the candidate's own version, or else its last good one, or else nil.
	inForce *version
	// stuck is true if not even the last good version compiles, so its policies must be left alone.
	stuck bool
}

func newCandidate(part string, b compile.Bylaw) *candidate {
	return &candidate{version: &version{
		Part: part, Namespace: b.Namespace, Name: b.Name, AttachedBy: b.AttachedBy, Spec: b.Spec,
		ReportAs: b.Annotations[v1alpha1.AnnotationReportAs],
	}}
}

func (c *candidate) accepted() bool { return !c.diagnostics.Has(diag.Error) }

// The faults that the controller finds before the compiler does.
const (
	missingParams = "missing-params"
	overCap       = "over-cap"
)

func (c *candidate) refuse(id, path, format string, args ...any) {
	c.diagnostics = append(c.diagnostics, diag.Diagnostic{ID: id, Severity: diag.Error, Path: path, Message: fmt.Sprintf(format, args...)})
}

// add puts a version among the bylaws. One that is kept past a broken edit takes its parameters
// along, since its ConfigMap may be the very thing that broke, and others may use the new contents.
func (f *InForce) add(v *version, kept bool) {
	b := v.bylaw()
	if ref := v.configMap(); ref != nil {
		b.Spec.Params = v.Spec.Params.DeepCopy()
		held := metav1.ObjectMeta{Namespace: cmp.Or(ref.Namespace, v.Namespace), Name: ref.Name}
		switch {
		case kept && v.byReference():
			// A reference to what is gone would refuse every request, even those that finish a deletion.
			b.Spec.Params = &v1alpha1.Params{Values: &runtime.RawExtension{Raw: mustMarshal(v.Params)}}
		case kept:
			held.Name += "@" + v.hash
			b.Spec.Params.ConfigMap.Name = held.Name
		}
		f.Options.ConfigMaps = append(f.Options.ConfigMaps, corev1.ConfigMap{ObjectMeta: held, Data: v.Params})
	}
	f.Bylaws = append(f.Bylaws, b)
}

// mustMarshal is for values that came from JSON.
func mustMarshal(value any) []byte {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	return data
}
