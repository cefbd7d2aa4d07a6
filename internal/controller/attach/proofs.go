package attach

import (
	"context"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// proof is what the enforcer last said of one bylaw.
type proof struct {
	// of is the digest of its spec, so that proof of one version is never taken for the next.
	of      string
	verdict offer.Verdict
	// inherited is true while a new controller repeats a proof of what it found in place.
	inherited bool
}

// supply gives the enforcer, which alone writes admission policies, the bylaws that follow from the offers.
func (r *reconciler) supply(context.Context, enforce.InForce) ([]compile.Bylaw, error) {
	s := r.current.Load()
	if s == nil {
		return nil, errors.New("the offers have not been read yet")
	}
	return s.bylaws, nil
}

// observe takes the enforcer's answer.
func (r *reconciler) observe(outcomes map[string]enforce.Outcome) {
	proofs := make(map[string]proof, len(outcomes))
	for key, outcome := range outcomes {
		p := proof{of: digest.OfJSON(outcome.Spec), inherited: outcome.Inherited}
		p.verdict = offer.Verdict{State: offer.Pending, Reason: offer.ReasonPending, Message: outcome.Enforced.Message}
		if outcome.Accepted.Status == metav1.ConditionFalse {
			p.verdict = offer.Verdict{State: offer.Rejected, Reason: offer.ReasonInvalid, Message: outcome.Accepted.Message}
		} else if outcome.Enforced.Status == metav1.ConditionTrue {
			p.verdict.State, p.verdict.Reason = offer.Enforced, offer.ReasonEnforced
		}
		proofs[key] = p
	}
	before, s := r.proofs.Swap(&proofs), r.current.Load()
	if s == nil || before != nil && maps.Equal(*before, proofs) {
		return
	}
	for name, o := range s.Offers {
		if o.IsBylaw() {
			r.wakeOffer(s, name)
		} else {
			r.offers.add(name)
		}
	}
}

func (v *view) Proof(o *offer.Offer, key string) offer.Verdict {
	if proofs := v.proofs.Load(); proofs != nil {
		if p, found := (*proofs)[key]; found && p.of == v.wanted[key] {
			earlier := offer.VerdictOf(o.Status.Conditions, v1alpha1.ConditionAccepted, o.Generation)
			if p.inherited && p.verdict.State == offer.Pending && earlier.State == offer.Enforced {
				return offer.Verdict{State: offer.Enforced, Reason: offer.ReasonEnforced, Message: "proven before the controller restarted"}
			}
			return p.verdict
		}
	}
	return offer.Verdict{State: offer.Pending, Reason: offer.ReasonPending, Message: "waiting for proof that the API server has loaded the offer"}
}
