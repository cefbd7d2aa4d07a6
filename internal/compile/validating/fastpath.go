package validating

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/operators"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
)

// smallLists are the bounds to try on a small pod's lists and maps. Written out, a variable is
// computed anew in each turn of a loop, so a fast path can cost far more than its rules do.
var smallLists = []int{64, 32, 16, 8}

// fastPath returns the fast path for a group, or nil if it would be too long or too costly.
func (g writer) fastPath() expr.Expr {
	// What never fails is computed first and once. The rest is written out, which keeps it lazy.
	variables, bound, values := g.variables(), []string{}, map[string]expr.Expr{}
	in := expr.Inliner{Room: expr.MaxSize}
	in.Define = func(id string) (expr.Expr, int) {
		v := variables[id]
		if _, isLiteral := expr.AsLiteral(v.Tree); v.Sort == pool.MayFail || v.Inline || isLiteral {
			return v.Tree, v.Size
		}
		if values[id] == nil {
			values[id] = in.Inline(v.Tree)
			bound = append(bound, id)
		}
		return expr.Ident(id), 0
	}
	containers, pod := in.Inline(expr.Variable(variables.Put(lower.AllContainers()))), in.Inline(expr.Variable(view.PodVariable))

	var tests []expr.Expr
	for _, u := range g.Units {
		for _, test := range expr.Terms(operators.LogicalAnd, lower.Provided(g.applies(u), u.Strict)) {
			if test = in.Inline(test); in.Room < 0 {
				return nil
			}
			tests = append(tests, falseOnError(withoutLists(test)))
		}
	}
	allPass := conjoin(tests)
	if allPass.Size() > expr.MaxSize {
		return nil
	}
	whole := expr.List(append(slices.Collect(maps.Values(values)), allPass)...)
	fits := slices.IndexFunc(smallLists, func(list int) bool { return cost.SmallPod(list, bound).Weigh(whole, 0) <= celconfig.PerCallLimit })
	if fits < 0 {
		return nil
	}
	fastPath := expr.Not(expr.And(isSmall(pod, containers, smallLists[fits], expr.Keys(allPass)), allPass))
	return bind(variables, bound, values, fastPath)
}

// bind computes some variables, in order, around a fast path that reads them by their ids.
func bind(p pool.Pool, ids []string, values map[string]expr.Expr, fastPath expr.Expr) expr.Expr {
	for _, id := range slices.Backward(ids) {
		v := p[id]
		isChosenFrom := slices.ContainsFunc(ids, func(other string) bool { return slices.Contains(p[other].Needs, id) })
		if v.Sort == pool.SomeContainers && isChosenFrom {
			// A choice among containers is cheap and cannot fail only if they are few and have images.
			fastPath = expr.Or(expr.Template("size(_0) > _1 || !_0.all(container, has(container.image))", expr.Ident(id), expr.Int(cost.SmallContainers)), fastPath)
		}
		name := expr.Fresh(v.Hint, fastPath)
		fastPath = expr.Loop(expr.List(values[id]), "exists", name, expr.Substitute(fastPath, map[string]expr.Expr{id: expr.Ident(name)}))
	}
	return fastPath
}

// isSmall bounds those parts of a pod that can grow large and that the rules look at.
func isSmall(pod, containers expr.Expr, list int, read map[string]bool) expr.Expr {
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
			container = expr.And(container, expr.Loop(items, "all", "item", atMost(expr.Template(texts.text), cost.SmallText)))
		}
	}
	small := expr.And(atMost(containers, cost.SmallContainers), bounded(expr.Optional(pod, "spec"), "volumes", "tolerations", "hostAliases"))
	if read["labels"] {
		small = expr.And(small, atMost(expr.OrValue(expr.Optional(pod, "metadata", "labels"), expr.Map()), list))
	}
	if annotations := expr.OrValue(expr.Optional(pod, "metadata", "annotations"), expr.Map()); read["annotations"] {
		short := atMost(expr.Template("_0[key]", annotations), cost.SmallAnnotation)
		small = expr.And(small, atMost(annotations, list), expr.Loop(annotations, "all", "key", short))
	}
	if expr.IsBool(container, true) {
		return small
	}
	return expr.And(small, expr.Loop(containers, "all", "container", container))
}
