package compile

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Most rules on pods run over their containers, and authors join the lists in many ways. All of
// those become one variable, which every rule in a policy shares and a gate computes once.

var containerLists = []string{"containers", "initContainers", "ephemeralContainers"}

// containerLists names the lists that containers[*] covers. No template may hold ephemeral containers.
func (v *view) containerLists() []string {
	if v.template != nil {
		return containerLists[:2]
	}
	return containerLists
}

// containers returns the variable that holds all the containers of a pod.
func (s *side) containers() expr.Expr {
	if s.allContainers == nil {
		s.allContainers = s.join(s.view.containerLists())
	}
	return s.allContainers
}

// join returns the variable that holds the items of some lists of a pod.
func (s *side) join(names []string) expr.Expr {
	lists := make([]expr.Expr, len(names))
	for i, name := range names {
		lists[i] = loop{steps: specPath.Key(name)}.collection(s, s.subject())
	}
	hint := strings.Join(names, "_")
	if slices.Equal(names, s.view.containerLists()) {
		hint = "containers"
	}
	v := s.pool.measure(s.prefix+hint, s.view.project(expr.Sum(lists...)))
	if s.hasPod() && s.prefix == "" {
		v.infallible(someContainers)
	}
	return readVariable(s.pool.put(v))
}

// hasPod reports whether the API server has made sure that `object` is, or holds, a well-formed pod.
func (s *side) hasPod() bool {
	return s.view.seesPod() && s.view.builtIn() && !slices.Contains(s.view.operations, admissionv1.Delete)
}

// listsIn returns the lists of containers that a settled expression joins, or nil if it does anything else.
func (m *model) listsIn(e expr.Expr) []string {
	if d := m.settledVariable(e); d != nil {
		return d.lists
	}
	operands := expr.Children(e)
	var name string
	switch {
	case expr.IsCall(e, operators.Add):
		if right := m.listsIn(operands[1]); right != nil {
			if left := m.listsIn(operands[0]); left != nil && len(left)+len(right) <= len(containerLists) {
				return slices.Concat(left, right)
			}
		}
	case expr.IsOrValue(e) && m.isEmptyList(operands[1]):
		name = listAt(operands[0], func(c expr.Chain) bool { return !c.Test && c.IsOptional(2) })
	case expr.IsCall(e, operators.Conditional):
		test, list, otherwise := operands[0], operands[1], operands[2]
		if expr.IsCall(test, operators.LogicalNot) {
			test, list, otherwise = expr.Not(test), otherwise, list
		}
		if tested := listAt(test, func(c expr.Chain) bool { return c.Test }); m.isEmptyList(otherwise) && tested == listAt(list, isPlain) {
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
	if expr.IsIdent(c.Root, nameObject) && len(c.Steps) == 2 && c.Steps[0].Key == "spec" && slices.Contains(containerLists, c.Steps[1].Key) && wanted(c) {
		return c.Steps[1].Key
	}
	return ""
}

func isPlain(c expr.Chain) bool { return !c.Test && !c.IsOptional(len(c.Steps)) }
