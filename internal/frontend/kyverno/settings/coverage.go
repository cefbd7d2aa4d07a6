package settings

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// coverage is what requests a bylaw may judge, as far as a filter can tell them apart.
type coverage struct {
	spec    *v1alpha1.BylawSpec
	catalog *schema.Catalog
	// targets holds what the bylaw matches, and the kinds whose pod templates it judges.
	targets []target
}

// target is a kind or a subresource. What is not known of it is a wildcard.
type target struct {
	Kind
	clusterScoped bool
}

func coverageOf(spec *v1alpha1.BylawSpec, catalog *schema.Catalog) coverage {
	r := coverage{spec: spec, catalog: catalog}
	selectors := append([]v1alpha1.Selector{spec.Match.Selector}, spec.Match.AnyOf...)
	for _, s := range selectors {
		r.add(s)
	}
	if !slices.ContainsFunc(r.targets, func(t target) bool { return t.Kind.Kind == "Pod" || t.Kind.Kind == wildcard }) {
		return r
	}
	templates := spec.PodTemplates
	if spec.PodControllers != v1alpha1.PodControllersNone {
		templates = slices.Concat(templates, pod.Controllers)
	}
	for _, template := range templates {
		r.add(v1alpha1.Selector{Kinds: []string{template.Kind}})
	}
	return r
}

func (r *coverage) add(s v1alpha1.Selector) {
	targets, _ := policy.Targets(s, r.catalog) // The compiler reports a match that it cannot read.
	for _, t := range targets {
		found := target{Kind: Kind{t.Group, wildcard, cmp.Or(t.Kind, wildcard), t.Subresource}}
		for _, kind := range r.catalog.Kinds() {
			if kind.Group == t.Group && kind.Resource == t.Resource {
				found.Kind.Kind, found.clusterScoped = kind.Kind, !kind.Namespaced && kind.Kind != "Namespace"
			}
		}
		r.targets = append(r.targets, found)
	}
}

// overlaps reports whether the kind may take in some requests for a target, and covers whether it takes in all.
func (k Kind) overlaps(t Kind) bool {
	part := func(glob, known string) bool { return known == wildcard || expr.MatchesGlob(known, glob) }
	return part(k.Group, t.Group) && part(k.Kind, t.Kind) && part(k.Subresource, t.Subresource)
}

func (k Kind) covers(t Kind) bool {
	return expr.MatchesGlob(t.Group, k.Group) && k.Version == wildcard && expr.MatchesGlob(t.Kind, k.Kind) && expr.MatchesGlob(t.Subresource, k.Subresource)
}

func (r coverage) inNamespaces() bool {
	return slices.ContainsFunc(r.targets, func(t target) bool { return !t.clusterScoped })
}

// mayBeIn reports whether the match allows for a namespace that the glob matches.
func (r coverage) mayBeIn(glob string) bool {
	own := r.spec.Match.Namespaces
	return own == nil || slices.ContainsFunc(own, func(name string) bool {
		return expr.MatchesGlob(name, glob) || expr.MatchesGlob(glob, name) || expr.IsGlob(glob) && expr.IsGlob(name)
	})
}

// excludesNamespace reports whether the bylaw leaves out all of a namespace already.
func (r coverage) excludesNamespace(name string) bool {
	return slices.ContainsFunc(r.spec.Exclude, func(m v1alpha1.Match) bool {
		return slices.Contains(m.Namespaces, name) && reflect.DeepEqual(m, convert.InNamespaces(m.Namespaces))
	})
}

// meets reports whether a filter may leave out any request of the bylaw.
func (r coverage) meets(f Filter) bool {
	return f.Name != "" && r.mayBeIn(f.Namespace) && slices.ContainsFunc(r.targets, func(t target) bool {
		return f.Kind.overlaps(t.Kind) && (!t.clusterScoped || expr.MatchesGlob("", f.Namespace))
	})
}

// isWithin reports whether the filters leave out every request of the bylaw.
func (r coverage) isWithin(filters []Filter) bool {
	namespaces := r.spec.Match.Namespaces
	if namespaces == nil {
		namespaces = []string{wildcard}
	}
	for _, t := range r.targets {
		for _, namespace := range namespaces {
			if !slices.ContainsFunc(filters, func(f Filter) bool {
				return f.Kind.covers(t.Kind) && f.Name == wildcard && (f.Namespace == wildcard || f.Namespace == namespace)
			}) {
				return false
			}
		}
	}
	return len(r.targets) > 0
}

// kindTest tests whether a request of the bylaw is for a kind. It is nil if all are.
func (r coverage) kindTest(k Kind) expr.Expr {
	if !slices.ContainsFunc(r.targets, func(t target) bool { return !k.covers(t.Kind) }) {
		return nil
	}
	subresource := expr.Glob(expr.Template(`request.?subResource.orValue("")`), k.Subresource)
	if k.Subresource == "" || k.Kind == wildcard {
		return expr.And(expr.Glob(expr.Template("request.kind.group"), k.Group), expr.Glob(expr.Template("request.kind.version"), k.Version),
			expr.Glob(expr.Template("request.kind.kind"), k.Kind), subresource)
	}
	// The request for a subresource has a kind of its own, and Kyverno goes by the parent's.
	var resources []string
	for _, kind := range r.catalog.Kinds() {
		if expr.MatchesGlob(kind.Group, k.Group) && expr.MatchesGlob(kind.Kind, k.Kind) {
			resources = convert.Union(resources, kind.Resource)
		}
	}
	return expr.And(expr.OneOf(expr.Template("request.resource.resource"), resources...), subresource)
}

// exclusion returns the match for what a filter leaves out.
func (r coverage) exclusion(f Filter, trees *expr.Trees) v1alpha1.Match {
	var m v1alpha1.Match
	test := cmp.Or(r.kindTest(f.Kind), expr.True)
	switch f.Namespace {
	case wildcard:
	case "":
		test = expr.And(test, expr.Template("!has(request.namespace)"))
	default:
		m = convert.InNamespaces([]string{f.Namespace})
	}
	// To Kyverno a Namespace is in itself, whatever name the filter asks for.
	if f.Name != wildcard && f.Kind.Kind != "Namespace" {
		m.Names = []string{f.Name}
	}
	if m.Conditions = conditions(trees, test); reflect.ValueOf(m).IsZero() {
		m.Conditions = []v1alpha1.Condition{{Expression: "true"}}
	}
	return m
}
