package hierarchy

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

func (c *Controller) publishAwaited() {
	var names []string
	c.read(func(f *tree.Forest) { names = f.Awaited() })
	if old := c.awaited.Swap(&names); old == nil || !slices.Equal(*old, names) {
		c.awaitedChanged.Raise()
	}
}

// setBoundaries queues the members of each subtree that a bylaw has begun or ceased to name.
func (c *Controller) setBoundaries(roots sets.Set[string]) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.boundaries
	c.boundaries = roots
	if c.names == nil || before != nil && before.Equal(roots) {
		return
	}
	changed := roots.SymmetricDifference(before)
	for _, name := range c.forest.Names() {
		if slices.ContainsFunc(tree.Ancestors(c.forest.Namespace(name).Labels), func(root string) bool { return before == nil || changed.Has(root) }) {
			c.queueBelow(0, name)
		}
	}
}

// awaitBoundaries saves a restart from writing a record for every namespace. It does not wait long,
// since trees must not depend on the enforcer.
func (c *Controller) awaitBoundaries(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, fillTime, true, func(context.Context) (known bool, _ error) {
		c.read(func(*tree.Forest) { known = c.boundaries != nil })
		return known, nil
	})
}

// suppliers returns the sources of the rules that reserve names and moves. Those that follow from bylaws come
// in force with them, and do not wait for this controller's caches.
func (c *Controller) suppliers() []enforce.Supplier {
	return []enforce.Supplier{{
		Part: v1alpha1.PartReservations,
		Bylaws: func(_ context.Context, declared enforce.InForce) ([]compile.Bylaw, error) {
			c.setBoundaries(tree.Boundaries(declared.Bylaws))
			return tree.Reservations(declared.Bylaws), nil
		},
	}, {
		Part:    v1alpha1.PartAncestors,
		Changed: c.awaitedChanged,
		Bylaws: func(context.Context, enforce.InForce) ([]compile.Bylaw, error) {
			names := c.awaited.Load()
			if names == nil {
				return nil, errors.New("the trees have not been read yet")
			}
			return tree.ReserveAwaited(*names), nil
		},
	}}
}
