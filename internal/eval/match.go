package eval

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// route is all that resource rules read of a request, but its name.
type route struct {
	kind        schema.Kind
	subResource string
	operation   admission.Operation
	namespaced  bool
}

// candidate is a policy whose resource rules cover a route.
type candidate struct {
	*policy
	// equivalents are the other versions of the route's resource.
	equivalents []schema.Kind
}

func (e *Evaluator) candidates(in *input) []candidate {
	key := route{in.Kind, in.SubResource, in.attributes.GetOperation(), in.attributes.GetNamespace() != ""}
	if found, ok := e.routes.Load(key); ok {
		return found.([]candidate)
	}
	var found []candidate
	if !in.Kind.Exempt() {
		equivalents := Equivalents(e.context.Catalog, in.Kind)
		anyName := func([]string) bool { return true }
		for _, p := range e.policies {
			if _, ok := p.constraints.covers(p.constraints.rules, in, equivalents, anyName); ok && len(p.bindings) > 0 {
				found = append(found, candidate{p, equivalents})
			}
		}
	}
	e.routes.Store(key, found)
	return found
}

// Equivalents returns the other kinds under which the API server serves the objects of a kind.
func Equivalents(catalog *schema.Catalog, kind schema.Kind) []schema.Kind {
	var others []schema.Kind
	for _, other := range catalog.Kinds() {
		// Events are the one resource that two groups share.
		sameStore := other.Group == kind.Group || other.BuiltIn && kind.BuiltIn && kind.Resource == "events"
		if sameStore && other.Resource == kind.Resource && other.GroupVersionKind != kind.GroupVersionKind {
			others = append(others, other)
		}
	}
	return others
}

// resources is a MatchResources with its defaults applied and its selectors parsed.
type resources struct {
	rules, excluded     []admissionv1.NamedRuleWithOperations
	exact               bool
	namespaces, objects labels.Selector
	// readsLabels tells whether the namespace selector needs more than a namespace's name.
	readsLabels bool
}

func newResources(match *admissionv1.MatchResources) resources {
	match = cmp.Or(match, &admissionv1.MatchResources{})
	r := resources{
		rules: match.ResourceRules, excluded: match.ExcludeResourceRules,
		exact:      match.MatchPolicy != nil && *match.MatchPolicy == admissionv1.Exact,
		namespaces: parseSelector(match.NamespaceSelector), objects: parseSelector(match.ObjectSelector),
	}
	requirements, _ := r.namespaces.Requirements()
	r.readsLabels = slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName })
	return r
}

// parseSelector takes no selector to select everything. One that does not parse selects nothing;
// the API server stores none such, and Validate reports it.
func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// match reports whether a request is selected, and in which version of its resource.
func (r resources) match(in *input, equivalents []schema.Kind) (schema.Kind, bool) {
	named := func(names []string) bool { return len(names) == 0 || slices.Contains(names, in.attributes.GetName()) }
	if _, excluded := r.covers(r.excluded, in, equivalents, named); excluded {
		return schema.Kind{}, false
	}
	kind, covered := in.Kind, true
	if len(r.rules) > 0 {
		kind, covered = r.covers(r.rules, in, equivalents, named)
	}
	return kind, covered && r.selectsObject(in) && r.selectsNamespace(in)
}

// covers looks for a rule that names the request's resource, and failing that an equivalent one.
func (r resources) covers(list []admissionv1.NamedRuleWithOperations, in *input, equivalents []schema.Kind, named func([]string) bool) (schema.Kind, bool) {
	matches := func(rule admissionv1.NamedRuleWithOperations, attributes admission.Attributes) bool {
		return (&rules.Matcher{Rule: rule.RuleWithOperations, Attr: attributes}).Matches() && named(rule.ResourceNames)
	}
	for _, rule := range list {
		if matches(rule, in.attributes) {
			return in.Kind, true
		}
	}
	if r.exact {
		return schema.Kind{}, false
	}
	for _, rule := range list {
		for _, kind := range equivalents {
			if matches(rule, redirected{in.attributes, resourceOf(kind)}) {
				return kind, true
			}
		}
	}
	return schema.Kind{}, false
}

// redirected is a request as if it were sent to another resource.
type redirected struct {
	admission.Attributes
	resource runtimeschema.GroupVersionResource
}

func (r redirected) GetResource() runtimeschema.GroupVersionResource { return r.resource }

func (r resources) selectsObject(in *input) bool {
	selects := func(object *unstructured.Unstructured) bool {
		return object != nil && r.objects.Matches(labels.Set(object.GetLabels()))
	}
	return r.objects.Empty() || selects(in.Object) || selects(in.OldObject)
}

func (r resources) selectsNamespace(in *input) bool {
	name := in.attributes.GetNamespace()
	if r.namespaces.Empty() || name == "" && in.Kind.Resource != "namespaces" {
		return true
	}
	set, known := in.namespaceLabels()
	if !known && r.readsLabels {
		in.assume(AssumedNamespace, name)
	}
	return r.namespaces.Matches(set)
}
