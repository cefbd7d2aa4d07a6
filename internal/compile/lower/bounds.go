package lower

import (
	"maps"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/operators"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// The tests of a match are CEL, so that rules with different matches can share a policy. Those
// on the namespace that all of its rules have in common become the policy's selector as well.
// Outside it nothing is evaluated, so not even a missing parameter can refuse a request there.

// The bounds on a list of namespaces. More than mostNames would not fit in one expression, nor
// in a selector beside it within what `kubectl apply` can record of a policy.
const (
	fewNames  = 32
	mostNames = 1000
)

// Requirement is a demand on one label.
type Requirement = metav1.LabelSelectorRequirement

// Named returns a requirement on the name of a namespace.
func Named(operator metav1.LabelSelectorOperator, names ...string) Requirement {
	return Requirement{Key: corev1.LabelMetadataName, Operator: operator, Values: names}
}

// testedLabels returns the labels without which the CEL of the match is false, as in has(namespaceObject.?metadata.?labels.frozen).
func (b *ObjectBuilder) testedLabels() (bounds []Requirement) {
	for _, term := range expr.Terms(operators.LogicalAnd, expr.And(b.Match.Tests...)) {
		c := expr.AsChain(term)
		if c.Test && expr.IsIdent(c.Root, policy.NameNamespace) && len(c.Steps) == 3 && c.IsOptional(1) &&
			c.Steps[0].Key == "metadata" && c.Steps[1].Key == "labels" && len(validation.IsQualifiedName(c.Steps[2].Key)) == 0 {
			bounds = append(bounds, Requirement{Key: c.Steps[2].Key, Operator: metav1.LabelSelectorOpExists})
		}
	}
	return bounds
}

// NamespaceBounds returns requirements that every namespace meets in which the bylaw applies.
func (b *ObjectBuilder) NamespaceBounds() []Requirement {
	var bounds []Requirement
	if b.Reference.Kind != "" && (controlPlane{b.Policy, b.view}).sparesBylawSystem() {
		// The controller has to be able to start in order to replace a parameter.
		bounds = append(bounds, Named(metav1.LabelSelectorOpNotIn, v1alpha1.SystemNamespace))
	}
	bounds = append(bounds, b.testedLabels()...)
	if len(b.view.Kinds) == 0 || !b.view.Kinds[0].Namespaced {
		return bounds
	}
	if selector := b.Match.NamespaceSelector; selector != nil {
		for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
			bounds = append(bounds, Requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
		}
		bounds = append(bounds, selector.MatchExpressions...)
	}
	if names := b.Match.Namespaces; len(names) > 0 && len(names) <= mostNames && !slices.ContainsFunc(names, policy.NotANamespace) {
		bounds = append(bounds, Named(metav1.LabelSelectorOpIn, names...))
	}
	var excluded []string
	for _, exclude := range b.Spec.Exclude {
		byNameAlone := v1alpha1.Selector{Namespaces: exclude.Namespaces, GlobsMatchSubnamespaces: exclude.GlobsMatchSubnamespaces}
		if reflect.DeepEqual(exclude, v1alpha1.Match{Selector: byNameAlone}) {
			excluded = append(excluded, slices.DeleteFunc(slices.Clone(exclude.Namespaces), policy.NotANamespace)...)
		}
	}
	switch {
	case len(excluded) <= fewNames:
		// One for each, so that bylaws which exclude different namespaces still have some in common.
		for _, name := range excluded {
			bounds = append(bounds, Named(metav1.LabelSelectorOpNotIn, name))
		}
	case len(excluded) <= mostNames:
		bounds = append(bounds, Named(metav1.LabelSelectorOpNotIn, excluded...))
	}
	if b.inherits {
		return inheritedBounds(bounds)
	}
	return bounds
}
