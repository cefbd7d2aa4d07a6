package engine

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Variant is a bylaw for one rule, and for some of the kinds and operations that the rule matches.
type Variant struct {
	v1alpha1.BylawSpec
	// ParamObject holds the parameters of a `cel` rule.
	ParamObject convert.Params
	// Type is the key of the rule's type. Variants of different types are never joined.
	Type string
	// Name is that of the first rule.
	Name string
	// Follows gives the bylaw a name that sorts just after that of the variant before it, as the order of mutations may need.
	Follows bool
}

// Expand sets the variants of the rule. It calls a function for each kind and operation that the
// rule can match, and joins the results that differ in nothing else.
func (r *Rule) Expand(translate func(View) []*Variant) {
	for _, written := range r.Match.kinds() {
		for _, t := range symbolic.At(r.At.Path.Key("match"), func() []*Target { return r.Targets(written) }) {
			if t.IsPod() {
				t.Controllers = r.controllers()
			}
			var own []*Variant
			r.readsOperation = false
			for _, operation := range t.operations {
				if v := (View{Rule: r, Target: t, Operation: operation}); len(v.Matched()) > 0 && !expr.IsBool(AnyOf(v.Excluded()), true) {
					own = Merge(own, translate(v), joinOperations)
				}
			}
			r.Variants = Merge(r.Variants, own, joinKinds)
		}
	}
}

// LooksLikeCreation reports whether the view is that of updates, and the rule cannot tell them from
// the creations that were translated just before.
func (v View) LooksLikeCreation() bool {
	if v.Operation != admissionv1.Update || !v.Target.Has(admissionv1.Create) || v.readsOperation || v.ApplyRules == "One" {
		return false
	}
	creation := v
	creation.Operation = admissionv1.Create
	return reflect.DeepEqual(creation.Matched(), v.Matched()) && reflect.DeepEqual(creation.Excluded(), v.Excluded()) &&
		(v.Preconditions == nil || reflect.DeepEqual(creation.NewScope().preconditions(), v.NewScope().preconditions()))
}

func (s Scope) preconditions() condition.Result {
	defer func(before bool) { s.readsOperation = before }(s.readsOperation)
	return condition.Translate(s.Variables(), s.At.Path.Key("preconditions"), s.Preconditions)
}

// IgnoresErrors returns what an error makes of a test that the rule holds: true only if errors are ignored.
func (r *Rule) IgnoresErrors() expr.Expr { return expr.Bool(r.OnError == v1alpha1.OnErrorAllow) }

// WhenJudged returns the test for whether the rule is judged, and the one that it must then pass first:
// that its preconditions were no error.
func (s Scope) WhenJudged(matched []Requirements, onError expr.Expr) (when, precondition expr.Expr) {
	c := s.preconditions()
	when = simplify.If(c.Fails, simplify.Not(onError), c.Holds)
	// The objectSelector of a bylaw also matches the old object, and Kyverno's does not.
	if s.Operation != admissionv1.Delete && slices.ContainsFunc(slices.Concat(matched...), func(d Requirement) bool { return d.field.ObjectSelector != nil }) {
		var labelled []Requirements
		for _, alternative := range matched {
			labelled = append(labelled, slices.DeleteFunc(slices.Clone(alternative), func(d Requirement) bool { return len(matched) == 1 && d.field.ObjectSelector == nil }))
		}
		when = expr.And(AnyOf(labelled), when)
	}
	for _, earlier := range s.earlier {
		if s.ApplyRules == "One" && earlier.Type == s.Type {
			other := s.View
			other.Rule = earlier
			when = expr.And(simplify.Not(other.ends()), when)
			if earlier.params != nil && !reflect.DeepEqual(earlier.params, s.params) && expr.Reads(when, "params") {
				symbolic.Refuse("unsupported-rule-order", "with applyRules: One the rule depends on the ConfigMap of the rule %s", earlier.Name)
			}
		}
	}
	when = JoinContainerLoops(simplify.Simplify(symbolic.Bounded(when)))
	return when, simplify.Simplify(expr.Or(onError, simplify.Not(c.Fails)), when)
}

// ends tests whether the rule passes or fails on the request, and so ends a policy with applyRules: One.
func (v View) ends() expr.Expr {
	matched := expr.And(AnyOf(v.possible(v.Match.Alternatives())), simplify.Not(AnyOf(v.Excluded())))
	if expr.IsBool(matched, false) {
		return matched
	}
	if len(v.Faults) > 0 || len(v.CELPreconditions) > 0 {
		symbolic.RefuseAt(fieldpath.Of("spec", "applyRules"), "unsupported-rule-order",
			"with applyRules: One the rule depends on whether the rule %s applies, and that cannot be translated", v.Name)
	}
	s := v.NewScope()
	preconditions := s.preconditions()
	judges := expr.True
	if v.Type.Applies != nil {
		judges = v.Type.Applies(s)
	}
	excepted := slices.DeleteFunc(v.MatchingExceptions(s), func(e ExceptionMatch) bool { return len(e.PodSecurity) > 0 })
	for _, e := range excepted {
		matched = expr.And(matched, simplify.Not(AnyOf(e.Alternatives)))
	}
	return expr.And(matched, simplify.Not(preconditions.Fails), preconditions.Holds, judges)
}

// BaseSpec returns all of a spec but its rules and exceptions.
func (v View) BaseSpec() v1alpha1.BylawSpec {
	matched, excluded := v.Matched(), v.Excluded()
	spec := v1alpha1.BylawSpec{OnError: v.OnError, Params: v.params}
	for _, alternative := range matched {
		spec.Match.AnyOf = append(spec.Match.AnyOf, v.selector(alternative))
	}
	if len(matched) == 1 {
		spec.Match = v1alpha1.Match{Selector: spec.Match.AnyOf[0]}
	}
	match, own := &spec.Match, v.Target.Selector
	match.Kinds, match.Resources, match.Operations = own.Kinds, own.Resources, []admissionv1.OperationType{v.Operation}
	match.Conditions = slices.Concat(own.Conditions, v.webhook.Conditions, match.Conditions)
	if v.SpelledOut {
		for _, template := range v.Target.templates() {
			match.Kinds = append(slices.Clip(match.Kinds), template.Kind)
		}
	}
	for _, alternative := range excluded {
		spec.Exclude = append(spec.Exclude, v.exemption(alternative))
	}
	v.setActions(&spec)
	v.setTemplates(&spec)
	return spec
}

// Finish adds the exceptions to a spec that has its rule, and the variables that it reads.
func (v View) Finish(spec v1alpha1.BylawSpec, exceptions []ExceptionMatch) *Variant {
	for _, e := range exceptions {
		spec.Exceptions = append(spec.Exceptions, v.exception(e))
	}
	for _, root := range []string{NameOldObject, NameObject} {
		if v.SpelledOut && Mentions(spec, "variables."+PodVariables[root]) {
			spec.Variables = convert.Union([]v1alpha1.Variable{v.PodVariable(root)}, spec.Variables...)
		}
	}
	spec.Params = v.params
	return &Variant{BylawSpec: spec, Type: v.Type.Key, Name: v.Name}
}

// Merge adds variants to a list, each to the first that the function can join it with, or else at the end.
func Merge(list, more []*Variant, join func(a, b Variant) (Variant, bool)) []*Variant {
	for _, v := range more {
		joined := slices.ContainsFunc(list, func(other *Variant) bool {
			both, ok := join(*other, *v)
			if ok {
				*other = both
			}
			return ok
		})
		if !joined {
			list = append(list, new(*v))
		}
	}
	return list
}

// joinOperations joins variants that differ only in their operations, and so in what they say of updates.
func joinOperations(a, b Variant) (Variant, bool) {
	a.Match.Operations = slices.Concat(a.Match.Operations, b.Match.Operations)
	a.Existing = max(a.Existing, b.Existing) // At most one of them is for updates, and has a value.
	b.Match.Operations, b.Existing = a.Match.Operations, a.Existing
	return a, reflect.DeepEqual(a, b)
}

// joinKinds joins variants that differ only in their kinds, or only in their resources.
func joinKinds(a, b Variant) (Variant, bool) {
	a.Match.Kinds, a.Match.Resources = convert.Union(a.Match.Kinds, b.Match.Kinds...), convert.Union(a.Match.Resources, b.Match.Resources...)
	b.Match.Kinds, b.Match.Resources = a.Match.Kinds, a.Match.Resources
	return a, (a.Match.Kinds == nil || a.Match.Resources == nil) && reflect.DeepEqual(a, b)
}

// Mentions reports whether a part of a policy or bylaw holds a word, when it is written as JSON.
func Mentions[T any](part T, word string) bool {
	written, _ := json.Marshal(part) // Both are made of JSON.
	return strings.Contains(string(written), word)
}
