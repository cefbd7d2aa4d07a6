package rego

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Rego takes a value of any kind anywhere, and CEL fails on the wrong one. What a schema rules out needs no test.

var (
	text     = symbolic.Type{Kinds: symbolic.String}
	metadata = schema.TypeOf(metav1.ObjectMeta{})
)

// builtInTypes returns the schemas of some kinds, or none if any is custom: its schema may change under a bylaw.
func builtInTypes(kinds ...schema.Kind) []*schema.Type {
	var types []*schema.Type
	for _, kind := range kinds {
		// The group of a CRD has a dot, so no server has an unknown kind of another group.
		if t := schema.BuiltIn().Type(kind); t != nil {
			types = append(types, t)
		} else if strings.Contains(kind.Group, ".") {
			return nil
		}
	}
	return types
}

// objectType returns the type of an object of one of the kinds, as the API server writes it. With
// asWritten, it is that of one in a test, which may hold anything.
func objectType(kinds []schema.Kind, asWritten bool) symbolic.Type {
	types := builtInTypes(kinds...)
	// Only the options of a connection, such as PodExecOptions, have no metadata.
	named := len(kinds) > 0 && !slices.ContainsFunc(kinds, func(k schema.Kind) bool { return strings.HasSuffix(k.Kind, "Options") })
	return symbolic.Type{Kinds: symbolic.Object, Item: symbolic.Unchecked, Field: func(key string) (symbolic.Type, symbolic.Presence) {
		switch {
		case key == "kind" && named && !slices.ContainsFunc(kinds, func(k schema.Kind) bool { return k.Kind != kinds[0].Kind }):
			return symbolic.Type{Kinds: symbolic.String, Only: kinds[0].Kind}, symbolic.Always
		case key == "apiVersion" || key == "kind":
			return text, symbolic.Always
		case asWritten && key == "metadata":
			return symbolic.Type{Kinds: symbolic.Object, Item: symbolic.Unchecked}, symbolic.Maybe
		case asWritten:
			return symbolic.Unchecked(), symbolic.Maybe
		case key != "metadata":
			return fieldType(types, key)
		case !named:
			return valueType([]*schema.Type{metadata}), symbolic.Maybe
		}
		t := valueType([]*schema.Type{metadata})
		t.Field = func(key string) (symbolic.Type, symbolic.Presence) {
			if key == "name" { // A generated name is there by the time of validation.
				return text, symbolic.Always
			}
			return fieldType([]*schema.Type{metadata}, key)
		}
		return t, symbolic.Always
	}}
}

// fieldType returns the type under a key. One that no schema has may be anything, as it may on a newer server.
func fieldType(owners []*schema.Type, key string) (symbolic.Type, symbolic.Presence) {
	var types []*schema.Type
	nullable, always := false, len(owners) > 0
	for _, owner := range owners {
		t, ok := owner.Field(key)
		if ok {
			types = append(types, t)
		}
		encoding := owner.Encoding(key)
		always = always && ok && (!encoding.Omitted || key == "spec" && holdsPods(t))
		// A pod spec without containers is refused before admission.
		nullable = nullable || ok && owner.Shape() == schema.Object && encoding.Nullable && key != "containers"
	}
	t := valueType(types)
	if nullable {
		t.Kinds |= symbolic.Null
	}
	if always {
		return t, symbolic.Always
	}
	return t, symbolic.Maybe
}

// holdsPods reports whether a spec is that of a Pod or a workload, which cannot do without one.
func holdsPods(spec *schema.Type) bool {
	return spec.Shape() == schema.Object && slices.ContainsFunc([]string{"containers", "jobTemplate", "minReadySeconds"}, func(name string) bool {
		_, found := spec.Field(name)
		return found
	})
}

// valueType returns the type of a value with one of the schemas.
func valueType(types []*schema.Type) symbolic.Type {
	var kinds symbolic.Kind
	var objects, elements []*schema.Type
	for _, t := range types {
		switch kinds |= symbolic.KindsOf[t.Shape()]; t.Shape() {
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
		Field: func(key string) (symbolic.Type, symbolic.Presence) { return fieldType(objects, key) },
		Item: func() symbolic.Type {
			if hasFields {
				return symbolic.Unchecked()
			}
			return valueType(elements)
		},
	}
}
