package validating

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
)

// verified returns the group's policy with its fast path, after compiling it as the API server will.
func (g writer) verified(checker *expr.Checker) *Written {
	w := g.write()
	if w.Err = verify(w.spec, checker); w.Err != nil || !g.FastPath {
		return w
	}
	// Written out, a variable can have a narrower type than the API server gives it, be a constant
	// that fails to convert, or make the fast path too long. The policy is right without a fast path, only slower.
	if fastPath := g.fastPath(); fastPath != nil {
		text, spec := expr.Print(fastPath), w.spec
		if g.Owner != "" && cost.Work(fastPath, len(text)) > cost.TenantWork/6 {
			return w // Its variables are written out, so it can be far more work than the Bylaw was.
		}
		spec.MatchConditions = append(slices.Clip(spec.MatchConditions), admissionv1.MatchCondition{Name: admission.FastPathName, Expression: text})
		data, _ := json.Marshal(spec) // An API type has no value that fails.
		if _, err := load(checker, text, cel.BoolType); err == nil && len(data) <= cost.MaxJSON {
			w.spec = spec
		}
	}
	return w
}

// load does to an expression what the API server does, and returns its type. That must be the one wanted, unless it is nil.
func load(checker *expr.Checker, text string, want *cel.Type) (*cel.Type, error) {
	checked, err := checker.Check(text)
	if err != nil {
		return nil, err
	}
	if want != nil && !checked.OutputType().IsExactType(want) {
		return nil, fmt.Errorf("the expression gives %s, not %s", checked.OutputType(), want)
	}
	_, err = checker.Env().Program(checked)
	return checked.OutputType(), err
}

// Declare loads the match conditions and variables of a policy as the API server will, and leaves the checker knowing the variables.
func Declare(checker *expr.Checker, conditions []admissionv1.MatchCondition, variables []admissionv1.Variable) error {
	checker.Reset()
	for _, condition := range conditions {
		if _, err := load(checker, condition.Expression, cel.BoolType); err != nil {
			return fmt.Errorf("match condition %s: %w", condition.Name, err)
		}
	}
	for _, v := range variables {
		t, err := load(checker, v.Expression, nil)
		if err != nil {
			return fmt.Errorf("variable %s: %w", v.Name, err)
		}
		checker.Declare(v.Name, t)
	}
	return nil
}

func verify(spec admissionv1.ValidatingAdmissionPolicySpec, checker *expr.Checker) error {
	if err := Declare(checker, spec.MatchConditions, spec.Variables); err != nil {
		return err
	}
	loaded := ""
	for _, validation := range spec.Validations {
		_, err := load(checker, validation.Expression, cel.BoolType)
		if message := validation.MessageExpression; err == nil && message != "" && message != loaded {
			_, err = load(checker, message, cel.StringType)
			loaded = message
		}
		if err != nil {
			return fmt.Errorf("%s: %w", validation.Expression, err)
		}
	}
	return nil
}
