package generate

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// store follows, in summary, all objects of a kind that is generated. Those of users are the conflicts.
type store struct {
	*follow.Informer[*object]
	kind   schema.Kind
	writer *replicate.Writer
}

// object is the summary of a stored object, with its labels.
type object struct {
	replica.Summary
	ref replica.Ref
	// origin is nil unless it was generated.
	origin *replica.Origin
}

func summarize(whole *unstructured.Unstructured) (*object, error) {
	summary, _, err := replica.Summarize(whole, metav1.ObjectMeta{Labels: whole.GetLabels(), Annotations: whole.GetAnnotations(), OwnerReferences: whole.GetOwnerReferences()})
	summary.Labels = whole.GetLabels()
	return &object{Summary: summary, ref: replica.RefOf(whole), origin: replica.OriginOf(whole)}, err
}

func digestOf(whole *unstructured.Unstructured) (replica.Digest, error) {
	summary, err := summarize(whole)
	return summary.Digest, err
}

// The indexes of a store. They leave out the objects that were released.
const (
	byBylaw = "bylaw"
	byKey   = "key"
)

func (k key) String() string { return fmt.Sprintf("%s %s %s", k.bylaw, k.trigger.Group, k.trigger) }

func index(keyOf func(*replica.Origin) string) cache.IndexFunc {
	return func(item any) ([]string, error) {
		if origin := item.(*object).origin; origin != nil && !origin.Released {
			return []string{keyOf(origin)}, nil
		}
		return nil, nil
	}
}

func (c *Controller) startStore(ctx context.Context, kind schema.Kind) *store {
	s := &store{kind: kind, writer: replicate.NewWriter(c.dynamic, resourceOf(kind), digestOf)}
	informer := dynamicinformer.NewFilteredDynamicInformer(c.dynamic, resourceOf(kind), metav1.NamespaceAll, 0, cache.Indexers{
		byBylaw: index(func(o *replica.Origin) string { return o.Bylaw }),
		byKey:   index(func(o *replica.Origin) string { return key{o.Bylaw, o.Trigger}.String() }),
	}, nil)
	s.Informer = follow.New[*object](informer.Informer(), follow.Hooks{
		Transform: follow.Summarizing(summarize),
		Changed:   func(before, after metav1.Object) { c.onStored(s, before, after) },
		Failed:    func(error) { c.recount.Raise() },
		Filled:    c.reconfigure.Raise,
	})
	s.Start(ctx)
	return s
}

// onStored queues the key that made an object, and those that want its name.
func (c *Controller) onStored(s *store, before, after metav1.Object) {
	if after == nil {
		s.writer.Forget(before.GetUID())
	}
	for _, version := range []metav1.Object{before, after} {
		if o, ok := version.(*object); ok && o.origin != nil {
			c.queue.AddAfter(key{o.origin.Bylaw, o.origin.Trigger}, settleTime)
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for k := range c.awaited[cmp.Or(after, before).(*object).ref] {
		c.queue.AddAfter(k, settleTime)
	}
}

// madeBy returns the objects of a bylaw's kinds that have a value in one of the indexes.
func (c *Controller) madeBy(b *bylaw, index, value string) (objects []*object) {
	for _, kind := range b.kinds {
		objects = append(objects, c.stores[kind.GroupKind()].Indexed(index, value)...)
	}
	return objects
}
