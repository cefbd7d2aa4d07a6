package sym

import (
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
)

// Once applies a test to a leaf. If that would spell the leaf out many times, it is computed once
// instead, under the name: [leaf].exists(name, test). The time to check CEL grows with the square of its size.
func (v Value) Once(name string, test func(Value) expr.Expr) expr.Expr {
	const mostRepeatedNodes = 40
	direct := test(v)
	if v.cel == nil || v.isFromQuantity() {
		return direct
	}
	size, uses := 0, 0
	for range expr.Nodes(Bounded(v.cel)) {
		size++
	}
	for node := range expr.Nodes(Bounded(direct)) {
		if logic.Same(node, v.cel) {
			uses++
		}
	}
	if (uses-1)*(size-1) <= mostRepeatedNodes {
		return direct
	}
	value, variable := v.cel, logic.Variable(name)
	if v.typ.Kinds == String {
		value = v.spelling()
	}
	return logic.Bind(expr.List(value), operators.Exists, variable, test(Of(variable, v.typ)))
}
