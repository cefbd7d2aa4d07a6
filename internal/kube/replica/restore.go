package replica

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// controlPlane holds the field managers of Kubernetes' own components.
var controlPlane = []string{"kube-controller-manager", "kube-scheduler", "kubelet"}

// Restored returns the update that turns a stored object into the wanted one. It keeps the finalizers,
// and the fields that Kubernetes itself filled in, such as the volume of a claim or the revision of a
// Deployment. Those would be written again at once, or cannot be removed.
func Restored(stored, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	restored := wanted.DeepCopy()
	restored.SetUID(stored.GetUID())
	restored.SetResourceVersion(stored.GetResourceVersion())
	restored.SetFinalizers(stored.GetFinalizers())
	for _, entry := range stored.GetManagedFields() {
		if !slices.Contains(controlPlane, entry.Manager) || entry.Subresource == "status" || entry.FieldsV1 == nil {
			continue
		}
		var owned fieldpath.Set
		if err := owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			return nil, err
		}
		for path := range owned.Leaves().All() {
			fill(restored, stored, leadingFields(path))
		}
	}
	return restored, nil
}

// leadingFields cuts a path at its first list.
func leadingFields(path fieldpath.Path) []string {
	var fields []string
	for _, step := range path {
		if step.FieldName == nil {
			break
		}
		fields = append(fields, *step.FieldName)
	}
	return fields
}

func fill(to, from *unstructured.Unstructured, path []string) {
	_, taken, _ := unstructured.NestedFieldNoCopy(to.Object, path...)
	if value, found, _ := unstructured.NestedFieldNoCopy(from.Object, path...); found && !taken {
		// It fails only where the wanted object has another shape, and then that shape stands.
		_ = unstructured.SetNestedField(to.Object, value, path...)
	}
}
