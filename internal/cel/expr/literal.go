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
	True  = factory.NewLiteral(0, types.True)
	False = factory.NewLiteral(0, types.False)
	Null  = factory.NewLiteral(0, types.NullValue)
)

// Bool returns a boolean constant.
func Bool(value bool) Expr {
	if value {
		return True
	}
	return False
}

// Int returns an integer constant.
func Int(value int64) Expr { return factory.NewLiteral(0, types.Int(value)) }

// Double returns a floating-point constant, which must be finite.
func Double(value float64) Expr { return factory.NewLiteral(0, types.Double(value)) }

// String returns a string constant. Whatever the text holds, it stays text.
func String(value string) Expr {
	return factory.NewLiteral(0, types.String(strings.ToValidUTF8(value, "\uFFFD")))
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
func List(items ...Expr) Expr { return factory.NewList(0, items, nil) }

// Entry is an entry of a map. The value of an optional entry is an optional, and none leaves the entry out.
type Entry struct {
	Key      string
	Value    Expr
	Optional bool
}

// Map returns a map. The API server wants its values to be of one type; wrap them in Dyn if they are not.
func Map(entries ...Entry) Expr {
	built := make([]ast.EntryExpr, len(entries))
	for i, entry := range entries {
		built[i] = factory.NewMapEntry(0, String(entry.Key), entry.Value, entry.Optional)
	}
	return factory.NewMap(0, built)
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
			entries[i] = Entry{Key: keys[i], Value: literal}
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
	switch {
	case IsCall(e, "dyn"):
		return AsLiteral(Children(e)[0])
	case e.Kind() == ast.LiteralKind:
		room := math.MaxInt
		value = unstructure(e.AsLiteral(), &room)
		return value, room >= 0
	case e.Kind() != ast.ListKind || len(e.AsList().OptionalIndices()) > 0:
		return nil, false
	}
	items := make([]any, e.AsList().Size())
	for i, item := range e.AsList().Elements() {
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
func IsEmptyList(e Expr) bool { return e.Kind() == ast.ListKind && e.AsList().Size() == 0 }
