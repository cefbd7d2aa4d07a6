package builtin

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

var (
	plus  = binary(operators.Add, (*big.Float).Add)
	times = binary(operators.Multiply, (*big.Float).Mul)
)

func arithmetic() map[string]function {
	minus := binary(operators.Subtract, (*big.Float).Sub)
	return map[string]function{
		"plus": plus,
		"mul":  times,
		"div":  binary(operators.Divide, (*big.Float).Quo),
		"minus": {takes: []kind{number | set, number | set}, emit: func(c Call) values {
			switch a, b := c.Args[0].Kinds() == set, c.Args[1].Kinds() == set; {
			case a && b:
				return difference(c)
			case a || b:
				return nil
			}
			return minus.run(c)
		}},
		"rem": {takes: []kind{number, number}, emit: func(c Call) values {
			return wholes(c, func(c Call) values {
				return computed(c.cel("_0 % _1"), symbolic.Int).If(term.Not(term.Equal(c.Args[1], symbolic.Const(int64(0)))))
			}, 0, 1)
		}},
		"abs": {takes: []kind{number}, emit: func(c Call) values {
			if c.Args[0].Kinds() == symbolic.Int {
				return computed(c.cel("_0 < 0 ? -_0 : _0"), symbolic.Int)
			}
			return computed(expr.Template("_0 < 0.0 ? -_0 : _0", double(c.Args[0])), symbolic.Double)
		}},
		// OPA rounds a number between -1 and 0 as if it were positive.
		"floor":         rounding("double(int(_0) - (_0 < -1.0 && double(int(_0)) != _0 ? 1 : 0))"),
		"ceil":          rounding("double(int(_0) + (_0 > -1.0 && double(int(_0)) != _0 ? 1 : 0))"),
		"round":         rounding("double(int(_0 < 0.0 ? _0 - 0.5 : _0 + 0.5))"),
		"numbers.range": {takes: []kind{number, number}, emit: func(c Call) values { return wholes(c, numbersBetween, 0, 1) }},
	}
}

// binary is an operator on numbers. Sums of integers stay integers. All else is done in doubles,
// since Rego's products do not overflow.
func binary(operator string, exact func(z, x, y *big.Float) *big.Float) function {
	defined := func(c Call) expr.Expr {
		return expr.Or(expr.Bool(operator != operators.Divide), term.Not(term.Equal(c.Args[1], symbolic.Const(int64(0)))))
	}
	return function{
		takes: []kind{number, number},
		emit: func(c Call) values {
			a, b := c.Args[0], c.Args[1]
			if a.Kinds()|b.Kinds() == symbolic.Int && (operator == operators.Add || operator == operators.Subtract) {
				return computed(expr.Call(operator, a.Expr(), b.Expr()), symbolic.Int)
			}
			return computed(expr.Call(operator, double(a), double(b)), symbolic.Double).If(defined(c))
		},
		fold: func(c Call) values {
			if expr.IsBool(defined(c), false) {
				return nil
			}
			return term.Each(term.FromAST(ast.Number(exact(new(big.Float), bigFloat(c.Args[0]), bigFloat(c.Args[1])).Text('f', -1))))
		},
	}
}

func bigFloat(constant value) *big.Float {
	known, _ := term.Constant(constant)
	f, _ := new(big.Float).SetString(known.String()) // It is a number.
	return f
}

// double returns a number as a CEL double.
func double(n value) expr.Expr {
	known, _ := n.Constant()
	if whole, ok := known.(int64); ok {
		return expr.Double(float64(whole))
	}
	if n.Kinds() == symbolic.Double {
		return n.Expr()
	}
	return expr.Call("double", n.Expr())
}

// wholes goes on with some operands as CEL ints, where they are whole numbers.
func wholes(c Call, then func(Call) values, operands ...int) values {
	if len(operands) == 0 {
		return then(c)
	}
	return symbolic.FlatMap(term.Whole(c.Args[operands[0]]), func(whole value) values {
		return wholes(c.with(operands[0], whole), then, operands[1:]...)
	})
}

// rounding leaves a double as it is where it is so large that it has no fraction.
func rounding(template string) function {
	return function{takes: []kind{number}, emit: func(c Call) values {
		if c.Args[0].Kinds() == symbolic.Int {
			return term.Each(c.Args[0])
		}
		return computed(expr.Template("_0 < -1e16 || _0 > 1e16 ? _0 : ("+template+")", double(c.Args[0])), symbolic.Double)
	}}
}

func numbersBetween(c Call) values {
	const longest = 10_000
	from, fromKnown := c.Args[0].Constant()
	to, toKnown := c.Args[1].Constant()
	if !fromKnown || !toKnown {
		list := c.cel("_0 <= _1 ? lists.range(_1 - _0 + 1).map(n, _0 + n) : lists.range(_0 - _1 + 1).map(n, _0 - n)")
		return term.Each(symbolic.Of(list, symbolic.ListOf(symbolic.Type{Kinds: symbolic.Int})))
	}
	first, last, step := from.(int64), to.(int64), int64(1)
	if first > last {
		step = -1
	}
	list := []any{first}
	for n := first; n != last; list = append(list, n) {
		if n += step; len(list) > longest {
			return c.refuse("makes more than " + strconv.Itoa(longest) + " numbers")
		}
	}
	return constant(list)
}

// decimal matches the numbers that Go reads, but for those in hexadecimal and those too large for a double.
const decimal = `[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?`

var isDecimal = regexp.MustCompile("^" + decimal + "$")

func conversions() map[string]function {
	return map[string]function{
		"to_number":         {takes: []kind{symbolic.Scalar | symbolic.Null}, emit: toNumber},
		"units.parse":       units(false),
		"units.parse_bytes": units(true),
		"format_int": {takes: []kind{number, number}, known: []int{1}, emit: func(c Call) values {
			base, _ := c.Args[1].Constant()
			verb := map[any]string{int64(2): "%b", int64(8): "%o", int64(10): "%d", int64(16): "%x"}[base]
			return computed(expr.Template("_0.format([int(_1)])", expr.String(verb), c.Args[0].Expr()), text).If(expr.Bool(verb != ""))
		}},
	}
}

func toNumber(c Call) values {
	v := c.Args[0]
	if known, ok := v.ConstantText(); ok {
		return term.Each(term.FromAST(ast.Number(known))).If(expr.Bool(isDecimal.MatchString(known)))
	}
	if v.Kinds()&^number == 0 {
		return term.Each(v)
	}
	defined := term.Not(v.When(text, func(v value) expr.Expr { return term.Not(simplify.Matches(v.Expr(), isDecimal.String())) }))
	result := v.Case(text|number, func(v value) value { return term.Of(expr.Call("double", v.Expr()), symbolic.Double) }, func(v value) value {
		return term.Of(expr.If(term.Equal(v, symbolic.Const(true)), expr.Double(1), expr.Double(0)), symbolic.Double)
	})
	return term.Each(result).If(defined)
}

// units reads an amount with a unit. In bytes, m is a million and a fraction is dropped.
func units(bytes bool) function {
	factors := []expr.Entry{{Key: expr.String(""), Value: expr.Double(1)}}
	for i, prefix := range strings.Split("kmgtpe", "") {
		power := new(big.Int).Exp(big.NewInt(1000), big.NewInt(int64(i+1)), nil).Int64()
		factors = append(factors, expr.Entry{Key: expr.String(prefix), Value: expr.Double(float64(power))},
			expr.Entry{Key: expr.String(prefix + "i"), Value: expr.Double(float64(int64(1) << (10 * (i + 1))))})
	}
	unit := "(?i:[kmgtpe]i?)?$"
	if bytes {
		unit = "(?i:[kmgtpe]i?b?)?$"
	}
	return function{takes: []kind{text}, emit: func(c Call) values {
		given := c.Args[0].Expr()
		amount := expr.Template("double(_0.find(_1))", given, expr.String("^"+decimal))
		product := expr.Template(`_0 * _1[_2.lowerAscii().find("([kmgtpe]i?b?)?$").find("^[kmgtpe]i?")]`, amount, expr.Map(factors...), given)
		result := expr.Template(`_0.endsWith("m") ? _1 / 1000.0 : _2`, given, amount, product)
		if bytes {
			result = expr.Template("[_0].map(n, n > -1e16 && n < 1e16 ? double(int(n)) : n)[0]", product)
		}
		return computed(result, symbolic.Double).If(simplify.Matches(given, "^"+decimal+unit))
	}}
}
