package compile

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// match is a parsed v1alpha1.Match.
type match struct {
	selector
	anyOf []selector
}

// selector is a parsed v1alpha1.Selector.
type selector struct {
	v1alpha1.Selector
	at fieldpath.Path
	// relaxes is true where matching lifts or softens a rule.
	relaxes         bool
	kinds           []Target
	namespaceLabels labels.Requirements
	objectLabels    labels.Requirements
	conditions      []expr.Expr
}

// selectorsOf returns the selectors of some matches, alternatives included.
func selectorsOf(matches ...match) (all []selector) {
	for _, m := range matches {
		all = append(append(all, m.selector), m.anyOf...)
	}
	return all
}

// matches returns the main match, and then all others.
func (m *model) matches() []match {
	return slices.Concat([]match{m.match}, m.excludes, m.overrides, m.exceptions)
}

// targets returns the kinds of the match, or else those of its alternatives, if each has some.
func (m match) targets() []Target {
	if len(m.kinds) > 0 {
		return m.kinds
	}
	var targets []Target
	for _, alternative := range m.anyOf {
		if len(alternative.kinds) == 0 {
			return nil
		}
		targets = append(targets, alternative.kinds...)
	}
	return targets
}

func (m *model) parseMatch(at fieldpath.Path, source v1alpha1.Match, relaxes bool) match {
	parsed := match{selector: m.parseSelector(at, source.Selector, relaxes)}
	for i, alternative := range source.AnyOf {
		parsed.anyOf = append(parsed.anyOf, m.parseSelector(at.Key("anyOf").Index(i), alternative, relaxes))
	}
	return parsed
}

func (m *model) parseSelector(at fieldpath.Path, source v1alpha1.Selector, relaxes bool) selector {
	s := selector{Selector: source, at: at, relaxes: relaxes}
	if len(source.Kinds) > 0 && len(source.Resources) > 0 {
		m.errorf("invalid-match", at.Key("resources"), "resources stands instead of kinds, not beside it")
	}
	add := func(at fieldpath.Path, target Target, err error) {
		if err != nil {
			m.errorf("unknown-kind", at, "%v", err)
			return
		}
		s.kinds = append(s.kinds, target)
	}
	for i, text := range source.Kinds {
		target, err := kindTarget(text, m.catalog)
		add(at.Key("kinds").Index(i), target, err)
	}
	for i, text := range source.Resources {
		target, err := resourceTarget(text, m.catalog)
		add(at.Key("resources").Index(i), target, err)
	}
	for i, operation := range source.Operations {
		oneOf(m.faults, at.Key("operations").Index(i), operation, append(slices.Clip(allOperations), admissionv1.OperationAll)...)
	}
	for i, root := range source.Subtrees {
		if expr.IsGlob(root) {
			m.errorf("invalid-match", at.Key("subtrees").Index(i), "%q is a glob, and a subtree needs the name of its root", root)
		}
	}
	s.namespaceLabels = m.parseLabels(at.Key("namespaceSelector"), source.NamespaceSelector)
	s.objectLabels = m.parseLabels(at.Key("objectSelector"), source.ObjectSelector)
	for i, condition := range source.Conditions {
		s.conditions = append(s.conditions, m.parseTest(at.Key("conditions").Index(i), condition.Expression, false))
	}
	return s
}

func (m *model) parseLabels(at fieldpath.Path, source *metav1.LabelSelector) labels.Requirements {
	parsed, err := metav1.LabelSelectorAsSelector(source)
	if err != nil {
		m.errorf("invalid-match", at, "%v", err)
		return nil
	}
	requirements, _ := parsed.Requirements()
	return requirements
}

var allOperations = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect}

// operations spells out a list of operations, in a fixed order.
func operations(given []admissionv1.OperationType, otherwise ...admissionv1.OperationType) []admissionv1.OperationType {
	if len(given) == 0 {
		return otherwise
	}
	if slices.Contains(given, admissionv1.OperationAll) {
		return allOperations
	}
	return intersect(allOperations, given)
}

func intersect(a, b []admissionv1.OperationType) []admissionv1.OperationType {
	return slices.DeleteFunc(slices.Clone(a), func(operation admissionv1.OperationType) bool { return !slices.Contains(b, operation) })
}

// operationIs tests for the wanted operations in a request that is known to be one of the possible ones.
func operationIs(possible []admissionv1.OperationType, wanted ...admissionv1.OperationType) expr.Expr {
	wanted = intersect(possible, wanted)
	if len(wanted) == len(possible) {
		return expr.True
	}
	names := make([]string, len(wanted))
	for i, operation := range wanted {
		names[i] = string(operation)
	}
	return expr.OneOf(expr.Template("request.operation"), names...)
}
