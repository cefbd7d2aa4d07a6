package validating

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
)

// conjoin returns the conjunction of tests, in which each is made once, and so is each condition
// and each pass over a collection:
//
//	(c ? x : true) && (c ? y : true)   is   c ? x && y : true
//	list.all(v, x) && list.all(v, y)   is   list.all(v, x && y)
//
// In CEL a false operand absorbs an error wherever it stands, so both forms also fail alike.
func conjoin(tests []expr.Expr) expr.Expr {
	var alike [][]expr.Expr
	for _, test := range tests {
		for _, term := range expr.Terms(operators.LogicalAnd, test) {
			i := slices.IndexFunc(alike, func(others []expr.Expr) bool { return canMerge(others[0], term) })
			if i < 0 {
				i, alike = len(alike), append(alike, nil)
			}
			alike[i] = append(alike[i], term)
		}
	}
	joined := make([]expr.Expr, len(alike))
	for i, each := range alike {
		joined[i] = merge(each)
	}
	return expr.And(joined...)
}

func canMerge(a, b expr.Expr) bool {
	if isProvided(a) && isProvided(b) || isAll(a) && isAll(b) {
		return expr.Same(expr.Children(a)[0], expr.Children(b)[0])
	}
	return expr.Same(a, b)
}

func isProvided(e expr.Expr) bool {
	return expr.IsCall(e, operators.Conditional) && expr.IsBool(expr.Children(e)[2], true)
}

func isAll(e expr.Expr) bool { return expr.IsCall(e, operators.All) && len(expr.LoopVariables(e)) == 1 }

func merge(tests []expr.Expr) expr.Expr {
	first, bodies := tests[0], make([]expr.Expr, len(tests))
	switch {
	case isProvided(first):
		for i, test := range tests {
			bodies[i] = expr.Children(test)[1]
		}
		return lower.Provided(expr.Children(first)[0], conjoin(bodies))
	case isAll(first):
		name := expr.Fresh(expr.LoopVariables(first)[0], tests...)
		for i, test := range tests {
			bodies[i] = expr.Substitute(expr.Children(test)[2], map[string]expr.Expr{expr.LoopVariables(test)[0]: expr.Ident(name)})
		}
		return expr.Loop(expr.Children(first)[0], operators.All, name, conjoin(bodies))
	}
	return first
}
