package condition

import (
	"regexp"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// both tests a key and a value of the given kinds.
func both(key symbolic.Value, keyKinds symbolic.Kind, value symbolic.Value, valueKinds symbolic.Kind, test func(key, value symbolic.Value) expr.Expr) expr.Expr {
	return symbolic.WhenBoth(key, keyKinds, value, valueKinds, func(key, value symbolic.Value) expr.Expr {
		return key.Once("left", func(key symbolic.Value) expr.Expr {
			return value.Once("right", func(value symbolic.Value) expr.Expr { return test(key, value) })
		})
	})
}

// isDuration tests a string as the operators do, for which "0" is a number.
func isDuration(text symbolic.Value) expr.Expr {
	return expr.And(text.IsDuration(), expr.Or(expr.Bool(text.Format() == symbolic.Duration), simplify.Not(symbolic.Equal(text, symbolic.Const("0")))))
}

// asAmounts compares two strings as durations or quantities, where both are. Elsewhere it gives the last test.
func asAmounts(operator string, key, value symbolic.Value, otherwise expr.Expr) expr.Expr {
	quantities := expr.And(key.IsQuantity(), value.IsQuantity())
	test := simplify.If(quantities, symbolic.CompareQuantities(operator, key, value), otherwise)
	if expr.IsBool(quantities, true) {
		return test // Two quantities that are also durations are in the same order either way.
	}
	return simplify.If(expr.And(isDuration(key), isDuration(value)), symbolic.CompareDurations(operator, key, value), test)
}

var quantityGlob = regexp.MustCompile(`^[-+0-9.eEinumkKMGTP*?]*$`)

// equals is false of a null key. A string value is a glob, except that a key which is a quantity matches none.
func equals(key, value symbolic.Value) expr.Expr {
	// On a deletion, request.object and request.oldObject are the same.
	if isVariable(key) && key.Kinds()&^symbolic.Scalar&symbolic.NotNull == 0 && isVariable(value) && value.Kinds() == key.Kinds() && expr.Same(key.Expr(), value.Expr()) {
		return key.Is(symbolic.NotNull)
	}
	return expr.Or(
		key.When(symbolic.Bool|symbolic.Number|symbolic.List|symbolic.Object, func(key symbolic.Value) expr.Expr { return symbolic.Equal(key, value) }),
		both(key, symbolic.Number, value, symbolic.String, func(key, value symbolic.Value) expr.Expr {
			return expr.And(value.IsNumber(), symbolic.Equal(key, value.Number()))
		}),
		both(key, symbolic.String, value, symbolic.Number, sameSeconds),
		both(key, symbolic.String, value, symbolic.String, func(key, value symbolic.Value) expr.Expr {
			matches := symbolic.Glob(value, key)
			if glob, constant := value.ConstantText(); !constant || expr.IsGlob(glob) && quantityGlob.MatchString(glob) {
				matches = expr.And(simplify.Not(key.IsQuantity()), matches)
			}
			return asAmounts(operators.Equals, key, value, matches)
		}),
	)
}

func sameSeconds(key, value symbolic.Value) expr.Expr {
	return expr.And(isDuration(key), symbolic.CompareDurations(operators.Equals, key, value.Seconds()))
}

// notEquals is the negation of equals, except that it too is false of a null key.
func notEquals(key, value symbolic.Value) expr.Expr {
	return key.When(symbolic.NotNull, func(key symbolic.Value) expr.Expr { return simplify.Not(equals(key, value)) })
}

// ordering compares numbers, durations, quantities or semantic versions. Beside a duration, a number is seconds.
func ordering(operator string) func(key, value symbolic.Value) expr.Expr {
	numberWith := func(key, value symbolic.Value) expr.Expr {
		return expr.Or(
			value.When(symbolic.Number, func(value symbolic.Value) expr.Expr { return symbolic.CompareNumbers(operator, key, value) }),
			value.When(symbolic.String, func(value symbolic.Value) expr.Expr {
				return simplify.If(isDuration(value), symbolic.CompareDurations(operator, key.Seconds(), value),
					expr.And(value.IsNumber(), symbolic.CompareNumbers(operator, key, value.Number())))
			}),
		)
	}
	return func(key, value symbolic.Value) expr.Expr {
		return expr.Or(
			both(key, symbolic.Number, value, symbolic.Number|symbolic.String, numberWith),
			both(key, symbolic.String, value, symbolic.Number, func(key, value symbolic.Value) expr.Expr {
				return simplify.If(isDuration(key), symbolic.CompareDurations(operator, key, value.Seconds()), expr.And(key.IsNumber(), numberWith(key.Number(), value)))
			}),
			both(key, symbolic.String, value, symbolic.String, func(key, value symbolic.Value) expr.Expr {
				// A key that is a number is a quantity too, so only a duration is left for it.
				seconds := expr.And(key.IsNumber(), isDuration(value), simplify.Not(value.IsQuantity()), symbolic.CompareDurations(operator, key.Number().Seconds(), value))
				versions := expr.And(key.IsVersion(), value.IsVersion(), symbolic.CompareVersions(operator, key, value))
				return asAmounts(operator, key, value, expr.Or(seconds, versions))
			}),
		)
	}
}

// durationOrdering is one of the deprecated operators for durations.
func durationOrdering(operator string) func(key, value symbolic.Value) expr.Expr {
	duration := func(v symbolic.Value) symbolic.Value {
		return v.Case(symbolic.String, func(text symbolic.Value) symbolic.Value {
			return symbolic.Choose(text.IsDuration(), text, symbolic.Nil)
		},
			func(other symbolic.Value) symbolic.Value { return other.Map(symbolic.Number, symbolic.Value.Seconds) })
	}
	return func(key, value symbolic.Value) expr.Expr {
		return both(duration(key), symbolic.String, duration(value), symbolic.String, func(key, value symbolic.Value) expr.Expr {
			return symbolic.CompareDurations(operator, key, value)
		})
	}
}
