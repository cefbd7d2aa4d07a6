package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
)

// The constants of CEL.
var (
	True  = newLiteral(types.True)
	False = newLiteral(types.False)
	Null  = newLiteral(types.NullValue)
)

// Bool returns a boolean constant.
func Bool(value bool) Expr {
	if value {
		return True
	}
	return False
}

// Int returns an integer constant.
func Int(value int64) Expr { return newLiteral(types.Int(value)) }

// Double returns a floating-point constant, which must be finite.
func Double(value float64) Expr { return newLiteral(types.Double(value)) }

// String returns a string constant. Whatever the text holds, it stays text.
func String(value string) Expr {
	return newLiteral(types.String(strings.ToValidUTF8(value, "\uFFFD")))
}

// Strings returns a list of string constants.
func Strings(values ...string) Expr {
	items := make([]Expr, len(values))
	for i, value := range values {
		items[i] = String(value)
	}
	return List(items...)
}

// List returns a list. The API server wants its items to be of one type; wrap them in Dyn if they are not.
func List(items ...Expr) Expr { return newNode(ast.ListKind, "", items) }

// Entry is an entry of a map, or a field of a struct. The value of an optional entry is an optional, and none leaves the entry out.
type Entry struct {
	Key, Value Expr
	Optional   bool
}

// Map returns a map. The API server wants its values to be of one type; wrap them in Dyn if they are not.
func Map(entries ...Entry) Expr {
	var children []Expr
	for _, entry := range entries {
		children = append(children, entry.Key, entry.Value)
	}
	return marked(newNode(ast.MapKind, "", children), optionalAmong(entries), nil)
}

// Struct returns a value such as JSONPatch{op: "add"}. The keys must be string constants.
func Struct(typeName string, fields ...Entry) Expr {
	names, values := make([]string, len(fields)), make([]Expr, len(fields))
	for i, field := range fields {
		names[i], _ = AsString(field.Key)
		values[i] = field.Value
	}
	return marked(newNode(ast.StructKind, typeName, values), optionalAmong(fields), names)
}

func optionalAmong(entries []Entry) (indexes []int32) {
	for i, entry := range entries {
		if entry.Optional {
			indexes = append(indexes, int32(i))
		}
	}
	return indexes
}

// marked completes a new node.
func marked(e Expr, optional []int32, fields []string) Expr {
	if len(optional)+len(fields) > 0 {
		e.marks = &marks{optional, fields}
	}
	return e
}

// Entries returns those of a map or a struct. Any other node has none.
func Entries(e Expr) (entries []Entry) {
	for i, child := range e.children {
		if e.Kind() == ast.StructKind {
			entries = append(entries, Entry{String(e.marks.fields[i]), child, e.isOptional(i)})
		} else if e.Kind() == ast.MapKind && i%2 == 1 {
			entries = append(entries, Entry{e.children[i-1], child, e.isOptional(i / 2)})
		}
	}
	return entries
}

// Literal returns the constant for a value of an unstructured object.
func Literal(value any) Expr {
	switch value := value.(type) {
	case nil:
		return Null
	case bool:
		return Bool(value)
	case int64:
		return Int(value)
	case float64:
		return Double(value)
	case string:
		return String(value)
	case []any:
		return List(ofOneType(value)...)
	case map[string]any:
		keys := slices.Sorted(maps.Keys(value))
		values := make([]any, len(keys))
		for i, key := range keys {
			values[i] = value[key]
		}
		entries := make([]Entry, len(keys))
		for i, literal := range ofOneType(values) {
			entries[i] = Entry{Key: String(keys[i]), Value: literal}
		}
		return Map(entries...)
	}
	panic(fmt.Sprintf("%T does not occur in unstructured objects", value))
}

func ofOneType(values []any) []Expr {
	literals := make([]Expr, len(values))
	alike := true
	for i, value := range values {
		literals[i] = Literal(value)
		alike = alike && literals[i].Kind() == ast.LiteralKind && literals[i].AsLiteral().Type() == literals[0].AsLiteral().Type()
	}
	if !alike {
		for i, literal := range literals {
			literals[i] = Dyn(literal)
		}
	}
	return literals
}

// AsLiteral is the reverse of Literal, for the constants that are no map.
func AsLiteral(e Expr) (value any, ok bool) {
	switch e = Bare(e); {
	case e.Kind() == ast.LiteralKind:
		room := math.MaxInt
		value = unstructure(e.AsLiteral(), &room)
		return value, room >= 0
	case !IsPlainList(e):
		return nil, false
	}
	items := make([]any, len(e.children))
	for i, item := range e.children {
		if items[i], ok = AsLiteral(item); !ok {
			return nil, false
		}
	}
	return items, true
}

// AsString returns the text of a string constant.
func AsString(e Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

// IsBool reports whether e is the given constant.
func IsBool(e Expr, value bool) bool {
	constant, ok := e.AsLiteral().(types.Bool)
	return ok && bool(constant) == value
}

// IsNull reports whether e is the constant null.
func IsNull(e Expr) bool {
	_, ok := e.AsLiteral().(types.Null)
	return ok
}

// IsEmptyList reports whether e is written as [].
func IsEmptyList(e Expr) bool { return e.Kind() == ast.ListKind && len(e.children) == 0 }

// IsPlainList reports whether e is written as a list, and no item is marked with a ?.
func IsPlainList(e Expr) bool { return e.Kind() == ast.ListKind && e.marks == nil }
