package offer

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// A hold is one reason for a route to be closed, in a form from which the guard on routes can tell whether
// an update takes it away:
//
//	LABEL             while the route has the attach label
//	LABEL=critical    while the label has that value, since the offer itself is not critical
//	policy:KIND/NAME  until the controller says otherwise
const (
	HoldByPolicy      = "policy:"
	HoldWhileCritical = "=" + v1alpha1.AttachCritical
)

func holdID(hold string) string { return strings.TrimSuffix(hold, HoldWhileCritical) }

func holdsOf(route metav1.Object) []string {
	return strings.FieldsFunc(route.GetAnnotations()[v1alpha1.AnnotationClosedBy], func(r rune) bool { return r == ',' })
}

// Holds reports whether the target is marked as closed for want of this attachment.
func (a Attachment) Holds(target Target) bool {
	return slices.ContainsFunc(holdsOf(target), func(hold string) bool { return holdID(hold) == a.ID() })
}

// Wait is since when one revision of a policy has gone unanswered.
type Wait struct {
	Revision string
	Since    time.Time
}

// Waits holds the Wait of each pending attachment of a target, by ID.
type Waits map[string]Wait

// Closure is what the grace period makes of a target's attachments.
type Closure struct {
	// Unmet holds the attachments, critical or not, that are rejected or have run out of grace.
	Unmet []Attachment
	// ClosedBy is what the route's annotation should be. It is empty if the route should be open.
	ClosedBy string
	// Waits is to be passed to the next call.
	Waits Waits
	// Recheck is how soon a grace period ends, or zero.
	Recheck time.Duration
}

// Closure decides whether a target should be closed. A route that is closed already gets no grace:
// only a policy in force reopens it.
func (w *World) Closure(target Target, attachments []Attachment, before Waits, now time.Time, grace time.Duration) Closure {
	closure := Closure{Waits: Waits{}}
	var holds []string
	for _, a := range attachments {
		if a.State == Enforced {
			continue
		}
		if a.State == Pending && !a.Holds(target) {
			wait, waiting := before[a.ID()]
			if !waiting || wait.Revision != a.Revision {
				wait = Wait{Revision: a.Revision, Since: now}
			}
			closure.Waits[a.ID()] = wait
			if left := wait.Since.Add(grace).Sub(now); left > 0 {
				if closure.Recheck == 0 || left < closure.Recheck {
					closure.Recheck = left
				}
				continue
			}
		}
		closure.Unmet = append(closure.Unmet, a)
		if a.Critical {
			holds = append(holds, a.hold)
		}
	}
	// A policy that cannot be seen has not thereby recovered.
	for _, hold := range holdsOf(target) {
		policy, byPolicy := strings.CutPrefix(hold, HoldByPolicy)
		kind, _, _ := strings.Cut(policy, "/")
		if _, unreadable := w.Unreadable[schema.ParseGroupKind(kind)]; byPolicy && unreadable {
			holds = append(holds, hold)
		}
	}
	slices.Sort(holds)
	closure.ClosedBy = strings.Join(slices.Compact(holds), ",")
	return closure
}
