package builtin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

func texts() map[string]function {
	startsWith := onTwo(strings.HasPrefix, as(symbolic.Bool, "_0.startsWith(_1)"))
	endsWith := onTwo(strings.HasSuffix, as(symbolic.Bool, "_0.endsWith(_1)"))
	return map[string]function{
		"startswith":  startsWith,
		"endswith":    endsWith,
		"contains":    onTwo(strings.Contains, as(symbolic.Bool, "_0.contains(_1)")),
		"trim_prefix": onTwo(strings.TrimPrefix, withLength("_0.startsWith(_1) ? _0.substring(_2) : _0")),
		"trim_suffix": onTwo(strings.TrimSuffix, withLength("_0.endsWith(_1) ? _0.substring(0, size(_0) - _2) : _0")),
		"trim":        trimming(strings.Trim, "(?s)%[1]s(.*%[1]s)?"),
		"trim_left":   trimming(strings.TrimLeft, "(?s)%s.*"),
		"trim_right":  trimming(strings.TrimRight, "(?s)^.*%s"),
		"trim_space":  onOne(strings.TrimSpace, "_0.trim()"),
		"lower":       onOne(strings.ToLower, "_0.lowerAscii()"),
		"upper":       onOne(strings.ToUpper, "_0.upperAscii()"),
		"replace": {takes: []kind{text, text, text}, emit: as(text, "_0.replace(_1, _2)"),
			fold: func(c Call) values { return constant(strings.ReplaceAll(c.text(0), c.text(1), c.text(2))) }},
		"split": {takes: []kind{text, text}, emit: func(c Call) values { return listOfTexts(c.cel("_0.split(_1)")) },
			fold: func(c Call) values { return constantTexts(strings.Split(c.text(0), c.text(1))) }},
		"indexof": {takes: []kind{text, text}, emit: func(c Call) values {
			return computed(c.cel("_0.contains(_1) ? string(_0).indexOf(_1) : -1"), symbolic.Int).If(term.Not(term.Equal(c.Args[1], symbolic.Const(""))))
		}},
		"substring": {takes: []kind{text, number, number}, emit: func(c Call) values { return wholes(c, substring, 1, 2) }},
		"concat": {takes: []kind{text, array | set}, emit: func(c Call) values {
			return allOf(term.Sequence(c.Args[1]), text, func(items values) values {
				parts := symbolic.Map(items, value.Expr)
				return computed(term.Join(parts, c.Args[0].Expr()), text)
			})
		}},
		"strings.any_prefix_match": anyMatch(startsWith),
		"strings.any_suffix_match": anyMatch(endsWith),
		"strings.count":            {takes: []kind{text, text}, emit: as(symbolic.Int, `_1 == "" ? size(_0) + 1 : size(_0.split(_1)) - 1`)},
		"strings.reverse":          {takes: []kind{text}, emit: as(text, `dyn(_0.split("").reverse()).join("")`)},
		"strings.replace_n":        {takes: []kind{object, text}, known: []int{0}, emit: replaceEach},
	}
}

func onOne(f func(string) string, template string) function {
	return function{takes: []kind{text}, emit: as(text, template), fold: func(c Call) values { return constant(f(c.text(0))) }}
}

func onTwo[T bool | string](f func(string, string) T, emit func(Call) values) function {
	return function{takes: []kind{text, text}, emit: emit, fold: func(c Call) values { return constant(f(c.text(0), c.text(1))) }}
}

// withLength gives a template the length of the second operand as a third.
func withLength(template string) func(Call) values {
	return func(c Call) values {
		return computed(expr.Template(template, c.Args[0].Expr(), c.Args[1].Expr(), c.Args[1].Size()), text)
	}
}

// trimming finds what is left of a string, by a pattern in which %s is a character that stays.
func trimming(f func(string, string) string, pattern string) function {
	trim := onTwo(f, func(c Call) values {
		if c.text(1) == "" {
			return term.Each(c.Args[0])
		}
		return computed(expr.Method(c.Args[0].Expr(), "find", expr.String(fmt.Sprintf(pattern, "[^"+inClass(c.text(1))+"]"))), text)
	})
	trim.known = []int{1}
	return trim
}

// inClass quotes characters for a class in a regular expression.
var inClass = strings.NewReplacer(`\`, `\\`, `]`, `\]`, `[`, `\[`, `^`, `\^`, `-`, `\-`).Replace

func substring(c Call) values {
	whole, start, length := c.Args[0].Expr(), c.Args[1].Expr(), c.Args[2].Expr()
	if parts := expr.Children(start); expr.IsCall(start, operators.Subtract) && expr.Same(parts[0], c.Args[0].Size()) &&
		expr.IsBool(simplify.Compare(operators.GreaterEquals, parts[1], expr.Int(0)), true) && expr.Same(length, expr.Int(-1)) {
		// It is the last few characters.
		return computed(expr.Method(whole, "substring", start), text).If(simplify.Compare(operators.GreaterEquals, parts[0], parts[1]))
	}
	end := expr.Call(operators.Add, start, length)
	if expr.Same(start, expr.Int(0)) {
		end = length
	}
	toEnd := simplify.Compare(operators.Less, length, expr.Int(0))
	part := expr.If(expr.Or(toEnd, simplify.Compare(operators.Greater, end, c.Args[0].Size())),
		expr.Method(whole, "substring", start), expr.Method(whole, "substring", start, end))
	beyond := expr.And(expr.Bool(end != length), simplify.Compare(operators.Greater, start, c.Args[0].Size()))
	return computed(expr.If(beyond, expr.String(""), part), text).If(simplify.Compare(operators.GreaterEquals, start, expr.Int(0)))
}

// anyMatch applies a test to each pair of strings, where either operand may be a collection of them.
func anyMatch(test function) function {
	stringsIn := func(v value) values {
		return slices.Concat(symbolic.Spread(v, text, symbolic.One), term.Items(v))
	}
	return function{takes: []kind{text | array | set, text | array | set}, emit: func(c Call) values {
		return allOf(stringsIn(c.Args[0]), text, func(subjects values) values {
			return allOf(stringsIn(c.Args[1]), text, func(ends values) values {
				return truth(subjects.Exists(func(subject value) expr.Expr {
					return ends.Exists(func(end value) expr.Expr {
						return test.apply(subject, end).Exists(term.Truthy)
					})
				}))
			})
		})
	}}
}
