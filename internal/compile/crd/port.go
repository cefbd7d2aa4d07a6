package crd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	apiservercel "k8s.io/apiserver/pkg/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// porter carries an expression from admission's CEL, which sees plain JSON, to a schema's, which sees
// typed values under escaped names. It follows each value to its node, and objects to whatever the
// two would not evaluate alike.
type porter struct {
	// escaped is true for an expression that is already a schema's, and is only being read.
	escaped bool
	// objection is the first reason for which the result may mean something else.
	objection string
	// visited holds the nodes that the expression reads, their parents among them.
	visited []*node
}

// scope gives the node of each name that stands for a part of the object.
type scope map[string]*node

func (p *porter) port(e expr.Expr, at *node) expr.Expr {
	return p.use(e, scope{nameSelf: at, nameOldSelf: at}, computed)
}

// fields returns the paths that were read and lead to no other.
func (p *porter) fields() []fieldpath.Path {
	var paths []fieldpath.Path
	for _, n := range p.visited {
		if !slices.ContainsFunc(paths, func(path fieldpath.Path) bool { return path.HasPrefix(n.path) }) {
			paths = append(slices.DeleteFunc(paths, n.path.HasPrefix), n.path)
		}
	}
	return paths
}

func (p *porter) object(format string, args ...any) {
	if p.objection == "" {
		p.objection = fmt.Sprintf(format, args...)
	}
}

// usage is what an expression does with a whole value.
type usage int

const (
	compared usage = iota
	computed
)

func (p *porter) use(e expr.Expr, names scope, how usage) expr.Expr {
	ported, n := p.value(e, names)
	p.check(n, how)
	return ported
}

func (p *porter) check(n *node, how usage) {
	if n == nil {
		return
	}
	if why := n.seenOtherwise(how); why != "" {
		p.object("%s", why)
	}
}

// seenOtherwise says how a schema's CEL sees a value at or below the node that admission's does not, or "".
func (n *node) seenOtherwise(how usage) string {
	for inner := range n.all() {
		switch format, listType := inner.text("format"), inner.text("x-kubernetes-list-type"); {
		case inner.shape() == schema.String && slices.Contains([]string{"byte", "date", "date-time", "duration"}, format):
			return fmt.Sprintf("a schema's CEL sees %s as a %s, and not as a string", inner, format)
		case listType == "set" || listType == "map":
			return fmt.Sprintf("a schema's CEL ignores the order of %s", inner)
		case inner.is("nullable"):
			return fmt.Sprintf("%s may be null, which a schema's CEL takes for absent", inner)
		case inner.isResource() || inner.isMetadata() || inner.is("x-kubernetes-preserve-unknown-fields"):
			return fmt.Sprintf("a schema's CEL sees only a part of %s", inner)
		case inner.shape() == schema.Number && how == computed:
			return fmt.Sprintf("a schema's CEL computes with %s as a double, even when it is whole", inner)
		}
	}
	return ""
}

// value returns the ported expression, and the node of its value if that is a part of the object, or an optional of one.
func (p *porter) value(e expr.Expr, names scope) (expr.Expr, *node) {
	if operand, access, ok := expr.AsAccess(e); ok {
		ported, n := p.value(operand, names)
		key, child := p.field(n, access.Key)
		if access.Optional {
			return expr.Optional(ported, key), child
		}
		return expr.Select(ported, key), child
	}
	switch {
	case e.Kind() == ast.IdentKind:
		if n := names[e.AsIdent()]; n != nil {
			p.visited = append(p.visited, n)
		}
		return e, names[e.AsIdent()]
	case len(expr.LoopVariables(e)) > 0:
		return p.loop(e, names)
	case e.Kind() == ast.CallKind:
		return p.call(e, names)
	}
	return p.useOperands(e, names, computed), nil
}

func (p *porter) useOperands(e expr.Expr, names scope, how usage) expr.Expr {
	return expr.MapChildren(e, func(operand expr.Expr) expr.Expr { return p.use(operand, names, how) })
}

// field returns the key under which a schema's CEL finds a field or an entry, and its node.
func (p *porter) field(n *node, key string) (string, *node) {
	if n == nil {
		return key, nil
	}
	if n.shape() == schema.Map {
		return key, p.visit(n.elem())
	}
	name := key
	if unescaped, ok := apiservercel.Unescape(key); p.escaped && ok {
		name = unescaped
	}
	child := n.property(name)
	escaped, nameable := apiservercel.Escape(name)
	switch {
	case child == nil && n.isMetadata():
		p.object("a schema's CEL cannot read %s", n.path.Key(name))
	case child == nil:
		p.object("the schema does not declare %s", n.path.Key(name))
	case !nameable:
		p.object("a schema's CEL has no name for %s", child)
	}
	return escaped, p.visit(child)
}

func (p *porter) visit(n *node) *node {
	if n != nil {
		if p.visited = append(p.visited, n); n.is("nullable") {
			p.check(n, compared)
		}
	}
	return n
}

// inside returns the node of the items or values of a collection.
func (p *porter) inside(n *node) *node {
	if n != nil && n.elem() == nil {
		p.object("a schema's CEL cannot treat %s as a list or map", n)
	}
	if n == nil {
		return nil
	}
	return p.visit(n.elem())
}

func (p *porter) call(e expr.Expr, names scope) (expr.Expr, *node) {
	function, operands := e.AsCall().FunctionName(), expr.Children(e)
	// first ports the first operand without using its value.
	first := func() (ported expr.Expr, n *node) {
		done := false
		return expr.MapChildren(e, func(operand expr.Expr) expr.Expr {
			if done {
				return p.use(operand, names, computed)
			}
			ported, n = p.value(operand, names)
			done = true
			return ported
		}), n
	}
	switch function {
	case operators.Has, "hasValue":
		ported, _ := first()
		if inner := expr.Children(ported)[0]; function == operators.Has && inner.Kind() != ast.SelectKind {
			operand, access, _ := expr.AsAccess(inner)
			return expr.Has(operand, access.Key), nil
		}
		return ported, nil
	case "value", "orValue":
		return first()
	case operators.Index, operators.OptIndex:
		ported, n := first()
		return ported, p.inside(n)
	case "size":
		ported, n := first()
		if n != nil && n.elem() == nil {
			p.check(n, compared)
		}
		return ported, nil
	case operators.In:
		return p.membership(operands[0], operands[1], names), nil
	case "dyn":
		if isLiteral(operands[0]) {
			return operands[0], nil // A parameter, whose size the cost estimate then sees.
		}
		return first()
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals, "double":
		return p.useOperands(e, names, compared), nil
	}
	return p.useOperands(e, names, computed), nil
}

func isLiteral(e expr.Expr) bool { return len(expr.FreeNames(e)) == 0 }

func (p *porter) membership(item, collection expr.Expr, names scope) expr.Expr {
	ported, n := p.value(collection, names)
	if key, constant := expr.AsString(item); constant && n != nil && n.shape() == schema.Object {
		escaped, _ := p.field(n, key)
		return expr.Has(ported, escaped)
	}
	if n != nil && n.shape() != schema.Map {
		p.check(p.inside(n), compared)
	}
	return expr.Call(operators.In, p.use(item, names, compared), ported)
}

func (p *porter) loop(e expr.Expr, names scope) (expr.Expr, *node) {
	macro, variables, operands := e.AsCall().FunctionName(), expr.LoopVariables(e), expr.Children(e)
	target, n := p.value(operands[0], names)
	inner := maps.Clone(names)
	for _, variable := range variables {
		delete(inner, variable)
	}
	overKeys := n != nil && n.shape() == schema.Map && len(variables) == 1
	if macro == "optMap" || macro == "optFlatMap" {
		inner[variables[0]] = n
	} else if !overKeys {
		inner[variables[len(variables)-1]] = p.inside(n)
	}
	args := slices.Clone(operands[1:])
	for i := len(variables); i < len(args); i++ {
		args[i] = p.use(args[i], inner, computed)
	}
	if overKeys || macro != "filter" && macro != "sortBy" {
		n = nil
	}
	return expr.Method(target, macro, args...), n
}
