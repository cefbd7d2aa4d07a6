// Package pattern translates the `pattern` and `anyPattern` of Kyverno's validate rules into CEL.
package pattern

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Pattern is one pattern, or several of which any may match.
type Pattern struct {
	// Fails tests whether any of its variables is an error.
	Fails expr.Expr
	// Ignored holds the labels and annotations that Kyverno drops from it, because they are not strings.
	Ignored []fieldpath.Path
	// Substitutes is set if free text from the request goes into it. Such text is never read as operators.
	Substitutes bool
	// Conditional is set if it has a () or ^() anchor.
	Conditional bool

	alternatives []*node
}

// Parse reads the pattern that was written at a path. It gives up with a symbolic.Fault.
func Parse(context jmespath.Context, at fieldpath.Path, written any) *Pattern {
	p := &parser{context: context, document: written, Pattern: &Pattern{Fails: expr.False}}
	p.alternatives = []*node{p.parse(place{path: at}, written)}
	return p.Pattern
}

// ParseAny is Parse for an anyPattern.
func ParseAny(context jmespath.Context, at fieldpath.Path, written []any) *Pattern {
	p := &parser{context: context, document: written, Pattern: &Pattern{Fails: expr.False}}
	p.alternatives = p.parse(place{path: at}, written).items
	return p.Pattern
}

// Match returns the tests for whether a value breaks the pattern, and for whether its anchors skip the value.
func (p *Pattern) Match(v symbolic.Value) (broken, skipped expr.Expr) {
	passed, anyBroken, anySkipped := expr.False, expr.False, expr.False
	for _, alternative := range p.alternatives {
		o := alternative.match(v)
		if len(p.alternatives) == 1 {
			return o.broken, o.skipped
		}
		passed, anyBroken, anySkipped = expr.Or(passed, o.passed()), expr.Or(anyBroken, o.broken), expr.Or(anySkipped, o.skipped)
	}
	if expr.IsBool(anySkipped, false) && len(p.alternatives) > 0 {
		return simplify.Not(passed), expr.False
	}
	return expr.And(simplify.Not(passed), anyBroken), expr.And(simplify.Not(passed), simplify.Not(anyBroken), anySkipped)
}

// outcome is what a value makes of a part of a pattern. It passes where it is neither broken nor skipped.
type outcome struct {
	broken, skipped expr.Expr
	// outright tells the skip of an anchor in the same map, which skips the whole map, from one that
	// comes up from further down, which does so only if every anchor of the map is skipped.
	outright expr.Expr
}

func brokenIf(test expr.Expr) outcome { return outcome{test, expr.False, expr.False} }

func skippedIf(test expr.Expr) outcome { return outcome{expr.False, test, test} }

func (o outcome) passed() expr.Expr { return expr.And(simplify.Not(o.broken), simplify.Not(o.skipped)) }

// where returns the outcome where a test is true. Elsewhere the value passes.
func (o outcome) where(test expr.Expr) outcome {
	return outcome{expr.And(test, o.broken), expr.And(test, o.skipped), expr.And(test, o.outright)}
}

// then goes on to the next part where this one passes.
func (o outcome) then(next outcome) outcome {
	goesOn := simplify.Not(o.skipped)
	return outcome{
		broken:   symbolic.Bounded(expr.Or(o.broken, expr.And(goesOn, next.broken))),
		skipped:  symbolic.Bounded(expr.Or(o.skipped, expr.And(simplify.Not(o.broken), next.skipped))),
		outright: symbolic.Bounded(expr.Or(o.outright, expr.And(o.passed(), next.outright))),
	}
}

func (n *node) match(v symbolic.Value) outcome {
	switch {
	case n.scalar != nil:
		return brokenIf(simplify.Not(v.Flatten().All(n.scalar)))
	case v.Kinds()&n.kind() == 0, !n.isMap && len(n.items) == 0:
		return brokenIf(expr.True)
	case n.isMap:
		return brokenIf(simplify.Not(v.Is(symbolic.Object))).then(n.matchFields(v.Only(symbolic.Object)))
	}
	return brokenIf(simplify.Not(v.Is(symbolic.List))).then(n.matchItems(v.Only(symbolic.List)))
}

func (n *node) kind() symbolic.Kind {
	if n.isMap {
		return symbolic.Object
	}
	return symbolic.List
}

// matchItems applies the first item of a pattern to every item of a list. Lists of lists go by position.
func (n *node) matchItems(list symbolic.Value) outcome {
	first, items := n.items[0], list.Items()
	if first.scalar != nil {
		return brokenIf(simplify.Not(items.All(first.scalar)))
	}
	if first.isMap {
		skipped := items.All(func(item symbolic.Value) expr.Expr { return first.match(item).skipped })
		if !slices.ContainsFunc(items.Samples(), func(item symbolic.Value) bool { return !expr.IsBool(first.match(item).skipped, false) }) {
			skipped = expr.False
		}
		broken := items.Exists(func(item symbolic.Value) expr.Expr { return first.match(item).broken })
		return outcome{broken, expr.And(items.Any(), skipped), expr.False}
	}
	long := simplify.Compare(operators.GreaterEquals, list.Size(), expr.Int(int64(len(n.items))))
	all := outcome{simplify.Not(long), long, expr.False}
	for i, item := range n.items {
		o := item.match(list.Index(i))
		all.broken, all.skipped = expr.Or(all.broken, o.broken), expr.And(all.skipped, o.skipped)
	}
	return all
}

func (n *node) matchFields(object symbolic.Value) outcome {
	var leading, trailing []outcome
	broken, outright, allSkipped, anchors := expr.False, expr.False, expr.True, 0
	for _, kind := range []Anchor{Conditional, equality, negation, existence} {
		for _, f := range n.fields {
			if f.anchor == kind {
				o := f.match(object)
				broken = expr.Or(broken, expr.And(simplify.Not(outright), o.broken))
				outright, allSkipped, anchors = expr.Or(outright, o.outright), expr.And(allSkipped, o.skipped), anchors+1
				if anchors == 1 {
					allSkipped = expr.And(allSkipped, expr.Bool(!expr.Same(o.skipped, o.outright)))
				}
			}
		}
	}
	skipped := expr.Or(expr.And(outright, simplify.Not(broken)), expr.And(expr.Bool(anchors > 0), allSkipped))
	result := outcome{symbolic.Bounded(broken), symbolic.Bounded(skipped), expr.False}

	// Kyverno takes the other keys with anchors at or below them first, from the last to the first.
	for _, f := range n.fields {
		if f.anchor == Global || f.anchor == Plain && f.value.hasAnchors() {
			leading = append(leading, f.match(object))
		} else if f.anchor == Plain {
			trailing = append(trailing, f.match(object))
		}
	}
	if slices.ContainsFunc(leading, func(o outcome) bool { return !expr.IsBool(o.skipped, false) }) {
		slices.Reverse(leading)
	}
	for _, o := range slices.Concat(leading, trailing) {
		result = result.then(o)
	}
	return result
}

func (n *node) hasAnchors() bool {
	return slices.ContainsFunc(n.items, (*node).hasAnchors) ||
		slices.ContainsFunc(n.fields, func(f field) bool { return f.anchor != Plain || f.value.hasAnchors() })
}

func (f field) match(object symbolic.Value) outcome {
	present, value := object.Has(f.key), object.Get(f.key)
	found := func() outcome { return f.value.match(object.Under(f.key)) }
	if f.wildcard {
		// Kyverno judges one of the keys that match, at random. All of them are judged here.
		entries := object.Entries().Filter(func(e symbolic.Entry) expr.Expr { return symbolic.Glob(f.key, e.Key) })
		present, value = entries.Any(), symbolic.Nil
		found = func() outcome {
			return brokenIf(entries.Exists(func(e symbolic.Entry) expr.Expr { return f.value.match(e.Value).broken }))
		}
	}
	switch f.anchor {
	case negation:
		return brokenIf(present)
	case equality:
		return found().where(present)
	case Conditional:
		return skippedIf(simplify.Not(expr.And(present, found().passed())))
	case Global:
		return skippedIf(expr.And(present, simplify.Not(found().passed())))
	case existence:
		return brokenIf(expr.And(present, simplify.Not(f.value.matchSome(object.Under(f.key)))))
	}
	switch star := f.value.isString && f.value.text == "*"; {
	case star && f.wildcard:
		return brokenIf(simplify.Not(present))
	case star:
		return brokenIf(value.Is(symbolic.Null))
	}
	absent, there := f.value.match(symbolic.Nil), found()
	return outcome{simplify.If(present, there.broken, absent.broken), expr.And(present, there.skipped), expr.And(present, there.outright)}
}

// matchSome tests whether a value is a list in which each item of the pattern is matched by some item.
func (n *node) matchSome(v symbolic.Value) expr.Expr {
	test := expr.And(expr.Bool(n.scalar == nil && !n.isMap), v.Is(symbolic.List))
	for _, wanted := range n.items {
		test = expr.And(test, expr.Bool(wanted.isMap), v.Only(symbolic.List).Items().Exists(func(item symbolic.Value) expr.Expr {
			return wanted.match(item).passed()
		}))
	}
	return test
}
