package rego

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var self = expr.Ident("self")

// violation is a way for an object to violate a constraint.
type violation struct {
	// field leads to the values that are `self`. It is empty for the whole object.
	field fieldpath.Path
	// test is true of a value that violates.
	test expr.Expr
	// message is a string. With several, it is a list of them.
	message expr.Expr
	several bool
}

// violations returns the ways to some messages. Those that say the same of the same field are one.
func (r review) violations(messages term.Values) []violation {
	var all []violation
	for _, path := range messages.Paths() {
		v := r.violation(path.Steps, term.Text(path.Item))
		same := slices.IndexFunc(all, func(other violation) bool {
			return !v.several && slices.Equal(v.field, other.field) && expr.Same(v.message, other.message)
		})
		switch {
		case expr.IsBool(v.test, false):
		case same < 0:
			all = append(all, v)
		default:
			all[same].test = simplify.Simplify(symbolic.Bounded(expr.Or(all[same].test, v.test)))
		}
	}
	for i, v := range all {
		all[i] = r.guarded(r.atLeaf(v))
	}
	return all
}

// guarded starts a test with the terms that let a field's [*] be taken, where no schema does. They
// then become the rule's `when`, however deep in the test they stood.
func (r review) guarded(v violation) violation {
	first := slices.IndexFunc(v.field, func(step fieldpath.Step) bool { return step.Kind == fieldpath.Each })
	if first < 0 || len(r.types) > 0 {
		return v
	}
	found := term.Each(symbolic.Of(r.object(), objectType(r.Kinds, r.AsWritten)))
	for _, step := range v.field[:first] {
		found = symbolic.FlatMap(found, func(parent term.Value) term.Values { return term.Lookup(parent, symbolic.Const(step.Key)) })
	}
	guard := found.Exists(func(list term.Value) expr.Expr { return list.Is(term.Collection) })
	v.test = expr.And(guard, simplify.Simplify(v.test, guard))
	return v
}

// violation puts as many of the first loops into the field as leave only the last one's variable read.
func (r review) violation(steps []symbolic.Step, message expr.Expr) violation {
	loops := r.fieldLoops(steps)
	for n := len(loops); n > 0; n-- {
		rest, outer := slices.Clone(steps), []string{}
		for _, l := range loops[:n] {
			rest[l.index] = symbolic.Step{Test: expr.True}
			outer = append(outer, steps[l.index].Variable.AsIdent())
		}
		// That an inner list is there goes without saying.
		for i := loops[0].index; i < loops[n-1].index; i++ {
			if rest[i].Test != nil {
				rest[i].Test = withoutPresence(rest[i].Test, loops[1:n])
			}
		}
		v := along(rest, message)
		if both := expr.List(v.test, v.message); !expr.Reads(both, outer[:n-1]...) {
			named := expr.Children(expr.Substitute(both, map[string]expr.Expr{outer[n-1]: self}))
			return violation{loops[n-1].field, named[0], named[1], v.several}
		}
	}
	return along(steps, message)
}

// fieldLoop is a loop that a field's [*] can stand for.
type fieldLoop struct {
	index int
	list  expr.Chain
	field fieldpath.Path
}

// fieldLoops returns the first loops, while each runs over a list within the item of the one before.
func (r review) fieldLoops(steps []symbolic.Step) []fieldLoop {
	var loops []fieldLoop
	root, field := expr.Ident("object"), fieldpath.Path{}
	for i, step := range steps {
		if !step.Repeats() {
			continue
		}
		over, either := term.AsListOrMap(step.Over)
		if !either {
			over = step.Over
		}
		chain := expr.AsChain(over)
		if !expr.Same(chain.Root, root) || len(chain.Steps) == 0 || chain.IsOptional(len(chain.Steps)) {
			break
		}
		field = field.Key(chain.Keys()...)
		if shape, known := r.shapeAt(field); !known || !either && shape != schema.List || either && (len(loops) > 0 || len(r.types) > 0) {
			break
		}
		root, field = step.Variable, field.Each()
		loops = append(loops, fieldLoop{i, chain, field})
	}
	return loops
}

// shapeAt returns the shape of a field, and whether a rule may name it: some kind must have it.
func (r review) shapeAt(field fieldpath.Path) (schema.Shape, bool) {
	if len(r.Kinds) == 0 || r.Deletes {
		return schema.Any, !r.Deletes
	}
	for _, kind := range r.Kinds {
		t := r.Catalog.Type(kind)
		if t == nil {
			return schema.Any, true
		}
		if t, ok := t.At(field); ok {
			return t.Shape(), true
		}
	}
	return schema.Any, false
}

// withoutPresence drops the terms of a test that only say that the list of one of the loops is there.
func withoutPresence(test expr.Expr, loops []fieldLoop) expr.Expr {
	return expr.And(slices.DeleteFunc(expr.Terms(operators.LogicalAnd, test), func(e expr.Expr) bool {
		tested, ok := simplify.AsPresence(e)
		return ok && slices.ContainsFunc(loops, func(l fieldLoop) bool { return simplify.LeadsThrough(l.list, tested) })
	})...)
}

// along returns the violation of the whole object that some steps lead to.
func along(steps []symbolic.Step, message expr.Expr) violation {
	v := violation{test: expr.True, message: message}
	var nested bool
	for _, step := range slices.Backward(steps) {
		switch {
		case !step.Binds():
		case !step.Repeats():
			v.message = step.Give(v.message)
		case v.several:
			// CEL cannot flatten lists before Kubernetes 1.35, but it can join and split lines.
			lines := expr.Template(`_0.map(line, line.replace("\n", " ")).join("\n")`, v.message)
			if nested {
				lines = expr.Template(`_0.join("\n")`, v.message)
			}
			v.message, nested = each(step, v.test, lines), true
		case expr.Reads(v.message, step.Variable.AsIdent()):
			v.message, v.several = each(step, v.test, v.message), true
		}
		v.test = symbolic.Bounded(step.Exists(v.test))
	}
	if nested {
		v.message = expr.Template(`_0.join("\n").split("\n")`, v.message)
	}
	v.test = simplify.Simplify(v.test)
	v.message = simplify.Simplify(symbolic.Bounded(v.message), v.test)
	return v
}

func each(loop symbolic.Step, test, message expr.Expr) expr.Expr {
	return simplify.Bind(loop.Over, operators.Map, loop.Variable, test, message)
}

// atLeaf extends a violation's field to the value that it is about, if the test needs one to be there.
// Only a built-in kind will do: in another, a null would count as absent.
func (r review) atLeaf(v violation) violation {
	root := self
	if len(v.field) == 0 {
		root = expr.Ident("object")
	}
	terms := expr.Terms(operators.LogicalAnd, v.test)
	for i, test := range slices.Backward(terms) {
		tested, ok := simplify.AsPresence(test)
		if !ok || len(r.types) == 0 || !expr.Same(tested.Root, root) {
			continue
		}
		field := v.field.Key(tested.Keys()...)
		if _, known := r.shapeAt(field); !known || r.mayBeNull(field) {
			continue
		}
		rest := expr.And(slices.Concat(terms[:i], terms[i+1:])...)
		leaf, _ := below(rest, tested)
		both, whole := below(expr.List(rest, v.message), tested)
		if leaf != rest && (whole || len(v.field) == 0) {
			parts := expr.Children(both)
			return violation{field, simplify.Both(wayTo(tested, parts[0], whole), parts[0]), parts[1], v.several}
		}
	}
	return v
}

// wayTo tests for a leaf, where another test relies on the way there.
func wayTo(leaf expr.Chain, test expr.Expr, whole bool) expr.Expr {
	if whole || readersOf(leaf, expr.Chains(test, leaf.Root.AsIdent())) == 0 {
		return expr.True
	}
	return leaf.Expr()
}

func (r review) mayBeNull(field fieldpath.Path) bool {
	t := objectType(r.Kinds, false)
	for _, step := range field {
		if step.Kind == fieldpath.Each {
			t = t.ItemType()
		} else {
			t, _ = t.FieldType(step.Key)
		}
	}
	return t.Kinds&symbolic.Null != 0
}

// below writes `self` for the end of a chain, and reports whether nothing else read the chain's root.
func below(e expr.Expr, leaf expr.Chain) (rewritten expr.Expr, whole bool) {
	whole, n := true, len(leaf.Steps)
	changed := false
	rewritten = expr.RewriteChains(e, leaf.Root.AsIdent(), func(c expr.Chain) expr.Expr {
		if !simplify.LeadsThrough(c, leaf) || c.IsOptional(n) {
			whole = false
			return c.Expr()
		}
		changed = true
		return expr.Chain{Root: self, Steps: c.Steps[n:], Test: c.Test}.Expr()
	})
	if !changed {
		return e, whole
	}
	return rewritten, whole
}
