package attach

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// setClosure closes or reopens a route, and reports whether the target is now as it should be.
func (r *reconciler) setClosure(ctx context.Context, target offer.Target, closure offer.Closure) (settled bool, err error) {
	route, closable := target.Route()
	if !closable {
		return true, nil
	}
	next := offer.WithClosure(route, closure.ClosedBy)
	if reflect.DeepEqual(route, next) {
		return true, nil
	}
	switch err := r.client.Update(ctx, next); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return false, nil // The watch will show what there is now.
	case err != nil:
		return false, fmt.Errorf("update %s: %w", target.Ref(), err)
	}
	switch now := (offer.Target{Kind: target.Kind, Object: next}); {
	case now.IsClosed() && !target.IsClosed():
		r.event(target, corev1.EventTypeWarning, eventClosed, "Close", "every request fails until %s is in force",
			strings.ReplaceAll(closure.ClosedBy, offer.HoldWhileCritical, ""))
	case closure.ClosedBy == "" && route.GetAnnotations()[v1alpha1.AnnotationClosedBy] != "":
		r.event(target, corev1.EventTypeNormal, eventReopened, "Reopen", "no critical attachment is unmet any more")
	}
	r.handBack(ctx, next, route.GetManagedFields())
	return true, nil
}

// handBack returns a route's fields to those who managed them. spec.rules is one atomic field, so an
// update takes all of it, and the owner's next server-side apply would conflict with the controller.
func (r *reconciler) handBack(ctx context.Context, route *unstructured.Unstructured, managers []metav1.ManagedFieldsEntry) {
	applies := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(managers, applies) {
		return
	}
	generation := route.GetGeneration()
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		// A gateway answers the update at once, with a status of its own.
		if err := r.reader.Get(ctx, client.ObjectKeyFromObject(route), route); err != nil || route.GetGeneration() != generation {
			return err
		}
		ofStatus := func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource != "" }
		status := slices.DeleteFunc(route.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return !ofStatus(entry) })
		route.SetManagedFields(append(slices.DeleteFunc(slices.Clone(managers), ofStatus), status...))
		return r.client.Update(ctx, route)
	})
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "The route's next server-side apply may need --force-conflicts")
	}
}
