package jmespath

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

var collectionFunctions = map[string]function{
	"length":            {takes: takes(sym.String | sym.List | sym.Object), translate: length},
	"contains":          {takes: takes(sym.String|sym.List, sym.AnyKind), translate: contains},
	"keys":              {takes: takes(sym.Object), translate: func(c *call) sym.Value { return c.args[0].Keys() }},
	"values":            {takes: takes(sym.Object), translate: func(c *call) sym.Value { return c.args[0].Values() }},
	"map":               {takes: takes(reference, sym.List), translate: mapItems},
	"max":               {takes: takes(sym.List), translate: extreme("max")},
	"min":               {takes: takes(sym.List), translate: extreme("min")},
	"max_by":            {takes: takes(sym.List, reference), translate: extremeBy("max")},
	"min_by":            {takes: takes(sym.List, reference), translate: extremeBy("min")},
	"sort":              {takes: takes(sym.List), translate: sortItems},
	"sort_by":           {takes: takes(sym.List, reference), translate: sortBy},
	"reverse":           {takes: takes(sym.String | sym.List), translate: reverse},
	"merge":             {takes: takes(sym.Object), variadic: true, translate: merge},
	"not_null":          {takes: takes(sym.AnyKind), variadic: true, translate: notNull},
	"to_array":          {takes: takes(sym.AnyKind), translate: func(c *call) sym.Value { return sym.NewList(c.args[0].Flatten()) }},
	"type":              {takes: takes(sym.AnyKind), translate: typeName},
	"label_match":       {takes: takes(sym.Object, sym.Object), translate: labelMatch},
	"lookup":            {takes: takes(sym.Object|sym.List, sym.String|sym.Number), translate: lookup},
	"items":             {takes: takes(sym.Object|sym.List, sym.String, sym.String), translate: items},
	"object_from_lists": {takes: takes(sym.List, sym.List), translate: objectFromLists},
}

func integer(e expr.Expr) sym.Value { return sym.Of(e, sym.Type{Kinds: sym.Int}) }

func identity(v sym.Value) sym.Value { return v }

func length(c *call) sym.Value {
	return c.args[0].Map(sym.NotNull, func(v sym.Value) sym.Value { return integer(v.Size()) })
}

func contains(c *call) sym.Value {
	return sym.Test(expr.Or(
		c.args[0].When(sym.String, func(text sym.Value) expr.Expr {
			return c.args[1].When(sym.String, func(part sym.Value) expr.Expr { return expr.Method(text.Expr(), "contains", part.Expr()) })
		}),
		c.args[0].Items().Exists(func(item sym.Value) expr.Expr { return sym.Equal(item, c.args[1]) }),
	))
}

func mapItems(c *call) sym.Value {
	items := c.args[0].Items()
	c.needs(items.All(func(item sym.Value) expr.Expr { return logic.Not(c.apply(item).fails) }))
	return sym.NewList(sym.FlatMap(items, func(item sym.Value) sym.Seq[sym.Value] { return sym.One(c.apply(item).Value) }))
}

// allAre tests whether every item has one of the kinds.
func allAre(items sym.Seq[sym.Value], kinds sym.Kind) expr.Expr {
	return items.All(func(item sym.Value) expr.Expr { return item.Is(kinds) })
}

// ordered applies a function to items that are all numbers, or all strings. The function gets the
// way to make them CEL of one type. The result is null for other items.
func ordered(items sym.Seq[sym.Value], f func(kind sym.Kind, key func(sym.Value) expr.Expr) sym.Value) sym.Value {
	kinds, result := sym.NewList(items).ItemType().Kinds, sym.Nil
	if kinds&sym.String != 0 {
		result = f(sym.String, func(v sym.Value) expr.Expr {
			if v.Kinds()&sym.String == 0 {
				return expr.String("")
			}
			return expr.Call("string", v.Only(sym.String).Expr())
		})
	}
	if kinds&sym.Number != 0 {
		numbers := f(sym.Double, asDouble)
		if kinds&sym.String == 0 {
			return numbers
		}
		result = sym.Choose(allAre(items, sym.Number), numbers, result)
	}
	return result
}

// asDouble gives a value that is known to be a number as a CEL double.
func asDouble(v sym.Value) expr.Expr {
	if v.Kinds()&sym.Number == 0 {
		return expr.Double(0)
	}
	return v.Only(sym.Number).Leaf().Double()
}

func canBeOrdered(items sym.Seq[sym.Value]) expr.Expr {
	return expr.Or(allAre(items, sym.Number), allAre(items, sym.String))
}

func reduce(items sym.Seq[sym.Value], method string, key func(sym.Value) expr.Expr) expr.Expr {
	return items.Reduce(key, func(list expr.Expr) expr.Expr { return expr.Method(list, method) })
}

func extreme(method string) func(*call) sym.Value {
	return func(c *call) sym.Value {
		items := c.args[0].Items()
		c.needs(canBeOrdered(items))
		return sym.Choose(items.Any(), ordered(items, func(kind sym.Kind, key func(sym.Value) expr.Expr) sym.Value {
			return sym.Of(reduce(items, method, key), sym.Type{Kinds: kind})
		}), sym.Nil)
	}
}

// keys returns what the reference makes of each item. The interpreter looks at them only if there are several.
func (c *call) keys() (keys sym.Seq[sym.Value], several expr.Expr) {
	items := c.args[0].Items()
	keys = sym.FlatMap(items, func(item sym.Value) sym.Seq[sym.Value] { return sym.One(c.apply(item).orNull()) })
	several = logic.Compare(operators.Greater, items.Count(), expr.Int(1))
	c.needs(expr.Or(logic.Not(several), canBeOrdered(keys)))
	return keys, several
}

func extremeBy(method string) func(*call) sym.Value {
	return func(c *call) sym.Value {
		keys, several := c.keys()
		best := ordered(keys, func(_ sym.Kind, key func(sym.Value) expr.Expr) sym.Value {
			return c.args[0].Items().Filter(func(item sym.Value) expr.Expr {
				return expr.Equal(key(c.apply(item).Value), reduce(keys, method, key))
			}).First(identity)
		})
		return sym.Choose(several, best, c.args[0].Index(0))
	}
}

func sortItems(c *call) sym.Value {
	items := c.args[0].Items()
	c.needs(canBeOrdered(items))
	if kinds := c.args[0].ItemType().Kinds; kinds&(sym.String|sym.Number) == 0 {
		return sym.Tuple()
	}
	return ordered(items, func(_ sym.Kind, key func(sym.Value) expr.Expr) sym.Value { return c.args[0].SortBy(key) })
}

func sortBy(c *call) sym.Value {
	keys, several := c.keys()
	return sym.Choose(several, ordered(keys, func(_ sym.Kind, key func(sym.Value) expr.Expr) sym.Value {
		return c.args[0].SortBy(func(item sym.Value) expr.Expr { return key(c.apply(item).Value) })
	}), c.args[0])
}

func reverse(c *call) sym.Value {
	return c.args[0].Case(sym.List, reversed, func(text sym.Value) sym.Value {
		return sym.Text(expr.Template(`_0.split("").reverse().join()`, text.Expr()), sym.Free)
	})
}

func merge(c *call) sym.Value {
	var entries sym.Seq[sym.Entry]
	for _, object := range c.args {
		kept := entries.Filter(func(e sym.Entry) expr.Expr { return logic.Not(object.Has(e.Key)) })
		entries = slices.Concat(kept, object.Entries())
	}
	return sym.NewObject(entries)
}

func notNull(c *call) sym.Value {
	result := sym.Nil
	for _, arg := range slices.Backward(c.args) {
		result = sym.Choose(arg.Is(sym.NotNull), arg.Only(sym.NotNull), result)
	}
	return result
}

func typeName(c *call) sym.Value {
	name := sym.Const("null")
	for _, t := range []struct {
		kind sym.Kind
		name string
	}{{sym.Object, "object"}, {sym.List, "array"}, {sym.Bool, "boolean"}, {sym.Number, "number"}, {sym.String, "string"}} {
		name = sym.Choose(c.args[0].Is(t.kind), sym.Const(t.name), name)
	}
	return name
}

func labelMatch(c *call) sym.Value {
	return sym.Test(c.args[0].Entries().All(func(label sym.Entry) expr.Expr {
		return expr.And(c.args[1].Has(label.Key), sym.Equal(label.Value, c.args[1].Get(label.Key)))
	}))
}

func isWhole(number sym.Value) expr.Expr {
	if _, constant := number.Constant(); constant || number.Kinds() == sym.Int {
		return expr.Bool(number.Kinds() == sym.Int)
	}
	return expr.Template("double(int(_0)) == _1", number.Expr(), number.Double())
}

func lookup(c *call) sym.Value {
	collection, key := c.args[0], c.args[1]
	c.needs(logic.If(collection.Is(sym.Object), key.Is(sym.String), key.When(sym.Number, isWhole)))
	return key.Case(sym.String, collection.Only(sym.Object).Get, func(index sym.Value) sym.Value { return collection.Only(sym.List).At(index.Int()) })
}

func items(c *call) sym.Value {
	pair := func(key, value sym.Value) sym.Seq[sym.Value] {
		first := sym.One(sym.Entry{Key: c.args[1], Value: key}).If(logic.Not(sym.Equal(c.args[1], c.args[2])))
		return sym.One(sym.NewObject(slices.Concat(first, sym.One(sym.Entry{Key: c.args[2], Value: value}))))
	}
	return sym.NewList(slices.Concat(
		sym.FlatMap(c.args[0].SortedEntries(), func(e sym.Entry) sym.Seq[sym.Value] { return pair(e.Key, e.Value) }),
		sym.Positions(c.args[0], func(i expr.Expr, item sym.Value) sym.Seq[sym.Value] { return pair(integer(i), item) }),
	))
}

func objectFromLists(c *call) sym.Value {
	c.needs(allAre(c.args[0].Items(), sym.Scalar))
	name := func(key sym.Value) sym.Value { return key.Only(sym.Scalar).String().Leaf() }
	return sym.NewObject(sym.Positions(c.args[0], func(i expr.Expr, key sym.Value) sym.Seq[sym.Entry] {
		repeated := sym.Positions(c.args[0], func(j expr.Expr, other sym.Value) sym.Seq[expr.Expr] {
			return sym.One(expr.And(logic.Compare(operators.Greater, j, i), sym.Equal(name(other), name(key))))
		}).Exists(func(test expr.Expr) expr.Expr { return test })
		return sym.One(sym.Entry{Key: name(key), Value: c.args[1].At(i)}).If(logic.Not(repeated))
	}))
}
