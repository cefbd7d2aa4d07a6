package jmespath

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

var collectionFunctions = map[string]function{
	"length":            {takes: takes(symbolic.String | symbolic.List | symbolic.Object), translate: length},
	"contains":          {takes: takes(symbolic.String|symbolic.List, symbolic.AnyKind), translate: contains},
	"keys":              {takes: takes(symbolic.Object), translate: func(c *call) symbolic.Value { return c.args[0].Keys() }},
	"values":            {takes: takes(symbolic.Object), translate: func(c *call) symbolic.Value { return c.args[0].Values() }},
	"map":               {takes: takes(reference, symbolic.List), translate: mapItems},
	"max":               {takes: takes(symbolic.List), translate: extreme("max")},
	"min":               {takes: takes(symbolic.List), translate: extreme("min")},
	"max_by":            {takes: takes(symbolic.List, reference), translate: extremeBy("max")},
	"min_by":            {takes: takes(symbolic.List, reference), translate: extremeBy("min")},
	"sort":              {takes: takes(symbolic.List), translate: sortItems},
	"sort_by":           {takes: takes(symbolic.List, reference), translate: sortBy},
	"reverse":           {takes: takes(symbolic.String | symbolic.List), translate: reverse},
	"merge":             {takes: takes(symbolic.Object), variadic: true, translate: merge},
	"not_null":          {takes: takes(symbolic.AnyKind), variadic: true, translate: notNull},
	"to_array":          {takes: takes(symbolic.AnyKind), translate: func(c *call) symbolic.Value { return symbolic.NewList(c.args[0].Flatten()) }},
	"type":              {takes: takes(symbolic.AnyKind), translate: typeName},
	"label_match":       {takes: takes(symbolic.Object, symbolic.Object), translate: labelMatch},
	"lookup":            {takes: takes(symbolic.Object|symbolic.List, symbolic.String|symbolic.Number), translate: lookup},
	"items":             {takes: takes(symbolic.Object|symbolic.List, symbolic.String, symbolic.String), translate: items},
	"object_from_lists": {takes: takes(symbolic.List, symbolic.List), translate: objectFromLists},
}

func integer(e expr.Expr) symbolic.Value { return symbolic.Of(e, symbolic.Type{Kinds: symbolic.Int}) }

func length(c *call) symbolic.Value {
	return c.args[0].Map(symbolic.NotNull, func(v symbolic.Value) symbolic.Value { return integer(v.Size()) })
}

func contains(c *call) symbolic.Value {
	return symbolic.Test(expr.Or(
		symbolic.WhenBoth(c.args[0], str, c.args[1], str, func(text, part symbolic.Value) expr.Expr { return expr.Method(text.Expr(), "contains", part.Expr()) }),
		c.args[0].Items().Exists(func(item symbolic.Value) expr.Expr { return symbolic.Equal(item, c.args[1]) }),
	))
}

func mapItems(c *call) symbolic.Value {
	items := c.args[0].Items()
	c.needs(items.All(func(item symbolic.Value) expr.Expr { return simplify.Not(c.apply(item).fails) }))
	return symbolic.NewList(symbolic.Map(items, func(item symbolic.Value) symbolic.Value { return c.apply(item).Value }))
}

// allAre tests whether every item has one of the kinds.
func allAre(items symbolic.Seq[symbolic.Value], kinds symbolic.Kind) expr.Expr {
	return items.All(func(item symbolic.Value) expr.Expr { return item.Is(kinds) })
}

// ordered applies a function to items that are all numbers, or all strings. The function gets the
// way to make them CEL of one type. The result is null for other items.
func ordered(items symbolic.Seq[symbolic.Value], f func(kind symbolic.Kind, key func(symbolic.Value) expr.Expr) symbolic.Value) symbolic.Value {
	kinds, result := symbolic.NewList(items).ItemType().Kinds, symbolic.Nil
	if kinds&symbolic.String != 0 {
		result = f(symbolic.String, asString)
	}
	if kinds&symbolic.Number != 0 {
		numbers := f(symbolic.Double, asDouble)
		if kinds&symbolic.String == 0 {
			return numbers
		}
		result = symbolic.Choose(allAre(items, symbolic.Number), numbers, result)
	}
	return result
}

// asString gives a value that is known to be a string as a CEL string.
func asString(v symbolic.Value) expr.Expr {
	if v.Kinds()&symbolic.String == 0 {
		return expr.String("")
	}
	return expr.Call("string", v.Only(symbolic.String).Expr())
}

// asDouble gives a value that is known to be a number as a CEL double.
func asDouble(v symbolic.Value) expr.Expr {
	if v.Kinds()&symbolic.Number == 0 {
		return expr.Double(0)
	}
	return v.Only(symbolic.Number).Leaf().Double()
}

func canBeOrdered(items symbolic.Seq[symbolic.Value]) expr.Expr {
	return expr.Or(allAre(items, symbolic.Number), allAre(items, symbolic.String))
}

func reduce(items symbolic.Seq[symbolic.Value], method string, key func(symbolic.Value) expr.Expr) expr.Expr {
	return items.Reduce(key, func(list expr.Expr) expr.Expr { return expr.Method(list, method) })
}

func extreme(method string) func(*call) symbolic.Value {
	return func(c *call) symbolic.Value {
		items := c.args[0].Items()
		c.needs(canBeOrdered(items))
		return symbolic.Choose(items.Any(), ordered(items, func(kind symbolic.Kind, key func(symbolic.Value) expr.Expr) symbolic.Value {
			return symbolic.Of(reduce(items, method, key), symbolic.Type{Kinds: kind})
		}), symbolic.Nil)
	}
}

// keys returns what the reference makes of each item. The interpreter looks at them only if there are several.
func (c *call) keys() (keys symbolic.Seq[symbolic.Value], several expr.Expr) {
	items := c.args[0].Items()
	keys = symbolic.Map(items, func(item symbolic.Value) symbolic.Value { return c.apply(item).orNull() })
	several = simplify.Compare(operators.Greater, items.Count(), expr.Int(1))
	c.needs(expr.Or(simplify.Not(several), canBeOrdered(keys)))
	return keys, several
}

func extremeBy(method string) func(*call) symbolic.Value {
	return func(c *call) symbolic.Value {
		keys, several := c.keys()
		best := ordered(keys, func(_ symbolic.Kind, key func(symbolic.Value) expr.Expr) symbolic.Value {
			return c.args[0].Items().Filter(func(item symbolic.Value) expr.Expr {
				return expr.Equal(key(c.apply(item).Value), reduce(keys, method, key))
			}).First(symbolic.Identity)
		})
		return symbolic.Choose(several, best, c.args[0].Index(0))
	}
}

func sortItems(c *call) symbolic.Value {
	items := c.args[0].Items()
	c.needs(canBeOrdered(items))
	if kinds := c.args[0].ItemType().Kinds; kinds&(symbolic.String|symbolic.Number) == 0 {
		return symbolic.Tuple()
	}
	return ordered(items, func(_ symbolic.Kind, key func(symbolic.Value) expr.Expr) symbolic.Value { return c.args[0].SortBy(key) })
}

func sortBy(c *call) symbolic.Value {
	keys, several := c.keys()
	return symbolic.Choose(several, ordered(keys, func(_ symbolic.Kind, key func(symbolic.Value) expr.Expr) symbolic.Value {
		return c.args[0].SortBy(func(item symbolic.Value) expr.Expr { return key(c.apply(item).Value) })
	}), c.args[0])
}

func reverse(c *call) symbolic.Value {
	return c.args[0].Case(symbolic.List, reversed, func(text symbolic.Value) symbolic.Value {
		return symbolic.Text(expr.Template(`_0.split("").reverse().join()`, text.Expr()), symbolic.Free)
	})
}

func merge(c *call) symbolic.Value {
	var entries symbolic.Seq[symbolic.Entry]
	for _, object := range c.args {
		kept := entries.Filter(func(e symbolic.Entry) expr.Expr { return simplify.Not(object.Has(e.Key)) })
		entries = slices.Concat(kept, object.Entries())
	}
	return symbolic.NewObject(entries)
}

func notNull(c *call) symbolic.Value {
	result := symbolic.Nil
	for _, arg := range slices.Backward(c.args) {
		result = symbolic.Choose(arg.Is(symbolic.NotNull), arg.Only(symbolic.NotNull), result)
	}
	return result
}

func typeName(c *call) symbolic.Value {
	name := symbolic.Const("null")
	for _, t := range []struct {
		kind symbolic.Kind
		name string
	}{{symbolic.Object, "object"}, {symbolic.List, "array"}, {symbolic.Bool, "boolean"}, {symbolic.Number, "number"}, {symbolic.String, "string"}} {
		name = symbolic.Choose(c.args[0].Is(t.kind), symbolic.Const(t.name), name)
	}
	return name
}

func labelMatch(c *call) symbolic.Value {
	return symbolic.Test(c.args[0].Entries().All(func(label symbolic.Entry) expr.Expr {
		return expr.And(c.args[1].Has(label.Key), symbolic.Equal(label.Value, c.args[1].Get(label.Key)))
	}))
}

func isWhole(number symbolic.Value) expr.Expr {
	if _, constant := number.Constant(); constant || number.Kinds() == symbolic.Int {
		return expr.Bool(number.Kinds() == symbolic.Int)
	}
	return expr.Template("double(int(_0)) == _1", number.Expr(), number.Double())
}

func lookup(c *call) symbolic.Value {
	collection, key := c.args[0], c.args[1]
	c.needs(simplify.If(collection.Is(symbolic.Object), key.Is(symbolic.String), key.When(symbolic.Number, isWhole)))
	return key.Case(symbolic.String, collection.Only(symbolic.Object).Get, func(index symbolic.Value) symbolic.Value { return collection.Only(symbolic.List).At(index.Int()) })
}

func items(c *call) symbolic.Value {
	pair := func(key, value symbolic.Value) symbolic.Seq[symbolic.Value] {
		first := symbolic.One(symbolic.Entry{Key: c.args[1], Value: key}).If(simplify.Not(symbolic.Equal(c.args[1], c.args[2])))
		return symbolic.One(symbolic.NewObject(slices.Concat(first, symbolic.One(symbolic.Entry{Key: c.args[2], Value: value}))))
	}
	return symbolic.NewList(slices.Concat(
		symbolic.FlatMap(c.args[0].SortedEntries(), func(e symbolic.Entry) symbolic.Seq[symbolic.Value] { return pair(e.Key, e.Value) }),
		symbolic.Positions(c.args[0], func(i expr.Expr, item symbolic.Value) symbolic.Seq[symbolic.Value] { return pair(integer(i), item) }),
	))
}

func objectFromLists(c *call) symbolic.Value {
	c.needs(allAre(c.args[0].Items(), symbolic.Scalar))
	name := func(key symbolic.Value) symbolic.Value { return key.Only(symbolic.Scalar).String().Leaf() }
	return symbolic.NewObject(symbolic.Positions(c.args[0], func(i expr.Expr, key symbolic.Value) symbolic.Seq[symbolic.Entry] {
		repeated := symbolic.Positions(c.args[0], func(j expr.Expr, other symbolic.Value) symbolic.Seq[expr.Expr] {
			return symbolic.One(expr.And(simplify.Compare(operators.Greater, j, i), symbolic.Equal(name(other), name(key))))
		}).Exists(func(test expr.Expr) expr.Expr { return test })
		return symbolic.One(symbolic.Entry{Key: name(key), Value: c.args[1].At(i)}).If(simplify.Not(repeated))
	}))
}
