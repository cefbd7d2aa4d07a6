package tidy

import (
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// withDefaults spells `has(x.a) && x.a == "b"` as `x.?a.orValue("") == "b"`, and likewise
// `!has(x.a) || x.a == false`, where a default decides the test as the absent one does.
func withDefaults(e expr.Expr) expr.Expr {
	e = expr.MapChildren(e, withDefaults)
	for operator, join := range junctions {
		if !expr.IsCall(e, operator) {
			continue
		}
		var kept []expr.Expr
		terms := expr.Terms(operator, e)
		for _, term := range terms {
			if last := len(kept) - 1; last >= 0 {
				if both := defaulted(kept[last], term, operator == operators.LogicalOr); both != nil {
					kept[last] = both
					continue
				}
			}
			kept = append(kept, term)
		}
		if len(kept) < len(terms) {
			return join(kept...)
		}
	}
	return e
}

var junctions = map[string]func(...expr.Expr) expr.Expr{operators.LogicalAnd: expr.And, operators.LogicalOr: expr.Or}

// defaulted returns one test for a guard and the test that it guards, or nil. Where the value is absent, the two give whenAbsent.
func defaulted(guard, test expr.Expr, whenAbsent bool) expr.Expr {
	if whenAbsent {
		guard = expr.Not(guard)
	}
	present, ok := simplify.AsPresence(guard)
	sides := expr.Children(test)
	if !ok || len(sides) != 2 || !expr.IsCall(test, operators.Equals) && !expr.IsCall(test, operators.NotEquals) {
		return nil
	}
	read := expr.AsChain(sides[0])
	if read.Test || read.IsOptional(len(read.Steps)) || len(read.Steps) != len(present.Steps) || !simplify.LeadsThrough(read, present) {
		return nil
	}
	value, _ := expr.AsLiteral(sides[1])
	operator := test.AsCall().FunctionName()
	var empty expr.Expr
	switch value.(type) {
	case string:
		empty = expr.String("")
	case bool:
		empty = expr.Bool(expr.IsBool(simplify.Compare(operator, expr.True, sides[1]), whenAbsent))
	default:
		return nil
	}
	if !expr.IsBool(simplify.Compare(operator, empty, sides[1]), whenAbsent) {
		return nil
	}
	return expr.Call(operator, simplify.OrValue(present, empty), sides[1])
}
