package lower

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Governs tests whether the bylaw applies to a request that its resource rules let through.
func (b *ObjectBuilder) Governs() expr.Expr {
	if b.governed != nil {
		return b.governed
	}
	top := b.Match
	top.Targets, top.Operations = nil, nil // The resource rules have seen to these.
	tests := []expr.Expr{b.holdsTemplate(), b.view.HasKind(), b.matches(top, true)}
	for _, exclude := range b.Excludes {
		tests = append(tests, expr.Not(b.matches(exclude, false)))
	}
	b.governed = b.Share(b.Hint("applies"), expr.And(tests...))
	return b.governed
}

// excepted tests whether a live exception disables the rule.
func (b *ObjectBuilder) excepted(r *policy.Rule) expr.Expr {
	var tests []expr.Expr
	for i, exception := range b.Spec.Exceptions {
		if !b.Expired[i] && (len(exception.Rules) == 0 || slices.Contains(exception.Rules, r.Name)) {
			tests = append(tests, b.Share(b.Hint("except", exception.Name), expr.And(b.matches(b.Exceptions[i], false), expr.Not(b.hasPassed(exception.Expires)))))
		}
	}
	return expr.Or(tests...)
}

// Takes tests whether the request gets the action.
func (b *ObjectBuilder) Takes(action v1alpha1.Action) expr.Expr {
	test := expr.Bool(b.Spec.Action == action)
	for i, override := range slices.Backward(b.Spec.ActionOverrides) {
		if matches := b.matches(b.Overrides[i], false); override.Action == action {
			test = expr.Or(matches, test)
		} else {
			test = expr.And(expr.Not(matches), test)
		}
	}
	return b.Share(b.Hint(string(action)), test)
}

// matches returns the test for a match. The main one is spec.match; the others disable or change it.
func (b *ObjectBuilder) matches(m policy.Match, main bool) expr.Expr {
	alternatives := expr.Bool(len(m.AnyOf) == 0 && !m.SelectsNothing())
	for _, alternative := range m.AnyOf {
		alternatives = expr.Or(alternatives, b.selects(alternative, main))
	}
	return expr.And(b.selects(m.Selector, main), alternatives)
}

func (b *ObjectBuilder) selects(sel policy.Selector, main bool) expr.Expr {
	if sel.SelectsNothing() {
		return expr.False
	}
	tests := []expr.Expr{b.view.IsAmong(sel.Targets, main), policy.OperationIs(b.view.Operations, policy.Operations(sel.Operations, policy.AllOperations...)...)}
	if len(sel.Names) > 0 {
		tests = append(tests, expr.Glob(b.objectName(), sel.Names...))
	}
	if len(sel.Namespaces) > 0 {
		tests = append(tests, expr.And(b.view.HasNamespace(), b.inManyNamespaces(sel)))
	}
	if len(sel.Subtrees) > 0 {
		tests = append(tests, expr.And(b.view.HasNamespace(), b.inSubtrees(sel.Subtrees)))
	}
	if len(sel.NamespaceLabels) > 0 {
		// As in Kubernetes, a cluster-scoped object passes the main selector. Nothing exempts it.
		selected := b.namespaceLabelled(sel)
		if main {
			tests = append(tests, expr.Or(expr.Not(b.view.HasNamespace()), selected))
		} else {
			tests = append(tests, expr.And(b.view.HasNamespace(), selected))
		}
	}
	if len(sel.ObjectLabels) > 0 {
		tests = append(tests, b.objectLabelled(sel.ObjectLabels, main))
	}
	for _, condition := range sel.Tests {
		tests = append(tests, b.Bind(condition))
	}
	return expr.And(tests...)
}

func (b *ObjectBuilder) inNamespaces(sel policy.Selector) expr.Expr {
	name := b.namespaceName()
	if !sel.Relaxes || sel.GlobsMatchSubnamespaces {
		return expr.Or(expr.Glob(name, sel.Namespaces...), b.parentNamed(sel))
	}
	// Tenants name their subnamespaces, and could otherwise name one into an exemption.
	exact := slices.DeleteFunc(slices.Clone(sel.Namespaces), expr.IsGlob)
	globs := slices.DeleteFunc(slices.Clone(sel.Namespaces), func(pattern string) bool { return !expr.IsGlob(pattern) })
	isSubnamespace := expr.Has(b.namespaceMetadata("annotations"), hnc.AnnotationSubnamespaceOf)
	return expr.Or(expr.OneOf(name, exact...), expr.And(expr.Glob(name, globs...), expr.Not(isSubnamespace)))
}

// inManyNamespaces is inNamespaces, with a long list spread over several variables.
func (b *ObjectBuilder) inManyNamespaces(sel policy.Selector) expr.Expr {
	if len(sel.Namespaces) <= mostNames {
		return b.inNamespaces(sel)
	}
	var tests []expr.Expr
	for names := range slices.Chunk(sel.Namespaces, mostNames) {
		sel.Namespaces = names
		tests = append(tests, b.Share(b.Hint("namespaces"), b.inNamespaces(sel)))
	}
	return expr.Or(tests...)
}

func (b *ObjectBuilder) inSubtrees(roots []string) expr.Expr {
	// A root carries its own tree label only while the controller keeps trees.
	test := expr.OneOf(b.namespaceName(), roots...)
	for _, root := range roots {
		test = expr.Or(test, expr.Has(b.namespaceMetadata("labels"), hnc.TreeLabel(root)))
	}
	return test
}

// objectLabelled tests the object's labels. The main match also looks at the old object, as
// Kubernetes does, so that an update cannot escape a rule by dropping a label.
func (b *ObjectBuilder) objectLabelled(requirements labels.Requirements, main bool) expr.Expr {
	labelsOf := func(b *ObjectBuilder) expr.Expr {
		return b.Share(b.prefix+"labels", expr.Template("_0.?metadata.?labels.orValue({})", b.Subject()))
	}
	test := labelled(labelsOf(b), requirements)
	if main && b.old != nil {
		test = expr.Or(test, expr.And(policy.OperationIs(b.view.Operations, admissionv1.Update), labelled(labelsOf(b.old), requirements)))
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

func (b *ObjectBuilder) objectName() expr.Expr {
	if slices.Contains(b.view.Operations, admissionv1.Delete) {
		// A request to delete a collection has no name.
		return b.Share("name", expr.Template("request.?name.orValue(oldObject.?metadata.?name.orValue(''))"))
	}
	return expr.Template("request.?name.orValue('')")
}

// namespaceName and namespaceMetadata treat a Namespace as being in itself. The API server gives
// it no namespaceObject.
func (b *ObjectBuilder) namespaceName() expr.Expr {
	return b.Share("namespaceName", expr.If(b.view.IsNamespace(), b.objectName(), expr.Template("request.?namespace.orValue('')")))
}

func (b *ObjectBuilder) namespaceMetadata(field string) expr.Expr {
	namespace := expr.If(b.view.IsNamespace(), b.Subject(), expr.Ident(policy.NameNamespace))
	return b.Share("namespace_"+field, expr.OrValue(expr.Optional(namespace, "metadata", field), expr.Map()))
}
