package symbolic

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// Entry is a key of an object, which is a string, and its value.
type Entry struct{ Key, Value Value }

// Member returns one entry, with a constant key.
func Member(key string, value Value) Seq[Entry] { return One(Entry{Const(key), value}) }

// NewObject returns the object with some entries, whose keys must differ.
func NewObject(entries Seq[Entry]) Value { return Value{entries: &entries, typ: Type{Kinds: Object}} }

// CollectedObject is NewObject for entries whose keys may repeat.
func CollectedObject(entries Seq[Entry]) Value {
	v := NewObject(entries)
	v.collected = true
	return v
}

// IsCollected reports whether CollectedObject made the value.
func (v Value) IsCollected() bool { return v.collected }

type record struct {
	name   string
	lookUp func(key string) (Value, expr.Expr)
	// payload is set by Handle.
	payload any
}

// Handle returns an object that only its maker can read, by way of the payload.
func Handle[T any](name string, payload T) Value {
	refuse := func(string) (Value, expr.Expr) {
		Refuse("unsupported-variable", "%s cannot be read in this way", name)
		return Nil, expr.False
	}
	return Value{record: &record{name: name, lookUp: refuse, payload: payload}, typ: Type{Kinds: Object}}
}

// Payload returns what a Handle was made with, if that is of the type.
func Payload[T any](v Value) (payload T, ok bool) {
	if v.record != nil {
		payload, ok = v.record.payload.(T)
	}
	return payload, ok
}

// Record returns an object that can only be read by constant keys. The function gives the value
// under a key, and a test for whether it is there.
func Record(name string, lookUp func(key string) (value Value, present expr.Expr)) Value {
	return Value{record: &record{name: name, lookUp: lookUp}, typ: Type{Kinds: Object}}
}

// Entries returns the entries of the value, in no certain order. It has none unless it is an object.
func (v Value) Entries() Seq[Entry] {
	return Spread(v, Object, func(object Value) Seq[Entry] {
		switch {
		case object.record != nil:
			Refuse("unsupported-variable", "%s can only be read field by field", object.record.name)
		case object.entries != nil:
			return *object.entries
		case object.cel != nil:
			value := object.typ.ItemType()
			value.mixed = true
			return Over(object.cel, simplify.KeyName, func(key expr.Expr) Seq[Entry] {
				return One(Entry{Text(key, object.typ.Keys), Of(expr.Call(operators.Index, object.cel, key), value)})
			})
		}
		fields := (*object.constant).(map[string]any)
		return FromSlice(slices.Sorted(maps.Keys(fields)), func(key string) Entry { return Entry{Const(key), Const(fields[key])} })
	})
}

// Field returns the value under a constant key, or null if there is none.
func (v Value) Field(key string) Value { return v.Get(Const(key)) }

// Get returns the value under a key, which is a leaf and a string. It is null if there is none.
func (v Value) Get(key Value) Value {
	return walk(v, func(leaf Value) Value {
		value, present := leaf.lookUp(key)
		return Choose(present, value, Nil)
	}, Choose)
}

// Has tests whether the value is an object with the key.
func (v Value) Has(key Value) expr.Expr {
	return walk(v, func(leaf Value) expr.Expr {
		_, present := leaf.lookUp(key)
		return present
	}, simplify.If)
}

// Lacks tests whether the value is an object without the key.
func (v Value) Lacks(key Value) expr.Expr {
	return walk(v, func(leaf Value) expr.Expr {
		if leaf.typ.isOpaque() {
			return simplify.Not(leaf.Has(key))
		}
		return expr.And(leaf.Is(Object), simplify.Not(leaf.Only(Object).Has(key)))
	}, simplify.If)
}

// lookUp returns the value under a key of a leaf, and the test for whether that is there.
func (v Value) lookUp(key Value) (Value, expr.Expr) {
	name, constant := key.ConstantText()
	switch {
	case v.typ.Kinds&Object == 0:
		return Nil, expr.False
	case v.record != nil && constant:
		return v.record.lookUp(name)
	case v.constant != nil && !constant:
		return Of(v.Dyn(), Type{Kinds: Object, Item: func() Type { return v.Values().typ.ItemType() }}).lookUp(key)
	case v.cel == nil:
		found := v.Entries().Filter(func(e Entry) expr.Expr { return Equal(e.Key, key) })
		kinds := typeOfItems(valuesOf(found)).Kinds
		return found.First(func(e Entry) Value { return e.Value }).Only(kinds), found.Any()
	case !constant:
		present := expr.And(v.hasKind(Object), expr.Call(operators.In, key.Expr(), v.cel))
		return Of(expr.Call(operators.Index, v.cel, key.Expr()), v.typ.ItemType()), present
	}
	t, presence := v.typ.FieldType(name)
	value := Of(expr.Select(v.cel, name), t)
	switch {
	case presence == Never:
		return Nil, expr.False
	case presence == Always:
		return value, v.hasKind(Object)
	case v.typ.Kinds&List != 0 && !v.typ.isOpaque():
		// has() is false of null and of a scalar, and fails only on a list.
		return value, expr.And(simplify.Not(v.hasKind(List)), expr.Has(v.cel, name))
	}
	return value, expr.Has(v.cel, name)
}

// Keys returns the list of an object's keys.
func (v Value) Keys() Value {
	return NewList(Map(v.Entries(), func(e Entry) Value { return e.Key }))
}

// Values returns the list of an object's values.
func (v Value) Values() Value { return NewList(valuesOf(v.Entries())) }

func valuesOf(entries Seq[Entry]) Seq[Value] {
	return Map(entries, func(e Entry) Value { return e.Value })
}

// SortedEntries is Entries in the order of the keys.
func (v Value) SortedEntries() Seq[Entry] {
	return Spread(v, Object, func(object Value) Seq[Entry] {
		if object.constant != nil {
			return object.Entries()
		}
		kinds := object.Values().typ.ItemType().Kinds
		keys := expr.Template("dyn(_0.sortBy(name, string(name)))", object.Keys().Expr())
		sorted := Over(keys, "name", func(name expr.Expr) Seq[Entry] {
			key := Text(name, object.Keys().typ.ItemType().Format)
			value, _ := object.lookUp(key)
			return One(Entry{key, value.Only(kinds)})
		})
		sorted[0].anyOrder = new(object.Entries())
		return sorted
	})
}

func equalObjects(x, y Value) expr.Expr {
	return expr.And(simplify.Compare(operators.Equals, x.Size(), y.Size()), x.Entries().All(func(mine Entry) expr.Expr {
		if y.entries != nil {
			return y.Entries().Exists(func(theirs Entry) expr.Expr {
				return expr.And(Equal(mine.Key, theirs.Key), Equal(mine.Value, theirs.Value))
			})
		}
		value, present := y.lookUp(mine.Key.Leaf())
		return expr.And(present, Equal(mine.Value, value))
	}))
}

// objectExpr builds a CEL map. Only a literal can do that before Kubernetes 1.33.
func objectExpr(entries Seq[Entry]) expr.Expr {
	var fields []expr.Entry
	for _, p := range entries {
		key, constant := p.item.Key.ConstantText()
		if !constant || slices.ContainsFunc(fields, func(e expr.Entry) bool { return expr.Same(e.Key, expr.String(key)) }) {
			pairs := entries.list(func(e Entry) expr.Expr { return expr.List(e.Key.Dyn(), e.Value.Dyn()) })
			return expr.Template("dyn(_0).transformMapEntry(index, pair, {pair[0]: pair[1]})", pairs)
		}
		field := expr.Entry{Key: expr.String(key), Value: p.item.Value.Dyn()}
		if !expr.IsBool(p.guard, true) {
			field.Value, field.Optional = expr.Template("_0 ? optional.of(_1) : optional.none()", p.guard, field.Value), true
		}
		fields = append(fields, field)
	}
	return Bounded(expr.Map(fields...))
}

// Under is Get for use where the key is known to be there.
func (v Value) Under(key Value) Value {
	return walk(v.Only(Object), func(leaf Value) Value {
		value, _ := leaf.lookUp(key)
		return value
	}, Choose)
}
