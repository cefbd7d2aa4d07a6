package kyverno

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/schema"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

var (
	text      = sym.Type{Kinds: sym.String}
	plainText = sym.Type{Kinds: sym.String, Format: sym.Plain}
	metadata  = schema.TypeOf(metav1.ObjectMeta{})
)

func mapOf(value sym.Type, keys sym.Format) sym.Type {
	return sym.Type{Kinds: sym.Object, Keys: keys, Item: func() sym.Type { return value }}
}

// customType is the type of an object whose kind is not built in.
var customType = sym.Type{Kinds: sym.Object, Field: func(key string) (sym.Type, sym.Presence) {
	switch key {
	case "apiVersion", "kind":
		return plainText, sym.Maybe
	case "metadata":
		return valueType(metadata), sym.Maybe
	}
	return sym.Any, sym.Maybe
}}

// objectType returns the type of a built-in kind's objects.
func objectType(t *schema.Type, group string) sym.Type {
	root := valueType(t)
	fields := root.Field
	root.Field = func(key string) (sym.Type, sym.Presence) {
		field, presence := fields(key)
		switch {
		case key == "apiVersion" || key == "kind":
			return plainText, sym.Always
		case key == "metadata" && presence != sym.Never:
			presence = sym.Always
			// Most groups allow only DNS names. The rest are the few that allow any segment of a path.
			if slices.Contains([]string{"apps", "batch", "networking.k8s.io"}, group) || group == "" && !slices.Contains(t.FieldNames(), "involvedObject") {
				field = withField(field, "name", plainText, sym.Maybe)
			}
		}
		return field, presence
	}
	return root
}

func withField(t sym.Type, key string, field sym.Type, presence sym.Presence) sym.Type {
	others := t
	t.Field = func(name string) (sym.Type, sym.Presence) {
		if name == key {
			return field, presence
		}
		return others.FieldType(name)
	}
	return t
}

// valueType returns the type of a part of a built-in object.
func valueType(t *schema.Type) sym.Type {
	item := func() sym.Type { return valueType(t.Elem()) }
	switch t.Shape() {
	case schema.Object:
		return sym.Type{Kinds: sym.Object, Keys: sym.Plain, Field: func(key string) (sym.Type, sym.Presence) { return fieldType(t, key) }}
	case schema.Map:
		return sym.Type{Kinds: sym.Object, Keys: sym.Plain, Item: item}
	case schema.List:
		return sym.Type{Kinds: sym.List, Item: item}
	case schema.String:
		return text
	case schema.Integer:
		return sym.Type{Kinds: sym.Int}
	case schema.Number:
		return sym.Type{Kinds: sym.Number}
	case schema.Boolean:
		return sym.Type{Kinds: sym.Bool}
	case schema.Quantity:
		return sym.Type{Kinds: sym.String, Format: sym.Quantity}
	case schema.IntOrString:
		return sym.Type{Kinds: sym.Int | sym.String, Format: sym.Plain}
	}
	return sym.Any
}

// fieldType adds to a field's schema what the API server has validated by the time of admission.
func fieldType(owner *schema.Type, key string) (sym.Type, sym.Presence) {
	declared, found := owner.Field(key)
	if !found {
		return sym.Type{Kinds: sym.Null}, sym.Never
	}
	t, encoding := valueType(declared), owner.Encoding(key)
	has := func(field string) bool { _, ok := owner.Field(field); return ok }
	isContainer, isMetadata := has("imagePullPolicy"), has("generateName")
	switch {
	case key == "name" && (isContainer || has("emptyDir") || has("mountPropagation")): // A container, a volume or a mount.
		return plainText, sym.Always
	case key == "containers" && has("restartPolicy"):
		t.Filled = true
		return t, sym.Always
	case isContainer && key == "image", key == "verbs" && !encoding.Omitted,
		key == "spec" && slices.ContainsFunc([]string{"containers", "template", "jobTemplate"}, hasField(declared)):
		return t, sym.Always
	case isMetadata && key == "namespace":
		return plainText, sym.Maybe
	case isMetadata && key == "labels":
		return mapOf(plainText, sym.Plain), sym.Maybe
	case key == "parameters" || key == "extra" || key == "volumeAttributes" || key == "options":
		t.Keys = sym.Free
	}
	if encoding.Nullable {
		t.Kinds |= sym.Null
	}
	if encoding.Omitted || encoding.Nullable {
		return t, sym.Maybe
	}
	return t, sym.Always
}

func hasField(t *schema.Type) func(string) bool {
	return func(key string) bool {
		_, found := t.Field(key)
		return found && t.Shape() == schema.Object
	}
}
