package partial

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// listsIn returns the lists of containers that an evaluated expression joins, or nil if it does anything else.
func (ev *Evaluator) listsIn(e expr.Expr) []string {
	if d := ev.wholeVariable(e); d != nil {
		return d.Lists
	}
	operands := expr.Children(e)
	var name string
	switch {
	case expr.IsCall(e, operators.Add):
		if right := ev.listsIn(operands[1]); right != nil {
			if left := ev.listsIn(operands[0]); left != nil && len(left)+len(right) <= len(pod.ContainerLists) {
				return slices.Concat(left, right)
			}
		}
	case expr.IsOrValue(e) && ev.isEmptyList(operands[1]):
		name = listAt(operands[0], func(c expr.Chain) bool { return !c.Test && c.IsOptional(2) })
	case expr.IsCall(e, operators.Conditional):
		test, list, otherwise := operands[0], operands[1], operands[2]
		if expr.IsCall(test, operators.LogicalNot) {
			test, list, otherwise = expr.Not(test), otherwise, list
		}
		if tested := listAt(test, func(c expr.Chain) bool { return c.Test }); ev.isEmptyList(otherwise) && tested == listAt(list, isPlain) {
			name = tested
		}
	case listAt(e, isPlain) == "containers":
		name = "containers" // The one list that every pod has.
	}
	if name == "" {
		return nil
	}
	return []string{name}
}

// listAt returns NAME if e is object.spec.NAME in a wanted spelling, and that is a list of containers.
func listAt(e expr.Expr, wanted func(expr.Chain) bool) string {
	c := expr.AsChain(e)
	if expr.IsIdent(c.Root, policy.NameObject) && len(c.Steps) == 2 && c.Steps[0].Key == "spec" && slices.Contains(pod.ContainerLists, c.Steps[1].Key) && wanted(c) {
		return c.Steps[1].Key
	}
	return ""
}

func isPlain(c expr.Chain) bool { return !c.Test && !c.IsOptional(len(c.Steps)) }
