package interp

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

// list is some values, and the frame with the variables that were bound on the way to them.
type list struct {
	frame
	values []term.Value
}

func (in *interpreter) terms(terms []*ast.Term, f frame) symbolic.Seq[list] {
	all := symbolic.One(list{frame: f})
	for _, t := range terms {
		all = symbolic.FlatMap(all, func(before list) symbolic.Seq[list] {
			return symbolic.Map(in.term(t, before.frame), func(r found) list { return list{r.frame, append(slices.Clip(before.values), r.value)} })
		})
	}
	return all
}

// term returns the values of a term. Only a reference within it may hold a variable that is not bound.
func (in *interpreter) term(t *ast.Term, f frame) symbolic.Seq[found] {
	build := func(parts []*ast.Term, join func([]term.Value) term.Value) symbolic.Seq[found] {
		return symbolic.Map(in.terms(parts, f), func(l list) found { return found{l.frame, join(l.values)} })
	}
	one := func(v term.Value) symbolic.Seq[found] { return symbolic.One(found{f, v}) }
	switch v := t.Value.(type) {
	case ast.Null, ast.Boolean, ast.Number, ast.String:
		return one(term.FromAST(v))
	case ast.Var:
		return in.ref(ast.Ref{t}, f)
	case ast.Ref:
		return in.ref(v, f)
	case *ast.Array:
		return build(partsOf(t), func(items []term.Value) term.Value { return symbolic.Tuple(items...) })
	case ast.Set:
		return build(v.Slice(), func(items []term.Value) term.Value { return term.NewSet(term.Each(items...)) })
	case ast.Object:
		return build(slices.Concat(v.Keys(), partsOf(t)), func(parts []term.Value) term.Value { return term.NewObject(entriesOf(parts)) })
	case *ast.ArrayComprehension:
		inner := f
		inner.ordered = true
		return one(term.NewArray(in.yield(v.Body, v.Term, inner)))
	case *ast.SetComprehension:
		return one(term.NewSet(in.yield(v.Body, v.Term, f.unordered())))
	case *ast.ObjectComprehension:
		return one(term.Collect(symbolic.FlatMap(in.body(v.Body, f.unordered()), func(f frame) term.Entries {
			return symbolic.FlatMap(in.terms([]*ast.Term{v.Key, v.Value}, f), func(l list) term.Entries { return entriesOf(l.values) })
		})))
	}
	term.Refuse(t.Location, term.IDUnsupported, "%s cannot be compiled", t)
	return nil
}

// entriesOf pairs the keys in the first half of some values with the second half.
func entriesOf(parts []term.Value) term.Entries {
	var entries term.Entries
	for i, value := range parts[len(parts)/2:] {
		entries = append(entries, symbolic.One(term.Entry{Key: parts[i], Value: value})...)
	}
	return entries
}

// partsOf returns the items of an array or the values of an object, as they are written.
func partsOf(t *ast.Term) (parts []*ast.Term) {
	switch v := t.Value.(type) {
	case *ast.Array:
		v.Foreach(func(item *ast.Term) { parts = append(parts, item) })
	case ast.Object:
		for _, key := range v.Keys() {
			parts = append(parts, v.Get(key))
		}
	}
	return parts
}

// yield returns the value of a term for each way in which a body holds.
func (in *interpreter) yield(body ast.Body, head *ast.Term, f frame) term.Values {
	return symbolic.FlatMap(in.body(body, f), func(f frame) term.Values { return valuesOf(in.term(head, f)) })
}

func (in *interpreter) ref(ref ast.Ref, f frame) symbolic.Seq[found] {
	name, isVariable := ref[0].Value.(ast.Var)
	if !isVariable {
		return symbolic.FlatMap(in.term(ref[0], f), func(r found) symbolic.Seq[found] { return in.walk(r.value, ref[1:], r.frame) })
	}
	if value, bound := f.lookUp(name); bound {
		return in.walk(value, ref[1:], f)
	}
	switch {
	case ref[0].Equal(ast.InputRootDocument):
		return in.walk(f.input.value, ref[1:], f)
	case ref[0].Equal(ast.DefaultRootDocument):
		return in.data(ref[1:], f)
	}
	term.Refuse(ref[0].Location, term.IDUnsupported, "%s is read before it has a value", f.hint(name))
	return nil
}

// walk follows keys from a value. A key with a variable that is not bound stands for each that fits.
func (in *interpreter) walk(v term.Value, keys ast.Ref, f frame) symbolic.Seq[found] {
	if len(keys) == 0 {
		return symbolic.One(found{f, v})
	}
	if at, ok := symbolic.Payload[place](v); ok {
		return in.inventory(at, keys, f)
	}
	var step symbolic.Seq[found]
	if f.isOpen(keys[0]) {
		step = in.entries(v, keys[0], f)
	} else {
		step = symbolic.FlatMap(in.term(keys[0], f), func(key found) symbolic.Seq[found] { return key.finds(term.Lookup(v, key.value)) })
	}
	return symbolic.FlatMap(step, func(r found) symbolic.Seq[found] { return in.walk(r.value, keys[1:], r.frame) })
}

// entries returns the values in a collection whose keys match a pattern, which may be nil.
func (in *interpreter) entries(collection term.Value, key *ast.Term, f frame) symbolic.Seq[found] {
	if key == nil || f.isIdle(key) {
		return f.finds(term.Elements(in.rolled(collection), f.ordered))
	}
	return symbolic.FlatMap(term.Pairs(collection, f.ordered), func(e term.Entry) symbolic.Seq[found] {
		return symbolic.Map(in.match(key, e.Key, f), func(f frame) found { return found{f, e.Value} })
	})
}

// rolled leaves a long constant array of strings to a loop in CEL.
func (in *interpreter) rolled(collection term.Value) term.Value {
	constant, _ := collection.Constant()
	items, _ := constant.([]any)
	isOther := func(item any) bool { _, isText := item.(string); return !isText }
	if len(items) <= in.LongestUnrolled || slices.ContainsFunc(items, isOther) {
		return collection
	}
	t := symbolic.ListOf(symbolic.Type{Kinds: symbolic.String})
	t.Filled = true
	return symbolic.Of(expr.Literal(items), t)
}

// isIdle reports whether a term is a variable that nothing else reads, such as _.
func (f frame) isIdle(t *ast.Term) bool {
	name, ok := t.Value.(ast.Var)
	return ok && f.isOpen(t) && f.rule.uses[name] <= 1
}

// isOpen reports whether a term is a pattern, with a variable for a match to bind.
func (f frame) isOpen(t *ast.Term) bool {
	if name, ok := t.Value.(ast.Var); ok {
		_, bound := f.lookUp(name)
		return !bound && !ast.RootDocumentNames.Contains(t)
	}
	return slices.ContainsFunc(partsOf(t), f.isOpen)
}

// unify returns the ways in which two terms are equal.
func (in *interpreter) unify(a, b *ast.Term, f frame) frames {
	if f.isOpen(b) {
		a, b = b, a
	}
	if !f.isOpen(b) {
		return symbolic.FlatMap(in.term(b, f), func(r found) frames { return in.match(a, r.value, r.frame) })
	}
	these, those := partsOf(a), partsOf(b)
	if len(these) == 0 || len(those) == 0 {
		term.Refuse(a.Location, term.IDUnsupported, "%s = %s cannot be compiled, since neither side has a value", a, b)
	}
	if x, ok := a.Value.(ast.Object); ok {
		if y, ok := b.Value.(ast.Object); !ok || !slices.EqualFunc(x.Keys(), y.Keys(), (*ast.Term).Equal) {
			return nil
		}
	}
	if len(these) != len(those) || ast.ValueName(a.Value) != ast.ValueName(b.Value) {
		return nil
	}
	return in.unifyParts(these, those, f)
}

// unifyParts takes first a pair of which one side has a value.
func (in *interpreter) unifyParts(these, those []*ast.Term, f frame) frames {
	if len(these) == 0 {
		return symbolic.One(f)
	}
	next := 0
	for i := range slices.Backward(these) {
		if !f.isOpen(these[i]) || !f.isOpen(those[i]) {
			next = i
		}
	}
	return symbolic.FlatMap(in.unify(these[next], those[next], f), func(f frame) frames {
		return in.unifyParts(slices.Concat(these[:next], these[next+1:]), slices.Concat(those[:next], those[next+1:]), f)
	})
}

// match returns the ways in which a term, which may be a pattern, equals a value.
func (in *interpreter) match(pattern *ast.Term, v term.Value, f frame) frames {
	if !f.isOpen(pattern) {
		return symbolic.FlatMap(in.term(pattern, f), func(r found) frames { return symbolic.One(r.frame).If(term.Equal(r.value, v)) })
	}
	var keys []*ast.Term
	kind := symbolic.Object
	switch p := pattern.Value.(type) {
	case ast.Var:
		values := term.Each(v)
		if f.rule.uses[p] > 2 {
			values = term.Share(v, f.hint(p))
		}
		return symbolic.Map(values, func(v term.Value) frame { return f.with(p, v) })
	case *ast.Array:
		kind = symbolic.List
		for i := range p.Len() {
			keys = append(keys, ast.IntNumberTerm(i))
		}
	case ast.Object:
		keys = p.Keys()
	}
	return symbolic.Spread(v, kind, func(collection term.Value) frames {
		ways := symbolic.One(f).If(term.Equal(term.Count(collection), symbolic.Const(int64(len(keys)))))
		for i, part := range partsOf(pattern) {
			ways = symbolic.FlatMap(ways, func(f frame) frames {
				return symbolic.FlatMap(in.walk(collection, keys[i:i+1], f), func(r found) frames { return in.match(part, r.value, r.frame) })
			})
		}
		return ways
	})
}
