package convert

import (
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// WrittenOperations lists what an admission rule may have among its operations.
var WrittenOperations = append(slices.Clip(policy.AllOperations), admissionv1.OperationAll)

// CheckMatch returns what is wrong with the MatchResources at a source. It warns of each rule that matches nothing.
func (r *Result) CheckMatch(at Source, match admissionv1.MatchResources) diag.List {
	var faults diag.List
	check := func(at Source, rules []admissionv1.NamedRuleWithOperations) {
		for i, rule := range rules {
			if len(expand(rules[i:i+1])) == 0 {
				r.Report(at.Index(i).Diagnostic(diag.Warning, "empty-rule", "the rule matches no request",
					`it needs operations, apiGroups ("" for the core group), apiVersions, and resources as plurals in lower case`))
			}
			for j, operation := range rule.Operations {
				faults = append(faults, OneOf(at.Index(i).Key("operations").Index(j), operation, WrittenOperations...)...)
			}
			if rule.Scope != nil {
				faults = append(faults, OneOf(at.Index(i).Key("scope"), *rule.Scope,
					admissionv1.NamespacedScope, admissionv1.ClusterScope, admissionv1.AllScopes)...)
			}
		}
	}
	check(at.Key("resourceRules"), match.ResourceRules)
	check(at.Key("excludeResourceRules"), match.ExcludeResourceRules)
	if match.MatchPolicy != nil {
		faults = append(faults, OneOf(at.Key("matchPolicy"), *match.MatchPolicy, admissionv1.Exact, admissionv1.Equivalent)...)
	}
	return slices.Concat(faults,
		CheckSelector(at.Key("namespaceSelector"), match.NamespaceSelector), CheckSelector(at.Key("objectSelector"), match.ObjectSelector))
}

// CheckSelector returns what is wrong with the label selector at a source.
func CheckSelector(at Source, selector *metav1.LabelSelector) diag.List {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		return diag.List{at.Diagnostic(diag.Error, "invalid-match", err.Error(), "")}
	}
	return nil
}

// Match makes the bylaw judge the requests that all the layers select, such as those of a policy
// and its binding. A layer without resource rules selects every resource. It returns false if no
// request is left.
func (d *Draft) Match(at Source, catalog *schema.Catalog, layers ...admissionv1.MatchResources) bool {
	rules := []resourceRule{{group: wildcard, version: wildcard, resource: wildcard, subresource: wildcard, operations: policy.AllOperations}}
	exact := false
	for _, layer := range layers {
		layerIsExact := layer.MatchPolicy != nil && *layer.MatchPolicy == admissionv1.Exact
		if len(layer.ResourceRules) > 0 {
			rules, exact = intersect(rules, expand(layer.ResourceRules)), exact || layerIsExact
		}
		for _, s := range d.selectors(expand(layer.ExcludeResourceRules), catalog, layerIsExact) {
			if len(s.Operations) == len(policy.AllOperations) {
				s.Operations = nil
			}
			d.Spec.Exclude = append(d.Spec.Exclude, v1alpha1.Match{Selector: s})
		}
	}
	alternatives := d.selectors(rules, catalog, exact)
	d.Spec.Match = AnyOf(alternatives)
	for _, layer := range layers {
		Narrow(&d.Spec.Match, layer.NamespaceSelector, layer.ObjectSelector)
	}
	d.Origins.Add(fieldpath.Of("spec", "match"), at)
	return len(alternatives) > 0
}

// AnyOf returns the main match for alternatives that each list their operations.
func AnyOf(alternatives []v1alpha1.Selector) v1alpha1.Match {
	match := v1alpha1.Match{AnyOf: slices.Clone(alternatives)}
	for _, s := range alternatives {
		match.Operations = policy.Operations(append(match.Operations, s.Operations...))
	}
	for i, s := range alternatives {
		if slices.Equal(s.Operations, match.Operations) {
			match.AnyOf[i].Operations = nil
		}
	}
	if len(alternatives) == 1 {
		match = v1alpha1.Match{Selector: alternatives[0]}
	}
	if slices.Equal(match.Operations, policy.AllOperations[:2]) {
		match.Operations = nil
	}
	return match
}

// InNamespaces returns a match by which another engine disables a policy. Its globs keep their meaning.
func InNamespaces(patterns []string) v1alpha1.Match {
	return v1alpha1.Match{Selector: v1alpha1.Selector{Namespaces: patterns, GlobsMatchSubnamespaces: slices.ContainsFunc(patterns, expr.IsGlob)}}
}

// Where returns the match for the requests of which some CEL is true.
func Where(test string) v1alpha1.Match {
	return v1alpha1.Match{Selector: v1alpha1.Selector{Conditions: []v1alpha1.Condition{{Expression: test}}}}
}

// Conditions returns a webhook's match conditions as those of a bylaw.
func Conditions(written []admissionv1.MatchCondition) (conditions []v1alpha1.Condition) {
	for _, c := range written {
		conditions = append(conditions, v1alpha1.Condition(c))
	}
	return conditions
}

// Selects reports whether a label selector leaves anything out.
func Selects(selector *metav1.LabelSelector) bool {
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
}

// Narrow makes a match also demand two label selectors, which may be nil, and some conditions.
// It changes nothing that the match shares with another.
func Narrow(match *v1alpha1.Match, namespaces, objects *metav1.LabelSelector, conditions ...v1alpha1.Condition) {
	match.NamespaceSelector = bothLabels(match.NamespaceSelector, namespaces)
	match.ObjectSelector = bothLabels(match.ObjectSelector, objects)
	match.Conditions = slices.Concat(match.Conditions, conditions)
}

// bothLabels returns the selector of the labels that both select. It is nil for all labels.
func bothLabels(a, b *metav1.LabelSelector) *metav1.LabelSelector {
	if !Selects(b) {
		return a
	}
	if a == nil {
		return b
	}
	both := a.DeepCopy()
	for _, key := range slices.Sorted(maps.Keys(b.MatchLabels)) {
		both.MatchExpressions = append(both.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{b.MatchLabels[key]}})
	}
	both.MatchExpressions = append(both.MatchExpressions, b.MatchExpressions...)
	return both
}
