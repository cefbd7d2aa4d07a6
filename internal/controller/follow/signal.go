package follow

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Signal tells one listener that something has changed, however often, since it last looked.
type Signal chan struct{}

// NewSignal returns a signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Listen calls wake after each Raise, and returns when the context ends. A nil signal is never raised.
func (s Signal) Listen(ctx context.Context, wake func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s:
			wake()
		}
	}
}

// Source gives a controller with a single key a turn after each Raise. It calls first before it does.
func (s Signal) Source(first func()) source.TypedSource[struct{}] {
	return source.TypedFunc[struct{}](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[struct{}]) error {
		go s.Listen(ctx, func() {
			first()
			queue.Add(struct{}{})
		})
		return nil
	})
}

// Earliest returns the earlier of two times to wake at, of which the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
