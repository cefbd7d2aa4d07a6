package compile

import (
	"slices"

	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/expr"
)

// A gate is a match condition that is false when every validation of a policy would pass. The
// API server evaluates all messages even for a passing request, and all their variables anew, so
// a gate saves it more than half of its work. A match condition has no variables, no
// namespaceObject and a tenth of the cost budget, so a gate is only for rules on pods that do not
// read the namespace, and lets a large pod through to the validations unexamined.

// gateFrom is the number of rules from which a gate is worth the longer output.
const gateFrom = 10

// maxGate is the length of the longest gate, in bytes.
const maxGate = expr.MaxSize

// What a small pod has at most. Its cost is then below the weight of its rules.
const (
	smallContainers = 8
	smallList       = 64
	smallText       = 1024
)

// gatedPod says where a gate finds a pod.
type gatedPod struct {
	// spec is an optional.
	spec       expr.Expr
	containers *variable
}

func (s *side) gatedPod() *gatedPod {
	return &gatedPod{s.view.project(expr.Optional(object, "spec")), s.pool[idOf(s.containers())]}
}

// gate returns the gate for a group, or nil if it would be too long.
func (g group) gate() expr.Expr {
	var tests []expr.Expr
	seen := sets.New[string]()
	for _, u := range g.units {
		for _, test := range expr.Terms(operators.LogicalAnd, provided(g.applies(u), u.strict)) {
			if text := expr.Print(test); !seen.Has(text) {
				tests, seen = append(tests, test), seen.Insert(text)
			}
		}
	}

	// What never fails is computed first and once. The rest is written out, which keeps it lazy.
	pod, variables := g.units[0].pod, g.variables()
	bound := []string{variables.put(pod.containers)}
	in := inliner{room: maxGate, define: func(id string) (expr.Expr, int) {
		if v := variables[id]; !v.neverFails {
			return v.tree, v.size
		}
		if !slices.Contains(bound, id) {
			bound = append(bound, id)
		}
		return expr.Ident(id), 0
	}}
	allPass := in.inline(expr.And(tests...))
	if in.room < 0 {
		return nil
	}
	gate := expr.Not(expr.And(isSmall(pod.spec, expr.Ident(bound[0]), keysIn(allPass)), allPass))
	for _, id := range slices.Backward(bound) {
		name := variables[id].hint
		gate = expr.Loop(expr.List(variables[id].tree), "exists", name, expr.Substitute(gate, map[string]expr.Expr{id: expr.Ident(name)}))
	}
	return gate
}

// isSmall bounds those parts of a pod that can grow large and that the rules look at.
func isSmall(spec, containers expr.Expr, read map[string]bool) expr.Expr {
	bounded := func(parent expr.Expr, lists ...string) expr.Expr {
		test := expr.True
		for _, list := range lists {
			if read[list] {
				test = expr.And(test, expr.Template("size(_0.orValue([])) <= _1", expr.Optional(parent, list), expr.Int(smallList)))
			}
		}
		return test
	}
	container := bounded(expr.Ident("container"), "env", "envFrom", "volumeMounts", "ports", "args", "command")
	for _, list := range []struct{ name, text string }{{"env", `item.?value.orValue("")`}, {"args", "item"}, {"command", "item"}} {
		if read[list.name] {
			short := expr.Template("size(_0) <= _1", expr.Template(list.text), expr.Int(smallText))
			items := expr.OrValue(expr.Optional(expr.Ident("container"), list.name), expr.List())
			container = expr.And(container, expr.Loop(items, "all", "item", short))
		}
	}
	small := expr.And(expr.Template("size(_0) <= _1", containers, expr.Int(smallContainers)), bounded(spec, "volumes", "tolerations", "hostAliases"))
	if expr.IsBool(container, true) {
		return small
	}
	return expr.And(small, expr.Loop(containers, "all", "container", container))
}
