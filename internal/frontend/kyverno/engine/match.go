package engine

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// Filters returns all the filters, wherever they were written.
func (m MatchSpec) Filters() []Filter { return slices.Concat([]Filter{m.Filter}, m.Any, m.All) }

// Alternatives returns sets of filters. A request matches if it passes all the filters of any set.
func (m MatchSpec) Alternatives() [][]Filter {
	sets := slices.Collect(slices.Chunk(m.Any, 1))
	if len(m.All) > 0 {
		sets = [][]Filter{m.All}
	} else if len(sets) == 0 {
		sets = [][]Filter{{m.Filter}}
	}
	return slices.DeleteFunc(sets, func(set []Filter) bool { return slices.ContainsFunc(set, Filter.isEmpty) })
}

// kinds returns the entries of `kinds` that a request may be for.
func (m MatchSpec) kinds() []string {
	var kinds []string
	for _, set := range m.Alternatives() {
		kinds = convert.Union(kinds, leadingKinds(set)...)
	}
	return kinds
}

func leadingKinds(set []Filter) []string {
	for _, f := range set {
		if len(f.Resources.Kinds) > 0 {
			return f.Resources.Kinds
		}
	}
	return nil
}

// isEmpty reports whether a filter asks nothing. An empty list or map is as good as none.
func (f Filter) isEmpty() bool {
	r := f.Resources
	return len(r.Kinds)+len(r.Name)+len(r.Names)+len(r.Namespaces)+len(r.Annotations)+len(r.Operations)+len(f.Subjects)+len(f.Roles)+len(f.ClusterRoles) == 0 &&
		!convert.Selects(r.Selector) && !convert.Selects(r.NamespaceSelector)
}

// Requirement is one thing that a filter asks of a request.
type Requirement struct {
	test expr.Expr
	// field, if it is not empty, holds the same in one field of a selector.
	field v1alpha1.Selector
}

// Requirements must all be met.
type Requirements []Requirement

func (d Requirements) and(test expr.Expr, field v1alpha1.Selector) Requirements {
	if expr.IsBool(test, true) {
		return d
	}
	return append(d, Requirement{test, field})
}

func (d Requirements) test() expr.Expr {
	all := expr.True
	for _, requirement := range d {
		all = expr.And(all, requirement.test)
	}
	return all
}

func (d Requirements) never() bool { return expr.IsBool(d.test(), false) }

// AnyOf tests whether the requirements of any alternative are met.
func AnyOf(alternatives []Requirements) expr.Expr {
	test := expr.False
	for _, alternative := range alternatives {
		test = expr.Or(test, alternative.test())
	}
	return test
}

// selector puts each requirement in its field, or among the conditions if it has none or that is taken.
func (v View) selector(d Requirements) v1alpha1.Selector {
	var s v1alpha1.Selector
	for _, requirement := range d {
		switch f := requirement.field; {
		case f.Names != nil && s.Names == nil:
			s.Names = f.Names
		case f.Namespaces != nil && s.Namespaces == nil:
			s.Namespaces = f.Namespaces
		case f.ObjectSelector != nil && s.ObjectSelector == nil:
			s.ObjectSelector = f.ObjectSelector
		case f.NamespaceSelector != nil && s.NamespaceSelector == nil:
			s.NamespaceSelector = f.NamespaceSelector
		default:
			s.Conditions = append(s.Conditions, v1alpha1.Condition{Expression: v.Print(simplify.Simplify(requirement.test))})
		}
	}
	return s
}

// exemption returns the match for an exclusion, override or exception, whose globs keep their meaning.
func (v View) exemption(d Requirements) v1alpha1.Match {
	s := v.selector(d)
	s.GlobsMatchSubnamespaces = slices.ContainsFunc(s.Namespaces, expr.IsGlob)
	return v1alpha1.Match{Selector: s}
}

// Matched returns the ways in which a request of the view can match the rule.
func (v View) Matched() []Requirements {
	sets := slices.DeleteFunc(v.Match.Alternatives(), func(set []Filter) bool {
		return leadingKinds(set) != nil && !slices.Contains(leadingKinds(set), v.Target.Written)
	})
	return v.possible(sets)
}

// Excluded returns the ways in which a request of the view can be excluded from the rule.
func (v View) Excluded() []Requirements { return v.possible(v.Exclude.Alternatives()) }

// possible returns the requirements of the sets of filters that a request of the view may pass.
func (v View) possible(sets [][]Filter) []Requirements {
	var alternatives []Requirements
	for _, set := range sets {
		var all Requirements
		for _, f := range set {
			operations := f.Resources.Operations
			all = all.and(expr.Bool(len(operations) == 0 || slices.Contains(operations, v.Operation)), v1alpha1.Selector{})
			// What a rule says of Pods, it says of the controllers that it is extended to.
			all = all.and(v.isAmong(f.Resources.Kinds, func(string) bool { return true }, true), v1alpha1.Selector{})
			all = append(all, v.Requirements(f)...)
		}
		if len(all) == 0 {
			return []Requirements{nil}
		}
		if !all.never() {
			alternatives = append(alternatives, all)
		}
	}
	return alternatives
}

// isAmong tests whether the request is for one of the kinds, which are all if there are none, and
// for a kind that the function accepts.
func (v View) isAmong(kinds []string, accepts func(kind string) bool, podsAreControllers bool) expr.Expr {
	covers := func(t kindSelector) expr.Expr {
		test := expr.Bool(len(kinds) == 0)
		for _, kind := range kinds {
			test = expr.Or(test, expr.Bool(kind == v.Target.Written && t == v.Target.kindSelector), parseKind(kind).covers(t))
		}
		return expr.And(test, expr.Bool(accepts(t.Kind)))
	}
	own := covers(v.Target.kindSelector)
	if len(v.Target.Controllers) == 0 || podsAreControllers && expr.IsBool(own, true) {
		return own
	}
	var covered []string
	if expr.IsBool(own, true) {
		covered = []string{KindPod}
	}
	for _, kind := range v.Target.Controllers {
		if expr.IsBool(covers(v.Targets(kind)[0].kindSelector), true) {
			covered = append(covered, kind)
		}
	}
	return expr.Or(expr.Bool(len(covered) > len(v.Target.Controllers)), expr.OneOf(expr.Template("request.kind.kind"), covered...))
}

// Requirements returns what a filter asks besides kinds and operations.
func (v View) Requirements(f Filter) Requirements {
	var d Requirements
	var none v1alpha1.Selector
	resources, metadata := f.Resources, symbolic.Of(expr.Ident(v.Subject()), v.Target.Typ).Field("metadata")
	name := expr.OrValue(expr.Optional(expr.Ident(v.Subject()), "metadata", "name"), expr.String(""))
	if v.Operation == admissionv1.Connect {
		name = expr.Template(`request.?name.orValue("")`)
	}
	for _, names := range [][]string{slices.DeleteFunc([]string{resources.Name}, func(name string) bool { return name == "" }), resources.Names} {
		if len(names) > 0 {
			d = d.and(expr.Glob(name, names...), v1alpha1.Selector{Names: names})
		}
	}
	if namespaces := resources.Namespaces; len(namespaces) > 0 && v.Namespace != "" {
		d = d.and(expr.Bool(expr.MatchesGlob(v.Namespace, namespaces...)), none)
	} else if len(namespaces) > 0 {
		d = d.and(expr.Glob(expr.Template(`request.?namespace.orValue("")`), namespaces...), v1alpha1.Selector{Namespaces: namespaces})
	}
	d = d.and(hasEntries(metadata.Field("annotations"), resources.Annotations), none)
	if exact, globs := splitSelector(resources.Selector); exact != nil {
		labels := metadata.Field("labels")
		d = d.and(selects(exact, labels), v1alpha1.Selector{ObjectSelector: exact}).and(hasEntries(labels, globs), none)
	}
	return append(d.and(isSubject(f.Subjects), none).and(v.hasRoles(f), none), v.namespaceRequirements(resources.NamespaceSelector)...)
}

// namespaceRequirements follows Kyverno, for which a cluster-scoped object is in a namespace without
// labels, and a Namespace matches no selector at all.
func (v View) namespaceRequirements(selector *metav1.LabelSelector) Requirements {
	exact, globs := splitSelector(selector)
	if exact == nil {
		return nil
	}
	labels := symbolic.Of(expr.Ident("namespaceObject"), customType).Field("metadata").Field("labels")
	var field v1alpha1.Selector
	if v.Target.Namespaced {
		field.NamespaceSelector = exact
	}
	d := Requirements(nil).and(selects(exact, labels), field).and(hasEntries(labels, globs), v1alpha1.Selector{})
	return d.and(simplify.Not(kindSelector{wildcard, wildcard, "Namespace", wildcard}.covers(v.Target.kindSelector)), v1alpha1.Selector{})
}
