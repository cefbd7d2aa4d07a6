package kyverno

import (
	"errors"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
)

// variant is a bylaw for one rule, and for some of the kinds and operations that the rule matches.
type variant struct {
	v1alpha1.BylawSpec
	// params holds the parameters of a `cel` rule.
	params convert.Params
}

// translate makes the variants of a rule.
func (r *rule) translate() {
	var program *celProgram
	if r.Validate.CEL != nil && r.Validate.PodSecurity == nil {
		if program = r.lowerCEL(); r.faults != nil {
			return
		}
	}
	for _, written := range r.Match.kinds() {
		for _, t := range symbolic.At(r.at.Path.Key("match"), func() []*target { return r.targetsOf(written) }) {
			var own []*variant
			for _, operation := range t.operations {
				own = merge(own, view{rule: r, target: t, operation: operation}.variants(program), joinOperations)
			}
			r.variants = merge(r.variants, own, joinKinds)
		}
	}
}

func (r *rule) targetsOf(written string) []*target {
	targets := r.targets(written)
	for i, t := range targets {
		if t.isPod() {
			t.controllers = r.controllers()
		} else if r.Validate.PodSecurity != nil {
			targets[i] = r.templateOf(t)
		}
	}
	return targets
}

// variants returns none if no request of the view can break the rule.
func (v view) variants(program *celProgram) []*variant {
	matched, excluded := v.matched(), v.possible(v.Exclude.alternatives())
	if len(matched) == 0 || expr.IsBool(anyOf(excluded), true) {
		return nil
	}
	isPlain := program == nil && v.Validate.PodSecurity == nil
	// Deleting a controller is not deleting a Pod to a bylaw, but it is to Kyverno.
	v.spelledOut = v.spelledOut || isPlain && v.operation == admissionv1.Delete && len(v.target.controllers) > 0
	s := v.scope()
	when, precondition := s.gate(matched, v.strictness())
	if expr.IsBool(when, false) {
		return nil
	}
	spec := v.frame(matched, excluded)
	excuses := v.excuses(s)
	switch {
	case v.Validate.PodSecurity != nil:
		return s.podSecurityVariants(spec, expr.And(when, precondition), excuses)
	case program != nil:
		return s.celVariants(spec, program, when, precondition, excuses)
	}

	require := s.require(when, precondition, v.strictness(), nil)
	if expr.IsBool(require, true) || v.onlyFailsOnDelete() {
		return nil
	}
	spared := v.setExisting(&spec, s)
	if when = simplify.Simplify(expr.And(when, simplify.Not(spared))); expr.IsBool(when, false) {
		return nil
	}
	if len(v.target.controllers) > 0 && !v.spelledOut && !v.templatesSuffice(expr.List(when, require), excuses) {
		v.spelledOut = true
		return v.variants(nil)
	}
	rule := v.fieldRules.of(s, expr.List(when, precondition, require), func() v1alpha1.Rule { return s.fieldRule(when, precondition, require) })
	spec.Rules = []v1alpha1.Rule{rule}
	return []*variant{v.finish(spec, excuses)}
}

// strictness returns what an error makes of a test that the rule holds.
func (r *rule) strictness() expr.Expr { return expr.Bool(r.onError == v1alpha1.OnErrorAllow) }

// gate returns the test for whether the rule is judged, and the one that it must then pass first:
// that its preconditions were no error.
func (s scope) gate(matched []demands, onError expr.Expr) (when, precondition expr.Expr) {
	c := condition.Translate(s.context(), s.at.Path.Key("preconditions"), s.Preconditions)
	when = simplify.If(c.Fails, simplify.Not(onError), c.Holds)
	// The objectSelector of a bylaw also matches the old object, and Kyverno's does not.
	if s.operation != admissionv1.Delete && slices.ContainsFunc(slices.Concat(matched...), func(d demand) bool { return d.field.ObjectSelector != nil }) {
		var labelled []demands
		for _, alternative := range matched {
			labelled = append(labelled, slices.DeleteFunc(slices.Clone(alternative), func(d demand) bool { return len(matched) == 1 && d.field.ObjectSelector == nil }))
		}
		when = expr.And(anyOf(labelled), when)
	}
	for _, earlier := range s.earlier {
		if s.ApplyRules == "One" && earlier.Validate != nil {
			other := s.view
			other.rule = earlier
			when = expr.And(simplify.Not(other.applies()), when)
			if earlier.params != nil && !reflect.DeepEqual(earlier.params, s.params) && expr.Reads(when, "params") {
				symbolic.Refuse("unsupported-rule-order", "with applyRules: One the rule depends on the ConfigMap of the rule %s", earlier.Name)
			}
		}
	}
	when = joinContainerLoops(simplify.Simplify(symbolic.Bounded(when)))
	return when, simplify.Simplify(expr.Or(onError, simplify.Not(c.Fails)), when)
}

// require returns the test that the rule holds where it is judged.
func (s scope) require(when, precondition, onError expr.Expr, say func(scope, verdict) expr.Expr) expr.Expr {
	return s.requirements.of(s, expr.List(when, precondition, onError, expr.Bool(say != nil)), func() expr.Expr {
		holds := s.holds(s.at.Path.Key("validate"), s.Validate.Check, onError, say)
		return joinContainerLoops(simplify.Simplify(symbolic.Bounded(expr.And(precondition, holds)), when))
	})
}

// broken tests whether the rule is matched and violated. An error is no violation here.
func (v view) broken() expr.Expr {
	s, matched := v.scope(), v.matched()
	when, _ := s.gate(nil, expr.True)
	applies := expr.And(anyOf(matched), simplify.Not(anyOf(v.possible(v.Exclude.alternatives()))), when)
	if v.Validate.PodSecurity != nil || expr.IsBool(applies, false) {
		return applies
	}
	return expr.And(applies, simplify.Not(s.require(when, expr.True, expr.True, nil)))
}

const deletionDifference = "a deletion is not judged, since all that could refuse it is an error"

// onlyFailsOnDelete keeps a rule that was never meant for deletions from blocking them.
func (v view) onlyFailsOnDelete() bool {
	if v.operation != admissionv1.Delete || !expr.IsBool(v.broken(), false) {
		return false
	}
	v.differs(deletionDifference)
	return true
}

// setExisting says what becomes of an update that keeps a violation. Kyverno spares it if the old
// object could not have been created either. Where `existing` cannot say that, the test for it is returned.
func (v view) setExisting(spec *v1alpha1.BylawSpec, s scope) (spared expr.Expr) {
	if v.operation != admissionv1.Update {
		return expr.False
	}
	spec.Existing = v1alpha1.ExistingDeny
	allowed := v.Validate.AllowExistingViolations
	// The old object is matched as if by nobody.
	bySubject := !slices.ContainsFunc(v.Match.alternatives(), func(set []Filter) bool {
		return !slices.ContainsFunc(set, func(f Filter) bool { return len(f.Subjects) > 0 })
	})
	if allowed != nil && !*allowed || v.baseAction() != v1alpha1.Enforce || bySubject {
		return expr.False
	}
	replay := v
	replay.operation, replay.replay = admissionv1.Create, nameObject
	switch created := replay.broken(); {
	case expr.IsBool(created, false):
		return created
	case simplify.Same(created, s.broken()):
		spec.Existing = v1alpha1.ExistingAllowRule
		return expr.False
	}
	replay.replay = nameOldObject
	return simplify.Simplify(replay.broken(), anyOf(v.matched()))
}

// fieldRule returns the rule of the bylaw, on the deepest field that fits.
func (s scope) fieldRule(when, precondition, require expr.Expr) v1alpha1.Rule {
	narrow := func(require expr.Expr) fieldRule {
		if s.operation == admissionv1.Delete || s.spelledOut {
			return fieldRule{when: when, require: require}
		}
		return s.target.narrow(when, require)
	}
	var f fieldRule
	var message expr.Expr
	switch {
	case s.speaksOfElements():
		var ok bool
		f = narrow(s.require(when, precondition, s.strictness(), say))
		if f.require, message, ok = takeMessage(f.require); !ok || f.required() {
			f, message = fieldRule{when: when, require: require}, s.firstMessage()
		}
	case s.Validate.Deny != nil && mentions(s.Validate.Deny, `"message":`):
		f, message = narrow(require), s.message(s.judge(s.at.Path.Key("validate"), s.Validate.Check))
	default:
		f, message = narrow(require), s.message(verdict{})
	}
	rule := v1alpha1.Rule{Name: s.Name, Field: f.path.String(), When: s.printUnlessTrue(f.when), Required: f.required(), Message: s.template(message)}
	if !f.keyword(&rule) && (!rule.Required || !expr.IsBool(f.require, true)) {
		rule.Require = s.print(f.require)
	}
	if rule.Message == "" && rule.Require != "" {
		rule.Message = convert.EscapeMessage("rule " + s.Name + " failed")
	}
	return rule
}

// frame returns all of a spec but its rules and exceptions.
func (v view) frame(matched, excluded []demands) v1alpha1.BylawSpec {
	spec := v1alpha1.BylawSpec{OnError: v.onError, Params: v.params}
	for _, alternative := range matched {
		spec.Match.AnyOf = append(spec.Match.AnyOf, v.selector(alternative))
	}
	if len(matched) == 1 {
		spec.Match = v1alpha1.Match{Selector: spec.Match.AnyOf[0]}
	}
	match, own := &spec.Match, v.target.selector
	match.Kinds, match.Resources, match.Operations = own.Kinds, own.Resources, []admissionv1.OperationType{v.operation}
	match.Conditions = slices.Concat(own.Conditions, v.webhook.Conditions, match.Conditions)
	if v.spelledOut {
		for _, template := range v.target.templates() {
			match.Kinds = append(slices.Clip(match.Kinds), template.Kind)
		}
	}
	for _, alternative := range excluded {
		spec.Exclude = append(spec.Exclude, v.relaxation(alternative))
	}
	v.setActions(&spec)
	v.setTemplates(&spec)
	return spec
}

// finish adds the exceptions to a spec that has its rule, and the variables that it reads.
func (v view) finish(spec v1alpha1.BylawSpec, excuses []excuse) *variant {
	for _, e := range excuses {
		spec.Exceptions = append(spec.Exceptions, v.exception(e))
	}
	for _, root := range []string{nameOldObject, nameObject} {
		if v.spelledOut && mentions(spec, "variables."+podVariables[root]) {
			spec.Variables = union([]v1alpha1.Variable{podVariable(root)}, spec.Variables)
		}
	}
	spec.Params = v.params
	return &variant{BylawSpec: spec}
}

// lower spells CEL for the oldest API server that the bylaw is for.
func (t *translator) lower(e expr.Expr) expr.Expr {
	lowered, err := dialect.Lower(symbolic.Bounded(e), t.Version, symbolic.Library)
	if unsupported := new(dialect.Unsupported); errors.As(err, &unsupported) {
		symbolic.Refuse(unsupported.ID, "the translation uses CEL that is too new: %s; %s", unsupported.Message, unsupported.Remedy)
	}
	// Only a long expression can be past the parser's limits on size and nesting.
	const short = 400
	if text := convert.Print(symbolic.Bounded(lowered)); len(text) > short {
		if _, err := expr.Parse(text); err != nil {
			symbolic.Refuse("too-complex", "the translation is too much for the API server: %v", err)
		}
	}
	return lowered
}

func (t *translator) print(e expr.Expr) string { return convert.Print(t.lower(e)) }

func (t *translator) printUnlessTrue(e expr.Expr) string {
	if expr.IsBool(e, true) {
		return ""
	}
	return t.print(e)
}
