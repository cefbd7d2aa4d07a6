package dialect

import (
	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Loosen hides from the type checker what another engine's checker knows less of than the
// server's: the items of a list or map, the result of orValue, and variables. No value changes.
func Loosen(e expr.Expr) expr.Expr {
	if expr.IsCall(e, "has") && len(e.AsCall().Args()) == 1 {
		return e
	}
	if _, ok := expr.AsVariable(e); ok {
		return expr.Dyn(e)
	}
	e = expr.MapChildren(e, Loosen)
	switch {
	case e.Kind() == ast.ListKind:
		return expr.MapChildren(e, expr.Dyn)
	case e.Kind() == ast.MapKind:
		isValue := true
		return expr.MapChildren(e, func(child expr.Expr) expr.Expr {
			if isValue = !isValue; isValue {
				return expr.Dyn(child)
			}
			return child
		})
	case expr.IsOrValue(e):
		return expr.Dyn(expr.OrValue(expr.Dyn(e.AsCall().Target()), e.AsCall().Args()[0]))
	}
	return e
}
