package enforce

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/digest"
)

type (
	policy  = admissionv1.ValidatingAdmissionPolicy
	binding = admissionv1.ValidatingAdmissionPolicyBinding
)

// annotationHash identifies what the controller last wrote, and so tells drift from a change of mind.
const annotationHash = "bylaw.dev/hash"

// unit is a binding with its policy: the least that can put a rule in force. The policy of a live
// unit is nil if it is missing.
type unit struct {
	policy  *policy
	binding *binding
}

// sources returns the bylaws whose rules the unit holds. Tenants share policies, so only their
// bindings name them. Any other policy names them too, and is written at another moment than its binding.
func (u unit) sources() []id {
	keys := u.binding.Annotations[v1alpha1.AnnotationSources]
	if u.policy != nil && u.binding.Labels[compile.LabelOwner] == "" {
		keys += "," + u.policy.Annotations[v1alpha1.AnnotationSources]
	}
	var ids []id
	for key := range strings.SplitSeq(keys, ",") {
		if key != "" {
			ids = append(ids, id{u.binding.Labels[v1alpha1.LabelPart], key})
		}
	}
	return ids
}

// intent is what the API server should hold, and why.
type intent struct {
	options    compile.Options
	candidates []*candidate
	// units is keyed by the name of the binding.
	units map[string]unit
	// unread names the parts whose supplier failed.
	unread []string
	// until is when to decide again although no input has changed. The zero time is never.
	until time.Time
}

func (i *intent) due(now time.Time) bool { return !i.until.IsZero() && !now.Before(i.until) }

// add takes over labelled policies. Of two with one name, such as keepers, the later counts.
func (i *intent) add(policies []compile.Policy) {
	for _, p := range policies {
		if p.VAP.Labels[v1alpha1.LabelPart] != v1alpha1.PartGuards {
			spareController(p.VAP)
		}
		complete(p)
		for _, b := range p.Bindings {
			i.units[b.Name] = unit{p.VAP, b}
		}
	}
}

// complete fills in the API server's defaults, so that what is read back compares equal, and adds the hashes.
func complete(p compile.Policy) {
	p.VAP.Spec.FailurePolicy = cmp.Or(p.VAP.Spec.FailurePolicy, ptr.To(admissionv1.Fail))
	completeMatch(p.VAP.Spec.MatchConstraints)
	stamp(&p.VAP.ObjectMeta, p.VAP.Spec)
	for _, b := range p.Bindings {
		completeMatch(b.Spec.MatchResources)
		stamp(&b.ObjectMeta, b.Spec)
	}
}

func completeMatch(m *admissionv1.MatchResources) {
	if m == nil {
		return
	}
	m.MatchPolicy = cmp.Or(m.MatchPolicy, ptr.To(admissionv1.Equivalent))
	m.NamespaceSelector = cmp.Or(m.NamespaceSelector, &metav1.LabelSelector{})
	m.ObjectSelector = cmp.Or(m.ObjectSelector, &metav1.LabelSelector{})
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{m.ResourceRules, m.ExcludeResourceRules} {
		for i := range rules {
			rules[i].Scope = cmp.Or(rules[i].Scope, ptr.To(admissionv1.AllScopes))
		}
	}
}

func stamp(object *metav1.ObjectMeta, spec any) {
	metav1.SetMetaDataAnnotation(object, annotationHash, digest.OfJSON([]any{object.Labels, object.Annotations, spec}))
}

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

// spareController keeps a policy on every kind, say, from refusing the controller's own lease and
// records. The controller could otherwise never act on the edit that mends it.
func spareController(p *policy) {
	if overlap(p.Spec.MatchConstraints.ResourceRules, bookkeeping) {
		p.Spec.MatchConditions = slices.Insert(p.Spec.MatchConditions, 0, unlessBookkeeping())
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
