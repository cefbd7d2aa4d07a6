package symbolic

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// Let returns the items that a body makes of one value. The value gets a name only where it would
// otherwise be spelt out often, and is not computed where nothing reads it.
func Let[T any](value expr.Expr, hint string, body func(variable expr.Expr) Seq[T]) Seq[T] {
	s := Over(expr.List(value), hint, body)
	s[0].filled, s[0].once = true, true
	return s
}

type failure struct{ when, raise expr.Expr }

// Failing returns the items, but makes whatever reads them fail where a test is true. Unlike an
// error in a guard, that is not absorbed by a later test.
func (s Seq[T]) Failing(when expr.Expr, reason string) Seq[T] {
	if expr.IsBool(when, false) {
		return s
	}
	strict := Let(expr.True, "value", func(expr.Expr) Seq[T] { return s })
	strict[0].failure = &failure{when, expr.Call(operators.Index, expr.Dyn(expr.Map()), expr.String(reason))}
	return strict
}

// FirstOf returns the items that a body makes of the first of some items, if there is one.
func FirstOf[T, U any](s Seq[T], item func(T) expr.Expr, body func(variable expr.Expr) Seq[U]) Seq[U] {
	// [?list[?0]] is shorter, but cel-go's check of literals panics on it where the list is dyn.
	first := Over(expr.Template("[dyn(_0)].map(found, size(found) > 0, found[0])", s.leading(item)), "result", body)
	first[0].turns = s.Any()
	return first
}

// leading returns a CEL list that starts with the first item, and may lack later ones.
func (s Seq[T]) leading(item func(T) expr.Expr) expr.Expr {
	return s.collect(item, func(over, variable expr.Expr, inner Seq[T]) expr.Expr {
		return expr.Template("_0.filter(found, size(found) > 0)[?0].orValue([])", mapped(over, variable, expr.True, inner.leading(item)))
	})
}

// InAnyOrder offers the items of a single loop in a cheaper way, to readers to whom order does not matter.
func (s Seq[T]) InAnyOrder(items Seq[T]) Seq[T] {
	s[0].anyOrder = &items
	return s
}

// WithRepeats is InAnyOrder for readers to whom it does not matter either how often an item comes.
func (s Seq[T]) WithRepeats(items Seq[T]) Seq[T] {
	s[0].repeating = &items
	return s
}

// Frozen runs the bodies of the loops now, and once, where each reader would run them again. The
// result may be read many times, but not inside its own loops, and not by First or Last.
func (s Seq[T]) Frozen() Seq[T] {
	frozen := slices.Clone(s)
	for i, p := range frozen {
		if p.loop != nil {
			variable, inner := p.open()
			inner = inner.Frozen()
			frozen[i].loop = new(*p.loop)
			frozen[i].variable, frozen[i].body = variable, func(expr.Expr) Seq[T] { return inner }
		}
	}
	return frozen
}

// Guarded is an item that is there where a test is true.
type Guarded[T any] struct {
	Test expr.Expr
	Item T
}

// Guarded returns the items with their tests, if no loop finds any.
func (s Seq[T]) Guarded() ([]Guarded[T], bool) {
	items := make([]Guarded[T], len(s))
	for i, p := range s {
		if p.loop != nil {
			return nil, false
		}
		items[i] = Guarded[T]{p.guard, p.item}
	}
	return items, true
}

// AtMostOne reports whether the form of the loops shows that there are never two items.
func (s Seq[T]) AtMostOne() bool {
	if len(s) != 1 || s[0].loop == nil {
		return len(s) <= 1
	}
	_, inner := s[0].open()
	return (s[0].once || s[0].turns != nil) && inner.AtMostOne()
}

// Step is a test or a loop on the way to an item.
type Step struct {
	// Test is nil for a loop.
	Test           expr.Expr
	Over, Variable expr.Expr
	header
}

// Path is one way through the loops to an item.
type Path[T any] struct {
	Steps []Step
	Item  T
}

// Paths returns every way to an item, for a reader to whom neither order nor number matters.
func (s Seq[T]) Paths() []Path[T] {
	var paths []Path[T]
	for _, p := range s {
		steps, inner := []Step{{Test: p.guard}}, []Path[T]{{Item: p.item}}
		if cheap := p.cheapest(); cheap != nil {
			inner = cheap.Paths()
		} else if p.loop != nil {
			variable, body := p.open()
			steps, inner = append(steps, p.step(variable)), body.Paths()
		}
		for _, path := range inner {
			paths = append(paths, Path[T]{pinned(slices.Concat(steps, path.Steps)), path.Item})
		}
		if len(paths) > mostParts {
			TooLarge()
		}
	}
	return paths
}

// pinned looks a key up, where a loop goes through the keys of a map and a later test lets only that one pass.
func pinned(steps []Step) []Step {
	for i, loop := range steps {
		for _, later := range steps[i+1:] {
			if key, ok := loop.onlyKey(later.Test); ok && key.AsLiteral() != nil {
				named := Step{Over: expr.List(key), Variable: loop.Variable, header: header{filled: true, once: true}}
				return slices.Concat(steps[:i], []Step{{Test: loop.has(key)}, named}, steps[i+1:])
			}
		}
	}
	return steps
}

// onlyKey returns the one key that passes a test, if the step is a loop through the keys of a map.
// That is a constant, or the variable of another such loop.
func (s Step) onlyKey(test expr.Expr) (expr.Expr, bool) {
	if test == nil || !s.keys {
		return nil, false
	}
	for _, term := range expr.Terms(operators.LogicalAnd, test) {
		if !expr.IsCall(term, operators.Equals) {
			continue
		}
		sides := expr.Children(term)
		for i, key := range sides {
			_, constant := expr.AsString(key)
			isOtherKey := strings.HasPrefix(key.AsIdent(), simplify.KeyName+"#") && key.AsIdent() != s.Variable.AsIdent()
			if (constant || isOtherKey) && expr.Same(sides[1-i], s.Variable) {
				return key, true
			}
		}
	}
	return nil, false
}

// has tests for a key in the map that the step runs over.
func (s Step) has(key expr.Expr) expr.Expr {
	if name, constant := expr.AsString(key); constant {
		return expr.Has(s.Over, name)
	}
	return expr.Call(operators.In, key, s.Over)
}

// OverKeys is Over for the keys of a map, which are strings. A reader that wants one key looks it up.
func OverKeys[T any](over expr.Expr, body func(key expr.Expr) Seq[T]) Seq[T] {
	s := Over(over, simplify.KeyName, body)
	s[0].keys = true
	return s
}

// Repeats reports whether the step is a loop that may turn more than once.
func (s Step) Repeats() bool { return s.Test == nil && !s.once && s.turns == nil }

// Binds reports whether what stands after the step can read its variable.
func (s Step) Binds() bool { return s.Test == nil && s.failure == nil }

// Exists completes a test that stands after the step.
func (s Step) Exists(test expr.Expr) expr.Expr {
	switch {
	case s.Test != nil:
		return simplify.Both(s.Test, test)
	case s.failure != nil:
		return expr.If(s.failure.when, expr.Call("bool", s.failure.raise), test)
	case s.once:
		return s.bindOnce(test)
	case s.filled && !expr.Reads(test, s.Variable.AsIdent()):
		return test
	case s.turns != nil && !expr.Reads(test, s.Variable.AsIdent()):
		return expr.And(s.turns, test)
	}
	if key, ok := s.onlyKey(test); ok {
		rest := slices.DeleteFunc(expr.Terms(operators.LogicalAnd, withKey(test, s.Variable, key)), func(term expr.Expr) bool {
			return expr.Same(term, expr.Equal(key, key))
		})
		return expr.And(s.has(key), expr.And(rest...))
	}
	return simplify.Bind(s.Over, operators.Exists, s.Variable, test)
}

// withKey puts a value in place of a variable, and spells x["k"] as x.k.
func withKey(e, variable, value expr.Expr) expr.Expr {
	var dotted func(expr.Expr) expr.Expr
	dotted = func(e expr.Expr) expr.Expr {
		e = expr.MapChildren(e, dotted)
		if operand, access, ok := expr.AsAccess(e); ok && expr.IsCall(e, operators.Index) {
			return expr.Select(operand, access.Key)
		}
		return e
	}
	if e = expr.Substitute(e, map[string]expr.Expr{variable.AsIdent(): value}); value.AsLiteral() != nil {
		return dotted(e)
	}
	return e
}

// bindOnce leaves the first terms of a test outside the binding, while they do not need it.
func (s Step) bindOnce(test expr.Expr) expr.Expr {
	if inlined := s.inline(test); inlined != nil {
		return inlined
	}
	terms := expr.Terms(operators.LogicalAnd, test)
	first := slices.IndexFunc(terms, func(term expr.Expr) bool { return expr.Reads(term, s.Variable.AsIdent()) })
	return expr.And(expr.And(terms[:first]...), simplify.Bind(s.Over, operators.Exists, s.Variable, expr.And(terms[first:]...)))
}

// Give completes a value that stands after a step that does not repeat, for use where the step is passed.
func (s Step) Give(value expr.Expr) expr.Expr {
	if s.failure != nil {
		return expr.If(s.failure.when, s.failure.raise, value)
	}
	if s.Test != nil {
		return value
	}
	if inlined := s.inline(value); inlined != nil {
		return inlined
	}
	return expr.Call(operators.Index, mapped(s.Over, s.Variable, expr.True, value), expr.Int(0))
}

// inline spells out the variable's value wherever the body reads it. It returns nil if that is too often.
func (s Step) inline(body expr.Expr) expr.Expr {
	switch uses := expr.Count(Bounded(body), s.Variable); {
	case uses == 0:
		return body
	case !s.once || (uses-1)*(Bounded(s.Over).Size()-2) > mostRepeatedNodes:
		return nil
	}
	return withKey(body, s.Variable, expr.Children(s.Over)[0])
}
