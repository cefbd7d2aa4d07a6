package expr

import (
	"iter"
	"maps"
	"slices"
	"strconv"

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

// MapChildren returns a node with f applied to each of its operands. It knows nothing of scope.
func MapChildren(e Expr, f func(Expr) Expr) Expr {
	var mapped []Expr
	i := 0
	for child := range operands(e) {
		// Most nodes stay as they are, and then nothing is allocated.
		if replacement := f(child); replacement != child {
			if mapped == nil {
				mapped = slices.Clone(Children(e))
			}
			mapped[i] = replacement
		}
		i++
	}
	if mapped == nil {
		return e
	}
	return withChildren(e, mapped)
}

// operands yields the Children of a node, without making a list of them for the common kinds.
func operands(e Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) {
		var first Expr
		var rest []Expr
		switch e.Kind() {
		case ast.SelectKind:
			first = e.AsSelect().Operand()
		case ast.CallKind:
			if rest = e.AsCall().Args(); e.AsCall().IsMemberFunction() {
				first = e.AsCall().Target()
			}
		default:
			rest = Children(e)
		}
		if first == nil || yield(first) {
			slices.Values(rest)(yield)
		}
	}
}

// Nodes yields every node of a tree, parents first.
func Nodes(e Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) { visit(e, yield) }
}

func visit(e Expr, yield func(Expr) bool) bool {
	return yield(e) && !slices.ContainsFunc(Children(e), func(child Expr) bool { return !visit(child, yield) })
}

// LoopVariables returns the names that a macro call binds. They are its first arguments, and
// are in scope in the others.
func LoopVariables(e Expr) []string {
	if e.Kind() != ast.CallKind || !e.AsCall().IsMemberFunction() {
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
	var names []string
	for i := 0; i < count && i < len(args); i++ {
		names = append(names, args[i].AsIdent())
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
		i := 0
		for child := range operands(e) {
			if i++; i == 2 {
				bound = append(slices.Clip(bound), LoopVariables(e)...)
			}
			walk(child, bound)
		}
	}
	walk(e, nil)
	return free
}

// Reads reports whether a tree reads any of the names.
func Reads(e Expr, names ...string) bool {
	free := FreeNames(e)
	return slices.ContainsFunc(names, func(name string) bool { return free[name] })
}

// Fresh returns the name, or the name and a number, such that none of the trees reads it.
func Fresh(name string, trees ...Expr) string {
	return unused(name, FreeNames(List(trees...)))
}

func unused(name string, taken map[string]bool) string {
	fresh := name
	for n := 2; taken[fresh]; n++ {
		fresh = name + strconv.Itoa(n)
	}
	return fresh
}

// Substitute replaces free names, all at once. A loop variable that would capture a name in a
// replacement is renamed.
func Substitute(e Expr, bindings map[string]Expr) Expr {
	if len(bindings) == 0 {
		return e
	}
	if e.Kind() == ast.IdentKind {
		if replacement, ok := bindings[e.AsIdent()]; ok {
			return replacement
		}
		return e
	}
	variables := LoopVariables(e)
	if len(variables) == 0 {
		return MapChildren(e, func(child Expr) Expr { return Substitute(child, bindings) })
	}

	children := Children(e)
	inner := bindingsInLoop(variables, List(children[1:]...), bindings)
	children[0] = Substitute(children[0], bindings)
	for i := 1; i < len(children); i++ {
		children[i] = Substitute(children[i], inner)
	}
	return withChildren(e, children)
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
			fresh := unused(name, taken)
			taken[fresh], inner[name] = true, Ident(fresh)
		}
	}
	return inner
}

// Reserve renames the loop variables that have one of the names, so that each of those names
// means the same throughout the tree and a rewrite can ignore scope.
func Reserve(e Expr, names ...string) Expr {
	e = MapChildren(e, func(child Expr) Expr { return Reserve(child, names...) })
	for _, name := range LoopVariables(e) {
		if !slices.Contains(names, name) {
			continue
		}
		children := Children(e)
		renaming := map[string]Expr{name: Ident(Fresh(name, children[1:]...))}
		for i := 1; i < len(children); i++ {
			children[i] = Substitute(children[i], renaming)
		}
		e = withChildren(e, children)
	}
	return e
}
