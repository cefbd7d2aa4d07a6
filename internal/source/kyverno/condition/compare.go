package condition

import (
	"regexp"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

// both tests a key and a value of the given kinds.
func both(key sym.Value, keyKinds sym.Kind, value sym.Value, valueKinds sym.Kind, test func(key, value sym.Value) expr.Expr) expr.Expr {
	return key.When(keyKinds, func(key sym.Value) expr.Expr {
		return value.When(valueKinds, func(value sym.Value) expr.Expr {
			return key.Once("left", func(key sym.Value) expr.Expr {
				return value.Once("right", func(value sym.Value) expr.Expr { return test(key, value) })
			})
		})
	})
}

// isDuration tests a string as the operators do, for which "0" is a number.
func isDuration(text sym.Value) expr.Expr {
	return expr.And(text.IsDuration(), expr.Or(expr.Bool(text.Format() == sym.Duration), logic.Not(sym.Equal(text, sym.Const("0")))))
}

// asAmounts compares two strings as durations or quantities, where both are. Elsewhere it gives the last test.
func asAmounts(operator string, key, value sym.Value, otherwise expr.Expr) expr.Expr {
	quantities := expr.And(key.IsQuantity(), value.IsQuantity())
	test := logic.If(quantities, sym.CompareQuantities(operator, key, value), otherwise)
	if expr.IsBool(quantities, true) {
		return test // Two quantities that are also durations are in the same order either way.
	}
	return logic.If(expr.And(isDuration(key), isDuration(value)), sym.CompareDurations(operator, key, value), test)
}

var quantityGlob = regexp.MustCompile(`^[-+0-9.eEinumkKMGTP*?]*$`)

// equals is false of a null key. A string value is a glob, except that a key which is a quantity matches none.
func equals(key, value sym.Value) expr.Expr {
	return expr.Or(
		key.When(sym.Bool|sym.Number|sym.List|sym.Object, func(key sym.Value) expr.Expr { return sym.Equal(key, value) }),
		both(key, sym.Number, value, sym.String, func(key, value sym.Value) expr.Expr {
			return expr.And(value.IsNumber(), sym.Equal(key, value.Number()))
		}),
		both(key, sym.String, value, sym.Number, sameSeconds),
		both(key, sym.String, value, sym.String, func(key, value sym.Value) expr.Expr {
			matches := sym.Glob(value, key)
			if glob, constant := value.ConstantText(); !constant || expr.IsGlob(glob) && quantityGlob.MatchString(glob) {
				matches = expr.And(logic.Not(key.IsQuantity()), matches)
			}
			return asAmounts(operators.Equals, key, value, matches)
		}),
	)
}

func sameSeconds(key, value sym.Value) expr.Expr {
	return expr.And(isDuration(key), sym.CompareDurations(operators.Equals, key, value.Seconds()))
}

// notEquals is not the negation of equals: it too is false of a null key, and of a key that is a
// quantity beside a string that is neither one nor empty.
func notEquals(key, value sym.Value) expr.Expr {
	return key.When(sym.NotNull, func(key sym.Value) expr.Expr {
		incomparable := both(key, sym.String, value, sym.String, func(key, value sym.Value) expr.Expr {
			return expr.And(key.IsQuantity(), logic.Not(value.IsQuantity()), logic.Not(sym.Equal(value, sym.Const(""))),
				logic.Not(expr.And(isDuration(key), isDuration(value))))
		})
		return expr.And(logic.Not(equals(key, value)), logic.Not(incomparable))
	})
}

// ordering compares numbers, durations, quantities or semantic versions. Beside a duration, a number is seconds.
func ordering(operator string) func(key, value sym.Value) expr.Expr {
	numberWith := func(key, value sym.Value) expr.Expr {
		return expr.Or(
			value.When(sym.Number, func(value sym.Value) expr.Expr { return sym.CompareNumbers(operator, key, value) }),
			value.When(sym.String, func(value sym.Value) expr.Expr {
				return logic.If(isDuration(value), sym.CompareDurations(operator, key.Seconds(), value),
					expr.And(value.IsNumber(), sym.CompareNumbers(operator, key, value.Number())))
			}),
		)
	}
	return func(key, value sym.Value) expr.Expr {
		return expr.Or(
			both(key, sym.Number, value, sym.Number|sym.String, numberWith),
			both(key, sym.String, value, sym.Number, func(key, value sym.Value) expr.Expr {
				return logic.If(isDuration(key), sym.CompareDurations(operator, key, value.Seconds()), expr.And(key.IsNumber(), numberWith(key.Number(), value)))
			}),
			both(key, sym.String, value, sym.String, func(key, value sym.Value) expr.Expr {
				// A key that is a number is a quantity too, so only a duration is left for it.
				seconds := expr.And(key.IsNumber(), isDuration(value), logic.Not(value.IsQuantity()), sym.CompareDurations(operator, key.Number().Seconds(), value))
				versions := expr.And(key.IsVersion(), value.IsVersion(), sym.CompareVersions(operator, key, value))
				return asAmounts(operator, key, value, expr.Or(seconds, versions))
			}),
		)
	}
}

// durationOrdering is one of the deprecated operators for durations.
func durationOrdering(operator string) func(key, value sym.Value) expr.Expr {
	duration := func(v sym.Value) sym.Value {
		return v.Case(sym.String, func(text sym.Value) sym.Value { return sym.Choose(text.IsDuration(), text, sym.Nil) },
			func(other sym.Value) sym.Value { return other.Map(sym.Number, sym.Value.Seconds) })
	}
	return func(key, value sym.Value) expr.Expr {
		return both(duration(key), sym.String, duration(value), sym.String, func(key, value sym.Value) expr.Expr {
			return sym.CompareDurations(operator, key, value)
		})
	}
}
