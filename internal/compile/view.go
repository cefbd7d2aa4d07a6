package compile

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// view is one way in which a bylaw looks at one target: at its objects, or at their pod templates.
type view struct {
	Target
	operations []admissionv1.OperationType
	// template leads to the pod template. It is nil where the object itself is judged.
	template fieldpath.Path
	// kinds holds the target's versions in the catalog, and types the schemas of what is judged.
	// Both are empty if the target is unknown or a wildcard.
	kinds []schema.Kind
	types []*schema.Type
	// subresources are judged as the resource itself is.
	subresources []string
}

var podTarget = Target{Version: wildcard, Resource: "pods", Kind: "Pod"}

// views returns all that a bylaw looks at.
func (m *model) views() []*view {
	var views []*view
	targets := m.match.targets()
	for i, target := range targets {
		// A target that another covers would report each violation twice. Pods stay, for the sake of containers[*].
		if slices.Index(targets, target) == i && (target.isPod() ||
			!slices.ContainsFunc(targets, func(other Target) bool { return other != target && other.covers(target) })) {
			views = append(views, m.objectView(target))
		}
	}
	if !slices.Contains(targets, podTarget) {
		if len(m.Spec.PodTemplates) > 0 && len(targets) > 0 {
			m.errorf("invalid-match", specPath.Key("podTemplates"), "podTemplates extends rules on Pods, and the match has no Pod")
		}
		return views
	}
	return append(views, m.templateViews()...)
}

func (m *model) objectView(target Target) *view {
	v := &view{Target: target, operations: m.operations, kinds: target.known(m.catalog)}
	if target.carriesItsKind() {
		for _, kind := range v.kinds {
			v.types = append(v.types, m.catalog.Type(kind))
		}
	}
	exact := len(m.Spec.Match.Resources) > 0 && m.Spec.PodControllers == v1alpha1.PodControllersNone
	if target == podTarget && !exact && slices.Contains(m.operations, admissionv1.Update) {
		v.subresources = []string{"ephemeralcontainers"}
		if m.readsResources() {
			v.subresources = append(v.subresources, "resize")
		}
	}
	return v
}

// readsResources reports whether the bylaw may look at what the resize subresource changes.
func (m *model) readsResources() bool {
	trees := []expr.Expr{}
	for _, r := range m.rules {
		if slices.Contains(r.field, fieldpath.Step{Key: "resources"}) {
			return true
		}
		trees = append(trees, r.require, r.when)
	}
	for _, d := range m.variables {
		trees = append(trees, d.written)
	}
	return keysIn(expr.List(trees...))["resources"]
}

// keysIn returns the constant keys that an expression reads, from whatever value.
func keysIn(e expr.Expr) map[string]bool {
	keys := map[string]bool{}
	for node := range expr.Nodes(e) {
		if _, access, ok := expr.AsAccess(node); ok {
			keys[access.Key] = true
		}
	}
	return keys
}

// seesPod reports whether rules see a Pod, real or made from a template.
func (v *view) seesPod() bool { return v.template != nil || v.isPod() }

func (v *view) builtIn() bool { return len(v.kinds) > 0 && v.kinds[0].BuiltIn }

// hasKind tells apart the kinds of a resource rule that had to be wider than the match.
func (v *view) hasKind() expr.Expr {
	if v.Resource != wildcard || v.Kind == "" {
		return expr.True
	}
	return expr.OneOf(expr.Template("request.kind.kind"), v.Kind)
}

// isAmong tests for any of the targets. A template counts as a Pod, and outside the main match as its owner too.
func (v *view) isAmong(targets []Target, main bool) expr.Expr {
	test := expr.Bool(len(targets) == 0)
	for _, target := range targets {
		if v.template != nil {
			test = expr.Or(test, expr.Bool(target.covers(podTarget)))
		}
		if v.template == nil || !main {
			test = expr.Or(test, v.isTarget(target))
		}
	}
	return test
}

// isTarget leaves to run time only what the view's own target does not settle.
func (v *view) isTarget(wanted Target) expr.Expr {
	part := func(wanted, known, field string) expr.Expr {
		if wanted == wildcard || known != wildcard {
			return expr.Bool(wanted == wildcard || wanted == known)
		}
		return expr.OneOf(expr.Template(field), wanted)
	}
	identity := part(wanted.Resource, v.Resource, "request.resource.resource")
	if wanted.Resource == wildcard && wanted.Kind != "" {
		identity = expr.Bool(wanted.Kind == v.Kind)
		if v.Kind == "" || !v.carriesItsKind() {
			identity = part(wanted.Kind, wildcard, "request.kind.kind")
		}
	}
	return expr.And(part(wanted.Group, v.Group, "request.resource.group"), part(wanted.Version, v.Version, "request.resource.version"),
		identity, part(wanted.Subresource, v.Subresource, "request.?subResource.orValue('')"))
}

func (v *view) isNamespace() expr.Expr {
	if v.Kind != "" && v.Kind != "Namespace" {
		return expr.False
	}
	return v.isTarget(Target{Version: wildcard, Resource: "namespaces", Subresource: wildcard})
}

// hasNamespace tests whether the object is in a namespace, or is one.
func (v *view) hasNamespace() expr.Expr {
	if len(v.kinds) > 0 {
		return expr.Or(expr.Bool(v.kinds[0].Namespaced), v.isNamespace())
	}
	return expr.Or(v.isNamespace(), expr.Template("has(request.namespace)"))
}
