package lookup

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// usage is what expressions do with the values at one path of a looked-up object.
// One that is empty is only tested for presence.
type usage struct {
	reading reading
	fields  map[string]*usage
	// elem is the usage of every item of a list, or value of a map.
	elem *usage
}

// reading is a set of ways to read a value.
type reading uint8

const (
	// asScalar reads a scalar, or only the type of a list or map.
	asScalar reading = 1 << iota
	// asEntries needs every item of a list, or key of a map.
	asEntries
	// asHaystack is the right side of `in`, which compares the items of a list.
	asHaystack
	// asWhole reads the value and all that is in it.
	asWhole
)

func (u *usage) field(key string) *usage {
	if u.fields == nil {
		u.fields = map[string]*usage{}
	}
	if u.fields[key] == nil {
		u.fields[key] = &usage{}
	}
	return u.fields[key]
}

func (u *usage) each() *usage {
	if u.elem == nil {
		u.elem = &usage{}
	}
	return u.elem
}

// add makes the usage include others, and returns it.
func (u *usage) add(others ...*usage) *usage {
	for _, other := range others {
		if other == nil {
			continue
		}
		u.reading |= other.reading
		for key, inner := range other.fields {
			u.field(key).add(inner)
		}
		if other.elem != nil {
			u.each().add(other.elem)
		}
	}
	return u
}

// depth is how many levels the usage reaches down.
func (u *usage) depth() (deepest int) {
	if u == nil {
		return 0
	}
	for _, inner := range u.fields {
		deepest = max(deepest, inner.depth())
	}
	return 1 + max(deepest, u.elem.depth())
}

var objectMeta = schema.TypeOf(metav1.ObjectMeta{})

// fieldType is Type.Field, but knows the metadata of a kind without a schema.
func fieldType(t *schema.Type, key string, atRoot bool) *schema.Type {
	if atRoot && key == "metadata" {
		return objectMeta
	}
	inner, _ := t.Field(key)
	return inner
}

// row returns what must be kept of an object.
func (u *usage) row(t *schema.Type) *index.Shape {
	if u.reading&asWhole != 0 || u.reading&asEntries != 0 || u.elem != nil {
		return u.shape(t)
	}
	return u.record(index.Record, t, true)
}

func (u *usage) record(form index.Form, t *schema.Type, atRoot bool) *index.Shape {
	s := &index.Shape{Form: form, Fields: map[string]*index.Shape{}}
	for key, inner := range u.fields {
		s.Fields[key] = inner.shape(fieldType(t, key, atRoot))
	}
	return s
}

// shape returns what must be kept of a value of a type.
func (u *usage) shape(t *schema.Type) *index.Shape {
	switch {
	case u.reading&asWhole != 0:
		return wholeShape(t)
	case u.reading == 0 && u.fields == nil && u.elem == nil:
		return &index.Shape{Form: index.Presence}
	}
	everyEntry := u.reading&asEntries != 0 || u.elem != nil
	item := new(usage).add(u.elem)
	if u.reading&asHaystack != 0 && (t.Shape() == schema.List || t.Shape() == schema.Any) {
		item.reading, everyEntry = asWhole, true
	}
	switch t.Shape() {
	case schema.List:
		return &index.Shape{Form: index.List, Elem: item.shape(t.Elem())}
	case schema.Map, schema.Object, schema.Any:
	default:
		return wholeShape(t)
	}
	item.add(slices.Collect(maps.Values(u.fields))...)
	switch {
	case !everyEntry && t.Shape() == schema.Any:
		return u.record(index.Any, t, false)
	case !everyEntry:
		return u.record(index.Record, t, false)
	case t.Shape() == schema.Map:
		return &index.Shape{Form: index.Map, Elem: item.shape(t.Elem())}
	}
	return &index.Shape{Form: index.Any, Elem: item.shape(nil)}
}

// How many levels are kept of a value that is read whole, where no schema says how to write them out.
// CEL has no recursion, so each level is more text.
const (
	unknownLevels, largeObjectLevels = 4, 9
	mostSpeltOut                     = 24
)

func wholeShape(t *schema.Type) *index.Shape {
	room := mostSpeltOut
	if s := speltOut(t, &room); room >= 0 {
		return s
	}
	return anyShape(largeObjectLevels)
}

// speltOut follows the schema, and takes one from the room for each value.
func speltOut(t *schema.Type, room *int) *index.Shape {
	if *room--; *room < 0 {
		return nil
	}
	switch t.Shape() {
	case schema.Any:
		return anyShape(unknownLevels)
	case schema.String:
		return &index.Shape{Form: index.Text}
	case schema.List:
		return &index.Shape{Form: index.List, Elem: speltOut(t.Elem(), room)}
	case schema.Map:
		return &index.Shape{Form: index.Map, Elem: speltOut(t.Elem(), room)}
	case schema.Object:
		if _, keepsUnknownFields := t.Field(""); keepsUnknownFields {
			return anyShape(largeObjectLevels)
		}
		s := &index.Shape{Form: index.Record, Fields: map[string]*index.Shape{}}
		for _, key := range t.FieldNames() {
			s.Fields[key] = speltOut(fieldType(t, key, false), room)
		}
		return s
	}
	return &index.Shape{Form: index.Scalar}
}

func anyShape(levels int) *index.Shape {
	if levels == 0 {
		return &index.Shape{Form: index.Scalar}
	}
	return &index.Shape{Form: index.Any, Elem: anyShape(levels - 1)}
}
