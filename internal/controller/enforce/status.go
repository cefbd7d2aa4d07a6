package enforce

import (
	"context"
	"errors"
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
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// The reasons of Accepted.
const (
	reasonCompiled      = "Compiled"
	reasonInvalid       = "Invalid"
	reasonMissingParams = "MissingParams"
	reasonOverCap       = "OverCap"
)

// The reasons of Enforced.
const (
	reasonProven       = "Proven"
	reasonPending      = "Pending"
	reasonNotAccepted  = "NotAccepted"
	reasonLastGood     = "LastGoodEnforced"
	reasonWriteFailed  = "WriteFailed"
	reasonProofFailed  = "ProofFailed"
	reasonParamsFrozen = "ParamsFrozen"
	reasonPaused       = "Paused"
)

var enforcedReasons = []string{
	reasonProven, reasonPending, reasonNotAccepted, reasonLastGood, reasonWriteFailed, reasonProofFailed, reasonParamsFrozen, reasonPaused,
}

// standing is what the reconciler knows of a bylaw's enforcement.
type standing struct {
	reason, message string
	// inherited means that a status that says Enforced for this generation may be left as it is.
	inherited bool
}

func pausedStanding(*candidate) standing {
	return standing{reason: reasonPaused, message: fmt.Sprintf(
		"the controller writes no admission policies while the ValidatingAdmissionPolicy %s has the annotation %s", proof.SentinelName, v1alpha1.AnnotationPaused)}
}

func (l *ledger) standing(c *candidate) standing {
	if c.inForce == nil {
		return standing{reason: reasonNotAccepted, message: "no version of this bylaw has been accepted, so nothing is enforced"}
	}
	if c.stuck {
		return standing{reason: reasonLastGood, message: "the last good version no longer compiles either, so the admission policies that hold it are left " +
			"as they are, and other bylaws in them cannot be loosened; mend or delete this bylaw"}
	}
	switch p := l.progress[c.id()]; {
	case p.obstacle != nil:
		return standing{reason: reasonWriteFailed, message: p.obstacle.Error()}
	case !l.proven(p) && l.latest.err != nil:
		return standing{reason: reasonProofFailed, message: l.latest.err.Error(), inherited: p.inherited}
	case !l.proven(p):
		return standing{reason: reasonPending, message: "waiting for the API servers to show that they enforce it", inherited: p.inherited}
	case p.awaitsNonce && errors.Is(l.params.err, proof.ErrNotShown):
		return standing{reason: reasonParamsFrozen, message: l.params.err.Error() + ": it has stopped following ConfigMaps, and judges by old " +
			"parameters or finds none; restart it, or set spec.params.configMap.delivery to Compiled"}
	case p.awaitsNonce:
		return standing{reason: reasonProofFailed, message: fmt.Sprint(l.params.err), inherited: p.inherited}
	case c.inForce.Generation != c.Generation:
		return standing{reason: reasonLastGood, message: fmt.Sprintf("this edit is not accepted, so generation %d stays in force", c.inForce.Generation)}
	case c.inForce != c.version:
		return standing{reason: reasonLastGood, message: "it is not accepted as things stand, so its last good version and parameters stay in force"}
	default:
		return standing{reason: reasonProven, message: p.provenBy.String()}
	}
}

func (r round) String() string {
	text := fmt.Sprintf("proven on %d API servers", r.servers)
	if r.servers == 1 {
		text = "proven on 1 API server"
	}
	if r.unreachable > 0 {
		text += fmt.Sprintf("; %d more could not be reached", r.unreachable)
	}
	return text
}

func (s standing) condition(c *candidate) metav1.Condition {
	status := metav1.ConditionFalse
	switch s.reason {
	case reasonProven:
		status = metav1.ConditionTrue
	case reasonPaused:
		status = metav1.ConditionUnknown
	}
	return c.condition(v1alpha1.ConditionEnforced, status, s.reason, s.message)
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
func (r *Reconciler) report(ctx context.Context, standingOf func(*candidate) standing) error {
	var declared []*candidate
	counts, outcomes := map[string]int{}, map[string]map[string]Outcome{}
	for _, supplier := range r.suppliers {
		outcomes[supplier.Part] = map[string]Outcome{}
	}
	for _, c := range r.intent.candidates {
		s := standingOf(c)
		if c.kind != "" {
			declared, counts[s.reason] = append(declared, c), counts[s.reason]+1
		} else {
			outcomes[c.Part][c.id().key] = Outcome{Spec: c.Spec, Accepted: c.acceptance(), Enforced: s.condition(c), Inherited: s.inherited}
		}
	}
	for _, reason := range enforcedReasons {
		bylawsGauge.WithLabelValues(reason).Set(float64(counts[reason]))
	}
	for _, supplier := range r.suppliers {
		if supplier.Observe != nil && !slices.Contains(r.intent.unread, supplier.Part) {
			supplier.Observe(outcomes[supplier.Part])
		}
	}
	return inParallel(declared, (*candidate).id, func(c *candidate) error { return r.writeStatus(ctx, c, standingOf(c)) }).join()
}

func (r *Reconciler) writeStatus(ctx context.Context, c *candidate, s standing) error {
	object, key := newBylaw(c.kind), client.ObjectKey{Namespace: c.Namespace, Name: c.Name}
	if err := r.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil || object.GetUID() != c.UID || object.GetGeneration() != c.Generation {
		return client.IgnoreNotFound(err) // The change brings on another pass.
	}
	status, accepted, enforced := StatusOf(object), c.acceptance(), s.condition(c)
	changed := meta.SetStatusCondition(&status.Conditions, accepted)
	if old := meta.FindStatusCondition(status.Conditions, enforced.Type); !s.inherited || !stillHolds(old, accepted) {
		changed = meta.SetStatusCondition(&status.Conditions, enforced) || changed
	}
	if !changed {
		return nil
	}
	log.FromContext(ctx).V(1).Info("writing status", "bylaw", c.id().key, "accepted", accepted.Reason, "enforced", enforced.Reason)
	patch := map[string]any{"metadata": metav1.ObjectMeta{ResourceVersion: object.GetResourceVersion()}, "status": status}
	target := newBylaw(c.kind)
	target.SetNamespace(c.Namespace)
	target.SetName(c.Name)
	err := r.client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, mustMarshal(patch)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("write the status of %s: %w", c.id().key, err)
	}
	return nil
}

// stillHolds reports whether an Enforced condition is the end of a proof, and agrees with Accepted.
func stillHolds(enforced *metav1.Condition, accepted metav1.Condition) bool {
	want := reasonLastGood
	if accepted.Status == metav1.ConditionTrue {
		want = reasonProven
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
