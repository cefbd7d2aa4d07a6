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
	r := review{Constraint: c}
	for _, kind := range c.Kinds {
		t := builtInType(kind)
		if t == nil {
			return review{Constraint: c}
		}
		r.types = append(r.types, t)
	}
	return r
}

// builtInType returns nil for a custom kind, whose schema may change under a bylaw.
func builtInType(kind schema.Kind) *schema.Type { return schema.BuiltIn().Type(kind) }

func (c Constraint) object() expr.Expr {
	if c.Deletes {
		return expr.Variable(anyObject)
	}
	return expr.Ident("object")
}

// variablesIn returns the variables that some trees read.
func (r review) variablesIn(trees []expr.Expr) []v1alpha1.Variable {
	if !expr.Reads(expr.List(trees...), "variables") {
		return nil
	}
	return []v1alpha1.Variable{{Name: anyObject, Expression: `request.operation == "DELETE" ? oldObject : object`}}
}

func (r review) input() term.Value {
	parameters := r.Parameters
	if parameters == nil {
		parameters = map[string]any{}
	}
	return term.NewObject(slices.Concat(field("parameters", symbolic.Const(parameters)), field("review", r.value())))
}

func field(key string, value term.Value) term.Entries {
	return symbolic.One(term.Entry{Key: symbolic.Const(key), Value: value})
}

var (
	text        = symbolic.Type{Kinds: symbolic.String}
	requestType = schema.TypeOf(admissionv1.AdmissionRequest{})
	metadata    = schema.TypeOf(metav1.ObjectMeta{})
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
	old := objectType(r.types)
	old.Kinds |= symbolic.Null
	namespace := namespaceObject()
	entries := slices.Concat(
		field("object", symbolic.Of(r.object(), objectType(r.types))),
		field("oldObject", symbolic.Of(expr.Ident("oldObject"), old)),
		field("kind", r.kind()),
		field("operation", fromRequest(text, "operation")),
		field("namespaceObject", namespace),
		field("options", fromRequest(symbolic.Unchecked(), "options")).If(expr.Template("has(request.options)")),
		// A policy is not told the request's uid.
		field("uid", symbolic.Const("")),
	)
	for _, key := range []string{"resource", "requestKind", "requestResource", "userInfo", "subResource", "requestSubResource", "name", "namespace", "dryRun"} {
		declared, _ := requestType.Field(key)
		present := expr.Or(expr.Bool(key == "resource" || key == "userInfo"), expr.Has(expr.Ident("request"), key))
		entries = append(entries, field(key, fromRequest(valueType([]*schema.Type{declared}), key)).If(present)...)
	}
	return term.NewObject(entries)
}

func namespaceObject() term.Value {
	t := objectType([]*schema.Type{builtInType(namespaces)})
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
		entries = append(entries, field(part.key, value)...)
	}
	return term.NewObject(entries)
}

// objectType returns the type of an object with one of the schemas. Without any, it knows only the metadata.
func objectType(types []*schema.Type) symbolic.Type {
	return symbolic.Type{Kinds: symbolic.Object, Item: symbolic.Unchecked, Field: func(key string) (symbolic.Type, symbolic.Presence) {
		switch key {
		case "apiVersion", "kind":
			return text, symbolic.Always
		case "metadata":
			if len(types) == 0 || slices.ContainsFunc(types, func(t *schema.Type) bool { _, ok := t.Field(key); return !ok }) {
				return valueType([]*schema.Type{metadata}), symbolic.Maybe
			}
			return valueType([]*schema.Type{metadata}), symbolic.Always
		}
		return fieldType(types, key), symbolic.Maybe
	}}
}

// fieldType returns the type under a key. One that no schema has may be anything, as it may in a test.
func fieldType(owners []*schema.Type, key string) symbolic.Type {
	var types []*schema.Type
	var nullable bool
	for _, owner := range owners {
		if t, ok := owner.Field(key); ok {
			types, nullable = append(types, t), nullable || owner.Shape() == schema.Object && owner.Encoding(key).Nullable
		}
	}
	t := valueType(types)
	if nullable {
		t.Kinds |= symbolic.Null
	}
	return t
}

var kindsOfShape = map[schema.Shape]symbolic.Kind{
	schema.Object: symbolic.Object, schema.Map: symbolic.Object, schema.List: symbolic.List,
	schema.String: symbolic.String, schema.Integer: symbolic.Int, schema.Number: symbolic.Number, schema.Boolean: symbolic.Bool,
	// The API server writes a quantity as a string. A test may well write a number.
	schema.Quantity: symbolic.String | symbolic.Number, schema.IntOrString: symbolic.Int | symbolic.String,
}

// valueType returns the type of a value with one of the schemas.
func valueType(types []*schema.Type) symbolic.Type {
	var kinds symbolic.Kind
	var objects, elements []*schema.Type
	for _, t := range types {
		switch kinds |= kindsOfShape[t.Shape()]; t.Shape() {
		case schema.Any:
			return symbolic.Unchecked()
		case schema.Object:
			objects = append(objects, t)
		case schema.Map:
			objects, elements = append(objects, t), append(elements, t.Elem())
		case schema.List:
			elements = append(elements, t.Elem())
		}
	}
	if kinds == 0 {
		return symbolic.Unchecked()
	}
	hasFields := slices.ContainsFunc(objects, func(t *schema.Type) bool { return t.Shape() == schema.Object })
	return symbolic.Type{
		Kinds: kinds,
		Field: func(key string) (symbolic.Type, symbolic.Presence) { return fieldType(objects, key), symbolic.Maybe },
		Item: func() symbolic.Type {
			if hasFields {
				return symbolic.Unchecked()
			}
			return valueType(elements)
		},
	}
}
