package term

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Items returns the items of an array or set. Those of a set are in no order, and may repeat.
func Items(v Value) Values { return slices.Concat(v.Items(), v.Members()) }

// Sequence returns the items of an array, or those of a set in order and each once.
func Sequence(v Value) Values {
	return slices.Concat(v.Items(), symbolic.Spread(v, symbolic.Set, func(set Value) Values {
		members := set.Members()
		if sorted, ok := sortedByConstant(members, symbolic.Identity, true); ok {
			return sorted
		}
		frozen := members.Frozen()
		if frozen.AtMostOne() {
			return members
		}
		if slices.ContainsFunc(frozen.Samples(), holdsSet) {
			return members.If(Unknown(nil, noSets))
		}
		list, t := listOf(frozen)
		return over(sortedOnce(list, t), t).InAnyOrder(over(expr.Method(list, "distinct"), t)).WithRepeats(members)
	}))
}

// Sorted returns the items in Rego's order.
func Sorted(items Values) Values {
	list, t := listOf(items.Frozen())
	return over(sorted(list, t), t).InAnyOrder(items)
}

// listOf returns the CEL list of some items, and their type.
func listOf(items Values) (expr.Expr, symbolic.Type) {
	samples := items.Samples()
	if slices.ContainsFunc(samples, holdsSet) {
		Refuse(nil, IDUnsupported, noSets)
	}
	t := symbolic.NewList(Each(samples...)).ItemType()
	if kinds := t.Kinds; slices.ContainsFunc(samples, func(v Value) bool { return !isPlain(v) }) {
		t = symbolic.Unchecked()
		t.Kinds = kinds
	}
	return symbolic.NewList(items).Expr(), t
}

func over(list expr.Expr, t symbolic.Type) Values { return symbolic.ItemsOf(expr.Dyn(list), "item", t) }

// sorted puts a CEL list in Rego's order.
func sorted(list expr.Expr, t symbolic.Type) expr.Expr {
	if t.Kinds == symbolic.String || t.Kinds == symbolic.Int {
		return expr.Method(list, "sort")
	}
	return byRank(list, t, "_1.transformList(i, rank, i).sortBy(i, _1[i]).map(i, _0[i])")
}

// sortedOnce is sorted for a set. Equal items have one rank, so that only the first is found.
func sortedOnce(list expr.Expr, t symbolic.Type) expr.Expr {
	return byRank(list, t, "_1.transformList(i, rank, i in _1, _0[_1.indexOf(i)])")
}

// byRank applies a template to a list and the ranks of its items. A rank is the number of items that go before.
func byRank(list expr.Expr, t symbolic.Type, template string) expr.Expr {
	all, ranks, item, other := simplify.Variable("all"), simplify.Variable("ranks"), simplify.Variable("item"), simplify.Variable("other")
	rank := func(keys expr.Expr, t symbolic.Type) expr.Expr {
		before := Compare(operators.Less, symbolic.Of(other, t), symbolic.Of(item, t))
		return simplify.Bind(keys, operators.Map, item, expr.Call("size", simplify.Bind(keys, operators.Filter, other, before)))
	}
	var ranked expr.Expr
	if key, keys := sortKey(symbolic.Of(item, t)), simplify.Variable("keys"); t.Kinds&Collection == 0 {
		ranked = rank(all, t)
	} else {
		ranked = simplify.Let(keys, simplify.Bind(all, operators.Map, item, key.Expr()), rank(keys, key.Type()))
	}
	return simplify.Let(all, expr.Dyn(list), simplify.Let(ranks, ranked, expr.Template(template, all, ranks)))
}

// sortKey returns a number or a string that is in the same order as the value, and cheaper to compare than a collection.
func sortKey(v Value) Value {
	return v.Case(Collection, func(c Value) Value { return Of(sortText(c), symbolic.String) }, func(scalar Value) Value {
		return scalar.Case(symbolic.String, func(text Value) Value { return Of(expr.Concat(expr.String("="), text.Expr()), symbolic.String) }, func(other Value) Value {
			return other.Case(symbolic.Number, symbolic.Identity, func(v Value) Value {
				return Of(expr.Template("_0 == null ? -3e300 : _0 == false ? -2e300 : -1e300", expr.Dyn(v.Expr())), symbolic.Double)
			})
		})
	})
}

// Elements returns the items of an array or set, or the values of an object. Unless they are to be
// ordered, they come in any order and may repeat.
func Elements(v Value, ordered bool) Values {
	return symbolic.Spread(v, Collection, func(c Value) Values {
		if c.Kinds() == symbolic.List|symbolic.Object {
			return eitherElements(c, ordered)
		}
		if c.Kinds() == symbolic.Object {
			return symbolic.Map(Pairs(c, ordered), func(e Entry) Value { return e.Value })
		}
		if ordered {
			return Sequence(c)
		}
		return Items(c)
	})
}

// The elements of what is a list or a map, in one loop.
const (
	listOrMap       = "type(_0) == list ? _0 : _0.map(key, _0[key])"
	listOrSortedMap = "type(_0) == list ? _0 : _0.map(key, string(key)).sort().map(key, _0[key])"
)

func eitherElements(c Value, ordered bool) Values {
	loop := func(template string) Values {
		return symbolic.ItemsOf(expr.Template(template, c.Expr()), symbolic.ItemName(c.Expr()), c.Type().ItemType())
	}
	if ordered {
		return loop(listOrSortedMap).InAnyOrder(loop(listOrMap))
	}
	return loop(listOrMap)
}

// AsListOrMap returns the collection whose elements a loop of Elements runs over, if its kind is not known.
func AsListOrMap(over expr.Expr) (expr.Expr, bool) {
	if !expr.IsCall(over, operators.Conditional) {
		return nil, false
	}
	collection := expr.Children(over)[1]
	return collection, expr.Same(over, expr.Template(listOrMap, collection))
}

// Pairs is Elements with the index or key of each. An item of a set is its own key.
func Pairs(v Value, ordered bool) Entries {
	return symbolic.Spread(v, Collection, func(c Value) Entries {
		switch c.Kinds() {
		case symbolic.Set:
			return symbolic.Map(Elements(c, ordered), func(item Value) Entry { return Entry{Key: item, Value: item} })
		case symbolic.Object:
			return objectPairs(c, ordered)
		case symbolic.List:
			return arrayPairs(c)
		}
		return eitherPairs(c, ordered)
	})
}

func arrayPairs(array Value) Entries {
	return symbolic.FlatMap(indexable(array), func(array Value) Entries {
		return symbolic.Positions(array, func(index expr.Expr, item Value) Entries {
			return symbolic.One(Entry{Key: Of(index, symbolic.Int), Value: item})
		})
	})
}

// indexable returns an array as a CEL list, unless the place of each item is known.
func indexable(array Value) Values {
	if _, fixed := array.Items().Fixed(); fixed || array.IsComputed() {
		return Each(array)
	}
	list, t := listOf(array.Items().Frozen())
	return Share(symbolic.Of(expr.Dyn(list), symbolic.ListOf(t)), "items")
}

func objectPairs(object Value, ordered bool) Entries {
	entries := object.Entries()
	if object.IsComputed() {
		pair := func(key expr.Expr) Entries {
			value := expr.Call(operators.Index, object.Expr(), key)
			return symbolic.One(Entry{Key: Of(key, symbolic.String), Value: symbolic.Of(value, object.Type().ItemType())})
		}
		if entries = symbolic.OverKeys(object.Expr(), pair); ordered {
			return symbolic.Over(expr.Template("_0.map(key, string(key)).sort()", object.Expr()), "name", pair).InAnyOrder(entries)
		}
	}
	if sorted, known := sortedByConstant(entries, func(e Entry) Value { return e.Key }, false); known && ordered {
		return sorted
	}
	if !ordered {
		return entries
	}
	return symbolic.FlatMap(Sequence(Keys(object)), func(key Value) Entries { return Under(key, Lookup(object, key)) })
}

func eitherPairs(c Value, ordered bool) Entries {
	loop := func(keys string) Entries {
		all := expr.Template("type(_0) == list ? dyn(_0.transformList(index, item, index)) : dyn("+keys+")", c.Expr())
		return symbolic.Over(all, "at", func(key expr.Expr) Entries {
			value := symbolic.Of(expr.Call(operators.Index, c.Expr(), key), c.Type().ItemType())
			return symbolic.One(Entry{Key: Of(key, symbolic.Int|symbolic.String), Value: value})
		})
	}
	if ordered {
		return loop("_0.map(key, string(key)).sort()").InAnyOrder(loop("_0.map(key, key)"))
	}
	return loop("_0.map(key, key)")
}

// Keys returns the set of an object's keys.
func Keys(object Value) Value { return NewSet(object.Keys().Items()) }

// Table is the payload of a symbolic.Handle that Lookup can read.
type Table interface {
	Lookup(key Value) Values
}

// Lookup returns collection[key].
func Lookup(collection, key Value) Values {
	found := symbolic.Spread(collection, Anything, func(c Value) Values {
		if table, ok := symbolic.Payload[Table](c); ok {
			return table.Lookup(key)
		}
		if c.Kinds() == symbolic.Set {
			return Each(key).If(Among(key, c.Members()))
		}
		if c.Kinds()&symbolic.Object == 0 || c.IsComputed() {
			return lookUpComputed(c, key)
		}
		if name, ok := key.ConstantText(); ok {
			if fields, constant := c.Constant(); constant {
				value, found := fields.(map[string]any)[name]
				return Each(symbolic.Const(value)).If(expr.Bool(found))
			}
		}
		values := symbolic.FlatMap(c.Entries(), func(e Entry) Values { return Each(e.Value).If(Equal(key, e.Key)) })
		if !c.IsCollected() {
			return values
		}
		return Unique(values, "a key of an object")
	})
	return Single(found)
}

// lookUpComputed is Lookup for a leaf that is an array, or that CEL gives.
func lookUpComputed(c, key Value) Values {
	if !IsChoice(key) {
		key = Collapse(key)
	}
	var inObject, inArray Values
	if c.Kinds()&symbolic.Object != 0 {
		inObject = symbolic.Spread(key, symbolic.String, func(key Value) Values {
			// has() is false of a scalar and fails on a list. `in` needs a map.
			fits := c.Is(symbolic.Object)
			if IsConstant(key) {
				fits = Not(c.Is(symbolic.List))
			}
			object := c.Only(symbolic.Object)
			return Each(object.Under(key)).If(simplify.Both(fits, object.Has(key)))
		})
	}
	if key.Kinds()&symbolic.Number != 0 {
		inArray = symbolic.Spread(c, symbolic.List, func(array Value) Values {
			return symbolic.FlatMap(Whole(key), func(index Value) Values { return itemAt(array, index) })
		})
	}
	return slices.Concat(inObject, inArray)
}

func itemAt(array, index Value) Values {
	if items, fixed := array.Items().Fixed(); fixed {
		var found Values
		for i, item := range items {
			found = append(found, Each(item).If(Equal(index, symbolic.Const(int64(i))))...)
		}
		return found
	}
	return symbolic.FlatMap(indexable(array), func(array Value) Values {
		list, i := array.Expr(), index.Expr()
		within := expr.And(simplify.Compare(operators.GreaterEquals, i, expr.Int(0)), simplify.Compare(operators.Greater, expr.Call("size", list), i))
		return Each(symbolic.Of(expr.Call(operators.Index, list, i), array.Type().ItemType())).If(within)
	})
}

// Whole returns a whole number as a CEL int. Any other value gives none.
func Whole(v Value) Values {
	return symbolic.Spread(v, symbolic.Number, func(n Value) Values {
		switch {
		case n.Kinds() == symbolic.Int:
			return Each(n)
		case IsConstant(n):
			return nil
		}
		return Each(Of(expr.Call("int", n.Expr()), symbolic.Int)).If(IsWhole(n.Expr()))
	})
}

// IsWhole tests whether a CEL number is whole, and fits an int.
func IsWhole(number expr.Expr) expr.Expr {
	return expr.Template("_0 > -9e18 && _0 < 9e18 && double(int(_0)) == double(_0)", number)
}

// Count returns the length of a string or collection.
func Count(v Value) Value {
	return v.Case(Anything, func(leaf Value) Value {
		items := leaf.Items()
		switch {
		case leaf.IsComputed() || leaf.Kinds() == symbolic.String:
			return Of(leaf.Size(), symbolic.Int)
		case leaf.Kinds() == symbolic.Object:
			items = Sequence(Keys(leaf))
		case leaf.Kinds() == symbolic.Set:
			items = Sequence(leaf)
		}
		return symbolic.CountOf(items.Count(), Elements(leaf, false).Any())
	}, nil)
}
