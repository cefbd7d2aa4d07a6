package patch

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Object returns a map whose values may be of different types.
func Object(entries ...expr.Entry) expr.Expr {
	entries = slices.Clone(entries)
	for i, e := range entries {
		if entries[i].Value = expr.Dyn(e.Value); e.Optional {
			entries[i].Value = expr.Template("_0.optMap(v, dyn(v))", e.Value)
		}
	}
	return expr.Map(entries...)
}

// Array returns a list whose items may be of different types.
func Array(items ...expr.Expr) expr.Expr {
	items = slices.Clone(items)
	for i, item := range items {
		items[i] = expr.Dyn(item)
	}
	return expr.List(items...)
}

// MapLeaves rewrites the values in a nest of map and list literals, and keeps the nest as it is.
func MapLeaves(e expr.Expr, rewrite func(expr.Expr) expr.Expr) expr.Expr {
	if e.Kind() != ast.MapKind && e.Kind() != ast.ListKind && !expr.IsCall(e, "dyn") {
		return rewrite(e)
	}
	return expr.MapChildren(e, func(child expr.Expr) expr.Expr { return MapLeaves(child, rewrite) })
}

// entry returns the value that a map literal gives a key.
func entry(e expr.Expr, key string) (expr.Expr, bool) {
	if e = expr.Bare(e); e.Kind() == ast.MapKind {
		for _, each := range expr.Entries(e) {
			if name, _ := expr.AsString(each.Key); name == key && !each.Optional {
				return each.Value, true
			}
		}
	}
	return nil, false
}

// isText and isList report whether the form of an expression shows its type.
func isText(e expr.Expr) bool {
	_, constant := expr.AsString(e)
	return constant || expr.IsCall(e, "string") || expr.IsCall(e, operators.Add) && slices.ContainsFunc(expr.Children(e), isText)
}

func isList(e expr.Expr) bool {
	return e.Kind() == ast.ListKind || expr.IsCall(e, "map") || expr.IsCall(e, "filter") ||
		expr.IsCall(e, operators.Add) && slices.ContainsFunc(expr.Children(e), isList)
}

var conversions = map[schema.Shape]string{schema.String: "string", schema.Integer: "int", schema.Boolean: "bool"}

// convert gives the computed parts of a value the types that the schema wants. A conversion that
// fails is an error that onError decides, whereas a value of the wrong type fails the request outright.
func convert(value expr.Expr, t *schema.Type) expr.Expr {
	switch value = expr.Bare(value); {
	case t == nil:
		return value
	case value.Kind() == ast.MapKind:
		var entries []expr.Entry
		for _, e := range expr.Entries(value) {
			key, _ := expr.AsString(e.Key)
			if field, _ := t.Field(key); !e.Optional {
				e.Value = convert(e.Value, field)
			}
			entries = append(entries, e)
		}
		return Object(entries...)
	case expr.IsPlainList(value):
		return expr.MapChildren(value, func(item expr.Expr) expr.Expr { return expr.Dyn(convert(item, t.Elem())) })
	case value.Kind() == ast.LiteralKind, t.Shape() == schema.String && isText(value), conversions[t.Shape()] == "":
		return value
	}
	return expr.Call(conversions[t.Shape()], value)
}

// Constant returns the JSON value of an expression that is written out in full.
func Constant(e expr.Expr) (value any, ok bool) {
	ok = true
	return Outline(e, func() { ok = false }), ok
}

// Outline returns what the form of an expression shows of its JSON value. For each computed part
// it calls computed, and has null or, if the key is computed, nothing.
func Outline(e expr.Expr, computed func()) any {
	switch e = expr.Bare(e); e.Kind() {
	case ast.MapKind:
		fields := map[string]any{}
		for _, each := range expr.Entries(e) {
			if key, ok := expr.AsString(each.Key); ok {
				fields[key] = Outline(each.Value, computed)
			} else {
				computed()
			}
		}
		return fields
	case ast.ListKind:
		items := []any{}
		for _, item := range expr.Children(e) {
			items = append(items, Outline(item, computed))
		}
		return items
	}
	value, ok := expr.AsLiteral(e)
	if !ok {
		computed()
	}
	return value
}

var zeros = map[schema.Shape]expr.Expr{schema.String: expr.String(""), schema.Integer: expr.Int(0), schema.Boolean: expr.False}

// differs tests whether the operation, where it is made, leaves the stored object other than it was.
func (o Operation) differs() expr.Expr {
	if o.Verb != Set && o.Verb != Default {
		return expr.True
	}
	absent := expr.Null
	if zero, ok := zeros[o.t.Shape()]; ok && o.encoding().DropsZero {
		absent = zero
	}
	if value, ok := expr.AsLiteral(o.Value); ok && o.t.Shape() == schema.Quantity {
		if amount, err := resource.ParseQuantity(fmt.Sprint(value)); err == nil {
			return expr.Template("!_0 || quantity(string(_1)).compareTo(quantity(_2)) != 0", o.present(), o.value(), expr.String(amount.String()))
		}
	}
	return expr.Template("_0.orValue(dyn(_1)) != _2", o.optional(), absent, expr.Dyn(o.Value))
}
