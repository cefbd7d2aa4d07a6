package offer

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// The filter that closes a rule refers to a kind that does not exist. Gateway API requires a request
// to fail when a filter cannot be resolved.
const (
	FilterGroup = "bylaw.dev"
	FilterKind  = "UnmetCriticalPolicy"
	filterName  = "closed"
	// filterNameInEmptyList notes that the rule had `filters: []`, so that reopening can put that back.
	filterNameInEmptyList = "closed-alone"
	// maxFilters is how many filters Gateway API allows in one rule.
	maxFilters = 16
)

// rulesOf returns the rules of a route themselves, not copies.
func rulesOf(route *unstructured.Unstructured) []map[string]any {
	return manifest.MapsAt(route.Object, "spec", "rules")
}

// closingName returns the name in a filter, if it is one that closes.
func closingName(filter any) (string, bool) {
	content, _ := filter.(map[string]any)
	ref, _ := content["extensionRef"].(map[string]any)
	name, _ := ref["name"].(string)
	return name, ref["group"] == FilterGroup && ref["kind"] == FilterKind
}

func closes(filter any) bool {
	_, closing := closingName(filter)
	return closing
}

// WithClosure returns a copy of a route that is closed for the reasons in closedBy, or open if that is
// empty. Opening undoes closing exactly. A rule with no spare filter slot is closed by its backends alone.
func WithClosure(route *unstructured.Unstructured, closedBy string) *unstructured.Unstructured {
	route = route.DeepCopy()
	if closedBy == "" {
		for _, rule := range rulesOf(route) {
			openRule(rule)
		}
		if notes := route.GetAnnotations(); len(notes) == 1 && notes[v1alpha1.AnnotationClosedBy] != "" {
			route.SetAnnotations(nil)
		}
		unstructured.RemoveNestedField(route.Object, "metadata", "annotations", v1alpha1.AnnotationClosedBy)
		return route
	}
	for _, rule := range rulesOf(route) {
		closeRule(rule)
	}
	route.SetAnnotations(labels.Merge(route.GetAnnotations(), labels.Set{v1alpha1.AnnotationClosedBy: closedBy}))
	return route
}

func closeRule(rule map[string]any) {
	for _, backend := range backendsOf(rule) {
		closeBackend(backend)
	}
	filters, listed := rule["filters"].([]any)
	if len(filters) >= maxFilters || slices.ContainsFunc(filters, closes) {
		return
	}
	name := filterName
	if listed && len(filters) == 0 {
		name = filterNameInEmptyList
	}
	// It goes first, so that no mirror or redirect sees the request.
	rule["filters"] = slices.Insert(filters, 0, any(map[string]any{
		"type":         "ExtensionRef",
		"extensionRef": map[string]any{"group": FilterGroup, "kind": FilterKind, "name": name},
	}))
}

func openRule(rule map[string]any) {
	for _, backend := range backendsOf(rule) {
		openBackend(backend)
	}
	filters, _ := rule["filters"].([]any)
	at := slices.IndexFunc(filters, closes)
	if at < 0 {
		return
	}
	name, _ := closingName(filters[at])
	if filters = slices.DeleteFunc(filters, closes); len(filters) > 0 || name == filterNameInEmptyList {
		rule["filters"] = filters
	} else {
		delete(rule, "filters")
	}
}

// Route returns the whole object of a target that can be closed.
func (t Target) Route() (*unstructured.Unstructured, bool) {
	route, whole := t.Object.(*unstructured.Unstructured)
	return route, whole && CanClose(t.Kind.GroupKind())
}

// IsClosed reports whether the target is a route whose every rule fails its requests, and no gateway says otherwise.
func (t Target) IsClosed() bool {
	route, ok := t.Route()
	if !ok || len(holdsOf(t)) == 0 {
		return false
	}
	_, serving := stillServing(route)
	return !serving && !slices.ContainsFunc(rulesOf(route), isOpenRule)
}

func isOpenRule(rule map[string]any) bool {
	filters, _ := rule["filters"].([]any)
	return slices.ContainsFunc(backendsOf(rule), func(backend map[string]any) bool { return !isClosedBackend(backend) }) ||
		len(manifest.MapsAt(rule, "backendRefs")) == 0 && !slices.ContainsFunc(filters, closes)
}

// WhyNotClosable says why the target cannot be closed, or is empty if it can.
func (t Target) WhyNotClosable() string {
	route, ok := t.Route()
	if !ok {
		return fmt.Sprintf("the %s cannot be closed: only an HTTPRoute or GRPCRoute can", t.Kind.Kind)
	}
	if gateway, serving := stillServing(route); serving && len(holdsOf(t)) > 0 {
		return fmt.Sprintf("the route cannot be closed: %s reports ResolvedRefs=True, and so may still serve a rule that has no backend", gateway)
	}
	if i := slices.IndexFunc(rulesOf(WithClosure(route, HoldByPolicy)), isOpenRule); i >= 0 {
		return fmt.Sprintf("the route cannot be closed: spec.rules[%d] has no spare filter slot, or a backend whose kind is too long to rename", i)
	}
	return ""
}
