package symbolic

import (
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// mostRepeatedNodes is how much CEL may be written again, rather than be given a name. The time to
// check CEL grows with the square of its size.
const mostRepeatedNodes = 40

// Binding stands for a value that is computed once, by a loop over a list of it alone.
type Binding struct {
	// Name reads the value. What is made of it must go through Test or Give.
	Name  Value
	value expr.Expr
}

// Bind gives the value a name.
func (v Value) Bind(name string) Binding {
	value := v.Expr()
	if v.typ.Kinds == String {
		value = v.spelling()
	}
	return Binding{Of(simplify.Variable(name), v.typ), value}
}

// Test completes a test that reads the name.
func (b Binding) Test(test expr.Expr) expr.Expr {
	if !expr.Reads(test, b.Name.cel.AsIdent()) {
		return test
	}
	return simplify.Bind(expr.List(b.value), operators.Exists, b.Name.cel, test)
}

// Give completes a value that reads the name. The result is a leaf.
func (b Binding) Give(v Value) Value { return Of(simplify.Let(b.Name.cel, b.value, v.Expr()), v.typ) }

// IsLong reports whether the CEL of the value is too long to be repeated.
func (v Value) IsLong() bool {
	return v.constant == nil && Bounded(v.Expr()).Size() > mostRepeatedNodes
}

// Once applies a test to a leaf. If that would spell the leaf out many times, it is computed once
// instead, under the name.
func (v Value) Once(name string, test func(Value) expr.Expr) expr.Expr {
	direct := test(v)
	if v.cel == nil || v.isFromQuantity() {
		return direct
	}
	if uses := expr.Count(Bounded(direct), v.cel); (uses-1)*(Bounded(v.cel).Size()-1) <= mostRepeatedNodes {
		return direct
	}
	b := v.Bind(name)
	return b.Test(test(b.Name))
}

// OnceForAllKinds applies a test that has a case for each kind. A long leaf that may have several
// is computed once for them all, under the name.
func (v Value) OnceForAllKinds(name string, test func(Value) expr.Expr) expr.Expr {
	isCostly := func(leaf Value) bool { return leaf.typ.Kinds.count() > 1 && leaf.IsLong() }
	if !v.AnyLeaf(isCostly) {
		return test(v)
	}
	return v.When(AnyKind, func(leaf Value) expr.Expr {
		if !isCostly(leaf) {
			return test(leaf)
		}
		b := leaf.Bind(name)
		return b.Test(test(b.Name))
	})
}
