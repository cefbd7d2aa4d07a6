// Package follow tells reconcilers of the changes that a manager's cache does not: those of kinds
// that come and go or may not be read, and those within the process.
package follow

import (
	"context"
	"errors"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// Hooks says what to do with what an informer learns. All but Changed may be nil.
type Hooks struct {
	// Transform reduces an object to what is worth keeping.
	Transform cache.TransformFunc
	// Changed is called as by Handler.
	Changed func(before, after metav1.Object)
	// Failed is called when a list or a watch fails. The informer tries again by itself.
	Failed func(error)
	// Filled is called once, when the first list has arrived.
	Filled func()
}

// Informer keeps the objects of one resource, each as a T. Unlike a read of a manager's cache,
// a read of it never waits.
type Informer[T metav1.Object] struct {
	shared  cache.SharedIndexInformer
	filled  func()
	stop    context.CancelFunc
	failure atomic.Pointer[error]
}

// New takes over an informer that has not been started.
func New[T metav1.Object](shared cache.SharedIndexInformer, hooks Hooks) *Informer[T] {
	i := &Informer[T]{shared: shared, filled: hooks.Filled}
	fail := func(ctx context.Context, reflector *cache.Reflector, err error) {
		if i.failure.Store(&err); hooks.Failed != nil {
			hooks.Failed(err)
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}
	// These fail only on an informer that has been started.
	_, err := shared.AddEventHandler(Handler(hooks.Changed))
	utilruntime.Must(errors.Join(err, shared.SetTransform(hooks.Transform), shared.SetWatchErrorHandlerWithContext(fail)))
	return i
}

// Summarizing returns a transform that replaces each unstructured object, and leaves alone what is a summary already.
func Summarizing[T any](summarize func(*unstructured.Unstructured) (T, error)) cache.TransformFunc {
	return func(item any) (any, error) {
		if whole, ok := item.(*unstructured.Unstructured); ok {
			return summarize(whole)
		}
		return item, nil
	}
}

// Start follows the resource until Stop is called or the context ends.
func (i *Informer[T]) Start(ctx context.Context) {
	ctx, i.stop = context.WithCancel(ctx)
	go i.shared.RunWithContext(ctx)
	go func() {
		if i.filled != nil && cache.WaitForCacheSync(ctx.Done(), i.HasSynced) {
			i.filled()
		}
	}()
}

// Stop ends the watch, and keeps the objects.
func (i *Informer[T]) Stop() { i.stop() }

// HasSynced reports whether the first list has arrived.
func (i *Informer[T]) HasSynced() bool { return i.shared.HasSynced() }

// IsBehind reports whether a write, given by its resource version, has yet to arrive.
func (i *Informer[T]) IsBehind(version string) bool {
	return Older(i.shared.GetStore().LastStoreSyncResourceVersion(), version)
}

// Failure returns the latest error of listing or watching, if there ever was one. Until the informer
// has synced, it tells a resource that cannot be read from one that is slow to come.
func (i *Informer[T]) Failure() error {
	if failure := i.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Get returns one object, if it exists.
func (i *Informer[T]) Get(namespace, name string) (T, bool) {
	item, _, _ := i.shared.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	object, found := item.(T)
	return object, found
}

// List returns all objects, in no order.
func (i *Informer[T]) List() []T { return typed[T](i.shared.GetStore().List()) }

// Indexed returns the objects that have a key in one of the informer's indexes, in no order.
func (i *Informer[T]) Indexed(index, key string) []T {
	items, err := i.shared.GetIndexer().ByIndex(index, key)
	utilruntime.Must(err) // It fails only for an index that does not exist.
	return typed[T](items)
}

// ByNamespace returns the indexes that In needs.
func ByNamespace() cache.Indexers {
	return cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
}

// In returns the objects in a namespace, in no order.
func (i *Informer[T]) In(namespace string) []T { return i.Indexed(cache.NamespaceIndex, namespace) }

func typed[T any](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}

// Handler gives every event one form: before is nil for a new object, and after for a deleted one.
func Handler(changed func(before, after metav1.Object)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { changed(nil, after.(metav1.Object)) },
		UpdateFunc: func(before, after any) { changed(before.(metav1.Object), after.(metav1.Object)) },
		DeleteFunc: func(before any) {
			if tombstone, missed := before.(cache.DeletedFinalStateUnknown); missed {
				before = tombstone.Obj
			}
			if object, ok := before.(metav1.Object); ok {
				changed(object, nil)
			}
		},
	}
}
