package typecheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// value is what an expression can give. With no choices it can give anything.
type value struct {
	choices []choice
	// path is where in the object the value comes from, if it does.
	path fieldpath.Path
	// optional is true if the choices are inside an optional.
	optional bool
	// every is true if each of the choices does occur, as the items of a parameter do.
	every bool
}

// choice is one type that a value can have: that of a field, or one that CEL computes.
type choice struct {
	field *schema.Type
	// entry is true if the field is an entry of a map, such as a label.
	entry bool
	// computed is nil for a field. A computed list or map has items, unless it is empty.
	computed *cel.Type
	items    *value
}

var (
	listType = cel.ListType(cel.DynType)
	mapType  = cel.MapType(cel.DynType, cel.DynType)
	boolean  = computed(cel.BoolType)
)

// shapeTypes gives the types that a field can have in a request. An object is a map there.
var shapeTypes = map[schema.Shape][]*cel.Type{
	schema.Object: {mapType}, schema.Map: {mapType}, schema.List: {listType},
	schema.String: {cel.StringType}, schema.Boolean: {cel.BoolType},
	schema.Integer: {cel.IntType}, schema.Number: {cel.DoubleType, cel.IntType},
	schema.Quantity: {cel.StringType, cel.IntType}, schema.IntOrString: {cel.StringType, cel.IntType},
}

func ofField(t *schema.Type, entry bool) value {
	if t.Shape() == schema.Any {
		return value{}
	}
	return value{choices: []choice{{field: t, entry: entry}}}
}

func computed(t *cel.Type) value {
	switch t.Kind() {
	case cel.ListKind:
		return collection(listType, computed(t.Parameters()[0]))
	case cel.MapKind:
		return collection(mapType, computed(t.Parameters()[1]))
	case cel.BoolKind, cel.IntKind, cel.UintKind, cel.DoubleKind, cel.StringKind, cel.BytesKind, cel.NullTypeKind, cel.TimestampKind, cel.DurationKind:
		return value{choices: []choice{{computed: t}}}
	}
	return value{}
}

func collection(t *cel.Type, items ...value) value {
	c := choice{computed: t}
	if len(items) > 0 {
		c.items = ptr.To(union(items...))
	}
	return value{choices: []choice{c}}
}

// ofParam returns the type of a parameter's value.
func ofParam(given any) value {
	switch given := given.(type) {
	case string:
		return computed(cel.StringType)
	case int64:
		return computed(cel.IntType)
	case bool:
		return boolean
	case []any:
		items := make([]value, len(given))
		for i, item := range given {
			items[i] = ofParam(item)
		}
		list := collection(listType, items...)
		if len(items) > 0 {
			list.choices[0].items.every = true
		}
		return list
	}
	return value{}
}

// mostChoices bounds the work on one value. Past it, nothing is known.
const mostChoices = 64

// union returns a value that can be any of the given ones.
func union(values ...value) (all value) {
	for i, v := range values {
		if len(v.choices) == 0 || len(all.choices) > mostChoices || i > 0 && v.optional != all.optional {
			return value{}
		}
		for _, c := range v.choices {
			if !slices.Contains(all.choices, c) {
				all.choices = append(all.choices, c)
			}
		}
		all.every = v.every && len(values) == 1
		if all.optional = v.optional; all.path == nil {
			all.path = v.path
		}
	}
	return all
}

func (c choice) types() []*cel.Type {
	if c.computed != nil {
		return []*cel.Type{c.computed}
	}
	return shapeTypes[c.field.Shape()]
}

func (c choice) is(t *cel.Type) bool {
	return slices.ContainsFunc(c.types(), func(own *cel.Type) bool { return own.TypeName() == t.TypeName() })
}

// canBe reports whether the value can be passed as a type.
func (v value) canBe(t *cel.Type) bool {
	switch {
	case len(v.choices) == 0, t.Kind() == cel.DynKind, t.Kind() == cel.AnyKind, t.Kind() == cel.TypeParamKind:
		return true
	case v.optional:
		return t.TypeName() == types.OptionalType.TypeName()
	}
	return slices.ContainsFunc(v.choices, func(c choice) bool { return c.is(t) })
}

// canEqual reports whether two values can be equal. Any field can be null, and numbers compare across types.
func (v value) canEqual(other value) bool {
	if len(v.choices) == 0 || v.optional || other.optional || v.canBe(cel.NullType) || other.canBe(cel.NullType) || v.canBeNumber() && other.canBeNumber() {
		return true
	}
	return slices.ContainsFunc(v.choices, func(c choice) bool { return slices.ContainsFunc(c.types(), other.canBe) })
}

func (v value) canBeNumber() bool {
	return v.canBe(cel.IntType) || v.canBe(cel.UintType) || v.canBe(cel.DoubleType)
}

func (v value) hasQuantity() bool {
	return !v.optional && slices.ContainsFunc(v.choices, func(c choice) bool { return c.field.Shape() == schema.Quantity })
}

// items returns the items of a list, or the values of a map.
func (v value) items() value {
	var items []value
	for _, c := range v.choices {
		switch {
		case c.items != nil:
			items = append(items, *c.items)
		case c.field != nil:
			items = append(items, ofField(c.field.Elem(), c.field.Shape() == schema.Map))
		}
	}
	all := union(items...)
	if v.path != nil {
		all.path = v.path.Each()
	}
	return all
}

// field returns the value under a key, and whether there can be one.
func (v value) field(key string) (value, bool) {
	var found []value
	missed := false
	for _, c := range v.choices {
		if c.computed != nil {
			if c.computed == mapType && c.items != nil {
				found = append(found, *c.items)
			}
		} else if t, has := c.field.Field(key); has {
			found = append(found, ofField(t, c.field.Shape() == schema.Map))
		} else {
			missed = true
		}
	}
	field := union(found...)
	if v.path != nil {
		field.path = v.path.Key(key)
	}
	return field, len(found) > 0 || !missed
}

var typeWords = map[string]string{
	"bool": "a boolean", "int": "an integer", "uint": "an integer", "double": "a number", "string": "a string",
	"list": "a list", "map": "a map", "null_type": "null",
}

// kind names the value's type, as in "an integer".
func (v value) kind() string {
	switch {
	case len(v.choices) == 0:
		return "any value"
	case v.optional:
		return "an optional"
	case v.choices[0].field != nil:
		return v.choices[0].field.Shape().String()
	}
	name := v.choices[0].computed.TypeName()
	return cmp.Or(typeWords[name], name)
}

// String names the value's type and origin, as in "an integer (spec.replicas)".
func (v value) String() string {
	if len(v.path) == 0 {
		return v.kind()
	}
	return fmt.Sprintf("%s (%s)", v.kind(), v.path)
}
