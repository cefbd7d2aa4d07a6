package validate

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
)

// viewVariants returns none if no request of the view can break the rule.
func viewVariants(v engine.View, program *celProgram) []*engine.Variant {
	isPlain := program == nil && v.Validate.PodSecurity == nil
	// Deleting a controller is not deleting a Pod to a bylaw, but it is to Kyverno.
	v.SpelledOut = v.SpelledOut || isPlain && v.Operation == admissionv1.Delete && len(v.Target.Controllers) > 0
	s := v.NewScope()
	when, precondition := s.WhenJudged(v.Matched(), v.IgnoresErrors())
	if expr.IsBool(when, false) {
		return nil
	}
	spec := v.BaseSpec()
	exceptions := v.MatchingExceptions(s)
	switch {
	case v.Validate.PodSecurity != nil:
		return podSecurityVariants(s, spec, expr.And(when, precondition), exceptions)
	case program != nil:
		return celVariants(s, spec, program, when, precondition, exceptions)
	}

	require := requirement(s, when, precondition, v.IgnoresErrors(), nil)
	if expr.IsBool(require, true) || onlyFailsOnDelete(v) {
		return nil
	}
	exempt := setExisting(v, &spec)
	if when = simplify.Simplify(expr.And(when, simplify.Not(exempt))); expr.IsBool(when, false) {
		return nil
	}
	if len(v.Target.Controllers) > 0 && !v.SpelledOut && !v.TemplatesSuffice(expr.List(when, require), exceptions) {
		v.SpelledOut = true
		return viewVariants(v, nil)
	}
	spec.Rules = []v1alpha1.Rule{ruleOnField(s, when, precondition, require)}
	return []*engine.Variant{v.Finish(spec, exceptions)}
}

// forUpdates returns the variant for creations, if there is one, as it is for updates that look like them.
func forUpdates(v engine.View, created []*engine.Variant) []*engine.Variant {
	if len(created) == 0 {
		return nil
	}
	updated := *created[0]
	// Only a spelled-out variant has the controllers among its kinds.
	v.SpelledOut = len(updated.Match.Kinds) > len(v.Target.Selector.Kinds)
	updated.Match.Operations, updated.Existing = []admissionv1.OperationType{admissionv1.Update}, v1alpha1.ExistingDeny
	if allowsOldViolations(v) && !expr.IsBool(broken(v), false) {
		updated.Existing = v1alpha1.ExistingAllowRule
	}
	return []*engine.Variant{&updated}
}

// requirement returns the test that the rule holds where it is judged.
func requirement(s engine.Scope, when, precondition, onError expr.Expr, say func(engine.Scope, verdict) expr.Expr) expr.Expr {
	holds := holds(s, s.At.Path.Key("validate"), s.Validate.Check, onError, say)
	return engine.JoinContainerLoops(simplify.Simplify(symbolic.Bounded(expr.And(precondition, holds)), when))
}

// broken tests whether the rule is matched and violated. An error is no violation here.
func broken(v engine.View) expr.Expr {
	s, matched := v.NewScope(), v.Matched()
	when, _ := s.WhenJudged(nil, expr.True)
	applies := expr.And(engine.AnyOf(matched), simplify.Not(engine.AnyOf(v.Excluded())), when)
	if v.Validate.PodSecurity != nil || expr.IsBool(applies, false) {
		return applies
	}
	return expr.And(applies, simplify.Not(requirement(s, when, expr.True, expr.True, nil)))
}

const deletionDifference = "a deletion is not judged, since all that could refuse it is an error"

// onlyFailsOnDelete keeps a rule that was never meant for deletions from blocking them.
func onlyFailsOnDelete(v engine.View) bool {
	if v.Operation != admissionv1.Delete || !expr.IsBool(broken(v), false) {
		return false
	}
	v.Differs(deletionDifference)
	return true
}

// setExisting says what becomes of an update that keeps a violation. Kyverno allows it if the old
// object could not have been created either. Where `existing` cannot say that, the test for it is returned.
func setExisting(v engine.View, spec *v1alpha1.BylawSpec) (exempt expr.Expr) {
	if v.Operation != admissionv1.Update {
		return expr.False
	}
	if spec.Existing = v1alpha1.ExistingDeny; !allowsOldViolations(v) {
		return expr.False
	}
	replay := v
	replay.Operation, replay.Replay = admissionv1.Create, engine.NameObject
	switch created := broken(replay); {
	case expr.IsBool(created, false):
		return created
	case expr.Same(created, broken(v)):
		spec.Existing = v1alpha1.ExistingAllowRule
		return expr.False
	}
	replay.Replay = engine.NameOldObject
	return simplify.Simplify(broken(replay), engine.AnyOf(v.Matched()))
}

func allowsOldViolations(v engine.View) bool {
	allowed := v.Validate.AllowExistingViolations
	// The old object is matched as if by nobody.
	bySubject := !slices.ContainsFunc(v.Match.Alternatives(), func(set []engine.Filter) bool {
		return !slices.ContainsFunc(set, func(f engine.Filter) bool { return len(f.Subjects)+len(f.Roles)+len(f.ClusterRoles) > 0 })
	})
	return (allowed == nil || *allowed) && v.BaseAction() == v1alpha1.Enforce && !bySubject
}

// ruleOnField returns the rule of the bylaw, on the deepest field that fits.
func ruleOnField(s engine.Scope, when, precondition, require expr.Expr) v1alpha1.Rule {
	narrow := func(require expr.Expr) fieldRule {
		if s.Operation == admissionv1.Delete || s.SpelledOut {
			return fieldRule{when: when, require: require}
		}
		return narrow(s.Target, when, require)
	}
	var f fieldRule
	var message expr.Expr
	switch {
	case speaksOfElements(s.Rule):
		var ok bool
		f = narrow(requirement(s, when, precondition, s.IgnoresErrors(), say))
		if f.require, message, ok = takeMessage(f.require); !ok || f.required() {
			f, message = fieldRule{when: when, require: require}, firstMessage(s)
		}
	case s.Validate.Deny != nil && engine.Mentions(s.Validate.Deny, `"message":`):
		f, message = narrow(require), messageFor(s, judge(s, s.At.Path.Key("validate"), s.Validate.Check))
	default:
		f, message = narrow(require), messageFor(s, verdict{})
	}
	rule := v1alpha1.Rule{Name: s.Name, Field: f.path.String(), When: s.PrintUnlessTrue(f.when), Required: f.required(), Message: s.Template(message)}
	if !f.keyword(&rule) && (!rule.Required || !expr.IsBool(f.require, true)) {
		rule.Require = s.Print(f.require)
	}
	if rule.Message == "" && rule.Require != "" {
		rule.Message = convert.EscapeMessage("rule " + s.Name + " failed")
	}
	return rule
}
