package engine

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
)

// AllContainers joins some of the lists of containers in a pod spec.
func AllContainers(spec expr.Expr, lists []string) expr.Expr {
	var parts []expr.Expr
	for _, list := range pod.ContainerLists {
		if slices.Contains(lists, list) {
			parts = append(parts, expr.OrValue(expr.Optional(spec, list), expr.List()))
		}
	}
	if slices.Contains(lists, "containers") {
		parts[0] = expr.Select(spec, "containers")
	}
	return expr.Sum(parts...)
}

// containerLoop is a test of all the containers of one list, which passes if the list is absent.
type containerLoop struct {
	spec, variable, body expr.Expr
	list                 string
}

func asContainerLoop(test expr.Expr) (containerLoop, bool) {
	terms := expr.Terms(operators.LogicalOr, test)
	if len(terms) > 2 || !expr.IsCall(terms[len(terms)-1], operators.All) {
		return containerLoop{}, false
	}
	loop := expr.Children(terms[len(terms)-1])
	spec, access, ok := expr.AsAccess(loop[0])
	if !ok || !slices.Contains(pod.ContainerLists, access.Key) {
		return containerLoop{}, false
	}
	guarded := len(terms) == 2 && expr.Same(terms[0], expr.Not(expr.Has(spec, access.Key)))
	return containerLoop{spec, loop[1], loop[2], access.Key}, guarded != (access.Key == "containers") && (guarded || len(terms) == 1)
}

// JoinContainerLoops makes one loop of those that test several lists of containers alike.
// A policy has to repeat itself for each list, and a bylaw need not.
func JoinContainerLoops(e expr.Expr) expr.Expr {
	if expr.IsCall(e, operators.LogicalOr) {
		return simplify.Not(JoinContainerLoops(simplify.Not(e)))
	}
	if !expr.IsCall(e, operators.LogicalAnd) {
		return expr.MapChildren(e, JoinContainerLoops)
	}
	terms := expr.Terms(operators.LogicalAnd, e)
	for i := range terms {
		first, ok := asContainerLoop(terms[i])
		lists := []string{first.list}
		for j := i + 1; ok && j < len(terms); j++ {
			if other, ok := asContainerLoop(terms[j]); ok && expr.Same(expr.List(first.spec, first.variable, first.body), expr.List(other.spec, other.variable, other.body)) {
				lists, terms[j] = append(lists, other.list), expr.True
			}
		}
		if len(lists) > 1 {
			terms[i] = expr.Method(AllContainers(first.spec, lists), operators.All, first.variable, first.body)
		}
		terms[i] = JoinContainerLoops(terms[i])
	}
	return expr.And(terms...)
}
