package symbolic

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// Seq describes items by the loops that find them. A chain of projections, filters and flattenings
// thus becomes nested loops around whatever reads the items, and no list is built on the way.
type Seq[T any] []part[T]

// part is one item, or a loop. Either is there only if its guard is true.
type part[T any] struct {
	guard expr.Expr
	item  T
	// loop is nil for an item. Parts share it, so it is changed only while it is new.
	*loop[T]
}

type loop[T any] struct {
	header
	body func(variable expr.Expr) Seq[T]
	// anyOrder, if set, has the items of the loop, and is cheaper because they are not in order.
	anyOrder *Seq[T]
	// repeating, if set, has the items of the loop, and is cheaper because some may come twice.
	repeating *Seq[T]
}

// header is all of a loop that does not depend on its items.
type header struct {
	over expr.Expr
	hint string
	// filled is set if the loop is sure to turn at least once.
	filled bool
	// once is set if the loop is over a list of one value, to give that value a name.
	once bool
	// keys is set if the loop is over the keys of a map.
	keys bool
	// turns is set for a loop that turns at most once. It tests whether it does, without computing the item.
	turns expr.Expr
	// failure is set by Failing.
	failure *failure
	// variable is set if the body takes no other; see Frozen.
	variable expr.Expr
}

// open returns a variable for a loop, and the items that its body makes of it.
func (p part[T]) open() (variable expr.Expr, inner Seq[T]) {
	if variable = p.variable; variable == nil {
		variable = simplify.Variable(p.hint)
	}
	return variable, p.body(variable)
}

// cheapest returns other items for a reader to whom neither order nor number matters, or nil.
func (p part[T]) cheapest() *Seq[T] {
	if p.loop == nil {
		return nil
	}
	return cmp.Or(p.repeating, p.anyOrder)
}

func (h header) step(variable expr.Expr) Step {
	return Step{Over: h.over, Variable: variable, header: h}
}

// mostParts bounds how many ways there may be to an item.
const mostParts = 4096

// One returns a single item.
func One[T any](item T) Seq[T] { return Seq[T]{{guard: expr.True, item: item}} }

// FromSlice returns what a function makes of each item of a slice.
func FromSlice[T, U any](items []T, f func(T) U) (s Seq[U]) {
	for _, item := range items {
		s = append(s, part[U]{guard: expr.True, item: f(item)})
	}
	return s
}

// Over returns the items that a body makes of each item of a CEL list, or of each key of a map.
// The hint names the loop variable.
func Over[T any](over expr.Expr, hint string, body func(variable expr.Expr) Seq[T]) Seq[T] {
	return Seq[T]{{guard: expr.True, loop: &loop[T]{header: header{over: over, hint: hint}, body: body}}}
}

// If returns the items where the test is true, and none elsewhere.
func (s Seq[T]) If(test expr.Expr) Seq[T] {
	if expr.IsBool(test, false) {
		return nil
	}
	if expr.IsBool(test, true) {
		return slices.Clip(s)
	}
	guarded := slices.Clone(s)
	for i := range guarded {
		guarded[i].guard = simplify.Both(test, guarded[i].guard)
	}
	return guarded
}

// FlatMap returns the items that a function makes of each item.
func FlatMap[T, U any](s Seq[T], f func(T) Seq[U]) Seq[U] {
	if s.isOne() {
		return f(s[0].item).If(s[0].guard)
	}
	var mapped Seq[U]
	for _, p := range s {
		if p.loop == nil {
			mapped = append(mapped, f(p.item).If(p.guard)...)
			continue
		}
		loop := Over(p.over, p.hint, func(variable expr.Expr) Seq[U] { return FlatMap(p.body(variable), f) })
		loop[0].header = p.header
		if p.anyOrder != nil {
			loop[0].anyOrder = new(FlatMap(*p.anyOrder, f))
		}
		if p.repeating != nil {
			loop[0].repeating = new(FlatMap(*p.repeating, f))
		}
		mapped = append(mapped, loop.If(p.guard)...)
	}
	if len(mapped) > mostParts {
		TooLarge()
	}
	return mapped
}

// Map returns what a function makes of each item.
func Map[T, U any](s Seq[T], f func(T) U) Seq[U] {
	return FlatMap(s, func(item T) Seq[U] { return One(f(item)) })
}

// Spread returns the items that a function makes of the leaves that have one of the kinds.
func Spread[T any](v Value, kinds Kind, f func(Value) Seq[T]) Seq[T] {
	return walk(v, func(leaf Value) Seq[T] {
		if leaf.typ.Kinds&kinds == 0 {
			return nil
		}
		return f(leaf.narrow(kinds)).If(leaf.hasKind(kinds))
	}, func(when expr.Expr, then, otherwise Seq[T]) Seq[T] {
		return slices.Concat(then.If(when), otherwise.If(simplify.Not(when)))
	})
}

// Filter returns the items that pass a test.
func (s Seq[T]) Filter(test func(T) expr.Expr) Seq[T] {
	return FlatMap(s, func(item T) Seq[T] { return One(item).If(test(item)) })
}

// Exists tests whether any item passes a test.
func (s Seq[T]) Exists(test func(T) expr.Expr) expr.Expr {
	terms := make([]expr.Expr, len(s))
	for i, p := range s {
		switch {
		case p.loop == nil:
			terms[i] = test(p.item)
		case p.cheapest() != nil:
			terms[i] = p.cheapest().Exists(test)
		default:
			variable, inner := p.open()
			terms[i] = p.step(variable).Exists(inner.Exists(test))
		}
		terms[i] = expr.And(p.guard, terms[i])
	}
	return Bounded(expr.Or(terms...))
}

// All tests whether every item passes a test.
func (s Seq[T]) All(test func(T) expr.Expr) expr.Expr {
	return simplify.Not(s.Exists(func(item T) expr.Expr { return simplify.Not(test(item)) }))
}

// Any tests whether there is an item.
func (s Seq[T]) Any() expr.Expr { return s.Exists(func(T) expr.Expr { return expr.True }) }

// Count returns the number of items.
func (s Seq[T]) Count() expr.Expr {
	var terms []expr.Expr
	var certain int64
	for _, p := range s {
		if count := simplify.Pick(p.guard, p.count(), expr.Int(0)); count.AsLiteral() != nil {
			certain += count.AsLiteral().Value().(int64)
		} else {
			terms = append(terms, count)
		}
	}
	if certain > 0 || len(terms) == 0 {
		terms = append(terms, expr.Int(certain))
	}
	return Bounded(expr.Sum(terms...))
}

func (p part[T]) count() expr.Expr {
	if p.loop == nil {
		return expr.Int(1)
	}
	if p.anyOrder != nil {
		return p.anyOrder.Count()
	}
	switch variable, inner := p.open(); {
	case len(inner) == 0:
		return expr.Int(0)
	case p.once:
		return p.step(variable).Give(inner.Count())
	case inner.isOne():
		return expr.Call("size", filtered(p.over, variable, inner[0].guard))
	default:
		return expr.Method(simplify.Bind(p.over, operators.Map, variable, inner.Count()), "sum")
	}
}

func (s Seq[T]) isOne() bool { return len(s) == 1 && s[0].loop == nil }

func filtered(over, variable, test expr.Expr) expr.Expr {
	if expr.IsBool(test, true) {
		return over
	}
	return simplify.Bind(over, operators.Filter, variable, test)
}

// First returns the value of the first item, or null if there is none.
func (s Seq[T]) First(value func(T) Value) Value { return s.end(value, false) }

// end is First, or else the same for the last item.
func (s Seq[T]) end(value func(T) Value, last bool) Value {
	if len(s) == 0 {
		return Nil
	}
	p, rest := s[0], s[1:]
	if last {
		p, rest = s[len(s)-1], s[:len(s)-1]
	}
	if p.loop == nil {
		if expr.IsBool(p.guard, true) {
			return value(p.item)
		}
		return Choose(p.guard, value(p.item), rest.end(value, last))
	}
	variable := simplify.Variable(p.hint)
	yields := p.body(variable).Any()
	candidates, index := filtered(p.over, variable, yields), expr.Int(0)
	if p.hint == simplify.KeyName && expr.IsBool(yields, true) {
		candidates = simplify.Bind(p.over, operators.Map, variable, variable)
	}
	if last {
		index = expr.Template("size(_0) - 1", candidates)
	}
	found := p.body(expr.Call(operators.Index, candidates, index))
	if found.isOne() {
		found = One(found[0].item)
	}
	return Choose(Seq[T]{p}.Any(), found.end(value, last), rest.end(value, last))
}

// Reduce combines the items, of which there must be one, with an associative operation on CEL lists,
// such as max. The items must have one CEL type.
func (s Seq[T]) Reduce(item func(T) expr.Expr, combine func(list expr.Expr) expr.Expr) expr.Expr {
	return combine(s.collect(item, func(over, variable expr.Expr, inner Seq[T]) expr.Expr {
		return mapped(over, variable, inner.Any(), inner.Reduce(item, combine))
	}))
}

// list returns the items as a CEL list. They must have one CEL type.
func (s Seq[T]) list(item func(T) expr.Expr) expr.Expr {
	return s.collect(item, func(over, variable expr.Expr, inner Seq[T]) expr.Expr {
		return expr.Dyn(expr.Method(mapped(over, variable, expr.True, inner.list(item)), "flatten"))
	})
}

// collect joins a CEL list for each part. It leaves the loops within loops to a function.
func (s Seq[T]) collect(item func(T) expr.Expr, nested func(over, variable expr.Expr, inner Seq[T]) expr.Expr) expr.Expr {
	var lists, run []expr.Expr
	for _, p := range s {
		if p.loop == nil && expr.IsBool(p.guard, true) {
			run = append(run, item(p.item))
			continue
		}
		if len(run) > 0 {
			lists, run = append(lists, expr.List(run...)), nil
		}
		if list := p.collect(item, nested); list != nil && !expr.IsEmptyList(list) {
			lists = append(lists, simplify.Pick(p.guard, list, expr.List()))
		}
	}
	if len(run) > 0 || len(lists) == 0 {
		lists = append(lists, expr.List(run...))
	}
	return Bounded(expr.Sum(lists...))
}

// collect returns the list of a part's items where its guard is true, or nil if it never has any.
func (p part[T]) collect(item func(T) expr.Expr, nested func(over, variable expr.Expr, inner Seq[T]) expr.Expr) expr.Expr {
	if p.loop == nil {
		return expr.List(item(p.item))
	}
	variable, inner := p.open()
	switch {
	case len(inner) == 0:
		return nil
	case p.once:
		return p.step(variable).Give(inner.collect(item, nested))
	case !inner.isOne():
		return nested(p.over, variable, inner)
	}
	e := item(inner[0].item)
	if p.hint != simplify.KeyName && (e == variable || simplify.Dyn(p.over) == p.over && expr.Same(e, expr.Dyn(variable))) {
		return filtered(p.over, variable, inner[0].guard)
	}
	return mapped(p.over, variable, inner[0].guard, e)
}

func mapped(over, variable, test, item expr.Expr) expr.Expr {
	if expr.IsBool(test, true) {
		return simplify.Bind(over, operators.Map, variable, item)
	}
	return simplify.Bind(over, operators.Map, variable, test, item)
}

// Samples returns an item for each place in the loops that yields any. They are good only for their types.
func (s Seq[T]) Samples() []T {
	var samples []T
	for _, p := range s {
		if p.loop == nil {
			samples = append(samples, p.item)
		} else {
			_, inner := p.open()
			samples = append(samples, inner.Samples()...)
		}
	}
	return samples
}

// Fixed returns the items, if their number is known already.
func (s Seq[T]) Fixed() ([]T, bool) {
	if slices.ContainsFunc(s, func(p part[T]) bool { return p.loop != nil || !expr.IsBool(p.guard, true) }) {
		return nil, false
	}
	return s.Samples(), true
}
