package compile

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// The tests of a match are CEL, so that rules with different matches can share a policy. Those
// on the namespace that all of its rules have in common become the policy's selector as well.
// Outside it nothing is evaluated, so not even a missing parameter can refuse a request there.

type requirement = metav1.LabelSelectorRequirement

func named(operator metav1.LabelSelectorOperator, names ...string) requirement {
	return requirement{Key: corev1.LabelMetadataName, Operator: operator, Values: names}
}

// namespaceBounds returns requirements that every namespace meets in which the bylaw applies.
func (s *side) namespaceBounds() []requirement {
	if len(s.view.kinds) == 0 || !s.view.kinds[0].Namespaced {
		return nil
	}
	var bounds []requirement
	if selector := s.match.NamespaceSelector; selector != nil {
		for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
			bounds = append(bounds, requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
		}
		bounds = append(bounds, selector.MatchExpressions...)
	}
	if names := s.match.Namespaces; len(names) > 0 && !slices.ContainsFunc(names, notAName) {
		bounds = append(bounds, named(metav1.LabelSelectorOpIn, names...))
	}
	for _, exclude := range s.Spec.Exclude {
		byNameAlone := v1alpha1.Selector{Namespaces: exclude.Namespaces, GlobsMatchSubnamespaces: exclude.GlobsMatchSubnamespaces}
		if reflect.DeepEqual(exclude, v1alpha1.Match{Selector: byNameAlone}) {
			for _, name := range slices.DeleteFunc(slices.Clone(exclude.Namespaces), notAName) {
				bounds = append(bounds, named(metav1.LabelSelectorOpNotIn, name))
			}
		}
	}
	return bounds
}

func notAName(pattern string) bool {
	return len(validation.IsDNS1123Label(pattern)) > 0
}

// namespaceSelector returns the bounds that all units have, or nil.
func (g group) namespaceSelector() *metav1.LabelSelector {
	common := slices.Clone(g.units[0].namespaces)
	for _, u := range g.units {
		common = slices.DeleteFunc(common, func(bound requirement) bool {
			return !slices.ContainsFunc(u.namespaces, func(other requirement) bool { return reflect.DeepEqual(bound, other) })
		})
	}
	if len(common) == 0 {
		return nil
	}
	return &metav1.LabelSelector{MatchExpressions: common}
}
