package compile

import (
	"maps"
	"slices"

	"github.com/google/cel-go/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// readConstant follows a chain into a value as far as the value goes, and writes the part that
// is reached with place, which must give it the type dyn that the chain had.
func readConstant(value any, c expr.Chain, place func(any) expr.Expr) expr.Expr {
	done := 0
	for ; done < len(c.Steps); done++ {
		fields, isMap := value.(map[string]any)
		if !isMap {
			break
		}
		next, found := fields[c.Steps[done].Key]
		if !found {
			if c.Test && (done == len(c.Steps)-1 || c.IsOptional(done+1)) {
				return expr.False
			}
			value = map[string]any{} // The step then fails, or gives none, just as it would have.
			break
		}
		value = next
	}
	rest := expr.Chain{Root: place(value), Steps: slices.Clone(c.Steps[done:]), Test: c.Test}
	switch {
	case !c.IsOptional(done):
	case len(rest.Steps) > 0:
		rest.Steps[0].Optional = true
	case !c.Test:
		return expr.Template("optional.of(_0)", rest.Root)
	}
	return rest.Expr()
}

func dynLiteral(value any) expr.Expr { return expr.Dyn(expr.Literal(value)) }

// typedLiteral returns a literal that has exactly the given type as a variable, or nil.
func typedLiteral(value any, t *cel.Type) expr.Expr {
	if t.Kind() == cel.DynKind {
		return dynLiteral(value)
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
		entries = append(entries, expr.Entry{Key: key, Value: literal})
	}
	return expr.Map(entries...)
}
