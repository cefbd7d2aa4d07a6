package compile

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// governs tests whether the bylaw applies to a request that its resource rules let through.
func (s *side) governs() expr.Expr {
	if s.governed != nil {
		return s.governed
	}
	top := s.match
	top.kinds, top.Operations = nil, nil // The resource rules have seen to these.
	tests := []expr.Expr{s.view.holdsTemplate(s), s.view.hasKind(), s.matches(top, true)}
	for _, exclude := range s.excludes {
		tests = append(tests, expr.Not(s.matches(exclude, false)))
	}
	s.governed = s.share(s.hint("applies"), expr.And(tests...))
	return s.governed
}

// excepted tests whether a live exception lifts the rule.
func (s *side) excepted(r *rule) expr.Expr {
	var tests []expr.Expr
	for i, exception := range s.Spec.Exceptions {
		if !s.Expired[i] && (len(exception.Rules) == 0 || slices.Contains(exception.Rules, r.Name)) {
			tests = append(tests, s.share(s.hint("except", exception.Name), s.matches(s.exceptions[i], false)))
		}
	}
	return expr.Or(tests...)
}

// takes tests whether the request gets the action.
func (s *side) takes(action v1alpha1.Action) expr.Expr {
	test := expr.Bool(s.Spec.Action == action)
	for i, override := range slices.Backward(s.Spec.ActionOverrides) {
		if matches := s.matches(s.overrides[i], false); override.Action == action {
			test = expr.Or(matches, test)
		} else {
			test = expr.And(expr.Not(matches), test)
		}
	}
	return s.share(s.hint(string(action)), test)
}

// matches returns the test for a match. The main one is spec.match; the others lift or change it.
func (s *side) matches(m match, main bool) expr.Expr {
	alternatives := expr.Bool(len(m.anyOf) == 0)
	for _, alternative := range m.anyOf {
		alternatives = expr.Or(alternatives, s.selects(alternative, main))
	}
	return expr.And(s.selects(m.selector, main), alternatives)
}

func (s *side) selects(sel selector, main bool) expr.Expr {
	tests := []expr.Expr{s.view.isAmong(sel.kinds, main), operationIs(s.view.operations, operations(sel.Operations, allOperations...)...)}
	if len(sel.Names) > 0 {
		tests = append(tests, expr.Glob(s.objectName(), sel.Names...))
	}
	if len(sel.Namespaces) > 0 {
		tests = append(tests, expr.And(s.view.hasNamespace(), s.inNamespaces(sel)))
	}
	if len(sel.Subtrees) > 0 {
		tests = append(tests, expr.And(s.view.hasNamespace(), s.inSubtrees(sel.Subtrees)))
	}
	if len(sel.namespaceLabels) > 0 {
		// As in Kubernetes, a cluster-scoped object passes the main selector. Nothing exempts it.
		selected := labelled(s.namespaceMetadata("labels"), sel.namespaceLabels)
		if main {
			tests = append(tests, expr.Or(expr.Not(s.view.hasNamespace()), selected))
		} else {
			tests = append(tests, expr.And(s.view.hasNamespace(), selected))
		}
	}
	if len(sel.objectLabels) > 0 {
		tests = append(tests, s.objectLabelled(sel.objectLabels, main))
	}
	for _, condition := range sel.conditions {
		tests = append(tests, s.bind(condition))
	}
	return expr.And(tests...)
}

func (s *side) inNamespaces(sel selector) expr.Expr {
	name := s.namespaceName()
	if !sel.relaxes || sel.GlobsMatchSubnamespaces {
		return expr.Glob(name, sel.Namespaces...)
	}
	// Tenants name their subnamespaces, and could otherwise name one into an exemption.
	exact := slices.DeleteFunc(slices.Clone(sel.Namespaces), expr.IsGlob)
	globs := slices.DeleteFunc(slices.Clone(sel.Namespaces), func(pattern string) bool { return !expr.IsGlob(pattern) })
	isSubnamespace := expr.Has(s.namespaceMetadata("annotations"), hnc.AnnotationSubnamespaceOf)
	return expr.Or(expr.OneOf(name, exact...), expr.And(expr.Glob(name, globs...), expr.Not(isSubnamespace)))
}

func (s *side) inSubtrees(roots []string) expr.Expr {
	// A root carries its own tree label only while the controller keeps trees.
	test := expr.OneOf(s.namespaceName(), roots...)
	for _, root := range roots {
		test = expr.Or(test, expr.Has(s.namespaceMetadata("labels"), hnc.TreeLabel(root)))
	}
	return test
}

// objectLabelled tests the object's labels. The main match also looks at the old object, as
// Kubernetes does, so that an update cannot escape a rule by dropping a label.
func (s *side) objectLabelled(requirements labels.Requirements, main bool) expr.Expr {
	labelsOf := func(s *side) expr.Expr {
		return s.share(s.prefix+"labels", expr.Template("_0.?metadata.?labels.orValue({})", s.subject()))
	}
	test := labelled(labelsOf(s), requirements)
	if main && s.old != nil {
		test = expr.Or(test, expr.And(operationIs(s.view.operations, admissionv1.Update), labelled(labelsOf(s.old), requirements)))
	}
	return test
}

// labelled reads only through optionals, since the set may be null: that is what admission sees of
// a custom resource's labels when a server-side apply removes the last one.
func labelled(set expr.Expr, requirements labels.Requirements) expr.Expr {
	var tests []expr.Expr
	for _, requirement := range requirements {
		key, values := requirement.Key(), requirement.Values().List()
		test := expr.Method(expr.Optional(set, key), "hasValue")
		switch {
		case slices.Contains(values, ""):
			test = expr.And(test, expr.OneOf(expr.Select(set, key), values...))
		case len(values) > 0:
			test = expr.OneOf(expr.OrValue(expr.Optional(set, key), expr.String("")), values...)
		}
		if operator := requirement.Operator(); operator == selection.NotIn || operator == selection.DoesNotExist {
			test = expr.Not(test)
		}
		tests = append(tests, test)
	}
	return expr.And(tests...)
}

func (s *side) objectName() expr.Expr {
	if slices.Contains(s.view.operations, admissionv1.Delete) {
		// A request to delete a collection has no name.
		return s.share("name", expr.Template("request.?name.orValue(oldObject.?metadata.?name.orValue(''))"))
	}
	return expr.Template("request.?name.orValue('')")
}

// namespaceName and namespaceMetadata treat a Namespace as being in itself. The API server gives
// it no namespaceObject.
func (s *side) namespaceName() expr.Expr {
	return s.share("namespaceName", expr.If(s.view.isNamespace(), s.objectName(), expr.Template("request.?namespace.orValue('')")))
}

func (s *side) namespaceMetadata(field string) expr.Expr {
	namespace := expr.If(s.view.isNamespace(), s.subject(), expr.Ident(nameNamespace))
	return s.share("namespace_"+field, expr.OrValue(expr.Optional(namespace, "metadata", field), expr.Map()))
}
