package validate

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/autogen"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// celProgram is a `cel` rule in the terms of a bylaw.
type celProgram struct {
	// body has one rule, since Kyverno reports the first expression that is false under the name of the whole.
	body v1alpha1.BylawSpec
	// spelledOut gives the body for a view that finds pod templates itself. It is nil if the rule's own variables are in the way.
	spelledOut func() v1alpha1.BylawSpec
	// fitsTemplates is set if `podControllers` shows the expressions what Kyverno does.
	fitsTemplates bool
	// tree holds all the expressions as they were written.
	tree   expr.Expr
	params []convert.Params
}

func lowerCEL(r *engine.Rule) *celProgram {
	spec, at := r.Validate.CEL, r.At.Key("validate", "cel")
	program := convert.Program{
		Conditions: r.CELPreconditions, ConditionsAt: r.At.Key("celPreconditions"),
		Variables: spec.Variables, VariablesAt: at.Key("variables"),
		Validations: slices.Clone(spec.Expressions), ValidationsAt: at.Key("expressions"),
		AuditAnnotations: spec.AuditAnnotations, Trees: r.Trees,
	}
	for i, validation := range program.Validations {
		program.Validations[i].Message = cmp.Or(validation.Message, r.Validate.Message)
	}
	if len(program.Validations) == 0 {
		r.Faults = diag.List{at.Diagnostic(diag.Error, "missing-field", "the rule has no expressions", "")}
		return nil
	}
	result := &celProgram{tree: expr.List(program.Expressions()...)}
	if result.params, r.Faults = r.Params(at.Key("paramRef"), spec.ParamKind, spec.ParamRef, program); r.Faults != nil {
		return nil
	}
	program.Rewrite = result.params[0].Rewrite
	body := r.Lowerer.Lower(program)
	r.Faults, r.Differences = body.Faults, body.Differences
	for _, rule := range body.Rules {
		r.Faults = convert.Union(r.Faults, rule.Faults...)
	}
	for _, params := range result.params {
		r.Differences = append(r.Differences, params.Differences...)
	}
	if r.Faults != nil {
		return nil
	}
	result.body, result.fitsTemplates = asOneRule(r, body), autogen.ReadsOnly(autogen.Deciding(program), autogen.InTemplate)
	if !slices.ContainsFunc(spec.Variables, func(v admissionv1.Variable) bool {
		return v.Name == engine.PodVariables[engine.NameObject] || v.Name == engine.PodVariables[engine.NameOldObject]
	}) {
		result.spelledOut = sync.OnceValue(func() v1alpha1.BylawSpec { return asOneRule(r, r.Lowerer.Lower(onPodVariables(r, program))) })
	}
	return result
}

// onPodVariables makes a program read the Pod or template from the podVariables.
func onPodVariables(r *engine.Rule, program convert.Program) convert.Program {
	rewrite := program.Rewrite
	program.Prelude = []v1alpha1.Variable{r.PodVariable(engine.NameObject), r.PodVariable(engine.NameOldObject)}
	program.Rewrite = func(e expr.Expr) expr.Expr {
		return rewrite(autogen.Redirect(e, func(object expr.Expr) expr.Expr { return engine.PodOf(object.AsIdent()) }, false))
	}
	return program
}

func asOneRule(r *engine.Rule, body convert.Body) v1alpha1.BylawSpec {
	d := convert.NewDraft(r.Input, r.At, r.Name)
	d.Fill(body)
	joined := joinValidations(r, d.Spec.Rules)
	// A message has no authorizer, so it cannot find out which expression was false.
	if len(d.Spec.Rules) > 1 && engine.Mentions(d.Spec, "authorizer.") {
		var messages []string
		for _, validation := range r.Validate.CEL.Expressions {
			messages = convert.Union(messages, strings.TrimSpace(cmp.Or(validation.Message, r.Validate.Message, "failed expression: "+validation.Expression)))
		}
		joined.Message = convert.EscapeMessage(strings.Join(messages, " Or: "))
	}
	d.Spec.Rules = []v1alpha1.Rule{joined}
	return d.Spec
}

// parsed returns the tree of CEL that has been checked already.
func parsed(r *engine.Rule, text string) expr.Expr {
	tree, _ := r.Trees.Parse(text)
	return tree
}

// joinValidations returns one rule that holds if all do, and has the message of the first that does not.
func joinValidations(r *engine.Rule, rules []v1alpha1.Rule) v1alpha1.Rule {
	joined := v1alpha1.Rule{Name: r.Name, Require: rules[0].Require, Message: rules[0].Message}
	if len(rules) == 1 {
		return joined
	}
	require, message := expr.True, messageTree(r, rules[len(rules)-1].Message)
	for _, rule := range slices.Backward(rules) {
		require = expr.And(parsed(r, rule.Require), require)
		if own := messageTree(r, rule.Message); !expr.Same(own, message) {
			message = expr.If(expr.Not(parsed(r, rule.Require)), own, message)
		}
	}
	joined.Require, joined.Message = r.Trees.Print(require), convert.Message(r.Trees, message)
	return joined
}

func messageTree(r *engine.Rule, template string) expr.Expr {
	parts, _ := policy.SplitMessage(template)
	pieces := make([]expr.Expr, len(parts))
	for i, part := range parts {
		if pieces[i] = expr.String(part.Text); part.CEL {
			pieces[i] = parsed(r, part.Text)
		}
	}
	return expr.Concat(pieces...)
}

// celVariants returns the rule once for each value of its parameters.
func celVariants(s engine.Scope, spec v1alpha1.BylawSpec, program *celProgram, when, precondition expr.Expr, exceptions []engine.ExceptionMatch) []*engine.Variant {
	if s.Operation == admissionv1.Delete && expr.Reads(program.tree, engine.NameObject) && !expr.Reads(program.tree, engine.NameOldObject) && !comparesToNull(program.tree) &&
		!slices.ContainsFunc(s.Match.Filters(), func(f engine.Filter) bool { return slices.Contains(f.Resources.Operations, admissionv1.Delete) }) {
		s.Differs(deletionDifference)
		return nil
	}
	body := program.body
	switch {
	case s.SpelledOut:
		body = program.spelledOut()
	case len(s.Target.Controllers) == 0, s.Operation != admissionv1.Delete && program.fitsTemplates && s.TemplatesSuffice(when, exceptions):
	case program.spelledOut != nil:
		s.SpelledOut = true
		return viewVariants(s.View, program)
	case s.Operation == admissionv1.Delete:
		s.Differs("the deletion of a pod controller is not judged; that of its Pods is")
	default:
		s.Differs(templateDifference)
	}
	rule := body.Rules[0]
	if rule.When = s.PrintUnlessTrue(when); !expr.IsBool(precondition, true) {
		rule.Require = s.Print(expr.And(precondition, parsed(s.Rule, rule.Require)))
	}
	// Kyverno takes an expression that fails for a violation, whatever the failurePolicy, and allows no old one.
	spec.Rules, spec.Variables, spec.OnError = []v1alpha1.Rule{rule}, body.Variables, ""
	convert.Narrow(&spec.Match, nil, nil, body.Match.Conditions...)
	if s.Operation == admissionv1.Update {
		spec.Existing = v1alpha1.ExistingDeny
	}
	return paramVariants(s, spec, program.params, exceptions)
}

// paramVariants returns a rule once for each value of its parameters. Where those come from the
// request's namespace, one more variant refuses the requests that have none.
func paramVariants(s engine.Scope, spec v1alpha1.BylawSpec, values []convert.Params, exceptions []engine.ExceptionMatch) []*engine.Variant {
	var variants []*engine.Variant
	var served []string
	inNamespace := s.Target.Namespaced || !s.Target.BuiltIn
	for _, params := range values {
		own := spec.Match.Namespaces
		if params.Namespace != "" && (!inNamespace || s.Namespace != "" && s.Namespace != params.Namespace ||
			own != nil && !expr.MatchesGlob(params.Namespace, own...)) {
			continue
		}
		v := s.Finish(spec, exceptions)
		if v.ParamObject = params; v.Params != nil && s.Validate.CEL.ParamKind != nil {
			symbolic.Refuse("unsupported-lookup", "the rule has both a configMap and a paramKind, and a bylaw takes one set of parameters")
		}
		variants, served = append(variants, v), convert.Union(served, params.Namespace)
	}
	if values[0].Namespace == "" {
		return variants
	}
	s.Differs("only the namespaces whose parameter objects were supplied have parameters")
	// To Kyverno it is an error that a named object is missing, whatever parameterNotFoundAction says.
	ref := s.Validate.CEL.ParamRef
	denies := ref.Name != "" || !inNamespace || ref.ParameterNotFoundAction != nil && *ref.ParameterNotFoundAction == admissionv1.DenyAction
	if !denies || s.OnError == v1alpha1.OnErrorAllow {
		return variants
	}
	if served != nil {
		spec.Exclude = append(slices.Clip(spec.Exclude), convert.InNamespaces(served))
	}
	spec.Variables, spec.Match.Conditions = nil, s.BaseSpec().Match.Conditions
	spec.Rules = []v1alpha1.Rule{{
		Name: s.Name, When: spec.Rules[0].When, Require: "false",
		Message: convert.EscapeMessage("the namespace has no " + s.Validate.CEL.ParamKind.Kind + " for this policy"),
	}}
	return append(variants, s.Finish(spec, exceptions))
}

// comparesToNull reports whether a tree is prepared for there to be no object.
func comparesToNull(tree expr.Expr) bool {
	return expr.Contains(tree, func(node expr.Expr) bool {
		tested, ok := convert.NullTest(node)
		return ok && expr.IsIdent(tested, engine.NameObject)
	})
}
