package expr

import (
	"iter"
	"slices"

	"github.com/google/cel-go/common/ast"
)

// Children returns the operands of a node. A method's target comes first.
func Children(e Expr) []Expr {
	var children []Expr
	switch e.Kind() {
	case ast.SelectKind:
		return []Expr{e.AsSelect().Operand()}
	case ast.ListKind:
		return e.AsList().Elements()
	case ast.CallKind:
		call := e.AsCall()
		if !call.IsMemberFunction() {
			return call.Args()
		}
		return append([]Expr{call.Target()}, call.Args()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			children = append(children, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			children = append(children, field.AsStructField().Value())
		}
	}
	return children
}

// withChildren returns a node like e with other operands, given in the order of Children.
func withChildren(e Expr, children []Expr) Expr {
	var entries []ast.EntryExpr
	switch e.Kind() {
	case ast.SelectKind:
		return factory.NewSelect(0, children[0], e.AsSelect().FieldName())
	case ast.ListKind:
		return factory.NewList(0, children, e.AsList().OptionalIndices())
	case ast.CallKind:
		if e.AsCall().IsMemberFunction() {
			return Method(children[0], e.AsCall().FunctionName(), children[1:]...)
		}
		return Call(e.AsCall().FunctionName(), children...)
	case ast.MapKind:
		for i, entry := range e.AsMap().Entries() {
			entries = append(entries, factory.NewMapEntry(0, children[2*i], children[2*i+1], entry.AsMapEntry().IsOptional()))
		}
		return factory.NewMap(0, entries)
	case ast.StructKind:
		for i, entry := range e.AsStruct().Fields() {
			field := entry.AsStructField()
			entries = append(entries, factory.NewStructField(0, field.Name(), children[i], field.IsOptional()))
		}
		return factory.NewStruct(0, e.AsStruct().TypeName(), entries)
	}
	return e
}

// operands returns the Children of a node as a first one, which may be nil, and the rest. That
// takes no allocation for the common kinds, and the compiler spends much of its time walking trees.
func operands(e Expr) (first Expr, rest []Expr) {
	switch e.Kind() {
	case ast.IdentKind, ast.LiteralKind:
		return nil, nil
	case ast.SelectKind:
		return e.AsSelect().Operand(), nil
	case ast.CallKind:
		call := e.AsCall()
		if call.IsMemberFunction() {
			return call.Target(), call.Args()
		}
		return nil, call.Args()
	}
	return nil, Children(e)
}

// MapChildren returns a node with f applied to each of its operands, in order. It knows nothing of scope.
// If f changes none, the result is the node itself.
func MapChildren(e Expr, f func(Expr) Expr) Expr {
	var mapped []Expr
	i := 0
	visit := func(child Expr) {
		if replacement := f(child); replacement != child {
			if mapped == nil {
				mapped = slices.Clone(Children(e))
			}
			mapped[i] = replacement
		}
		i++
	}
	first, rest := operands(e)
	if first != nil {
		visit(first)
	}
	for _, child := range rest {
		visit(child)
	}
	if mapped == nil {
		return e
	}
	return withChildren(e, mapped)
}

// anyChild reports whether an operand of the node passes the test.
func anyChild(e Expr, test func(Expr) bool) bool {
	first, rest := operands(e)
	return first != nil && test(first) || slices.ContainsFunc(rest, test)
}

// Contains reports whether any node of a tree passes the test.
func Contains(e Expr, test func(Expr) bool) bool {
	return test(e) || anyChild(e, func(child Expr) bool { return Contains(child, test) })
}

// Nodes yields every node of a tree, parents first.
func Nodes(e Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) { Contains(e, func(node Expr) bool { return !yield(node) }) }
}
