package install

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

const pollInterval = 100 * time.Millisecond

// Install brings a cluster to what the options say, and lists on progress what it changes.
// It is safe to repeat. A feature that is left out loses its roles and guards, and keeps its CRDs.
func Install(ctx context.Context, c client.Client, options Options, progress io.Writer) error {
	if err := options.Validate(); err != nil {
		return err
	}
	if options.Has(Hierarchy) {
		if err := takeOver(ctx, c, &options, progress); err != nil {
			return err
		}
	}
	objects, err := Manifests(options)
	if err == nil {
		err = options.showChanges(ctx, c, progress)
	}
	if err != nil {
		return err
	}
	for _, object := range objects {
		// A guard that exists is the controller's to change, since it can do so without a gap.
		kept := object.GetLabels()[v1alpha1.LabelPart] != "" && options.Has(Enforce)
		borrowed := isCRD(object) && object.GetLabels()[v1alpha1.LabelFeature] == ""
		if err := apply(ctx, c, object, kept || borrowed, progress); err != nil {
			if refusedByPolicy(err) {
				err = fmt.Errorf("%w; exempt bylaw from that policy, as by excluding the namespace %s", err, v1alpha1.SystemNamespace)
			}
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

// prune removes what belongs to the features that are left out.
func prune(ctx context.Context, c client.Client, options Options, wanted []client.Object, progress io.Writer) error {
	var unwanted []client.Object
	if !options.grantsSecrets() {
		unwanted = embedded(secretParams)
	}
	if options.Image == "" {
		unwanted = append(unwanted, embedded(controller)...)
	}
	for _, f := range options.leftOut() {
		unwanted = append(unwanted, slices.DeleteFunc(embedded(f.name), isCRD)...)
	}
	if !options.Has(Enforce) {
		// No controller is there to remove them.
		policies, err := keptPolicies(ctx, c, false)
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
	return cleanUp(ctx, c, options.leftOut(), progress)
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
