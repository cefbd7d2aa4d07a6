package enforce

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// write takes the steps, and brings cluster up to date with those that succeed.
func (r *Reconciler) write(ctx context.Context, cluster *live, s steps) failures[ref] {
	logger := log.FromContext(ctx).V(1)
	failed := failures[ref]{}
	// The API server looks up a binding's policy to learn which parameters the writer must be able to read.
	for _, bindings := range []bool{false, true} {
		objects := slices.DeleteFunc(slices.Collect(maps.Values(s.put)), func(want client.Object) bool { return refOf(want).isBinding != bindings })
		maps.Copy(failed, inParallel(objects, refOf, func(want client.Object) error {
			logger.Info("writing", "object", refOf(want).String())
			writes.WithLabelValues("put").Inc()
			return r.put(ctx, want, cluster.objects[refOf(want)])
		}))
	}
	maps.Copy(failed, inParallel(slices.Collect(maps.Values(s.remove)), refOf, func(have client.Object) error {
		logger.Info("deleting", "object", refOf(have).String())
		writes.WithLabelValues("delete").Inc()
		if err := r.client.Delete(ctx, have.DeepCopyObject().(client.Object)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s: %w", refOf(have), err)
		}
		return nil
	}))

	r.ledger.enter(s, cluster)
	for at, want := range s.put {
		if failed[at] == nil {
			cluster.set(want)
		}
	}
	for at := range s.remove {
		if failed[at] == nil {
			delete(cluster.objects, at)
		}
	}
	return failed
}

// put creates an object, or replaces the spec of the one that exists. Server-side apply would leave
// in place what someone else had added, such as a match condition that is always false.
func (r *Reconciler) put(ctx context.Context, want, have client.Object) (err error) {
	if have == nil {
		err = r.client.Create(ctx, want.DeepCopyObject().(client.Object))
		have = want
	}
	if have != want || apierrors.IsAlreadyExists(err) {
		patch := slices.Concat([]addition{{"add", "/spec", specOf(want)}},
			addKeys("/metadata/labels", have.GetLabels(), want.GetLabels()),
			addKeys("/metadata/annotations", have.GetAnnotations(), want.GetAnnotations()))
		err = r.client.Patch(ctx, want.DeepCopyObject().(client.Object), client.RawPatch(types.JSONPatchType, mustMarshal(patch)))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", refOf(want), err)
	}
	return nil
}

// addition is an operation of a JSON patch.
type addition struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// addKeys sets the keys one by one where it can, so as to keep one that has only just been added,
// such as the annotation that pauses the controller.
func addKeys(path string, have, want map[string]string) []addition {
	if len(have) == 0 {
		return []addition{{"add", path, want}}
	}
	var patch []addition
	for key, value := range want {
		patch = append(patch, addition{"add", path + "/" + strings.ReplaceAll(key, "/", "~1"), value})
	}
	return patch
}

// failures holds errors by what they befell.
type failures[K comparable] map[K]error

// join returns one of the errors, and says how many more there are. They tend to have one cause.
func (f failures[K]) join() error {
	for _, err := range f {
		if len(f) > 1 {
			return fmt.Errorf("%w (and %d more)", err, len(f)-1)
		}
		return err
	}
	return nil
}

// inParallel makes a request for each item, a few at a time.
func inParallel[T any, K comparable](items []T, key func(T) K, request func(T) error) failures[K] {
	const atOnce = 8
	var group errgroup.Group
	var mutex sync.Mutex
	failed := failures[K]{}
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if err := request(item); err != nil {
				mutex.Lock()
				defer mutex.Unlock()
				failed[key(item)] = err
			}
			return nil
		})
	}
	_ = group.Wait()
	return failed
}
