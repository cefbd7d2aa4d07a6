package symbolic

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// The functions here take leaves, and read strings as the amounts that they spell.

// spelling returns a string. In an object that no API server has seen, a quantity may still be a number.
func (v Value) spelling() expr.Expr {
	if e := v.Expr(); v.typ.Format == Quantity && v.constant == nil && (simplify.Dyn(e) == e || expr.IsCall(e, operators.Index)) {
		return expr.Call("string", e)
	}
	return v.Expr()
}

// fitsAmount reports whether a piece of text can be part of a number, a quantity or a duration.
func fitsAmount(piece string) bool {
	return strings.Trim(piece, "+-.0123456789eEinuµμmkKMGTPsh") == ""
}

// IsNumber tests whether a string spells a decimal number.
func (v Value) IsNumber() expr.Expr {
	return expr.And(expr.Bool(!v.typ.noAmount), simplify.Matches(v.spelling(), helper.NumberSyntax))
}

// Number returns the number that a string spells.
func (v Value) Number() Value {
	if text, ok := v.ConstantText(); ok {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			number = 0
		}
		return Const(number)
	}
	return Of(expr.Call("double", v.cel), Type{Kinds: Double})
}

// Double returns a number as a CEL double.
func (v Value) Double() expr.Expr {
	value, _ := v.Constant()
	if number, ok := value.(int64); ok {
		return expr.Double(float64(number))
	}
	if v.typ.Kinds == Double && (v.constant != nil || expr.IsCall(v.Expr(), "double") || expr.IsCall(v.Expr(), "asApproximateFloat")) {
		return v.Expr()
	}
	return expr.Call("double", v.Expr())
}

// Int returns a number as a CEL int, without its fraction.
func (v Value) Int() expr.Expr {
	value, _ := v.Constant()
	if number, ok := value.(float64); ok {
		return expr.Int(int64(max(min(number, 1<<62), -1<<62)))
	}
	if v.typ.Kinds == Int {
		return v.Expr()
	}
	return expr.Call("int", v.Expr())
}

// hugeExponent marks a quantity that takes minutes to parse or compare.
var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{4,}$`)

func parseQuantity(v Value) (resource.Quantity, bool) {
	text, _ := v.ConstantText()
	if !fitsAmount(text) || hugeExponent.MatchString(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil
}

// IsQuantity tests whether a string is a quantity.
func (v Value) IsQuantity() expr.Expr {
	if _, ok := parseQuantity(v); ok || v.constant != nil || v.typ.Format == Quantity {
		return expr.Bool(ok || v.constant == nil)
	}
	return expr.And(expr.Bool(!v.typ.noAmount), expr.Call("isQuantity", v.cel))
}

// Quantity returns a string as a CEL quantity.
func (v Value) Quantity() expr.Expr {
	// Going back through the text that FromQuantity made would round.
	if v.isFromQuantity() {
		return expr.Children(expr.Children(v.cel)[0])[0]
	}
	return expr.Call("quantity", v.spelling())
}

func (v Value) isFromQuantity() bool {
	return v.cel != nil && v.typ.Format == Quantity && expr.IsCall(v.cel, "string") && expr.IsCall(expr.Children(v.cel)[0], "asApproximateFloat")
}

// FromQuantity returns a string for a CEL quantity. CEL cannot print one, so it has no suffix.
func FromQuantity(quantity expr.Expr) Value {
	return Text(expr.Template("string(_0.asApproximateFloat())", quantity), Quantity)
}

// Amount returns a string that is a quantity as a number.
func (v Value) Amount() Value {
	if v.constant == nil {
		return Of(expr.Method(v.Quantity(), "asApproximateFloat"), Type{Kinds: Double})
	}
	quantity, _ := parseQuantity(v)
	if whole, ok := quantity.AsInt64(); ok {
		return Const(whole)
	}
	return Const(quantity.AsDec().String()).Number()
}

// CompareQuantities applies an operator, named as in cel-go's operators package, to two quantities.
func CompareQuantities(operator string, a, b Value) expr.Expr {
	if a.constant != nil && b.constant != nil {
		x, _ := parseQuantity(a)
		y, _ := parseQuantity(b)
		return expr.Bool(simplify.Satisfies(operator, x.Cmp(y)))
	}
	return expr.Call(operator, expr.Method(a.Quantity(), "compareTo", b.Quantity()), expr.Int(0))
}

func parseDuration(v Value) (time.Duration, bool) {
	text, _ := v.ConstantText()
	duration, err := time.ParseDuration(text)
	return duration, err == nil
}

// IsDuration tests whether a string is a duration. "0" is one.
func (v Value) IsDuration() expr.Expr {
	if _, ok := parseDuration(v); ok || v.constant != nil || v.typ.Format == Duration {
		return expr.Bool(ok || v.constant == nil)
	}
	return expr.And(expr.Bool(!v.typ.noAmount), simplify.Matches(v.spelling(), helper.DurationSyntax))
}

// Duration returns a string as a CEL duration.
func (v Value) Duration() expr.Expr { return expr.Call("duration", v.Expr()) }

// Seconds returns the string for a duration of as many whole seconds as a number says.
func (v Value) Seconds() Value {
	return Text(Concat(Of(v.Int(), Type{Kinds: Int}).String(), Const("s")).Expr(), Duration)
}

// CompareDurations applies an operator to two durations.
func CompareDurations(operator string, a, b Value) expr.Expr {
	x, ok := parseDuration(a)
	y, alsoOK := parseDuration(b)
	switch {
	case ok && alsoOK:
		return expr.Bool(simplify.Satisfies(operator, cmp.Compare(x, y)))
	case !ok && a.constant != nil, !alsoOK && b.constant != nil:
		return expr.False // The API server rejects a policy with such a literal, even behind a guard.
	}
	return expr.Call(operator, a.Duration(), b.Duration())
}

// CompareNumbers applies an operator to two numbers.
func CompareNumbers(operator string, a, b Value) expr.Expr {
	if a.typ.Kinds != b.typ.Kinds && simplify.Satisfies(operator, -1) == simplify.Satisfies(operator, 1) {
		return simplify.Compare(operator, a.Dyn(), b.Expr()) // CEL orders an int and a double, but does not equate them.
	}
	return simplify.Compare(operator, a.Expr(), b.Expr())
}
