package validating

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// constraints returns the requests that the group's policy is for.
func (g writer) constraints() *admissionv1.MatchResources {
	match := &admissionv1.MatchResources{ResourceRules: g.resourceRules(g.Targets), ExcludeResourceRules: g.resourceRules(g.busyAndUnconcerned())}
	if bounds := g.Namespaces(); len(bounds) > 0 {
		match.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: bounds}
	}
	return match
}

// busyKinds are written all the time in every cluster.
var busyKinds = []string{"ConfigMap", "Endpoints", "EndpointSlice", "Event", "Lease", "Node", "Pod", "ReplicaSet", "Secret", "SubjectAccessReview", "TokenReview"}

// busyAndUnconcerned returns the resources that a policy for unknown kinds can leave out. Such a policy is bound to
// every resource, and the API server converts an object four times for each policy that it meets.
func (g writer) busyAndUnconcerned() (targets []policy.Target) {
	if slices.ContainsFunc(g.Units, func(u *lower.Unit) bool { return u.UnknownKind == "" || slices.Contains(busyKinds, u.UnknownKind) }) {
		return nil
	}
	for _, kind := range schema.BuiltIn().Kinds() {
		target := policy.Target{Group: kind.Group, Version: policy.Wildcard, Resource: kind.Resource}
		if slices.Contains(busyKinds, kind.Kind) && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}

func (g writer) resourceRules(targets []policy.Target) []admissionv1.NamedRuleWithOperations {
	var rules []admissionv1.NamedRuleWithOperations
	for _, t := range targets {
		// The API server wants a wildcard resource in a rule of its own.
		i := slices.IndexFunc(rules, func(r admissionv1.NamedRuleWithOperations) bool {
			return r.APIGroups[0] == t.Group && r.APIVersions[0] == t.Version && !strings.Contains(r.Resources[0]+t.Path(), policy.Wildcard)
		})
		if i < 0 {
			rule := admissionv1.Rule{APIGroups: []string{t.Group}, APIVersions: []string{t.Version}}
			if g.Owner != "" {
				rule.Scope = ptr.To(admissionv1.NamespacedScope)
			}
			i = len(rules)
			rules = append(rules, admissionv1.NamedRuleWithOperations{
				RuleWithOperations: admissionv1.RuleWithOperations{Operations: g.Operations(), Rule: rule},
			})
		}
		rules[i].Resources = append(rules[i].Resources, t.Path())
	}
	return rules
}
