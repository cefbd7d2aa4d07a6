package attach

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/offer"
)

// watch caches the objects of one kind. The manager's cache will not do: kinds and rights come and go
// while the controller runs, and a read of that cache waits until they are there.
type watch struct {
	kind     offer.Kind
	informer cache.SharedIndexInformer
	stop     context.CancelFunc
	// failure is the latest error of listing or watching.
	failure atomic.Pointer[error]
}

// The indexes of a watch.
const (
	// byOffer finds targets by the offers that their labels name.
	byOffer = "offer"
	// byHome finds the targets in a namespace that have an attach label.
	byHome = "home"
	// byTarget finds policies by what they name.
	byTarget = "target"
)

func targetKey(target offer.Ref) string { return target.Group + "/" + target.String() }

var indexers = cache.Indexers{
	byOffer: func(object any) (keys []string, _ error) {
		for _, name := range offer.Labelled(object.(metav1.Object)) {
			keys = append(keys, name.String())
		}
		return keys, nil
	},
	byHome: func(object any) (keys []string, _ error) {
		if target := object.(metav1.Object); len(offer.Labelled(target)) > 0 {
			keys = []string{target.GetNamespace()}
		}
		return keys, nil
	},
	byTarget: func(object any) (keys []string, _ error) {
		for _, target := range targetsOf(object.(metav1.Object)) {
			keys = append(keys, targetKey(target.Ref))
		}
		return keys, nil
	},
}

func targetsOf(object metav1.Object) []offer.PolicyTarget {
	if policy, whole := object.(*unstructured.Unstructured); whole {
		return offer.PolicyTargets(policy)
	}
	return nil
}

// startWatch caches routes and policies whole, and of other kinds a part of the metadata.
func (r *reconciler) startWatch(kind offer.Kind) (*watch, error) {
	resource := kind.GroupVersion().WithResource(kind.Resource)
	w := &watch{kind: kind}
	if kind.IsPolicy() || offer.CanClose(kind.GroupKind()) {
		w.informer = dynamicinformer.NewFilteredDynamicInformer(r.dynamic, resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
	} else {
		w.informer = metadatainformer.NewFilteredMetadataInformer(r.metadata, resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
		if err := w.informer.SetTransform(trim); err != nil {
			return nil, err
		}
	}
	if err := w.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		w.failure.Store(&err)
		r.doubtRights(kind.GroupKind(), err)
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}); err != nil {
		return nil, err
	}
	if _, err := w.informer.AddEventHandler(onChange(func(old, object metav1.Object) { r.changed(kind, old, object) })); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, w.stop = context.WithCancel(r.lifetime)
	go w.informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), w.informer.HasSynced) {
			r.survey.add(struct{}{})
		}
	}()
	return w, nil
}

func trim(item any) (any, error) {
	if object, ok := item.(*metav1.PartialObjectMetadata); ok {
		parent, isSubnamespace := object.Annotations[hnc.AnnotationSubnamespaceOf]
		object.ManagedFields, object.OwnerReferences, object.Annotations = nil, nil, nil
		if isSubnamespace {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, hnc.AnnotationSubnamespaceOf, parent)
		}
	}
	return item, nil
}

// onChange calls changed with no old object for a creation, and no new one for a deletion.
func onChange(changed func(old, object metav1.Object)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(nil, object.(metav1.Object)) },
		UpdateFunc: func(old, object any) { changed(old.(metav1.Object), object.(metav1.Object)) },
		DeleteFunc: func(old any) {
			if tombstone, missed := old.(cache.DeletedFinalStateUnknown); missed {
				old = tombstone.Obj
			}
			if object, ok := old.(metav1.Object); ok {
				changed(object, nil)
			}
		},
	}
}

func (w *watch) targets(objects []any) []offer.Target {
	targets := make([]offer.Target, len(objects))
	for i, object := range objects {
		targets[i] = offer.Target{Kind: w.kind.GroupVersionKind, Object: object.(metav1.Object)}
	}
	return targets
}

func (w *watch) indexed(index, key string) []any {
	objects, _ := w.informer.GetIndexer().ByIndex(index, key) // It fails only for an unknown index.
	return objects
}

// view is an offer.Cluster made of the watches that were full at one moment. A watch that stops keeps
// its objects, so a view never mistakes a kind that it can no longer see for one that has none.
type view struct {
	targets, policies map[schema.GroupKind]*watch
	// wanted holds the bylaws of the snapshot, and proofs the enforcer's latest answers.
	wanted map[string]fingerprint
	proofs *atomic.Pointer[map[string]proof]
}

func (v *view) target(ref offer.Ref) (offer.Target, bool) {
	if w := v.targets[ref.GroupKind]; w != nil {
		if object, found, _ := w.informer.GetStore().GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String()); found {
			return w.targets([]any{object})[0], true
		}
	}
	return offer.Target{}, false
}

func (v *view) Namespace(name string) metav1.Object {
	target, _ := v.target(offer.Ref{GroupKind: offer.NamespaceKind, Name: name})
	return target.Object
}

func (v *view) Targets(kind schema.GroupKind) []offer.Target {
	if w := v.targets[kind]; w != nil {
		return w.targets(w.informer.GetStore().List())
	}
	return nil
}

func (v *view) Labelled(name types.NamespacedName) []offer.Target {
	return v.indexed(byOffer, name.String())
}

func (v *view) indexed(index, key string) []offer.Target {
	var targets []offer.Target
	for _, w := range v.targets {
		targets = append(targets, w.targets(w.indexed(index, key))...)
	}
	return targets
}

func (v *view) Policies(target offer.Ref) []*unstructured.Unstructured {
	var policies []*unstructured.Unstructured
	for _, w := range v.policies {
		for _, object := range w.indexed(byTarget, targetKey(target)) {
			policies = append(policies, object.(*unstructured.Unstructured))
		}
	}
	return policies
}
