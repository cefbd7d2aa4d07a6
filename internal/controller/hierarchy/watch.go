package hierarchy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// settleTime lets a burst of events that need no haste start one pass.
const settleTime = 200 * time.Millisecond

// watch starts to follow the cluster, and returns once the indexes are full.
func (c *Controller) watch(ctx context.Context) error {
	watched := []struct {
		kind   client.Object
		handle func(before, after metav1.Object)
	}{
		{&corev1.Namespace{}, c.onTree},
		{&hnc.HierarchyConfiguration{}, c.onTree},
		{&hnc.SubnamespaceAnchor{}, c.onTree},
		{&rbacv1.ClusterRole{}, c.onRights},
		{&rbacv1.ClusterRoleBinding{}, c.onRights},
		{&admissionv1.ValidatingAdmissionPolicyBinding{}, c.onRights},
		{&hnc.HNCConfiguration{}, func(_, _ metav1.Object) { c.configuration.Add(hnc.ConfigurationName) }},
	}
	var synced []toolscache.InformerSynced
	for _, w := range watched {
		informer, err := c.informer(ctx, w.kind)
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(follow.Handler(w.handle))
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSynced)
	}
	if err := c.indexGrants(ctx); err != nil {
		return err
	}
	for _, resource := range []tree.Resource{tree.Roles, tree.RoleBindings} {
		store := c.startStore(ctx, resource)
		c.mutex.Lock()
		c.stores = append(c.stores, store)
		c.mutex.Unlock()
		synced = append(synced, store.objects.HasSynced)
	}
	toolscache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

// informer waits for a kind whose CRD is missing, since that must not stop the other features.
func (c *Controller) informer(ctx context.Context, kind client.Object) (informer cache.Informer, err error) {
	err = wait.PollUntilContextCancel(ctx, discoverEvery, true, func(ctx context.Context) (bool, error) {
		var err error
		if informer, err = c.cache.GetInformer(ctx, kind, cache.BlockUntilSynced(false)); meta.IsNoMatchError(err) {
			c.log.Error(err, "the trees wait for a CRD, which `bylaw install` restores")
			return false, nil
		}
		return true, err
	})
	return informer, err
}

// onTree takes in a Namespace, a hierarchy object or an anchor, and queues the names that it bears on.
func (c *Controller) onTree(before, after metav1.Object) {
	object := cmp.Or(after, before)
	name := object.GetName()
	if _, ok := object.(*hnc.HierarchyConfiguration); ok {
		name = object.GetNamespace()
		c.recount()
	}
	_, isAnchor := object.(*hnc.SubnamespaceAnchor)
	reshapes := before == nil || after == nil || reshapes(before, after)

	c.mutex.Lock()
	defer c.mutex.Unlock()
	if reshapes || isAnchor {
		// Those above it, both where it was and where it is.
		c.queueAbove(name)
		defer c.queueAbove(name)
	}
	if after == nil {
		c.forest.Remove(before)
	} else {
		c.forest.Put(after)
	}
	c.names.Add(name)
	c.queueUnborn(name)
	if reshapes {
		below := c.forest.Descendants(name)
		c.queueBelow(0, below...)
		c.queueUnborn(below...)
		c.recount()
	}
}

// reshapes reports whether an update can matter to other namespaces than the object's own.
func reshapes(before, after metav1.Object) bool {
	if _, ok := after.(*corev1.Namespace); !ok {
		return before.GetUID() != after.GetUID() || before.GetGeneration() != after.GetGeneration() ||
			!slices.Equal(before.GetFinalizers(), after.GetFinalizers())
	}
	unmarked := func(object metav1.Object) map[string]string {
		annotations := maps.Clone(object.GetAnnotations())
		maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, tree.MarkPrefix) })
		return annotations
	}
	return !before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp()) ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(unmarked(before), unmarked(after))
}

// queueAbove queues the ancestors of a name, and of each anchor that claims it. A pass over a parent
// takes time in proportion to its children, and so it waits as long: the work stays linear however
// fast they come.
func (c *Controller) queueAbove(name string) {
	above := c.forest.Lineage(name).Names[1:]
	for _, anchor := range c.forest.Claims(name) {
		if !slices.Contains(above, anchor.Namespace) {
			above = append(above, c.forest.Lineage(anchor.Namespace).Names...)
		}
	}
	for _, ancestor := range above {
		c.names.AddAfter(ancestor, time.Duration(c.forest.Breadth(ancestor))*time.Millisecond)
	}
}

// queueUnborn queues the anchors in some namespaces that have no subnamespace yet.
func (c *Controller) queueUnborn(parents ...string) {
	for _, parent := range parents {
		c.queueBelow(0, slices.DeleteFunc(c.forest.Anchored(parent), func(name string) bool { return c.forest.Namespace(name) != nil })...)
	}
}

// queueBelow queues names behind those whose own objects changed, which someone may be waiting for.
func (c *Controller) queueBelow(after time.Duration, names ...string) {
	if len(names) > 0 {
		c.names.AddWithOpts(priorityqueue.AddOpts{After: after, Priority: new(-1)}, names...)
	}
}

// onRights takes in a ClusterRole, a ClusterRoleBinding or the binding of a policy.
func (c *Controller) onRights(before, after metav1.Object) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	bears := false
	for _, object := range []metav1.Object{before, after} {
		switch {
		case object == nil:
		case object.GetName() == tree.ResourcesRole:
			c.configuration.Add(hnc.ConfigurationName)
		case object.GetLabels()[tree.LabelAccess] != "":
			c.queueBelow(settleTime, object.GetLabels()[tree.LabelAccess])
		case object == before:
			bears = c.rights.Remove(object)
		default:
			bears = c.rights.Put(object) || bears
		}
	}
	if bears {
		c.queueBelow(settleTime, c.forest.Names()...)
	}
}

// recount has what sums up the whole cluster brought up to date, at leisure.
func (c *Controller) recount() { c.configuration.AddAfter(hnc.ConfigurationName, time.Second) }
