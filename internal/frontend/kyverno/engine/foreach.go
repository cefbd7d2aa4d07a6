package engine

import (
	"strconv"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Element is one turn of a foreach.
type Element struct {
	Scope
	// Entered is what the preconditions of the loop make of the element.
	Entered condition.Result
	// NotAMap tests for the error of elementScope: true on what is no map.
	NotAMap expr.Expr
}

// List returns the items of a foreach, and a test for whether there are any to read, given some assumptions.
// A list that is an error has none, and what is no list is its own.
func (s Scope) List(at fieldpath.Path, loop Loop, assumptions ...expr.Expr) (items symbolic.Seq[symbolic.Value], works expr.Expr) {
	found := s.query(at, loop)
	return found.Only(symbolic.NotNull).Flatten(), simplify.Simplify(expr.And(simplify.Not(found.Fails), found.Is(symbolic.NotNull)), assumptions...)
}

func (s Scope) query(at fieldpath.Path, loop Loop) jmespath.Result {
	return symbolic.At(at.Key("list"), func() jmespath.Result { return s.Variables().Query(loop.List) })
}

// Elements returns the elements of one foreach. Only if indexed is set can elementIndex be read.
func (s Scope) Elements(at fieldpath.Path, loop Loop, indexed bool) symbolic.Seq[Element] {
	items, works := s.List(at, loop)
	element := func(item, index symbolic.Value) symbolic.Seq[Element] {
		present := item.Is(symbolic.NotNull)
		if expr.IsBool(present, false) {
			return nil
		}
		return symbolic.One(s.element(at, loop, item.Only(symbolic.NotNull), index)).If(present)
	}
	if indexed {
		return symbolic.Positions(symbolic.NewList(items), func(i expr.Expr, item symbolic.Value) symbolic.Seq[Element] {
			return element(item, symbolic.Of(i, symbolic.Type{Kinds: symbolic.Int}))
		}).If(works)
	}
	return symbolic.FlatMap(items, func(item symbolic.Value) symbolic.Seq[Element] { return element(item, symbolic.Nil) }).If(works)
}

// ListFails tests whether the list of a foreach is an error other than an absent key.
func (s Scope) ListFails(at fieldpath.Path, loop Loop) expr.Expr {
	found := s.query(at, loop)
	return simplify.Simplify(expr.And(found.Fails, simplify.Not(found.Missing)))
}

func (s Scope) element(at fieldpath.Path, loop Loop, item, index symbolic.Value) Element {
	e := Element{NotAMap: expr.False}
	for _, suffix := range []string{"", strconv.Itoa(s.Depth)} {
		s = s.With("element"+suffix, item).With("elementIndex"+suffix, index)
	}
	if s.Depth++; s.Depth > deepestLoop {
		symbolic.RefuseAt(at, "too-complex", "foreach may be at most %d levels deep", deepestLoop)
	}
	if loop.ElementScope == nil || *loop.ElementScope {
		s.Item = symbolic.Choose(item.Is(symbolic.Object), item.Only(symbolic.Object), s.Item)
		e.NotAMap = expr.And(expr.Bool(loop.ElementScope != nil), simplify.Not(item.Is(symbolic.Object)))
	}
	e.Scope = s.WithContext(at.Key("context"), loop.Context)
	e.Entered = condition.Translate(e.Variables(), at.Key("preconditions"), loop.Preconditions)
	return e
}

// deepestLoop bounds the work, which is multiplied by each level.
const deepestLoop = 5
