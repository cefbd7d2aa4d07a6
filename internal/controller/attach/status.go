package attach

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconcileOffer writes an offer's status. It counts from the caches each time, and not from a tally, so
// the counts are exact after a restart too.
func (r *reconciler) reconcileOffer(ctx context.Context, name types.NamespacedName) (reconcile.Result, error) {
	s := r.current.Load()
	if s == nil || s.Offers[name] == nil {
		return reconcile.Result{}, nil
	}
	o := s.Offers[name]
	if o.IsBylaw() && r.proofs.Load() == nil {
		return reconcile.Result{}, nil // After a restart the status stands until the enforcer has spoken.
	}
	cached := storedOffer()
	if err := r.cache.Get(ctx, name, cached); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	stored, err := decodeOffer(cached)
	if err != nil {
		return reconcile.Result{}, err
	}
	if stored.UID != o.UID || stored.Generation != o.Generation {
		return reconcile.Result{}, nil // The next survey wakes it again.
	}

	standings := s.Standings(o)
	for i := range standings {
		standing := &standings[i]
		remembered := r.recall(standing.Target.Ref())
		remembered.overlay(&standing.Attachment)
		if remembered.closeFailure != "" && standing.Critical {
			standing.Message = "the route could not be closed: " + remembered.closeFailure + "; " + standing.Message
		}
	}
	status := s.Attest(o, standings, stored.Status.Conditions, metav1.Now())
	if equality.Semantic.DeepEqual(status, stored.Status) {
		return reconcile.Result{}, nil
	}
	stored.Status = status
	err = r.client.Status().Update(ctx, stored)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: statusDelay}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
