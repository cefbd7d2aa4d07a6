package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const fieldOwner = client.FieldOwner("bylaw-install")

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

func remove(ctx context.Context, c client.Client, objects []client.Object, progress io.Writer) error {
	for _, object := range objects {
		name := describe(object)
		switch err := c.Delete(ctx, object); {
		case err == nil:
			fmt.Fprintln(progress, name, "deleted")
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("delete %s: %w", name, err)
		}
	}
	return nil
}

// mergePatch passes over an object that is gone.
func mergePatch(ctx context.Context, c client.Client, object client.Object, patch string) error {
	return client.IgnoreNotFound(c.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// listIfServed lists the metadata of all objects of a kind, of which there are none if it is not served.
func listIfServed(ctx context.Context, c client.Client, kind schema.GroupVersionKind, filter ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, &list, filter...); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, nil
}

func named(kind schema.GroupVersionKind, name string) client.Object {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
	object.SetGroupVersionKind(kind)
	return object
}

// describe names an object as kubectl does.
func describe(object client.Object) string {
	return strings.ToLower(kindOf(object)) + "/" + object.GetName()
}

func kindOf(object client.Object) string { return object.GetObjectKind().GroupVersionKind().Kind }

func isCRD(object client.Object) bool { return kindOf(object) == "CustomResourceDefinition" }
