package convert

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// UseFields turns each rule that says "all items of this list" into a rule on that field, whose
// violations name the items at fault. It does so only where no verdict can change, and where the
// message is fixed, since one that is computed tends to list the items itself. The rules must judge
// new objects of one built-in kind, whose type is given.
func (b *Body) UseFields(of *schema.Type) {
	f := fieldFinder{variables: map[string]expr.Expr{}}
	for _, variable := range b.Variables {
		if tree, err := b.trees.Parse(variable.Expression); err == nil {
			f.variables[variable.Name] = tree
		}
	}
	for i, rule := range b.Rules {
		tree, err := b.trees.Parse(rule.Require)
		if err != nil || rule.Faults != nil || policy.IsComputed(rule.Message) {
			continue
		}
		if path, require := f.descend(tree, "object", of); path != nil {
			b.Rules[i].Field, b.Rules[i].Require, b.Rules[i].reads = path.String(), b.trees.Print(require), variablesIn(require)
		}
	}
}

type fieldFinder struct{ variables map[string]expr.Expr }

// alwaysPresent holds the fields that no object which has them can reach admission without.
var alwaysPresent = []string{"metadata", "spec", "spec.containers"}

// descend takes apart `!has(root.list) || root.list.all(item, test)` and the like, as deep as that
// goes. It returns the path below the root and the test of `self`, or else no path.
func (f fieldFinder) descend(e expr.Expr, root string, of *schema.Type) (fieldpath.Path, expr.Expr) {
	terms := expr.Terms(operators.LogicalOr, e)
	loop := terms[len(terms)-1]
	if some := expr.Not(loop); expr.IsCall(some, "exists") && len(expr.LoopVariables(some)) == 1 {
		loop = expr.Loop(some.AsCall().Target(), "all", expr.LoopVariables(some)[0], expr.Not(some.AsCall().Args()[1]))
	}
	if !expr.IsCall(loop, "all") || len(expr.LoopVariables(loop)) != 1 {
		return nil, nil
	}
	var guards []fieldpath.Path
	for _, term := range terms[:len(terms)-1] {
		guard := expr.AsChain(expr.Not(term))
		if !guard.Test || !expr.IsIdent(guard.Root, root) {
			return nil, nil
		}
		guards = append(guards, pathOf(guard))
	}
	lists, ok := f.lists(loop.AsCall().Target(), root, guards)
	if !ok || slices.ContainsFunc(guards, func(guard fieldpath.Path) bool { return len(lists) > 1 || !lists[0].HasPrefix(guard) }) {
		return nil, nil
	}
	path, list := lists[0], lists[0]
	if len(lists) > 1 {
		if root != "object" || !areAllContainers(lists) {
			return nil, nil
		}
		path = fieldpath.Of("containers")
	}
	item, test := expr.LoopVariables(loop)[0], loop.AsCall().Args()[1]
	// A loop over null is an error, which a field rule would pass.
	if owner, _ := of.At(list[:len(list)-1]); owner.Encoding(list[len(list)-1].Key).Nullable && !slices.Contains(alwaysPresent, list.String()) {
		return nil, nil
	}
	listType, _ := of.At(list)
	if listType.Shape() != schema.List || item == "object" || root != "object" && item != root && expr.Reads(test, root) {
		return nil, nil
	}
	if deeper, require := f.descend(test, item, listType.Elem()); deeper != nil {
		return slices.Concat(path.Each(), deeper), require
	}
	return path.Each(), expr.Substitute(test, map[string]expr.Expr{item: expr.Ident("self")})
}

// lists returns the fields whose items an expression joins, if an absent one can be no error.
func (f fieldFinder) lists(e expr.Expr, root string, present []fieldpath.Path) ([]fieldpath.Path, bool) {
	chain, operands := expr.AsChain(e), expr.Children(e)
	switch {
	case expr.IsCall(e, operators.Add):
		left, leftOK := f.lists(operands[0], root, present)
		right, rightOK := f.lists(operands[1], root, present)
		return append(left, right...), leftOK && rightOK
	case expr.IsCall(e, operators.Conditional) && expr.IsEmptyList(operands[2]):
		guard := expr.AsChain(operands[0])
		lists, ok := f.lists(operands[1], root, append(slices.Clip(present), pathOf(guard)))
		return lists, ok && guard.Test && expr.IsIdent(guard.Root, root) && len(lists) == 1 && slices.Equal(lists[0], pathOf(guard))
	case expr.IsCall(e, "orValue") && len(operands) == 2 && expr.IsEmptyList(operands[1]):
		chain = expr.AsChain(operands[0])
	case root == "object" && expr.IsIdent(chain.Root, "variables") && len(chain.Steps) == 1 && f.variables[chain.Steps[0].Key] != nil:
		// No variable within a variable is followed, which bounds the work.
		return fieldFinder{}.lists(f.variables[chain.Steps[0].Key], root, present)
	}
	path := pathOf(chain)
	for n := 1; n <= len(path) && !chain.IsOptional(n); n++ {
		guarded := slices.ContainsFunc(present, func(known fieldpath.Path) bool { return slices.Equal(known, path[:n]) })
		if !guarded && (root != "object" || !slices.Contains(alwaysPresent, path[:n].String())) {
			return nil, false
		}
	}
	return []fieldpath.Path{path}, expr.IsIdent(chain.Root, root) && len(path) > 0 && !chain.Test
}

func pathOf(chain expr.Chain) fieldpath.Path { return fieldpath.Of(chain.Keys()...) }

// areAllContainers reports whether the paths are those of a pod's lists of containers, each once.
func areAllContainers(lists []fieldpath.Path) bool {
	return len(lists) == len(pod.ContainerLists) && !slices.ContainsFunc(pod.ContainerLists, func(name string) bool {
		return !slices.ContainsFunc(lists, func(list fieldpath.Path) bool { return slices.Equal(list, fieldpath.Of("spec", name)) })
	})
}
