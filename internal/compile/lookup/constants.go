package lookup

import (
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// fillInTexts writes out the parameters and variables that are constant strings. Where one is a key,
// as in labels[params.key], the index then keeps that one label and not all of them.
func (s *stage) fillInTexts() {
	for _, e := range s.Expressions() {
		*e.Tree = expr.RewriteChains(*e.Tree, policy.NameParams, s.fillInParam)
		*e.Tree = withPlainKeys(expr.RewriteChains(*e.Tree, policy.NameVariables, s.fillInVariable))
	}
}

func (s *stage) fillInParam(c expr.Chain) expr.Expr {
	keys := make([]string, len(c.Steps))
	for i, step := range c.Steps {
		keys[i] = step.Key
	}
	if text, found, _ := unstructured.NestedString(s.Values, keys...); found && !c.Test && !c.IsOptional(len(keys)) {
		return expr.Dyn(expr.String(text))
	}
	return c.Expr()
}

func (s *stage) fillInVariable(c expr.Chain) expr.Expr {
	if v := s.Variable(c.Steps[0].Key); v != nil && len(c.Steps) == 1 && !c.Test && !c.IsOptional(1) {
		if _, constant := expr.AsString(expr.Bare(v.Expr)); constant {
			return v.Expr
		}
	}
	return c.Expr()
}

// withPlainKeys drops the dyn() around a constant key, which hides it from expr.AsAccess.
func withPlainKeys(e expr.Expr) expr.Expr {
	e = expr.MapChildren(e, withPlainKeys)
	if !expr.IsCall(e, operators.Index) && !expr.IsCall(e, operators.OptIndex) {
		return e
	}
	operands := expr.Children(e)
	if _, constant := expr.AsString(expr.Bare(operands[1])); !constant {
		return e
	}
	return expr.Call(e.AsCall().FunctionName(), operands[0], expr.Bare(operands[1]))
}
