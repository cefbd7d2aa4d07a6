package enforce

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/batch"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// The reasons of Accepted.
const (
	reasonCompiled      = "Compiled"
	reasonInvalid       = "Invalid"
	reasonMissingParams = "MissingParams"
	reasonOverCap       = "OverCap"
)

// The reasons of Enforced, beside those of a rollout.State.
const (
	reasonNotAccepted = "NotAccepted"
	reasonLastGood    = "LastGoodEnforced"
	reasonNotReady    = "NotReady"
)

var enforcedReasons = []string{
	rollout.Proven, rollout.Pending, rollout.WriteFailed, rollout.ProofFailed, rollout.ParamsFrozen, rollout.Paused,
	reasonNotAccepted, reasonLastGood, reasonNotReady,
}

// standing returns how far a bylaw is enforced.
func (r *Reconciler) standing(c *candidate, contributed findings) rollout.State {
	s := r.rollout.State(c.id())
	switch {
	case s.Reason == rollout.Paused:
	case r.intent.waiting[c.id()] == c:
		// After a restart, it may be just as it was.
		unchanged := r.intent.goal.Held.Has(c.id()) && c.accepted() && c.lastGood != nil && c.lastGood.hash == c.hash
		s = rollout.State{Reason: rollout.Pending, Message: "waiting for its turn to be compiled", Inherited: unchanged}
	case c.inForce == nil:
		s = rollout.State{Reason: reasonNotAccepted, Message: "no version of this bylaw has been accepted, so nothing is enforced"}
	case c.stuck:
		s = rollout.State{Reason: reasonLastGood, Message: "the last good version no longer compiles either, so the admission policies that hold it are left " +
			"as they are, and other bylaws in them cannot be loosened; fix or delete this bylaw"}
	case s.Reason != rollout.Proven:
	case c.inForce != c.version:
		s = rollout.State{Reason: reasonLastGood, Message: c.whatIsKept()}
	default:
		s = contributed.qualify(c, s)
	}
	if strays := r.rollout.Strays(c.id()); strays != "" {
		s.Message += "; " + strays
	}
	return s
}

func (c *candidate) whatIsKept() string {
	switch key, _ := c.inForce.secret(); {
	case slices.Contains(c.lostSecrets, key):
		return fmt.Sprintf("the Secret %s is gone, so every rule that reads it fails, and onError decides", key)
	case c.inForce.Generation != c.Generation:
		return fmt.Sprintf("this edit is not accepted, so generation %d stays in force", c.inForce.Generation)
	}
	return "it is not accepted as things stand, so its last good version and parameters stay in force"
}

func (c *candidate) enforcement(s rollout.State) metav1.Condition {
	status := metav1.ConditionFalse
	switch s.Reason {
	case rollout.Proven:
		status = metav1.ConditionTrue
	case rollout.Paused:
		status = metav1.ConditionUnknown
	}
	return c.condition(v1alpha1.ConditionEnforced, status, s.Reason, s.Message)
}

func (c *candidate) acceptance() metav1.Condition {
	var faults, warnings []string
	reason := reasonCompiled
	for _, d := range c.diagnostics {
		d.Policy = ""
		switch {
		case d.Severity != diag.Error:
			warnings = append(warnings, d.String())
			continue
		case d.ID == overCap:
			reason = reasonOverCap
		case d.ID == missingParams:
			reason = reasonMissingParams
		default:
			reason = reasonInvalid
		}
		faults = append(faults, d.String())
	}
	if len(faults) > 0 {
		return c.condition(v1alpha1.ConditionAccepted, metav1.ConditionFalse, reason, strings.Join(faults, "\n"))
	}
	return c.condition(v1alpha1.ConditionAccepted, metav1.ConditionTrue, reason, strings.Join(append([]string{"it compiles"}, warnings...), "\nwarning: "))
}

func (c *candidate) condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	const longestMessage = 4096
	message = diag.Shorten(message, longestMessage)
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: c.Generation}
}

// report tells the bylaws, the suppliers and the metrics how things stand.
func (r *Reconciler) report(ctx context.Context, contributed findings) error {
	var declared []*candidate
	counts, states, outcomes := map[string]int{}, map[*candidate]rollout.State{}, map[string]map[string]Outcome{}
	for _, supplier := range r.suppliers {
		outcomes[supplier.Part] = map[string]Outcome{}
	}
	for _, c := range r.intent.candidates {
		waiting := r.intent.waiting[c.id()]
		c = cmp.Or(waiting, c)
		s := r.standing(c, contributed)
		if c.kind != "" {
			declared, states[c], counts[s.Reason] = append(declared, c), s, counts[s.Reason]+1
			continue
		}
		outcome := Outcome{Spec: c.Spec, Enforced: c.enforcement(s), Inherited: s.Inherited}
		if waiting == nil {
			outcome.Accepted = c.acceptance()
		}
		outcomes[c.Part][c.id().Key] = outcome
	}
	for _, reason := range enforcedReasons {
		bylawsGauge.WithLabelValues(reason).Set(float64(counts[reason]))
	}
	for _, supplier := range r.suppliers {
		if supplier.Observe != nil && !slices.Contains(r.intent.unread, supplier.Part) {
			supplier.Observe(outcomes[supplier.Part])
		}
	}
	return batch.Do(declared, (*candidate).id, func(c *candidate) error { return r.writeStatus(ctx, c, states[c], contributed) }).Join()
}

// writeStatus patches only the conditions. Other features keep the other fields.
func (r *Reconciler) writeStatus(ctx context.Context, c *candidate, s rollout.State, contributed findings) error {
	object, key := newBylaw(c.kind), client.ObjectKey{Namespace: c.Namespace, Name: c.Name}
	if err := r.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil || object.GetUID() != c.UID || object.GetGeneration() != c.Generation {
		return client.IgnoreNotFound(err) // The change brings on another pass.
	}
	conditions := StatusOf(object).Conditions
	var changed bool
	if r.intent.waiting[c.id()] == c {
		changed = c.markWaiting(&conditions, s)
	} else {
		changed = c.mark(&conditions, s, contributed)
	}
	if !changed {
		return nil
	}
	log.FromContext(ctx).V(1).Info("writing status", "bylaw", c.id().Key, "enforced", s.Reason)
	patch := map[string]any{"metadata": metav1.ObjectMeta{ResourceVersion: object.GetResourceVersion()}, "status": map[string]any{"conditions": conditions}}
	target := newBylaw(c.kind)
	target.SetNamespace(c.Namespace)
	target.SetName(c.Name)
	err := r.client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, mustMarshal(patch)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("write the status of %s: %w", c.id().Key, err)
	}
	return nil
}

// markWaiting only withdraws a proof that no longer holds, or a verdict on an earlier generation.
func (c *candidate) markWaiting(conditions *[]metav1.Condition, s rollout.State) (changed bool) {
	old := meta.FindStatusCondition(*conditions, v1alpha1.ConditionEnforced)
	if old != nil && old.ObservedGeneration == c.Generation && (s.Inherited || old.Status == metav1.ConditionFalse) {
		return false
	}
	return meta.SetStatusCondition(conditions, c.enforcement(s))
}

func (c *candidate) mark(conditions *[]metav1.Condition, s rollout.State, contributed findings) (changed bool) {
	accepted := c.acceptance()
	changed = meta.SetStatusCondition(conditions, accepted)
	for _, f := range contributed {
		if !f.concerns(c) {
			changed = meta.RemoveStatusCondition(conditions, f.Condition) || changed
		} else if finding, found := f.on(c); found {
			status := metav1.ConditionTrue
			if !finding.Ready {
				status, s.Inherited = metav1.ConditionFalse, false
			}
			changed = meta.SetStatusCondition(conditions, c.condition(f.Condition, status, finding.Reason, finding.Message)) || changed
		}
	}
	if s.Inherited && s.Reason != rollout.Proven && stillHolds(meta.FindStatusCondition(*conditions, v1alpha1.ConditionEnforced), accepted) {
		return changed
	}
	return meta.SetStatusCondition(conditions, c.enforcement(s)) || changed
}

// stillHolds reports whether an Enforced condition is the end of a proof, and agrees with Accepted.
func stillHolds(enforced *metav1.Condition, accepted metav1.Condition) bool {
	want := reasonLastGood
	if accepted.Status == metav1.ConditionTrue {
		want = rollout.Proven
	}
	return enforced != nil && enforced.ObservedGeneration == accepted.ObservedGeneration && enforced.Reason == want
}

// StatusOf returns the status of an untyped bylaw. One that cannot be read counts as empty.
func StatusOf(bylaw *unstructured.Unstructured) v1alpha1.BylawStatus {
	var status v1alpha1.BylawStatus
	content, _ := bylaw.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status) != nil {
		return v1alpha1.BylawStatus{}
	}
	return status
}
