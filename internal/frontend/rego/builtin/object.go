package builtin

import (
	"maps"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

func objects() map[string]function {
	keeping := func(keep bool) function {
		return function{takes: []kind{object, term.Collection}, emit: func(c Call) values {
			keys := slices.Concat(term.Items(c.Args[1]), term.Keys(c.Args[1]).Members())
			return term.Each(term.NewObject(c.Args[0].Entries().Filter(func(e term.Entry) expr.Expr {
				if keep {
					return term.Among(e.Key, keys)
				}
				return term.Not(term.Among(e.Key, keys))
			})))
		}}
	}
	return map[string]function{
		"object.get":    {takes: []kind{object, anything, anything}, whole: true, emit: get},
		"object.keys":   {takes: []kind{object}, emit: func(c Call) values { return term.Each(term.Keys(c.Args[0])) }},
		"object.filter": keeping(true),
		"json.filter":   byPaths(true),
		"json.remove":   byPaths(false),
		"object.remove": keeping(false),
		"object.union":  {takes: []kind{object, object}, emit: func(c Call) values { return term.Each(c.union(c.Args[0], c.Args[1], 0)) }},
		"object.union_n": {takes: []kind{array}, emit: func(c Call) values {
			if _, fixed := c.Args[0].Items().Fixed(); !fixed {
				return c.refuse("can be compiled only where the number of objects does not depend on the request")
			}
			return allOf(c.Args[0].Items(), object, func(items values) values {
				all := symbolic.Const(map[string]any{})
				for _, item := range items.Samples() {
					all = c.union(all, item, 0)
				}
				return term.Each(all)
			})
		}},
		"object.subset": {takes: []kind{term.Collection, term.Collection}, emit: func(c Call) values {
			whole, part := c.Args[0], c.Args[1]
			alike := expr.Or(expr.And(whole.Is(object), part.Is(object)), expr.And(whole.Is(array), part.Is(array|set)), expr.And(whole.Is(set), part.Is(set)))
			return truth(expr.Or(c.subset(whole, part, 0), expr.And(whole.Is(array), part.When(set, func(part value) expr.Expr { return term.Subset(part, whole) })))).If(alike)
		}},
	}
}

// byPaths keeps, or else removes, what is at some paths through objects.
func byPaths(keep bool) function {
	return function{takes: []kind{object, array | set}, known: []int{1}, emit: func(c Call) values {
		var paths [][]string
		for _, path := range term.Items(c.Args[1]).Samples() {
			written, isText := path.ConstantText()
			var keys []string
			for key := range strings.SplitSeq(strings.TrimLeft(written, "/"), "/") {
				keys = append(keys, strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
			}
			if !isText {
				keys = nil
				for _, step := range path.Items().Samples() {
					key, _ := step.ConstantText()
					keys = append(keys, key)
				}
			}
			if len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return strings.Trim(key, "0123456789") == "" }) {
				return c.refuse("can be compiled only for paths of keys, without indexes")
			}
			paths = append(paths, keys)
		}
		return term.Each(pruned(c.Args[0], paths, keep))
	}}
}

func pruned(v value, paths [][]string, keep bool) value {
	below := map[string][][]string{}
	for _, path := range paths {
		below[path[0]] = append(below[path[0]], path[1:])
	}
	var named values
	var entries term.Entries
	for _, name := range slices.Sorted(maps.Keys(below)) {
		key, whole := symbolic.Const(name), slices.ContainsFunc(below[name], func(rest []string) bool { return len(rest) == 0 })
		named = append(named, term.Each(key)...)
		entries = append(entries, symbolic.FlatMap(term.Lookup(v, key), func(part value) term.Entries {
			if !whole {
				part = part.Case(object, func(part value) value { return pruned(part, below[name], keep) }, func(part value) value {
					return part.Case(array, func(list value) value { return symbolic.Choose(expr.Bool(keep), symbolic.Tuple(), list) }, symbolic.Identity)
				})
			}
			return symbolic.One(term.Entry{Key: key, Value: part}).If(expr.Bool(keep || !whole))
		})...)
	}
	if !keep {
		entries = append(entries, v.Entries().Filter(func(e term.Entry) expr.Expr { return term.Not(term.Among(e.Key, named)) })...)
	}
	return term.NewObject(entries)
}

func get(c Call) values {
	from, key := c.Args[0], c.Args[1]
	found := symbolic.Spread(key, anything, func(key value) values {
		steps, fixed := key.Items().Fixed()
		switch {
		case key.Kinds() != array:
			return term.Lookup(from, key)
		case !fixed:
			return c.refuse("can be compiled only where the length of its path does not depend on the request")
		}
		found := term.Each(from)
		for _, step := range steps {
			found = symbolic.FlatMap(found, func(v value) values { return term.Lookup(v, step) })
		}
		return found
	})
	return term.Otherwise(term.Single(found), func() values { return term.Each(c.Args[2]) })
}

// deepest is how far a recursive built-in follows objects of which nothing is known. CEL has no recursion.
const deepest = 3

// union lets the second object win, but for objects under one key, which it joins.
func (c Call) union(a, b value, depth int) value {
	rest := a.Entries().Filter(func(e term.Entry) expr.Expr { return term.Not(term.Lookup(b, e.Key).Any()) })
	return term.NewObject(slices.Concat(rest, symbolic.FlatMap(b.Entries(), func(e term.Entry) term.Entries {
		joined := symbolic.FlatMap(term.Lookup(a, e.Key), func(old value) values {
			switch {
			case old.Kinds()&e.Value.Kinds()&object == 0:
				return nil
			case depth == deepest:
				return computed(c.unknown("cannot be compiled for two objects of which nothing is known"), object).If(expr.And(old.Is(object), e.Value.Is(object)))
			}
			return term.Each(c.union(old.Only(object), e.Value.Only(object), depth+1)).If(expr.And(old.Is(object), e.Value.Is(object)))
		})
		return term.Under(e.Key, term.Otherwise(joined, func() values { return term.Each(e.Value) }))
	})))
}

// subset tests two collections of one kind. An array is a subset of one that has it as a run.
func (c Call) subset(whole, part value, depth int) expr.Expr {
	both := func(kinds kind, test func(whole, part value) expr.Expr) expr.Expr {
		return symbolic.WhenBoth(whole, kinds, part, kinds, test)
	}
	return expr.Or(
		both(set, func(whole, part value) expr.Expr { return term.Subset(part, whole) }),
		both(array, isRun),
		both(object, func(whole, part value) expr.Expr {
			if depth == deepest && part.IsComputed() {
				return c.unknown("cannot be compiled for two objects of which nothing is known")
			}
			return part.Entries().All(func(e term.Entry) expr.Expr {
				return term.Lookup(whole, e.Key).Exists(func(v value) expr.Expr { return expr.Or(term.Equal(v, e.Value), c.subset(v, e.Value, depth+1)) })
			})
		}))
}

func isRun(whole, part value) expr.Expr {
	return expr.Or(term.Not(part.Items().Any()), term.Pairs(whole, false).Exists(func(start term.Entry) expr.Expr {
		return term.Pairs(part, false).All(func(e term.Entry) expr.Expr {
			return plus.apply(start.Key, e.Key).Exists(func(index value) expr.Expr {
				return term.Lookup(whole, index).Exists(func(item value) expr.Expr { return term.Equal(item, e.Value) })
			})
		})
	}))
}
