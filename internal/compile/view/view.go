// Package view works out which resources a policy judges, and how to reach a field in each.
// A rule on Pods has a view of Pods, and one of the template in each kind that makes Pods.
package view

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type finder struct {
	*policy.Policy
	*diag.Collector
}

// All returns the views of a policy.
func All(p *policy.Policy, f *diag.Collector) []*View { return (&finder{p, f}).views() }

// ContainerLists names the lists that containers[*] covers. No template may hold ephemeral containers.
func (v *View) ContainerLists() []string {
	if v.Template != nil && !v.AnyPod {
		return pod.ContainerLists[:2]
	}
	return pod.ContainerLists
}

// View is one way in which a bylaw looks at one target: at its objects, or at their pod templates.
type View struct {
	policy.Target
	Operations []admissionv1.OperationType
	// Template leads to the pod template. It is nil where the object itself is judged.
	Template fieldpath.Path
	// AnyPod is true if expressions read the pod through variables, and so suit a Pod and a template alike.
	AnyPod bool
	// Kinds holds the target's versions in the catalog, and Types the schemas of what is judged.
	// Both are empty if the target is unknown or a wildcard.
	Kinds []schema.Kind
	types []*schema.Type
	// Subresources are judged as the resource itself is.
	Subresources []string
	// Detour, unless nil, is the subresource whose requests are judged instead of the resource's own.
	Detour *Detour
}

// views returns all that a bylaw looks at.
func (f *finder) views() []*View {
	var views []*View
	targets := f.Match.AllTargets()
	for i, target := range targets {
		// A target that another covers would report each violation twice. Pods stay, for the sake of containers[*].
		if slices.Index(targets, target) == i && (target.IsPod() ||
			!slices.ContainsFunc(targets, func(other policy.Target) bool { return other != target && other.Covers(target) })) {
			views = append(views, f.objectView(target))
		}
	}
	if !slices.Contains(targets, policy.Pods) {
		if len(f.Spec.PodTemplates) > 0 && len(targets) > 0 {
			f.Errorf("invalid-match", policy.SpecPath.Key("podTemplates"), "podTemplates extends rules on Pods, and the match has no Pod")
		}
		return views
	}
	return append(views, f.templateViews()...)
}

func (f *finder) objectView(target policy.Target) *View {
	v := &View{Target: target, Operations: f.Operations, Kinds: target.Known(f.Catalog)}
	if target.CarriesItsKind() {
		for _, kind := range v.Kinds {
			v.types = append(v.types, f.Catalog.Type(kind))
		}
	}
	if target == policy.Pods && !isExact(f.Policy) && slices.Contains(f.Operations, admissionv1.Update) {
		v.Subresources = []string{"ephemeralcontainers"}
		if judgesIndirectChanges(f.Policy) && f.readsResources() {
			v.Subresources = append(v.Subresources, "resize")
		}
	}
	return v
}

// readsResources reports whether the bylaw may look at what the resize subresource changes.
func (f *finder) readsResources() bool {
	trees := []expr.Expr{}
	for _, r := range f.Rules {
		if slices.ContainsFunc(r.Path, func(step fieldpath.Step) bool { return step.Key == "resources" || step.Key == "resizePolicy" }) || r.Immutable && holdsResources(r.Path) {
			return true
		}
	}
	for _, e := range f.Expressions() {
		if e.Role != policy.RoleMessage {
			trees = append(trees, *e.Tree)
		}
	}
	keys := expr.Keys(expr.List(trees...))
	return keys["resources"] || keys["resizePolicy"]
}

// holdsResources reports whether a path in a Pod ends above the resources of its containers.
func holdsResources(path fieldpath.Path) bool {
	return !slices.ContainsFunc(path, func(step fieldpath.Step) bool {
		return step.Kind == fieldpath.Key && step.Key != "spec" && !slices.Contains(pod.ContainerLists, step.Key)
	})
}

// SeesPod reports whether rules see a Pod, real or made from a template.
func (v *View) SeesPod() bool { return v.Template != nil || v.IsPod() && v.CarriesObject() }

// CarriesObject is false for a detour whose requests hold something else, such as a Scale.
func (v *View) CarriesObject() bool { return v.Detour == nil || v.Detour.value == nil }

// BuiltIn reports whether the view is of one of Kubernetes' own kinds.
func (v *View) BuiltIn() bool { return len(v.Kinds) > 0 && v.Kinds[0].BuiltIn }

// IsWorkload reports whether the view is of one of Kubernetes' own kinds that make Pods, or of its template.
func (v *View) IsWorkload() bool {
	return v.BuiltIn() && (v.Template != nil || slices.ContainsFunc(pod.Controllers, func(t v1alpha1.PodTemplate) bool { return t.Kind == v.Kind }))
}

// HasKind tells apart the kinds of a resource rule that had to be wider than the match.
func (v *View) HasKind() expr.Expr {
	if v.Resource != policy.Wildcard || v.Kind == "" {
		return expr.True
	}
	return expr.OneOf(expr.Template("request.kind.kind"), v.Kind)
}

// IsAmong tests for any of the targets. A template counts as a Pod, and outside the main match as its owner too.
func (v *View) IsAmong(targets []policy.Target, main bool) expr.Expr {
	test := expr.Bool(len(targets) == 0)
	for _, target := range targets {
		if v.Template != nil {
			test = expr.Or(test, expr.Bool(target.Covers(policy.Pods)))
		}
		if v.Template == nil || !main {
			test = expr.Or(test, v.isTarget(target))
		}
	}
	return test
}

// isTarget leaves to run time only what the view's own target does not settle.
func (v *View) isTarget(wanted policy.Target) expr.Expr {
	part := func(wanted, known, field string) expr.Expr {
		if wanted == policy.Wildcard || known != policy.Wildcard {
			return expr.Bool(wanted == policy.Wildcard || wanted == known)
		}
		return expr.OneOf(expr.Template(field), wanted)
	}
	identity := part(wanted.Resource, v.Resource, "request.resource.resource")
	if wanted.Resource == policy.Wildcard && wanted.Kind != "" {
		identity = expr.Bool(wanted.Kind == v.Kind)
		if v.Kind == "" || !v.CarriesItsKind() {
			identity = part(wanted.Kind, policy.Wildcard, "request.kind.kind")
		}
	}
	return expr.And(part(wanted.Group, v.Group, "request.resource.group"), part(wanted.Version, v.Version, "request.resource.version"),
		identity, part(wanted.Subresource, v.Subresource, "request.?subResource.orValue('')"))
}

// IsNamespace tests whether the object is a Namespace.
func (v *View) IsNamespace() expr.Expr {
	if v.Kind != "" && v.Kind != "Namespace" {
		return expr.False
	}
	return v.isTarget(policy.Target{Version: policy.Wildcard, Resource: "namespaces", Subresource: policy.Wildcard})
}

// HasNamespace tests whether the object is in a namespace, or is one.
func (v *View) HasNamespace() expr.Expr {
	if len(v.Kinds) > 0 {
		return expr.Or(expr.Bool(v.Kinds[0].Namespaced), v.IsNamespace())
	}
	return expr.Or(v.IsNamespace(), expr.Template("has(request.namespace)"))
}

// Describe prints the view for people to read.
func (v *View) Describe() string {
	text := fmt.Sprintf("%v %s", v.Operations, v.Target)
	if v.Template != nil {
		text += ", the template at " + v.Template.String()
	}
	if len(v.Subresources) > 0 {
		text += ", with " + strings.Join(v.Subresources, " and ")
	}
	return text
}

// Targets returns what admission rules must name for the view: its resource, and each of its Subresources.
func (v *View) Targets() []policy.Target {
	targets := []policy.Target{v.Resources()}
	if v.Detour != nil {
		if targets[0].Subresource = v.Detour.Subresource; v.Detour.Subresource == "binding" {
			targets = append(targets, policy.Target{Version: policy.Wildcard, Resource: "bindings"}) // It does the same.
		}
	}
	for _, subresource := range v.Subresources {
		target := v.Resources()
		target.Subresource = subresource
		targets = append(targets, target)
	}
	return targets
}
