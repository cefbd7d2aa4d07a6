package check

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/delta"
)

// Mutation is what mutating rules change in an object.
type Mutation struct {
	// Patch leads from the object as it was written to the changed one. It adds none of the API server's defaults.
	Patch []delta.Operation `json:"patch,omitempty"`
	// Changes says which rule changed which field.
	Changes []eval.Change `json:"changes,omitempty"`
	// Mutated is the object with its changes, if it has any. It is nil in a deletion.
	Mutated *unstructured.Unstructured `json:"-"`
}

// mutate runs mutating admission on a request with a route.
func (c *Checker) mutate(r Request, route eval.Request) (Mutation, eval.Mutation) {
	if r.Object == nil || !c.Mutates() {
		return Mutation{Mutated: r.Object}, eval.Mutation{}
	}
	route.Object, route.OldObject = c.place(r.Object, route.Kind), c.place(r.Old, route.Kind)
	if r.Old != nil && !r.Stored {
		route.OldObject = c.set.Catalog.Stored(route.OldObject)
	}
	route.Namespace = c.namespaces[c.namespaceOf(r.Object, route.Kind)]
	route.Hidden = hiddenValues(r.Rendering.Hidden, route.Kind)
	result := c.evaluator.Mutate(route, r.Stored)
	if result.Object == route.Object {
		return Mutation{Mutated: r.Object}, result
	}
	mutated := delta.Carry(r.Object.Object, route.Object.Object, result.Object.Object).(map[string]any)
	return Mutation{Patch: delta.Between(r.Object.Object, mutated), Changes: result.Changes, Mutated: &unstructured.Unstructured{Object: mutated}}, result
}

// Mutates reports whether any rule changes objects.
func (c *Checker) Mutates() bool { return len(c.mutating) > 0 }

// Mutate is Judge without validation. Its findings are the changes that cannot be made, and the faults of the result.
func (c *Checker) Mutate(r Request) Object {
	r.onlyMutate = true
	return c.Judge(r)
}
