package index

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// longestKey is how many characters of a value count, so that a few long values cannot fill an index.
const longestKey = 512

// Values returns the column's values in an object, as text. A list, a map and null have the empty text.
func (c Column) Values(object map[string]any) []string {
	var found []string
	var walk func(value any, path fieldpath.Path)
	walk = func(value any, path fieldpath.Path) {
		if len(path) == 0 {
			found = append(found, ValueText(value))
			return
		}
		next := c.step(value, path[0])
		if len(next) == 0 && path[0].Kind == fieldpath.Key && c.Default != nil {
			found = append(found, *c.Default)
		}
		for _, inner := range next {
			walk(inner, path[1:])
		}
	}
	walk(object, c.Path)
	slices.Sort(found)
	return slices.Compact(found)
}

func (c Column) step(value any, s fieldpath.Step) (next []any) {
	switch value := value.(type) {
	case map[string]any:
		if inner, found := value[s.Key]; found && s.Kind == fieldpath.Key {
			return []any{inner}
		} else if s.Kind != fieldpath.Each {
			return nil
		}
		for key, inner := range value {
			if c.MapKeys {
				inner = key
			}
			next = append(next, inner)
		}
	case []any:
		if s.Kind == fieldpath.Each {
			return value
		} else if s.Kind == fieldpath.Index && s.Index < len(value) {
			return value[s.Index : s.Index+1]
		}
	}
	return next
}

// ValueText returns the text by which a value is found. It agrees with CEL's string().
func ValueText(value any) string {
	switch value.(type) {
	case string, int64, float64, bool:
		return fmt.Sprint(value)
	}
	return ""
}

// valueTextCEL is ValueText.
func valueTextCEL(value expr.Expr) expr.Expr {
	return expr.Template(`[dyn(_0)].map(v, type(v) == string || type(v) == int || type(v) == double || type(v) == bool ? string(v) : "")[0]`, value)
}

// sortKey returns the key under which a value is stored. The text before the first dot moves to
// the end, so that the hosts of one domain sort together and their bucket holds the domain once.
func sortKey(value string) string {
	if len(value) > longestKey {
		runes := []rune(value)
		value = string(runes[:min(len(runes), longestKey)])
	}
	first, rest, _ := strings.Cut(escape(value)+".", ".")
	return rest + first
}

// sortKeyCEL is sortKey.
func sortKeyCEL(value expr.Expr) expr.Expr {
	return expr.Template(`[_0].map(v, ((size(v) > _1 ? v.substring(0, _1) : v).replace(_2, _3) + ".").split(".", 2)).map(p, p[1] + p[0])[0]`,
		value, expr.Int(longestKey), expr.String(mark), expr.String(escapedMark))
}
