package hierarchy

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// awaited publishes Forest.Awaited.
type awaited struct {
	// names is nil until the caches are full.
	names   atomic.Pointer[[]string]
	changed follow.Signal
}

func (c *Controller) publishAwaited() {
	var names []string
	c.read(func(f *tree.Forest) { names = f.Awaited() })
	if old := c.awaited.names.Swap(&names); old == nil || !slices.Equal(*old, names) {
		c.awaited.changed.Raise()
	}
}

// suppliers returns the sources of the rules that reserve names. Those that follow from bylaws come
// in force with them, and do not wait for this controller's caches.
func (c *Controller) suppliers() []enforce.Supplier {
	return []enforce.Supplier{{
		Part: v1alpha1.PartReservations,
		Bylaws: func(_ context.Context, declared enforce.InForce) ([]compile.Bylaw, error) {
			return tree.Reservations(declared.Bylaws), nil
		},
	}, {
		Part:    v1alpha1.PartAncestors,
		Changed: c.awaited.changed,
		Bylaws: func(context.Context, enforce.InForce) ([]compile.Bylaw, error) {
			names := c.awaited.names.Load()
			if names == nil {
				return nil, errors.New("the trees have not been read yet")
			}
			return tree.ReserveAwaited(*names), nil
		},
	}}
}
