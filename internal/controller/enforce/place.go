package enforce

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// place is where a namespace stands.
type place = tree.Level

// readPlaces returns the places of the namespaces that hold Bylaws, and watches them from now on.
func (r *Reconciler) readPlaces(ctx context.Context, declared []*candidate) (map[string]place, error) {
	owners := sets.New[string]()
	for _, c := range declared {
		owners.Insert(c.Namespace)
	}
	owners.Delete("")
	r.owners.Store(&owners)
	places := map[string]place{}
	for name := range owners {
		namespace := &corev1.Namespace{}
		namespace.Name = name
		if err := r.cache.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		places[name] = tree.LevelOf(namespace)
	}
	return places, nil
}

// inTree returns the namespaces whose Bylaws can be bound by the tree label alone. A root is not
// among them, since `kubectl replace` takes its label away for a moment.
func (r *Reconciler) inTree(places map[string]place) sets.Set[string] {
	names := sets.New[string]()
	for name, p := range places {
		if p.Depth > 0 && r.GuardedTrees {
			names.Insert(name)
		}
	}
	return names
}

// ownerMoved passes the events that give a namespace with Bylaws another place.
func (r *Reconciler) ownerMoved() predicate.Predicate {
	isOwner := predicate.NewPredicateFuncs(func(namespace client.Object) bool {
		owners := r.owners.Load()
		return owners != nil && owners.Has(namespace.GetName())
	})
	moved := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return tree.LevelOf(e.ObjectOld) != tree.LevelOf(e.ObjectNew) }}
	return predicate.And[client.Object](isOwner, moved)
}
