// Package patch turns changes at field paths into the CEL of a JSON patch.
//
// Plan takes a change apart into operations, each with the loops and tests that lead to it. Write
// joins operations into one expression for a MutatingAdmissionPolicy. All of them read the object
// as it was before the patch, so Write also orders them such that none moves another's target.
package patch

import (
	"iter"
	"reflect"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Verb is what a change does. It is the name of its field in a rule.
type Verb string

// The verbs.
const (
	Default Verb = "default"
	Set     Verb = "set"
	Add     Verb = "add"
	Merge   Verb = "merge"
	Remove  Verb = "remove"
)

// Change is a parsed v1alpha1.Change.
type Change struct {
	// At is where the change stands in its bylaw.
	At   fieldpath.Path
	Verb Verb
	Path fieldpath.Path
	// Loops run outside those of Path, and Names has a name for each of the first [*] in Path.
	Loops []Loop
	Names []string
	// When and Value may read self, and the names of loops and items. Value is null for Remove.
	When, Value expr.Expr
	// First puts new items at the start of a list.
	First bool
}

// Loop runs over a list.
type Loop struct {
	Name string
	In   expr.Expr
}

// IndexSuffix makes the name of an item's index from that of the item.
const IndexSuffix = "Index"

const nameSelf = "self"

// Map returns the change with each of its expressions rewritten.
func (c Change) Map(rewrite func(expr.Expr) expr.Expr) Change {
	c.Loops = slices.Clone(c.Loops)
	for i, l := range c.Loops {
		c.Loops[i].In = rewrite(l.In)
	}
	c.When, c.Value = rewrite(c.When), rewrite(c.Value)
	return c
}

// Fields yields self and the names of items, each with the path that it stands for.
func (c Change) Fields() iter.Seq2[string, fieldpath.Path] {
	return func(yield func(string, fieldpath.Path) bool) {
		names := c.Names
		for i, step := range c.Path {
			if step.Kind != fieldpath.Each || len(names) == 0 {
				continue
			}
			if !yield(names[0], c.Path[:i+1]) {
				return
			}
			names = names[1:]
		}
		yield(nameSelf, c.Path)
	}
}

// Reads returns the fields that the change's expressions read through its Fields.
func (c Change) Reads() (paths []fieldpath.Path) {
	for name, path := range c.Fields() {
		for _, chain := range expr.Chains(expr.Reserve(expr.List(c.When, c.Value), name), name) {
			paths = append(paths, path.Key(chain.Keys()...))
		}
	}
	return paths
}

// Root is what paths start from: the object, or its pod template.
type Root struct {
	// Path leads to it from the object, through keys alone.
	Path fieldpath.Path
	// Type is nil if it is not known.
	Type *schema.Type
}

// Plan returns the operations that make a change in the requests for which applies is true.
func Plan(c Change, root Root, applies expr.Expr) []Operation {
	p := start(root).where(applies)
	bindings := map[string]expr.Expr{}
	name := func(name string) {
		l := p.innermost()
		bindings[name], bindings[name+IndexSuffix] = expr.Ident(l.item), expr.Ident(l.index)
	}
	if !expr.Reads(c.When, c.Locals()...) {
		p, c.When = p.where(c.When), expr.True
	}
	for _, l := range c.Loops {
		p = p.over(expr.Substitute(l.In, bindings), false)
		name(l.Name)
	}
	names := c.Names
	for i, step := range c.Path {
		switch {
		case step.Kind == fieldpath.Key:
			p = p.key(expr.String(step.Key))
		case step.Kind == fieldpath.Index && (c.Verb != Remove || i < len(c.Path)-1):
			p = p.index(step.Index)
		case step.Kind == fieldpath.Index:
			p = p.each()
			p = p.where(expr.Equal(p.steps[len(p.steps)-1].name, expr.Int(int64(step.Index))))
		default:
			if p = p.each(); len(names) > 0 {
				name(names[0])
				names = names[1:]
			}
		}
	}
	if expr.Reads(expr.List(c.When, c.Value), nameSelf) {
		p, bindings[nameSelf] = p.where(p.present()), p.value()
	}
	p = p.where(expr.Substitute(c.When, bindings))
	planner := planner{first: c.First}
	planner.plan(c.Verb, p, expr.Substitute(c.Value, bindings))
	return slices.DeleteFunc(planner.operations, Operation.isIdle)
}

// Locals returns the names that the change's own expressions may read, self among them.
func (c Change) Locals() []string {
	names := []string{nameSelf}
	for _, l := range c.Loops {
		names = append(names, l.Name, l.Name+IndexSuffix)
	}
	for _, name := range c.Names {
		names = append(names, name, name+IndexSuffix)
	}
	return names
}

// Operation is one operation of a JSON patch, made once for each pass of its loops in which its tests hold.
type Operation struct {
	place
	// Verb is never Merge.
	Verb Verb
	// Value is nil for Remove.
	Value expr.Expr
	first bool
}

// Path returns the fields that the operation may write, with [*] for what only a request can tell.
// For Add that is the list.
func (o Operation) Path() fieldpath.Path { return pattern(o.steps) }

// Spelt returns the part of Path before the first computed key, which is what a schema can be asked for.
func (o Operation) Spelt() fieldpath.Path {
	computed := slices.IndexFunc(o.steps, func(s step) bool { _, constant := expr.AsString(s.name); return !s.isIndex && !constant })
	if computed < 0 {
		return o.Path()
	}
	return pattern(o.steps[:computed])
}

// Type returns that of the field, or nil if it is not known.
func (o Operation) Type() *schema.Type { return o.t }

// Extent returns the widest path whose value the operation may change, parents that it creates aside.
func (o Operation) Extent() fieldpath.Path {
	if path := o.Path(); o.Verb == Remove && o.isItem() {
		return path[:len(path)-1]
	}
	return o.Path()
}

// Test returns what must hold for the operation to be made, in any pass of its loops.
func (o Operation) Test() expr.Expr { return o.exists(expr.True) }

// When returns the operation, made only in requests for which the test is true.
func (o Operation) When(test expr.Expr) Operation {
	o.outer = expr.And(test, o.outer)
	return o
}

func (o Operation) isIdle() bool { return expr.IsBool(o.outer, false) || expr.IsBool(o.inner, false) }

// Removing returns the operation that removes a field beside this one's, wherever this one changes its own.
func (o Operation) Removing(key string) Operation {
	p := o.where(o.differs())
	p.steps, p.t = p.steps[:len(p.steps)-1], p.holder
	p = p.key(expr.String(key))
	return Operation{place: p.where(p.present()), Verb: Remove}
}

// Commutes reports whether two operations give the same result from one patch as from two.
func (o Operation) Commutes(other Operation) bool {
	if !Overlap(o.Extent(), other.Extent()) {
		return true
	}
	mine, myKnown := o.identity()
	theirs, theirKnown := other.identity()
	return slices.Equal(o.Path(), other.Path()) && myKnown && theirKnown && !reflect.DeepEqual(mine, theirs)
}

// identity returns what tells an added item from the others of its list, if that is a constant.
func (o Operation) identity() (any, bool) {
	if o.Verb != Add {
		return nil, false
	}
	if keys := o.t.ListKeys(); len(keys) > 0 {
		key, spelt := entry(o.Value, keys[0])
		if !spelt {
			return nil, false
		}
		return Constant(key)
	}
	return Constant(o.Value)
}

// Overlap reports whether one path may lead to the other or through it.
func Overlap(a, b fieldpath.Path) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] && a[i].Kind != fieldpath.Each && b[i].Kind != fieldpath.Each {
			return false
		}
	}
	return true
}
