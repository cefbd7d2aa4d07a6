package tree

import (
	"iter"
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

// entitled names the variable of a reservation that is true for those whom it does not bind.
const entitled = "entitled"

// Reservations returns cluster-wide bylaws that keep tenants from escaping one of the given bylaws by
// the name of a subnamespace, or by a move. For a Bylaw they hold in its subtree only, and not for its owners.
func Reservations(bylaws []compile.Bylaw) []compile.Bylaw {
	var reservations []compile.Bylaw
	for _, bylaw := range bylaws {
		names, globs := relaxedNames(bylaw.Spec)
		reservations = slices.Concat(reservations,
			reserveNames(bylaw, names, globs, "the bylaw "+bylaw.Key()+" is relaxed for a namespace of this name"), reserveMoves(bylaw))
	}
	return reservations
}

// ReserveAwaited returns the bylaws that keep tenants from taking the names that Forest.Awaited gives.
func ReserveAwaited(names []string) []compile.Bylaw {
	return reserveNames(compile.Bylaw{Name: ":awaited"}, names, nil, "other namespaces have an ancestor of this name")
}

// reserve returns a bylaw without rules, on a resource of trees. A refusal names it reserved-WHAT.
// Its own name has a colon, which that of no API object has.
func reserve(of compile.Bylaw, what, resource string, operations ...admissionv1.OperationType) compile.Bylaw {
	name := "reserved-" + what
	reservation := compile.Bylaw{
		Name:        name + ":" + strings.ReplaceAll(of.Key(), "/", ":"),
		Annotations: map[string]string{v1alpha1.AnnotationReportAs: name},
		Spec:        v1alpha1.BylawSpec{Action: v1alpha1.Enforce},
	}
	match := &reservation.Spec.Match
	match.Resources, match.Operations = []string{hnc.GroupVersion.String() + "/" + resource}, operations
	may := expr.Template("authorizer.group('').resource('namespaces').check('create').allowed()")
	if of.Namespace != "" {
		match.Subtrees = []string{of.Namespace}
		may = expr.Or(may, expr.Template("authorizer.group(_0).resource('bylaws').namespace(_1).check('update').allowed()",
			expr.String(v1alpha1.GroupVersion.Group), expr.String(of.Namespace)))
	}
	reservation.Spec.Variables = []v1alpha1.Variable{{Name: entitled, Expression: expr.Print(may)}}
	return reservation
}

func askEntitled(of compile.Bylaw) string {
	if of.Namespace != "" {
		return "ask someone who may create namespaces, or update that bylaw"
	}
	return "ask someone who may create namespaces"
}

func reserveNames(of compile.Bylaw, names, globs []string, reason string) []compile.Bylaw {
	if len(names)+len(globs) == 0 {
		return nil
	}
	reservation := reserve(of, "names", hnc.ResourceAnchors, admissionv1.Create)
	rule := v1alpha1.Rule{Name: "subnamespace", Require: "variables." + entitled, Message: reason + "; choose another name, or " + askEntitled(of)}
	reservation.Spec.Match.Names = slices.Concat(names, globs)
	if len(globs) > 0 {
		// A name brings nothing by a glob that its parent fits too.
		patterns := make([]string, len(globs))
		for i, glob := range globs {
			patterns[i] = expr.GlobRegexp(glob)
		}
		rule.When = expr.Print(expr.Or(expr.OneOf(expr.Template("object.metadata.name"), names...), expr.Template(
			"_0.exists(glob, object.metadata.name.matches(glob) && !request.namespace.matches(glob))", expr.Strings(patterns...))))
	}
	reservation.Spec.Rules = []v1alpha1.Rule{rule}
	return []compile.Bylaw{reservation}
}

// selectors yields each selector of a bylaw, and whether it relaxes the rules for what it selects.
// An override may do either, depending on those before it, unless it has the strictest action.
func selectors(spec v1alpha1.BylawSpec) iter.Seq2[v1alpha1.Selector, bool] {
	tightening, relaxing := []v1alpha1.Match{spec.Match}, slices.Clone(spec.Exclude)
	for _, override := range spec.ActionOverrides {
		if override.Action != v1alpha1.Enforce {
			relaxing = append(relaxing, override.Match)
		}
		if override.Action != v1alpha1.Audit && spec.Action != v1alpha1.Enforce {
			tightening = append(tightening, override.Match)
		}
	}
	for _, exception := range spec.Exceptions {
		relaxing = append(relaxing, exception.Match)
	}
	return func(yield func(v1alpha1.Selector, bool) bool) {
		for i, match := range slices.Concat(tightening, relaxing) {
			for _, selector := range append([]v1alpha1.Selector{match.Selector}, match.AnyOf...) {
				if !yield(selector, i >= len(tightening)) {
					return
				}
			}
		}
	}
}

// relaxedNames returns, in order, the names and the globs by which a subnamespace would be exempt from a bylaw.
func relaxedNames(spec v1alpha1.BylawSpec) (names, globs []string) {
	exact, patterns := sets.New[string](), sets.New[string]()
	for selector, relaxes := range selectors(spec) {
		if !relaxes {
			names, roots := singledOut(selector.NamespaceSelector, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpDoesNotExist)
			exact.Insert(names...).Insert(roots...)
			continue
		}
		exact.Insert(Listed(selector)...)
		for _, name := range selector.Namespaces {
			if selector.GlobsMatchSubnamespaces && expr.IsGlob(name) {
				patterns.Insert(name)
			}
		}
	}
	return takeable(exact), sets.List(patterns)
}

// Listed returns, in order, the namespaces that a selector matches by their names, as far as a
// subnamespace can have those.
func Listed(selector v1alpha1.Selector) []string {
	names, roots := singledOut(selector.NamespaceSelector, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpExists)
	return takeable(sets.New(slices.Concat(selector.Namespaces, selector.Subtrees, names, roots)...))
}

func takeable(names sets.Set[string]) []string {
	return slices.DeleteFunc(sets.List(names), func(name string) bool { return expr.IsGlob(name) || slices.Contains(systemNamespaces, name) })
}

// singledOut returns the namespaces that a selector tests for with one of the operators: by their name
// label, and as the roots of subtrees.
func singledOut(selector *metav1.LabelSelector, operators ...metav1.LabelSelectorOperator) (names, roots []string) {
	if selector == nil {
		return nil, nil
	}
	requirements := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		requirements = append(requirements, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	for _, requirement := range requirements {
		if !slices.Contains(operators, requirement.Operator) {
			continue
		}
		if root, ok := strings.CutSuffix(requirement.Key, hnc.LabelTreeSuffix); ok {
			roots = append(roots, root)
		} else if requirement.Key == corev1.LabelMetadataName {
			names = append(names, requirement.Values...)
		}
	}
	return names, roots
}
