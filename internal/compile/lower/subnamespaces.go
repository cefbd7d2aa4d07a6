package lower

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// A match that selects a namespace by name or label also selects its subnamespaces, or a tenant could
// leave a rule behind by making one. A parent's name and labels count only where they bring a rule on:
// no exemption is inherited.
//
// The test reads namespaceObject, which rules out a fast path. So it goes into units of their own, whose
// policy is bound to subnamespaces alone, and other namespaces pay nothing for it.

// direct returns a builder like this one, for which no match is inherited. Its work counts against the budget.
func (b *ObjectBuilder) direct(work *budget) *ObjectBuilder {
	direct := NewObjectBuilder(b.partial, b.view, b.pool)
	if direct.inherits, direct.budget = false, work; direct.old != nil {
		direct.old.inherits, direct.old.budget = false, work
	}
	return direct
}

// allUnits returns the units for the namespaces that the bylaw selects, and then those for their
// subnamespaces. A mutation has one unit for both, since its place in the order matters.
func (b *ObjectBuilder) allUnits(rules []*policy.Rule, work *budget) []*Unit {
	direct := b.direct(work)
	if !b.inherits || !slices.ContainsFunc(b.Matches(), selectsNamespaces) {
		return direct.units(rules, direct.applies)
	}
	units := direct.units(slices.DeleteFunc(slices.Clone(rules), func(r *policy.Rule) bool { return r.Mutates() }), direct.applies)
	if work.isSpent() {
		return units
	}
	// The rest is no more work than that, and must not decide whether a Bylaw is accepted.
	direct = b.direct(nil)
	// The controller's write of a Namespace is what makes the match inherited, so it must not be refused for that.
	placing := expr.And(b.view.IsNamespace(), expr.Template("request.userInfo.?username.orValue('') == _0", expr.String(v1alpha1.ControllerUser)))
	inherited := b.units(rules, func(r *policy.Rule, action v1alpha1.Action) expr.Expr {
		wide, narrow := b.applies(r, action), direct.applies(r, action)
		if expr.Print(wide) == expr.Print(narrow) {
			return expr.False
		}
		return expr.And(wide, expr.Not(narrow), expr.Not(placing))
	})
	return append(units, inherited...)
}

func selectsNamespaces(m policy.Match) bool {
	return slices.ContainsFunc(policy.SelectorsOf(m), func(sel policy.Selector) bool {
		return !sel.Relaxes && len(sel.Namespaces) > 0 ||
			slices.ContainsFunc(sel.NamespaceLabels, func(r labels.Requirement) bool { return isInherited(r, sel) })
	})
}

// isInherited reports whether having the label makes a rule apply. It leaves out tree labels, by which an
// author says which descendants are meant.
func isInherited(requirement labels.Requirement, sel policy.Selector) bool {
	negative := requirement.Operator() == selection.NotIn || requirement.Operator() == selection.DoesNotExist
	return negative == sel.Relaxes && !strings.HasSuffix(requirement.Key(), hnc.LabelTreeSuffix)
}

func (b *ObjectBuilder) parentLabels() expr.Expr {
	return b.Share("parentLabels", expr.OrValue(expr.Optional(b.namespaceMetadata("annotations"), v1alpha1.AnnotationSelectedAs), expr.String("")))
}

var globsInList = strings.NewReplacer(`\*`, `[^,]*`, `\?`, `[^,]`)

// parentNamed tests whether the request's namespace is a subnamespace of one that the selector names.
func (b *ObjectBuilder) parentNamed(sel policy.Selector) expr.Expr {
	if !b.inherits || sel.Relaxes {
		return expr.False
	}
	patterns := make([]string, len(sel.Namespaces))
	for i, name := range sel.Namespaces {
		patterns[i] = globsInList.Replace(regexp.QuoteMeta(name))
	}
	return b.Share(b.Hint("parentNamed"), b.parentHas(corev1.LabelMetadataName, patterns))
}

// parentHas tests for a label of a parent, with a value that matches one of some regular expressions, if there are any.
func (b *ObjectBuilder) parentHas(key string, values []string) expr.Expr {
	pattern := "," + regexp.QuoteMeta(key) + "="
	if len(values) > 0 {
		pattern += "(" + strings.Join(values, "|") + "),"
	}
	return expr.Method(b.parentLabels(), "matches", expr.String(pattern))
}

// namespaceLabelled tests the namespace selector.
func (b *ObjectBuilder) namespaceLabelled(sel policy.Selector) expr.Expr {
	var tests []expr.Expr
	for _, requirement := range sel.NamespaceLabels {
		test := labelled(b.namespaceMetadata("labels"), labels.Requirements{requirement})
		if b.inherits && isInherited(requirement, sel) {
			values := requirement.Values().List()
			for i, value := range values {
				values[i] = regexp.QuoteMeta(value)
			}
			if inherited := b.parentHas(requirement.Key(), values); sel.Relaxes {
				test = expr.And(test, expr.Not(inherited))
			} else {
				test = expr.Or(test, inherited)
			}
		}
		tests = append(tests, test)
	}
	return expr.And(tests...)
}

// inheritedBounds returns those of a match's bounds that hold for the subnamespaces which it selects.
func inheritedBounds(bounds []Requirement) []Requirement {
	return slices.DeleteFunc(bounds, func(bound Requirement) bool {
		return bound.Operator == metav1.LabelSelectorOpIn || bound.Operator == metav1.LabelSelectorOpExists
	})
}

var inSubnamespace = Requirement{Key: v1alpha1.LabelSubnamespace, Operator: metav1.LabelSelectorOpExists}
