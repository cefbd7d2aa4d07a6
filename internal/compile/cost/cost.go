// Package cost estimates what expressions cost an API server, and holds the limits on one policy.
package cost

import (
	"slices"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
)

// Scale is an object of some size, on which to estimate the API server's cost of expressions.
type Scale struct {
	// items returns how many items a collection has that is looped over inside so many other loops.
	items func(collection expr.Expr, depth int) int
	// regexpCost is what a regular expression costs on one of its texts.
	regexpCost int
	// turnCost is added for each turn of a loop that builds a list.
	turnCost int
}

// LargePod has 20 containers with 50 variables each, which is far above what real Pods have.
var LargePod = Scale{regexpCost: 25, items: func(_ expr.Expr, depth int) int { return []int{20, 50, 4}[min(depth, 2)] }}

// heaviest keeps an estimate from overflowing.
const heaviest = 2 * MaxWeight

// Weigh estimates the cost of an expression that stands inside so many loops.
func (s Scale) Weigh(e expr.Expr, depth int) int {
	children := expr.Children(e)
	weight, repeats := 1, 1
	if expr.IsCall(e, "matches") || expr.IsCall(e, "find") || expr.IsCall(e, "findAll") {
		weight = s.regexpCost
	}
	for i, child := range children {
		if i == 1 && expr.IsLoop(e) {
			if over := withoutDyn(children[0]); over.Kind() == ast.ListKind {
				repeats = len(expr.Children(over))
			} else {
				repeats, depth = s.items(over, depth), depth+1
			}
		}
		weight = min(weight+repeats*s.Weigh(child, depth), heaviest)
	}
	if expr.IsLoop(e) && !expr.IsBoolean(e) {
		weight += repeats * s.turnCost
	}
	return weight
}

func withoutDyn(e expr.Expr) expr.Expr {
	if expr.IsCall(e, "dyn") {
		return expr.Children(e)[0]
	}
	return e
}

// SmallPod is the largest that a fast path examines. The names hold lists of its containers.
func SmallPod(list int, names []string) Scale {
	var items func(expr.Expr, int) int
	items = func(e expr.Expr, _ int) int {
		operands, steps := expr.Children(e), expr.AsChain(e).Steps
		switch {
		case e.Kind() == ast.ListKind:
			return len(operands)
		case slices.Contains(names, e.AsIdent()), len(steps) > 0 && slices.Contains(pod.ContainerLists, steps[len(steps)-1].Key):
			return SmallContainers
		case expr.IsLoop(e), expr.IsCall(e, "dyn"):
			return items(operands[0], 0)
		case expr.IsOrValue(e), expr.IsCall(e, operators.Conditional):
			return max(items(operands[len(operands)-2], 0), items(operands[len(operands)-1], 0))
		case expr.IsCall(e, operators.Add):
			return items(operands[0], 0) + items(operands[1], 0)
		}
		return list
	}
	return Scale{items: items, regexpCost: LargePod.regexpCost, turnCost: common.ListCreateBaseCost + 2}
}
