package convert

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Document is an object of another engine, of which only the spec is known.
type Document[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec           `json:"spec"`
	Status map[string]any `json:"status,omitempty"`
}

// Decode reads the spec of an object. If that fails, it refuses the object and returns false.
func Decode[Spec any](r *Result, object *manifest.Object) (Spec, bool) {
	var document Document[Spec]
	at := At(object)
	faults := at.Decode(object.Object, &document)
	if object.GetName() == "" {
		faults = append(faults, at.Key("metadata", "name").Diagnostic(diag.Error, "missing-field", "a name is required", ""))
	}
	if faults != nil {
		r.Refused(at, "", faults...)
	}
	return document.Spec, faults == nil
}

// Decode is manifest.Object.Decode for the fields that were written at the source. Its faults name the policy.
func (s Source) Decode(fields map[string]any, into any) diag.List {
	faults := s.Object.DecodePart(s.Path, fields, into)
	for i := range faults {
		faults[i].Policy = s.Policy()
	}
	return faults
}

// Distinct returns the objects of a kind. It refuses each that has the name of an earlier one and
// another content, and passes over mere copies.
func (r *Result) Distinct(objects []*manifest.Object, kind string) []*manifest.Object {
	var distinct []*manifest.Object
	first := map[string]*manifest.Object{}
	for _, object := range objects {
		at := At(object)
		switch earlier := first[at.Policy()]; {
		case object.GetKind() != kind:
		case earlier == nil:
			first[at.Policy()], distinct = object, append(distinct, object)
		case !reflect.DeepEqual(earlier.Object, object.Object):
			r.Refused(at, "", at.Key("metadata", "name").Diagnostic(diag.Error, "duplicate-name",
				fmt.Sprintf("the %s at %s has the same name", kind, earlier.Position()), "rename one of them"))
		}
	}
	return distinct
}

// OneOf returns a fault unless the value at a source is among the allowed ones.
func OneOf[T ~string](at Source, value T, allowed ...T) diag.List {
	if slices.Contains(allowed, value) {
		return nil
	}
	return diag.List{at.Diagnostic(diag.Error, "invalid-value", fmt.Sprintf("%q is not one of %q", value, allowed), "")}
}

// RefuseUnknownKind refuses an object whose group has no such kind.
func (r *Result) RefuseUnknownKind(object *manifest.Object, known []string) {
	at, kind := At(object), object.GroupVersionKind()
	r.Refused(at, "", at.Key("kind").Diagnostic(diag.Error, "unknown-kind", kind.Group+" has no kind "+kind.Kind, diag.Suggest(kind.Kind, known)))
}

// RefuseKind refuses a whole object whose kind asks for what bylaw does not do, such as "verifying image signatures".
func (r *Result) RefuseKind(object *manifest.Object, id, what string) {
	at := At(object)
	r.Refused(at, "", at.Diagnostic(diag.Unsupported, id,
		fmt.Sprintf("%s is for %s, which a ValidatingAdmissionPolicy cannot do", object.GetKind(), what), ""))
}
