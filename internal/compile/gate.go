package compile

import (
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
	// spec is an optional, and containers is the definition of the variable that holds them all.
	spec, containers expr.Expr
}

func (s *side) gatedPod(u *unit) *gatedPod {
	if !s.view.seesPod() || !s.view.builtIn() || s.subject() != object || u.reads(nameNamespace) {
		return nil
	}
	return &gatedPod{s.view.project(expr.Optional(object, "spec")), s.pool[expr.AsChain(s.containers()).Steps[0].Key].tree}
}

// gate returns the gate for a group, or nil if it would be too long.
func (g group) gate() expr.Expr {
	var tests []expr.Expr
	for _, u := range g.units {
		tests = append(tests, provided(g.applies(u), u.strict))
	}
	pod := g.units[0].pod
	in := inliner{pool: g.variables(), room: maxGate}
	in.containers = in.pool.add("", pod.containers)
	allPass := in.inline(expr.And(tests...))
	if in.room < 0 {
		return nil
	}
	return expr.Loop(expr.List(pod.containers), "exists", allContainersName, expr.Not(expr.And(isSmall(pod.spec, keysIn(allPass)), allPass)))
}

const allContainersName = "allContainers"

// isSmall bounds those parts of a pod that can grow large and that the rules look at.
func isSmall(spec expr.Expr, read map[string]bool) expr.Expr {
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
	containers := expr.Ident(allContainersName)
	small := expr.And(expr.Template("size(_0) <= _1", containers, expr.Int(smallContainers)), bounded(spec, "volumes", "tolerations", "hostAliases"))
	if expr.IsBool(container, true) {
		return small
	}
	return expr.And(small, expr.Loop(containers, "all", "container", container))
}

// inliner writes variables out where they are read, which keeps them lazy.
type inliner struct {
	pool pool
	// containers is the id of the one variable that the gate binds, since it never fails.
	containers string
	// room is what is left of the limit on the result. Variables that read others can grow without bound.
	room int
}

func (in *inliner) inline(e expr.Expr) expr.Expr {
	return expr.RewriteChains(e, nameVariables, func(c expr.Chain) expr.Expr {
		v := in.pool[c.Steps[0].Key]
		if c.Steps[0].Key == in.containers {
			c.Root = expr.Ident(allContainersName)
		} else if in.room -= v.size; in.room >= 0 {
			c.Root = in.inline(v.tree)
		}
		if c.Steps[0].Optional {
			c.Root = expr.Template("optional.of(_0)", c.Root)
		}
		c.Steps = c.Steps[1:]
		return c.Expr()
	})
}
