package dialect

import (
	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// loops holds the macros that bind two variables: an index or key, and its value.
var loops = Library{
	".all":               overKeys("all"),
	".exists":            overKeys("exists"),
	".exists_one":        overKeys("exists_one"),
	".existsOne":         overKeys("exists_one"),
	".transformList":     overKeys("map"),
	".transformMap":      buildsMap,
	".transformMapEntry": buildsMap,
}

// No older macro gives a map.
var buildsMap = Function{Since: expr.TwoVariableLoops, Rewrite: func([]expr.Expr) (expr.Expr, error) {
	return nil, needs(expr.TwoVariableLoops, "")
}}

// overKeys runs the one-variable macro over the indexes or keys instead.
func overKeys(macro string) Function {
	return Function{Since: expr.TwoVariableLoops, Rewrite: func(operands []expr.Expr) (expr.Expr, error) {
		if len(operands) < 4 || operands[1].Kind() != ast.IdentKind || operands[2].Kind() != ast.IdentKind {
			return nil, nil
		}
		key, value := operands[1], operands[2].AsIdent()
		collection := expr.Ident(expr.Fresh("entries", operands[1:]...))
		binding := map[string]expr.Expr{value: expr.Template(`_0[_1]`, collection, key)}
		var body []expr.Expr
		for _, part := range operands[3:] {
			body = append(body, expr.Substitute(part, binding))
		}
		keys := expr.Template(`type(_0) == map ? _0 : dyn(lists.range(size(_0)))`, collection)
		return expr.Let(collection.AsIdent(), expr.Dyn(operands[0]), expr.Loop(keys, macro, key.AsIdent(), body...)), nil
	}}
}
