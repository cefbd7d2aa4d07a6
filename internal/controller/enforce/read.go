package enforce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/manifest"
	"github.com/bylaw-dev/bylaw/internal/schema"
)

// id names a bylaw among those of all parts.
type id struct{ part, key string }

// version is one edit of a bylaw with its parameters: all that is needed to compile it again.
type version struct {
	Part       string             `json:"part"`
	Namespace  string             `json:"namespace,omitempty"`
	Name       string             `json:"name"`
	UID        types.UID          `json:"uid,omitempty"`
	Generation int64              `json:"generation,omitempty"`
	ReportAs   string             `json:"reportAs,omitempty"`
	AttachedBy string             `json:"attachedBy,omitempty"`
	Spec       v1alpha1.BylawSpec `json:"spec"`
	// Params is the data of its ConfigMap.
	Params map[string]string `json:"params,omitempty"`

	// hash and size are those of its JSON.
	hash string
	size int
}

// seal completes a version, which must not change afterwards.
func (v *version) seal() *version {
	data := mustMarshal(v)
	v.hash, v.size = digest(data), len(data)
	return v
}

func (v *version) id() id { return id{v.Part, v.bylaw().Key()} }

func (v *version) bylaw() compile.Bylaw {
	b := compile.Bylaw{Namespace: v.Namespace, Name: v.Name, AttachedBy: v.AttachedBy, Spec: v.Spec}
	if v.ReportAs != "" {
		b.Annotations = map[string]string{v1alpha1.AnnotationReportAs: v.ReportAs}
	}
	return b
}

func (v *version) configMap() *v1alpha1.ConfigMapParams {
	if v.Spec.Params == nil {
		return nil
	}
	return v.Spec.Params.ConfigMap
}

func (v *version) byReference() bool {
	return v.configMap() != nil && v.configMap().Delivery == v1alpha1.DeliveryReference
}

// candidate is a bylaw as it is written now, and what became of it.
type candidate struct {
	*version
	// kind and created are those of its API object, if it has one.
	kind    string
	created time.Time

	diagnostics diag.List
	// inForce is the candidate's own version, or else its last good one, or else nil.
	inForce *version
	// stuck is true if not even the last good version compiles, so its policies must be left alone.
	stuck bool
}

func newCandidate(part string, b compile.Bylaw) *candidate {
	return &candidate{version: &version{
		Part: part, Namespace: b.Namespace, Name: b.Name, AttachedBy: b.AttachedBy, Spec: b.Spec,
		ReportAs: b.Annotations[v1alpha1.AnnotationReportAs],
	}}
}

func (c *candidate) accepted() bool { return !c.diagnostics.Has(diag.Error) }

// The faults that the controller finds before the compiler does.
const (
	missingParams = "missing-params"
	overCap       = "over-cap"
)

func (c *candidate) refuse(id, path, format string, args ...any) {
	c.diagnostics = append(c.diagnostics, diag.Diagnostic{ID: id, Severity: diag.Error, Path: path, Message: fmt.Sprintf(format, args...)})
}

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

// readDeclared returns the ClusterBylaws and Bylaws, oldest first.
func readDeclared(ctx context.Context, reader client.Reader) ([]*candidate, error) {
	objects, err := List(ctx, reader)
	candidates := make([]*candidate, len(objects))
	for i, object := range objects {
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
		candidates[i] = c
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return candidates, err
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
		c.takeParams(configMaps)
		c.seal()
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

// Read returns the ClusterBylaws and Bylaws of a cluster as they are written now, for a command that
// runs once. It leaves out those that cannot be decoded or lack their parameters. Where bylaw is not
// installed there are none. The caller sets the version and the time in the options.
func Read(ctx context.Context, reader client.Reader) (InForce, error) {
	var known kinds
	if err := known.refresh(ctx, reader); err != nil {
		return InForce{}, err
	}
	candidates, err := readDeclared(ctx, reader)
	if err != nil && !meta.IsNoMatchError(err) {
		return InForce{}, err
	}
	if err := readParams(ctx, reader, candidates); err != nil {
		return InForce{}, err
	}
	declared := InForce{Part: v1alpha1.PartBylaws, Options: compile.Options{Catalog: known.catalog}}
	for _, c := range candidates {
		if c.accepted() {
			declared.add(c.version, false)
		}
	}
	return declared, nil
}

// add puts a version among the bylaws. One that is kept past a broken edit takes its parameters
// along, since its ConfigMap may be the very thing that broke, and others may use the new contents.
func (f *InForce) add(v *version, kept bool) {
	b := v.bylaw()
	if ref := v.configMap(); ref != nil {
		b.Spec.Params = v.Spec.Params.DeepCopy()
		held := metav1.ObjectMeta{Namespace: cmp.Or(ref.Namespace, v.Namespace), Name: ref.Name}
		switch {
		case kept && v.byReference():
			// A reference to what is gone would refuse every request, even those that finish a deletion.
			b.Spec.Params = &v1alpha1.Params{Values: &runtime.RawExtension{Raw: mustMarshal(v.Params)}}
		case kept:
			held.Name += "@" + v.hash
			b.Spec.Params.ConfigMap.Name = held.Name
		}
		f.Options.ConfigMaps = append(f.Options.ConfigMaps, corev1.ConfigMap{ObjectMeta: held, Data: v.Params})
	}
	f.Bylaws = append(f.Bylaws, b)
}

// mustMarshal is for values that came from JSON.
func mustMarshal(value any) []byte {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	return data
}

func digest(data []byte) string { return fmt.Sprintf("%.10x", sha256.Sum256(data)) }
