package rego

import (
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// anyObject is the variable for the object as Gatekeeper presents it, where deletions are judged.
const anyObject = "anyObject"

// review is input.review, as far as a constraint's match tells what it holds.
type review struct {
	Constraint
	// types holds the schemas of the kinds. It is empty unless they are all built in.
	types []*schema.Type
}

func newReview(c Constraint) review {
	if c.AsWritten {
		return review{Constraint: c}
	}
	return review{c, builtInTypes(c.Kinds...)}
}

func (c Constraint) object() expr.Expr {
	if c.Deletes {
		return expr.Variable(anyObject)
	}
	return expr.Ident("object")
}

// variablesIn returns the variables that some trees read.
func (c Constraint) variablesIn(trees []expr.Expr) []v1alpha1.Variable {
	if !expr.Reads(expr.List(trees...), "variables") {
		return nil
	}
	either := `request.operation == "DELETE" ? oldObject : object`
	if c.AsWritten {
		either = "dyn(" + either + ")"
	}
	return []v1alpha1.Variable{{Name: anyObject, Expression: either}}
}

func (r review) input() term.Value {
	parameters := r.Parameters
	if parameters == nil {
		parameters = map[string]any{}
	}
	return term.NewObject(slices.Concat(symbolic.Member("parameters", symbolic.Const(parameters)), symbolic.Member("review", r.value())))
}

var (
	requestType = schema.TypeOf(admissionv1.AdmissionRequest{})
	namespaces  = schema.Kind{GroupVersionKind: metav1.Unversioned.WithKind("Namespace")}
)

func fromRequest(t symbolic.Type, keys ...string) term.Value {
	e := expr.Select(expr.Ident("request"), keys...)
	if t.Kinds != symbolic.String {
		e = expr.Dyn(e)
	}
	return symbolic.Of(e, t)
}

func (r review) value() term.Value {
	old := objectType(r.Kinds, r.AsWritten)
	old.Kinds |= symbolic.Null
	namespace := namespaceObject()
	entries := slices.Concat(
		symbolic.Member("object", symbolic.Of(r.object(), objectType(r.Kinds, r.AsWritten))),
		symbolic.Member("oldObject", symbolic.Of(expr.Ident("oldObject"), old)),
		symbolic.Member("kind", r.kind()),
		symbolic.Member("operation", fromRequest(text, "operation")),
		symbolic.Member("namespaceObject", namespace),
		symbolic.Member("options", fromRequest(symbolic.Unchecked(), "options")).If(expr.Template("has(request.options)")),
		// A policy is not told the request's uid.
		symbolic.Member("uid", symbolic.Const("")),
	)
	for _, key := range []string{"resource", "requestKind", "requestResource", "userInfo", "subResource", "requestSubResource", "name", "namespace", "dryRun"} {
		declared, _ := requestType.Field(key)
		present := expr.Or(expr.Bool(key == "resource" || key == "userInfo"), expr.Has(expr.Ident("request"), key))
		entries = append(entries, symbolic.Member(key, fromRequest(valueType([]*schema.Type{declared}), key)).If(present)...)
	}
	return term.NewObject(entries)
}

func namespaceObject() term.Value {
	t := objectType([]schema.Kind{namespaces}, false)
	t.Kinds |= symbolic.Null
	return symbolic.Of(expr.Dyn(expr.Ident("namespaceObject")), t)
}

// kind returns input.review.kind. A pod template is judged as a Pod, in a request for its owner.
func (r review) kind() term.Value {
	var entries term.Entries
	for _, part := range []struct {
		key, ofPod string
		of         func(schema.Kind) string
	}{
		{"group", "", func(k schema.Kind) string { return k.Group }},
		{"version", "v1", func(k schema.Kind) string { return k.Version }},
		{"kind", "Pod", func(k schema.Kind) string { return k.Kind }},
	} {
		value := fromRequest(text, "kind", part.key)
		differs := func(k schema.Kind) bool {
			return part.of(k) != part.of(r.Kinds[0]) || part.of(k) == "" && part.key != "group"
		}
		switch {
		case len(r.Kinds) > 0 && !slices.ContainsFunc(r.Kinds, differs):
			value = symbolic.Const(part.of(r.Kinds[0]))
		case r.Expands:
			value = symbolic.Choose(expr.Template(`object.kind == "Pod"`), symbolic.Const(part.ofPod), value)
		}
		entries = append(entries, symbolic.Member(part.key, value)...)
	}
	return term.NewObject(entries)
}
