package offer

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

// State is whether a policy is in force on a target.
type State int

// The states, from the worst up.
const (
	// Rejected means that it is not, and that waiting will not help.
	Rejected State = iota
	// Pending means that it is not known to be, and that an answer may yet come.
	Pending
	// Enforced means that whoever enforces the policy has said so of its current generation.
	Enforced
)

// Verdict is a State with its grounds.
type Verdict struct {
	State State
	// Reason is one of the words below, or the vendor's own word for a rejection.
	Reason  string
	Message string
}

var conditionStatus = map[State]metav1.ConditionStatus{
	Rejected: metav1.ConditionFalse,
	Pending:  metav1.ConditionUnknown,
	Enforced: metav1.ConditionTrue,
}

// Status returns the state as a condition has it.
func (v Verdict) Status() metav1.ConditionStatus { return conditionStatus[v.State] }

// VerdictOf reads a condition that bylaw's controller wrote of a generation.
func VerdictOf(conditions []metav1.Condition, kind string, generation int64) Verdict {
	c := meta.FindStatusCondition(conditions, kind)
	if c == nil || c.ObservedGeneration != generation {
		return pending(ReasonPending, "the controller has not reported on generation %d", generation)
	}
	verdict := Verdict{State: Pending, Reason: c.Reason, Message: c.Message}
	for state, status := range conditionStatus {
		if status == c.Status {
			verdict.State = state
		}
	}
	return verdict
}

// The reasons that bylaw gives.
const (
	ReasonEnforced = "Enforced"
	ReasonAccepted = "Accepted"

	ReasonOfferNotFound = "OfferNotFound"
	ReasonNoConsent     = "NoConsent"
	ReasonNotAttached   = "NotAttached"

	ReasonInvalid          = "Invalid"
	ReasonOverLimit        = "OverLimit"
	ReasonKindNotInstalled = "KindNotInstalled"
	ReasonNotAPolicyKind   = "NotAPolicyKind"
	ReasonKindNotMatched   = "KindNotMatched"
	ReasonMissingRights    = "MissingRights"

	ReasonPending     = "Pending"
	ReasonCopyFailed  = "CopyFailed"
	ReasonTerminating = "Terminating"
	ReasonNoStatus    = "NoStatus"
	ReasonStaleStatus = "StaleStatus"
	ReasonRejected    = "Rejected"

	ReasonNoTargets   = "NoTargets"
	ReasonNotEnforced = "NotEnforced"
)

// MaxMessage is the length in bytes of the longest message that Bounded returns.
const MaxMessage = 1000

func rejected(reason, format string, args ...any) Verdict {
	return Verdict{State: Rejected, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func pending(reason, format string, args ...any) Verdict {
	return Verdict{State: Pending, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Bounded cuts a message to a length that a status or an event can hold.
func Bounded(message string) string { return diag.Shorten(message, MaxMessage) }
