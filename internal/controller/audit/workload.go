package audit

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// workloadRef names the object, in the same namespace, whose pod template an Argo Rollout uses.
type workloadRef struct {
	kind runtimeschema.GroupKind
	name string
}

// templateIn says where each kind that a workloadRef may name has its template.
var templateIn = map[runtimeschema.GroupKind][]string{
	{Group: "apps", Kind: "Deployment"}: {"spec", "template"},
	{Group: "apps", Kind: "ReplicaSet"}: {"spec", "template"},
	{Kind: "PodTemplate"}:               {"template"},
}

// workloadOf reads spec.workloadRef, of whichever custom kind has one.
func workloadOf(kind *ownership.Kind, object *unstructured.Unstructured) *workloadRef {
	field := func(name string) string {
		text, _, _ := unstructured.NestedString(object.Object, "spec", "workloadRef", name)
		return text
	}
	ref := &workloadRef{kind: runtimeschema.FromAPIVersionAndKind(field("apiVersion"), field("kind")).GroupKind(), name: field("name")}
	if kind.BuiltIn || templateIn[ref.kind] == nil {
		return nil
	}
	return ref
}

// borrowTemplate gives an object the pod template of its workload, as its controller does.
func borrowTemplate(object map[string]any, workload *record) error {
	var content map[string]any
	if err := workload.unpack(&content); err != nil {
		return err
	}
	template, _, err := unstructured.NestedFieldNoCopy(content, templateIn[workload.object.GroupKind()]...)
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(object, template, "spec", "template")
}
