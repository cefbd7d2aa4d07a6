package expr

import (
	"maps"
	"slices"
	"strconv"

	"github.com/google/cel-go/common/ast"
)

// binders returns the first arguments of a macro call, which name what it binds in the others.
func binders(e Expr) []Expr {
	if !e.method {
		return nil
	}
	args := e.AsCall().Args()
	count := 0
	switch e.AsCall().FunctionName() {
	case "all", "exists", "exists_one", "existsOne":
		count = len(args) - 1
	case "map", "filter", "sortBy", "optMap", "optFlatMap":
		count = 1
	case "transformList", "transformMap", "transformMapEntry":
		count = 2
	}
	return args[:max(0, min(count, len(args)))]
}

// IsLoop reports whether e is a macro call that binds names.
func IsLoop(e Expr) bool { return len(binders(e)) > 0 }

// LoopVariables returns the names that a macro call binds. They are its first arguments, and
// are in scope in the others.
func LoopVariables(e Expr) []string {
	var names []string
	for _, binder := range binders(e) {
		names = append(names, binder.AsIdent())
	}
	return names
}

// FreeNames returns the names that a tree reads and does not bind.
func FreeNames(e Expr) map[string]bool {
	free := map[string]bool{}
	var walk func(e Expr, bound []string)
	walk = func(e Expr, bound []string) {
		if e.Kind() == ast.IdentKind && !slices.Contains(bound, e.AsIdent()) {
			free[e.AsIdent()] = true
		}
		for i, child := range e.children {
			if walk(child, bound); i == 0 {
				bound = append(bound, LoopVariables(e)...)
			}
		}
	}
	walk(e, make([]string, 0, 8))
	return free
}

// Reads reports whether a tree reads any of the names.
func Reads(e Expr, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return reads(e, name, bitsOf(name)) })
}

func reads(e Expr, name string, wanted bits) bool {
	if e.names&wanted == 0 || e.Kind() == ast.IdentKind {
		return IsIdent(e, name)
	}
	inScope := e.children
	if slices.ContainsFunc(binders(e), func(binder Expr) bool { return IsIdent(binder, name) }) {
		inScope = inScope[:1]
	}
	return slices.ContainsFunc(inScope, func(child Expr) bool { return reads(child, name, wanted) })
}

// Fresh returns the name, or the name and a number, such that none of the trees reads it.
func Fresh(name string, trees ...Expr) string {
	return Unused(name, func(fresh string) bool { return Reads(List(trees...), fresh) })
}

// Unused returns the name, or else the name and the first number from 2 on with which it is not taken.
func Unused(name string, taken func(string) bool) string {
	fresh := name
	for n := 2; taken(fresh); n++ {
		fresh = name + strconv.Itoa(n)
	}
	return fresh
}

// Substitute replaces free names, all at once. A loop variable that would capture a name in a
// replacement is renamed.
func Substitute(e Expr, bindings map[string]Expr) Expr {
	var wanted bits
	for name := range bindings {
		wanted |= bitsOf(name)
	}
	return substitute(e, bindings, wanted)
}

func substitute(e Expr, bindings map[string]Expr, wanted bits) Expr {
	if e.names&wanted == 0 {
		return e
	}
	if e.Kind() == ast.IdentKind {
		if replacement, ok := bindings[e.AsIdent()]; ok {
			return replacement
		}
		return e
	}
	if !slices.ContainsFunc(binders(e), func(binder Expr) bool { return clashes(binder.AsIdent(), bindings) }) {
		return MapChildren(e, func(child Expr) Expr { return substitute(child, bindings, wanted) })
	}

	children := slices.Clone(e.children)
	inner := bindingsInLoop(LoopVariables(e), List(children[1:]...), bindings)
	children[0] = Substitute(children[0], bindings)
	for i := 1; i < len(children); i++ {
		children[i] = Substitute(children[i], inner)
	}
	return withChildren(e, children)
}

// clashes reports whether a loop variable hides one of the bindings, or is read by one.
func clashes(variable string, bindings map[string]Expr) bool {
	for name, replacement := range bindings {
		if name == variable || Reads(replacement, variable) {
			return true
		}
	}
	return false
}

// bindingsInLoop returns the bindings that the body of a loop needs, with a renaming for each
// loop variable that one of them reads.
func bindingsInLoop(variables []string, body Expr, outer map[string]Expr) map[string]Expr {
	inner, incoming, taken := map[string]Expr{}, map[string]bool{}, FreeNames(body)
	for name, replacement := range outer {
		if taken[name] && !slices.Contains(variables, name) {
			inner[name] = replacement
			maps.Copy(incoming, FreeNames(replacement))
		}
	}
	maps.Copy(taken, incoming)
	for _, name := range variables {
		if incoming[name] {
			fresh := Unused(name, func(fresh string) bool { return taken[fresh] })
			taken[fresh], inner[name] = true, Ident(fresh)
		}
	}
	return inner
}

// Reserve renames the loop variables that have one of the names, so that each of those names
// means the same throughout the tree and a rewrite can ignore scope.
func Reserve(e Expr, names ...string) Expr { return reserve(e, names, bitsOf(names...)) }

func reserve(e Expr, names []string, wanted bits) Expr {
	if e.names&wanted == 0 {
		return e
	}
	e = MapChildren(e, func(child Expr) Expr { return reserve(child, names, wanted) })
	for _, binder := range binders(e) {
		name := binder.AsIdent()
		if !slices.Contains(names, name) {
			continue
		}
		children := slices.Clone(e.children)
		renaming := map[string]Expr{name: Ident(Fresh(name, children[1:]...))}
		for i := 1; i < len(children); i++ {
			children[i] = Substitute(children[i], renaming)
		}
		e = withChildren(e, children)
	}
	return e
}
