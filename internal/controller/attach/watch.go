package attach

import (
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// watch caches the objects of one kind. The manager's cache will not do: kinds and rights come and go
// while the controller runs, and a read of that cache waits until they are there.
type watch struct {
	*follow.Informer[metav1.Object]
	kind offer.Kind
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
func (r *reconciler) startWatch(kind offer.Kind) *watch {
	resource := kind.GroupVersion().WithResource(kind.Resource)
	var informer cache.SharedIndexInformer
	if kind.IsPolicy() || offer.CanClose(kind.GroupKind()) {
		informer = dynamicinformer.NewFilteredDynamicInformer(r.dynamic, resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
	} else {
		informer = metadatainformer.NewFilteredMetadataInformer(r.metadata, resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
	}
	w := &watch{kind: kind, Informer: follow.New[metav1.Object](informer, follow.Hooks{
		Transform: trim,
		Changed:   func(old, object metav1.Object) { r.changed(kind, old, object) },
		Failed:    func(err error) { r.recheckRights(kind.GroupKind(), err) },
		Filled:    func() { r.survey.add(struct{}{}) },
	})}
	w.Start(r.lifetime)
	return w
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

func (w *watch) targets(objects []metav1.Object) []offer.Target {
	targets := make([]offer.Target, len(objects))
	for i, object := range objects {
		targets[i] = offer.Target{Kind: w.kind.GroupVersionKind, Object: object}
	}
	return targets
}

// view is an offer.Cluster made of the watches that were full at one moment. A watch that stops keeps
// its objects, so a view never mistakes a kind that it can no longer see for one that has none.
type view struct {
	targets, policies map[schema.GroupKind]*watch
	// wanted holds the digests of the bylaws of the snapshot, and proofs the enforcer's latest answers.
	wanted map[string]string
	proofs *atomic.Pointer[map[string]proof]
}

func (v *view) target(ref offer.Ref) (offer.Target, bool) {
	if w := v.targets[ref.GroupKind]; w != nil {
		if object, found := w.Get(ref.Namespace, ref.Name); found {
			return offer.Target{Kind: w.kind.GroupVersionKind, Object: object}, true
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
		return w.targets(w.List())
	}
	return nil
}

func (v *view) Labelled(name types.NamespacedName) []offer.Target {
	return v.indexed(byOffer, name.String())
}

func (v *view) indexed(index, key string) []offer.Target {
	var targets []offer.Target
	for _, w := range v.targets {
		targets = append(targets, w.targets(w.Indexed(index, key))...)
	}
	return targets
}

func (v *view) Policies(target offer.Ref) []*unstructured.Unstructured {
	var policies []*unstructured.Unstructured
	for _, w := range v.policies {
		for _, object := range w.Indexed(byTarget, targetKey(target)) {
			policies = append(policies, object.(*unstructured.Unstructured))
		}
	}
	return policies
}
