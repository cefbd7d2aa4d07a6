package term

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// IsChoice reports whether the value is a constant, or a choice between constants.
func IsChoice(v Value) bool {
	return !v.AnyLeaf(func(leaf Value) bool { return !IsConstant(leaf) })
}

// isPlain reports whether nothing is lost if the value is left to CEL: it holds no collection whose
// parts are known.
func isPlain(v Value) bool {
	return !v.AnyLeaf(func(leaf Value) bool { return !leaf.IsComputed() && leaf.Kinds()&Collection != 0 })
}

// Collapse returns a choice between plain values as one expression, so that what reads it is written once.
func Collapse(v Value) Value {
	if isPlain(v) {
		return v.Leaf()
	}
	return v
}

const noSets = "CEL has no sets, so those inside a collection that depends on the request cannot be counted, sorted or indexed"

// Compute returns the CEL of a value. A set has none.
func Compute(v Value) expr.Expr {
	if holdsSet(v) {
		return Unknown(nil, noSets)
	}
	return v.Expr()
}

func holdsSet(v Value) bool {
	return v.Kinds()&symbolic.Set != 0 || v.AnyLeaf(func(leaf Value) bool {
		return isDescribed(leaf) && slices.ContainsFunc(Elements(leaf, false).Samples(), holdsSet)
	})
}

// Share returns the value, under a name if its CEL is long.
func Share(v Value, hint string) Values {
	const longest = 12
	if !isPlain(v) || v.Positive() != nil || !v.IsLeaf() && IsChoice(v) && v.Leaves() <= 3 || IsConstant(v) {
		return Each(v)
	}
	e := v.Expr()
	if symbolic.Bounded(e).Size() <= longest {
		return Each(v)
	}
	return symbolic.Let(e, hint, func(name expr.Expr) Values { return Each(symbolic.Of(name, v.Type())) })
}

// Single returns the first of some values, as one item where it can, so that what reads it is written
// once. It is for values that are all equal.
func Single(values Values) Values { return single(values, false) }

// Unique is Single for values that might differ, which in Rego is an error.
func Unique(values Values, what string) Values {
	first := Single(values)
	if known, ok := first.Guarded(); len(values) == 0 || ok && len(known) == 1 && IsConstant(known[0].Item) {
		return first
	}
	return first.Failing(differ(values), what+" has more than one value")
}

// differ tests whether two of the values are not equal.
func differ(values Values) expr.Expr {
	if _, loopless := values.Guarded(); loopless && len(values) == 1 {
		return expr.False
	}
	these, those := values.Frozen(), values.Frozen()
	var tests []expr.Expr
	for i := range these {
		for j := i; j < len(those); j++ {
			if i == j && these[i:i+1].AtMostOne() {
				continue
			}
			tests = append(tests, simplify.Simplify(these[i:i+1].Exists(func(a Value) expr.Expr {
				return those[j : j+1].Exists(func(b Value) expr.Expr { return Not(Equal(a, b)) })
			})))
		}
	}
	// Bodies that have no loop and long guards are nearly always written to exclude each other.
	const longestGuards = 60
	test := symbolic.Bounded(expr.Or(tests...))
	if !slices.ContainsFunc(these.Paths(), repeats) && symbolic.Bounded(test).Size() > longestGuards {
		return expr.False
	}
	return test
}

func repeats(path symbolic.Path[Value]) bool {
	return slices.ContainsFunc(path.Steps, symbolic.Step.Repeats)
}

// Distinct is Single for a reader that is short. It joins the values only if they are one constant.
func Distinct(values Values) Values { return single(values, true) }

const fewAlternatives = 4

func single(values Values, mayRepeat bool) Values {
	if _, ok := values.Guarded(); ok && len(values) <= 1 {
		return values
	}
	frozen := values.Frozen()
	samples := frozen.Samples()
	if len(samples) == 0 {
		return nil
	}
	differs := func(v Value) bool { return !IsConstant(v) || !expr.IsBool(Equal(v, samples[0]), true) }
	guarded, loopless := frozen.Guarded()
	switch {
	case IsConstant(samples[0]) && !slices.ContainsFunc(samples, differs):
		return Each(samples[0]).If(frozen.Any())
	case mayRepeat || frozen.AtMostOne():
		return values
	case len(values) <= fewAlternatives && slices.ContainsFunc(samples, isDescribed):
		// A choice between collections would be spelt out again for each part that is read.
		return exclusive(values, frozen)
	case loopless:
		chosen := guarded[len(guarded)-1].Item
		for _, g := range slices.Backward(guarded[:len(guarded)-1]) {
			chosen = symbolic.Choose(g.Test, g.Item, chosen)
		}
		return Each(chosen).If(simplify.Simplify(frozen.Any()))
	case slices.ContainsFunc(samples, func(v Value) bool { return !isPlain(v) }):
		return exclusive(values, frozen)
	}
	t := symbolic.NewList(Each(samples...)).ItemType()
	return symbolic.FirstOf(frozen, Value.Dyn, func(result expr.Expr) Values { return Each(symbolic.Of(result, t)) })
}

// exclusive keeps each way to a value only where those before it give none.
func exclusive(values, frozen Values) Values {
	var kept Values
	for i := range values {
		kept = append(kept, values[i:i+1].If(Not(frozen[:i].Any()))...)
	}
	return kept
}

// Otherwise returns the first values where there are any, and elsewhere the others.
func Otherwise(first Values, others func() Values) Values {
	defined := first.Any()
	if expr.IsBool(defined, true) {
		return first
	}
	rest := others()
	these, loopless := first.Guarded()
	those, alsoLoopless := rest.Guarded()
	if loopless && alsoLoopless && len(these) == 1 && len(those) == 1 {
		return Each(symbolic.Choose(defined, these[0].Item, those[0].Item)).If(expr.Or(defined, those[0].Test))
	}
	return slices.Concat(first, rest.If(Not(defined)))
}
