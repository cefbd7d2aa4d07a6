package lower

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// containers returns the variable that holds all the containers of a pod.
func (b *ObjectBuilder) containers() expr.Expr {
	if b.allContainers == nil {
		b.allContainers = b.join(b.view.ContainerLists())
	}
	return b.allContainers
}

// join returns the variable that holds the items of some lists of a pod.
func (b *ObjectBuilder) join(names []string) expr.Expr {
	lists := make([]expr.Expr, len(names))
	for i, name := range names {
		lists[i] = b.collection(view.Loop{Steps: policy.SpecPath.Key(name)}, b.Subject())
	}
	hint := strings.Join(names, "_")
	if slices.Equal(names, b.view.ContainerLists()) {
		hint = "containers"
	}
	v := b.pool.Measure(b.prefix+hint, b.view.Project(expr.Sum(lists...)))
	if b.hasPod() && b.prefix == "" {
		v.Infallible(pool.SomeContainers)
	}
	return expr.Variable(b.pool.Put(v))
}

// hasPod reports whether the API server has made sure that `object` is, or holds, a well-formed pod.
func (b *ObjectBuilder) hasPod() bool {
	return b.view.SeesPod() && b.view.BuiltIn() && !slices.Contains(b.view.Operations, admissionv1.Delete)
}
