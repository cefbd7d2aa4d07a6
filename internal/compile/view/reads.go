package view

import (
	"maps"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Keys leads from an object to one of its fields.
type Keys []string

func (k Keys) startsWith(prefix Keys) bool {
	return len(k) >= len(prefix) && slices.Equal(k[:len(prefix)], prefix)
}

// reads is what some expressions read of a request's objects, themselves or through variables.
type reads struct {
	*policy.Policy
	// values holds the fields whose values are used, and tested those that are only asked to be there.
	values, tested []Keys
	// compared is a field that must stay as it is or be one of some values, with all below it.
	compared []Keys
	// named holds every key that is read from any value. It tells what may be read of a field that is passed on whole.
	named map[string]bool
	// kind is true if the kind of the request is read.
	kind bool
	seen map[string]bool
}

func newReads(p *policy.Policy) *reads {
	return &reads{Policy: p, named: map[string]bool{}, seen: map[string]bool{}}
}

// readsOfRule leaves out the rule's message, on which no verdict depends.
func readsOfRule(p *policy.Policy, rule *policy.Rule) *reads {
	r, field := newReads(p), Keys{}
	for _, step := range rule.Path {
		if step.Kind != fieldpath.Key {
			break
		}
		field = append(field, step.Key)
	}
	r.tested = append(r.tested, field)
	if rule.Require == "" && len(rule.Path) > 0 || len(field) < len(rule.Path) {
		r.values = append(r.values, field)
	}
	switch {
	case rule.Immutable && len(rule.Path) == 0:
		r.compared = append(r.compared, Keys{"spec"})
	case rule.Immutable || len(rule.Enum) > 0:
		r.compared = append(r.compared, field)
	}
	tests := expr.List(rule.CEL.When, rule.CEL.Require)
	if len(field) == len(rule.Path) {
		tests = expr.Substitute(tests, map[string]expr.Expr{
			policy.NameSelf: expr.Select(policy.Object, field...), policy.NameOldSelf: expr.Select(policy.OldObject, field...),
		})
	}
	r.add(tests)
	return r
}

// readsOfMatches returns what it takes to tell whether a rule applies, and with which action.
func readsOfMatches(p *policy.Policy, rule *policy.Rule) *reads {
	r, matches := newReads(p), slices.Concat([]policy.Match{p.Match}, p.Excludes, p.Overrides)
	for i, exception := range p.Spec.Exceptions {
		if !p.Expired[i] && (len(exception.Rules) == 0 || slices.Contains(exception.Rules, rule.Name)) {
			matches = append(matches, p.Exceptions[i])
		}
	}
	for _, s := range policy.SelectorsOf(matches...) {
		if len(s.ObjectLabels) > 0 || p.Attached {
			r.values = append(r.values, Keys{"metadata", "labels"})
		}
		r.add(expr.List(s.Tests...))
	}
	return r
}

func (r *reads) add(e expr.Expr) {
	e = withoutNullTests(e)
	maps.Copy(r.named, expr.Keys(e))
	for _, c := range slices.Concat(expr.Chains(e, policy.NameObject), expr.Chains(e, policy.NameOldObject)) {
		if c.Test {
			r.tested = append(r.tested, c.Keys())
		} else {
			r.values = append(r.values, c.Keys())
		}
	}
	for _, c := range expr.Chains(e, policy.NameRequest) {
		r.kind = r.kind || len(c.Steps) == 0 || c.Steps[0].Key == "kind" || c.Steps[0].Key == "requestKind"
	}
	for _, c := range expr.Chains(e, policy.NameVariables) {
		if v := r.Variable(c.Steps[0].Key); v != nil && !r.seen[v.Name] {
			r.seen[v.Name] = true
			r.add(v.Expr)
		}
	}
}

// withoutNullTests drops comparisons such as oldObject == null, which read no field.
func withoutNullTests(e expr.Expr) expr.Expr {
	if comparesObjectWithNull(e) {
		return expr.True
	}
	return expr.MapChildren(e, withoutNullTests)
}

// touch reports whether a change of the field may change the result.
func (r *reads) touch(field Keys) bool {
	within := func(keys Keys) bool { return keys.startsWith(field) }
	return slices.ContainsFunc(slices.Concat(r.values, r.tested), within) || slices.ContainsFunc(r.compared, field.startsWith) ||
		r.named[field[len(field)-1]] && slices.ContainsFunc(r.values, field.startsWith)
}

// identity is what every subresource shows of its object.
var identity = []Keys{{"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "creationTimestamp"}}

// shownBy reports whether the requests of a detour hold all that is read.
func (r *reads) shownBy(d *Detour) bool {
	shown := slices.Concat(identity, d.Changes)
	hidden := func(keys Keys) bool {
		return !slices.ContainsFunc(shown, func(field Keys) bool { return slices.Equal(field, keys) })
	}
	absent := func(keys Keys) bool {
		return !slices.ContainsFunc(shown, func(field Keys) bool { return field.startsWith(keys) })
	}
	return !r.kind && !slices.ContainsFunc(slices.Concat(r.values, r.compared), hidden) && !slices.ContainsFunc(r.tested, absent)
}
