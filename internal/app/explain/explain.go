// Package explain says what governs an object and why, and what a policy governs.
//
// It interprets no match itself. Whether a bylaw or a native policy applies is found by running it
// with rules that always fail, and attachments are decided by package offer, as for the controller.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// Options says where the objects come from.
type Options struct {
	frontend.Options
	// Live marks objects that an API server has stored, which have their defaults and their status.
	Live bool
	// OffersHidden means that an offer which is not among the objects may exist all the same.
	OffersHidden bool
	Now          time.Time
}

// Report is the answer about one object.
type Report struct {
	Object Name `json:"object"`
	// GeneratedBy is nil unless a bylaw made the object.
	GeneratedBy *replica.Origin `json:"generatedBy,omitempty"`
	// ClosedBy lists the attachments for want of which a route is closed.
	ClosedBy []string `json:"closedBy,omitempty"`
	// Policies affect the object. It is never nil.
	Policies []Relation `json:"policies"`
	// Unread names the kinds of policy that the user may not read, so that others may affect the object too.
	Unread []string `json:"unread,omitempty"`
	// Reported holds the violations of such policies that the controller's reports list.
	Reported []string `json:"reported,omitempty"`
	// NotApplying holds the policies that were asked about, or that the object names or lacks, and that do not affect it.
	NotApplying []Relation `json:"notApplying,omitempty"`
	// Affects is nil unless the object is itself a policy.
	Affects []Relation `json:"affects,omitzero"`
}

// Inconclusive reports whether the report shows nothing, and could not have.
func (r Report) Inconclusive() bool {
	return len(r.Unread) > 0 && len(r.Policies)+len(r.Reported) == 0 && r.Affects == nil
}

// Name names a policy or an object, and says where it was written if that was in a file.
type Name struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	diag.Position
}

func nameOf(ref offer.Ref, at diag.Position) Name {
	return Name{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Position: at}
}

func (n Name) ref() offer.Ref {
	return offer.Ref{GroupKind: runtimeschema.GroupKind{Group: n.Group, Kind: n.Kind}, Namespace: n.Namespace, Name: n.Name}
}

// String returns the form "HTTPRoute shop/web".
func (n Name) String() string { return n.ref().String() }

// Relation is how one policy stands to one object. Name is whichever of the two the report is not about.
type Relation struct {
	Name
	// Through is the Gateway, Service or Namespace by way of which the policy reaches the object, if any.
	Through string `json:"through,omitempty"`
	// Offers is the kind of policy that an offer holds.
	Offers string `json:"offers,omitempty"`
	// Consent says who agreed that the policy applies.
	Consent  []string `json:"consent,omitempty"`
	Critical bool     `json:"critical"`
	// Action, Operations and Rules say what an admission policy does to the object, and when.
	Action     v1alpha1.Action `json:"action,omitempty"`
	Operations []string        `json:"operations,omitempty"`
	Rules      []string        `json:"rules,omitempty"`
	// Violations is what the policy finds in the object as it stands.
	Violations []string `json:"violations,omitempty"`
	// Changes says which fields its rules would change, if the object were written now.
	Changes []string `json:"changes,omitempty"`
	// Enforced is True, False or Unknown. Reason and Message give the grounds, or say why the policy does not apply.
	Enforced metav1.ConditionStatus `json:"enforced"`
	Reason   string                 `json:"reason,omitempty"`
	Message  string                 `json:"message,omitempty"`
	Conflict *Conflict              `json:"conflict,omitempty"`

	applies bool
	// noteworthy marks a policy that does not apply and is worth a mention unasked.
	noteworthy bool
	claim      *claim
}

func (r *Relation) set(verdict offer.Verdict) {
	r.Enforced, r.Reason, r.Message = verdict.Status(), verdict.Reason, verdict.Message
}

// The reasons that are not those of package offer.
const (
	reasonNotMatched = "NotMatched"
	reasonNotLive    = "NotLive"
	reasonHidden     = "OfferHidden"
)

var notLive = offer.Verdict{State: offer.Pending, Reason: reasonNotLive, Message: "only a cluster can tell"}

func notApplying(reason, format string, args ...any) Relation {
	return Relation{Enforced: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// policy is any of the things that can govern an object.
type policy interface {
	name() Name
	// relate returns each way in which the policy reaches the object, or else one relation that does not apply.
	// That one need say why only if asked.
	relate(object *subject, why bool) []Relation
	// reaches reports whether objects of a kind may be affected.
	reaches(kind offer.Kind) bool
}

// Explainer answers questions about a set of objects.
type Explainer struct {
	*inventory
	policies []policy
}

// New reads objects: policies in any format, and what they govern. A policy with a fault is left out.
func New(objects []*manifest.Object, options Options) (*Explainer, diag.List) {
	in, diagnostics := newInventory(objects, options)
	e := &Explainer{inventory: in}
	for _, bylaw := range e.set.Bylaws {
		e.policies = append(e.policies, e.newBylaw(bylaw))
	}
	for _, native := range e.set.Native {
		e.policies = append(e.policies, e.newNative(native))
	}
	e.policies = append(append(e.policies, e.offered()...), e.vendors()...)
	slices.SortStableFunc(e.policies, func(a, b policy) int {
		first, second := a.name(), b.name()
		return cmp.Or(cmp.Compare(first.Namespace, second.Namespace), cmp.Compare(first.Kind, second.Kind), cmp.Compare(first.Name, second.Name))
	})
	return e, diagnostics
}

// Question says which of the policies that do not apply a report should account for.
type Question struct {
	All bool
	// WhyNot holds names, each NAME or NAMESPACE/NAME.
	WhyNot []string
}

func (n Name) isCalled(text string) bool { return text == n.Name || text == n.Namespace+"/"+n.Name }

// Explain returns the report on an object.
func (e *Explainer) Explain(ref offer.Ref, question Question) (Report, error) {
	object := e.subjects[ref]
	if object == nil {
		return Report{}, fmt.Errorf("there is no %s", ref)
	}
	for _, text := range question.WhyNot {
		if !slices.ContainsFunc(e.policies, func(p policy) bool { return p.name().isCalled(text) }) {
			return Report{}, fmt.Errorf("no policy is called %q", text)
		}
	}
	report := Report{Object: nameOf(ref, object.Position()), GeneratedBy: replica.OriginOf(object.Unstructured), Policies: []Relation{}}
	if closedBy := object.GetAnnotations()[v1alpha1.AnnotationClosedBy]; object.target().IsClosed() {
		report.ClosedBy = strings.Split(strings.ReplaceAll(closedBy, offer.HoldWhileCritical, ""), ",")
	}
	for _, p := range e.policies {
		asked := question.All || slices.ContainsFunc(question.WhyNot, p.name().isCalled)
		for _, r := range p.relate(object, asked) {
			if r.Name = p.name(); r.applies {
				report.Policies = append(report.Policies, r)
			} else if asked || r.noteworthy {
				report.NotApplying = append(report.NotApplying, r)
			}
		}
	}
	resolveConflicts(report.Policies)
	if own := e.policiesOf(ref); len(own) > 0 {
		report.Affects = e.affected(own)
	}
	return report, nil
}

// policiesOf returns the policies that an object stands for. One of another engine may have become several bylaws.
func (e *Explainer) policiesOf(ref offer.Ref) []policy {
	return slices.DeleteFunc(slices.Clone(e.policies), func(p policy) bool { return p.name().ref() != ref })
}

func (e *Explainer) affected(own []policy) []Relation {
	affected := []Relation{}
	for _, object := range e.sorted() {
		for _, p := range own {
			for _, r := range e.relateAmongRivals(p, object) {
				if r.Name = nameOf(object.ref, object.Position()); r.applies || r.noteworthy {
					affected = append(affected, r)
				}
			}
		}
	}
	return affected
}

// relateAmongRivals relates one policy to an object, and sets it against its rivals there if it is a vendor's.
func (e *Explainer) relateAmongRivals(p policy, object *subject) []Relation {
	relations := p.relate(object, false)
	own := len(relations)
	if !slices.ContainsFunc(relations, func(r Relation) bool { return r.claim != nil }) {
		return relations
	}
	for _, rival := range e.policies {
		if _, admits := rival.(*admission); rival != p && !admits {
			relations = append(relations, rival.relate(object, false)...)
		}
	}
	resolveConflicts(relations)
	return relations[:own]
}

// Reach returns the kinds whose objects the report on an object can list. A caller that reads a
// cluster fetches those, and asks a new Explainer.
func (e *Explainer) Reach(ref offer.Ref) (kinds []runtimeschema.GroupKind) {
	own := e.policiesOf(ref)
	for name, kind := range e.world.Kinds {
		if slices.ContainsFunc(own, func(p policy) bool { return p.reaches(kind) }) {
			kinds = append(kinds, name)
		}
	}
	slices.SortFunc(kinds, func(a, b runtimeschema.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	return kinds
}
