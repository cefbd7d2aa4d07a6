package partial

import (
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// fold rewrites the calls that constants decide, from the leaves up.
func (ev *Evaluator) fold(e expr.Expr) expr.Expr {
	if e = expr.MapChildren(e, ev.fold); e.Kind() != ast.CallKind {
		return e
	}
	if e = ev.foldCall(e); e.Kind() == ast.CallKind && expr.IsBoolean(e) {
		if value, ok := ev.evaluate(e); ok {
			return expr.Literal(value)
		}
	}
	return e
}

func (ev *Evaluator) foldCall(e expr.Expr) expr.Expr {
	switch function := e.AsCall().FunctionName(); function {
	case operators.LogicalNot:
		if value, known := truth(expr.Children(e)[0]); known {
			return expr.Bool(!value)
		}
	case operators.LogicalAnd, operators.LogicalOr:
		return ev.foldJunction(e, function == operators.LogicalOr)
	case operators.Conditional:
		return ev.foldConditional(e)
	case operators.All, operators.Exists:
		if ev.isEmptyList(expr.Children(e)[0]) {
			return expr.Bool(function == operators.All)
		}
	case operators.In:
		// Without dyn, cel-go would answer false even where the left side fails.
		if operands := expr.Children(e); ev.wholeVariable(operands[1]) != nil && ev.isEmptyList(operands[1]) {
			return expr.Call(operators.In, operands[0], expr.Dyn(expr.List()))
		}
	case operators.Add:
		if lists := ev.listsIn(e); lists != nil {
			return ev.invent("containers", &Definition{Expr: e, Lists: lists})
		}
	case operators.Has:
		if c := expr.AsChain(e); expr.IsIdent(c.Root, policy.NameRequest) && slices.Equal(c.Steps, []expr.Access{{Key: "operation"}}) {
			return expr.True
		}
	case "orValue":
		if present := expr.Children(e)[0]; expr.IsCall(present, "of") && len(expr.Children(present)) == 2 && ev.isDyn(expr.Children(present)[1]) {
			return expr.Children(present)[1]
		}
	default:
		return ev.deferFailure(e)
	}
	return e
}

// deferFailure hides a constant that a conversion or a regular expression would fail on. The API
// server does those when it loads a policy, and would refuse it for what may never be evaluated.
func (ev *Evaluator) deferFailure(e expr.Expr) expr.Expr {
	function, operands := e.AsCall().FunctionName(), expr.Children(e)
	var constant, use expr.Expr
	switch {
	case function == "dyn", function == "type":
		return e
	case overloads.IsTypeConversionFunction(function):
		constant, use = operands[0], e
	case slices.Contains([]string{"matches", "find", "findAll"}, function) && operands[1].Kind() == ast.CallKind:
		constant, use = operands[1], expr.Method(expr.String(""), "matches", operands[1])
	default:
		return e
	}
	if !isLoadedAsConstant(constant) || !ev.checker.Fails(use) {
		return e
	}
	return expr.MapChildren(e, func(operand expr.Expr) expr.Expr {
		if operand == constant {
			return expr.Template("[_0][0]", operand)
		}
		return operand
	})
}

// isLoadedAsConstant reports whether e holds only literals and conversions.
func isLoadedAsConstant(e expr.Expr) bool {
	if e.Kind() == ast.CallKind && overloads.IsTypeConversionFunction(e.AsCall().FunctionName()) {
		return isLoadedAsConstant(expr.Children(e)[0])
	}
	return e.Kind() == ast.LiteralKind || (e.Kind() == ast.ListKind || e.Kind() == ast.MapKind) &&
		!slices.ContainsFunc(expr.Children(e), func(item expr.Expr) bool { return !isLoadedAsConstant(item) })
}

// foldJunction relies on CEL's && and ||, in which a decisive operand wins even over an error.
func (ev *Evaluator) foldJunction(e expr.Expr, decisive bool) expr.Expr {
	operands := expr.Children(e)
	for i, operand := range operands {
		value, known := truth(operand)
		if other := operands[1-i]; known && value == decisive {
			return expr.Bool(decisive)
		} else if known && ev.isBoolean(other) {
			return other
		}
	}
	return e
}

func (ev *Evaluator) foldConditional(e expr.Expr) expr.Expr {
	operands := expr.Children(e)
	condition, known := truth(operands[0])
	taken := expr.If(expr.Bool(condition), operands[1], operands[2])
	switch {
	case !known:
		return e
	case ev.isDyn(taken), ev.isBoolean(operands[1]) && ev.isBoolean(operands[2]):
		return taken
	case slices.ContainsFunc(operands[1:], ev.isDyn):
		return expr.Dyn(taken)
	}
	return e
}

// truth returns the value of an operand that was folded to true or false.
func truth(e expr.Expr) (value, known bool) {
	literal, _ := expr.AsLiteral(e)
	value, known = literal.(bool)
	return value, known
}

func (ev *Evaluator) isEmptyList(e expr.Expr) bool {
	value, _ := expr.AsLiteral(e)
	if d := ev.wholeVariable(e); d != nil && d.constant {
		value = d.value
	}
	items, isList := value.([]any)
	return isList && len(items) == 0
}

func (ev *Evaluator) isBoolean(e expr.Expr) bool {
	d := ev.wholeVariable(e)
	return expr.IsBoolean(e) || d != nil && d.t.Kind() == cel.BoolKind
}

func (ev *Evaluator) isDyn(e expr.Expr) bool {
	if d := ev.wholeVariable(e); d != nil {
		return d.t.Kind() == cel.DynKind
	}
	c := expr.AsChain(e)
	startsDyn := expr.IsCall(c.Root, "dyn") || expr.IsIdent(c.Root, policy.NameObject) || expr.IsIdent(c.Root, policy.NameOldObject)
	return startsDyn && !c.Test && !c.IsOptional(len(c.Steps))
}
