package ownership

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Kind is a kind, with what it takes to compare its objects with the Pods made from them.
type Kind struct {
	schema.Kind
	// templates holds the path of each pod template.
	templates []string
}

// NewKind looks up where a kind has pod templates.
func NewKind(kind schema.Kind, catalog *schema.Catalog) *Kind {
	k := &Kind{Kind: kind}
	for _, path := range catalog.PodTemplates(kind) {
		k.templates = append(k.templates, withoutIndexes(path.String()))
	}
	return k
}

func (k *Kind) isPod() bool { return k.Group == "" && k.Resource == "pods" }

// podPath returns a path without its indexes, and as it would be in a Pod if it leads into a template.
func (k *Kind) podPath(path string) string {
	path = withoutIndexes(path)
	for _, template := range k.templates {
		if rest, ok := strings.CutPrefix(path, template); ok && (rest == "" || rest[0] == '.') {
			return strings.TrimPrefix(rest, ".")
		}
	}
	return path
}

func withoutIndexes(path string) string {
	parts := strings.Split(path, "[")
	for i, part := range parts[1:] {
		if rest, isIndex := strings.CutPrefix(strings.TrimLeft(part, "*0123456789"), "]"); isIndex {
			parts[i+1] = "]" + rest
		}
	}
	return strings.Join(parts, "[")
}

// Object is the little that is kept of a live object.
type Object struct {
	*Kind
	Namespace, Name string
	UID             types.UID
	Created         time.Time
	// Owners starts with the object's controller, if it has one.
	Owners []metav1.OwnerReference
	// Spent is true of what runs no more and never will: a finished Pod or Job, an empty
	// ReplicaSet, anything that is being deleted.
	Spent bool
}

// NewObject describes a live object.
func NewObject(kind *Kind, object *unstructured.Unstructured) *Object {
	owners := object.GetOwnerReferences()
	if i := slices.IndexFunc(owners, func(r metav1.OwnerReference) bool { return ptr.Deref(r.Controller, false) }); i > 0 {
		owners[0], owners[i] = owners[i], owners[0]
	}
	return &Object{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		Created: object.GetCreationTimestamp().Time, Owners: owners,
		Spent: object.GetDeletionTimestamp() != nil || isDone(kind, object.Object),
	}
}

// String returns Kind/name.
func (o *Object) String() string { return o.GroupVersionKind.Kind + "/" + o.Name }

func isDone(kind *Kind, object map[string]any) bool {
	switch kind.GroupKind().String() {
	case "Pod":
		phase, _, _ := unstructured.NestedString(object, "status", "phase")
		return phase == "Succeeded" || phase == "Failed"
	case "ReplicaSet.apps":
		wanted, _, _ := unstructured.NestedInt64(object, "spec", "replicas")
		running, _, _ := unstructured.NestedInt64(object, "status", "replicas")
		return wanted == 0 && running == 0
	case "Job.batch":
		conditions, _, _ := unstructured.NestedSlice(object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(value any) bool {
			condition, _ := value.(map[string]any)
			return condition["status"] == "True" && (condition["type"] == "Complete" || condition["type"] == "Failed")
		})
	}
	return false
}
