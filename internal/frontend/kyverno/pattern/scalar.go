package pattern

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
)

// matchValue tests a value against a pattern. A string holds operators only where it is a constant, such as a default.
func matchValue(pattern, v symbolic.Value) expr.Expr {
	return pattern.When(symbolic.AnyKind, func(pattern symbolic.Value) expr.Expr {
		return expr.Or(
			pattern.When(symbolic.Bool|symbolic.List|symbolic.Object, func(same symbolic.Value) expr.Expr { return symbolic.Equal(v, same) }),
			pattern.When(symbolic.Number, func(number symbolic.Value) expr.Expr {
				return expr.Or(symbolic.Equal(v, number), v.When(symbolic.String, func(text symbolic.Value) expr.Expr {
					return expr.And(text.IsNumber(), symbolic.Equal(text.Number(), number))
				}))
			}),
			pattern.When(symbolic.Null, func(symbolic.Value) expr.Expr {
				return expr.Or(v.Is(symbolic.Null), symbolic.Equal(v, symbolic.Const(false)), symbolic.Equal(v, symbolic.Const("")), symbolic.Equal(v, symbolic.Const(int64(0))))
			}),
			pattern.When(symbolic.String, func(text symbolic.Value) expr.Expr {
				if constant, ok := text.ConstantText(); ok {
					return matchText(constant, nil, v)
				}
				return compare(operators.Equals, text, v)
			}),
		)
	})
}

// A hole in the text of a pattern is its number between two NULs.
const (
	holeMark = "\x00"
	bound    = `([-|+]?\d+(?:\.\d+)?[A-Za-z]*|\x00\d+\x00[A-Za-z]*)`
)

// mark joins the texts of a template, with a hole for each value that is not known yet.
func mark(t jmespath.Template) (string, []symbolic.Value) {
	var text strings.Builder
	for i, piece := range t.Texts {
		text.WriteString(strings.ReplaceAll(piece, holeMark, "\uFFFD"))
		if i == len(t.Values) {
			break
		}
		if constant, ok := t.Values[i].String().ConstantText(); ok {
			text.WriteString(strings.ReplaceAll(constant, holeMark, "\uFFFD"))
		} else {
			text.WriteString(holeMark + strconv.Itoa(i) + holeMark)
		}
	}
	return text.String(), t.Values
}

// fill returns a part of a marked text as a string, and whether all its holes are amounts.
func fill(text string, holes []symbolic.Value) (filled symbolic.Value, amounts bool) {
	if holes == nil {
		return symbolic.Const(text), true
	}
	var parts []symbolic.Value
	amounts = true
	for i, piece := range strings.Split(text, holeMark) {
		if n, _ := strconv.Atoi(piece); i%2 == 1 {
			parts = append(parts, holes[n].String().Leaf())
			amounts = amounts && (holes[n].Kinds()&symbolic.String == 0 || holes[n].Format() >= symbolic.Quantity)
		} else if piece != "" || text == "" {
			parts = append(parts, symbolic.Const(piece))
		}
	}
	return symbolic.Concat(parts...), amounts
}

// prefixes holds the operators in the order in which they are looked for.
var prefixes = []struct{ text, operator string }{
	{">=", operators.GreaterEquals}, {"<=", operators.LessEquals}, {">", operators.Greater}, {"<", operators.Less}, {"!", operators.NotEquals},
}

var interval = regexp.MustCompile(`^` + bound + `(!?)-` + bound + `$`)

// matchText tests a value against a pattern such as "!*:latest & ?* | 1-10".
func matchText(pattern string, holes []symbolic.Value, v symbolic.Value) expr.Expr {
	test := func(v symbolic.Value) expr.Expr {
		anyOf := expr.False
		for alternative := range strings.SplitSeq(pattern, "|") {
			allOf := expr.True
			for term := range strings.SplitSeq(alternative, "&") {
				allOf = expr.And(allOf, matchTerm(strings.Trim(term, " "), holes, v))
			}
			anyOf = symbolic.Bounded(expr.Or(anyOf, allOf))
		}
		return anyOf
	}
	// Kyverno also passes a value that is the very text of the pattern. That is kept only where the
	// text could be meant as it stands, and so not for "a | b" or ">0".
	if holes == nil && strings.ContainsAny(pattern, "|&") && !strings.Contains(pattern, " ") && v.Format() == symbolic.Free &&
		expr.IsBool(test(symbolic.Const(pattern)), false) {
		return expr.Or(test(v), symbolic.Equal(v, symbolic.Const(pattern)))
	}
	return test(v)
}

func matchTerm(term string, holes []symbolic.Value, v symbolic.Value) expr.Expr {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(term, prefix.text); ok && len(term) > 1 {
			operand, _ := fill(strings.TrimSpace(rest), holes)
			return compare(prefix.operator, operand, v)
		}
	}
	if found := interval.FindStringSubmatch(term); found != nil {
		low, lowIsAmount := fill(found[1], holes)
		high, highIsAmount := fill(found[3], holes)
		if lowIsAmount && highIsAmount {
			return Range{Is: expr.True, low: low, high: high}.test(v, found[2] == "")
		}
	}
	operand, _ := fill(strings.TrimSpace(term), holes)
	return compare(operators.Equals, operand, v)
}

// matchUnknownText is matchText for a pattern that is read at run time, from a ConfigMap.
func matchUnknownText(pattern, v symbolic.Value) expr.Expr {
	parts := func(text symbolic.Value, separator string) symbolic.Seq[symbolic.Value] {
		return symbolic.ItemsOf(expr.Template("_0.split(_1).map(part, part.trim())", text.Expr(), expr.String(separator)), "part", symbolic.Type{Kinds: symbolic.String})
	}
	return expr.Or(symbolic.Equal(v, pattern), parts(pattern, "|").Exists(func(alternative symbolic.Value) expr.Expr {
		return parts(alternative, "&").All(func(term symbolic.Value) expr.Expr {
			return expr.Or(
				v.When(symbolic.Scalar, func(v symbolic.Value) expr.Expr { return matchUnknownTerm(term, v.String().Expr(), true) }),
				v.When(symbolic.Null, func(symbolic.Value) expr.Expr { return matchUnknownTerm(term, expr.String("0"), false) }),
			)
		})
	}))
}

// unknownComparison is compare for an operator that is read at run time. _0 is the comparison, such as
// ">=1Gi", _1 the text of the value, and _2 whether that may match a glob. An order of 2 stands for none.
const unknownComparison = `[size(_0) > 1 ? _0.find("^([<>]=?|!)") : ""].exists(operator, [_0.substring(size(operator)).trim()].exists(operand,
	[isDuration(_1) && isDuration(operand) ? (duration(_1) < duration(operand) ? -1 : duration(_1) > duration(operand) ? 1 : 0) :
		isQuantity(_1) && isQuantity(operand) ? quantity(_1).compareTo(quantity(operand)) : 2].exists(order,
	order == 2 ? _2 && operator == (_1.like(operand) ? "" : "!") : operator in [["<", "<=", "!"], ["", "<=", ">="], [">", ">=", "!"]][order + 1])))`

// matchUnknownTerm is matchTerm for a term that is read at run time. It is taken as a list of
// comparisons, so that their CEL is written only once: both must hold for 1-10, and one for 1!-10.
func matchUnknownTerm(term symbolic.Value, text expr.Expr, hasText bool) expr.Expr {
	inside, outside := ParseRange(term, "-"), ParseRange(term, "!-")
	comparisons := expr.Template(`_0 ? [">=" + _1, "<=" + _2] : _3 ? ["<" + _1, ">" + _4] : [_5]`,
		inside.Is, inside.low.Expr(), inside.high.Expr(), outside.Is, outside.high.Expr(), term.Expr())
	comparison := simplify.Variable("comparison")
	holding := simplify.Bind(comparisons, operators.Filter, comparison, helper.Plain(unknownComparison, comparison, text, expr.Bool(hasText)))
	return expr.Template("size(_0) >= (_1 ? 2 : 1)", holding, inside.Is)
}

// Range is a string that may be a range, such as 1-10 or 128Mi-1Gi.
type Range struct {
	// Is tests whether it is one.
	Is        expr.Expr
	low, high symbolic.Value
}

// ParseRange reads a string, which is a leaf, as two bounds with a separator between them.
func ParseRange(text symbolic.Value, separator string) Range {
	const amount = `[-+]?[0-9]+([.][0-9]+)?[A-Za-z]*`
	r := Range{Is: simplify.Matches(text.Expr(), "^"+amount+separator+amount+"$")}
	if constant, ok := text.ConstantText(); ok {
		low := regexp.MustCompile("^" + amount).FindString(constant)
		r.low, r.high = symbolic.Const(low), symbolic.Const(strings.TrimPrefix(constant[len(low):], separator))
		return r
	}
	low := expr.Method(text.Expr(), "find", expr.String("^"+amount))
	r.low = symbolic.Text(low, symbolic.Plain)
	r.high = symbolic.Text(expr.Template("_0.substring(size(_1) + _2)", text.Expr(), low, expr.Int(int64(len(separator)))), symbolic.Plain)
	r.Is = expr.And(expr.Bool(text.Format() <= symbolic.Plain), r.Is)
	return r
}

// Holds tests whether a value is within the range.
func (r Range) Holds(v symbolic.Value) expr.Expr { return r.test(v, true) }

// Lacks tests whether a value is below or above the range. What is no amount is neither.
func (r Range) Lacks(v symbolic.Value) expr.Expr { return r.test(v, false) }

func (r Range) test(v symbolic.Value, inside bool) expr.Expr {
	if inside {
		return expr.And(compare(operators.GreaterEquals, r.low, v), compare(operators.LessEquals, r.high, v))
	}
	return expr.Or(compare(operators.Less, r.low, v), compare(operators.Greater, r.high, v))
}

// compare applies one operator: to durations if both sides are, else to quantities if both are,
// else to the value's text and a glob. An absent value is the amount 0, and has no text.
func compare(operator string, operand, v symbolic.Value) expr.Expr {
	asText := func(v symbolic.Value) expr.Expr {
		switch operator {
		case operators.Equals:
			return symbolic.Glob(operand, v)
		case operators.NotEquals:
			return simplify.Not(symbolic.Glob(operand, v))
		}
		return expr.False
	}
	isQuantity, isDuration := operand.IsQuantity(), operand.IsDuration()
	if expr.IsBool(isQuantity, false) && expr.IsBool(isDuration, false) {
		return v.When(symbolic.Scalar, asText)
	}
	asAmount := func(text symbolic.Value, otherwise expr.Expr) expr.Expr {
		test := simplify.If(expr.And(isQuantity, text.IsQuantity()), symbolic.CompareQuantities(operator, text, operand), otherwise)
		if expr.IsBool(expr.And(isQuantity, text.IsQuantity()), true) {
			return test // Two quantities that are also durations are in the same order either way.
		}
		return simplify.If(expr.And(isDuration, text.IsDuration()), symbolic.CompareDurations(operator, text, operand), test)
	}
	return expr.Or(
		v.When(symbolic.Number, func(number symbolic.Value) expr.Expr {
			zero := expr.And(isDuration, symbolic.Equal(number, symbolic.Const(int64(0))))
			return simplify.If(isQuantity, symbolic.CompareNumbers(operator, number, operand.Amount()),
				simplify.If(zero, symbolic.CompareDurations(operator, symbolic.Const("0"), operand), asText(number)))
		}),
		v.When(symbolic.String, func(text symbolic.Value) expr.Expr { return asAmount(text, asText(text)) }),
		v.When(symbolic.Null, func(symbolic.Value) expr.Expr { return asAmount(symbolic.Const("0"), expr.False) }),
		v.When(symbolic.Bool, asText),
	)
}
