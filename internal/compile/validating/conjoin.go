package validating

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
)

// conjoin returns the conjunction of tests, in which each is made once, and so is each condition
// and each pass over a collection:
//
//	(c ? x : true) && (c ? y : true)   is   c ? x && y : true
//	(c || x) && (c || y)               is   c || x && y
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
	switch {
	case isProvided(a) && isProvided(b), isAll(a) && isAll(b):
		return expr.Same(expr.Children(a)[0], expr.Children(b)[0])
	case expr.IsCall(a, operators.LogicalOr) && expr.IsCall(b, operators.LogicalOr):
		return expr.Same(expr.Terms(operators.LogicalOr, a)[0], expr.Terms(operators.LogicalOr, b)[0])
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
	case expr.IsCall(first, operators.LogicalOr):
		for i, test := range tests {
			bodies[i] = expr.Or(expr.Terms(operators.LogicalOr, test)[1:]...)
		}
		return expr.Or(expr.Terms(operators.LogicalOr, first)[0], conjoin(bodies))
	case isAll(first):
		name := expr.Fresh(expr.LoopVariables(first)[0], tests...)
		for i, test := range tests {
			bodies[i] = expr.Substitute(expr.Children(test)[2], map[string]expr.Expr{expr.LoopVariables(test)[0]: expr.Ident(name)})
		}
		return expr.Loop(expr.Children(first)[0], operators.All, name, conjoin(bodies))
	}
	return first
}

// withoutLists returns a test that is true exactly when the given one is, and that builds no list only to find it empty:
//
//	size(list.filter(v, bad).map(v, text)) == 0   is   list.all(v, !bad)
//
// Where the given test fails, this one may be false. That suits a fast path, which then leaves the request to the validations.
func withoutLists(test expr.Expr) expr.Expr {
	switch operands := expr.Children(test); {
	case expr.IsCall(test, operators.LogicalAnd), expr.IsCall(test, operators.LogicalOr):
		return expr.MapChildren(test, withoutLists)
	case isProvided(test):
		return lower.Provided(operands[0], withoutLists(operands[1]))
	case expr.IsCall(test, operators.Equals) && expr.IsCall(operands[0], "size") && expr.Same(operands[1], expr.Int(0)):
		return cmp.Or(selectsNothing(expr.Children(operands[0])[0]), test)
	}
	return test
}

// selectsNothing tests whether a filtered list is empty. It returns nil for any other list.
func selectsNothing(list expr.Expr) expr.Expr {
	switch operands := expr.Children(list); {
	case expr.IsCall(list, operators.Filter), expr.IsCall(list, operators.Map) && len(operands) == 4:
		return expr.Loop(operands[0], operators.All, operands[1].AsIdent(), expr.Not(operands[2]))
	case expr.IsCall(list, operators.Map):
		return selectsNothing(operands[0])
	}
	return nil
}
