// Package autogen follows Kyverno in extending CEL on Pods to their controllers.
//
// Kyverno replaces the text object.spec and object.metadata, and the same of oldObject. Any other
// spelling, such as object.?spec, still reads the controller.
package autogen

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// IsObject reports whether a node is object or oldObject.
func IsObject(e expr.Expr) bool { return expr.IsIdent(e, "object") || expr.IsIdent(e, "oldObject") }

// selects reports whether e is written as OPERAND.field, for an operand that passes the test.
func selects(e expr.Expr, field string, operand func(expr.Expr) bool) bool {
	return e.Kind() == ast.SelectKind && e.AsSelect().FieldName() == field && operand(e.AsSelect().Operand())
}

func isMetadata(e expr.Expr) bool { return selects(e, "metadata", IsObject) }

// IsNamespace reports whether a node is written as object.metadata.namespace, or the same of oldObject.
func IsNamespace(e expr.Expr) bool { return selects(e, "namespace", isMetadata) }

// ReadsMetadata reports whether a node is one of the fields of object.metadata or oldObject.metadata.
func ReadsMetadata(e expr.Expr, fields ...string) bool {
	operand, access, ok := expr.AsAccess(e)
	return ok && isMetadata(operand) && slices.Contains(fields, access.Key)
}

// InTemplate reports whether a node is a part of the object that both Kyverno and a bylaw take from a pod template.
func InTemplate(e expr.Expr) bool {
	return selects(e, "spec", IsObject) || ReadsMetadata(e, "labels", "annotations")
}

// ReadsOnly reports whether an expression reads the object only within nodes that pass the test.
func ReadsOnly(e expr.Expr, allowed func(expr.Expr) bool) bool {
	if tested, ok := convert.NullTest(e); allowed(e) || ok && IsObject(tested) {
		return true
	}
	return !IsObject(e) && !slices.ContainsFunc(expr.Children(e), func(operand expr.Expr) bool { return !ReadsOnly(operand, allowed) })
}

// Deciding returns a list of the expressions of a program that can decide a verdict, and so not of its messages.
func Deciding(p convert.Program) expr.Expr {
	validations := make([]admissionv1.Validation, len(p.Validations))
	for i, validation := range p.Validations {
		validations[i].Expression = validation.Expression
	}
	p.Validations = validations
	return expr.List(p.Expressions()...)
}

// Redirect makes an expression read the template that a function finds in the object or the old
// object. With keepNamespace, object.metadata.namespace stays the controller's.
func Redirect(e expr.Expr, template func(object expr.Expr) expr.Expr, keepNamespace bool) expr.Expr {
	switch {
	case keepNamespace && IsNamespace(e):
		return e
	case selects(e, "spec", IsObject), isMetadata(e):
		return expr.Select(template(e.AsSelect().Operand()), e.AsSelect().FieldName())
	}
	return expr.MapChildren(e, func(child expr.Expr) expr.Expr { return Redirect(child, template, keepNamespace) })
}
