package compile

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// A gate may compute ahead of need only what cannot fail. Beside a pod's containers, that is chiefly
// a choice among them by name or image, such as the images that a policy exempts. Every
// container has a name, and the gate makes sure of the images.

// sort is what an expression that cannot fail gives.
type sort int

const (
	mayFail sort = iota
	aTest
	aText
	aContainer
	someTexts
	someContainers
)

// signature is a function or macro with the sorts of its operands. Those of a macro are what it runs over, and its body.
type signature struct {
	function    string
	left, right sort
}

var total = map[signature]sort{
	{operators.LogicalNot, aTest, mayFail}:    aTest,
	{operators.LogicalAnd, aTest, aTest}:      aTest,
	{operators.LogicalOr, aTest, aTest}:       aTest,
	{operators.Equals, aText, aText}:          aTest,
	{operators.In, aText, someTexts}:          aTest,
	{"startsWith", aText, aText}:              aTest,
	{"endsWith", aText, aText}:                aTest,
	{"string", aText, mayFail}:                aText,
	{"dyn", aText, mayFail}:                   aText,
	{"dyn", someTexts, mayFail}:               someTexts,
	{operators.Exists, someTexts, aTest}:      aTest,
	{operators.Filter, someContainers, aTest}: someContainers,
	{operators.Map, someContainers, aText}:    someTexts,
}

var itemOf = map[sort]sort{someTexts: aText, someContainers: aContainer}

// sortOf tells what an expression gives if it cannot fail on a pod. The names are the variables of the loops around it.
func (p pool) sortOf(e expr.Expr, names map[string]sort) sort {
	operands := expr.Children(e)
	if _, isText := expr.AsString(e); isText {
		return aText
	}
	if access, ok := expr.AsVariable(e); ok && !access.Optional {
		return p[access.Key].sort
	}
	switch operand, access, isAccess := expr.AsAccess(e); {
	case e.Kind() == ast.IdentKind:
		return names[e.AsIdent()]
	case e.Kind() == ast.ListKind && !slices.ContainsFunc(operands, func(item expr.Expr) bool { return p.sortOf(item, names) != aText }):
		return someTexts
	case isAccess && !access.Optional && (access.Key == "name" || access.Key == "image") && p.sortOf(operand, names) == aContainer:
		return aText
	case e.Kind() != ast.CallKind || len(operands) == 0:
		return mayFail
	}
	return p.sortOfCall(e, operands, names)
}

func (p pool) sortOfCall(e expr.Expr, operands []expr.Expr, names map[string]sort) sort {
	s := signature{function: e.AsCall().FunctionName(), left: p.sortOf(operands[0], names)}
	switch {
	case s.left == mayFail:
	case expr.IsLoop(e) && len(operands) == 3:
		inner := map[string]sort{}
		maps.Copy(inner, names)
		inner[operands[1].AsIdent()] = itemOf[s.left]
		s.right = p.sortOf(operands[2], inner)
	case len(operands) == 2:
		s.right = p.sortOf(operands[1], names)
	}
	return total[s]
}
