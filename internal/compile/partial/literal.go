package partial

import (
	"maps"
	"slices"

	"github.com/google/cel-go/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// typedLiteral returns a literal that has exactly the given type as a variable, or nil.
func typedLiteral(value any, t *cel.Type) expr.Expr {
	if t.Kind() == cel.DynKind {
		return expr.DynLiteral(value)
	}
	switch value := value.(type) {
	case []any:
		if t.Kind() != cel.ListKind || len(value) == 0 && t.Parameters()[0].Kind() != cel.DynKind {
			return nil
		}
		return typedList(value, t.Parameters()[0])
	case map[string]any:
		if t.Kind() != cel.MapKind || len(value) == 0 || t.Parameters()[0].Kind() != cel.StringKind {
			return nil
		}
		return typedMap(value, t.Parameters()[1])
	}
	if literal := expr.Literal(value); literal.AsLiteral().Type().TypeName() == t.TypeName() {
		return literal
	}
	return nil
}

func typedList(values []any, item *cel.Type) expr.Expr {
	items := make([]expr.Expr, len(values))
	for i, value := range values {
		if items[i] = typedLiteral(value, item); items[i] == nil {
			return nil
		}
	}
	return expr.List(items...)
}

func typedMap(values map[string]any, item *cel.Type) expr.Expr {
	var entries []expr.Entry
	for _, key := range slices.Sorted(maps.Keys(values)) {
		literal := typedLiteral(values[key], item)
		if literal == nil {
			return nil
		}
		entries = append(entries, expr.Entry{Key: expr.String(key), Value: literal})
	}
	return expr.Map(entries...)
}
