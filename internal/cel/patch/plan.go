package patch

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// planner collects the operations of one change.
type planner struct {
	first      bool
	operations []Operation
}

func (n *planner) plan(verb Verb, p place, value expr.Expr) {
	switch verb {
	case Default:
		n.write(Default, p.where(expr.Not(p.present())), value)
	case Set:
		n.write(Set, p, value)
	case Add:
		n.add(p, value)
	case Merge:
		n.merge(p, value)
	case Remove:
		n.operations = append(n.operations, Operation{place: p.where(p.present()), Verb: Remove})
	}
}

func (n *planner) write(verb Verb, p place, value expr.Expr) {
	n.operations = append(n.operations, Operation{place: p, Verb: verb, Value: convert(value, p.t)})
}

// add takes an item or a list of them. Where the form of the value does not tell which, the request does.
func (n *planner) add(list place, value expr.Expr) {
	switch v := expr.Bare(value); {
	case v.Kind() == ast.MapKind, v.Kind() == ast.LiteralKind, isText(v), list.t.Elem().Shape() == schema.List:
		value = expr.List(value)
	case !isList(v):
		value = expr.Template("type(_0) == list ? _0 : dyn([_0])", expr.Dyn(v))
	}
	n.eachItem(list, value, n.addItem)
}

func (n *planner) addItem(list place, item expr.Expr) {
	item = convert(item, list.t.Elem())
	other := expr.Fresh("other", item)
	held := expr.Loop(list.items(), "exists", other, sameItem(list.t, expr.Ident(other), item))
	n.operations = append(n.operations, Operation{place: list.where(expr.Not(held)), Verb: Add, Value: item, first: n.first})
}

// eachItem visits the items of a list in the order in which to insert them. It follows the form of
// the expression as far as it can, since only the fields that an item spells out can be merged in depth.
func (n *planner) eachItem(list place, items expr.Expr, visit func(place, expr.Expr)) {
	items = expr.Bare(items)
	operands := expr.Children(items)
	inOrder := slices.All[[]expr.Expr]
	if n.first {
		inOrder = slices.Backward[[]expr.Expr]
	}
	switch {
	case list.isRead(items):
	case expr.IsPlainList(items):
		for _, item := range inOrder(operands) {
			branches(list, item, visit)
		}
	case expr.IsCall(items, operators.Add):
		for _, part := range inOrder(operands) {
			n.eachItem(list, part, visit)
		}
	case expr.IsCall(items, operators.Conditional):
		branches(list, items, func(list place, items expr.Expr) { n.eachItem(list, items, visit) })
	case expr.IsCall(items, "map") && expr.IsLoop(items):
		list = list.over(operands[0], false)
		bindings := map[string]expr.Expr{operands[1].AsIdent(): expr.Ident(list.innermost().item)}
		if len(operands) == 4 {
			list = list.where(expr.Substitute(operands[2], bindings))
		}
		branches(list, expr.Substitute(operands[len(operands)-1], bindings), visit)
	default:
		list = list.over(items, false)
		visit(list, expr.Ident(list.innermost().item))
	}
}

// branches visits each value that a nest of conditionals may give, behind its condition.
func branches(p place, value expr.Expr, visit func(place, expr.Expr)) {
	if value = expr.Bare(value); !expr.IsCall(value, operators.Conditional) {
		visit(p, value)
		return
	}
	operands := expr.Children(value)
	branches(p.where(operands[0]), operands[1], visit)
	branches(p.where(expr.Not(operands[0])), operands[2], visit)
}

// sameItem tests whether an item that a list holds stands for a new one.
func sameItem(list *schema.Type, held, item expr.Expr) expr.Expr {
	var tests []expr.Expr
	for i, key := range list.ListKeys() {
		// The API server gives a default to a second key, such as the protocol of a port.
		if value, spelt := entry(item, key); spelt {
			tests = append(tests, expr.Equal(expr.OrValue(expr.Optional(held, key), expr.Null), expr.Dyn(value)))
		} else if i == 0 && expr.Bare(item).Kind() != ast.MapKind {
			tests = append(tests, expr.Equal(expr.Optional(held, key), expr.Optional(expr.Dyn(item), key)))
		}
	}
	if len(tests) == 0 {
		return expr.Equal(held, expr.Dyn(item))
	}
	return expr.And(tests...)
}

// finalizers is the one list of plain values that Kubernetes merges as a set.
var finalizers = fieldpath.Of("metadata", "finalizers")

func (n *planner) merge(p place, value expr.Expr) {
	value = expr.Bare(value)
	switch shape := p.t.Shape(); {
	case expr.IsNull(value):
		n.plan(Remove, p, value)
	case len(p.t.ListKeys()) > 0:
		n.eachItem(p, value, n.mergeItem)
	case slices.Equal(pattern(p.steps), finalizers):
		n.add(p, value)
	case shape != schema.Any && shape != schema.Map && shape != schema.Object:
		n.write(Set, p, value)
	case expr.IsCall(value, operators.Conditional):
		branches(p, value, n.merge)
	case value.Kind() == ast.MapKind:
		n.mergeEntries(p, value, nil)
	case shape == schema.Any && p.known < len(p.steps):
		n.write(Set, p, value)
	default:
		n.mergeComputed(p, value)
	}
}

func (n *planner) mergeEntries(p place, value expr.Expr, except []string) {
	if len(expr.Entries(value)) == 0 && p.t.Shape() != schema.Map {
		n.plan(Default, p, value) // An empty object can mean something, as emptyDir does.
	}
	for _, e := range expr.Entries(value) {
		key, value := expr.Bare(e.Key), e.Value
		switch name, _ := expr.AsString(key); {
		case slices.Contains(except, name):
		case e.Optional:
			n.merge(p.key(key).where(expr.Method(value, "hasValue")), expr.Method(value, "value"))
		default:
			n.merge(p.key(key), value)
		}
	}
}

// mergeComputed merges a map whose keys only a request can tell. Each of its values replaces the old one whole.
func (n *planner) mergeComputed(p place, value expr.Expr) {
	p = p.over(expr.Template("_0 == null ? {} : _0", expr.Dyn(value)), true)
	item := expr.Ident(p.innermost().item)
	p = p.key(expr.Ident(p.innermost().index))
	n.write(Set, p.where(expr.Not(expr.Equal(item, expr.Null))), item)
	n.plan(Remove, p.where(expr.Equal(item, expr.Null)), nil)
}

func (n *planner) mergeItem(list place, item expr.Expr) {
	held, found := list.loopedItem(item)
	if !found {
		n.addItem(list, item)
		held = list.each()
		held = held.where(sameItem(list.t, held.value(), convert(item, held.t)))
	}
	if item.Kind() == ast.MapKind {
		n.mergeEntries(held, item, list.t.ListKeys())
	} else {
		n.mergeComputed(held, item)
	}
}

// loopedItem finds the held item without a search, where a loop runs over this very list and the
// new item takes its key from the loop's: containers.map(c, {"name": c.name, ...}).
func (p place) loopedItem(item expr.Expr) (place, bool) {
	key := p.t.ListKeys()[0]
	value, spelt := entry(item, key)
	for _, l := range p.loops {
		if spelt && p.isRead(l.source) && expr.Print(expr.Bare(value)) == expr.Print(expr.Select(expr.Ident(l.item), key)) {
			return p.itemOf(l), true
		}
	}
	return p, false
}
