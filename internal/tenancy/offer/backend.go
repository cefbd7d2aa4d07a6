package offer

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Some gateways skip a filter that they do not know, and Gateway API's conformance tests let them. Those
// tests do demand a 500 for a backend of an unknown kind. So closing also renames each backend's group
// and kind. The new names hold the old ones, and so survive any edit of the route.
const (
	// ClosedGroup ends the group of a closed backend. It is the whole group of one that had none.
	ClosedGroup = "closed.bylaw.dev"
	closedKind  = "Closed"
)

// backendsOf returns the references of a rule that requests are sent or mirrored to: themselves, not copies.
func backendsOf(rule map[string]any) []map[string]any {
	backends := manifest.MapsAt(rule, "backendRefs")
	for _, holder := range append(slices.Clip(backends), rule) {
		for _, filter := range manifest.MapsAt(holder, "filters") {
			mirror, _ := filter["requestMirror"].(map[string]any)
			if backend, ok := mirror["backendRef"].(map[string]any); ok {
				backends = append(backends, backend)
			}
		}
	}
	return backends
}

func isClosedBackend(backend map[string]any) bool {
	group, _ := backend["group"].(string)
	return group == ClosedGroup || strings.HasSuffix(group, "."+ClosedGroup)
}

// closeBackend counts on the API server to have filled in the group and the kind.
func closeBackend(backend map[string]any) {
	group, _ := backend["group"].(string)
	kind, _ := backend["kind"].(string)
	group, kind = strings.TrimPrefix(group+"."+ClosedGroup, "."), closedKind+kind
	// One name that is too long would have the whole update refused.
	if !isClosedBackend(backend) && len(group) <= validation.DNS1123SubdomainMaxLength && len(kind) <= validation.DNS1123LabelMaxLength {
		backend["group"], backend["kind"] = group, kind
	}
}

func openBackend(backend map[string]any) {
	if isClosedBackend(backend) {
		group, _ := backend["group"].(string)
		kind, _ := backend["kind"].(string)
		backend["group"], backend["kind"] = strings.TrimSuffix(strings.TrimSuffix(group, ClosedGroup), "."), strings.TrimPrefix(kind, closedKind)
	}
}

// stillServing finds a gateway that may have skipped the filter of a rule without backends, such as a
// redirect: it reports nothing unresolved in the route as it is now. Where every rule has a backend, the
// status is not asked, since Traefik reports the same of a route that it answers with 500.
func stillServing(route *unstructured.Unstructured) (Ref, bool) {
	if !slices.ContainsFunc(rulesOf(route), func(rule map[string]any) bool { return len(manifest.MapsAt(rule, "backendRefs")) == 0 }) {
		return Ref{}, false
	}
	status, _ := statusOf(route) // The route's own schema vouches for its form.
	for _, a := range status.Parents {
		resolved := meta.FindStatusCondition(a.Conditions, "ResolvedRefs")
		if resolved != nil && resolved.Status == metav1.ConditionTrue && resolved.ObservedGeneration == route.GetGeneration() &&
			meta.IsStatusConditionTrue(a.Conditions, "Accepted") {
			return a.ParentRef.parent(route.GetNamespace()), true
		}
	}
	return Ref{}, false
}
