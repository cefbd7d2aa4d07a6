// Package term gives symbolic values the meaning that Rego gives its terms: how they are compared,
// indexed, gone through and printed.
//
// What may be undefined is a sequence, which has no item where it is.
package term

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

type (
	// Value is a term whose value may be known only once there is a request.
	Value = symbolic.Value
	// Values are the values that a term takes: none if it is undefined.
	Values = symbolic.Seq[Value]
	// Entry is a key of a collection, and the value under it.
	Entry = symbolic.Entry
	// Entries are the entries of a collection.
	Entries = symbolic.Seq[Entry]
)

// Sets of kinds.
const (
	Anything   = symbolic.AnyKind | symbolic.Set
	Collection = symbolic.List | symbolic.Object | symbolic.Set
)

// Of returns the value of a CEL expression that has one of the kinds, and whose parts may be anything.
func Of(e expr.Expr, kinds symbolic.Kind) Value {
	t := symbolic.Unchecked()
	t.Kinds = kinds
	return symbolic.Of(e, t)
}

// Each returns the values as a sequence.
func Each(values ...Value) Values { return symbolic.FromSlice(values, symbolic.Identity) }

// Under returns an entry with the key for each of some values.
func Under(key Value, values Values) Entries {
	return symbolic.Map(values, func(v Value) Entry { return Entry{Key: key, Value: v} })
}

// FromAST returns the value of a term without variables.
func FromAST(value ast.Value) Value {
	switch value := value.(type) {
	case ast.Boolean:
		return symbolic.Const(bool(value))
	case ast.String:
		return symbolic.Const(string(value))
	case ast.Number:
		if whole, ok := value.Int64(); ok {
			return symbolic.Const(whole)
		}
		number, _ := strconv.ParseFloat(string(value), 64) // Out of range, it is an infinity.
		return symbolic.Const(max(-math.MaxFloat64, min(number, math.MaxFloat64)))
	case *ast.Array:
		items := make([]Value, value.Len())
		for i := range items {
			items[i] = FromAST(value.Elem(i).Value)
		}
		return symbolic.Tuple(items...)
	case ast.Set:
		return NewSet(symbolic.FromSlice(value.Slice(), func(item *ast.Term) Value { return FromAST(item.Value) }))
	case ast.Object:
		return NewObject(symbolic.FromSlice(value.Keys(), func(key *ast.Term) Entry {
			return Entry{Key: FromAST(key.Value), Value: FromAST(value.Get(key).Value)}
		}))
	}
	return symbolic.Nil
}

// Constant returns the value as a term, if all of it is known already.
func Constant(v Value) (ast.Value, bool) {
	if value, ok := v.Constant(); ok {
		if number, isDouble := value.(float64); isDouble && number == math.Trunc(number) {
			value = json.Number(strconv.FormatFloat(number, 'f', -1, 64))
		}
		converted, err := ast.InterfaceToValue(value)
		return converted, err == nil
	}
	if !isDescribed(v) {
		return nil, false
	}
	if v.Kinds() == symbolic.Object {
		return constantObject(v)
	}
	items, ok := Items(v).Fixed()
	terms := make([]*ast.Term, len(items))
	for i := 0; ok && i < len(items); i++ {
		var item ast.Value
		item, ok = Constant(items[i])
		terms[i] = ast.NewTerm(item)
	}
	switch {
	case !ok:
		return nil, false
	case v.Kinds() == symbolic.Set:
		return ast.NewSet(terms...), true
	}
	return ast.NewArray(terms...), true
}

func constantObject(v Value) (ast.Value, bool) {
	entries, ok := v.Entries().Fixed()
	object := ast.NewObject()
	for _, entry := range entries {
		key, keyKnown := Constant(entry.Key)
		value, known := Constant(entry.Value)
		if !keyKnown || !known {
			return nil, false
		}
		object.Insert(ast.NewTerm(key), ast.NewTerm(value))
	}
	return object, ok
}

// IsConstant reports whether all of the value is known already.
func IsConstant(v Value) bool {
	if _, ok := v.Constant(); ok {
		return true
	}
	_, ok := Constant(v)
	return ok
}

// isDescribed reports whether the value is a collection that is known by how to go through it.
func isDescribed(v Value) bool {
	_, constant := v.Constant()
	_, handle := symbolic.Payload[any](v)
	return v.IsLeaf() && !v.IsComputed() && !constant && !handle
}

// NewArray returns the array of some items.
func NewArray(items Values) Value {
	if fixed, ok := items.Fixed(); ok {
		return symbolic.Tuple(fixed...)
	}
	return symbolic.NewList(items)
}

// NewSet returns the set of some items.
func NewSet(items Values) Value {
	sorted, _ := sortedByConstant(items, symbolic.Identity, true)
	return symbolic.NewSet(sorted)
}

// Collect returns the object that a comprehension or rules make. To read a key that they give two values is an error.
func Collect(entries Entries) Value {
	if sorted, known := sortedByConstant(entries, func(e Entry) Value { return e.Key }, true); known && len(sorted) == len(entries) {
		return NewObject(entries)
	}
	return symbolic.CollectedObject(entries)
}

// NewObject returns the object with some entries. Of two with one constant key, the first counts.
func NewObject(entries Entries) Value {
	entries, _ = sortedByConstant(entries, func(e Entry) Value { return e.Key }, false)
	fixed, ok := entries.Fixed()
	fields := map[string]any{}
	for _, entry := range fixed {
		key, isText := entry.Key.ConstantText()
		value, known := entry.Value.Constant()
		fields[key], ok = value, ok && isText && known
	}
	if ok {
		return symbolic.Const(fields)
	}
	return symbolic.NewObject(entries)
}

// sortedByConstant puts items in order, each key once, if their keys are known already. Otherwise
// it returns them as they are. With alike, items are equal if their keys are.
func sortedByConstant[T any](items symbolic.Seq[T], key func(T) Value, alike bool) (symbolic.Seq[T], bool) {
	type keyed struct {
		symbolic.Guarded[T]
		key ast.Value
	}
	guarded, ok := items.Guarded()
	all := make([]keyed, len(guarded))
	for i := 0; ok && i < len(all); i++ {
		all[i].Guarded = guarded[i]
		all[i].key, ok = Constant(key(guarded[i].Item))
	}
	if !ok {
		return items, false
	}
	slices.SortStableFunc(all, func(a, b keyed) int { return a.key.Compare(b.key) })
	var sorted symbolic.Seq[T]
	before := expr.False
	for i, item := range all {
		last := i+1 == len(all) || all[i+1].key.Compare(item.key) != 0
		if !alike {
			sorted = append(sorted, symbolic.One(item.Item).If(expr.And(Not(before), item.Test))...)
		} else if last {
			sorted = append(sorted, symbolic.One(item.Item).If(expr.Or(before, item.Test))...)
		}
		if before = expr.Or(before, item.Test); last {
			before = expr.False
		}
	}
	return sorted, true
}
