// Package replicate writes the objects that the controller keeps on behalf of users: copies down a
// namespace tree, and generated objects. Its callers decide what should exist.
package replicate

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

// replaceable lists the resources that have immutable fields and lose nothing by being made anew.
var replaceable = []string{"rolebindings.rbac.authorization.k8s.io", "configmaps", "secrets"}

// Writer writes the objects of one resource. Every write names the version that the caller saw,
// so an object that someone else has made or changed since is never overwritten or deleted.
type Writer struct {
	resource schema.GroupVersionResource
	client   dynamic.NamespaceableResourceInterface
	digest   func(*unstructured.Unstructured) (replica.Digest, error)
	// altered maps the UID of an object that the API server changed on its way in to an alteration.
	altered sync.Map
}

// alteration is what defaults and mutations made of an object. One that still is that is up to date.
type alteration struct{ wanted, stored replica.Digest }

// NewWriter returns a writer. The function gives the digest that the caller's summaries have.
func NewWriter(client dynamic.Interface, resource schema.GroupVersionResource, digest func(*unstructured.Unstructured) (replica.Digest, error)) *Writer {
	return &Writer{resource: resource, client: client.Resource(resource), digest: digest}
}

// IsCurrent reports whether an object is what writing the wanted content would make of it.
func (w *Writer) IsCurrent(existing *replica.Summary, wanted replica.Digest) bool {
	known, _ := w.altered.Load(existing.UID)
	return existing.Digest == wanted || known == alteration{wanted, existing.Digest}
}

// Forget drops what the writer knows of an object that is gone.
func (w *Writer) Forget(uid types.UID) { w.altered.Delete(uid) }

// Write creates the wanted object, or puts it in place of the existing one unless that is nil.
func (w *Writer) Write(ctx context.Context, wanted *unstructured.Unstructured, existing *replica.Summary) error {
	digest, err := w.digest(wanted)
	if err != nil {
		return err
	}
	var stored *unstructured.Unstructured
	if existing == nil {
		stored, err = w.client.Namespace(wanted.GetNamespace()).Create(ctx, wanted, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	} else {
		stored, err = w.replace(ctx, wanted, existing)
	}
	if err != nil {
		return err
	}
	result, err := w.digest(stored)
	if err == nil && result != digest {
		w.altered.Store(stored.GetUID(), alteration{digest, result})
	}
	return err
}

func (w *Writer) replace(ctx context.Context, wanted *unstructured.Unstructured, existing *replica.Summary) (*unstructured.Unstructured, error) {
	objects := w.client.Namespace(existing.Namespace)
	stored, err := w.Edit(ctx, existing, func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return replica.Restored(stored, wanted)
	})
	if !apierrors.IsInvalid(err) || !slices.Contains(replaceable, w.resource.GroupResource().String()) {
		return stored, err
	}
	// A refusal by a policy looks like one of an immutable field. The old object goes only if
	// nothing but itself stands in the way of the new one.
	if _, trial := objects.Create(ctx, wanted, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsAlreadyExists(trial) {
		return nil, err
	}
	if err := w.Delete(ctx, existing); err != nil {
		return nil, err
	}
	return objects.Create(ctx, wanted, metav1.CreateOptions{})
}

// Edit updates an existing object to what the function makes of it, and returns it as it was stored.
func (w *Writer) Edit(ctx context.Context, existing *replica.Summary, edit func(*unstructured.Unstructured) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	objects := w.client.Namespace(existing.Namespace)
	stored, err := objects.Get(ctx, existing.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if stored.GetResourceVersion() != existing.ResourceVersion {
		return nil, ErrStale
	}
	edited, err := edit(stored)
	if err != nil {
		return nil, err
	}
	return objects.Update(ctx, edited, metav1.UpdateOptions{})
}

// Delete removes an existing object, and what it owns.
func (w *Writer) Delete(ctx context.Context, existing *replica.Summary) error {
	err := w.client.Namespace(existing.Namespace).Delete(ctx, existing.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &existing.UID, ResourceVersion: &existing.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ErrStale means that the API server knows something that the caches have yet to learn.
var ErrStale = errors.New("the cache is behind")

// IsStale reports whether all that an error holds comes of acting on an old view. That is no fault:
// the news is on its way, and starts another pass.
func IsStale(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !IsStale(err) })
	}
	return errors.Is(err, ErrStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
