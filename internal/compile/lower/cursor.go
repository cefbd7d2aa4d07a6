package lower

import (
	"slices"
	"strconv"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// collection returns the list or map that a loop runs over, which is empty if it is absent.
func (b *ObjectBuilder) collection(l view.Loop, parent expr.Expr) expr.Expr {
	switch {
	case l.Containers:
		return b.containers()
	case len(l.Steps) == 0 && !expr.IsCall(parent, operators.OptIndex):
		return parent
	case !b.view.BuiltIn() || l.Nullable:
		// In a custom resource a field may be null, and of a shape that is not known.
		return expr.Template("_0.orValue(null) == null ? dyn(_1) : _0.value()", reach(parent, l.Steps), l.Empty())
	}
	return expr.OrValue(reach(parent, l.Steps), l.Empty())
}

// cursor stands inside all the loops of a field access, on one object.
type cursor struct {
	view.FieldAccess
	*ObjectBuilder
	// For each loop: what it runs over, and the name of its variable, which is an item of a list or a key of a map.
	collections []expr.Expr
	names       []string
	// item is the innermost item, from which the tail starts.
	item expr.Expr
}

func (b *ObjectBuilder) enter(r view.FieldAccess) cursor {
	c := cursor{FieldAccess: r, ObjectBuilder: b, item: b.Subject()}
	for depth, l := range r.Loops {
		name := "item"
		if l.Containers {
			name = "container"
		} else if l.Of.Shape() == schema.Map {
			name = "key"
		}
		if name = b.prefix + name; slices.Contains(c.names, name) {
			name += strconv.Itoa(depth + 1)
		}
		collection, variable := b.collection(l, c.item), expr.Ident(name)
		c.collections, c.names = append(c.collections, collection), append(c.names, name)
		c.item = l.Either(collection, expr.Call(operators.Index, collection, variable), variable)
	}
	return c
}

// value returns the value at the cursor, which must be present.
func (c cursor) value() expr.Expr {
	e := c.item
	for _, step := range c.Tail {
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
	case len(c.Tail) == 0:
		return expr.True
	case !c.view.BuiltIn() || !view.OnlyKeys(c.Tail):
		return expr.Not(expr.Equal(c.valueOrNull(), expr.Null))
	}
	keys := make([]string, len(c.Tail))
	for i, step := range c.Tail {
		keys[i] = step.Key
	}
	return expr.Has(c.item, keys...)
}

func (c cursor) valueOrNull() expr.Expr {
	if len(c.Tail) == 0 {
		return c.item
	}
	return expr.OrValue(reach(c.item, c.Tail), expr.Null)
}

// before returns what the cursor's place held before an update, or null, and a test for whether
// the items that lead there existed at all.
func (c cursor) before() (value, existed expr.Expr) {
	if c.old == nil {
		return expr.Dyn(expr.Null), expr.False
	}
	item, existed := policy.OldObject, c.isUpdate()
	for depth, l := range c.Loops {
		collection, variable := c.old.collection(l, item), expr.Ident(c.names[depth])
		twins := expr.Loop(collection, "filter", "before", l.SameItem(expr.Ident("before"), variable))
		item = expr.Call(operators.OptIndex, l.Either(c.collections[depth], collection, twins), l.Either(c.collections[depth], variable, expr.Int(0)))
		existed = expr.And(c.isUpdate(), expr.Method(item, "hasValue"))
	}
	if len(c.Loops)+len(c.Tail) == 0 {
		return policy.OldObject, existed
	}
	return expr.OrValue(reach(item, c.Tail), expr.Null), existed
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
