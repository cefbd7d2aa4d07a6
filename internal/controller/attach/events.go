package attach

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// The reasons of the events on a target.
const (
	eventEnforced    = "PolicyEnforced"
	eventNotEnforced = "PolicyNotEnforced"
	eventDetached    = "PolicyDetached"
	eventClosed      = "RouteClosed"
	eventReopened    = "RouteReopened"
)

// lastEvent is what a target's events last said of an attachment. Its reason is empty if they said nothing.
type lastEvent struct {
	name, reason string
	// owed is true once the attachment has been seen out of force. Without that, being in force is
	// no news, and a restart would repeat it for every target.
	owed bool
}

// recordEvents puts an event on a target for each attachment whose standing has changed.
func (r *reconciler) recordEvents(target offer.Target, attachments []offer.Attachment, closure offer.Closure, before map[string]lastEvent) map[string]lastEvent {
	after := map[string]lastEvent{}
	for _, a := range attachments {
		t := before[a.ID()]
		t.name = a.Name()
		unmet := slices.ContainsFunc(closure.Unmet, func(other offer.Attachment) bool { return other.ID() == a.ID() })
		switch {
		case a.State == offer.Enforced && t.owed:
			r.event(target, corev1.EventTypeNormal, eventEnforced, a.Name(), "%s is in force: %s", a.Name(), a.Message)
			t.reason = a.Reason
		case unmet && t.reason != a.Reason:
			importance := "optional"
			if a.Critical {
				importance = "critical"
			}
			r.event(target, corev1.EventTypeWarning, eventNotEnforced, a.Reason+" "+a.Name(), "%s is %s and not in force (%s): %s",
				a.Name(), importance, a.Reason, offer.Standing{Target: target, Attachment: a}.Explanation())
			t.reason = a.Reason
		}
		t.owed = a.State != offer.Enforced
		after[a.ID()] = t
	}
	for id, t := range before {
		if _, still := after[id]; !still {
			r.event(target, corev1.EventTypeNormal, eventDetached, t.name, "%s is no longer attached", t.name)
		}
	}
	return after
}

// event records an event. The recorder folds those with one reason and action into a series, whatever they say.
func (r *reconciler) event(target offer.Target, severity, reason, action, format string, args ...any) {
	regarding := &corev1.ObjectReference{
		APIVersion: target.Kind.GroupVersion().String(), Kind: target.Kind.Kind,
		Namespace: target.GetNamespace(), Name: target.GetName(), UID: target.GetUID(), ResourceVersion: target.GetResourceVersion(),
	}
	const longestAction = 128
	r.events.Eventf(regarding, nil, severity, reason, action[:min(len(action), longestAction)], "%s", offer.Bounded(fmt.Sprintf(format, args...)))
}
