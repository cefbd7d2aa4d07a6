package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// offered is an offer, or the name of one that some label holds and that is not at hand.
type offered struct {
	*inventory
	key types.NamespacedName
	// bylaws holds an offered Bylaw as it is compiled for each place that attaches it.
	bylaws map[string]*admission
}

func (in *inventory) offered() []policy {
	keys := sets.KeySet(in.world.Offers)
	for _, s := range in.subjects {
		keys.Insert(offer.Labelled(s)...)
	}
	var policies []policy
	for key := range keys {
		policies = append(policies, &offered{in, key, map[string]*admission{}})
	}
	return policies
}

func (p *offered) name() Name {
	ref := offer.Ref{GroupKind: OfferKind, Namespace: p.key.Namespace, Name: p.key.Name}
	if s := p.subjects[ref]; s != nil {
		return nameOf(ref, s.Position())
	}
	return nameOf(ref, diag.Position{})
}

func (p *offered) reaches(kind offer.Kind) bool {
	o := p.world.Offers[p.key]
	if o != nil && o.IsBylaw() {
		return slices.Contains(o.TargetKinds(), kind.GroupKind()) || p.newBylaw(offer.OfferedBylaw(o, offer.Ref{}, offer.Attachment{})).reaches(kind)
	}
	return o != nil && slices.Contains(o.TargetKinds(), kind.GroupKind()) || isRoute(kind)
}

func isRoute(kind offer.Kind) bool {
	return kind.Group == offer.GatewayGroup && strings.HasSuffix(kind.Kind.Kind, "Route")
}

func (p *offered) relate(object *subject, why bool) []Relation {
	o := p.world.Offers[p.key]
	var relations []Relation
	for _, s := range p.attachPoints(object) {
		a, found := p.world.Attachment(s.Target, p.key)
		ownNamespace := s.Ref() == offer.Ref{GroupKind: offer.NamespaceKind, Name: object.ref.Namespace}
		switch {
		case !found:
		case o == nil && p.options.OffersHidden:
			relations = append(relations, p.hidden(s, a))
		case !a.Consented:
			r := notApplying(a.Reason, "%s has the label, but %s", s.Ref(), a.Message)
			r.Critical, r.noteworthy = a.Critical, s.level == 0
			relations = append(relations, r)
		case !o.IsBylaw():
			relations = append(relations, p.attached(o, s, a))
		case s.level == 0 || ownNamespace:
			relations = append(relations, p.governing(o, object, s, a, why))
		}
	}
	if slices.ContainsFunc(relations, func(r Relation) bool { return r.applies }) {
		return slices.DeleteFunc(relations, func(r Relation) bool { return !r.applies && !r.noteworthy })
	}
	if len(relations) > 0 {
		return relations[:1]
	}
	return []Relation{p.unattached(object)}
}

func (p *offered) unattached(object *subject) Relation {
	verdict, consented := p.world.Consent(p.key, object.target())
	if !consented {
		return notApplying(verdict.Reason, "%s", verdict.Message)
	}
	r := notApplying(offer.ReasonNotAttached, "the offer consents, but the object lacks the label %s", offer.LabelKey(p.key))
	if p.world.Offers[p.key].Spec.Required {
		r.Message, r.noteworthy = "the offer is required, and the object lacks the label "+offer.LabelKey(p.key), true
	}
	return r
}

// labelled starts the relation of an offer that a label attaches.
func (p *offered) labelled(s attachPoint, a offer.Attachment) Relation {
	carrier := s.Ref()
	carrier.Name = cmp.Or(a.From, carrier.Name)
	r := Relation{applies: true, Through: s.through(), Critical: a.Critical}
	if a.From != "" {
		r.Through = carrier.String()
	}
	r.Consent = []string{fmt.Sprintf("%s, by its label %s=%s", carrier, offer.LabelKey(p.key), a.Label)}
	return r
}

func (p *offered) attached(o *offer.Offer, s attachPoint, a offer.Attachment) Relation {
	r := p.labelled(s, a)
	r.Offers = o.Kind.Kind
	r.Consent = append(r.Consent, fmt.Sprintf("the owner of %s, by spec.to of the offer", p.key.Namespace))
	r.set(p.current(o, s.Target, a))
	if !o.IsBylaw() {
		r.claim = p.newClaim(p.name(), o.Kind.GroupKind(), s, a.Policy, o.Spec.Policy.Spec)
	}
	return r
}

// current prefers what the controller has recorded, which covers its own rights and failures.
func (p *offered) current(o *offer.Offer, target offer.Target, a offer.Attachment) offer.Verdict {
	if a.State == offer.Enforced && !o.IsBylaw() {
		return a.Verdict
	}
	ref := target.Ref()
	for _, unmet := range o.Status.NotEnforced {
		if o.Status.ObservedGeneration == o.Generation && unmet.Kind == ref.Kind && unmet.Namespace == ref.Namespace && unmet.Name == ref.Name {
			return offer.Verdict{Reason: unmet.Reason, Message: unmet.Message}
		}
	}
	if accepted := p.Proof(o, ""); accepted.State == offer.Rejected {
		return accepted
	}
	switch {
	case p.options.Live:
	case a.Reason == offer.ReasonKindNotInstalled:
		return offer.Verdict{State: offer.Pending, Reason: reasonNotLive, Message: "the CRD of " + o.Kind.Kind + " is not among the files"}
	case a.Write != nil:
		return notLive
	}
	return a.Verdict
}

// governing relates an offered Bylaw, which must be attached and must match the object as well.
func (p *offered) governing(o *offer.Offer, object *subject, s attachPoint, a offer.Attachment, why bool) Relation {
	attached := p.attached(o, s, a)
	if o.Fault != nil || a.Reason == offer.ReasonKindNotMatched {
		return attached
	}
	bylaw := offer.OfferedBylaw(o, s.Ref(), a)
	if p.bylaws[bylaw.Key()] == nil {
		p.bylaws[bylaw.Key()] = p.newBylaw(bylaw)
	}
	r := p.bylaws[bylaw.Key()].relate(object, why || s.level == 0)[0]
	if !r.applies {
		r.noteworthy = s.level == 0
		return r
	}
	attached.Action, attached.Operations, attached.Rules, attached.Violations = r.Action, r.Operations, r.Rules, r.Violations
	return attached
}

// hidden relates an offer that the user may not read, from its copy beside the target.
func (p *offered) hidden(s attachPoint, a offer.Attachment) Relation {
	r := p.labelled(s, a)
	r.set(offer.Verdict{State: offer.Pending, Reason: reasonHidden, Message: "you may not read the offer, and it has no copy here that you may"})
	for _, policy := range p.Policies(s.Ref()) {
		if from, isCopy := offer.CopiedFrom(policy); isCopy && from == p.key {
			r.Offers, r.Critical = policy.GetKind(), a.Critical || a.Holds(s.Target)
			r.Consent = append(r.Consent, fmt.Sprintf("the owner of %s, since the controller made a copy", p.key.Namespace))
			r.set(offer.Attested(policy, s.Target))
			r.claim = p.newClaim(p.name(), policy.GroupVersionKind().GroupKind(), s, policy, nil)
		}
	}
	return r
}
