package policy

import "github.com/bylaw-dev/bylaw/internal/cel/expr"

// eachVariable marks the tree of EachOf.
const eachVariable = "eachViolation"

// EachOf returns the message for ${each(LIST)}: one violation for each string of the list. To a
// reader that does not ask AsEach, it is one string that holds them all.
func EachOf(list expr.Expr) expr.Expr {
	return expr.Method(expr.Loop(list, "map", eachVariable, expr.Call("string", expr.Ident(eachVariable))), "join", expr.String("; "))
}

// AsEach returns the list of strings in a message that EachOf made.
func AsEach(message expr.Expr) (list expr.Expr, ok bool) {
	if !expr.IsCall(message, "join") {
		return nil, false
	}
	list = expr.Children(message)[0]
	names := expr.LoopVariables(list)
	return list, len(names) == 1 && names[0] == eachVariable
}
