package follow

import "context"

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
