package term

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Not negates a test.
func Not(test expr.Expr) expr.Expr { return simplify.Not(test) }

// Truthy tests for a value that lets a rule go on: any but false.
func Truthy(v Value) expr.Expr {
	if value, constant := v.Constant(); constant || v.Kinds()&symbolic.Bool == 0 {
		return expr.Bool(value != false)
	}
	return Not(Equal(v, symbolic.Const(false)))
}

// Equal tests whether two values are the same.
func Equal(a, b Value) expr.Expr {
	return onLeaves(operators.Equals, a, b, func(x, y Value) expr.Expr {
		if !isDescribed(x) {
			x, y = y, x
		}
		switch {
		case x.IsComputed() && y.IsComputed() && expr.Same(x.Expr(), y.Expr()):
			return expr.True
		case !isDescribed(x):
			return symbolic.Equal(x, y)
		case x.Kinds() == symbolic.Set:
			return y.When(symbolic.Set, func(y Value) expr.Expr { return expr.And(Subset(x, y), Subset(y, x)) })
		case x.Kinds() == symbolic.Object:
			return y.When(symbolic.Object, func(y Value) expr.Expr { return equalObjects(x, y) })
		}
		return y.When(symbolic.List, func(y Value) expr.Expr { return equalArrays(x, y) })
	})
}

func equalObjects(x, y Value) expr.Expr {
	return expr.And(
		x.Entries().All(func(e Entry) expr.Expr {
			return Lookup(y, e.Key).Exists(func(v Value) expr.Expr { return Equal(v, e.Value) })
		}),
		y.Entries().All(func(e Entry) expr.Expr { return Lookup(x, e.Key).Any() }))
}

func equalArrays(x, y Value) expr.Expr {
	items, fixed := x.Items().Fixed()
	if !fixed {
		x, y = y, x
		items, fixed = x.Items().Fixed()
	}
	if !fixed {
		return simplify.Compare(operators.Equals, expr.Dyn(Compute(x)), Compute(y))
	}
	test := Equal(Count(y), symbolic.Const(int64(len(items))))
	for i := 0; i < len(items) && !expr.IsBool(test, false); i++ {
		test = expr.And(test, Lookup(y, symbolic.Const(int64(i))).Exists(func(v Value) expr.Expr { return Equal(v, items[i]) }))
	}
	return test
}

// Subset tests whether every item of an array or set is in another.
func Subset(part, whole Value) expr.Expr {
	return Items(part).All(func(item Value) expr.Expr { return Among(item, Items(whole)) })
}

// Among tests whether a value is one of some items.
func Among(v Value, items Values) expr.Expr {
	fixed, _ := items.Fixed()
	var texts []string
	for _, item := range fixed {
		if text, ok := item.ConstantText(); ok {
			texts = append(texts, text)
		}
	}
	if len(texts) < len(items) {
		return items.Exists(func(item Value) expr.Expr { return Equal(item, v) })
	}
	return v.When(Anything, func(leaf Value) expr.Expr {
		text, constant := leaf.ConstantText()
		if constant || leaf.Kinds()&symbolic.String == 0 {
			return expr.Bool(constant && slices.Contains(texts, text))
		}
		return expr.OneOf(leaf.Expr(), texts...)
	})
}

// order lists the kinds as Rego sorts them. The text of an array goes before that of an object.
var order = []symbolic.Kind{symbolic.Null, symbolic.Bool, symbolic.Number, symbolic.String, symbolic.List | symbolic.Object, symbolic.Set}

// Compare applies <, <=, > or >=, named as in cel-go's operators package. Values of different kinds
// are in the order of their kinds.
func Compare(operator string, a, b Value) expr.Expr {
	return onLeaves(operator, a, b, func(x, y Value) expr.Expr {
		// Of the kinds that x may have, those that decide the result by their place in the order.
		var decisive symbolic.Kind
		var tests []expr.Expr
		for i, kind := range order {
			var others symbolic.Kind
			for j, other := range order {
				if i != j && simplify.Satisfies(operator, i-j) {
					others |= other
				}
			}
			if y.Kinds()&^others == 0 {
				decisive |= kind
				continue
			}
			tests = append(tests, x.When(kind, func(x Value) expr.Expr {
				return expr.Or(y.Is(others), y.When(kind, func(y Value) expr.Expr { return compareAlike(operator, kind, x, y) }))
			}))
		}
		return expr.Or(x.Is(decisive), expr.Or(tests...))
	})
}

func compareAlike(operator string, kind symbolic.Kind, x, y Value) expr.Expr {
	switch {
	case kind == symbolic.Null:
		return expr.Bool(simplify.Satisfies(operator, 0))
	case kind&Collection != 0:
		return simplify.Compare(operator, sortText(x), sortText(y))
	}
	return simplify.Compare(operator, x.Expr(), y.Expr())
}

// sortText returns a text by which to compare a collection, since CEL has no order of them. It gives
// Rego's order, except that the numbers within are compared as text.
func sortText(v Value) expr.Expr {
	text := expr.Template(formatted, expr.Dyn(Compute(v)))
	if v.Kinds() == symbolic.Set {
		text = Source(v)
	}
	return expr.Template(`_0`+parts+`.map(part, part.startsWith('"') ? "=" + part :
		part.replace("null", "!").replace("false", "#").replace("true", "$").replace("]", " ").replace("}", " ")).join()`, text)
}

// onLeaves applies an operator to each pair of leaves, and leaves to a function those that are not decided at once.
func onLeaves(operator string, a, b Value, test func(x, y Value) expr.Expr) expr.Expr {
	const mostPairs = 4
	if a.Leaves()*b.Leaves() > mostPairs && (!IsChoice(a) || !IsChoice(b)) && (!a.IsLeaf() && !b.IsLeaf() || operator != operators.Equals) {
		a, b = Collapse(a), Collapse(b)
	}
	return symbolic.WhenBoth(a, Anything, b, Anything, func(x, y Value) expr.Expr {
		if decided := compareKnown(operator, x, y); decided != nil {
			return decided
		}
		return test(x, y)
	})
}

// compareKnown compares two constants, or a count with a number that tells only zero from the rest.
// It returns nil for other leaves.
func compareKnown(operator string, x, y Value) expr.Expr {
	sign := 1
	if y.Positive() != nil || y.IsComputed() {
		x, y, sign = y, x, -1
	}
	if x.IsComputed() && x.Positive() == nil {
		return nil
	}
	bound, ok := Constant(y)
	if !ok {
		return nil
	}
	holds := func(v Value) bool {
		value, _ := Constant(v)
		return simplify.Satisfies(operator, sign*value.Compare(bound))
	}
	if IsConstant(x) {
		return expr.Bool(holds(x))
	}
	limit, _ := y.Constant()
	if x.Positive() == nil || limit != int64(0) && limit != int64(1) {
		return nil
	}
	zero, one, two := holds(symbolic.Const(int64(0))), holds(symbolic.Const(int64(1))), holds(symbolic.Const(int64(2)))
	if one != two {
		return nil
	}
	return simplify.If(x.Positive(), expr.Bool(one), expr.Bool(zero))
}
