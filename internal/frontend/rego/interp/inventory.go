package interp

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

// Inventory finds the objects in data.inventory, which Gatekeeper keeps as
// namespace[NAMESPACE][VERSION][KIND][NAME] and cluster[VERSION][KIND][NAME].
type Inventory func(Query) symbolic.Seq[Stored]

// Query asks for objects. A key that is nil stands for any. It may find more than it asks for.
type Query struct {
	Namespaced                        bool
	Namespace, APIVersion, Kind, Name *term.Value
	At                                *ast.Location
}

// Stored is an object with its keys.
type Stored struct {
	Namespace, APIVersion, Kind, Name, Object term.Value
}

// place is a part of the inventory above the objects.
type place struct {
	in   *interpreter
	keys []term.Value
	at   *ast.Location
}

// Lookup goes down by one key.
func (p place) Lookup(key term.Value) term.Values {
	p.keys = append(slices.Clip(p.keys), key)
	return valuesOf(p.in.inventory(p, nil, frame{}))
}

// depth returns the number of keys that lead to an object. It is zero if the first leads to none.
func (p place) depth() int {
	scope, _ := p.keys[0].ConstantText()
	return map[string]int{"namespace": 5, "cluster": 4}[scope]
}

func (p place) refuse(reason string) symbolic.Seq[found] {
	term.Refuse(p.at, "unsupported-lookup", "%s", reason)
	return nil
}

// inventory follows keys from a place.
func (in *interpreter) inventory(p place, keys ast.Ref, f frame) symbolic.Seq[found] {
	switch {
	case len(p.keys) > 0 && !term.IsConstant(p.keys[0]):
		return p.refuse("data.inventory must be followed by namespace or cluster")
	case len(p.keys) > 0 && p.depth() == 0:
		return nil
	case len(keys) > 0 && !f.isOpen(keys[0]) && (len(p.keys) == 0 || len(p.keys) < p.depth()):
		return symbolic.FlatMap(in.term(keys[0], f), func(key found) symbolic.Seq[found] {
			return symbolic.Spread(key.value, symbolic.String, func(leaf term.Value) symbolic.Seq[found] {
				return in.inventory(place{in, append(slices.Clip(p.keys), leaf), p.at}, keys[1:], key.frame)
			})
		})
	case len(keys) == 0 && (len(p.keys) == 0 || len(p.keys) < p.depth()-1):
		return symbolic.One(found{f, symbolic.Handle("data.inventory", p)})
	case len(p.keys) == 0 || len(p.keys)+len(keys) < p.depth()-1:
		return p.refuse("a loop over data.inventory must name the kind of its objects in the same reference")
	case len(p.keys)+len(keys) == p.depth()-1:
		return in.kinds(p, keys, f)
	}
	open := p.depth() - len(p.keys)
	return symbolic.FlatMap(in.objects(p, keys[:open], f), func(s storedIn) symbolic.Seq[found] { return in.walk(s.Object, keys[open:], s.frame) })
}

// kinds returns the objects of a kind by their names. The keys end with the kind.
func (in *interpreter) kinds(p place, keys ast.Ref, f frame) symbolic.Seq[found] {
	all := in.objects(p, keys, f)
	if len(keys) > 0 {
		// The first object binds the variables. All that agree with it are then one collection.
		return symbolic.FlatMap(all, func(first storedIn) symbolic.Seq[found] { return in.inventory(p, keys, first.frame) })
	}
	entries := symbolic.Map(all, func(s storedIn) term.Entry { return term.Entry{Key: s.Name, Value: s.Object} })
	return symbolic.One(found{f, term.NewObject(entries)}).If(all.Any())
}

type storedIn struct {
	Stored
	frame frame
}

// objects returns the objects whose keys are those of a place, and then match some terms.
func (in *interpreter) objects(p place, terms ast.Ref, f frame) symbolic.Seq[storedIn] {
	// known has a slot for the scope, the namespace if there is one, the version, the kind and the name.
	known := make([]*term.Value, p.depth())
	for i := range p.keys {
		known[i] = &p.keys[i]
	}
	for i, t := range terms {
		if !f.isOpen(t) {
			if values, fixed := valuesOf(in.term(t, f)).Fixed(); fixed && len(values) == 1 {
				known[len(p.keys)+i] = &values[0]
			}
		}
	}
	last := len(known) - 1
	q := Query{Namespaced: last == 4, APIVersion: known[last-2], Kind: known[last-1], Name: known[last], At: p.at}
	if q.Namespaced {
		q.Namespace = known[1]
	}
	return symbolic.FlatMap(in.Inventory(q), func(s Stored) symbolic.Seq[storedIn] {
		keys := []term.Value{s.Namespace, s.APIVersion, s.Kind, s.Name}[4-last:]
		ways := symbolic.One(f)
		for i, key := range p.keys[1:] {
			ways = ways.If(term.Equal(keys[i], key))
		}
		for i, t := range terms {
			ways = symbolic.FlatMap(ways, func(f frame) frames { return in.match(t, keys[len(p.keys)-1+i], f) })
		}
		return symbolic.Map(ways, func(f frame) storedIn { return storedIn{s, f} })
	})
}
