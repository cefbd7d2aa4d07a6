// Package lookup keeps the indexes that bylaws read, current with the cluster.
//
// The enforcer says which indexes are wanted. A feed lists and watches each source of objects, and puts
// them in the indexes that need them (feed.go). Each index has a writer of its own (writer.go), so one that
// is large or broken holds up no other. Statuses, metrics and events follow from what was written (report.go).
package lookup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/index"
)

// Condition is the type of the condition that says whether a bylaw's index is whole and current.
const Condition = "Indexed"

// part is the value of v1alpha1.LabelPart on the indexes that the controller keeps. It leaves alone
// those that `bylaw compile` printed.
const part = "indexes"

// tick is how often to try again what has failed, and to look for indexes that nothing reads any more.
const tick = 5 * time.Second

// Keeper keeps the indexes.
type Keeper struct {
	client       client.Client
	cache        client.Reader
	dynamic      dynamic.Interface
	mapper       meta.RESTMapper
	events       events.EventRecorder
	role         rights.Role
	enforcer     *enforce.Reconciler
	contribution *enforce.Contribution
	// stored holds the metadata of the ConfigMaps that the controller has written.
	stored *follow.Informer[*metav1.PartialObjectMetadata]
	// written is raised when there may be something new to report, and changed when reports may be out of date.
	written, changed follow.Signal

	// These belong to the loop that plans. granted is true while the role may have rules.
	granted  bool
	unwanted map[string]time.Time

	// mutex guards the two maps, and all that the feeds and writers share.
	mutex sync.Mutex
	kept  map[string]*kept
	feeds map[index.Source]*feed
}

// Setup adds the keeper to a manager.
func Setup(mgr manager.Manager, enforcer *enforce.Reconciler) (*Keeper, error) {
	k := &Keeper{
		client: mgr.GetClient(), cache: mgr.GetCache(), mapper: mgr.GetRESTMapper(),
		events: mgr.GetEventRecorder(v1alpha1.ControllerName), role: rights.Of("lookup", mgr.GetAPIReader(), mgr.GetClient()),
		enforcer: enforcer, written: follow.NewSignal(), changed: follow.NewSignal(),
		granted: true, unwanted: map[string]time.Time{}, kept: map[string]*kept{}, feeds: map[index.Source]*feed{},
	}
	metadataClient, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	if k.dynamic, err = dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return nil, err
	}
	if k.contribution, err = enforcer.Contribute(enforce.Contributor{Condition: Condition, Indexes: true}); err != nil {
		return nil, err
	}
	ours := func(options *metav1.ListOptions) {
		options.LabelSelector = labels.Set{v1alpha1.LabelPart: part}.String()
	}
	informer := metadatainformer.NewFilteredMetadataInformer(metadataClient, corev1.SchemeGroupVersion.WithResource("configmaps"), v1alpha1.SystemNamespace, 0, nil, ours)
	k.stored = follow.New[*metav1.PartialObjectMetadata](informer.Informer(), follow.Hooks{Changed: k.storedChanged})

	edits := enforcer.Subscribe()
	return k, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		k.stored.Start(ctx)
		var loops sync.WaitGroup
		loops.Go(func() { repeat(ctx, edits, k.plan) })
		loops.Go(func() { repeat(ctx, k.written, newReporter(k).report) })
		loops.Wait()
		resetMetrics()
		return nil
	}))
}

// repeat calls a function after each signal and each tick, until the context ends.
func repeat(ctx context.Context, signal follow.Signal, pass func(context.Context) error) {
	for {
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "keeping indexes")
		}
		select {
		case <-ctx.Done():
			return
		case <-signal:
		case <-time.After(tick):
		}
	}
}

func (k *Keeper) storedChanged(before, after metav1.Object) {
	if after == nil {
		after = before
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if x := k.kept[after.GetName()]; x != nil {
		x.wake.Raise()
	}
}

// plan starts and stops feeds and writers, so that they keep the indexes that some policy reads.
func (k *Keeper) plan(ctx context.Context) error {
	inForce := k.enforcer.InForce()
	if inForce == nil || !cache.WaitForCacheSync(ctx.Done(), k.stored.HasSynced) {
		return nil
	}
	plans := map[string]index.Plan{}
	for _, wanted := range inForce[0].Indexes {
		plans[wanted.Name()] = wanted
	}
	uncollected := k.collect(ctx, plans)

	places := map[index.Source]place{}
	var resources []schema.GroupResource
	for _, plan := range plans {
		for _, source := range plan.Sources() {
			if places[source] = k.locate(source); places[source].err == nil {
				resources = append(resources, places[source].resource.GroupResource())
			}
		}
	}
	// Without its rights a feed fails, and the status says so.
	var ungranted error
	if k.granted || len(resources) > 0 {
		ungranted = k.role.Set(ctx, rights.Rules(rights.Read, resources...))
		k.granted = len(resources) > 0 || ungranted != nil
	}
	k.follow(ctx, plans, places)
	k.written.Raise()
	return errors.Join(uncollected, ungranted)
}

func (k *Keeper) follow(ctx context.Context, plans map[string]index.Plan, places map[index.Source]place) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for name, x := range k.kept {
		if _, wanted := plans[name]; !wanted {
			x.stop()
			delete(k.kept, name)
		}
	}
	for name, plan := range plans {
		if k.kept[name] == nil {
			k.kept[name] = k.startWriter(ctx, plan)
		}
	}
	for source, f := range k.feeds {
		if _, wanted := places[source]; !wanted {
			f.stop()
			delete(k.feeds, source)
		}
	}
	for source, at := range places {
		readers := slices.DeleteFunc(slices.Collect(maps.Values(k.kept)), func(x *kept) bool { return !slices.Contains(x.index.Plan.Sources(), source) })
		f := k.feeds[source]
		if f != nil && f.place.equal(at) && !slices.ContainsFunc(readers, func(x *kept) bool { return !slices.Contains(f.readers, x) }) {
			f.readers = readers
			continue
		}
		// A feed keeps no objects, so a new reader needs a new list. The others keep their rows until that has come.
		if f != nil {
			f.stop()
		}
		k.feeds[source] = k.startFeed(ctx, source, at, readers)
	}
}
