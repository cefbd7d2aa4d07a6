package expr

import (
	"iter"
	"slices"
)

// Children returns the operands of a node: a method's target first, and a map's keys and values in turn.
// The slice must not be changed.
func Children(e Expr) []Expr { return e.children }

// withChildren returns a node like e with other operands, given in the order of Children.
func withChildren(e Expr, children []Expr) Expr {
	changed := newNode(e.Kind(), e.name, children)
	changed.method, changed.marks = e.method, e.marks
	return changed
}

// MapChildren returns a node with f applied to each of its operands, in order. It knows nothing of scope.
// If f changes none, the result is the node itself.
func MapChildren(e Expr, f func(Expr) Expr) Expr {
	var mapped []Expr
	for i, child := range e.children {
		if replacement := f(child); replacement != child {
			if mapped == nil {
				mapped = slices.Clone(e.children)
			}
			mapped[i] = replacement
		}
	}
	if mapped == nil {
		return e
	}
	return withChildren(e, mapped)
}

// Contains reports whether any node of a tree passes the test.
func Contains(e Expr, test func(Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.children, func(child Expr) bool { return Contains(child, test) })
}

// Nodes yields every node of a tree, parents first.
func Nodes(e Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) { Contains(e, func(node Expr) bool { return !yield(node) }) }
}

// Count returns how often a tree is written within another.
func Count(e, part Expr) (count int) {
	if e.size < part.size || e.names&part.names != part.names {
		return 0
	}
	if Same(e, part) {
		return 1
	}
	for _, child := range e.children {
		count += Count(child, part)
	}
	return count
}
