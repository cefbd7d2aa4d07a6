package tidy

import (
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// width is the length of a line past which it is broken.
const width = 100

// Layout prints an expression with a line for each term that does not fit beside the others, indented by its nesting.
func Layout(e expr.Expr) string { return layout(expr.AsPrinted(e), "") }

// layout prints a node whose first line is already indented.
func layout(e expr.Expr, indent string) string {
	flat, operands, deeper := expr.Print(e), expr.Children(e), indent+"  "
	switch {
	case len(indent)+len(flat) <= width:
	case expr.IsCall(e, operators.LogicalAnd), expr.IsCall(e, operators.LogicalOr):
		operator := e.AsCall().FunctionName()
		var lines []string
		for _, term := range expr.Terms(operator, e) {
			lines = append(lines, operand(term, indent))
		}
		return strings.Join(lines, " "+strings.Trim(operator, "_")+"\n"+indent)
	case expr.IsCall(e, operators.Conditional):
		return operand(operands[0], indent) + "\n" + deeper + "? " + operand(operands[1], deeper) + "\n" + deeper + ": " + operand(operands[2], deeper)
	case expr.IsCall(e, operators.LogicalNot) && expr.IsLoop(operands[0]):
		return "!" + layout(operands[0], indent)
	case expr.IsLoop(e) && len(operands) == 3:
		// The loop is printed around a stand-in for its body, which comes last.
		head := expr.Print(expr.Method(operands[0], e.AsCall().FunctionName(), operands[1], expr.Null))
		return strings.TrimSuffix(head, " null)") + "\n" + deeper + layout(operands[2], deeper) + ")"
	}
	return flat
}

// operand is layout for an operand of &&, || or ?:. One that is such an operator itself gets parentheses.
func operand(e expr.Expr, indent string) string {
	if expr.IsCall(e, operators.LogicalAnd) || expr.IsCall(e, operators.LogicalOr) || expr.IsCall(e, operators.Conditional) {
		return "(" + layout(e, indent+" ") + ")"
	}
	return layout(e, indent)
}
