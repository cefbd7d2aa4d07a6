package engine

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var (
	text      = symbolic.Type{Kinds: symbolic.String}
	plainText = symbolic.Type{Kinds: symbolic.String, Format: symbolic.Plain}
	metadata  = schema.TypeOf(metav1.ObjectMeta{})
)

func mapOf(value symbolic.Type, keys symbolic.Format) symbolic.Type {
	return symbolic.Type{Kinds: symbolic.Object, Keys: keys, Item: func() symbolic.Type { return value }}
}

// customType is the type of an object of which no schema is known.
var customType = crdType(nil, symbolic.Null)

// crdType returns the type of a custom kind's objects, given the schemas of its versions and the kinds that any field may also have.
func crdType(schemas []*schema.Type, also symbolic.Kind) symbolic.Type {
	root := declaredType(schemas, also)
	return symbolic.Type{Kinds: symbolic.Object, Field: func(key string) (symbolic.Type, symbolic.Presence) {
		field, _ := root.FieldType(key)
		switch {
		case key == "apiVersion" || key == "kind":
			field = plainText
		case key == "metadata":
			field = valueType(metadata)
		case (key == "spec" || key == "status") && field.Kinds == symbolic.AnyKind:
			// These two are objects by a convention that the API server's own subresources rely on.
			field = mapOf(symbolic.Any, symbolic.Free)
		}
		return field, symbolic.Maybe
	}}
}

// declaredType returns the type on which some schemas agree. It takes nothing else from them, so
// that a bylaw stays right when a CRD gains a field or stops requiring one.
func declaredType(schemas []*schema.Type, also symbolic.Kind) symbolic.Type {
	if len(schemas) == 0 || slices.Contains([]schema.Shape{schema.Any, schema.Quantity, schema.IntOrString}, schemas[0].Shape()) ||
		slices.ContainsFunc(schemas, func(s *schema.Type) bool { return s.Shape() != schemas[0].Shape() }) {
		return symbolic.Any
	}
	below := func(step func(*schema.Type) *schema.Type) symbolic.Type {
		inner := make([]*schema.Type, len(schemas))
		for i, s := range schemas {
			inner[i] = step(s)
		}
		return declaredType(inner, also)
	}
	t := symbolic.Type{Kinds: symbolic.KindsOf[schemas[0].Shape()] | also}
	switch schemas[0].Shape() {
	case schema.Integer:
		t.Kinds |= symbolic.Number
	case schema.List, schema.Map:
		t.Item = func() symbolic.Type { return below((*schema.Type).Elem) }
	case schema.Object:
		t.Field = func(key string) (symbolic.Type, symbolic.Presence) {
			return below(func(s *schema.Type) *schema.Type { field, _ := s.Field(key); return field }), symbolic.Maybe
		}
	}
	return t
}

// objectType returns the type of a built-in kind's objects.
func objectType(t *schema.Type, group string) symbolic.Type {
	root := valueType(t)
	fields := root.Field
	root.Field = func(key string) (symbolic.Type, symbolic.Presence) {
		field, presence := fields(key)
		switch {
		case key == "apiVersion" || key == "kind":
			return plainText, symbolic.Always
		case key == "metadata" && presence != symbolic.Never:
			presence = symbolic.Always
			// Most groups allow only DNS names. The rest are the few that allow any segment of a path.
			if slices.Contains([]string{"apps", "batch", "networking.k8s.io"}, group) || group == "" && !slices.Contains(t.FieldNames(), "involvedObject") {
				field = withField(field, "name", plainText, symbolic.Maybe)
			}
		}
		return field, presence
	}
	return root
}

func withField(t symbolic.Type, key string, field symbolic.Type, presence symbolic.Presence) symbolic.Type {
	others := t
	t.Field = func(name string) (symbolic.Type, symbolic.Presence) {
		if name == key {
			return field, presence
		}
		return others.FieldType(name)
	}
	return t
}

// valueType returns the type of a part of a built-in object.
func valueType(t *schema.Type) symbolic.Type {
	value := symbolic.Type{Kinds: cmp.Or(symbolic.KindsOf[t.Shape()], symbolic.AnyKind)}
	switch item := func() symbolic.Type { return valueType(t.Elem()) }; t.Shape() {
	case schema.Object:
		value.Keys, value.Field = symbolic.Plain, func(key string) (symbolic.Type, symbolic.Presence) { return fieldType(t, key) }
	case schema.Map:
		value.Keys, value.Item = symbolic.Plain, item
	case schema.List:
		value.Item = item
	case schema.Quantity:
		value.Format = symbolic.Quantity
	case schema.IntOrString:
		value.Format = symbolic.Plain
	}
	return value
}

// fieldType adds to a field's schema what the API server has validated by the time of admission.
func fieldType(owner *schema.Type, key string) (symbolic.Type, symbolic.Presence) {
	declared, found := owner.Field(key)
	if !found {
		return symbolic.Type{Kinds: symbolic.Null}, symbolic.Never
	}
	t, encoding := valueType(declared), owner.Encoding(key)
	has := func(field string) bool { _, ok := owner.Field(field); return ok }
	isContainer, isMetadata := has("imagePullPolicy"), has("generateName")
	switch {
	case key == "name" && (isContainer || has("emptyDir") || has("mountPropagation")): // A container, a volume or a mount.
		return plainText, symbolic.Always
	case key == "containers" && has("restartPolicy"):
		t.Filled = true
		return t, symbolic.Always
	case isContainer && key == "image", key == "verbs" && !encoding.Omitted,
		key == "spec" && slices.ContainsFunc([]string{"containers", "template", "jobTemplate", "selector", "podSelector", "ingressClassName"}, hasField(declared)):
		return t, symbolic.Always
	case isMetadata && key == "namespace":
		return plainText, symbolic.Maybe
	case isMetadata && key == "labels":
		return mapOf(plainText, symbolic.Plain), symbolic.Maybe
	case key == "parameters" || key == "extra" || key == "volumeAttributes" || key == "options":
		t.Keys = symbolic.Free
	}
	if encoding.Nullable {
		t.Kinds |= symbolic.Null
	}
	if encoding.Omitted || encoding.Nullable {
		return t, symbolic.Maybe
	}
	return t, symbolic.Always
}

func hasField(t *schema.Type) func(string) bool {
	return func(key string) bool {
		_, found := t.Field(key)
		return found && t.Shape() == schema.Object
	}
}

// StoredType returns the type of the objects that a cluster holds of a kind, which is zero if it is not known.
func StoredType(kind schema.Kind, catalog *schema.Catalog) symbolic.Type {
	if t := catalog.Type(kind); kind.BuiltIn && t != nil {
		return objectType(t, kind.Group)
	}
	return withField(customType, "metadata", valueType(metadata), symbolic.Always)
}
