package compile

import (
	"slices"
	"strconv"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// route is a field path as CEL walks it: a loop for each [*], and then a tail.
type route struct {
	loops []loop
	tail  fieldpath.Path
	// leaf is the type of the values at the end, and holder that of what they are in.
	leaf, holder *schema.Type
}

// loop is one [*], with the steps that lead to it from the item of the loop before.
type loop struct {
	steps fieldpath.Path
	of    *schema.Type
	// containers is true for the loop over all of a pod's lists of containers.
	containers bool
	// nullable is true if the API server writes the list or map as null when it is empty.
	nullable bool
}

var allContainers = fieldpath.Of("containers").Each()

// route returns the way to a path's values, or why the view has none.
func (v *view) route(path fieldpath.Path) (route, *miss) {
	shorthand := v.seesPod() && path.HasPrefix(allContainers)
	if shorthand {
		path = slices.Concat(specPath, path)
	}
	types, missed := typesAlong(v.types, path)
	if missed != nil {
		if v.seesPod() && missed.depth == 0 && path.HasPrefix(allContainers[:1]) {
			missed.remedy = "write spec.containers, or in a rule's field containers[*]"
		} else if !shorthand && path.HasPrefix(allContainers) {
			missed.remedy = "containers[*] is for rules on Pod, which judge pod templates too"
		}
		return route{}, missed
	}
	r := route{leaf: types[len(path)]}
	for i, step := range path {
		r.holder = types[i]
		if step.Kind != fieldpath.Each {
			r.tail = append(r.tail, step)
			continue
		}
		l := loop{steps: r.tail, of: types[i], containers: shorthand && len(r.loops) == 0}
		// A pod spec without containers is refused before admission.
		if i > 0 && types[i-1].Shape() == schema.Object && path[i-1].Key != "containers" {
			l.nullable = types[i-1].Encoding(path[i-1].Key).Nullable
		}
		r.loops, r.tail = append(r.loops, l), nil
	}
	return r, nil
}

// dropsZero reports whether the API server leaves the values out when they are false, 0 or "".
func (r route) dropsZero() bool {
	return len(r.tail) > 0 && r.holder.Encoding(r.tail[len(r.tail)-1].Key).DropsZero
}

// collection returns the list or map that a loop runs over, which is empty if it is absent.
func (l loop) collection(s *side, parent expr.Expr) expr.Expr {
	switch {
	case l.containers:
		return s.containers()
	case len(l.steps) == 0 && !expr.IsCall(parent, operators.OptIndex):
		return parent
	case !s.view.builtIn() || l.nullable:
		// In a custom resource a field may be null, and of a shape that is not known.
		return expr.Template("_0.orValue(null) == null ? dyn(_1) : _0.value()", reach(parent, l.steps), l.empty())
	}
	return expr.OrValue(reach(parent, l.steps), l.empty())
}

func (l loop) empty() expr.Expr {
	if l.of.Shape() == schema.Map {
		return expr.Map()
	}
	return expr.List()
}

// either chooses between an expression for a map and one for a list: at run time, if it must.
func (l loop) either(collection, forMap, forList expr.Expr) expr.Expr {
	switch l.of.Shape() {
	case schema.Map:
		return forMap
	case schema.List:
		return forList
	default:
		return expr.If(expr.Template("type(dyn(_0)) == map", collection), expr.Dyn(forMap), forList)
	}
}

// keys returns the fields that identify an item of the list across an update. It may have none.
func (l loop) keys() []string {
	if keys := l.of.ListKeys(); len(keys) > 0 {
		return keys
	}
	if _, named := l.of.Elem().Field("name"); named || l.of.Elem().Shape() == schema.Any {
		return []string{"name"}
	}
	return nil
}

// sameItem tests whether two items of the list have the same keys.
func (l loop) sameItem(a, b expr.Expr) expr.Expr {
	var tests []expr.Expr
	for _, key := range l.keys() {
		tests = append(tests, expr.Equal(expr.Optional(a, key), expr.Optional(b, key)))
	}
	return expr.And(tests...)
}

// cursor stands inside all the loops of a route, on one side.
type cursor struct {
	route
	*side
	// For each loop: what it runs over, and the name of its variable, which is an item of a list or a key of a map.
	collections []expr.Expr
	names       []string
	// item is the innermost item, from which the tail starts.
	item expr.Expr
}

func (r route) enter(s *side) cursor {
	c := cursor{route: r, side: s, item: s.subject()}
	for depth, l := range r.loops {
		name := "item"
		if l.containers {
			name = "container"
		} else if l.of.Shape() == schema.Map {
			name = "key"
		}
		if name = s.prefix + name; slices.Contains(c.names, name) {
			name += strconv.Itoa(depth + 1)
		}
		collection, variable := l.collection(s, c.item), expr.Ident(name)
		c.collections, c.names = append(c.collections, collection), append(c.names, name)
		c.item = l.either(collection, expr.Call(operators.Index, collection, variable), variable)
	}
	return c
}

// value returns the value at the cursor, which must be present.
func (c cursor) value() expr.Expr {
	e := c.item
	for _, step := range c.tail {
		if step.Kind == fieldpath.Index {
			e = expr.Call(operators.Index, e, expr.Int(int64(step.Index)))
		} else {
			e = expr.Select(e, step.Key)
		}
	}
	return e
}

// present tests whether there is a value at the cursor. Null is none.
func (c cursor) present() expr.Expr {
	switch {
	case len(c.tail) == 0:
		return expr.True
	case !c.view.builtIn() || !onlyKeys(c.tail):
		return expr.Not(expr.Equal(c.valueOrNull(), expr.Null))
	}
	keys := make([]string, len(c.tail))
	for i, step := range c.tail {
		keys[i] = step.Key
	}
	return expr.Has(c.item, keys...)
}

func (c cursor) valueOrNull() expr.Expr {
	if len(c.tail) == 0 {
		return c.item
	}
	return expr.OrValue(reach(c.item, c.tail), expr.Null)
}

// before returns what the cursor's place held before an update, or null, and a test for whether
// the items that lead there existed at all.
func (c cursor) before() (value, existed expr.Expr) {
	if c.old == nil {
		return expr.Dyn(expr.Null), expr.False
	}
	item, existed := oldObject, c.isUpdate()
	for depth, l := range c.loops {
		collection, variable := l.collection(c.old, item), expr.Ident(c.names[depth])
		twins := expr.Loop(collection, "filter", "before", l.sameItem(expr.Ident("before"), variable))
		item = expr.Call(operators.OptIndex, l.either(c.collections[depth], collection, twins), l.either(c.collections[depth], variable, expr.Int(0)))
		existed = expr.And(c.isUpdate(), expr.Method(item, "hasValue"))
	}
	if len(c.loops)+len(c.tail) == 0 {
		return oldObject, existed
	}
	return expr.OrValue(reach(item, c.tail), expr.Null), existed
}

// reach returns the optional at the end of some steps.
func reach(e expr.Expr, steps fieldpath.Path) expr.Expr {
	for _, step := range steps {
		if step.Kind == fieldpath.Index {
			e = expr.Call(operators.OptIndex, e, expr.Int(int64(step.Index)))
		} else {
			e = expr.Optional(e, step.Key)
		}
	}
	return e
}
