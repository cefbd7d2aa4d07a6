package install

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tree"
)

// releaseTrees removes the finalizers that only the controller would, and the rights that it handed
// out. Namespaces keep their labels and their copies.
func releaseTrees(ctx context.Context, c client.Client, _ *Options, progress io.Writer) error {
	crd := named(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), hnc.ResourceAnchors+"."+hnc.Group)
	switch err := c.Get(ctx, client.ObjectKeyFromObject(crd), crd); {
	case client.IgnoreNotFound(err) != nil:
		return err
	case err == nil && crd.GetLabels()[v1alpha1.LabelFeature] == "":
		return nil // The trees are still HNC's.
	}
	for kind, finalizer := range map[schema.GroupVersionKind]string{
		hnc.GroupVersion.WithKind("SubnamespaceAnchor"):     hnc.FinalizerAnchor,
		hnc.GroupVersion.WithKind("HierarchyConfiguration"): hnc.FinalizerHierarchy,
		corev1.SchemeGroupVersion.WithKind("Namespace"):     tree.FinalizerNewborn,
	} {
		objects, err := listIfServed(ctx, c, kind)
		if err != nil {
			return err
		}
		for i := range objects {
			if err := dropFinalizer(ctx, c, &objects[i], finalizer); err != nil {
				return fmt.Errorf("remove the finalizer of %s: %w", describe(&objects[i]), err)
			}
		}
	}
	for _, grants := range []client.Object{&rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRole{}} {
		if err := c.DeleteAllOf(ctx, grants, client.HasLabels{tree.LabelAccess}); err != nil {
			return fmt.Errorf("delete the roles for subnamespaces: %w", err)
		}
	}
	return remove(ctx, c, []client.Object{named(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), tree.ResourcesRole)}, progress)
}

func dropFinalizer(ctx context.Context, c client.Client, object client.Object, finalizer string) error {
	i := slices.Index(object.GetFinalizers(), finalizer)
	if i < 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`, i, finalizer)
	return client.IgnoreNotFound(c.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch)))
}

// listIfServed lists the metadata of all objects of a kind, of which there are none if it is not served.
func listIfServed(ctx context.Context, c client.Client, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, nil
}

func named(kind schema.GroupVersionKind, name string) client.Object {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
	object.SetGroupVersionKind(kind)
	return object
}
