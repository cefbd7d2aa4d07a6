package dialect

import (
	"math"

	"github.com/google/cel-go/common/types"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// arithmetic is cel-go's math library, and the rounding to decimal places that Kyverno adds to it.
var arithmetic = Library{
	"math.greatest": extreme("max"),
	"math.least":    extreme("min"),
	"math.abs":      As(1, `[dyn(_0)].map(x, x < 0 ? -x : x)[0]`),
	"math.sign":     As(1, `[dyn(_0)].map(x, x == 0 ? x : x > 0 ? x / x : -(x / x))[0]`),
	// From 2^52 on a double has no fraction, and soon it no longer fits an int.
	"math.trunc":    As(1, `[_0].map(x, x > -4503599627370496.0 && x < 4503599627370496.0 ? double(int(x)) : x)[0]`),
	"math.floor":    As(1, `[_0].map(x, [math.trunc(x)].map(whole, whole > x ? whole - 1.0 : whole)[0])[0]`),
	"math.ceil":     As(1, `[_0].map(x, [math.trunc(x)].map(whole, whole < x ? whole + 1.0 : whole)[0])[0]`),
	"math.round":    {Rewrite: round},
	"math.isNaN":    As(1, `[_0].all(x, x != x)`),
	"math.isInf":    As(1, `[_0].all(x, x == x && x - x != 0.0)`),
	"math.isFinite": As(1, `[_0].all(x, x - x == 0.0)`),
	"math.":         Missing,
}

// extreme takes numbers, or one list of them.
func extreme(method string) Function {
	return Function{Rewrite: func(operands []expr.Expr) (expr.Expr, error) {
		numbers := make([]expr.Expr, len(operands))
		for i, operand := range operands {
			numbers[i] = expr.Dyn(operand)
		}
		if len(numbers) == 1 {
			return expr.Method(expr.Template(`[_0].map(x, type(x) == list ? x : [x])[0]`, numbers...), method), nil
		}
		return expr.Method(expr.List(numbers...), method), nil
	}}
}

// round takes halves away from zero.
func round(operands []expr.Expr) (expr.Expr, error) {
	if len(operands) != 2 {
		return As(1, `[_0].map(x, [math.trunc(x)].map(whole,
			x - whole >= 0.5 ? whole + 1.0 : whole - x >= 0.5 ? whole - 1.0 : whole)[0])[0]`).Rewrite(operands)
	}
	const mostPlaces = 300
	places, constant := operands[1].AsLiteral().(types.Int)
	if !constant || places > mostPlaces || places < -mostPlaces {
		return Missing.Rewrite(operands)
	}
	return expr.Template(`math.round(_0 * _1) / _1`, operands[0], expr.Double(math.Pow(10, float64(places)))), nil
}
