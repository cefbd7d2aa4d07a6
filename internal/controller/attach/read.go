package attach

import (
	"context"
	"maps"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// readKinds returns the kinds that the cluster serves.
func (r *reconciler) readKinds(ctx context.Context) (*schema.Catalog, error) {
	var list apiextensionsv1.CustomResourceDefinitionList
	if err := r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var served []*apiextensionsv1.CustomResourceDefinition
	for i := range list.Items {
		if crd := &list.Items[i]; apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			served = append(served, crd)
		}
	}
	return schema.BuiltIn().WithCRDs(served...), nil
}

// storedOffer returns an empty offer in the form in which offers are cached. A typed cache would stall
// for everyone on one timestamp that the CRD takes and Go does not.
func storedOffer() *unstructured.Unstructured {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PolicyOffer"))
	return stored
}

func (r *reconciler) readOffers(ctx context.Context) (offers []*v1alpha1.PolicyOffer, err error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PolicyOfferList"))
	if err := r.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	offers = make([]*v1alpha1.PolicyOffer, len(list.Items))
	for i := range list.Items {
		if offers[i], err = decodeOffer(&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return offers, nil
}

// decodeOffer drops a status that it cannot read. The CRD vouches for the rest.
func decodeOffer(stored *unstructured.Unstructured) (*v1alpha1.PolicyOffer, error) {
	decoded := &v1alpha1.PolicyOffer{}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, decoded) == nil {
		return decoded, nil
	}
	content := maps.Clone(stored.Object)
	delete(content, "status")
	decoded = &v1alpha1.PolicyOffer{}
	return decoded, runtime.DefaultUnstructuredConverter.FromUnstructured(content, decoded)
}
