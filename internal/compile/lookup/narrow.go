package lookup

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// narrow replaces each read of a lookup with the rows of a table, and chooses for each loop the
// table that leaves it the fewest objects to go through.
func (p *planner) narrow(e expr.Expr) expr.Expr {
	if l := p.lookupAt(e); l != nil {
		return p.rows(l, probe{})
	}
	if access, ok := expr.AsVariable(e); ok {
		p.need(access.Key)
		return e
	}
	if l, ok := p.asLoop(e); ok {
		if narrowed := p.narrowLoop(l); narrowed != nil {
			return narrowed
		}
	}
	return expr.MapChildren(e, p.narrow)
}

// lookupAt returns the lookup that an expression names, if it does.
func (p *planner) lookupAt(e expr.Expr) *source {
	if operand, access, ok := expr.AsAccess(e); ok && expr.IsIdent(operand, policy.NameLookups) {
		return p.sources[access.Key]
	}
	return nil
}

// loop is source.macro(name, test, rest...).
type loop struct {
	source      *source
	macro, name string
	test        expr.Expr
	// result is the last argument of a map.
	result expr.Expr
}

// asLoop takes apart a loop over a lookup. It sees through variables, and merges the filters and maps on the way into the loop.
func (p *planner) asLoop(e expr.Expr) (loop, bool) {
	operands := expr.Children(e)
	if expr.IsCall(e, operators.In) {
		name := expr.Fresh("item", operands...)
		return p.asLoop(expr.Loop(operands[1], operators.Exists, name, expr.Equal(expr.Ident(name), operands[0])))
	}
	if len(expr.LoopVariables(e)) != 1 {
		return loop{}, false
	}
	l := loop{macro: e.AsCall().FunctionName(), name: operands[1].AsIdent(), test: operands[2]}
	switch l.macro {
	case operators.Map:
		if l.result = operands[len(operands)-1]; len(operands) == 3 {
			l.test = expr.True
		}
	case operators.Exists, operators.All, operators.ExistsOne, operators.Filter:
	default:
		return loop{}, false
	}
	over := p.definition(operands[0])
	if l.source = p.lookupAt(over); l.source != nil {
		return l, true
	}
	if inner, ok := p.asLoop(over); ok && (inner.macro == operators.Filter || inner.macro == operators.Map) {
		return l.after(inner), true
	}
	return loop{}, false
}

// definition returns what an expression stands for, if it only reads a variable, or unwraps a map of one entry.
func (p *planner) definition(e expr.Expr) expr.Expr {
	e = expr.Bare(e)
	if access, ok := expr.AsVariable(e); ok && p.written[access.Key] != nil {
		return p.definition(p.written[access.Key].Expr)
	}
	if operand, access, ok := expr.AsAccess(e); ok && !access.Optional {
		if fields := p.definition(operand); fields.Kind() == ast.MapKind && len(expr.Entries(fields)) == 1 {
			entry := expr.Entries(fields)[0]
			if key, constant := expr.AsString(entry.Key); constant && key == access.Key && !entry.Optional {
				return p.definition(entry.Value)
			}
		}
	}
	return e
}

// after returns the one loop that does what this one does with the result of a filter or map.
func (l loop) after(inner loop) loop {
	parts := slices.DeleteFunc([]expr.Expr{l.test, l.result, inner.test, inner.result}, func(e expr.Expr) bool { return e == nil })
	merged := loop{source: inner.source, macro: l.macro, name: expr.Fresh("other", parts...)}
	bind := func(e expr.Expr, name string, value expr.Expr) expr.Expr {
		return expr.Substitute(e, map[string]expr.Expr{name: value})
	}
	item := expr.Ident(merged.name)
	kept := bind(inner.test, inner.name, item)
	if inner.result != nil {
		item = bind(inner.result, inner.name, item)
	}
	if merged.test = expr.And(kept, bind(l.test, l.name, item)); l.macro == operators.All {
		merged.test = expr.Or(expr.Not(kept), bind(l.test, l.name, item))
	}
	if l.result != nil {
		merged.result = bind(l.result, l.name, item)
	} else if l.macro == operators.Filter && inner.result != nil {
		merged.macro, merged.result = operators.Map, item
	}
	return merged
}

// narrowLoop returns nil if the loop must go through all the objects.
func (p *planner) narrowLoop(l loop) expr.Expr {
	if l.source.objectName != nil {
		return nil
	}
	found := row{map[string]*index.Column{l.name: {}}, l.source.t}.probes(l.test, l.macro != operators.All)
	isTest := l.macro == operators.Exists || l.macro == operators.All
	if len(found) == 0 || !isTest && len(found) > 1 || slices.ContainsFunc(found, func(each probe) bool { return !each.suits(l, isTest) }) {
		return nil
	}
	body := []expr.Expr{p.narrow(l.test)}
	if l.result != nil {
		body = append(body, p.narrow(l.result))
	}
	if !isTest {
		rows := p.rows(l.source, found[0])
		for _, guard := range found[0].around {
			rows = expr.If(p.narrow(guard.of), rows, expr.List())
		}
		return expr.Loop(rows, l.macro, l.name, body...)
	}
	// Several probes may find one object, which makes no difference to a test.
	anyFound := expr.False
	for _, each := range found {
		test := expr.Loop(p.rows(l.source, each), operators.Exists, l.name, resultIs(body[0], l.macro == operators.Exists))
		for _, e := range each.around {
			if e.name == "" {
				test = expr.And(p.narrow(e.of), test)
			} else {
				test = expr.Loop(p.narrow(e.of), operators.Exists, e.name, test)
			}
		}
		anyFound = expr.Or(anyFound, test)
	}
	return resultIs(anyFound, l.macro == operators.Exists)
}

// suits reports whether the loop means the same within the probe's own loops. Those would
// repeat the items of a list, and must not hide a name that the loop reads from further out.
func (p probe) suits(l loop, isTest bool) bool {
	return !slices.ContainsFunc(p.around, func(e enclosure) bool {
		return e.name != "" && (!isTest || e.name != l.name && expr.Reads(l.test, e.name))
	})
}

// rowsFunction stands for the rows of a table until its shape is known. It takes the table's number, a namespace and a key.
const rowsFunction = "@rows"

func tableNumber(call expr.Expr) int {
	return int(call.AsCall().Args()[0].AsLiteral().Value().(int64))
}

// rows gives the objects of a lookup that a probe finds, or all for the zero probe.
func (p *planner) rows(l *source, found probe) expr.Expr {
	t := index.Table{Source: l.Source, ByNamespace: l.namespace != nil, Key: found.key, Where: found.where}
	if l.objectName != nil {
		t.Key, found.value = &index.Column{Path: namePath}, l.objectName
	}
	rows := p.call(l, t, found.value)
	if !l.mayHoldRequest {
		return rows
	}
	// What is being created is not there yet. A namesake in the index was deleted just now, or is the manifest itself.
	createsNothing := expr.Template(`_0.operation != "CREATE" || _0.?subResource.orValue("") != ""`, request)
	return expr.Loop(rows, operators.Filter, "stored", expr.Or(createsNothing, l.isOtherKind(), l.isOtherObject(expr.Ident("stored"))))
}

func (p *planner) call(l *source, t index.Table, value expr.Expr) expr.Expr {
	arguments := []expr.Expr{expr.Int(int64(p.tableFor(l, t))), expr.Null, expr.Null}
	for i, argument := range []expr.Expr{l.namespace, value} {
		if argument != nil {
			arguments[i+1] = p.narrow(argument)
		}
	}
	return expr.Call(rowsFunction, arguments...)
}

// isOtherKind tests whether the request is not about the lookup's kind.
func (l *source) isOtherKind() expr.Expr {
	otherName := expr.Template("_0.resource.resource != _1", request, expr.String(l.Resource))
	if l.Resource == "" {
		otherName = expr.Template("_0.kind.kind != _1", request, expr.String(l.Kind))
	}
	return expr.Or(expr.Template("_0.resource.group != _1", request, expr.String(l.Group)), otherName)
}

// isOtherObject tests whether a row is not the object of the request, given that it has its kind.
func (l *source) isOtherObject(stored expr.Expr) expr.Expr {
	otherName := expr.Template(`_0.metadata.name != _1.?name.orValue("")`, stored, request)
	if l.namespace == requestNamespace {
		return otherName
	}
	return expr.Or(otherName, expr.Template(`_0.metadata.?namespace.orValue(_1) != _1`, stored, requestNamespace))
}
