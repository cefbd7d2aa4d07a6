package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

const (
	fieldOwner   = client.FieldOwner("bylaw-install")
	pollInterval = 100 * time.Millisecond
)

// Install brings a cluster to what the options say, and lists on progress what it changes.
// It is safe to repeat. A feature that is left out loses its roles and guards, and keeps its CRDs.
func Install(ctx context.Context, c client.Client, options Options, progress io.Writer) error {
	if err := options.Validate(); err != nil {
		return err
	}
	for _, f := range options.chosen() {
		if f.prepare != nil {
			if err := f.prepare(ctx, c, &options, progress); err != nil {
				return err
			}
		}
	}
	objects, err := Manifests(options)
	if err != nil {
		return err
	}
	for _, object := range objects {
		// A guard that exists is the controller's to change, since it can do so without a gap.
		kept := object.GetLabels()[v1alpha1.LabelPart] != "" && options.Has(Enforce)
		borrowed := isCRD(object) && object.GetLabels()[v1alpha1.LabelFeature] == ""
		if err := apply(ctx, c, object, kept || borrowed, progress); err != nil {
			return fmt.Errorf("install %s: %w", describe(object), err)
		}
	}
	if err := prune(ctx, c, options, objects, progress); err != nil {
		return err
	}
	for _, object := range objects {
		if isCRD(object) {
			if err := awaitKind(ctx, c, object.GetName()); err != nil {
				return fmt.Errorf("wait until %s is served: %w", object.GetName(), err)
			}
		}
	}
	return nil
}

func apply(ctx context.Context, c client.Client, object client.Object, onlyIfAbsent bool, progress io.Writer) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	delete(content, "status")
	wanted, live := &unstructured.Unstructured{Object: content}, &unstructured.Unstructured{}
	live.SetGroupVersionKind(wanted.GroupVersionKind())
	err = c.Get(ctx, client.ObjectKeyFromObject(wanted), live)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case live.GetDeletionTimestamp() != nil:
		return errors.New("it is still being deleted; try again once it is gone")
	case err == nil && onlyIfAbsent:
		return nil
	}
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(wanted), fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	switch live.GetResourceVersion() {
	case "":
		fmt.Fprintln(progress, describe(object), "created")
	case wanted.GetResourceVersion():
	default:
		fmt.Fprintln(progress, describe(object), "updated")
	}
	return nil
}

// prune removes what belongs to the features that are left out.
func prune(ctx context.Context, c client.Client, options Options, wanted []client.Object, progress io.Writer) error {
	var unwanted []client.Object
	if !options.grantsSecrets() {
		unwanted = embedded(secretParams)
	}
	for _, f := range features {
		if !options.Has(f.name) {
			unwanted = append(unwanted, slices.DeleteFunc(embedded(f.name), isCRD)...)
		}
	}
	if !options.Has(Enforce) {
		// No controller is there to remove them.
		policies, err := keptPolicies(ctx, c)
		if err != nil {
			return err
		}
		unwanted = append(unwanted, slices.DeleteFunc(policies, func(live client.Object) bool {
			return slices.ContainsFunc(wanted, func(object client.Object) bool { return describe(object) == describe(live) })
		})...)
	}
	if err := remove(ctx, c, unwanted, progress); err != nil {
		return err
	}
	for _, f := range features {
		if !options.Has(f.name) && f.release != nil {
			if err := f.release(ctx, c, &options, progress); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitKind waits until discovery lists the kind of a CRD, so that the user's next command finds it.
func awaitKind(ctx context.Context, c client.Client, name string) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
		return err
	}
	kind := runtimeschema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	return wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, true, func(context.Context) (bool, error) {
		_, err := c.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return true, err
	})
}

// AwaitController waits until the controller's Deployment has rolled out.
func AwaitController(ctx context.Context, c client.Client, timeout time.Duration) error {
	var deployment appsv1.Deployment
	key := client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.ControllerName}
	err := wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(ctx context.Context) (bool, error) {
		if err := c.Get(ctx, key, &deployment); err != nil {
			return false, err
		}
		status, want := deployment.Status, *deployment.Spec.Replicas
		return status.ObservedGeneration >= deployment.Generation &&
			status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("after %s the controller has not rolled out (%d Pods available); see kubectl -n %s describe pods",
			timeout, deployment.Status.AvailableReplicas, key.Namespace)
	}
	return err
}

// describe names an object as kubectl does.
func describe(object client.Object) string {
	return strings.ToLower(kindOf(object)) + "/" + object.GetName()
}
