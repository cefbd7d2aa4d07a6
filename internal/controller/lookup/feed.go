package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/index"
)

// The reasons for which an index is not whole or not current, beside index.ReasonFull.
const (
	reasonKindNotFound = "KindNotFound"
	reasonCannotList   = "CannotList"
	reasonStale        = "Stale"
	reasonWriteFailed  = "WriteFailed"
)

const (
	pageSize = 500
	// patience is how many failures in a row it takes to give up on a source. A new right, a new CRD
	// and an API server that is starting each cause a few.
	patience = 4
	// A feed that fails waits firstRetry, and then twice as long each time, up to a tick.
	firstRetry = 250 * time.Millisecond
	// watchSeconds bounds how long a watch that has died in silence goes unnoticed.
	watchSeconds int64 = 120
)

// place is where a source is served, or why it is not.
type place struct {
	resource schema.GroupVersionResource
	err      error
}

func (p place) equal(other place) bool {
	return p.resource == other.resource && meta.IsNoMatchError(p.err) == meta.IsNoMatchError(other.err)
}

// locate asks discovery only about a kind that the compiler did not know, such as one of an aggregated API.
func (k *Keeper) locate(source index.Source) place {
	resource := schema.GroupVersionResource{Group: source.Group, Version: source.Version, Resource: source.Resource}
	switch {
	case source.Resource == "":
		mapping, err := k.mapper.RESTMapping(schema.GroupKind{Group: source.Group, Kind: source.Kind}, source.Version)
		if err != nil {
			return place{err: err}
		}
		return place{resource: mapping.Resource}
	case source.Kind == "" || source.Version == "":
		resource, err := k.mapper.ResourceFor(resource)
		return place{resource, err}
	}
	return place{resource: resource}
}

// feed puts the objects of one source in the indexes that read it. Unlike an informer it keeps none
// of them, and holds only one page of a list at a time.
type feed struct {
	*Keeper
	source index.Source
	place  place
	stop   context.CancelFunc

	// The keeper's mutex guards these. failure is the latest, if there have been too many in a row.
	readers  []*kept
	failures int
	failure  error
}

func (k *Keeper) startFeed(ctx context.Context, source index.Source, at place, readers []*kept) *feed {
	f := &feed{Keeper: k, source: source, place: at, readers: readers}
	ctx, f.stop = context.WithCancel(ctx)
	go f.run(ctx)
	return f
}

func (f *feed) run(ctx context.Context) {
	for version := ""; ctx.Err() == nil; {
		err := f.place.err
		if err == nil && version == "" {
			version, err = f.list(ctx)
		}
		if err == nil {
			version, err = f.watch(ctx, version)
		}
		pause := firstRetry / 10
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			version = ""
		} else if err != nil {
			failures := f.fail(ctx, err)
			if pause = min(firstRetry<<min(failures-1, patience+1), tick); failures >= patience {
				version = ""
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (f *feed) objects() dynamic.ResourceInterface {
	return f.dynamic.Resource(f.place.resource).Namespace(f.source.Namespace)
}

func (f *feed) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: f.source.Selector}
	if f.source.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, f.source.Name).String()
	}
	return options
}

// update applies a change to each reader, unless the feed has been replaced. The change reports whether it did anything.
func (f *feed) update(ctx context.Context, change func(*kept) bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, x := range f.readers {
		if ctx.Err() == nil && change(x) {
			x.changes++
			x.wake.Raise()
		}
	}
}

// list replaces the source's rows all at once, and returns the resource version to watch from.
func (f *feed) list(ctx context.Context) (version string, err error) {
	fresh := map[*kept]*index.Index{}
	f.update(ctx, func(x *kept) bool {
		fresh[x] = index.New(x.index.Plan)
		return false
	})
	options := f.options()
	for options.Limit = pageSize; version == "" || options.Continue != ""; {
		page, err := f.objects().List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			page.Items[i].SetManagedFields(nil)
			for _, x := range fresh {
				x.Put(f.source, &page.Items[i])
			}
		}
		if version, options.Continue = page.GetResourceVersion(), page.GetContinue(); version == "" {
			return "", apierrors.NewMethodNotSupported(f.place.resource.GroupResource(), "watch")
		}
	}
	f.update(ctx, func(x *kept) bool {
		x.index.Replace(f.source, fresh[x])
		x.listed.Insert(f.source)
		return true
	})
	return version, nil
}

// watch follows the source until the server ends the watch, and returns how far it got.
func (f *feed) watch(ctx context.Context, version string) (string, error) {
	options := f.options()
	options.ResourceVersion, options.AllowWatchBookmarks, options.TimeoutSeconds = version, true, new(watchSeconds)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(watchSeconds)*time.Second+tick)
	defer cancel()
	changes, err := f.objects().Watch(ctx, options)
	if err != nil {
		return version, err
	}
	defer changes.Stop()
	f.mutex.Lock()
	if f.failure != nil {
		f.written.Raise()
	}
	f.failures, f.failure = 0, nil
	f.mutex.Unlock()
	for event := range changes.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			return version, apierrors.FromObject(event.Object)
		}
		object.SetManagedFields(nil)
		f.update(ctx, func(x *kept) bool {
			if event.Type == watch.Deleted {
				return x.index.Delete(f.source, client.ObjectKeyFromObject(object))
			}
			return event.Type != watch.Bookmark && x.index.Put(f.source, object)
		})
		if ctx.Err() != nil {
			return version, ctx.Err()
		}
		version = object.GetResourceVersion()
	}
	return version, nil
}

// fail counts a failure. Once there are enough, a source that is missing or forbidden becomes
// unavailable, so that requests follow onError. After any other failure the rows stay as they were,
// since it may be the controller that is cut off.
func (f *feed) fail(ctx context.Context, err error) (failures int) {
	missing := meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
	f.mutex.Lock()
	if f.failures++; meta.IsNoMatchError(err) {
		f.failures = max(f.failures, patience)
	}
	if failures = f.failures; failures >= patience && (!missing || !f.source.Optional) {
		f.failure = err
	}
	f.mutex.Unlock()
	if failures < patience || errors.Is(err, context.Canceled) {
		return failures
	}
	problem := &index.Problem{Reason: reasonCannotList, Message: fmt.Sprintf("%s cannot be listed: %v", f.source, err)}
	if missing && f.source.Optional {
		problem = nil
	} else if missing {
		problem = &index.Problem{Reason: reasonKindNotFound, Message: fmt.Sprintf("the cluster does not serve %s; install its CRD, or mark the lookup optional", f.source)}
	}
	lasting := missing || slices.ContainsFunc([]func(error) bool{apierrors.IsForbidden, apierrors.IsMethodNotSupported}, func(is func(error) bool) bool { return is(err) })
	f.update(ctx, func(x *kept) bool {
		if _, exists := f.stored.Get(x.key.Namespace, x.key.Name); !lasting && (exists || x.listed.Has(f.source)) {
			return false
		}
		first := !x.listed.Has(f.source)
		x.listed.Insert(f.source)
		return x.index.Clear(f.source, problem) || first
	})
	f.written.Raise()
	return failures
}
