package offer

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// reference is any of Gateway API's references: to a target, a parent, an ancestor or a backend.
type reference struct {
	Group       *string `json:"group"`
	Kind        string  `json:"kind"`
	Namespace   string  `json:"namespace"`
	Name        string  `json:"name"`
	SectionName string  `json:"sectionName"`
}

// resolve fills in what a reference from an object in a namespace leaves out.
func (r reference) resolve(namespace string, usual schema.GroupKind) Ref {
	kind := schema.GroupKind{Group: ptr.Deref(r.Group, usual.Group), Kind: cmp.Or(r.Kind, usual.Kind)}
	if kind.Group == "core" {
		kind.Group = ""
	}
	if kind == NamespaceKind {
		return Ref{GroupKind: kind, Name: r.Name}
	}
	return Ref{kind, cmp.Or(r.Namespace, namespace), r.Name}
}

func (r reference) parent(namespace string) Ref { return r.resolve(namespace, GatewayKind) }

// references reads one reference or a list of them. What is neither refers to nothing.
func references(value any) []reference {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var refs []reference
	for _, item := range items {
		var ref reference
		if content, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(content, &ref) == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

func specField(object *unstructured.Unstructured, field string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", field)
	return value
}

// PolicyTarget is an object that a policy names, or one section of it.
type PolicyTarget struct {
	Ref
	Section string
}

// PolicyTargets returns what a vendor's policy names in its own namespace. A reference that leaves
// the namespace is passed over, so that no policy can close someone else's route.
func PolicyTargets(policy *unstructured.Unstructured) []PolicyTarget {
	var targets []PolicyTarget
	for _, ref := range slices.Concat(references(specField(policy, "targetRefs")), references(specField(policy, "targetRef"))) {
		if target := ref.resolve(policy.GetNamespace(), schema.GroupKind{}); target.Home() == policy.GetNamespace() {
			targets = append(targets, PolicyTarget{target, ref.SectionName})
		}
	}
	return targets
}

// Parents returns the Gateways, or other objects, that a route or a ListenerSet hangs from.
func Parents(route *unstructured.Unstructured) []Ref {
	var parents []Ref
	for _, ref := range slices.Concat(references(specField(route, "parentRefs")), references(specField(route, "parentRef"))) {
		parents = appendNew(parents, ref.parent(route.GetNamespace()))
	}
	return parents
}

// Backends returns the Services, or other objects, that a route sends to while it is open.
func Backends(route *unstructured.Unstructured) []Ref {
	var backends []Ref
	for _, rule := range rulesOf(WithClosure(route, "")) {
		for _, ref := range references(rule["backendRefs"]) {
			backends = appendNew(backends, ref.resolve(route.GetNamespace(), schema.GroupKind{Kind: "Service"}))
		}
	}
	return backends
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
