package interp

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

// data follows keys from `data`.
func (in *interpreter) data(keys ast.Ref, f frame) symbolic.Seq[found] {
	if len(keys) > 0 && keys[0].Equal(ast.StringTerm("inventory")) {
		return in.inventory(place{in: in, at: keys[0].Location}, keys[1:], f)
	}
	at, rest := in.descend(keys)
	if len(rest) > 0 && len(at.rules) == 0 && rest[0].IsGround() && ast.IsScalar(rest[0].Value) {
		return nil
	}
	document := func() term.Values { return in.document(at, f.input) }
	if at.isSet() && len(rest) > 0 && !ast.IsScalar(rest[0].Value) && len(partsOf(rest[0])) > 0 {
		document = func() term.Values { return term.Each(in.set(at, rest[0], f)) }
	}
	return symbolic.FlatMap(document(), func(v term.Value) symbolic.Seq[found] { return in.walk(v, rest, f) })
}

// document returns the value of the rules at a node and below it.
func (in *interpreter) document(at *node, input *input) term.Values {
	if known, ok := input.documents[at]; ok {
		return known
	}
	var value term.Values
	switch f := (frame{input: input}); {
	case at.isFunction():
	case at.isSet():
		value = term.Each(in.set(at, nil, f))
	case len(at.rules) > 0 && len(at.rules[0].keys) == 0:
		value = in.function(at, nil, f)
	default:
		value = term.Each(in.object(at, f))
	}
	input.documents[at] = value
	return value
}

// function returns the value of a function, or of a rule with one value.
func (in *interpreter) function(at *node, args []term.Value, caller frame) term.Values {
	var results term.Values
	var fallback *rule
	for _, r := range at.rules {
		if r.Default {
			fallback = r
		} else {
			results = append(results, in.branches(r.Rule, args, frame{rule: r, input: caller.input})...)
		}
	}
	if caller.last {
		results = term.Distinct(results)
	} else {
		results = term.Unique(results, at.rules[0].Head.Ref().String())
	}
	if fallback == nil {
		return results
	}
	return term.Otherwise(results, func() term.Values {
		return in.branches(fallback.Rule, args, frame{rule: fallback, input: caller.input})
	})
}

// branches returns the values of one body, or else those of its `else`.
func (in *interpreter) branches(r *ast.Rule, args []term.Value, f frame) term.Values {
	ways := symbolic.One(f)
	for i, parameter := range r.Head.Args {
		ways = symbolic.FlatMap(ways, func(f frame) frames { return in.match(parameter, args[i], f) })
	}
	results := symbolic.FlatMap(ways, func(f frame) term.Values { return in.yield(r.Body, r.Head.Value, f) })
	if r.Else == nil {
		return results
	}
	name := f.rule.Head.Ref().String()
	return term.Otherwise(term.Unique(results, name), func() term.Values { return term.Unique(in.branches(r.Else, args, f), name) })
}

// set returns the items that the rules of a node add. With a pattern, it may leave out those that do not match.
func (in *interpreter) set(at *node, pattern *ast.Term, caller frame) term.Value {
	var items term.Values
	for _, r := range at.rules {
		f := frame{rule: r, input: caller.input}
		if pattern != nil {
			f = narrowed(r.Head.Key, pattern, f, caller)
		}
		items = append(items, in.yield(r.Body, r.Head.Key, f)...)
	}
	return term.NewSet(items)
}

// narrowed binds the variables of a rule's head for which a pattern has constants. A body that
// would try every key for one then looks up just that.
func narrowed(head, pattern *ast.Term, f, caller frame) frame {
	switch h := head.Value.(type) {
	case ast.Var:
		if ast.IsScalar(pattern.Value) {
			return f.with(h, term.FromAST(pattern.Value))
		}
		if name, ok := pattern.Value.(ast.Var); ok {
			if value, bound := caller.lookUp(name); bound && term.IsConstant(value) {
				return f.with(h, value)
			}
		}
	case ast.Object:
		for _, key := range h.Keys() {
			if part := pattern.Get(key); part != nil && key.IsGround() {
				f = narrowed(h.Get(key), part, f, caller)
			}
		}
	case *ast.Array:
		if p, ok := pattern.Value.(*ast.Array); ok && p.Len() == h.Len() {
			for i := range h.Len() {
				f = narrowed(h.Elem(i), p.Elem(i), f, caller)
			}
		}
	}
	return f
}

// leaf is a value that a rule puts below some keys, or adds to the set there.
type leaf struct {
	keys  []term.Value
	value term.Value
}

// object returns the object that a package is, or that rules with variables in their names make.
func (in *interpreter) object(at *node, caller frame) term.Value {
	var entries term.Entries
	for _, key := range slices.Sorted(maps.Keys(at.children)) {
		entries = append(entries, term.Under(symbolic.Const(key), in.document(at.children[key], caller.input))...)
	}
	var leaves symbolic.Seq[leaf]
	for _, r := range at.rules {
		head := r.Head.Value
		if r.Head.RuleKind() == ast.MultiValue {
			head = r.Head.Key
		}
		if first := at.rules[0]; len(r.keys) != len(first.keys) || r.Head.RuleKind() != first.Head.RuleKind() {
			term.Refuse(r.Location, term.IDUnsupported, "rules that fill one object at different depths cannot be compiled")
		}
		leaves = append(leaves, symbolic.FlatMap(in.body(r.Body, frame{rule: r, input: caller.input}), func(f frame) symbolic.Seq[leaf] {
			return symbolic.Map(in.terms(append([]*ast.Term{head}, r.keys...), f), func(l list) leaf { return leaf{l.values[1:], l.values[0]} })
		})...)
	}
	return term.Collect(slices.Concat(entries, nest(leaves, len(at.rules) > 0 && at.rules[0].Head.RuleKind() == ast.MultiValue)))
}

// nest returns the entries for the first keys of some leaves.
func nest(leaves symbolic.Seq[leaf], inSets bool) term.Entries {
	return symbolic.FlatMap(leaves, func(l leaf) term.Entries {
		entry := term.Entry{Key: l.keys[0], Value: l.value}
		if len(l.keys) == 1 && !inSets {
			return symbolic.One(entry)
		}
		alike := leaves.Filter(func(other leaf) expr.Expr { return term.Equal(other.keys[0], l.keys[0]) })
		if len(l.keys) == 1 {
			entry.Value = term.NewSet(symbolic.Map(alike, func(other leaf) term.Value { return other.value }))
		} else {
			below := symbolic.Map(alike, func(other leaf) leaf { return leaf{other.keys[1:], other.value} })
			entry.Value = term.NewObject(nest(below, inSets))
		}
		return symbolic.One(entry)
	})
}
