package builtin

import (
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

func comparisons() map[string]function {
	test := func(f func(a, b value) expr.Expr) function {
		return function{takes: []kind{anything, anything}, whole: true, emit: func(c Call) values { return truth(f(c.Args[0], c.Args[1])) }}
	}
	ordering := func(operator string) function {
		return function{takes: []kind{anything, anything}, whole: true, emit: func(c Call) values {
			return symbolic.FlatMap(term.Share(c.Args[0], "left"), func(a value) values {
				return symbolic.FlatMap(term.Share(c.Args[1], "right"), func(b value) values { return truth(term.Compare(operator, a, b)) })
			})
		}}
	}
	return map[string]function{
		"equal": test(term.Equal),
		"neq":   test(func(a, b value) expr.Expr { return term.Not(term.Equal(a, b)) }),
		"lt":    ordering(operators.Less),
		"lte":   ordering(operators.LessEquals),
		"gt":    ordering(operators.Greater),
		"gte":   ordering(operators.GreaterEquals),

		"internal.member_2": test(func(item, collection value) expr.Expr { return term.Among(item, term.Elements(collection, false)) }),
		"internal.member_3": {takes: []kind{anything, anything, anything}, whole: true, emit: func(c Call) values {
			found := term.Lookup(c.Args[2].Map(array|object, symbolic.Identity), c.Args[0])
			return truth(found.Exists(func(item value) expr.Expr { return term.Equal(item, c.Args[1]) }))
		}},
	}
}

var typeNames = []struct {
	name  string
	kinds kind
}{{"null", symbolic.Null}, {"boolean", symbolic.Bool}, {"number", number}, {"string", text}, {"array", array}, {"object", object}, {"set", set}}

func types() map[string]function {
	table := map[string]function{
		"type_name": {takes: []kind{anything}, emit: func(c Call) values {
			var names values
			for _, t := range typeNames {
				names = append(names, constant(t.name).If(c.Args[0].Is(t.kinds))...)
			}
			return names
		}},
		"cast_array": {takes: []kind{array | set}, emit: func(c Call) values { return term.Each(term.NewArray(term.Sequence(c.Args[0]))) }},
		"cast_set":   {takes: []kind{array | set}, emit: func(c Call) values { return term.Each(term.NewSet(term.Items(c.Args[0]))) }},
		"trace":      {takes: []kind{text}, whole: true, emit: func(Call) values { return constant(true) }},
	}
	for _, t := range typeNames {
		table["is_"+t.name] = function{takes: []kind{anything}, whole: true, emit: func(c Call) values { return truth(c.Args[0].Is(t.kinds)) }}
		if t.kinds&(array|set|number) == 0 {
			table["cast_"+t.name] = function{takes: []kind{t.kinds}, whole: true, emit: func(c Call) values { return term.Each(c.Args[0]) }}
		}
	}
	return table
}
