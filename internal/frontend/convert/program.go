package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// Program is the CEL of a policy in the style of a ValidatingAdmissionPolicy.
type Program struct {
	Conditions       []admissionv1.MatchCondition
	Variables        []admissionv1.Variable
	Validations      []admissionv1.Validation
	Mutations        []admissionv1.Mutation
	AuditAnnotations []admissionv1.AuditAnnotation
	// These are where the lists were written.
	ConditionsAt, VariablesAt, ValidationsAt, MutationsAt Source

	// Trees is that of the Input.
	Trees *expr.Trees
	// Prelude holds variables that the engine supplies, in the server's own CEL. They read no others.
	Prelude []v1alpha1.Variable
	// Library holds the engine's own functions.
	Library dialect.Library
	// Rewrite, if set, is applied to every expression first. It returns its argument to leave it be.
	Rewrite func(expr.Expr) expr.Expr
}

// Expressions returns the expressions of the program, but those that do not parse and the audit annotations.
func (p Program) Expressions() []expr.Expr {
	var trees []expr.Expr
	add := func(text string) {
		if tree, err := p.Trees.Parse(trim(text)); err == nil {
			trees = append(trees, tree)
		}
	}
	for _, condition := range p.Conditions {
		add(condition.Expression)
	}
	for _, variable := range p.Variables {
		add(variable.Expression)
	}
	for _, validation := range p.Validations {
		add(validation.Expression)
		if validation.MessageExpression != "" {
			add(validation.MessageExpression)
		}
	}
	for _, m := range p.Mutations {
		if m.JSONPatch != nil {
			add(m.JSONPatch.Expression)
		}
		if m.ApplyConfiguration != nil {
			add(m.ApplyConfiguration.Expression)
		}
	}
	return trees
}

// Body is a program in the terms of a bylaw.
type Body struct {
	Conditions []v1alpha1.Condition
	Variables  []v1alpha1.Variable
	// Rules has an entry for each validation, named by validationName.
	Rules []Rule
	// Faults and Differences hold for all the rules.
	Faults      diag.List
	Differences []string

	trees   *expr.Trees
	origins map[string]Source
	// reads holds the variables that each variable reads, and conditionReads those that the conditions do.
	reads          map[string][]string
	conditionReads []string
}

// Rule is a validation in the terms of a bylaw.
type Rule struct {
	v1alpha1.Rule
	At Source
	// Faults are its own, and those of the conditions and variables that it depends on.
	// A rule with faults cannot be used.
	Faults diag.List

	// reads holds the variables that its test and its message read.
	reads []string
}

// validationName names a validation by its index, since it has no name of its own.
func validationName(index int) string { return fmt.Sprintf("validation-%d", index+1) }

// IsRuleName reports whether a name is of the form that validationName or mutationName gives.
func IsRuleName(name string) bool { return ruleName.MatchString(name) }

var ruleName = regexp.MustCompile(`^(validation|mutation)-[0-9]+$`)

// Lower turns a program into CEL that the server accepts. An expression that needs no change
// keeps its text, with its layout and comments, unless it is one overlong line.
func (l *Lowerer) Lower(p Program) Body {
	checker := l.checkers.Get().(*expr.Checker)
	defer l.checkers.Put(checker)
	checker.Reset()
	s := &session{version: l.version, checker: checker, Program: p, optionals: expr.Optionals{}, faultsOf: map[string]diag.List{}}
	for _, variable := range p.Prelude {
		checker.Declare(variable.Name, cel.DynType)
		s.faultsOf[variable.Name] = nil
	}
	body := Body{Variables: append([]v1alpha1.Variable(nil), p.Prelude...), trees: p.Trees, origins: map[string]Source{}, reads: map[string][]string{}}
	for i, variable := range p.Variables {
		at := p.VariablesAt.Index(i).Key("expression")
		value := s.declare(at, variable)
		body.Variables = append(body.Variables, v1alpha1.Variable{Name: variable.Name, Expression: value.text})
		body.origins[variable.Name], body.reads[variable.Name] = at, variablesIn(value.tree)
	}
	for i, condition := range p.Conditions {
		lowered := s.test(p.ConditionsAt.Index(i).Key("expression"), condition.Expression)
		body.Conditions = append(body.Conditions, v1alpha1.Condition{Name: condition.Name, Expression: lowered.text})
		body.Faults = Union(body.Faults, lowered.faults...)
		body.conditionReads = append(body.conditionReads, variablesIn(lowered.tree)...)
	}
	var told diag.List
	for i, validation := range p.Validations {
		rule := s.rule(p.ValidationsAt.Index(i), validation)
		rule.Name = validationName(i)
		body.Rules, told = append(body.Rules, rule), Union(told, rule.Faults...)
	}
	for i, m := range p.Mutations {
		rule := s.mutation(p.MutationsAt.Index(i), m)
		rule.Name = mutationName(i)
		// Each mutation builds on those before it, so a part of them is of no use.
		body.Rules, body.Faults = append(body.Rules, rule), Union(body.Faults, rule.Faults...)
	}
	// What is wrong with a variable that no rule reads is held against them all, so that it is told.
	body.Faults = Union(body.Faults, Union(told, s.variableFaults...)[len(told):]...)
	for i := range body.Rules {
		body.Rules[i].Faults = Union(body.Rules[i].Faults, body.Faults...)
	}
	if len(p.AuditAnnotations) > 0 {
		body.Differences = append(body.Differences, "auditAnnotations are left out; they decide no verdict")
	}
	return body
}

func (s *session) rule(at Source, validation admissionv1.Validation) Rule {
	require := s.test(at.Key("expression"), validation.Expression)
	rule := Rule{Rule: v1alpha1.Rule{Require: require.text}, At: at, Faults: require.faults, reads: variablesIn(require.tree)}
	rule.Message = EscapeMessage(cmp.Or(strings.TrimSpace(validation.Message),
		"failed expression: "+strings.TrimSpace(validation.Expression)))
	if strings.TrimSpace(validation.MessageExpression) != "" {
		message := s.lower(at.Key("messageExpression"), validation.MessageExpression)
		if rule.Faults = Union(rule.Faults, message.faults...); message.faults == nil {
			rule.Message, rule.reads = Message(s.Trees, message.tree), append(rule.reads, variablesIn(message.tree)...)
		}
	}
	return rule
}
