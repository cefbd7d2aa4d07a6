package frontend

import (
	"cmp"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// keepMeaning makes translated bylaws mean what their sources do. Other engines take a policy with
// a part that can never apply or be evaluated, and to them an empty list in a match is no list.
func keepMeaning(bylaws []compile.Bylaw) {
	for i := range bylaws {
		spec := &bylaws[i].Spec
		spec.Lint = v1alpha1.LintWarn
		matches := []*v1alpha1.Match{&spec.Match}
		for j := range spec.Exclude {
			matches = append(matches, &spec.Exclude[j])
		}
		for j := range spec.ActionOverrides {
			matches = append(matches, &spec.ActionOverrides[j].Match)
		}
		for j := range spec.Exceptions {
			matches = append(matches, &spec.Exceptions[j].Match)
		}
		for _, m := range matches {
			dropEmpty(&m.AnyOf)
			dropEmptyLists(&m.Selector)
			for j := range m.AnyOf {
				dropEmptyLists(&m.AnyOf[j])
			}
		}
	}
}

func dropEmptyLists(s *v1alpha1.Selector) {
	for _, list := range []*[]string{&s.Kinds, &s.Resources, &s.Names, &s.Namespaces, &s.Subtrees} {
		dropEmpty(list)
	}
	dropEmpty(&s.Operations)
	dropEmpty(&s.Conditions)
}

func dropEmpty[T any](list *[]T) {
	if len(*list) == 0 {
		*list = nil
	}
}

// Tighten takes `lint: Warn` off each bylaw that does not need it, before the bylaws are written
// out. One for a kind without a known schema keeps it, since a cluster will check it against the CRD.
func (s *Set) Tighten(options compile.Options) {
	options, _ = s.Complete(options)
	strict := slices.Clone(s.Bylaws)
	for i := range strict {
		strict[i].Spec.Lint = ""
	}
	_, faults := compile.Compile(strict, options)
	for i, b := range strict {
		if !slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.Policy == b.Key() && d.Severity == diag.Error }) && s.knowsKinds(b) {
			s.Bylaws[i] = b
		}
	}
}

func (s *Set) knowsKinds(b compile.Bylaw) bool {
	for _, selector := range append([]v1alpha1.Selector{b.Spec.Match.Selector}, b.Spec.Match.AnyOf...) {
		targets, _ := policy.Targets(selector, s.Catalog)
		if slices.ContainsFunc(targets, func(t policy.Target) bool {
			return cmp.Or(t.Kind, t.Resource) != policy.Wildcard && len(t.Known(s.Catalog)) == 0
		}) {
			return false
		}
	}
	return true
}
