package offer

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Attachment is one policy on one target: an offer that a label names, or a vendor's policy that is
// labelled critical.
type Attachment struct {
	// Offer is zero for a vendor's own policy.
	Offer types.NamespacedName
	// Policy is the copy or the vendor's own policy, if there is one.
	Policy *unstructured.Unstructured
	// Label is the value of the attach label, and From the ancestor that carries it if the target does not.
	Label, From string
	// Consented is true if the offer's owner agrees.
	Consented bool
	Critical  bool
	Verdict
	// Write is the copy to create, or to update if it has a resourceVersion.
	Write *unstructured.Unstructured
	// Revision changes when the policy is edited, which starts a new grace period.
	Revision string

	hold string
}

// Name returns what people call the attached policy.
func (a Attachment) Name() string {
	if a.Offer.Name == "" {
		return a.Policy.GetKind() + " " + a.Policy.GetName()
	}
	return "PolicyOffer " + a.Offer.String()
}

// ID tells the attachments of one target apart.
func (a Attachment) ID() string { return holdID(a.hold) }

// Attachments returns the offers that a target attaches or tries to, and then its critical policies.
func (w *World) Attachments(target Target) []Attachment {
	var offers []types.NamespacedName
	for _, carrier := range w.carriers(target) {
		offers = append(offers, Labelled(carrier)...)
	}
	slices.SortFunc(offers, compareNames)

	var attachments []Attachment
	for _, name := range slices.Compact(offers) {
		if a, found := w.Attachment(target, name); found {
			attachments = append(attachments, a)
		}
	}
	for _, policy := range slices.SortedFunc(slices.Values(w.Policies(target.Ref())), CompareAge) {
		if _, isCopy := CopiedFrom(policy); !isCopy && IsCritical(policy) {
			attachments = append(attachments, Attachment{
				Policy: policy, Consented: true, Critical: true, Verdict: Attested(policy, target),
				Revision: revision(policy), hold: HoldByPolicy + policy.GroupVersionKind().GroupKind().String() + "/" + policy.GetName(),
			})
		}
	}
	return attachments
}

// IsCritical reports whether a vendor's policy is labelled critical.
func IsCritical(policy metav1.Object) bool {
	return policy.GetLabels()[v1alpha1.LabelCritical] == "true"
}

func revision(object metav1.Object) string {
	return fmt.Sprintf("%s/%d", object.GetUID(), object.GetGeneration())
}

// carriers returns the objects whose labels count for a target: itself and, for a Namespace, its ancestors.
func (w *World) carriers(target Target) []metav1.Object {
	carriers := []metav1.Object{target.Object}
	if target.Kind.GroupKind() == NamespaceKind {
		for _, name := range Lineage(target)[1:] {
			if ancestor := w.Namespace(name); ancestor != nil {
				carriers = append(carriers, ancestor)
			}
		}
	}
	return carriers
}

// Attachment returns how one offer stands on a target, if a label names it.
func (w *World) Attachment(target Target, name types.NamespacedName) (Attachment, bool) {
	a, found := w.consented(target, name)
	if !found {
		return a, false
	}
	o := w.Offers[name]
	offerIsCritical := o != nil && o.Spec.Critical && (a.Consented || o.consent == nil)
	// A misspelt value that predates the admission check errs on the safe side.
	a.Critical = offerIsCritical || a.Label != v1alpha1.AttachOptional
	a.hold = LabelKey(name)
	if !offerIsCritical && a.Label == v1alpha1.AttachCritical {
		a.hold += HoldWhileCritical
	}
	if a.Consented {
		a.Revision = o.Revision()
		w.judge(&a, o, target)
	}
	return a, true
}

// consented finds the label that attaches an offer to a target. For a Namespace the highest label with
// consent counts, so that no descendant can weaken it. A label without consent is not inherited.
func (w *World) consented(target Target, name types.NamespacedName) (Attachment, bool) {
	for i, carrier := range slices.Backward(w.carriers(target)) {
		label, labelled := carrier.GetLabels()[LabelKey(name)]
		if !labelled {
			continue
		}
		a := Attachment{Offer: name, Label: label}
		a.Verdict, a.Consented = w.Consent(name, Target{target.Kind, carrier})
		if i == 0 {
			return a, true
		}
		if a.From = carrier.GetName(); a.Consented || a.isBroken() {
			return a, true
		}
	}
	return Attachment{Offer: name}, false
}

// isBroken reports whether consent is neither given nor withdrawn, since the offer cannot be read.
func (a Attachment) isBroken() bool {
	return !a.Consented && a.Reason != ReasonOfferNotFound && a.Reason != ReasonNoConsent
}

// Consent reports whether an offer may be attached to a target, and if not, why.
func (w *World) Consent(name types.NamespacedName, target Target) (Verdict, bool) {
	o, namespace := w.Offers[name], target.Object
	if target.Kind.GroupKind() != NamespaceKind {
		namespace = w.Namespace(target.GetNamespace())
	}
	switch {
	case o == nil:
		return rejected(ReasonOfferNotFound, "there is no PolicyOffer %s", name), false
	case o.consent == nil:
		return *o.Fault, false
	case namespace == nil:
		return pending(ReasonPending, "the namespace %q is not known", target.GetNamespace()), false
	}
	if why := o.consent.refusal(target.Kind.GroupKind(), namespace); why != "" {
		return rejected(ReasonNoConsent, "the offer does not consent: %s", why), false
	}
	return Verdict{}, true
}

// judge finds whether an offer is in force on a target that has its consent, and which write that needs.
func (w *World) judge(a *Attachment, o *Offer, target Target) {
	kind := o.Kind.GroupKind()
	obstacle, unreadable := w.Unreadable[kind]
	switch {
	case o.Fault != nil:
		a.Verdict = *o.Fault
		return
	case o.IsBylaw() && !w.canJudge(o, target.Kind.GroupKind()):
		a.Verdict = rejected(ReasonKindNotMatched, "the offered Bylaw does not match a %s", target.Kind.Kind)
		return
	case o.IsBylaw():
		a.Verdict = w.Proof(o, offeredName(o, attachedIn(target.Ref(), *a)).Key())
		return
	case unreadable:
		a.Verdict = obstacle
		return
	}
	name := CopyName(o.Key(), target.Ref())
	for _, policy := range w.Policies(target.Ref()) {
		if from, _ := CopiedFrom(policy); from == o.Key() && policy.GetName() == name && policy.GroupVersionKind().GroupKind() == kind {
			a.Policy = policy
		}
	}
	obstacle, unwritable := w.Unwritable[kind]
	switch {
	case a.Policy != nil && isCurrent(a.Policy, o, w.Kinds[kind], target):
		a.Verdict = Attested(a.Policy, target)
	case unwritable:
		a.Verdict = obstacle
	case a.Policy == nil && w.isTerminating(target):
		a.Verdict = rejected(ReasonTerminating, "the target or its namespace is being deleted, and has no copy of the policy")
	default:
		a.Write = newCopy(a.Policy, o, w.Kinds[kind], target)
		a.Verdict = pending(ReasonPending, "%s %s is yet to be written", kind.Kind, name)
	}
}

func (w *World) isTerminating(target Target) bool {
	namespace := w.Namespace(target.Ref().Home())
	return target.GetDeletionTimestamp() != nil || namespace != nil && namespace.GetDeletionTimestamp() != nil
}

// Unwanted returns the copies on a target that none of its attachments needs. A copy stays while its
// offer is broken, and until its successor of another kind is in force, so that no edit opens a gap.
func (w *World) Unwanted(target Ref, attachments []Attachment) []*unstructured.Unstructured {
	var unwanted []*unstructured.Unstructured
	for _, policy := range w.Policies(target) {
		from, isCopy := CopiedFrom(policy)
		needs := func(a Attachment) bool {
			inUse := a.Policy != nil && a.Policy.GetUID() == policy.GetUID()
			return a.Offer == from && (inUse || a.isBroken() || a.Consented && a.State != Enforced)
		}
		// Nobody watches a further kind once the offer that named it cannot be read.
		unseen := w.Offers[from] != nil && w.Offers[from].consent == nil && !isStandard(target.GroupKind)
		if isCopy && !unseen && policy.GetDeletionTimestamp() == nil && !slices.ContainsFunc(attachments, needs) {
			unwanted = append(unwanted, policy)
		}
	}
	return unwanted
}
