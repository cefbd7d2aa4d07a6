package audit

import (
	"cmp"
	"context"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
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
	whole bool
	// namespace is empty for a feed of the whole cluster, of which only, unless nil, lists the namespaces to keep whole.
	namespace string
	only      sets.Set[string]
	selector  string
	// prepare, unless nil, runs before each request.
	prepare func(context.Context)

	resource dynamic.ResourceInterface
}

// keeps reports whether the feed keeps the whole objects of a namespace.
func (f *feed) keeps(namespace string) bool {
	return f.whole && (f.only == nil || f.only.Has(namespace))
}

func (f *feed) record(object *unstructured.Unstructured) (*record, error) {
	return newRecord(f.kind, object, f.keeps(object.GetNamespace()))
}

// start begins a feed whose first fields say what to follow.
func (s *feeds) start(f *feed) *feed {
	f.resource = s.cluster.Resource(f.kind.Kind, f.namespace)
	informer := cache.NewSharedIndexInformerWithOptions(
		&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}, &unstructured.Unstructured{},
		cache.SharedIndexInformerOptions{Indexers: follow.ByNamespace(), ObjectDescription: f.kind.GroupKind().String()})
	f.Informer = follow.New[*record](informer, follow.Hooks{
		Transform: follow.Summarizing(f.record),
		Changed:   func(before, after metav1.Object) { s.changed(cmp.Or(after, before).GetNamespace()) },
	})
	f.Start(s.ctx)
	return f
}

// list ignores the informer's options, which would have the server send all objects in one piece.
func (f *feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if f.prepare != nil {
		f.prepare(ctx)
	}
	list := &metainternal.List{}
	var err error
	list.ResourceVersion, err = live.EachPage(ctx, f.resource, f.selector, func(page []unstructured.Unstructured) error {
		for i := range page {
			r, err := f.record(&page[i])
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
	if f.prepare != nil {
		f.prepare(ctx)
	}
	options.LabelSelector = f.selector
	return f.resource.Watch(ctx, options)
}
