package hierarchy

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// store follows the objects of one resource, in summary. Its mode never changes: a store with
// another mode takes its place.
type store struct {
	tree.Resource
	objects *follow.Informer[*tree.Object]
	writer  *replicate.Writer
}

// startStore starts to follow a resource. It does so until it is stopped, or the context ends.
func (c *Controller) startStore(ctx context.Context, resource tree.Resource) *store {
	s := &store{Resource: resource, writer: replicate.NewWriter(c.dynamic, resource.GroupVersionResource, c.digest)}
	informer := dynamicinformer.NewFilteredDynamicInformer(c.dynamic, resource.GroupVersionResource, metav1.NamespaceAll, 0, follow.ByNamespace(), nil)
	s.objects = follow.New[*tree.Object](informer.Informer(), follow.Hooks{
		Transform: follow.Summarizing(c.scope.Summarize),
		Changed:   func(before, after metav1.Object) { c.onObject(s, before, after) },
		Failed: func(err error) {
			if apierrors.IsNotFound(err) {
				c.resolved.outdated.Store(true)
				c.recount()
			}
		},
		Filled: func() {
			// Passes have left the resource out until now.
			c.read(func(f *tree.Forest) { c.queueBelow(settleTime, f.Names()...) })
			c.recount()
		},
	})
	s.objects.Start(ctx)
	return s
}

func (c *Controller) digest(whole *unstructured.Unstructured) (replica.Digest, error) {
	object, err := c.scope.Summarize(whole)
	if err != nil {
		return replica.Digest{}, err
	}
	return object.Digest, nil
}

// reference returns an object in the form that an event needs.
func (s *store) reference(object *tree.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: s.GroupVersion().String(), Kind: s.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID,
	}
}

// onObject queues the names that a source or a copy bears on.
func (c *Controller) onObject(s *store, before, after metav1.Object) {
	old, _ := before.(*tree.Object)
	object := cmp.Or(after, before).(*tree.Object)
	if after == nil {
		s.writer.Forget(object.UID)
	}
	c.recount()
	c.read(func(f *tree.Forest) {
		// A pass makes many copies, and one more pass is enough to see them all arrive.
		c.queueBelow(settleTime, object.Namespace)
		switch {
		case !object.IsCopy || old != nil && !old.IsCopy:
			c.queueBelow(0, f.Descendants(object.Namespace)...)
		case s.Group == rbacv1.GroupName:
			c.queueBelow(0, f.Anchored(object.Namespace)...)
		}
		if after == nil || object.IsCopy || f.Breadth(object.Namespace) == 0 {
			return
		}
		if object.Fault != "" && (old == nil || old.Fault != object.Fault) {
			c.events.Event(s.reference(object), corev1.EventTypeWarning, hnc.EventCannotParseSelector, note("it is not propagated, because "+object.Fault))
		}
		if len(object.Finalizers) > 0 && s.objects.HasSynced() && (old == nil || len(old.Finalizers) == 0) {
			c.events.Event(s.reference(object), corev1.EventTypeWarning, hnc.EventCannotPropagate, "it is not propagated, because it has finalizers")
		}
	})
}
