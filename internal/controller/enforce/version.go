package enforce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/index"
)

// id names a bylaw among those of all parts.
type id = rollout.Source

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

func (v *version) id() id {
	return id{Part: v.Part, Key: compile.Bylaw{Namespace: v.Namespace, Name: v.Name}.Key()}
}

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

// secret returns the Secret that a ClusterBylaw names. The version may be nil.
func (v *version) secret() (client.ObjectKey, bool) {
	if v == nil || v.Namespace != "" || v.Spec.Params == nil || v.Spec.Params.Secret == nil {
		return client.ObjectKey{}, false
	}
	return client.ObjectKey{Namespace: v.Spec.Params.Secret.Namespace, Name: v.Spec.Params.Secret.Name}, true
}

// expired counts the exceptions that have ended.
func (v *version) expired(now time.Time) (count int) {
	for _, exception := range v.Spec.Exceptions {
		if exception.Expires != nil && !now.Before(exception.Expires.Time) {
			count++
		}
	}
	return count
}

// candidate is a bylaw as it is written now, and what became of it.
type candidate struct {
	*version
	// kind and created are those of its API object, if it has one.
	kind    string
	created time.Time
	// wasAccepted is true if its status says that a controller accepted this generation.
	wasAccepted bool

	diagnostics diag.List
	lastGood    *version
	// lostSecrets holds the missing Secret that its last good version names, or else its own.
	lostSecrets []client.ObjectKey
	// signature stands for its version and for what the controller found before compiling it.
	signature string

	// inForce is the candidate's own version, or else its last good one, or else nil.
	inForce *version
	// edition changes whenever its rules in force do.
	edition string
	// index is the plan of the index that its policies read, if they have an indexName.
	index     index.Plan
	indexName string
	// outdated is true if the last good version is in force, and does not fit the cluster's CRDs.
	outdated bool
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
	internalError = "internal-error"
)

func (c *candidate) refuse(id, path, format string, args ...any) {
	c.diagnostics = append(slices.Clip(c.diagnostics), diag.Diagnostic{ID: id, Severity: diag.Error, Path: path, Message: fmt.Sprintf(format, args...)})
}

// add puts a candidate's version in force among the bylaws. A last good one is not held to checks that
// came after it. It takes its parameters along, since its ConfigMap may be the very thing that broke, and
// others may use the new contents.
func (f *InForce) add(c *candidate) {
	v, kept := c.inForce, c.inForce != c.version
	b := v.bylaw()
	b.Lenient = kept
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
