package rollout

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
)

// inRelease reports whether an object belongs to a Helm release, as the guards of bylaw's chart do.
func inRelease(object client.Object) bool {
	return object.GetAnnotations()["meta.helm.sh/release-name"] != ""
}

// disown drops the controller's claim to the fields of an object. Helm applies without force, so a rollback would conflict with it.
func (s *store) disown(ctx context.Context, object client.Object) error {
	before := clone(object)
	object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == v1alpha1.ControllerName
	}))
	return s.client.Patch(ctx, object, client.MergeFrom(before))
}

// ownersOf ties a guard that Helm does not know of to the release's ClusterRole, so that the garbage collector
// deletes it after `helm uninstall`. The policies of bylaws stay in force, and so do the keepers of their parameters.
func (s *store) ownersOf(ctx context.Context, object client.Object) ([]metav1.OwnerReference, error) {
	marks := object.GetLabels()
	if marks[admission.LabelKeeper] != "" ||
		!slices.Contains([]string{v1alpha1.PartGuards, v1alpha1.PartReservations, v1alpha1.PartAncestors}, marks[v1alpha1.LabelPart]) {
		return nil, nil
	}
	var role rbacv1.ClusterRole
	if err := s.reader.Get(ctx, client.ObjectKey{Name: v1alpha1.ControllerName}, &role); err != nil || !inRelease(&role) {
		return nil, err
	}
	return []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}}, nil
}
