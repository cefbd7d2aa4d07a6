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
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// crdRewriter carries an expression from admission's CEL, which sees plain JSON, to a schema's, which sees
// typed values under escaped names. It follows each value to its node, and objects to whatever the
// two would not evaluate alike.
type crdRewriter struct {
	// escaped is true for an expression that is already a schema's, and is only being read.
	escaped bool
	// objection is the first reason for which the result may mean something else.
	objection string
	// visited holds the nodes that the expression reads, their parents among them.
	visited []*node
}

// scope gives the node of each name that stands for a part of the object.
type scope map[string]*node

func (r *crdRewriter) rewrite(e expr.Expr, at *node) expr.Expr {
	return r.use(e, scope{policy.NameSelf: at, policy.NameOldSelf: at}, computed)
}

// fields returns the paths that were read and lead to no other.
func (r *crdRewriter) fields() []fieldpath.Path {
	var paths []fieldpath.Path
	for _, n := range r.visited {
		if !slices.ContainsFunc(paths, func(path fieldpath.Path) bool { return path.HasPrefix(n.path) }) {
			paths = append(slices.DeleteFunc(paths, n.path.HasPrefix), n.path)
		}
	}
	return paths
}

func (r *crdRewriter) objectf(format string, args ...any) {
	if r.objection == "" {
		r.objection = fmt.Sprintf(format, args...)
	}
}

// usage is what an expression does with a whole value.
type usage int

const (
	compared usage = iota
	computed
)

func (r *crdRewriter) use(e expr.Expr, names scope, how usage) expr.Expr {
	rewritten, n := r.value(e, names)
	r.check(n, how)
	return rewritten
}

func (r *crdRewriter) check(n *node, how usage) {
	if n == nil {
		return
	}
	if why := n.seenOtherwise(how); why != "" {
		r.objectf("%s", why)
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

// value returns the rewritten expression, and the node of its value if that is a part of the object, or an optional of one.
func (r *crdRewriter) value(e expr.Expr, names scope) (expr.Expr, *node) {
	if operand, access, ok := expr.AsAccess(e); ok {
		rewritten, n := r.value(operand, names)
		key, child := r.field(n, access.Key)
		if access.Optional {
			return expr.Optional(rewritten, key), child
		}
		return expr.Select(rewritten, key), child
	}
	switch {
	case e.Kind() == ast.IdentKind:
		if n := names[e.AsIdent()]; n != nil {
			r.visited = append(r.visited, n)
		}
		return e, names[e.AsIdent()]
	case len(expr.LoopVariables(e)) > 0:
		return r.loop(e, names)
	case e.Kind() == ast.CallKind:
		return r.call(e, names)
	}
	return r.useOperands(e, names, computed), nil
}

func (r *crdRewriter) useOperands(e expr.Expr, names scope, how usage) expr.Expr {
	return expr.MapChildren(e, func(operand expr.Expr) expr.Expr { return r.use(operand, names, how) })
}

// field returns the key under which a schema's CEL finds a field or an entry, and its node.
func (r *crdRewriter) field(n *node, key string) (string, *node) {
	if n == nil {
		return key, nil
	}
	if n.shape() == schema.Map {
		return key, r.visit(n.elem())
	}
	name := key
	if unescaped, ok := apiservercel.Unescape(key); r.escaped && ok {
		name = unescaped
	}
	child := n.property(name)
	escaped, nameable := apiservercel.Escape(name)
	switch {
	case child == nil && n.isMetadata():
		r.objectf("a schema's CEL cannot read %s", n.path.Key(name))
	case child == nil:
		r.objectf("the schema does not declare %s", n.path.Key(name))
	case !nameable:
		r.objectf("a schema's CEL has no name for %s", child)
	}
	return escaped, r.visit(child)
}

func (r *crdRewriter) visit(n *node) *node {
	if n != nil {
		if r.visited = append(r.visited, n); n.is("nullable") {
			r.check(n, compared)
		}
	}
	return n
}

// inside returns the node of the items or values of a collection.
func (r *crdRewriter) inside(n *node) *node {
	if n != nil && n.elem() == nil {
		r.objectf("a schema's CEL cannot treat %s as a list or map", n)
	}
	if n == nil {
		return nil
	}
	return r.visit(n.elem())
}

func (r *crdRewriter) call(e expr.Expr, names scope) (expr.Expr, *node) {
	function, operands := e.AsCall().FunctionName(), expr.Children(e)
	// first rewrites the first operand without using its value.
	first := func() (rewritten expr.Expr, n *node) {
		done := false
		return expr.MapChildren(e, func(operand expr.Expr) expr.Expr {
			if done {
				return r.use(operand, names, computed)
			}
			rewritten, n = r.value(operand, names)
			done = true
			return rewritten
		}), n
	}
	switch function {
	case operators.Has, "hasValue":
		rewritten, _ := first()
		if inner := expr.Children(rewritten)[0]; function == operators.Has && inner.Kind() != ast.SelectKind {
			operand, access, _ := expr.AsAccess(inner)
			return expr.Has(operand, access.Key), nil
		}
		return rewritten, nil
	case "value", "orValue":
		return first()
	case operators.Index, operators.OptIndex:
		rewritten, n := first()
		return rewritten, r.inside(n)
	case "size":
		rewritten, n := first()
		if n != nil && n.elem() == nil {
			r.check(n, compared)
		}
		return rewritten, nil
	case operators.In:
		return r.membership(operands[0], operands[1], names), nil
	case "dyn":
		if isLiteral(operands[0]) {
			return operands[0], nil // A parameter, whose size the cost estimate then sees.
		}
		return first()
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals, "double":
		return r.useOperands(e, names, compared), nil
	}
	return r.useOperands(e, names, computed), nil
}

func isLiteral(e expr.Expr) bool { return len(expr.FreeNames(e)) == 0 }

func (r *crdRewriter) membership(item, collection expr.Expr, names scope) expr.Expr {
	rewritten, n := r.value(collection, names)
	if key, constant := expr.AsString(item); constant && n != nil && n.shape() == schema.Object {
		escaped, _ := r.field(n, key)
		return expr.Has(rewritten, escaped)
	}
	if n != nil && n.shape() != schema.Map {
		r.check(r.inside(n), compared)
	}
	return expr.Call(operators.In, r.use(item, names, compared), rewritten)
}

func (r *crdRewriter) loop(e expr.Expr, names scope) (expr.Expr, *node) {
	macro, variables, operands := e.AsCall().FunctionName(), expr.LoopVariables(e), expr.Children(e)
	target, n := r.value(operands[0], names)
	inner := maps.Clone(names)
	for _, variable := range variables {
		delete(inner, variable)
	}
	overKeys := n != nil && n.shape() == schema.Map && len(variables) == 1
	if macro == "optMap" || macro == "optFlatMap" {
		inner[variables[0]] = n
	} else if !overKeys {
		inner[variables[len(variables)-1]] = r.inside(n)
	}
	args := slices.Clone(operands[1:])
	for i := len(variables); i < len(args); i++ {
		args[i] = r.use(args[i], inner, computed)
	}
	if overKeys || macro != "filter" && macro != "sortBy" {
		n = nil
	}
	return expr.Method(target, macro, args...), n
}
