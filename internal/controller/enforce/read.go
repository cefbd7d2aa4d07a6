package enforce

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var bylawKinds = []string{"ClusterBylaw", "Bylaw"}

// newBylaw returns an empty bylaw. Bylaws are read untyped and decoded one by one, since a single
// value that the CRD takes and Go does not would otherwise fail the list of them all.
func newBylaw(kind string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	return object
}

// List returns the ClusterBylaws and then the Bylaws, untyped. From a cache they are not copies.
func List(ctx context.Context, reader client.Reader) ([]unstructured.Unstructured, error) {
	var all []unstructured.Unstructured
	for _, kind := range bylawKinds {
		some, err := listKind(ctx, reader, kind, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func listKind(ctx context.Context, reader client.Reader, kind string, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	if err := reader.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("list %ss: %w", kind, err)
	}
	return list.Items, nil
}

// readDeclared returns the ClusterBylaws and Bylaws with their parameters, oldest first.
func (r *Reconciler) readDeclared(ctx context.Context) ([]*candidate, error) {
	objects, err := List(ctx, r.cache)
	if err != nil {
		return nil, err
	}
	candidates := r.decoder.decode(objects)
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	r.secrets.check(ctx, candidates, r.records.lastGood)
	return candidates, readParams(ctx, r.params, candidates)
}

// decoder decodes each generation of a bylaw once, so that large ones cost nothing while they do not change.
type decoder struct{ known map[types.UID]*candidate }

func (d *decoder) decode(objects []unstructured.Unstructured) []*candidate {
	candidates, known := make([]*candidate, len(objects)), map[types.UID]*candidate{}
	for i := range objects {
		object := &objects[i]
		c := d.known[object.GetUID()]
		if c == nil || c.Generation != object.GetGeneration() || c.ReportAs != object.GetAnnotations()[v1alpha1.AnnotationReportAs] {
			c = decode(object)
		}
		own, version := *c, *c.version
		own.version = &version
		known[c.UID], candidates[i] = c, &own
	}
	d.known = known
	return candidates
}

func decode(object *unstructured.Unstructured) *candidate {
	var decoded struct {
		Spec v1alpha1.BylawSpec `json:"spec"`
	}
	spec := manifest.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{"spec": object.Object["spec"]}}}
	faults := spec.Decode(&decoded)
	c := newCandidate(v1alpha1.PartBylaws, compile.Bylaw{
		Namespace: object.GetNamespace(), Name: object.GetName(), Annotations: object.GetAnnotations(), Spec: decoded.Spec,
	})
	c.UID, c.Generation = object.GetUID(), object.GetGeneration()
	c.kind, c.created, c.diagnostics = object.GetKind(), object.GetCreationTimestamp().Time, faults
	accepted := meta.FindStatusCondition(StatusOf(object).Conditions, v1alpha1.ConditionAccepted)
	c.wasAccepted = accepted != nil && accepted.Status == metav1.ConditionTrue && accepted.ObservedGeneration == c.Generation
	c.seal()
	return c
}

// readParams gives each candidate the data of its ConfigMap, and seals it.
func readParams(ctx context.Context, reader client.Reader, candidates []*candidate) error {
	var list corev1.ConfigMapList
	if err := reader.List(ctx, &list, client.HasLabels{v1alpha1.LabelParams}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list parameters: %w", err)
	}
	configMaps := map[client.ObjectKey]*corev1.ConfigMap{}
	for i := range list.Items {
		configMaps[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
	}
	for _, c := range candidates {
		if c.takeParams(configMaps); c.hash == "" || c.Params != nil {
			c.seal()
		}
	}
	return nil
}

func (c *candidate) takeParams(configMaps map[client.ObjectKey]*corev1.ConfigMap) {
	ref, scope := c.configMap(), v1alpha1.ParamsCluster
	if ref == nil {
		return
	}
	key := client.ObjectKey{Namespace: cmp.Or(ref.Namespace, c.Namespace), Name: ref.Name}
	if c.Namespace != "" {
		scope = v1alpha1.ParamsNamespace
	}
	// The label says who may edit the ConfigMap, so one of the other scope will not do.
	switch found := configMaps[key]; {
	case key.Namespace == "" || c.Namespace != "" && key.Namespace != c.Namespace:
		// The compiler refuses these, and without telling a tenant what exists elsewhere.
	case found == nil || found.Labels[v1alpha1.LabelParams] != scope:
		c.refuse(missingParams, "spec.params.configMap", "there is no ConfigMap %s with the label %s=%s", key, v1alpha1.LabelParams, scope)
	default:
		c.Params = found.Data
	}
}

// kinds is the catalog of a cluster. It is replaced only when a CRD changes, since a new one makes
// the compiler start afresh.
type kinds struct {
	catalog     *schema.Catalog
	generations map[types.UID]int64
}

func (k *kinds) refresh(ctx context.Context, reader client.Reader) error {
	var list apiextensionsv1.CustomResourceDefinitionList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list CRDs: %w", err)
	}
	crds, generations := make([]*apiextensionsv1.CustomResourceDefinition, len(list.Items)), map[types.UID]int64{}
	for i := range list.Items {
		crds[i], generations[list.Items[i].UID] = &list.Items[i], list.Items[i].Generation
	}
	if k.catalog == nil || !maps.Equal(generations, k.generations) {
		k.catalog, k.generations = schema.BuiltIn().WithCRDs(crds...), generations
	}
	return nil
}
