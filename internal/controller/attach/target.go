package attach

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bylaw-dev/bylaw/internal/offer"
)

// memory is what the controller remembers of a target from one pass to the next. All of it may be lost:
// a restart repeats the warnings, tries each write again and gives an open route one more grace period.
type memory struct {
	waits offer.Waits
	// failures holds the copies that could not be written, by the ID of their attachment.
	failures map[string]failure
	// closeFailure says why the route could not be closed.
	closeFailure string
	// told holds the reason that the target's events last gave for each attachment.
	told map[string]told
}

type failure struct {
	revision string
	verdict  offer.Verdict
}

func (r *reconciler) recall(target offer.Ref) memory {
	value, _ := r.memories.Load(target)
	remembered, _ := value.(memory)
	return remembered
}

// overlay replaces the verdict of a copy that is yet to be written, if writing it has failed.
func (m memory) overlay(a *offer.Attachment) {
	if f, failed := m.failures[a.ID()]; failed && a.Write != nil && f.revision == a.Revision {
		a.Verdict = f.verdict
	}
}

// reconcileTarget writes a target's copies, closes or reopens it, and only then deletes the copies that it
// no longer needs, so that a route is never open without its policy.
func (r *reconciler) reconcileTarget(ctx context.Context, ref offer.Ref) (reconcile.Result, error) {
	s := r.current.Load()
	if s == nil {
		return reconcile.Result{}, nil
	}
	if _, unreadable := s.Unreadable[ref.GroupKind]; unreadable {
		return reconcile.Result{}, nil
	}
	target, exists := s.view.target(ref)
	if !exists {
		r.memories.Delete(ref)
		return reconcile.Result{}, r.deleteUnwanted(ctx, s, ref, nil)
	}

	before, after := r.recall(ref), memory{failures: map[string]failure{}}
	attachments := s.Attachments(target)
	copyErr := r.writeCopies(ctx, attachments, after)
	closure := s.Closure(target, attachments, before.waits, time.Now(), r.closeAfter)
	after.waits = closure.Waits
	if closure.Recheck > 0 {
		r.targets.addAfter(ref, closure.Recheck)
	}
	settled, routeErr := r.setClosure(ctx, target, closure)
	if routeErr != nil && closure.ClosedBy != "" {
		after.closeFailure = routeErr.Error()
	}
	after.told = r.tell(target, attachments, closure, before.told)
	if len(attachments) > 0 {
		r.memories.Store(ref, after)
	} else {
		r.memories.Delete(ref)
	}
	// No watch shows a write that failed.
	if len(before.failures)+len(after.failures) > 0 || before.closeFailure != after.closeFailure {
		for _, a := range attachments {
			r.offers.addAfter(a.Offer, statusDelay)
		}
	}
	if !settled {
		return reconcile.Result{}, errors.Join(copyErr, routeErr)
	}
	return reconcile.Result{}, errors.Join(copyErr, r.deleteUnwanted(ctx, s, ref, attachments))
}

// writeCopies notes each failure in the memory and in its attachment. It creates and updates rather than
// applies, since applying would take over an object of the same name that is not a copy.
func (r *reconciler) writeCopies(ctx context.Context, attachments []offer.Attachment, m memory) error {
	// A misspelt field in the offer would otherwise be pruned, and the rest attested.
	strict := client.WithFieldValidation(r.client, metav1.FieldValidationStrict)
	var errs []error
	for i := range attachments {
		a := &attachments[i]
		if a.Write == nil {
			continue
		}
		var err error
		if a.Write.GetResourceVersion() == "" {
			err = strict.Create(ctx, a.Write)
		} else {
			err = client.IgnoreNotFound(strict.Update(ctx, a.Write))
		}
		if err == nil || apierrors.IsConflict(err) {
			continue // The watch will show what there is now.
		}
		r.doubtRights(a.Write.GroupVersionKind().GroupKind(), err)
		verdict := offer.Verdict{State: offer.Pending, Reason: offer.ReasonCopyFailed, Message: "the copy could not be written: " + err.Error()}
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) {
			verdict.State = offer.Rejected
		}
		m.failures[a.ID()] = failure{a.Revision, verdict}
		m.overlay(a)
		errs = append(errs, fmt.Errorf("write the copy of %s: %w", a.Name(), err))
	}
	return errors.Join(errs...)
}

func (r *reconciler) deleteUnwanted(ctx context.Context, s *snapshot, target offer.Ref, attachments []offer.Attachment) error {
	var errs []error
	for _, policy := range s.Unwanted(target, attachments) {
		err := r.client.Delete(ctx, policy.DeepCopy(), client.Preconditions{UID: new(policy.GetUID())})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			r.doubtRights(policy.GroupVersionKind().GroupKind(), err)
			errs = append(errs, fmt.Errorf("delete %s %s: %w", policy.GetKind(), policy.GetName(), err))
		}
	}
	return errors.Join(errs...)
}
