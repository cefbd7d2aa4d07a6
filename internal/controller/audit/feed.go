package audit

import (
	"cmp"
	"context"
	"maps"
	"sync"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// feed keeps a record of each object of one kind. Unlike the manager's informers it never holds
// more than a page of decoded objects, and it tells a kind that cannot be read from an empty one.
type feed struct {
	*follow.Informer[*record]
	kind *ownership.Kind
	// whole is false where only names and owners are kept.
	whole    bool
	selector string
	resource dynamic.ResourceInterface
}

// feeds starts feeds as they are needed, and is safe for concurrent use.
type feeds struct {
	// ctx outlives the reconciliation that starts a feed.
	ctx     context.Context
	cluster *live.Cluster
	// changed is called with the namespace of each object that comes, changes or goes.
	changed func(namespace string)

	mutex sync.Mutex
	// rules are those that the running feeds are for.
	rules   *rules
	running map[runtimeschema.GroupKind]*feed
}

// current returns the latest rules, or nil before the first.
func (s *feeds) current() *rules {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.rules
}

// of returns the feed of a kind, which may keep more than was asked for. For rules that have been
// replaced it starts none and returns nil, since their kind may have a version that is no longer served.
func (s *feeds) of(asking *rules, kind *ownership.Kind, whole bool) *feed {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	f := s.running[kind.GroupKind()]
	switch {
	case f != nil && (f.whole || !whole):
		return f
	case asking != s.rules:
		return nil
	case f != nil:
		f.Stop()
	}
	f = s.start(kind, whole, "")
	s.running[kind.GroupKind()] = f
	return f
}

// serve replaces the rules, and stops the feeds that the new ones do not need.
func (s *feeds) serve(fresh *rules) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rules = fresh
	maps.DeleteFunc(s.running, func(_ runtimeschema.GroupKind, f *feed) bool {
		if fresh.needs(f) {
			return false
		}
		f.Stop()
		return true
	})
}

func (s *feeds) start(kind *ownership.Kind, whole bool, selector string) *feed {
	f := &feed{kind: kind, whole: whole, selector: selector, resource: s.cluster.Resource(kind.Kind, metav1.NamespaceAll)}
	informer := cache.NewSharedIndexInformerWithOptions(
		&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}, &unstructured.Unstructured{},
		cache.SharedIndexInformerOptions{Indexers: follow.ByNamespace(), ObjectDescription: kind.GroupKind().String()})
	f.Informer = follow.New[*record](informer, follow.Hooks{
		Transform: f.transform,
		Changed:   func(before, after metav1.Object) { s.changed(cmp.Or(after, before).GetNamespace()) },
	})
	f.Start(s.ctx)
	return f
}

// list ignores the informer's options, which would have the server send all objects in one piece.
func (f *feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := &metainternal.List{}
	var err error
	list.ResourceVersion, err = live.EachPage(ctx, f.resource, f.selector, func(page []unstructured.Unstructured) error {
		for i := range page {
			r, err := newRecord(f.kind, &page[i], f.whole)
			if err != nil {
				return err
			}
			list.Items = append(list.Items, r)
		}
		return nil
	})
	return list, err
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = f.selector
	return f.resource.Watch(ctx, options)
}

// transform turns what a watch sends into a record. What was listed is one already.
func (f *feed) transform(object any) (any, error) {
	if sent, ok := object.(*unstructured.Unstructured); ok {
		return newRecord(f.kind, sent, f.whole)
	}
	return object, nil
}
