// Package validate translates Kyverno's validate rules: pattern, anyPattern, deny, foreach, podSecurity and cel.
package validate

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
)

// Type is the row for validate in the table of rule types.
var Type = engine.RuleType{Key: "validate", Is: func(r engine.RuleSpec) bool { return r.Validate != nil }, Check: checkRule, Translate: translateRule, Applies: applies}

func checkRule(r *engine.Rule) diag.List {
	v, at := r.Validate, r.At.Key("validate")
	var faults diag.List
	switch {
	case v.Manifests != nil:
		faults = diag.List{at.Key("manifests").Diagnostic(diag.Unsupported, "unsupported-signature",
			"manifests verifies a signature, which the API server's CEL cannot do", "keep Kyverno for this rule")}
	case len(v.Assert) > 0:
		faults = diag.List{at.Key("assert").Diagnostic(diag.Unsupported, "unsupported-assert", "assert trees are not translated", "write the rule with pattern, deny or cel")}
	case v.PodSecurity == nil && v.CEL == nil:
		faults = checkBody(at, v.Check)
	}
	return append(faults, engine.CheckActions(at, "failureAction", v.FailureAction, v.FailureActionOverrides)...)
}

func checkBody(at convert.Source, c engine.Check) diag.List {
	if c.Pattern == nil && c.AnyPattern == nil && c.Deny == nil && len(c.ForEach) == 0 {
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "there is nothing to check", "give it pattern, anyPattern, deny or foreach")}
	}
	var faults diag.List
	for i, loop := range c.ForEach {
		at := at.Key("foreach").Index(i)
		faults = slices.Concat(faults, engine.CheckContext(at.Key("context"), loop.Context), checkBody(at, loop.Check))
	}
	return faults
}

func translateRule(r *engine.Rule) {
	var program *celProgram
	if r.Validate.CEL != nil && r.Validate.PodSecurity == nil {
		if program = lowerCEL(r); r.Faults != nil {
			return
		}
	}
	var created []*engine.Variant
	r.Expand(func(v engine.View) []*engine.Variant {
		if program == nil && r.Validate.PodSecurity == nil && v.LooksLikeCreation() {
			return forUpdates(v, created)
		}
		if r.Validate.PodSecurity != nil && !v.Target.IsPod() {
			v.Target = templateOf(r, v.Target)
		}
		created = viewVariants(v, program)
		return created
	})
}

// applies tests whether a pattern or a loop gives a result, and is not skipped as a whole.
func applies(s engine.Scope) expr.Expr {
	if s.Validate.CEL != nil || s.Validate.PodSecurity != nil {
		return expr.True
	}
	return judgesAny(s, s.At.Path.Key("validate"), s.Validate.Check)
}
