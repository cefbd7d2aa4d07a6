package lookup

import (
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/index"
)

// grace is how long an index outlasts its last binding. An API server that still has the binding would refuse requests without it.
const grace = 10 * time.Second

// collect adds to the plans those of the stored indexes that a binding still reads, as it does
// while an edit rolls out. It deletes the other indexes.
func (k *Keeper) collect(ctx context.Context, plans map[string]index.Plan) error {
	var read sets.Set[string]
	var unknown error
	var errs []error
	unwanted := map[string]time.Time{}
	for _, stored := range k.stored.List() {
		if _, wanted := plans[stored.Name]; wanted {
			continue
		}
		if read == nil {
			read, unknown = k.boundIndexes(ctx)
		}
		since, known := k.unwanted[stored.Name]
		if !known || unknown != nil || read.Has(stored.Name) {
			since = time.Now()
		}
		if unwanted[stored.Name] = since; time.Since(since) > grace {
			k.forget(stored.Name)
			errs = append(errs, client.IgnoreNotFound(k.client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: stored.Namespace, Name: stored.Name}})))
		} else if plan, err := index.ParsePlan(stored.Annotations[index.AnnotationPlan]); err == nil && plan.Name() == stored.Name {
			plans[stored.Name] = plan
		}
	}
	k.unwanted = unwanted
	return errors.Join(append(errs, unknown)...)
}

// forget stops a writer, which would otherwise restore its ConfigMap.
func (k *Keeper) forget(name string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if x := k.kept[name]; x != nil {
		x.stop()
		delete(k.kept, name)
	}
}

// boundIndexes returns the names of the parameters that bindings take from the controller's namespace.
func (k *Keeper) boundIndexes(ctx context.Context) (sets.Set[string], error) {
	names := sets.New[string]()
	for _, kind := range []string{"ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicyBinding"} {
		mapping, err := k.mapper.RESTMapping(schema.GroupKind{Group: admissionv1.GroupName, Kind: kind})
		if meta.IsNoMatchError(err) {
			continue
		}
		var bindings *unstructured.UnstructuredList
		if err == nil {
			bindings, err = k.dynamic.Resource(mapping.Resource).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelManagedBy})
		}
		if err != nil {
			return names, fmt.Errorf("list %ss: %w", kind, err)
		}
		for _, binding := range bindings.Items {
			namespace, _, _ := unstructured.NestedString(binding.Object, "spec", "paramRef", "namespace")
			if name, _, _ := unstructured.NestedString(binding.Object, "spec", "paramRef", "name"); namespace == v1alpha1.SystemNamespace {
				names.Insert(name)
			}
		}
	}
	return names, nil
}
