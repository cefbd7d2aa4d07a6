package pool

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// A fast path may compute ahead of need only what cannot fail. Beside a pod's containers, that is chiefly
// a choice among them by name or image, such as the images that a policy exempts. Every
// container has a name, and the fast path makes sure of the images.

// Sort is what an expression that cannot fail gives.
type Sort int

// The sorts.
const (
	MayFail Sort = iota
	ATest
	aText
	aContainer
	someTexts
	SomeContainers
	// APod is a pod, or the place of one.
	APod
)

// signature is a function or macro with the sorts of its operands. Those of a macro are what it runs over, and its body.
type signature struct {
	function    string
	left, right Sort
}

var infallible = map[signature]Sort{
	{operators.LogicalNot, ATest, MayFail}:    ATest,
	{operators.LogicalAnd, ATest, ATest}:      ATest,
	{operators.LogicalOr, ATest, ATest}:       ATest,
	{operators.Equals, aText, aText}:          ATest,
	{operators.In, aText, someTexts}:          ATest,
	{"startsWith", aText, aText}:              ATest,
	{"endsWith", aText, aText}:                ATest,
	{"string", aText, MayFail}:                aText,
	{"dyn", aText, MayFail}:                   aText,
	{"dyn", someTexts, MayFail}:               someTexts,
	{operators.Exists, someTexts, ATest}:      ATest,
	{operators.Filter, SomeContainers, ATest}: SomeContainers,
	{operators.Map, SomeContainers, aText}:    someTexts,
}

var itemOf = map[Sort]Sort{someTexts: aText, SomeContainers: aContainer}

// sortOf tells what an expression gives if it cannot fail on a pod. The names are the variables of the loops around it.
func (p Pool) sortOf(e expr.Expr, names map[string]Sort) Sort {
	operands := expr.Children(e)
	if _, isText := expr.AsString(e); isText {
		return aText
	}
	if access, ok := expr.AsVariable(e); ok && !access.Optional {
		return p[access.Key].Sort
	}
	switch operand, access, isAccess := expr.AsAccess(e); {
	case e.Kind() == ast.IdentKind:
		return names[e.AsIdent()]
	case e.Kind() == ast.ListKind && !slices.ContainsFunc(operands, func(item expr.Expr) bool { return p.sortOf(item, names) != aText }):
		return someTexts
	case isAccess && !access.Optional && (access.Key == "name" || access.Key == "image") && p.sortOf(operand, names) == aContainer:
		return aText
	case e.Kind() != ast.CallKind || len(operands) == 0:
		return MayFail
	}
	return p.sortOfCall(e, operands, names)
}

func (p Pool) sortOfCall(e expr.Expr, operands []expr.Expr, names map[string]Sort) Sort {
	s := signature{function: e.AsCall().FunctionName(), left: p.sortOf(operands[0], names)}
	switch {
	case s.left == MayFail:
	case expr.IsLoop(e) && len(operands) == 3:
		inner := map[string]Sort{}
		maps.Copy(inner, names)
		inner[operands[1].AsIdent()] = itemOf[s.left]
		s.right = p.sortOf(operands[2], inner)
	case len(operands) == 2:
		s.right = p.sortOf(operands[1], names)
	}
	return infallible[s]
}
