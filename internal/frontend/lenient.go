package frontend

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// keepMeaning makes translated bylaws mean what their sources do. Other engines take a policy with
// a part that can never apply or be evaluated, judge no subresource that it does not name, and take
// an empty list in a match for no list.
func keepMeaning(bylaws []compile.Bylaw) {
	for i := range bylaws {
		spec := &bylaws[i].Spec
		spec.Lint, spec.IndirectChanges = v1alpha1.LintWarn, v1alpha1.IndirectChangesAllow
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

// Tighten takes `lint: Warn` and `indirectChanges: Allow` off each bylaw that does not need them, before the
// bylaws are written out. One for a kind without a known schema keeps both, since a cluster will check it against the CRD.
func (s *Set) Tighten(options compile.Options) {
	options, _ = s.Complete(options)
	strict := slices.Clone(s.Bylaws)
	for i := range strict {
		strict[i].Spec.Lint, strict[i].Spec.IndirectChanges = "", ""
	}
	output, faults := compile.Compile(strict, options)
	for i, b := range strict {
		if !slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.Policy == b.Key() && d.Severity == diag.Error }) && s.knowsKinds(b) {
			if judgesIndirectly(b, output, faults) {
				b.Spec.IndirectChanges = s.Bylaws[i].Spec.IndirectChanges
			}
			s.Bylaws[i] = b
		}
	}
}

// judgesIndirectly reports whether `indirectChanges: Allow` may make a difference to a compiled bylaw.
func judgesIndirectly(b compile.Bylaw, output compile.Output, faults diag.List) bool {
	onSubresource := func(rule admissionv1.NamedRuleWithOperations) bool {
		return slices.ContainsFunc(rule.Resources, func(name string) bool { return strings.Contains(name, "/") && name != "pods/ephemeralcontainers" })
	}
	return slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.Policy == b.Key() && d.ID == "unjudged-subresource" }) ||
		slices.ContainsFunc(output.Policies, func(p compile.Policy) bool {
			return slices.ContainsFunc(p.VAP.Spec.MatchConstraints.ResourceRules, onSubresource) &&
				slices.ContainsFunc(p.Sources, func(source admission.Source) bool { return source.Bylaw == b.Name })
		})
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
