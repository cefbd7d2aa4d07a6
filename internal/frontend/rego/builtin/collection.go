package builtin

import (
	"slices"

	"github.com/google/cel-go/common/operators"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

func aggregates() map[string]function {
	isTrue := func(item value) expr.Expr { return term.Equal(item, symbolic.Const(true)) }
	onItems := func(emit func(c Call) values) function { return function{takes: []kind{array | set}, emit: emit} }
	return map[string]function{
		"count": {takes: []kind{text | term.Collection}, emit: func(c Call) values { return term.Each(term.Count(c.Args[0])) }},
		"any":   onItems(func(c Call) values { return truth(term.Items(c.Args[0]).Exists(isTrue)) }),
		"all":   onItems(func(c Call) values { return truth(term.Items(c.Args[0]).All(isTrue)) }),
		"max":   onItems(func(c Call) values { return extreme(c.Args[0], "max", operators.GreaterEquals) }),
		"min":   onItems(func(c Call) values { return extreme(c.Args[0], "min", operators.LessEquals) }),
		"sum":   onItems(func(c Call) values { return allOf(term.Sequence(c.Args[0]), number, sum) }),
		"product": onItems(func(c Call) values {
			factors, fixed := term.Sequence(c.Args[0]).Fixed()
			if !fixed {
				return c.refuse("can be compiled only where the number of factors does not depend on the request")
			}
			product := constant(int64(1))
			for _, factor := range factors {
				product = symbolic.FlatMap(product, func(before value) values { return times.apply(before, factor) })
			}
			return product
		}),
		"sort": {takes: []kind{array | set}, fold: func(c Call) values {
			known, _ := term.Constant(term.NewArray(term.Items(c.Args[0])))
			return term.Each(term.FromAST(known.(*ast.Array).Sorted()))
		}, emit: func(c Call) values {
			if c.Args[0].Kinds() == set {
				return term.Each(term.NewArray(term.Sequence(c.Args[0])))
			}
			return term.Each(term.NewArray(term.Sorted(c.Args[0].Items())))
		}},
	}
}

// kindsOf returns the kinds that the items may have.
func kindsOf(items values) kind { return symbolic.NewList(items).ItemType().Kinds }

func sum(items values) values {
	add := func(list expr.Expr) expr.Expr { return expr.Method(list, "sum") }
	switch kindsOf(items) {
	case 0:
		return constant(int64(0))
	case symbolic.Int:
		return computed(items.Reduce(func(n value) expr.Expr { return expr.Call("int", n.Expr()) }, add), symbolic.Int)
	}
	// The sum of an empty list is an int, whatever the list's type.
	total := items.Reduce(func(n value) expr.Expr { return expr.Call("double", n.Expr()) },
		func(list expr.Expr) expr.Expr { return add(expr.Call(operators.Add, list, expr.List(expr.Double(0)))) })
	return computed(total, symbolic.Double)
}

// extreme returns the item that compares so with all the others.
func extreme(collection value, method, operator string) values {
	items := term.Items(collection)
	reduce := func(conversion string, gives kind) values {
		return computed(items.Reduce(func(v value) expr.Expr { return expr.Call(conversion, v.Expr()) },
			func(list expr.Expr) expr.Expr { return expr.Method(list, method) }), gives).If(items.Any())
	}
	switch kinds := kindsOf(items); {
	case kinds == 0:
		return nil
	case kinds == symbolic.Int:
		return reduce("int", symbolic.Int)
	case kinds == text:
		return reduce("string", text)
	case kinds&^number == 0:
		return reduce("double", symbolic.Double)
	}
	return items.Filter(func(item value) expr.Expr {
		return items.All(func(other value) expr.Expr { return term.Compare(operator, item, other) })
	})
}

func arrays() map[string]function {
	return map[string]function{
		"array.concat": {takes: []kind{array, array}, emit: func(c Call) values {
			return term.Each(term.NewArray(slices.Concat(c.Args[0].Items(), c.Args[1].Items())))
		}},
		"array.flatten": {takes: []kind{array}, emit: func(c Call) values {
			return term.Each(term.NewArray(symbolic.FlatMap(c.Args[0].Items(), func(item value) values {
				return slices.Concat(item.Items(), symbolic.Spread(item, anything&^array, symbolic.One))
			})))
		}},
		"array.slice": {takes: []kind{array, number, number}, emit: func(c Call) values {
			return wholes(c, func(c Call) values {
				return term.Each(term.NewArray(symbolic.FlatMap(term.Pairs(c.Args[0], true), func(e term.Entry) values {
					return term.Each(e.Value).If(expr.And(term.Compare(operators.GreaterEquals, e.Key, c.Args[1]), term.Compare(operators.Less, e.Key, c.Args[2])))
				})))
			}, 1, 2)
		}},
		"array.reverse": {takes: []kind{array}, emit: func(c Call) values {
			if items, fixed := c.Args[0].Items().Fixed(); fixed {
				slices.Reverse(items)
				return term.Each(symbolic.Tuple(items...))
			}
			return computed(c.cel("dyn(dyn(_0).map(item, item).reverse())"), array)
		}},
	}
}

func sets() map[string]function {
	two := []kind{set, set}
	return map[string]function{
		"set_diff": {takes: two, emit: difference},
		"or":       {takes: two, emit: func(c Call) values { return newSet(slices.Concat(c.Args[0].Members(), c.Args[1].Members())) }},
		"and": {takes: two, emit: func(c Call) values {
			a, b := c.Args[0], c.Args[1]
			if term.IsConstant(b) {
				a, b = b, a // Then the result is in order already.
			}
			return newSet(a.Members().Filter(func(item value) expr.Expr { return term.Among(item, b.Members()) }))
		}},
		"union": {takes: []kind{set}, emit: func(c Call) values {
			return allOf(c.Args[0].Members(), set, func(all values) values { return newSet(symbolic.FlatMap(all, value.Members)) })
		}},
		"intersection": {takes: []kind{set}, emit: func(c Call) values {
			return allOf(c.Args[0].Members(), set, func(all values) values {
				return newSet(symbolic.FlatMap(all, value.Members).Filter(func(item value) expr.Expr {
					return all.All(func(each value) expr.Expr { return term.Among(item, each.Members()) })
				}))
			})
		}},
	}
}

func newSet(items values) values { return term.Each(term.NewSet(items)) }

func difference(c Call) values {
	return newSet(c.Args[0].Members().Filter(func(item value) expr.Expr { return term.Not(term.Among(item, c.Args[1].Members())) }))
}
