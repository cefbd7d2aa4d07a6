package validating

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Options says how to name and bind policies. The fields are those of compile.Options.
type Options struct {
	Prefix        string
	NameBySources bool
	InTree        sets.Set[string]
}

// Assemble names the written policies and binds them. Tenants whose policies are equal share one.
func Assemble(groups []fuse.Group, policies []*Written, options Options) []admission.Policy {
	var output []admission.Policy
	for _, kind := range []string{policy.KindConfigMap, policy.KindSecret} {
		if slices.ContainsFunc(groups, func(g fuse.Group) bool { return g.Reference.Kind == kind }) {
			output = append(output, Keeper(kind))
		}
	}
	index := map[string]int{}
	for i, group := range groups {
		g := writer{group}
		slot := g.slot(options)
		name, owner := slot, ""
		if g.Owner != "" {
			name, owner = objectName(options.Prefix, []string{"tenant", g.title()}, Content(g.Group)), policy.Wildcard
		}
		if _, shared := index[name]; !shared {
			vap := newVAP(g.metadata(name, owner), *policies[i].spec.DeepCopy())
			index[name], output = len(output), append(output, admission.Policy{VAP: vap, Sources: policies[i].sources, Trees: policies[i].trees})
		}
		output[index[name]].Bindings = append(output[index[name]].Bindings, g.bindings(slot, name, options.InTree.Has(g.Owner))...)
	}
	return output
}

// slot names a group by its place, so that the name outlasts edits of its rules.
func (g writer) slot(options Options) string {
	identity := []any{g.Owner, g.Action, g.Alone, spellReference(g.Reference), spellTarget(g.Targets[0]), g.Part}
	if options.NameBySources {
		// With no controller, a policy that lost a resource in place would leave it unjudged until another was applied.
		identity = append(identity, g.bylaws(g.Owner))
		for _, target := range g.Targets[1:] {
			identity = append(identity, target.String())
		}
	}
	words := []string{g.Owner, g.Alone, g.title()}
	if g.Inherited {
		identity, words = append(identity, g.Inherited), append(words, "subnamespaces")
	}
	return objectName(options.Prefix, words, digest.OfValues(identity...))
}

func (g writer) title() string {
	return string(g.Action) + "-" + strings.ReplaceAll(g.Targets[0].Path(), policy.Wildcard, "all")
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func objectName(prefix string, words []string, hash string) string {
	const longestText, hashLength = 120, 12
	text := notInName.ReplaceAllString(strings.ToLower(cmp.Or(prefix, "bylaw")+"-"+strings.Join(words, "-")), "-")
	return strings.Trim(text[:min(len(text), longestText)], "-") + "-" + hash[:hashLength]
}

// bylaws returns the keys of the group's bylaws, as if they were in the given namespace.
func (g writer) bylaws(owner string) string {
	keys := map[string]bool{}
	for _, u := range g.Units {
		keys[policy.Bylaw{Namespace: owner, Name: u.Source.Bylaw}.Key()] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(keys)), ",")
}

func (g writer) metadata(name, owner string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelAction: string(g.Action)},
		Annotations: map[string]string{v1alpha1.AnnotationSources: g.bylaws(owner)},
	}
}

var validationActions = map[v1alpha1.Action]admissionv1.ValidationAction{
	v1alpha1.Enforce: admissionv1.Deny,
	v1alpha1.Warn:    admissionv1.Warn,
	v1alpha1.Audit:   admissionv1.Audit,
}

// bindings returns the bindings of a group. They, and no CEL, confine a tenant's rules.
func (g writer) bindings(name, policy string, inTree bool) []*admissionv1.ValidatingAdmissionPolicyBinding {
	bind := func(name string, confine *admissionv1.MatchResources) *admissionv1.ValidatingAdmissionPolicyBinding {
		binding := newBinding(g.metadata(name, g.Owner), policy, validationActions[g.Action])
		binding.Spec.MatchResources, binding.Spec.ParamRef = confine, g.paramRef()
		if g.Owner != "" {
			binding.Labels[admission.LabelOwner] = g.Owner
		}
		return binding
	}
	selector := func(requirements ...metav1.LabelSelectorRequirement) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: requirements}
	}
	subtree := metav1.LabelSelectorRequirement{Key: hnc.TreeLabel(g.Owner), Operator: metav1.LabelSelectorOpExists}
	switch {
	case g.AttachedBy != "":
		attached := selector(metav1.LabelSelectorRequirement{Key: g.AttachedBy, Operator: metav1.LabelSelectorOpExists})
		return []*admissionv1.ValidatingAdmissionPolicyBinding{bind(name, &admissionv1.MatchResources{ObjectSelector: attached})}
	case g.Owner == "":
		return []*admissionv1.ValidatingAdmissionPolicyBinding{bind(name, nil)}
	case inTree:
		return []*admissionv1.ValidatingAdmissionPolicyBinding{bind(name+"-subtree", &admissionv1.MatchResources{NamespaceSelector: selector(subtree)})}
	}
	// A selector has no "or", and a namespace has its own tree label only while the controller keeps trees.
	own := selector(lower.Named(metav1.LabelSelectorOpIn, g.Owner))
	below := selector(subtree, lower.Named(metav1.LabelSelectorOpNotIn, g.Owner))
	return []*admissionv1.ValidatingAdmissionPolicyBinding{
		bind(name, &admissionv1.MatchResources{NamespaceSelector: own}),
		bind(name+"-descendants", &admissionv1.MatchResources{NamespaceSelector: below}),
	}
}

func (g writer) paramRef() *admissionv1.ParamRef {
	if g.Reference.Kind == "" {
		return nil
	}
	notFound := admissionv1.DenyAction
	if g.FailOpen {
		notFound = admissionv1.AllowAction
	}
	return &admissionv1.ParamRef{Namespace: g.Reference.Namespace, Name: g.Reference.Name, ParameterNotFoundAction: ptr.To(notFound)}
}

// Keeper returns a policy that matches nothing and has ConfigMap or Secret as its paramKind.
//
// Once no bound policy has a kind as its paramKind, even for a moment, an API server can keep
// stale parameters of that kind until it restarts. A keeper prevents that, so it should never be
// deleted, and lacks the label by which generated objects are pruned.
func Keeper(kind string) admission.Policy {
	metadata := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: "bylaw-keeper-" + strings.ToLower(kind), Labels: map[string]string{admission.LabelKeeper: kind}}
	}
	nothing := writer{fuse.Group{
		Targets: []policy.Target{{Group: "keeper.bylaw.dev", Version: "v1", Resource: "nothing"}},
		Units:   []*lower.Unit{{Operations: policy.AllOperations[:1]}},
	}}
	vap := newVAP(metadata(), admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind:        &admissionv1.ParamKind{APIVersion: "v1", Kind: kind},
		FailurePolicy:    ptr.To(admissionv1.Ignore),
		MatchConstraints: nothing.constraints(),
		Validations:      []admissionv1.Validation{{Expression: "true"}},
	})
	return admission.Policy{VAP: vap, Bindings: []*admissionv1.ValidatingAdmissionPolicyBinding{newBinding(metadata(), vap.Name, admissionv1.Audit)}}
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

// spelling is how a value enters the digest in a name. Clusters hold objects under those names,
// so a spelling never changes, whatever becomes of the value's type.
type spelling string

func (s spelling) GoString() string { return string(s) }

func spellTarget(t policy.Target) spelling {
	return spelling(fmt.Sprintf("compile.Target{Group:%q, Version:%q, Resource:%q, Subresource:%q, Kind:%q}", t.Group, t.Version, t.Resource, t.Subresource, t.Kind))
}

func spellReference(r policy.Reference) spelling {
	return spelling(fmt.Sprintf("compile.reference{Kind:%q, Namespace:%q, Name:%q}", r.Kind, r.Namespace, r.Name))
}
