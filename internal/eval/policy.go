package eval

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// policy is a compile.Policy that is ready to run.
type policy struct {
	compile.Policy
	constraints   resources
	bindings      []binding
	conditions    []func() *program
	variables     []func() *program
	variableIndex map[string]int
	rules         []rule
	mutations     []mutation
	annotations   []func() *program
	ignoreErrors  bool
	rulesCompiled sync.Once
	// asksForUser is false if the policy would make the same of any user outside the control plane.
	asksForUser bool
}

// rule is a validation. Its message is nil where it has none.
type rule struct {
	holds, message func() *program
	clauses        []clause
}

// clause is an admission.Clause. Its holds is nil where that says nothing.
type clause struct{ holds, violations func() *program }

type binding struct {
	resources     resources
	action        v1alpha1.Action
	owner         string
	paramRef      *admissionv1.ParamRef
	paramSelector labels.Selector
}

func newPolicy(source compile.Policy, programs *programs) *policy {
	spec := source.VAP.Spec
	p := &policy{
		Policy:        source,
		constraints:   newResources(spec.MatchConstraints),
		variableIndex: make(map[string]int, len(spec.Variables)),
		ignoreErrors:  spec.FailurePolicy != nil && *spec.FailurePolicy == admissionv1.Ignore,
	}
	lazily := func(text string) func() *program {
		tree := source.Trees[text]
		p.asksForUser = p.asksForUser || strings.Contains(text, userInfo) && (tree == nil || asksForUser(tree))
		return programs.lazily(text, tree, p.declared())
	}
	for _, condition := range spec.MatchConditions {
		p.conditions = append(p.conditions, lazily(condition.Expression))
	}
	// The match conditions of a bylaw are the compiler's own.
	p.asksForUser = p.asksForUser && source.Sources == nil
	for i, v := range spec.Variables {
		p.variables, p.variableIndex[v.Name] = append(p.variables, lazily(v.Expression)), i
	}
	for i, validation := range spec.Validations {
		r := rule{holds: lazily(validation.Expression)}
		if validation.MessageExpression != "" {
			r.message = lazily(validation.MessageExpression)
		}
		if source.Sources != nil {
			r.clauses = p.newClauses(source.Sources[i].Clauses, programs)
		}
		p.rules = append(p.rules, r)
	}
	for _, annotation := range spec.AuditAnnotations {
		p.annotations = append(p.annotations, lazily(annotation.ValueExpression))
	}
	for _, b := range source.Bindings {
		p.bindings = append(p.bindings, newBinding(b))
	}
	return p
}

// compileRules compiles on all cores what the first request would compile in turn, with all others waiting.
func (p *policy) compileRules() { parallel.Map(p.rules, func(r rule) *program { return r.holds() }) }

// declared returns the types of the variables that are declared so far, which are those that the next expression sees.
func (p *policy) declared() func(name string) *cel.Type {
	count := len(p.variables)
	return func(name string) *cel.Type {
		if i, ok := p.variableIndex[name]; ok && i < count {
			return p.variables[i]().output
		}
		return nil
	}
}

func (p *policy) newClauses(sources []admission.Clause, programs *programs) []clause {
	clauses := make([]clause, len(sources))
	for i, source := range sources {
		clauses[i].violations = programs.lazily("", source.Violations, p.declared())
		if !expr.IsBool(source.Holds, false) {
			clauses[i].holds = programs.lazily("", source.Holds, p.declared())
		}
	}
	return clauses
}

func newBinding(source *admissionv1.ValidatingAdmissionPolicyBinding) binding {
	b := binding{
		resources: newResources(source.Spec.MatchResources),
		action:    v1alpha1.Audit,
		owner:     source.Labels[admission.LabelOwner],
		paramRef:  source.Spec.ParamRef,
	}
	switch {
	case slices.Contains(source.Spec.ValidationActions, admissionv1.Deny):
		b.action = v1alpha1.Enforce
	case slices.Contains(source.Spec.ValidationActions, admissionv1.Warn):
		b.action = v1alpha1.Warn
	}
	if b.paramRef != nil {
		b.paramSelector = parseSelector(b.paramRef.Selector)
	}
	return b
}

// outcome is a finding before it is known under which binding.
type outcome struct {
	// rule is the index of a validation, or wholePolicy.
	rule          int
	result        Outcome
	path, message string
	// fatal marks an error that refuses the request whatever the binding's action.
	fatal bool
}

const wholePolicy = -1

// everyRule spreads an outcome that is no one rule's over all of them. A native policy stands for its rules.
func (p *policy) everyRule(o outcome) []outcome {
	if p.Sources == nil {
		o.rule = wholePolicy
		return []outcome{o}
	}
	all := make([]outcome, len(p.rules))
	for i := range all {
		o.rule = i
		all[i] = o
	}
	return all
}

func (p *policy) findings(b binding, outcomes []outcome) []Finding {
	findings := make([]Finding, len(outcomes))
	for i, o := range outcomes {
		f := Finding{
			Policy: p.VAP.Name, Owner: b.owner, Action: b.action,
			Result: o.result, Ignored: o.result == Error && p.ignoreErrors, Path: o.path, Message: o.message,
		}
		if o.fatal && !p.ignoreErrors {
			f.Action = v1alpha1.Enforce
		}
		switch {
		case p.Sources != nil:
			source := p.Sources[o.rule]
			f.Policy, f.Bylaw, f.Rule = source.Policy, source.Bylaw, source.Rule
		case o.rule != wholePolicy:
			f.Rule = fmt.Sprintf("validation-%d", o.rule+1)
		}
		findings[i] = f
	}
	return findings
}
