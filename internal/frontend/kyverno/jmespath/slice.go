package jmespath

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// slice translates [start:stop:step], of which any part may be nil.
func slice(v symbolic.Value, parts []*int) symbolic.Value {
	start, stop, step := parts[0], parts[1], 1
	if parts[2] != nil {
		step = clamp(*parts[2])
	}
	if step == 0 {
		symbolic.Reject("invalid-jmespath", "the step of a slice may not be 0")
	}
	return v.Map(symbolic.List, func(list symbolic.Value) symbolic.Value {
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

func sliceForwards(list symbolic.Value, start, stop *int, step int) symbolic.Value {
	size := list.Size()
	position := func(bound int) expr.Expr {
		if bound = clamp(bound); bound >= 0 {
			return expr.Int(int64(bound))
		}
		return expr.Template("_0 < _1 ? 0 : _0 - _1", size, expr.Int(int64(-bound)))
	}
	return symbolic.NewList(symbolic.Positions(list, func(i expr.Expr, item symbolic.Value) symbolic.Seq[symbolic.Value] {
		within, offset := expr.True, i
		if start != nil && *start != 0 {
			within, offset = simplify.Compare(operators.GreaterEquals, i, position(*start)), expr.Call(operators.Subtract, i, position(*start))
		}
		if stop != nil {
			within = expr.And(within, simplify.Compare(operators.Less, i, position(*stop)))
		}
		if step > 1 {
			within = expr.And(within, expr.Template("_0 % _1 == 0", offset, expr.Int(int64(step))))
		}
		return symbolic.One(item).If(within)
	}))
}

func reversed(list symbolic.Value) symbolic.Value {
	if items, ok := list.Items().Fixed(); ok {
		slices.Reverse(items)
		return symbolic.Tuple(items...)
	}
	// Without the outer dyn, the checker takes the items to be of whatever type is first asked of them.
	return symbolic.Of(expr.Template("dyn(dyn(_0).reverse())", list.Expr()), symbolic.ListOf(list.ItemType()))
}
