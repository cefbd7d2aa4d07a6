package symbolic

import (
	"math/bits"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Kind is a set of the sorts of JSON value.
type Kind uint8

// The kinds, and some sets of them.
const (
	Null Kind = 1 << iota
	Bool
	Int
	Double
	String
	List
	Object
	// Set is no part of JSON, or of CEL. Only NewSet makes one.
	Set

	Number  = Int | Double
	Scalar  = Bool | Number | String
	NotNull = Scalar | List | Object
	AnyKind = Null | NotNull
)

// KindsOf holds the kinds of a stored value by the shape of its schema. It has none for one that may be anything.
var KindsOf = map[schema.Shape]Kind{
	schema.Object: Object, schema.Map: Object, schema.List: List, schema.String: String, schema.Integer: Int, schema.Number: Number,
	schema.Boolean: Bool, schema.Quantity: String, schema.IntOrString: Int | String,
}

func (k Kind) count() int { return bits.OnesCount8(uint8(k)) }

// Format is what is known of a string.
type Format uint8

// The formats. All but Free are plain.
const (
	// Free is any text.
	Free Format = iota
	// Plain has no wildcard, operator, space or bracket, as in a name or label.
	Plain
	// Quantity is an amount such as 128Mi.
	Quantity
	// Duration is a length of time such as 90s.
	Duration
)

// Presence says whether an object has a key.
type Presence uint8

// The values of Presence.
const (
	Maybe Presence = iota
	Always
	Never
)

// Type is what is known of a value beforehand. A function that is nil knows nothing.
type Type struct {
	Kinds Kind
	// Format is that of a string, and Keys that of an object's keys.
	Format, Keys Format
	// Item gives the type of a list's items, or of an object's values.
	Item func() Type
	// Field gives the type under a key. Without it, Item stands for every key.
	Field func(key string) (Type, Presence)
	// Only is the one string that the value can be, if it is not empty.
	Only string
	// Filled is set for a list that always has an item.
	Filled bool
	// noAmount marks a string that is no number, quantity or duration.
	noAmount bool
	// mixed marks one of all the values of an object. They are seldom all of one kind.
	mixed bool
}

// isOpaque reports whether nothing is known of a value. One that is read by a key is then taken
// to be an object, which spares a test of its type at every step of a path.
func (t Type) isOpaque() bool { return t.Kinds|Null == AnyKind && !t.mixed }

// Any is the type of a value of which nothing is known.
var Any = Type{Kinds: AnyKind}

// Unchecked is Any for a reader that must not fail on a value of the wrong kind, however deep.
func Unchecked() Type { return Type{Kinds: AnyKind, Item: Unchecked, mixed: true} }

// ListOf returns the type of a list.
func ListOf(item Type) Type { return Type{Kinds: List, Item: func() Type { return item }} }

// ItemType returns the type of a list's items, or of an object's values.
func (t Type) ItemType() Type {
	if t.Item == nil {
		return Any
	}
	return t.Item()
}

// FieldType returns the type under a key of an object.
func (t Type) FieldType(key string) (Type, Presence) {
	if t.Field == nil {
		return t.ItemType(), Maybe
	}
	return t.Field(key)
}

// union returns a type that holds the values of both.
func union(a, b Type) Type {
	either := func(kinds Kind, x, y Format) Format {
		switch {
		case a.Kinds&kinds == 0:
			return y
		case b.Kinds&kinds == 0 || x == y:
			return x
		}
		return min(x, y, Plain)
	}
	both := Type{Kinds: a.Kinds | b.Kinds, Format: either(String, a.Format, b.Format), Keys: either(Object, a.Keys, b.Keys)}
	both.mixed = a.mixed || b.mixed
	switch {
	case a.Kinds&(List|Object) == 0:
		both.Item, both.Field = b.Item, b.Field
	case b.Kinds&(List|Object) == 0:
		both.Item, both.Field = a.Item, a.Field
	default:
		both.Item = func() Type { return union(a.ItemType(), b.ItemType()) }
		both.Field = func(key string) (Type, Presence) {
			x, inA := a.FieldType(key)
			y, inB := b.FieldType(key)
			if inA != inB {
				inA = Maybe
			}
			return union(x, y), inA
		}
	}
	return both
}
