package install

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

func systemNamespace() client.Object {
	return named(corev1.SchemeGroupVersion.WithKind("Namespace"), v1alpha1.SystemNamespace)
}

// RestrictNamespace gives bylaw-system its Pod Security level, unless it has one. A chart cannot label
// the namespace of its own release, so the controller does this when it starts.
func RestrictNamespace(ctx context.Context, c client.Client) error {
	namespace := systemNamespace()
	if err := c.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil || namespace.GetLabels()[psa.EnforceLevelLabel] != "" {
		return err
	}
	return mergePatch(ctx, c, namespace, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, psa.EnforceLevelLabel, psa.LevelRestricted))
}

// removeNamespace deletes bylaw-system if nobody else keeps anything there, and otherwise only bylaw's objects in it.
func removeNamespace(ctx context.Context, c client.Client, progress io.Writer) error {
	namespace := systemNamespace()
	if err := c.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil || namespace.GetDeletionTimestamp() != nil {
		return client.IgnoreNotFound(err)
	}
	kinds, err := namespacedKinds(ctx, c)
	if err != nil {
		return err
	}
	var own []client.Object
	var others []string
	for _, kind := range kinds {
		objects, err := listIfServed(ctx, c, kind.GroupVersionKind, client.InNamespace(v1alpha1.SystemNamespace))
		if err != nil && !apierrors.IsMethodNotSupported(err) {
			others = append(others, fmt.Sprintf("perhaps %s (%v)", kind.Resource, err))
		}
		for i := range objects {
			if o := &objects[i]; isOwn(o) {
				own = append(own, o)
			} else if !isIncidental(o) {
				others = append(others, describe(o))
			}
		}
	}
	if len(others) == 0 {
		return remove(ctx, c, []client.Object{systemNamespace()}, progress)
	}
	fmt.Fprintf(progress, "%s stays, since it holds what bylaw did not make: %s\n", describe(systemNamespace()), manifest.Some(others))
	return remove(ctx, c, own, progress)
}

// namespacedKinds returns one version of each kind that a namespace can hold, but for those whose CRD is being deleted.
func namespacedKinds(ctx context.Context, c client.Client) ([]schema.Kind, error) {
	var list apiextensionsv1.CustomResourceDefinitionList
	if err := c.List(ctx, &list); err != nil {
		return nil, err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for i, crd := range list.Items {
		if crd.DeletionTimestamp == nil {
			crds = append(crds, &list.Items[i])
		}
	}
	var kinds []schema.Kind
	seen := sets.New("Event", "Event.events.k8s.io", "Endpoints")
	for _, kind := range schema.BuiltIn().WithCRDs(crds...).Kinds() {
		if name := kind.GroupKind().String(); kind.Namespaced && !seen.Has(name) {
			seen.Insert(name)
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

// isOwn reports whether an installation or its controller made an object in bylaw-system.
func isOwn(o *metav1.PartialObjectMetadata) bool {
	// An index may also come from `bylaw compile`, and then belongs to whoever applied that.
	byController := slices.ContainsFunc(o.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == v1alpha1.ControllerName })
	return o.Labels[v1alpha1.LabelFeature] != "" || o.Labels[v1alpha1.LabelPart] != "" || o.Labels[v1alpha1.LabelIndex] != "" && byController ||
		describe(o) == "lease/"+v1alpha1.ControllerName || describe(o) == "configmap/"+v1alpha1.SentinelName
}

// isIncidental reports whether an object is in every namespace, goes with an owner, or is going already.
func isIncidental(o *metav1.PartialObjectMetadata) bool {
	return describe(o) == "serviceaccount/default" || describe(o) == "configmap/kube-root-ca.crt" || o.DeletionTimestamp != nil ||
		len(o.OwnerReferences) > 0 && o.Labels[v1alpha1.LabelParams] == ""
}
