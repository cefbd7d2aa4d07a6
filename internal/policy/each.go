package policy

import "github.com/bylaw-dev/bylaw/internal/cel/expr"

// eachVariable marks the tree of EachOf.
const eachVariable = "eachViolation"

// EachOf returns the message for ${each(LIST)}, which is one violation for each string of the list.
// It is a string like any other message, with a line for each.
func EachOf(list expr.Expr) expr.Expr {
	line := expr.Template(`string(_0).replace("\n", " ")`, expr.Ident(eachVariable))
	return expr.Template(`_0.join("\n")`, expr.Loop(list, "map", eachVariable, line))
}

// AsEach returns the list of strings in a message that EachOf made, whatever a stage has put around it since.
func AsEach(message expr.Expr) (list expr.Expr, ok bool) {
	if !expr.Contains(message, func(e expr.Expr) bool { return expr.IsIdent(e, eachVariable) }) {
		return nil, false
	}
	return expr.Template(`_0.split("\n")`, message), true
}
