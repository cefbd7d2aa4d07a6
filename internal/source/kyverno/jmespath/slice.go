package jmespath

import (
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

// slice translates [start:stop:step], of which any part may be nil.
func slice(v sym.Value, parts []*int) sym.Value {
	start, stop, step := parts[0], parts[1], 1
	if parts[2] != nil {
		step = clamp(*parts[2])
	}
	if step == 0 {
		sym.Reject("invalid-jmespath", "the step of a slice may not be 0")
	}
	return v.Map(sym.List, func(list sym.Value) sym.Value {
		if step > 0 {
			return sliceForwards(list, start, stop, step)
		}
		// Going backwards is going forwards through the reversed list, where index i is -1-i.
		mirror := func(bound *int) *int {
			if bound == nil {
				return nil
			}
			return new(-1 - clamp(*bound))
		}
		return sliceForwards(reversed(list), mirror(start), mirror(stop), -step)
	})
}

// clamp keeps arithmetic on an index from overflowing. No list in a request is as long.
func clamp(n int) int { return max(min(n, 1<<30), -1<<30) }

func sliceForwards(list sym.Value, start, stop *int, step int) sym.Value {
	size := list.Size()
	position := func(bound int) expr.Expr {
		if bound = clamp(bound); bound >= 0 {
			return expr.Int(int64(bound))
		}
		return expr.Template("_0 < _1 ? 0 : _0 - _1", size, expr.Int(int64(-bound)))
	}
	return sym.NewList(sym.Positions(list, func(i expr.Expr, item sym.Value) sym.Seq[sym.Value] {
		within, offset := expr.True, i
		if start != nil && *start != 0 {
			within, offset = logic.Compare(operators.GreaterEquals, i, position(*start)), expr.Call(operators.Subtract, i, position(*start))
		}
		if stop != nil {
			within = expr.And(within, logic.Compare(operators.Less, i, position(*stop)))
		}
		if step > 1 {
			within = expr.And(within, expr.Template("_0 % _1 == 0", offset, expr.Int(int64(step))))
		}
		return sym.One(item).If(within)
	}))
}

func reversed(list sym.Value) sym.Value {
	if items, ok := list.Items().Fixed(); ok {
		backwards := make([]sym.Value, len(items))
		for i, item := range items {
			backwards[len(items)-1-i] = item
		}
		return sym.Tuple(backwards...)
	}
	// Without the outer dyn, the checker takes the items to be of whatever type is first asked of them.
	return sym.Of(expr.Template("dyn(dyn(_0).reverse())", list.Expr()), sym.ListOf(list.ItemType()))
}
