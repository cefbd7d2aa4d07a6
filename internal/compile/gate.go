package compile

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// A gate is a match condition that is false when every validation of a policy would pass. The
// API server evaluates all messages even for a passing request, and all their variables anew, so
// a gate saves it more than half of its work. A match condition has no variables, no
// namespaceObject and a tenth of the cost budget, so a gate is only for rules on pods that do not
// read the namespace, and lets a large pod through to the validations unexamined.

// gateFrom is the number of rules from which a gate is worth the longer output.
const gateFrom = 10

// maxGate is the most text that rules may put in a gate. The rest of an expression's limit is for what joins them.
const maxGate = expr.MaxSize * 9 / 10

// What a small pod has at most.
const (
	smallContainers = 8
	smallText       = 1024
	// smallAnnotation leaves room for the record that `kubectl apply` keeps.
	smallAnnotation = 8 << 10
)

// smallLists are the bounds to try on a small pod's lists and maps. Written out, a variable is
// computed anew in each turn of a loop, so a gate can cost far more than its rules do.
var smallLists = []int{64, 32, 16, 8}

// gatedPod says where a gate finds a pod.
type gatedPod struct {
	// spec, labels and annotations are optionals.
	spec, labels, annotations expr.Expr
	containers                *variable
}

func (s *side) gatedPod() *gatedPod {
	at := func(keys ...string) expr.Expr { return s.view.project(expr.Optional(object, keys...)) }
	return &gatedPod{at("spec"), at("metadata", "labels"), at("metadata", "annotations"), s.pool[idOf(s.containers())]}
}

// gate returns the gate for a group, or nil if it would be too long or too costly.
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
	bound, values := []string{variables.put(pod.containers)}, map[string]expr.Expr{pod.containers.id: pod.containers.tree}
	in := inliner{room: expr.MaxSize}
	in.define = func(id string) (expr.Expr, int) {
		v := variables[id]
		if _, isLiteral := expr.AsLiteral(v.tree); values[id] == nil && (v.sort == mayFail || isLiteral) {
			return v.tree, v.size
		}
		if values[id] == nil {
			values[id] = in.inline(v.tree)
			bound = append(bound, id)
		}
		return expr.Ident(id), 0
	}
	allPass := in.inline(expr.And(tests...))
	if in.room < 0 {
		return nil
	}
	whole := expr.List(append(slices.Collect(maps.Values(values)), allPass)...)
	fits := slices.IndexFunc(smallLists, func(list int) bool { return smallPod(list, bound).weigh(whole, 0) <= celconfig.PerCallLimit })
	if fits < 0 {
		return nil
	}
	gate := expr.Not(expr.And(pod.isSmall(expr.Ident(bound[0]), smallLists[fits], keysIn(allPass)), allPass))
	return variables.bind(bound, values, gate)
}

// bind computes some variables, in order, around a gate that reads them by their ids.
func (p pool) bind(ids []string, values map[string]expr.Expr, gate expr.Expr) expr.Expr {
	for _, id := range slices.Backward(ids) {
		v := p[id]
		isChosenFrom := slices.ContainsFunc(ids, func(other string) bool { return slices.Contains(p[other].needs, id) })
		if v.sort == someContainers && isChosenFrom {
			// A choice among containers is cheap and cannot fail only if they are few and have images.
			gate = expr.Or(expr.Template("size(_0) > _1 || !_0.all(container, has(container.image))", expr.Ident(id), expr.Int(smallContainers)), gate)
		}
		gate = expr.Loop(expr.List(values[id]), "exists", v.hint, expr.Substitute(gate, map[string]expr.Expr{id: expr.Ident(v.hint)}))
	}
	return gate
}

// isSmall bounds those parts of a pod that can grow large and that the rules look at.
func (p *gatedPod) isSmall(containers expr.Expr, list int, read map[string]bool) expr.Expr {
	atMost := func(e expr.Expr, size int) expr.Expr {
		return expr.Template("size(_0) <= _1", e, expr.Int(int64(size)))
	}
	bounded := func(parent expr.Expr, names ...string) expr.Expr {
		test := expr.True
		for _, name := range names {
			if read[name] {
				test = expr.And(test, atMost(expr.OrValue(expr.Optional(parent, name), expr.List()), list))
			}
		}
		return test
	}
	container := bounded(expr.Ident("container"), "env", "envFrom", "volumeMounts", "ports", "args", "command")
	for _, texts := range []struct{ list, text string }{{"env", `item.?value.orValue("")`}, {"args", "item"}, {"command", "item"}} {
		if read[texts.list] {
			items := expr.OrValue(expr.Optional(expr.Ident("container"), texts.list), expr.List())
			container = expr.And(container, expr.Loop(items, "all", "item", atMost(expr.Template(texts.text), smallText)))
		}
	}
	small := expr.And(atMost(containers, smallContainers), bounded(p.spec, "volumes", "tolerations", "hostAliases"))
	if read["labels"] {
		small = expr.And(small, atMost(expr.OrValue(p.labels, expr.Map()), list))
	}
	if annotations := expr.OrValue(p.annotations, expr.Map()); read["annotations"] {
		short := atMost(expr.Template("_0[key]", annotations), smallAnnotation)
		small = expr.And(small, atMost(annotations, list), expr.Loop(annotations, "all", "key", short))
	}
	if expr.IsBool(container, true) {
		return small
	}
	return expr.And(small, expr.Loop(containers, "all", "container", container))
}
