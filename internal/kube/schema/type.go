package schema

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Shape is the sort of value that a type describes.
type Shape int

// The shapes.
const (
	// Any is a value of which nothing is known.
	Any Shape = iota
	// Object has named fields.
	Object
	// Map has any keys, and values of one type.
	Map
	List
	String
	Integer
	Number
	Boolean
	// Quantity is an amount such as 128Mi. It is a string in a built-in kind, and may be an integer in a custom one.
	Quantity
	IntOrString
)

// String returns the shape as a message names it, such as "a list".
func (s Shape) String() string {
	return [...]string{"any value", "an object", "a map", "a list", "a string", "an integer", "a number",
		"a boolean", "a quantity", "an integer or a string"}[s]
}

// Type describes the values of a field. The nil Type has the shape Any.
// The types within it are worked out on first use.
type Type struct {
	shape    Shape
	fields   func() map[string]*Type
	elem     func() *Type
	listKeys []string
	// open is true for an Object that keeps fields besides those that it names.
	open bool
	// goType and encodings are nil for a type that a CRD describes.
	goType    reflect.Type
	encodings func() map[string]Encoding
	// selfDecoding is true if goType has a JSON form of its own.
	selfDecoding bool
}

// Shape returns the sort of value.
func (t *Type) Shape() Shape {
	if t == nil {
		return Any
	}
	return t.shape
}

// Field returns the type of the value under a key, and whether there can be one.
// Any key can be in a Map, in Any, and in an Object that preserves unknown fields.
func (t *Type) Field(name string) (*Type, bool) {
	switch t.Shape() {
	case Any:
		return nil, true
	case Map:
		return t.elem(), true
	case Object:
		field, found := t.fields()[name]
		return field, found || t.open
	default:
		return nil, false
	}
}

// FieldNames returns the sorted names of an Object's fields.
func (t *Type) FieldNames() []string {
	if t.Shape() != Object {
		return nil
	}
	return slices.Sorted(maps.Keys(t.fields()))
}

// Elem returns the type of a List's items or a Map's values.
func (t *Type) Elem() *Type {
	if t == nil || t.elem == nil {
		return nil
	}
	return t.elem()
}

// ListKeys returns the fields that identify an item of a List, if it has any.
func (t *Type) ListKeys() []string {
	if t == nil {
		return nil
	}
	return t.listKeys
}

// At returns the type of the values at a path, and whether there can be any.
func (t *Type) At(path fieldpath.Path) (*Type, bool) {
	for _, step := range path {
		found := t.Shape() == Any || t.Shape() == List || t.Shape() == Map && step.Kind == fieldpath.Each
		if step.Kind == fieldpath.Key {
			t, found = t.Field(step.Key)
		} else {
			t = t.Elem()
		}
		if !found {
			return nil, false
		}
	}
	return t, true
}

// Meant returns a remedy for a key that an Object lacks: a field that is spelt nearly so, or else
// the field of that name a little further down. It may be empty.
func (t *Type) Meant(key string) string {
	if remedy := diag.Suggest(key, t.FieldNames()); remedy != "" {
		return remedy
	}
	type place struct {
		path fieldpath.Path
		*Type
	}
	const deepest = 4
	for queue := []place{{nil, t}}; len(queue) > 0 && len(queue[0].path) <= deepest; queue = queue[1:] {
		for _, name := range queue[0].FieldNames() {
			next := place{queue[0].path.Key(name), queue[0].fields()[name]}
			if name == key {
				return fmt.Sprintf("did you mean %s?", next.path)
			}
			if next.Shape() == List {
				next = place{next.path.Each(), next.Elem()}
			}
			queue = append(queue, next)
		}
	}
	return ""
}
