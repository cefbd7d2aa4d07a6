package install

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

func cleanUp(ctx context.Context, c client.Client, removed []feature, progress io.Writer) error {
	for _, f := range removed {
		if f.cleanup != nil {
			if err := f.cleanup(ctx, c, progress); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteReports deletes the reports that the controller wrote, which would otherwise go on
// naming violations that have been fixed, and the counts that follow from them.
func deleteReports(ctx context.Context, c client.Client, progress io.Writer) error {
	ours := client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}
	for _, name := range []string{"Report", "ClusterReport"} {
		kind := schema.GroupVersionKind{Group: "openreports.io", Version: "v1alpha1", Kind: name}
		reports, err := listIfServed(ctx, c, kind, ours)
		if err != nil {
			return fmt.Errorf("look for %ss: %w", name, err)
		}
		namespaces := sets.New[string]()
		for _, report := range reports {
			namespaces.Insert(report.Namespace)
		}
		for namespace := range namespaces {
			if err := c.DeleteAllOf(ctx, named(kind, ""), client.InNamespace(namespace), ours); err != nil {
				return fmt.Errorf("delete %ss: %w", name, err)
			}
		}
		if len(reports) > 0 {
			fmt.Fprintf(progress, "%ss deleted: %d\n", name, len(reports))
		}
	}
	return patchStatuses(ctx, c, `{"status":{"violations":null}}`, "ClusterBylaw", "Bylaw")
}

// releaseTrees removes the finalizers that only the controller would, and the rights that it handed
// out. Namespaces keep their labels and their copies.
func releaseTrees(ctx context.Context, c client.Client, progress io.Writer) error {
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
	for _, grants := range []client.Object{&rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRole{}, &admissionv1.ValidatingAdmissionPolicyBinding{}} {
		if err := c.DeleteAllOf(ctx, grants, client.HasLabels{tree.LabelAccess}); err != nil {
			return fmt.Errorf("delete the roles and bindings for subnamespaces: %w", err)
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

// unmarkNamespaces removes the marks that the controller left for the guards of trees.
func unmarkNamespaces(ctx context.Context, c client.Client) error {
	namespaces, err := listIfServed(ctx, c, corev1.SchemeGroupVersion.WithKind("Namespace"))
	if err != nil {
		return err
	}
	for _, marked := range namespaces {
		namespace := marked.DeepCopy()
		maps.DeleteFunc(namespace.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, tree.MarkPrefix) })
		delete(namespace.Labels, v1alpha1.LabelSubnamespace)
		if len(namespace.Annotations)+len(namespace.Labels) == len(marked.Annotations)+len(marked.Labels) {
			continue
		}
		if err := c.Patch(ctx, namespace, client.MergeFrom(&marked)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("remove the marks of %s: %w", describe(&marked), err)
		}
	}
	return nil
}

// nameClosedRoutes tells of the routes that nothing will reopen now. They and the copies of offered
// policies are left as they are, since removing bylaw must not expose a route.
func nameClosedRoutes(ctx context.Context, c client.Client, progress io.Writer) error {
	for _, kind := range []string{offer.HTTPRouteKind.Kind, offer.GRPCRouteKind.Kind} {
		routes, err := listIfServed(ctx, c, schema.GroupVersionKind{Group: offer.GatewayGroup, Version: "v1", Kind: kind})
		if err != nil {
			return fmt.Errorf("look for closed routes: %w", err)
		}
		for _, route := range routes {
			if metav1.HasAnnotation(route.ObjectMeta, v1alpha1.AnnotationClosedBy) {
				fmt.Fprintf(progress, "%s %s/%s stays closed; to reopen it, apply its manifest again with `kubectl replace`\n", kind, route.Namespace, route.Name)
			}
		}
	}
	return nil
}

// deleteRecords forgets what was generated, and leaves the objects. A later installation would
// take the bylaws on record for deleted ones, and prune.
func deleteRecords(ctx context.Context, c client.Client, _ io.Writer) error {
	return c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(v1alpha1.SystemNamespace), client.MatchingLabels{v1alpha1.LabelPart: v1alpha1.PartGenerate})
}
