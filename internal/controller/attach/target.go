package attach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// memory is what the controller remembers of a target from one pass to the next. All of it may be lost:
// a restart repeats the warnings, tries each write again and gives an open route one more grace period.
type memory struct {
	waits offer.Waits
	// failures holds the copies that could not be written, by the ID of their attachment.
	failures map[string]failure
	// closeFailure says why the route could not be closed.
	closeFailure string
	// lastEvents holds the reason that the target's events last gave for each attachment.
	lastEvents map[string]lastEvent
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
	after.lastEvents = r.recordEvents(target, attachments, closure, before.lastEvents)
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

// writeCopies notes each failure in the memory and in its attachment.
func (r *reconciler) writeCopies(ctx context.Context, attachments []offer.Attachment, m memory) error {
	var errs []error
	for i := range attachments {
		a := &attachments[i]
		if a.Write == nil {
			continue
		}
		err := r.writeCopy(ctx, a)
		if err == nil {
			continue
		}
		r.recheckRights(a.Write.GroupVersionKind().GroupKind(), err)
		verdict := offer.Verdict{State: offer.Pending, Reason: offer.ReasonCopyFailed, Message: "the copy could not be written: " + err.Error()}
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err) {
			verdict.State = offer.Rejected
		}
		m.failures[a.ID()] = failure{a.Revision, verdict}
		m.overlay(a)
		errs = append(errs, fmt.Errorf("write the copy of %s: %w", a.Name(), err))
	}
	return errors.Join(errs...)
}

// writeCopy creates or updates, since applying would take over an object of the same name that is not a
// copy. It passes over what only shows that the watch is behind, since the watch brings on another pass.
func (r *reconciler) writeCopy(ctx context.Context, a *offer.Attachment) error {
	// A misspelt field in the offer would otherwise be pruned, and the rest attested.
	strict := client.WithFieldValidation(r.client, metav1.FieldValidationStrict)
	if a.Write.GetResourceVersion() != "" {
		if err := strict.Update(ctx, a.Write); !apierrors.IsConflict(err) {
			return client.IgnoreNotFound(err)
		}
		return nil
	}
	err := strict.Create(ctx, a.Write)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing := &unstructured.Unstructured{}
	existing.SetGroupVersionKind(a.Write.GroupVersionKind())
	if err := r.reader.Get(ctx, client.ObjectKeyFromObject(a.Write), existing); err != nil {
		return err
	}
	if from, _ := offer.CopiedFrom(existing); from == a.Offer && slices.Equal(offer.PolicyTargets(existing), offer.PolicyTargets(a.Write)) {
		return nil
	}
	return err
}

func (r *reconciler) deleteUnwanted(ctx context.Context, s *snapshot, target offer.Ref, attachments []offer.Attachment) error {
	var errs []error
	for _, policy := range s.Unwanted(target, attachments) {
		err := r.client.Delete(ctx, policy.DeepCopy(), client.Preconditions{UID: new(policy.GetUID())})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			r.recheckRights(policy.GroupVersionKind().GroupKind(), err)
			errs = append(errs, fmt.Errorf("delete %s %s: %w", policy.GetKind(), policy.GetName(), err))
		}
	}
	return errors.Join(errs...)
}
