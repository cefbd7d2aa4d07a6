package simplify

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// AsPresence takes apart has(x.y) and x[?"y"].hasValue(). The chain has Test set.
func AsPresence(e expr.Expr) (expr.Chain, bool) {
	if expr.IsCall(e, "hasValue") {
		chain := expr.AsChain(expr.Children(e)[0])
		chain.Test = true
		return chain, len(chain.Steps) > 0
	}
	if !expr.IsCall(e, "has") {
		return expr.Chain{}, false
	}
	chain := expr.AsChain(e)
	return chain, chain.Test
}

// LeadsThrough reports whether a chain starts with the root and the keys of another.
func LeadsThrough(chain, start expr.Chain) bool {
	return len(chain.Steps) >= len(start.Steps) && sharedKeys(chain, start) == len(start.Steps) && expr.Same(chain.Root, start.Root)
}

func sharedKeys(a, b expr.Chain) int {
	n := 0
	for n < len(a.Steps) && n < len(b.Steps) && a.Steps[n].Key == b.Steps[n].Key {
		n++
	}
	return n
}

// firstOptional returns the index of the first key that a tested or optional chain may lack.
func firstOptional(chain expr.Chain) int {
	if i := slices.IndexFunc(chain.Steps, func(step expr.Access) bool { return step.Optional }); i >= 0 {
		return i
	}
	return len(chain.Steps) - 1
}

// optionalFrom returns the chain, not as a test, in which the keys from the index on may be absent.
func optionalFrom(chain expr.Chain, first int) expr.Chain {
	steps := make([]expr.Access, len(chain.Steps))
	for i, step := range chain.Steps {
		steps[i] = expr.Access{Key: step.Key, Optional: i >= first}
	}
	return expr.Chain{Root: chain.Root, Steps: steps}
}

// OrValue reads what a test of presence is about, with a fallback for where it is absent.
func OrValue(tested expr.Chain, fallback expr.Expr) expr.Expr {
	return expr.OrValue(optionalFrom(tested, firstOptional(tested)).Expr(), fallback)
}

// presenceFrom tests for the end of a chain whose keys before the index are known to be there.
func presenceFrom(chain expr.Chain, first int) expr.Expr {
	chain = optionalFrom(chain, first)
	chain.Test = true
	return chain.Expr()
}

// joinPresence spells has(x.a) && has(x.a.b) as has(x.?a.b). It returns nil for other terms.
func joinPresence(a, b expr.Expr) expr.Expr {
	outer, ok := AsPresence(a)
	inner, alsoOK := AsPresence(b)
	if !ok || !alsoOK || !LeadsThrough(inner, outer) {
		return nil
	}
	return presenceFrom(inner, min(firstOptional(outer), firstOptional(inner)))
}
