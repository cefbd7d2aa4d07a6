package expr

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// Optionals holds the names, and each variables.NAME, whose value may be or hold an optional.
type Optionals map[string]bool

// Declare notes what a variable of the policy is set to.
func (o Optionals) Declare(name string, value Expr) { o["variables."+name] = o.mayHold(value) }

// DropIdleOrValue replaces x.orValue(y) by x where x is no optional. Kyverno, and cel-go before
// v0.28, let such a call pass x through, and policies rely on it. Newer API servers fail on it.
func (o Optionals) DropIdleOrValue(e Expr) Expr {
	if e.calls&orValueBit == 0 {
		return e
	}
	scope, inner := o, o.inside(e)
	e = MapChildren(e, func(child Expr) Expr {
		child, scope = scope.DropIdleOrValue(child), inner
		return child
	})
	if IsOrValue(e) && !o.mayHold(e.AsCall().Target()) {
		return e.AsCall().Target()
	}
	return e
}

var orValueBit = bitsOf("orValue")

// IsOrValue reports whether e is x.orValue(y).
func IsOrValue(e Expr) bool {
	return IsCall(e, "orValue") && e.AsCall().IsMemberFunction() && len(e.AsCall().Args()) == 1
}

// inside returns the scope of all operands of e but the first.
func (o Optionals) inside(e Expr) Optionals {
	names, optional := LoopVariables(e), true
	switch {
	case IsCall(e, "bind") && len(e.AsCall().Args()) > 0:
		names = []string{e.AsCall().Args()[0].AsIdent()}
	case len(names) == 0:
		return o
	default:
		optional = o.mayHold(e.AsCall().Target())
	}
	inner := maps.Clone(o)
	for _, name := range names {
		inner[name] = optional
	}
	return inner
}

var (
	giveOptionals = []string{
		operators.OptSelect, operators.OptIndex, "of", "ofNonZeroValue", "none", "or", "optMap", "optFlatMap",
		"first", "last", "extract", "validate", "bind",
	}
	giveBooleans = []string{operators.Has, "hasValue", "all", "exists", "exists_one", "existsOne"}
)

// mayHold errs towards true.
func (o Optionals) mayHold(e Expr) bool {
	if access, ok := AsVariable(e); ok {
		return access.Optional || o["variables."+access.Key]
	}
	operands := Children(e)
	switch {
	case e.Kind() == ast.IdentKind:
		return o[e.AsIdent()]
	case e.Kind() != ast.CallKind:
		return slices.ContainsFunc(operands, o.mayHold)
	case slices.Contains(giveOptionals, e.AsCall().FunctionName()):
		return true
	case slices.Contains(giveBooleans, e.AsCall().FunctionName()):
		return false
	case IsOrValue(e), IsCall(e, operators.Conditional):
		return slices.ContainsFunc(operands[1:], o.mayHold)
	case IsCall(e, "filter") && len(operands) > 0:
		return o.mayHold(operands[0])
	case IsLoop(e) && !IsCall(e, "sortBy"):
		return o.inside(e).mayHold(operands[len(operands)-1])
	}
	return slices.ContainsFunc(operands, o.mayHold)
}
