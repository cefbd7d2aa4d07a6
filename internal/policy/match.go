package policy

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Match is a parsed v1alpha1.Match.
type Match struct {
	Selector
	AnyOf []Selector
}

// Selector is a parsed v1alpha1.Selector.
type Selector struct {
	v1alpha1.Selector
	At fieldpath.Path
	// Relaxes is true where matching lifts or softens a rule.
	Relaxes         bool
	Targets         []Target
	NamespaceLabels labels.Requirements
	ObjectLabels    labels.Requirements
	Tests           []expr.Expr
}

// SelectorsOf returns the selectors of some matches, alternatives included.
func SelectorsOf(matches ...Match) (all []Selector) {
	for _, m := range matches {
		all = append(append(all, m.Selector), m.AnyOf...)
	}
	return all
}

// Matches returns the main match, and then all others.
func (p *Policy) Matches() []Match {
	return slices.Concat([]Match{p.Match}, p.Excludes, p.Overrides, p.Exceptions)
}

// AllTargets returns the kinds of the match, or else those of its alternatives, if each has some.
func (m Match) AllTargets() []Target {
	if len(m.Targets) > 0 {
		return m.Targets
	}
	var targets []Target
	for _, alternative := range m.AnyOf {
		if len(alternative.Targets) == 0 {
			return nil
		}
		targets = append(targets, alternative.Targets...)
	}
	return targets
}

// AllOperations lists what "*" stands for.
var AllOperations = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect}

// Operations spells out a list of operations, in a fixed order.
func Operations(given []admissionv1.OperationType, otherwise ...admissionv1.OperationType) []admissionv1.OperationType {
	if len(given) == 0 {
		return otherwise
	}
	if slices.Contains(given, admissionv1.OperationAll) {
		return AllOperations
	}
	return Intersect(AllOperations, given)
}

// Intersect returns the items of a that are in b.
func Intersect[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !slices.Contains(b, item) })
}

// OperationIs tests for the wanted operations in a request that is known to be one of the possible ones.
func OperationIs(possible []admissionv1.OperationType, wanted ...admissionv1.OperationType) expr.Expr {
	wanted = Intersect(possible, wanted)
	if len(wanted) == len(possible) {
		return expr.True
	}
	names := make([]string, len(wanted))
	for i, operation := range wanted {
		names[i] = string(operation)
	}
	return expr.OneOf(expr.Template("request.operation"), names...)
}

// IsEmpty reports whether a selector has no field that demands anything.
func (s Selector) IsEmpty() bool {
	return !s.SelectsNothing() && len(s.Targets)+len(s.Operations)+len(s.Names)+len(s.Namespaces)+len(s.Subtrees)+
		len(s.NamespaceLabels)+len(s.ObjectLabels)+len(s.Tests) == 0
}

// SelectsNothing reports whether a selector that relaxes has an empty list. Anywhere else, that is the same as none.
func (s Selector) SelectsNothing() bool {
	return s.Relaxes && (isEmpty(s.Kinds) && len(s.Resources) == 0 || isEmpty(s.Resources) && len(s.Kinds) == 0 ||
		isEmpty(s.Operations) || isEmpty(s.Names) || isEmpty(s.Namespaces) || isEmpty(s.Subtrees) || isEmpty(s.Conditions))
}

// SelectsNothing reports whether a match that relaxes has an empty list.
func (m Match) SelectsNothing() bool {
	return m.Selector.SelectsNothing() || m.Relaxes && isEmpty(m.AnyOf)
}

// isEmpty reports whether a list was written, and has no item.
func isEmpty[T any](list []T) bool { return list != nil && len(list) == 0 }

// NotANamespace reports whether no namespace can have the text as its name, as with a glob.
func NotANamespace(pattern string) bool {
	return len(validation.IsDNS1123Label(pattern)) > 0
}
