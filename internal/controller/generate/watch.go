package generate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic/dynamicinformer"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/eval/generate"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// watchKey is a kind that is read whole, in one namespace or in all.
type watchKey struct {
	schema.Kind
	namespace string
}

type watch = follow.Informer[*unstructured.Unstructured]

func watchKeyOf(listing admission.Listing) watchKey {
	k := watchKey{Kind: listing.Kind}
	if listing.Namespace != nil && listing.Kind.Namespaced && !listing.Everywhere {
		k.namespace, _ = listing.Namespace.Constant.(string)
	}
	return k
}

// keepInformers runs the informers that the bylaws need, and no others.
func (c *Controller) keepInformers(ctx context.Context) {
	watched, made := sets.New[watchKey](), map[string]schema.Kind{}
	for _, name := range slices.Sorted(maps.Keys(c.bylaws)) {
		watched.Insert(c.bylaws[name].watches...)
		for _, kind := range c.bylaws[name].kinds {
			made[kind.GroupKind().String()] = kind
		}
	}
	for k, w := range c.watches {
		if !watched.Has(k) {
			w.Stop()
			delete(c.watches, k)
		}
	}
	for k := range watched {
		if c.watches[k] == nil && k.Resource != "" {
			c.watches[k] = c.startWatch(ctx, k)
		}
	}
	for kind, s := range c.stores {
		if made[kind.String()] != s.kind {
			s.Stop()
			delete(c.stores, kind)
		}
	}
	for _, kind := range made {
		if c.stores[kind.GroupKind()] == nil {
			c.stores[kind.GroupKind()] = c.startStore(ctx, kind)
		}
	}
}

func (c *Controller) startWatch(ctx context.Context, k watchKey) *watch {
	informer := dynamicinformer.NewFilteredDynamicInformer(c.dynamic, resourceOf(k.Kind), k.namespace, 0, follow.ByNamespace(), nil)
	w := follow.New[*unstructured.Unstructured](informer.Informer(), follow.Hooks{
		Transform: keepLastWrite,
		Changed:   func(before, after metav1.Object) { c.onRead(k, before, after) },
		Failed:    func(error) { c.recount.Raise() },
		Filled:    c.reconfigure.Raise,
	})
	w.Start(ctx)
	return w
}

// keepLastWrite cuts an object's managed fields down to the time at which a user last wrote it.
func keepLastWrite(item any) (any, error) {
	if object, ok := item.(*unstructured.Unstructured); ok {
		last := object.GetCreationTimestamp()
		for _, entry := range object.GetManagedFields() {
			if entry.Subresource == "" && entry.Manager != v1alpha1.ControllerName && last.Before(entry.Time) {
				last = *entry.Time
			}
		}
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{Time: &last}})
	}
	return item, nil
}

// unready returns why a bylaw's informers cannot be relied on yet, or nil.
func (c *Controller) unready(b *bylaw) error {
	check := func(kind schema.Kind, informer interface {
		HasSynced() bool
		Failure() error
	}) error {
		switch {
		case informer.HasSynced():
			return nil
		case informer.Failure() != nil:
			return fmt.Errorf("%s cannot be listed: %w", kind.Resource, informer.Failure())
		}
		return errListing
	}
	for _, k := range b.watches {
		if k.Resource == "" {
			return notServed(k.Kind)
		}
		if err := check(k.Kind, c.watches[k]); err != nil {
			return err
		}
	}
	for _, kind := range b.kinds {
		if err := check(kind, c.stores[kind.GroupKind()]); err != nil {
			return err
		}
	}
	return nil
}

func notServed(kind schema.Kind) error {
	return fmt.Errorf("the cluster does not serve the kind %s; install its CRD", kind.GroupKind())
}

// triggersOf returns the objects that a bylaw looks at, and those for which it has made objects or has outcomes.
func (c *Controller) triggersOf(b *bylaw) sets.Set[replica.Ref] {
	triggers := sets.KeySet(b.outcomes)
	for _, object := range c.candidates(b, "") {
		triggers.Insert(replica.RefOf(object))
	}
	for _, object := range c.madeBy(b, byBylaw, b.name) {
		triggers.Insert(object.origin.Trigger)
	}
	return triggers
}

// candidates returns the objects of a bylaw's trigger kinds whose home is a namespace, or all if that is empty.
func (c *Controller) candidates(b *bylaw, home string) (objects []*unstructured.Unstructured) {
	if b.generator == nil {
		return nil
	}
	for _, kind := range b.generator.Triggers {
		switch w := c.watches[watchKey{Kind: kind}]; {
		case home == "":
			objects = append(objects, w.List()...)
		case kind.Namespaced:
			objects = append(objects, w.In(home)...)
		case kind == namespaceKind:
			if namespace, found := w.Get("", home); found {
				objects = append(objects, namespace)
			}
		}
	}
	return objects
}

// onRead queues the triggers that an object bears on: as a trigger, as their Namespace, or as a source or the like.
func (c *Controller) onRead(k watchKey, before, after metav1.Object) {
	object := cmp.Or(after, before).(*unstructured.Unstructured)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, b := range c.bylaws {
		if !b.started || !slices.Contains(b.watches, k) {
			continue
		}
		if slices.Contains(b.generator.Triggers, k.Kind) && k.namespace == "" {
			c.queue.Add(key{b.name, replica.RefOf(object)})
		}
		homes := listers(b, k, object, before, after)
		if k.Kind == namespaceKind && !slices.Equal(b.generator.Triggers, []schema.Kind{namespaceKind}) {
			homes = append(homes, object.GetName())
		}
		for _, home := range homes {
			for _, trigger := range c.candidates(b, home) {
				c.queue.AddAfter(key{b.name, replica.RefOf(trigger)}, settleTime)
			}
		}
	}
}

// listers returns the namespaces whose triggers may list an object. An empty name stands for all.
func listers(b *bylaw, k watchKey, object metav1.Object, versions ...metav1.Object) (homes []string) {
	for _, listing := range b.generator.Listings() {
		selected := slices.ContainsFunc(versions, func(o metav1.Object) bool { return o != nil && listing.Selector.Matches(labels.Set(o.GetLabels())) })
		otherName := listing.ObjectName != nil && listing.ObjectName.Constant != nil && listing.ObjectName.Constant != object.GetName()
		switch {
		case watchKeyOf(listing) != k || !selected || otherName:
		case listing.Namespace == nil && !listing.Everywhere:
			homes = append(homes, object.GetNamespace())
		default:
			homes = append(homes, "")
		}
	}
	return homes
}

// view is the cluster as the informers of one bylaw have it.
type view map[watchKey]*watch

var _ generate.Cluster = view{}

func (v view) List(kind schema.Kind, namespace string) ([]*unstructured.Unstructured, error) {
	w := cmp.Or(v[watchKey{kind, namespace}], v[watchKey{Kind: kind}])
	switch {
	case w == nil:
		return nil, notServed(kind)
	case namespace == "":
		return w.List(), nil
	}
	return w.In(namespace), nil
}

func (v view) Namespace(name string) *corev1.Namespace {
	var namespace corev1.Namespace
	object, found := v[watchKey{Kind: namespaceKind}].Get("", name)
	if !found || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &namespace) != nil {
		return nil
	}
	return &namespace
}
