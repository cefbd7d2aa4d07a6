package hierarchy

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

const (
	// discoverEvery is how often a resource that is not served is looked for.
	discoverEvery = 5 * time.Second
	// fillTime is how long a pass waits for a new store. Nothing is copied from one that is not full.
	fillTime = 10 * time.Second
)

// resolution is what discovery last said about the configured resources.
type resolution struct {
	configured []hnc.ResourceSpec
	resources  []tree.Resource
	faults     []metav1.Condition
	at         time.Time
	// outdated is set by a store whose resource is no longer served.
	outdated atomic.Bool
}

// reconcileConfiguration is one pass over the HNCConfiguration.
func (c *Controller) reconcileConfiguration(ctx context.Context, name string) (reconcile.Result, error) {
	c.publishAwaited()
	actual := &hnc.HNCConfiguration{}
	err := c.client.Get(ctx, client.ObjectKey{Name: name}, actual)
	if apierrors.IsNotFound(err) {
		actual.Name = name
		err = c.client.Create(ctx, actual)
	}
	if err == nil {
		err = c.resolve(actual.Spec.Resources)
	}
	if err == nil {
		err = c.keep(ctx, &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: tree.ResourcesRole}, Rules: tree.PropagationRules(c.resolved.resources...),
		})
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	c.keepStores(ctx, c.resolved.resources)
	var result reconcile.Result
	if len(c.resolved.faults) > 0 {
		result.RequeueAfter = discoverEvery
	}
	wanted := actual.DeepCopy()
	wanted.Status = c.configurationStatus()
	tree.Stamp(wanted.Status.Conditions, actual.Status.Conditions, metav1.Now())
	if equality.Semantic.DeepEqual(actual.Status, wanted.Status) {
		return result, nil
	}
	return result, c.client.Status().Patch(ctx, wanted, since(actual))
}

// resolve asks discovery about the configured resources, unless its last answer still holds.
func (c *Controller) resolve(configured []hnc.ResourceSpec) error {
	r := &c.resolved
	if !r.at.IsZero() && slices.Equal(r.configured, configured) && !r.outdated.Load() && (len(r.faults) == 0 || time.Since(r.at) < discoverEvery) {
		return nil
	}
	var served []*metav1.APIResourceList
	if len(configured) > 0 {
		var err error
		// A group that fails to answer is no reason to give up the others.
		if served, err = c.clientset.Discovery().ServerPreferredResources(); err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
			return fmt.Errorf("discover the configured resources: %w", err)
		}
	}
	r.outdated.Store(false)
	r.resources, r.faults = tree.Resolve(configured, served)
	r.configured, r.at = configured, time.Now()
	return nil
}

// keepStores keeps a store for each resource that is not ignored, and for no other.
func (c *Controller) keepStores(ctx context.Context, resources []tree.Resource) {
	var before, after []*store
	c.read(func(*tree.Forest) { before = c.stores })
	for _, resource := range resources {
		i := slices.IndexFunc(before, func(s *store) bool { return s.GroupVersionResource == resource.GroupVersionResource })
		switch {
		case resource.Mode == hnc.ModeIgnore:
		case i < 0:
			after = append(after, c.fillStore(ctx, resource))
		case before[i].Mode == resource.Mode:
			after = append(after, before[i])
		default:
			changed := *before[i]
			changed.Mode = resource.Mode
			after = append(after, &changed)
		}
	}
	if slices.Equal(before, after) {
		return
	}
	for _, old := range before {
		if !slices.ContainsFunc(after, func(s *store) bool { return s.objects == old.objects }) {
			old.objects.Stop()
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.stores = after
	c.queueBelow(0, c.forest.Names()...)
}

// fillStore starts a store, and waits a while for it to fill.
func (c *Controller) fillStore(ctx context.Context, resource tree.Resource) *store {
	patience, cancel := context.WithTimeout(ctx, fillTime)
	defer cancel()
	// The right to list it is new, and an informer that is refused backs off for long.
	_ = wait.PollUntilContextCancel(patience, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := c.dynamic.Resource(resource.GroupVersionResource).List(ctx, metav1.ListOptions{Limit: 1})
		return !apierrors.IsForbidden(err), nil
	})
	s := c.startStore(ctx, resource)
	toolscache.WaitForCacheSync(patience.Done(), s.objects.HasSynced)
	return s
}

func (c *Controller) configurationStatus() hnc.HNCConfigurationStatus {
	var status hnc.HNCConfigurationStatus
	var stores []*store
	c.read(func(f *tree.Forest) {
		stores, status.Conditions = c.stores, slices.Concat(c.resolved.faults, f.Troubles())
	})
	for _, resource := range c.resolved.resources {
		entry := hnc.ResourceStatus{Group: resource.Group, Version: resource.Version, Resource: resource.Resource, Mode: resource.Mode}
		if i := slices.IndexFunc(stores, func(s *store) bool { return s.Resource == resource }); i >= 0 && stores[i].objects.HasSynced() {
			sources, copies := c.count(stores[i])
			entry.NumPropagatedObjects = &copies
			if resource.Mode != hnc.ModeRemove {
				entry.NumSourceObjects = &sources
			}
		}
		status.Resources = append(status.Resources, entry)
	}
	return status
}

func (c *Controller) count(s *store) (sources, copies int) {
	for _, object := range s.objects.List() {
		switch {
		case !c.scope.Includes(object.Namespace):
		case object.IsCopy:
			copies++
		default:
			sources++
		}
	}
	return sources, copies
}
