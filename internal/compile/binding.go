package compile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// assemble names the written policies and binds them. Tenants whose policies are equal share one.
func assemble(groups []group, policies []*written, options Options) []Policy {
	var output []Policy
	for _, kind := range []string{kindConfigMap, kindSecret} {
		if slices.ContainsFunc(groups, func(g group) bool { return g.reference.Kind == kind }) {
			output = append(output, Keeper(kind))
		}
	}
	index := map[string]int{}
	for i, g := range groups {
		slot := g.slot(options)
		name, owner := slot, ""
		if g.owner != "" {
			name, owner = objectName(options.Prefix, []string{"tenant", g.title()}, g.content()), wildcard
		}
		if _, shared := index[name]; !shared {
			vap := newVAP(g.metadata(name, owner), *policies[i].spec.DeepCopy())
			index[name], output = len(output), append(output, Policy{VAP: vap, Sources: policies[i].sources, Trees: policies[i].trees})
		}
		output[index[name]].Bindings = append(output[index[name]].Bindings, g.bindings(slot, name, options.InTree.Has(g.owner))...)
	}
	return output
}

// slot names a group by its place, so that the name outlasts edits of its rules.
func (g group) slot(options Options) string {
	identity := []any{g.owner, g.action, g.alone, g.reference, g.targets[0], g.part}
	if options.NameBySources {
		identity = append(identity, g.bylaws(g.owner))
	}
	return objectName(options.Prefix, []string{g.owner, g.alone, g.title()}, digestOf(identity...))
}

func (g group) title() string {
	return string(g.action) + "-" + strings.ReplaceAll(g.targets[0].path(), wildcard, "all")
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func objectName(prefix string, words []string, hash string) string {
	const longestText, hashLength = 120, 12
	text := notInName.ReplaceAllString(strings.ToLower(cmp.Or(prefix, "bylaw")+"-"+strings.Join(words, "-")), "-")
	return strings.Trim(text[:min(len(text), longestText)], "-") + "-" + hash[:hashLength]
}

// bylaws returns the keys of the group's bylaws, as if they were in the given namespace.
func (g group) bylaws(owner string) string {
	keys := map[string]bool{}
	for _, u := range g.units {
		keys[Bylaw{Namespace: owner, Name: u.source.Bylaw}.Key()] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(keys)), ",")
}

func (g group) metadata(name, owner string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelAction: string(g.action)},
		Annotations: map[string]string{v1alpha1.AnnotationSources: g.bylaws(owner)},
	}
}

var validationActions = map[v1alpha1.Action]admissionv1.ValidationAction{
	v1alpha1.Enforce: admissionv1.Deny,
	v1alpha1.Warn:    admissionv1.Warn,
	v1alpha1.Audit:   admissionv1.Audit,
}

// bindings returns the bindings of a group. They, and no CEL, confine a tenant's rules.
func (g group) bindings(name, policy string, inTree bool) []*admissionv1.ValidatingAdmissionPolicyBinding {
	bind := func(name string, confine *admissionv1.MatchResources) *admissionv1.ValidatingAdmissionPolicyBinding {
		binding := newBinding(g.metadata(name, g.owner), policy, validationActions[g.action])
		binding.Spec.MatchResources, binding.Spec.ParamRef = confine, g.paramRef()
		if g.owner != "" {
			binding.Labels[LabelOwner] = g.owner
		}
		return binding
	}
	selector := func(requirements ...requirement) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: requirements}
	}
	subtree := requirement{Key: hnc.TreeLabel(g.owner), Operator: metav1.LabelSelectorOpExists}
	switch {
	case g.attachedBy != "":
		attached := selector(requirement{Key: g.attachedBy, Operator: metav1.LabelSelectorOpExists})
		return []*admissionv1.ValidatingAdmissionPolicyBinding{bind(name, &admissionv1.MatchResources{ObjectSelector: attached})}
	case g.owner == "":
		return []*admissionv1.ValidatingAdmissionPolicyBinding{bind(name, nil)}
	case inTree:
		return []*admissionv1.ValidatingAdmissionPolicyBinding{bind(name+"-subtree", &admissionv1.MatchResources{NamespaceSelector: selector(subtree)})}
	}
	// A selector has no "or", and a namespace has its own tree label only while the controller keeps trees.
	own := selector(named(metav1.LabelSelectorOpIn, g.owner))
	below := selector(subtree, named(metav1.LabelSelectorOpNotIn, g.owner))
	return []*admissionv1.ValidatingAdmissionPolicyBinding{
		bind(name, &admissionv1.MatchResources{NamespaceSelector: own}),
		bind(name+"-descendants", &admissionv1.MatchResources{NamespaceSelector: below}),
	}
}

func (g group) paramRef() *admissionv1.ParamRef {
	if g.reference.Kind == "" {
		return nil
	}
	notFound := admissionv1.DenyAction
	if g.failOpen {
		notFound = admissionv1.AllowAction
	}
	return &admissionv1.ParamRef{Namespace: g.reference.Namespace, Name: g.reference.Name, ParameterNotFoundAction: ptr.To(notFound)}
}

// Keeper returns a policy that matches nothing and has ConfigMap or Secret as its paramKind.
//
// Once no bound policy has a kind as its paramKind, even for a moment, an API server can keep
// stale parameters of that kind until it restarts. A keeper prevents that, so it should never be
// deleted, and lacks the label by which generated objects are pruned.
func Keeper(kind string) Policy {
	metadata := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: "bylaw-keeper-" + strings.ToLower(kind), Labels: map[string]string{LabelKeeper: kind}}
	}
	nothing := group{
		targets: []Target{{Group: "keeper.bylaw.dev", Version: "v1", Resource: "nothing"}},
		units:   []*unit{{operations: allOperations[:1]}},
	}
	vap := newVAP(metadata(), admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind:        &admissionv1.ParamKind{APIVersion: "v1", Kind: kind},
		FailurePolicy:    ptr.To(admissionv1.Ignore),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: nothing.resourceRules()},
		Validations:      []admissionv1.Validation{{Expression: "true"}},
	})
	return Policy{VAP: vap, Bindings: []*admissionv1.ValidatingAdmissionPolicyBinding{newBinding(metadata(), vap.Name, admissionv1.Audit)}}
}

func newVAP(metadata metav1.ObjectMeta, spec admissionv1.ValidatingAdmissionPolicySpec) *admissionv1.ValidatingAdmissionPolicy {
	return &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "ValidatingAdmissionPolicy"},
		ObjectMeta: metadata,
		Spec:       spec,
	}
}

func newBinding(metadata metav1.ObjectMeta, policy string, action admissionv1.ValidationAction) *admissionv1.ValidatingAdmissionPolicyBinding {
	return &admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "ValidatingAdmissionPolicyBinding"},
		ObjectMeta: metadata,
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy, ValidationActions: []admissionv1.ValidationAction{action}},
	}
}
