package lower

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// anyPodVariables stands in for the PodVariables of whatever policy a unit will be in. It is the costliest form of them.
var anyPodVariables = sync.OnceValue(func() pool.Pool {
	return PodVariables(policy.Pods, policy.Jobs, policy.Target{Group: policy.Jobs.Group, Version: policy.Wildcard, Resource: "cronjobs"})
})

// AllContainers returns the variable that holds the containers of any pod. A unit that goes over them has the same.
var AllContainers = sync.OnceValue(func() *pool.Variable {
	lists := make([]expr.Expr, len(pod.ContainerLists))
	for i, name := range pod.ContainerLists {
		lists[i] = expr.OrValue(expr.Optional(expr.Variable(view.PodVariable), "spec", name), expr.List())
	}
	return pool.NewVariable("containers", expr.Sum(lists...)).Infallible(pool.SomeContainers)
})

// PodVariables defines the variables through which units read a pod, for a policy that judges some targets.
// Where those are only Pods, no variable is left: the units read `object`.
func PodVariables(targets ...policy.Target) pool.Pool {
	var holders []view.Holder
	for _, target := range targets {
		if holder, ok := view.HolderOf(target); ok && !slices.ContainsFunc(holders, func(h view.Holder) bool { return h.Kind == holder.Kind }) {
			holders = append(holders, holder)
		}
	}
	if len(holders) == 0 {
		return pool.Pool{}
	}
	within := func(root expr.Expr) func(view.Holder) expr.Expr {
		return func(h view.Holder) expr.Expr {
			if len(h.Path) == 0 {
				return root
			}
			return expr.OrValue(reach(root, h.Path), expr.Null)
		}
	}
	pathAnd := func(end string) func(view.Holder) expr.Expr {
		return func(h view.Holder) expr.Expr {
			if len(h.Path) == 0 {
				return expr.String("")
			}
			return expr.String(h.Path.String() + end)
		}
	}
	variables := pool.Pool{}
	for id, of := range map[string]func(view.Holder) expr.Expr{
		view.PodVariable: within(policy.Object), view.OldPodVariable: within(policy.OldObject),
		view.TemplateVariable: pathAnd(""), view.PrefixVariable: pathAnd("."), view.TitleVariable: pathAnd(": "),
	} {
		v := pool.NewVariable(strings.TrimPrefix(id, "$"), byKind(holders, of)).Infallible(pool.APod)
		v.ID, v.Inline = id, len(expr.Children(v.Tree)) == 0
		variables.Put(v)
	}
	return variables
}

// byKind chooses among the holders. Most have their template in one place, and those are not asked for by name.
func byKind(holders []view.Holder, of func(view.Holder) expr.Expr) expr.Expr {
	usual := holders[max(0, slices.IndexFunc(holders, func(h view.Holder) bool { return len(h.Path) == 2 }))]
	choice := of(usual)
	for _, h := range slices.Backward(holders) {
		if !slices.Equal(h.Path, usual.Path) {
			choice = expr.If(expr.OneOf(expr.Template("request.kind.kind"), h.Kind), of(h), choice)
		}
	}
	return choice
}

// readsPodAlone reports whether a unit on Pods reads what a template lacks.
func (u *Unit) readsPodAlone() bool {
	trees := []expr.Expr{u.Applies, u.Strict, u.Holds, u.Lines}
	for id, v := range u.Variables {
		if v.Sort != pool.APod && !slices.Contains(u.Exemptions, id) {
			trees = append(trees, v.Tree)
		}
	}
	return slices.ContainsFunc(trees, view.ReadsPodAlone)
}

// Only returns a unit that applies to some of the targets of its policy, and not to the others.
func (u *Unit) Only(some, others []policy.Target) *Unit {
	resource := expr.Template("request.resource.resource")
	if slices.ContainsFunc(slices.Concat(some, others), func(t policy.Target) bool { return t.Subresource != "" }) {
		resource = expr.Template(`_0 + (has(request.subResource) ? "/" + request.subResource : "")`, resource)
	}
	among := func(targets []policy.Target) expr.Expr {
		paths := make([]string, len(targets))
		for i, target := range targets {
			paths[i] = target.Path()
		}
		return expr.OneOf(resource, paths...)
	}
	test := among(some)
	if len(others) < len(some) {
		test = expr.Not(among(others))
	}
	guard, only := pool.NewVariable("isResource", test).Infallible(pool.ATest), *u
	only.ID, only.Variables = digest.OfValues(u.ID, guard.ID), maps.Clone(u.Variables)
	only.Applies = expr.And(expr.Variable(only.Variables.Put(guard)), u.Applies)
	return &only
}
