package hierarchy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

func (c *Controller) indexGrants(ctx context.Context) error {
	bySubnamespace := func(object client.Object) []string {
		if name, ok := object.GetLabels()[tree.LabelAccess]; ok {
			return []string{name}
		}
		return nil
	}
	return errors.Join(
		c.cache.IndexField(ctx, &rbacv1.ClusterRole{}, tree.LabelAccess, bySubnamespace),
		c.cache.IndexField(ctx, &rbacv1.ClusterRoleBinding{}, tree.LabelAccess, bySubnamespace),
		c.cache.IndexField(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{}, tree.LabelAccess, bySubnamespace),
	)
}

// keepGrants keeps the ClusterRoles and bindings that open a subnamespace or record where a namespace
// stands, and removes those that a name no longer needs. Placed, unless nil, is newer than the cache.
func (c *Controller) keepGrants(ctx context.Context, name string, placed *corev1.Namespace) error {
	var grants []tree.Grant
	var frozen bool
	var err error
	c.read(func(f *tree.Forest) {
		namespace := cmp.Or(placed, f.Namespace(name))
		// Whoever deleted it is still watching it go.
		if frozen = namespace != nil && namespace.DeletionTimestamp != nil; frozen || namespace == nil {
			return
		}
		if f.Granted(name) {
			grants, err = c.rights.Grants(namespace, c.stores[0].objects.In, c.stores[1].objects.In)
		}
		grants = append(grants, tree.Membership(namespace, c.boundaries)...)
	})
	if frozen || err != nil {
		return err
	}
	var roles, bindings []client.Object
	for _, grant := range grants {
		roles, bindings = append(roles, grant.Role), append(bindings, grant.Binding)
	}
	return errors.Join(
		c.keepAll(ctx, name, &rbacv1.ClusterRoleList{}, roles),
		c.keepAll(ctx, name, &rbacv1.ClusterRoleBindingList{}, bindings),
	)
}

// keepAll makes the wanted objects the only ones of their kind that are kept for a name.
func (c *Controller) keepAll(ctx context.Context, name string, actual client.ObjectList, wanted []client.Object) error {
	if err := c.client.List(ctx, actual, client.MatchingFields{tree.LabelAccess: name}); err != nil {
		return err
	}
	var errs []error
	for _, object := range wanted {
		errs = append(errs, c.keep(ctx, object))
	}
	errs = append(errs, meta.EachListItem(actual, func(item runtime.Object) error {
		object := item.(client.Object)
		if slices.ContainsFunc(wanted, func(w client.Object) bool { return w.GetName() == object.GetName() }) {
			return nil
		}
		return client.IgnoreNotFound(c.client.Delete(ctx, object, unchanged(object)))
	}))
	return errors.Join(errs...)
}

// keep creates or corrects a ClusterRole, a ClusterRoleBinding or the binding of a policy.
func (c *Controller) keep(ctx context.Context, wanted client.Object) error {
	actual := wanted.DeepCopyObject().(client.Object)
	err := c.client.Get(ctx, client.ObjectKeyFromObject(wanted), actual)
	switch {
	case client.IgnoreNotFound(err) != nil:
	case err != nil:
		err = c.client.Create(ctx, wanted)
	case !sameGrant(actual, wanted):
		wanted.SetResourceVersion(actual.GetResourceVersion())
		err = c.client.Update(ctx, wanted)
	}
	if err != nil {
		return fmt.Errorf("keep %s: %w", wanted.GetName(), err)
	}
	return nil
}

func sameGrant(actual, wanted client.Object) bool {
	same := equality.Semantic.DeepEqual
	if actual.GetLabels()[tree.LabelAccess] != wanted.GetLabels()[tree.LabelAccess] || !same(actual.GetOwnerReferences(), wanted.GetOwnerReferences()) {
		return false
	}
	if role, ok := actual.(*rbacv1.ClusterRole); ok {
		return same(role.Rules, wanted.(*rbacv1.ClusterRole).Rules)
	}
	if binding, ok := actual.(*admissionv1.ValidatingAdmissionPolicyBinding); ok {
		return same(binding.Spec, wanted.(*admissionv1.ValidatingAdmissionPolicyBinding).Spec)
	}
	return same(actual.(*rbacv1.ClusterRoleBinding).Subjects, wanted.(*rbacv1.ClusterRoleBinding).Subjects)
}
