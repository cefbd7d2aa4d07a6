package follow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// ErrRestored means that every cache and watch of the process speaks of a state that no longer exists.
var ErrRestored = errors.New("etcd has gone back to an earlier state")

// History notices that etcd was restored from a snapshot. A watch does not: it waits for the
// revision at which it left off, and misses every change until then.
type History struct {
	reader client.Reader
	kind   schema.GroupVersionKind
	name   string

	mutex sync.Mutex
	// store and witness are the latest resource versions of etcd and of one object. The first can
	// catch up before it is next read. The second cannot, if only the caller of Check writes that object.
	store, witness string
	restored       bool
}

// WatchHistory stops the manager once etcd has been restored, so that the controller starts afresh.
// The kind and name are those of the witness, which is cluster-scoped and need not exist.
func WatchHistory(mgr manager.Manager, kind schema.GroupVersionKind, name string) (*History, error) {
	h := &History{reader: mgr.GetAPIReader(), kind: kind, name: name}
	return h, mgr.Add(Every(2*time.Second, func(ctx context.Context) error {
		if err := h.Check(ctx); errors.Is(err, ErrRestored) {
			return err
		}
		return nil // The reconcilers tell of a server that does not answer.
	}))
}

// Check asks the API server, and returns ErrRestored from the first sign of a restore on.
func (h *History) Check(ctx context.Context) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.restored {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(h.kind.GroupVersion().WithKind(h.kind.Kind + "List"))
		if err := h.reader.List(ctx, &list, client.MatchingFields{metav1.ObjectNameField: h.name}); err != nil {
			return fmt.Errorf("read the cluster's revision: %w", err)
		}
		h.restored, h.store = Older(list.ResourceVersion, h.store), list.ResourceVersion
		for _, item := range list.Items {
			h.restored, h.witness = h.restored || Older(item.ResourceVersion, h.witness), item.ResourceVersion
		}
	}
	if h.restored {
		return ErrRestored
	}
	return nil
}

// Older reports whether one resource version comes before another. It is false if either is empty.
func Older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// Every returns a runnable that calls a function again and again. An error from it stops the manager.
func Every(interval time.Duration, call func(context.Context) error) manager.Runnable {
	return manager.RunnableFunc(func(ctx context.Context) error {
		err := wait.PollUntilContextCancel(ctx, interval, true, func(ctx context.Context) (bool, error) { return false, call(ctx) })
		if wait.Interrupted(err) {
			return nil
		}
		return err
	})
}
