package offer

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Bylaws returns all that the offers ask of admission: the checks of consent and of `required`, and
// the offered Bylaws. Those of a broken offer have an empty spec, which does not compile, so that
// their last good version stays in force.
func (w *World) Bylaws() []compile.Bylaw {
	var bylaws []compile.Bylaw
	for _, s := range w.shards {
		bylaws = append(bylaws, w.consentBylaws(s)...)
	}
	bylaws = append(bylaws, w.unseenPolicies()...)
	for _, o := range w.SortedOffers() {
		if o.Spec.Required {
			bylaws = append(bylaws, requirement(o))
		}
		if o.IsBylaw() {
			bylaws = append(append(bylaws, offeredBylaw(o, "")), w.onNamespaces(o)...)
		}
	}
	return bylaws
}

// admissionKeys returns the keys of the bylaws that must be in force before a sound offer is ready.
func admissionKeys(o *Offer) []string {
	keys := []string{o.shard.consentName()}
	if o.Spec.Required {
		keys = append(keys, requirementName(o).Key())
	}
	if o.IsBylaw() {
		keys = append(keys, offeredName(o, "").Key())
	}
	return keys
}

// requirementName makes the requirement of a confined offer a tenant's Bylaw, with all the limits of one.
// Any other was made by someone who may create ClusterBylaws.
func requirementName(o *Offer) compile.Bylaw {
	if o.isConfined() {
		return compile.Bylaw{Namespace: o.Namespace, Name: "required:" + o.Name, Annotations: reportAs(o.Name)}
	}
	return compile.Bylaw{Name: "required:" + o.Namespace + ":" + o.Name, Annotations: reportAs(o.Key().String())}
}

// requirement refuses an object in `to` without the label. One that predates the offer may still have
// its metadata changed, so that the controllers that annotate and finalize it go on working.
func requirement(o *Offer) compile.Bylaw {
	bylaw, key := requirementName(o), LabelKey(o.Key())
	if o.consent == nil {
		return bylaw
	}
	predates := expr.And(
		expr.Template("oldObject != null && dyn(object).?spec == dyn(oldObject).?spec"),
		expr.Not(expr.Has(expr.Ident("oldObject"), "metadata", "labels", key)))
	bylaw.Spec = v1alpha1.BylawSpec{
		Action: v1alpha1.Enforce, Existing: v1alpha1.ExistingDeny, PodControllers: v1alpha1.PodControllersNone,
		Rules: []v1alpha1.Rule{{
			Name:    "required",
			Require: expr.Print(expr.Or(expr.Has(expr.Ident("object"), "metadata", "labels", key), predates)),
			Message: "every ${request.kind.kind} here must attach the PolicyOffer " + o.Key().String() + "; give it the label " + key + "=critical",
		}},
	}
	for _, kind := range o.consent.kinds {
		bylaw.Spec.Match.Kinds = append(bylaw.Spec.Match.Kinds, cmp.Or(kind.Group, "core")+"/"+kind.Kind)
	}
	bylaw.Spec.Match.Conditions = []v1alpha1.Condition{
		condition(expr.Template("request.userInfo.username != _0", expr.String(v1alpha1.ControllerUser))),
		condition(o.consent.terms().hold()),
	}
	return bylaw
}

// offeredName names an offered Bylaw as it governs the subtree of a labelled namespace or, without one,
// labelled objects.
func offeredName(o *Offer, namespace string) compile.Bylaw {
	if namespace == "" {
		return compile.Bylaw{Namespace: o.Namespace, Name: "offer:" + o.Name, Annotations: reportAs(o.Name), AttachedBy: LabelKey(o.Key())}
	}
	return compile.Bylaw{Namespace: namespace, Name: "offer:" + o.Namespace + ":" + o.Name, Annotations: reportAs(o.Key().String())}
}

// OfferedBylaw returns the bylaw by which an offered Bylaw governs a target that attaches it.
func OfferedBylaw(o *Offer, target Ref, a Attachment) compile.Bylaw {
	return offeredBylaw(o, attachedIn(target, a))
}

// attachedIn returns the labelled namespace by way of which an offer governs a target, if that is a Namespace.
func attachedIn(target Ref, a Attachment) string {
	if target.GroupKind == NamespaceKind {
		return cmp.Or(a.From, target.Name)
	}
	return ""
}

// offeredBylaw returns the bylaw that offeredName names. The one for labelled objects is bound to the
// label itself, so it governs an object from the request that creates it.
func offeredBylaw(o *Offer, namespace string) compile.Bylaw {
	bylaw := offeredName(o, namespace)
	if o.Fault != nil {
		return bylaw
	}
	o.bylaw.DeepCopyInto(&bylaw.Spec)
	if namespace == "" {
		bylaw.Spec.Match.Conditions = append(bylaw.Spec.Match.Conditions, condition(o.consent.terms().hold()))
	}
	return bylaw
}

// onNamespaces places the Bylaw in each namespace that attaches it, unless an ancestor does too.
func (w *World) onNamespaces(o *Offer) []compile.Bylaw {
	var bylaws []compile.Bylaw
	for _, target := range w.Labelled(o.Key()) {
		if target.Kind.GroupKind() != NamespaceKind {
			continue
		}
		if a, _ := w.consented(target, o.Key()); a.Consented && a.From == "" || o.consent == nil {
			bylaws = append(bylaws, offeredBylaw(o, target.GetName()))
		}
	}
	slices.SortFunc(bylaws, func(a, b compile.Bylaw) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return bylaws
}

// canJudge reports whether an offered Bylaw has anything to say of a target of this kind.
func (w *World) canJudge(o *Offer, kind schema.GroupKind) bool {
	spec := o.bylaw
	carriesPods := kind.Group != GatewayGroup && kind.Kind != "Service" &&
		(spec.PodControllers != v1alpha1.PodControllersNone || len(spec.PodTemplates) > 0)
	return kind == NamespaceKind || len(o.judged) == 0 || slices.ContainsFunc(o.judged, func(t policy.Target) bool {
		return t.Group == kind.Group && (t.Kind == kind.Kind || t.Resource == w.Kinds[kind].Resource) || t.Resource == "pods" && carriesPods
	})
}
