package offer

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// MaxListed is how many targets the status of an offer names.
const MaxListed = 20

// Standing is how an offer stands on one object.
type Standing struct {
	Target Target
	Attachment
	// Missing is true if the offer is required and the object does not attach it.
	Missing bool
}

// Standings returns the objects that attach an offer, then those that should, then those that try
// to without consent.
func (w *World) Standings(o *Offer) []Standing {
	// An index finds labels. It does not find their absence, nor the descendants that inherit them.
	targets := w.Labelled(o.Key())
	var scanned []schema.GroupKind
	if o.Spec.Required {
		scanned = slices.Clone(o.TargetKinds())
	}
	if slices.ContainsFunc(targets, func(t Target) bool { return t.Kind.GroupKind() == NamespaceKind }) {
		scanned = appendNew(scanned, NamespaceKind)
	}
	targets = slices.DeleteFunc(targets, func(t Target) bool { return slices.Contains(scanned, t.Kind.GroupKind()) })
	for _, kind := range scanned {
		targets = append(targets, w.Targets(kind)...)
	}
	var standings []Standing
	for _, target := range targets {
		if a, found := w.Attachment(target, o.Key()); found {
			standings = append(standings, Standing{Target: target, Attachment: a})
		} else if o.Spec.Required {
			if _, consented := w.Consent(o.Key(), target); consented {
				a.Verdict = rejected(ReasonNotAttached, "the offer is required, and the label %s is absent", LabelKey(o.Key()))
				standings = append(standings, Standing{Target: target, Attachment: a, Missing: true})
			}
		}
	}
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.Target.Ref().Compare(b.Target.Ref()))
	})
	return standings
}

func (s Standing) rank() int {
	return slices.Index([]bool{s.Consented, s.Missing, true}, true)
}

// Closes reports whether the target is closed for want of this policy.
func (s Standing) Closes() bool { return s.Holds(s.Target) && s.Target.IsClosed() }

// Explanation returns the message of an unmet attachment, and adds why a critical one leaves its target open.
func (s Standing) Explanation() string {
	if why := s.Target.WhyNotClosable(); s.Critical && s.State != Enforced && why != "" {
		return Bounded(why + "; " + s.Message)
	}
	return Bounded(s.Message)
}

// Attest returns the status of an offer. Its size does not depend on the number of targets.
// A condition that does not change keeps the time that it has in before.
func (w *World) Attest(o *Offer, standings []Standing, before []metav1.Condition, now metav1.Time) v1alpha1.PolicyOfferStatus {
	status := v1alpha1.PolicyOfferStatus{ObservedGeneration: o.Generation, Unclaimed: o.Unclaimed, Conditions: slices.Clone(before)}
	for _, s := range standings {
		switch {
		case s.Consented:
			status.Attached++
		case s.Missing:
			status.Missing++
		default:
			status.Refused++
		}
		if s.Closes() {
			status.Closed++
		}
		if ref := s.Target.Ref(); s.State == Enforced {
			status.Enforced++
		} else if len(status.NotEnforced) < MaxListed {
			status.NotEnforced = append(status.NotEnforced, v1alpha1.UnmetTarget{
				Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name,
				Reason: s.Reason, Message: s.Explanation(), Critical: s.Critical, Closed: s.Closes(),
			})
		}
	}
	set := func(kind string, verdict Verdict) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: verdict.Status(), Reason: verdict.Reason, Message: Bounded(verdict.Message),
			ObservedGeneration: o.Generation, LastTransitionTime: now,
		})
	}
	// Another's offer, or a restart, sets the shared checks pending. It takes nothing from this one.
	was := meta.FindStatusCondition(before, v1alpha1.ConditionAccepted)
	if verdict := w.acceptance(o); verdict.State != Pending || was == nil || was.Status != metav1.ConditionTrue || was.ObservedGeneration != o.Generation {
		set(v1alpha1.ConditionAccepted, verdict)
	}
	set(v1alpha1.ConditionEnforced, w.summary(o, status))
	return status
}

// acceptance says whether an offer is ready to be attached: it is sound, the controller can act on
// its kind, and admission has been shown to know its terms.
func (w *World) acceptance(o *Offer) Verdict {
	if o.Fault != nil {
		return *o.Fault
	}
	for _, obstacles := range []map[schema.GroupKind]Verdict{w.Unreadable, w.Unwritable} {
		if obstacle, found := obstacles[o.Kind.GroupKind()]; found && !o.IsBylaw() {
			return obstacle
		}
	}
	worst := Verdict{State: Enforced, Reason: ReasonAccepted, Message: "attach it with the label " + LabelKey(o.Key())}
	for _, key := range admissionKeys(o) {
		if proof := w.Proof(o, key); proof.State < worst.State {
			worst = proof
		}
	}
	return worst
}

func (w *World) summary(o *Offer, status v1alpha1.PolicyOfferStatus) Verdict {
	for _, kind := range o.TargetKinds() {
		if obstacle, found := w.Unreadable[kind]; found {
			return pending(obstacle.Reason, "the counts leave out each %s: %s", kind.Kind, obstacle.Message)
		}
	}
	counts := fmt.Sprintf("in force on %d of %d attached targets", status.Enforced, status.Attached)
	switch {
	case status.Missing > 0:
		return rejected(ReasonNotAttached, "%s, and %d more must attach it", counts, status.Missing)
	case status.Attached == 0:
		return rejected(ReasonNoTargets, "nothing attaches the offer")
	case status.Enforced < status.Attached:
		return rejected(ReasonNotEnforced, "%s", counts)
	}
	return Verdict{State: Enforced, Reason: ReasonEnforced, Message: counts}
}
