package replica

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Ref names an object, whatever its version.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf returns the name of an object.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

// GroupKind returns the kind of the object.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// String returns "Kind namespace/name".
func (r Ref) String() string { return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// Origin says where a generated object came from. It is kept on the object, so that it outlives the bylaw.
type Origin struct {
	Bylaw   string `json:"bylaw"`
	Entry   string `json:"entry"`
	Trigger Ref    `json:"trigger"`
	// Prune and Orphan are those of the entry.
	Prune  bool `json:"prune,omitempty"`
	Orphan bool `json:"orphan,omitempty"`
	// Released is true once nothing calls for the object, which was left in place. Any entry may take it over.
	Released bool `json:"released,omitempty"`
	// Via lists, as bylaw/entry, the entries that generated the trigger, its trigger and so on.
	Via []string `json:"via,omitempty"`
	// Synced is kept in a label, by which the guard selects objects.
	Synced bool `json:"-"`
}

// ID returns "bylaw/entry".
func (o Origin) ID() string { return o.Bylaw + "/" + o.Entry }

// OriginOf returns the origin of a generated object, and nil for any other.
func OriginOf(object *unstructured.Unstructured) *Origin {
	state, labelled := object.GetLabels()[v1alpha1.LabelGenerated]
	if !labelled {
		return nil
	}
	annotations, origin := object.GetAnnotations(), Origin{Synced: state == v1alpha1.GeneratedSynced}
	if annotations[v1alpha1.AnnotationGeneratedAs] != identity(object) ||
		json.Unmarshal([]byte(annotations[v1alpha1.AnnotationGeneratedBy]), &origin) != nil {
		return nil
	}
	return &origin
}

// Mark writes the origin on an object.
func (o Origin) Mark(object *unstructured.Unstructured) {
	state := v1alpha1.GeneratedUnsynced
	if o.Synced {
		state = v1alpha1.GeneratedSynced
	}
	text, _ := json.Marshal(o) // It holds nothing that JSON lacks.
	object.SetLabels(with(object.GetLabels(), v1alpha1.LabelGenerated, state))
	object.SetAnnotations(with(with(object.GetAnnotations(), v1alpha1.AnnotationGeneratedAs, identity(object)), v1alpha1.AnnotationGeneratedBy, string(text)))
}

func identity(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + object.GetNamespace() + "/" + object.GetName()
}

func with(pairs map[string]string, key, value string) map[string]string {
	if pairs == nil {
		pairs = map[string]string{}
	}
	pairs[key] = value
	return pairs
}
