package install

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
)

// Removal says how much to take away. The zero value removes the controller, its roles and all the
// admission policies that it wrote, and keeps the CRDs with the users' objects in them.
type Removal struct {
	// KeepPolicies leaves the admission policies of bylaws in force, with nothing to update them.
	KeepPolicies bool
	// Purge deletes bylaw's CRDs too, and so every object of those kinds, and the keeper.
	Purge bool
}

// Uninstall removes bylaw from a cluster, and lists on progress what it deletes. It is safe to repeat.
func Uninstall(ctx context.Context, c client.Client, removal Removal, progress io.Writer) error {
	settings := DefaultSettings()
	if err := settings.Load(ctx, c, func(string) bool { return false }); client.IgnoreNotFound(err) != nil {
		return err
	}
	if err := checkKeepable(ctx, c, removal); err != nil {
		return err
	}
	// The controller goes first, and its rights with it, or it would restore what is deleted next.
	objects := append(embedded(controller), embedded(secretParams)...)
	for _, f := range features {
		objects = append(objects, slices.DeleteFunc(embedded(f.name), isCRD)...)
	}
	if err := removeDespiteBylaws(ctx, c, objects, removal, progress); err != nil {
		return err
	}
	if err := removePolicies(ctx, c, removal, progress); err != nil {
		return err
	}
	if err := retry.OnError(untilReloaded, refusedByPolicy, func() error { return removeRest(ctx, c, settings, removal, progress) }); err != nil {
		return err
	}
	return nameOtherGrants(ctx, c, progress)
}

// checkKeepable refuses to keep policies whose indexes would go with the namespace, since they would then refuse every request.
func checkKeepable(ctx context.Context, c client.Client, removal Removal) error {
	if !removal.KeepPolicies {
		return nil
	}
	var indexes corev1.ConfigMapList
	if err := c.List(ctx, &indexes, client.InNamespace(v1alpha1.SystemNamespace), client.HasLabels{v1alpha1.LabelIndex, v1alpha1.LabelPart}); err != nil || len(indexes.Items) == 0 {
		return err
	}
	return fmt.Errorf("policies that read an index, such as %s, cannot be kept without the controller; "+
		"delete the ClusterBylaws that have a status.index, wait until their indexes are gone, and try again", indexes.Items[0].Name)
}

func removeRest(ctx context.Context, c client.Client, settings Settings, removal Removal, progress io.Writer) error {
	if err := cleanUp(ctx, c, settings.chosen(), progress); err != nil {
		return err
	}
	var purged []client.Object
	var err error
	if removal.Purge {
		purged, err = preparePurge(ctx, c)
	} else {
		// Nothing vouches any longer for the status of the bylaws and offers that stay.
		err = patchStatuses(ctx, c, `{"status":null}`, "ClusterBylaw", "Bylaw", "PolicyOffer")
	}
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(embedded(base), func(object client.Object) bool { return kindOf(object) == "Namespace" })
	slices.Reverse(rest)
	if err := remove(ctx, c, append(purged, rest...), progress); err != nil {
		return err
	}
	return removeNamespace(ctx, c, progress)
}

// ReleaseTrees is the part of Uninstall that `helm uninstall` cannot do by deleting objects.
func ReleaseTrees(ctx context.Context, c client.Client, progress io.Writer) error {
	return retry.OnError(untilReloaded, refusedByPolicy, func() error { return releaseTrees(ctx, c, progress) })
}

// removePolicies deletes until none is left, since a controller that is losing its rights may still
// restore a few.
func removePolicies(ctx context.Context, c client.Client, removal Removal, progress io.Writer) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(ctx context.Context) (bool, error) {
		policies, err := keptPolicies(ctx, c, false)
		if err != nil {
			return false, err
		}
		policies = slices.DeleteFunc(policies, func(policy client.Object) bool {
			return removal.KeepPolicies && policy.GetLabels()[v1alpha1.LabelPart] == v1alpha1.PartBylaws
		})
		return len(policies) == 0, remove(ctx, c, policies, progress)
	})
}

// policyKinds lists the kinds that the controller writes, each binding before its policy. A server may serve a kind in both versions.
var policyKinds = []schema.GroupVersionKind{
	admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"), admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"),
	admissionv1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicyBinding"), admissionv1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicy"),
	admissionv1beta1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicyBinding"), admissionv1beta1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicy"),
}

// keptPolicies lists the bindings and admission policies that the controller keeps: the keepers of
// ConfigMaps, or all others. Deleting those would freeze everyone's parameters until the API servers restart.
func keptPolicies(ctx context.Context, c client.Client, keepers bool) ([]client.Object, error) {
	var objects []client.Object
	for _, kind := range policyKinds {
		found, err := listIfServed(ctx, c, kind, client.HasLabels{v1alpha1.LabelPart})
		if err != nil {
			return nil, err
		}
		for i := range found {
			if (found[i].Labels[admission.LabelKeeper] == "ConfigMap") == keepers {
				objects = append(objects, &found[i])
			}
		}
	}
	return objects, nil
}

// preparePurge unmarks the namespaces, and returns the keepers and the CRDs that an installation made or
// took over. A CRD that merely has the same name, as HNC's do, is not among them.
func preparePurge(ctx context.Context, c client.Client) ([]client.Object, error) {
	if err := unmarkNamespaces(ctx, c); err != nil {
		return nil, err
	}
	var crds []client.Object
	for _, f := range features {
		for _, crd := range f.ownCRDs() {
			live := named(crd.GetObjectKind().GroupVersionKind(), crd.GetName())
			if err := c.Get(ctx, client.ObjectKeyFromObject(crd), live); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if live.GetLabels()[v1alpha1.LabelFeature] != "" {
				crds = append(crds, crd)
			}
		}
	}
	keepers, err := keptPolicies(ctx, c, true)
	keeper := validating.Keeper("ConfigMap")
	return append(slices.Concat(crds, keepers), keeper.Bindings[0], keeper.VAP), err
}

// patchStatuses applies a merge patch to the status of every object of some of bylaw's kinds.
func patchStatuses(ctx context.Context, c client.Client, patch string, kinds ...string) error {
	for _, kind := range kinds {
		objects, err := listIfServed(ctx, c, v1alpha1.GroupVersion.WithKind(kind))
		if err != nil {
			return err
		}
		for i := range objects {
			err := c.Status().Patch(ctx, &objects[i], client.RawPatch(types.MergePatchType, []byte(patch)))
			if client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("clear the status of %s: %w", describe(&objects[i]), err)
			}
		}
	}
	return nil
}

// nameOtherGrants tells of the rights that an administrator gave the controller, as on a vendor's
// policies. They would pass to whoever makes a ServiceAccount of its name.
func nameOtherGrants(ctx context.Context, c client.Client, progress io.Writer) error {
	var bindings rbacv1.ClusterRoleBindingList
	if err := c.List(ctx, &bindings); err != nil {
		return err
	}
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.ControllerName}
	for _, binding := range bindings.Items {
		if slices.Contains(binding.Subjects, account) {
			fmt.Fprintf(progress, "clusterrolebinding/%s still gives rights to the controller's ServiceAccount; bylaw did not make it, so delete it yourself\n", binding.Name)
		}
	}
	return nil
}
