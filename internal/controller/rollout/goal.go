package rollout

import (
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// Source names a bylaw among those of all parts.
type Source struct{ Part, Key string }

// Unit is a binding with its policy: the least that can put a rule in force. The policy of a live
// unit is nil if it is missing.
type Unit struct{ policy, binding client.Object }

// Units returns copies of policies and their bindings, as the controller writes them for a part.
//
// The API server refuses every request that a binding matches once its parameter is gone, even one that
// ends a deletion. So a binding whose Secret is among lost names none, and only rules that read it fail.
func Units(objects []admission.Object, part string, lost ...client.ObjectKey) []Unit {
	var units []Unit
	policies := map[ref]client.Object{}
	for _, original := range objects {
		object := clone(original)
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{v1alpha1.LabelPart: part}))
		if f := fieldsOf(object); f.isBinding {
			u := Unit{policies[policyOf(object)], object}
			if key, reads := u.reads("Secret"); reads && slices.Contains(lost, key) {
				*f.paramRef = nil
			}
			units = append(units, u)
		} else if policies[refOf(object)] = object; part != v1alpha1.PartGuards && part != v1alpha1.PartProof {
			spareController(f)
		}
		complete(object)
	}
	return units
}

// reads returns the parameter of the unit, if the API server reads one of that kind for it.
func (u Unit) reads(kind string) (client.ObjectKey, bool) {
	paramKind, paramRef := fieldsOf(u.policy).paramKind, *fieldsOf(u.binding).paramRef
	if paramKind == nil || paramKind.Kind != kind || paramRef == nil {
		return client.ObjectKey{}, false
	}
	return client.ObjectKey{Namespace: paramRef.Namespace, Name: paramRef.Name}, true
}

// sources returns the bylaws whose rules the unit holds. Tenants share policies, so only their
// bindings name them. Any other policy names them too, and is written at another moment than its binding.
func (u Unit) sources() []Source {
	keys := u.binding.GetAnnotations()[v1alpha1.AnnotationSources]
	if u.policy != nil && ownerOf(u.binding) == "" {
		keys += "," + u.policy.GetAnnotations()[v1alpha1.AnnotationSources]
	}
	var sources []Source
	for key := range strings.SplitSeq(keys, ",") {
		if key != "" {
			sources = append(sources, Source{u.binding.GetLabels()[v1alpha1.LabelPart], key})
		}
	}
	return sources
}

// Goal is what the API server should hold.
type Goal struct {
	// Editions holds the bylaws to prove, each with a text that changes whenever its rules do.
	Editions map[Source]string
	// Held holds the bylaws whose rules are not known. The policies that have them are not loosened.
	Held sets.Set[Source]
	// Early holds the bylaws whose parameters are yet to be written. The policies that read those wait.
	Early sets.Set[Source]
	// Trees holds the root of each namespace that has Bylaws.
	Trees map[string]string

	// units is keyed by the binding.
	units    map[ref]Unit
	policies map[ref]client.Object
	// referring holds the bylaws whose ConfigMaps the API servers read themselves.
	referring sets.Set[Source]
}

// NewGoal returns a goal with nothing in it.
func NewGoal() *Goal {
	return &Goal{
		Editions: map[Source]string{}, Held: sets.New[Source](), Trees: map[string]string{},
		units: map[ref]Unit{}, policies: map[ref]client.Object{}, referring: sets.New[Source](),
	}
}

// Add takes units into the goal. Of two with one name, such as keepers, the later counts. Where tenants
// have equal policies, it changes the units so that they share one copy.
func (g *Goal) Add(units []Unit) {
	for i := range units {
		u := &units[i]
		if other := g.policies[refOf(u.policy)]; other != nil && hashOf(other) == hashOf(u.policy) {
			u.policy = other
		}
		g.policies[refOf(u.policy)], g.units[refOf(u.binding)] = u.policy, *u
		if _, reads := u.reads("ConfigMap"); reads {
			g.referring.Insert(u.sources()...)
			g.units[refOf(echo().binding)] = echo()
		}
	}
}

var echo = sync.OnceValue(func() Unit { return Units(proof.Echo(), v1alpha1.PartGuards)[0] })

// bookkeeping is what the controller must be able to write in order to take a policy back.
var bookkeeping = []admissionv1.NamedRuleWithOperations{
	resources("coordination.k8s.io", "leases"),
	resources("apps", "controllerrevisions"),
	resources("", "configmaps"),
	resources(v1alpha1.GroupVersion.Group, "bylaws/status", "clusterbylaws/status"),
}

func resources(group string, names ...string) (rule admissionv1.NamedRuleWithOperations) {
	rule.APIGroups, rule.Resources = []string{group}, names
	return rule
}

var unlessBookkeeping = sync.OnceValue(func() admissionv1.MatchCondition {
	return admissionv1.MatchCondition{
		Name: "unless-controller-bookkeeping",
		Expression: expr.Print(expr.Template(
			"request.userInfo.?username.orValue('') != _0 || request.?namespace.orValue('') != _1 && request.resource.group != _2",
			expr.String(v1alpha1.ControllerUser), expr.String(v1alpha1.SystemNamespace), expr.String(v1alpha1.GroupVersion.Group))),
	}
})

// spareController keeps a policy from refusing the controller's own lease and records, even one that
// judges the control plane. The controller could otherwise never act on the edit that fixes it.
func spareController(policy fields) {
	if overlap(policy.match.ResourceRules, bookkeeping) {
		*policy.conditions = slices.Insert(*policy.conditions, 0, unlessBookkeeping())
	}
}

// overlap reports whether two lists of rules may name the same resource.
func overlap(some, others []admissionv1.NamedRuleWithOperations) bool {
	meet := func(these, those []string) bool {
		return slices.ContainsFunc(these, func(this string) bool {
			return slices.ContainsFunc(those, func(that string) bool { return this == that || strings.Contains(this+that, "*") })
		})
	}
	return slices.ContainsFunc(some, func(a admissionv1.NamedRuleWithOperations) bool {
		return slices.ContainsFunc(others, func(b admissionv1.NamedRuleWithOperations) bool {
			return meet(a.APIGroups, b.APIGroups) && meet(a.Resources, b.Resources)
		})
	})
}
