package offer

import (
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// CopiedFrom returns the offer that a policy is a copy of, if it is one.
func CopiedFrom(policy metav1.Object) (offer types.NamespacedName, isCopy bool) {
	set := policy.GetLabels()
	namespace, isCopy := set[v1alpha1.LabelOfferNamespace]
	return types.NamespacedName{Namespace: namespace, Name: set[v1alpha1.LabelOfferName]}, isCopy
}

// CopyName returns the name of an offer's copy for a target. It fits in a label, where vendors often put it.
func CopyName(offer types.NamespacedName, target Ref) string {
	const hashLength = 12
	hash := hashOf(offer.Namespace, offer.Name, target.Group, target.Kind, target.Name)[:hashLength]
	readable := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, offer.Name+"-"+target.Name)
	return readable[:min(len(readable), validation.DNS1123LabelMaxLength-hashLength-1)] + "-" + hash
}

// isCurrent reports whether a copy holds the offer's spec, for this very target. The two specs cannot
// be compared, since the API server adds defaults, so the copy says what was written and at which generation.
func isCurrent(existing *unstructured.Unstructured, o *Offer, kind Kind, target Target) bool {
	notes := existing.GetAnnotations()
	written, _ := strconv.ParseInt(notes[v1alpha1.AnnotationWrittenGeneration], 10, 64)
	// Without a status subresource, the vendor's answer moves the generation as well.
	subresources := kind.version(o.Kind.Version).Subresources
	edited := subresources != nil && subresources.Status != nil && existing.GetGeneration() > written
	owners := existing.GetOwnerReferences()
	return notes[v1alpha1.AnnotationOfferHash] == o.hash && !edited && len(owners) > 0 && owners[0].UID == target.GetUID()
}

// newCopy returns the copy that a target should have. Of an existing one it keeps what the vendor may have added.
func newCopy(existing *unstructured.Unstructured, o *Offer, kind Kind, target Target) *unstructured.Unstructured {
	ref := target.Ref()
	result := &unstructured.Unstructured{}
	if existing != nil {
		result.Object = map[string]any{"metadata": runtime.DeepCopyJSONValue(existing.Object["metadata"])}
	}
	result.SetGroupVersionKind(o.Kind)
	result.SetNamespace(ref.Home())
	result.SetName(CopyName(o.Key(), ref))
	result.SetLabels(labels.Merge(result.GetLabels(), labels.Set{
		v1alpha1.LabelManagedBy:      v1alpha1.ManagedBy,
		v1alpha1.LabelOfferNamespace: o.Namespace,
		v1alpha1.LabelOfferName:      o.Name,
	}))
	result.SetAnnotations(labels.Merge(result.GetAnnotations(), labels.Set{
		v1alpha1.AnnotationOfferHash:         o.hash,
		v1alpha1.AnnotationWrittenGeneration: strconv.FormatInt(result.GetGeneration()+1, 10),
	}))
	result.SetOwnerReferences([]metav1.OwnerReference{
		{APIVersion: target.Kind.GroupVersion().String(), Kind: ref.Kind, Name: ref.Name, UID: target.GetUID()},
	})

	spec := runtime.DeepCopyJSON(o.spec)
	if targetRef := (map[string]any{"group": ref.Group, "kind": ref.Kind, "name": ref.Name}); takesOneTarget(kind.version(o.Kind.Version)) {
		spec["targetRef"] = targetRef
	} else {
		spec["targetRefs"] = []any{targetRef}
	}
	result.Object["spec"] = spec
	return result
}

// takesOneTarget recognises the older form of policy, which has targetRef and no targetRefs.
func takesOneTarget(version *apiextensionsv1.CustomResourceDefinitionVersion) bool {
	_, one := specFields(version)["targetRef"]
	_, many := specFields(version)["targetRefs"]
	return one && !many
}
