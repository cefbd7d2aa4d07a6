package offer

import (
	"slices"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// An offer may list a name that no namespace has yet, and any tenant may give that name to a
// subnamespace. So such a name gives consent only to an ordinary namespace, which takes cluster-wide
// rights to make. The offer's status remembers which names were free.

func (w *World) findUnclaimed(o *Offer) []string {
	to := o.Spec.To
	listed := tree.Listed(v1alpha1.Selector{Namespaces: to.Namespaces, Subtrees: to.Subtrees, NamespaceSelector: to.NamespaceSelector})
	var unclaimed func(name string, patience int) bool
	unclaimed = func(name string, patience int) bool {
		namespace, wasFree := w.Namespace(name), slices.Contains(o.Status.Unclaimed, name)
		switch {
		case name == o.Namespace:
			return false
		case namespace == nil:
			// An ancestor in another system's hierarchy has no namespace, and its name is reserved.
			return wasFree || !w.ancestors().Has(name)
		case namespace.GetDeletionTimestamp() != nil:
			return true
		}
		// The tenants of a parent that the offer lists, or of its own namespace, are no strangers.
		parent := namespace.GetAnnotations()[hnc.AnnotationSubnamespaceOf]
		return wasFree && parent != "" && parent != o.Namespace &&
			(!slices.Contains(listed, parent) || patience == 0 || unclaimed(parent, patience-1))
	}
	return slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return !unclaimed(name, tree.MaxDepth) })
}
