package eval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

const outOfBudget = "the policy ran out of its cost budget"

// validate runs a policy on a request with one value of `params`.
func (p *policy) validate(v *view, param param) []outcome {
	newScope := func(phase phase) *scope { return &scope{view: v, policy: p, param: param, phase: phase} }
	applies, doubt := p.applies(newScope)
	if !applies {
		return nil
	}
	if doubt.result == Error {
		return p.everyRule(doubt)
	}
	outcomes := p.runPhases(newScope)
	if doubt.result == Undecided {
		for i := range outcomes {
			outcomes[i].result, outcomes[i].message = Undecided, doubt.message
		}
	}
	return outcomes
}

// applies runs the match conditions. When none is false, an error or an unknown among them is the doubt.
func (p *policy) applies(newScope func(phase) *scope) (applies bool, doubt outcome) {
	if len(p.conditions) == 0 {
		return true, outcome{}
	}
	s, applies := newScope(conditions), true
	for _, condition := range p.conditions {
		switch value := s.eval(condition()).(type) {
		case types.Bool:
			applies = applies && bool(value)
		case *types.Unknown:
			doubt = outcome{result: Undecided, message: s.lacks(value)}
		case *types.Err:
			doubt = cmp.Or(doubt, outcome{result: Error, message: "a match condition cannot be evaluated: " + value.Error()})
		}
		if s.spent > celconfig.RuntimeCELCostBudgetMatchConditions {
			return true, outcome{result: Error, message: outOfBudget}
		}
	}
	return applies, doubt
}

// runPhases runs the validations, their messages and the audit annotations.
func (p *policy) runPhases(newScope func(phase) *scope) []outcome {
	p.rulesCompiled.Do(p.compileRules)
	s := newScope(validations)
	values := make([]ref.Val, len(p.rules))
	for i, r := range p.rules {
		if values[i] = s.eval(r.holds()); s.spent > celconfig.RuntimeCELCostBudget {
			return p.everyRule(outcome{result: Error, message: outOfBudget})
		}
	}
	messages, ok := p.messages(newScope, s.spent)
	if !ok {
		return p.everyRule(outcome{result: Error, message: outOfBudget})
	}
	faults, ok := p.annotationFaults(newScope)
	if !ok {
		return p.everyRule(outcome{result: Error, message: outOfBudget})
	}

	var outcomes []outcome
	for i, value := range values {
		switch value := value.(type) {
		case *types.Err:
			outcomes = append(outcomes, outcome{rule: i, result: Error, message: "the rule cannot be evaluated: " + value.Error()})
		case *types.Unknown:
			outcomes = append(outcomes, outcome{rule: i, result: Undecided, message: s.lacks(value)})
		default:
			if value != types.True {
				outcomes = append(outcomes, p.violations(s, i, messages)...)
			}
		}
	}
	return append(outcomes, faults...)
}

// cheap is a cost of validations below which their compiled messages, which go over the same
// values, cannot use up the rest of the budget.
const cheap = celconfig.RuntimeCELCostBudget / 100

// messages runs every messageExpression, as the API server does even for validations that pass,
// and reports whether the budget lasted. A bylaw's findings come from the source map instead,
// so its messages are run only when their cost might matter.
func (p *policy) messages(newScope func(phase) *scope, spent uint64) ([]ref.Val, bool) {
	if p.Sources != nil && spent < cheap {
		return nil, true
	}
	s := newScope(texts)
	s.spent = spent
	messages := make([]ref.Val, len(p.rules))
	for i, r := range p.rules {
		if r.message == nil {
			continue
		}
		if messages[i] = s.eval(r.message()); s.spent > celconfig.RuntimeCELCostBudget {
			return nil, false
		}
	}
	return messages, true
}

// annotationFaults runs the audit annotations for their errors, and reports whether the budget lasted.
func (p *policy) annotationFaults(newScope func(phase) *scope) (faults []outcome, ok bool) {
	if len(p.annotations) == 0 {
		return nil, true
	}
	s := newScope(texts)
	for _, annotation := range p.annotations {
		if err, failed := s.eval(annotation()).(*types.Err); failed {
			faults = append(faults, p.everyRule(outcome{
				result: Error, message: "an audit annotation cannot be evaluated: " + err.Error(), fatal: true,
			})...)
		}
		if s.spent > celconfig.RuntimeCELCostBudget {
			return nil, false
		}
	}
	return faults, true
}

// violations says what is wrong, for a validation that is false.
func (p *policy) violations(s *scope, i int, messages []ref.Val) []outcome {
	if p.Sources == nil {
		validation := p.VAP.Spec.Validations[i]
		return []outcome{{rule: i, result: Fail, message: cmp.Or(usableMessage(messages[i]),
			strings.TrimSpace(validation.Message), "failed expression: "+strings.TrimSpace(validation.Expression))}}
	}
	var found []outcome
	for j, c := range p.rules[i].clauses {
		before := len(found)
		if c.holds == nil || s.eval(c.holds()) != types.True {
			found = collect(s.eval(c.violations()), outcome{rule: i, result: Fail}, found)
		}
		if p.Sources[i].Clauses[j].Unordered {
			slices.SortStableFunc(found[before:], func(a, b outcome) int { return cmp.Compare(a.path, b.path) })
		}
	}
	if len(found) == 0 {
		return []outcome{{rule: i, result: Fail, message: p.Sources[i].Message}}
	}
	return found
}

// usableMessage returns the value of a messageExpression, or nothing where the API server would not use it.
func usableMessage(value ref.Val) string {
	text, _ := value.(types.String)
	message := strings.TrimSpace(string(text))
	if len(message) > celconfig.MaxEvaluatedMessageExpressionSizeBytes || strings.Contains(message, "\n") {
		return ""
	}
	return message
}

// collect flattens the value of a clause's Violations.
func collect(value ref.Val, like outcome, found []outcome) []outcome {
	switch value := value.(type) {
	case traits.Lister:
		for items := value.Iterator(); items.HasNext() == types.True; {
			found = collect(items.Next(), like, found)
		}
	case traits.Mapper:
		for paths := value.Iterator(); paths.HasNext() == types.True; {
			path, _ := paths.Next().(types.String)
			message, _ := value.Get(path).(types.String)
			like.path, like.message = string(path), string(message)
			found = append(found, like)
		}
	}
	return found
}
