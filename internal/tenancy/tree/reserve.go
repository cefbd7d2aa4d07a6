package tree

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
)

// reservationName is the policy that a refusal names. The bylaws have it as a prefix, followed by a
// colon, which the name of no API object has.
const reservationName = "reserved-names"

// Reservations returns cluster-wide bylaws that keep tenants from naming a subnamespace after a
// namespace for which one of the given bylaws is relaxed. For a Bylaw they hold in its subtree only,
// and not for its owners.
func Reservations(bylaws []compile.Bylaw) []compile.Bylaw {
	var reservations []compile.Bylaw
	for _, bylaw := range bylaws {
		names := relaxedNames(bylaw.Spec)
		if len(names) == 0 {
			continue
		}
		reservation := reserve(strings.ReplaceAll(bylaw.Key(), "/", ":"), names, "the bylaw "+bylaw.Key()+" is relaxed for a namespace of this name")
		if bylaw.Namespace != "" {
			rule := &reservation.Spec.Rules[0]
			reservation.Spec.Match.Subtrees = []string{bylaw.Namespace}
			rule.Require = expr.Print(expr.Template(
				"variables.createsNamespaces || authorizer.group(_0).resource('bylaws').namespace(_1).check('update').allowed()",
				expr.String(v1alpha1.GroupVersion.Group), expr.String(bylaw.Namespace)))
			rule.Message += ", or update that bylaw"
		}
		reservations = append(reservations, reservation)
	}
	return reservations
}

// ReserveAwaited returns the bylaws that keep tenants from taking the names that Forest.Awaited gives.
func ReserveAwaited(names []string) []compile.Bylaw {
	if len(names) == 0 {
		return nil
	}
	return []compile.Bylaw{reserve(":awaited", names, "other namespaces have an ancestor of this name")}
}

func reserve(suffix string, names []string, reason string) compile.Bylaw {
	return compile.Bylaw{
		Name:        reservationName + ":" + suffix,
		Annotations: map[string]string{v1alpha1.AnnotationReportAs: reservationName},
		Spec: v1alpha1.BylawSpec{
			Action: v1alpha1.Enforce,
			Match: v1alpha1.Match{Selector: v1alpha1.Selector{
				Resources:  []string{hnc.GroupVersion.String() + "/" + hnc.ResourceAnchors},
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Names:      names,
			}},
			Variables: []v1alpha1.Variable{{
				Name:       "createsNamespaces",
				Expression: "authorizer.group('').resource('namespaces').check('create').allowed()",
			}},
			Rules: []v1alpha1.Rule{{
				Name:    "subnamespace",
				Require: "variables.createsNamespaces",
				Message: reason + "; choose another name, or ask someone who may create namespaces",
			}},
		},
	}
}

// relaxedNames returns, in order, the namespaces that a bylaw names in order to spare them.
func relaxedNames(spec v1alpha1.BylawSpec) []string {
	relaxing := slices.Clone(spec.Exclude)
	for _, override := range spec.ActionOverrides {
		relaxing = append(relaxing, override.Match)
	}
	for _, exception := range spec.Exceptions {
		relaxing = append(relaxing, exception.Match)
	}
	names := sets.New[string]()
	for _, match := range relaxing {
		for _, selector := range append([]v1alpha1.Selector{match.Selector}, match.AnyOf...) {
			names.Insert(Listed(selector)...)
		}
	}
	for _, selector := range append([]v1alpha1.Selector{spec.Match.Selector}, spec.Match.AnyOf...) {
		names.Insert(selectedNames(selector.NamespaceSelector, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpDoesNotExist)...)
	}
	return takeable(names)
}

// Listed returns, in order, the namespaces that a selector matches by their names, as far as a
// subnamespace can have those.
func Listed(selector v1alpha1.Selector) []string {
	return takeable(sets.New(slices.Concat(selector.Namespaces, selector.Subtrees,
		selectedNames(selector.NamespaceSelector, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpExists))...))
}

func takeable(names sets.Set[string]) []string {
	return slices.DeleteFunc(sets.List(names), func(name string) bool { return expr.IsGlob(name) || slices.Contains(systemNamespaces, name) })
}

// selectedNames returns the namespaces that a selector singles out, by their name label or a tree
// label, with one of the operators.
func selectedNames(selector *metav1.LabelSelector, operators ...metav1.LabelSelectorOperator) []string {
	if selector == nil {
		return nil
	}
	requirements := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		requirements = append(requirements, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	var names []string
	for _, requirement := range requirements {
		if !slices.Contains(operators, requirement.Operator) {
			continue
		}
		if root, ok := strings.CutSuffix(requirement.Key, hnc.LabelTreeSuffix); ok {
			names = append(names, root)
		} else if requirement.Key == corev1.LabelMetadataName {
			names = append(names, requirement.Values...)
		}
	}
	return names
}
