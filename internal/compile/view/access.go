package view

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// FieldAccess is a field path as CEL walks it: a loop for each [*], and then a tail.
type FieldAccess struct {
	Loops []Loop
	Tail  fieldpath.Path
	// Leaf is the type of the values at the end, and holder that of what they are in.
	Leaf, holder *schema.Type
}

// Loop is one [*], with the steps that lead to it from the item of the loop before.
type Loop struct {
	Steps fieldpath.Path
	Of    *schema.Type
	// Containers is true for the loop over all of a pod's lists of containers.
	Containers bool
	// Nullable is true if the API server writes the list or map as null when it is empty.
	Nullable bool
}

// AllContainers is the shorthand for the items of all of a pod's lists of containers.
var AllContainers = fieldpath.Of("containers").Each()

// Access returns the way to a path's values, or why the view has none.
func (v *View) Access(path fieldpath.Path) (FieldAccess, *Miss) {
	shorthand := v.SeesPod() && path.HasPrefix(AllContainers)
	if shorthand {
		path = slices.Concat(policy.SpecPath, path)
	}
	types, missed := typesAlong(v.types, path)
	if missed != nil {
		if v.SeesPod() && missed.depth == 0 && path.HasPrefix(AllContainers[:1]) {
			missed.Remedy = "write spec.containers, or in a rule's field containers[*]"
		} else if !shorthand && path.HasPrefix(AllContainers) {
			missed.Remedy = "containers[*] is for rules on Pod, which judge pod templates too"
		}
		return FieldAccess{}, missed
	}
	r := FieldAccess{Leaf: types[len(path)]}
	for i, step := range path {
		r.holder = types[i]
		if step.Kind != fieldpath.Each {
			r.Tail = append(r.Tail, step)
			continue
		}
		l := Loop{Steps: r.Tail, Of: types[i], Containers: shorthand && len(r.Loops) == 0}
		// A pod spec without containers is refused before admission.
		if i > 0 && types[i-1].Shape() == schema.Object && path[i-1].Key != "containers" {
			l.Nullable = types[i-1].Encoding(path[i-1].Key).Nullable
		}
		r.Loops, r.Tail = append(r.Loops, l), nil
	}
	return r, nil
}

// DropsZero reports whether the API server leaves the values out when they are false, 0 or "".
func (r FieldAccess) DropsZero() bool {
	return len(r.Tail) > 0 && r.holder.Encoding(r.Tail[len(r.Tail)-1].Key).DropsZero
}

// Empty returns an empty collection of the shape that the loop runs over.
func (l Loop) Empty() expr.Expr {
	if l.Of.Shape() == schema.Map {
		return expr.Map()
	}
	return expr.List()
}

// Either chooses between an expression for a map and one for a list: at run time, if it must.
func (l Loop) Either(collection, forMap, forList expr.Expr) expr.Expr {
	switch l.Of.Shape() {
	case schema.Map:
		return forMap
	case schema.List:
		return forList
	default:
		return expr.If(expr.Template("type(dyn(_0)) == map", collection), expr.Dyn(forMap), forList)
	}
}

// Keys returns the fields that identify an item of the list across an update. It may have none.
func (l Loop) Keys() []string {
	if keys := l.Of.ListKeys(); len(keys) > 0 {
		return keys
	}
	if _, named := l.Of.Elem().Field("name"); named || l.Of.Elem().Shape() == schema.Any {
		return []string{"name"}
	}
	return nil
}

// SameItem tests whether two items of the list have the same keys.
func (l Loop) SameItem(a, b expr.Expr) expr.Expr {
	var tests []expr.Expr
	for _, key := range l.Keys() {
		tests = append(tests, expr.Equal(expr.Optional(a, key), expr.Optional(b, key)))
	}
	return expr.And(tests...)
}

// IsEntry reports whether the values are entries of a map, as labels are.
func (r FieldAccess) IsEntry() bool { return r.holder.Shape() == schema.Map }
