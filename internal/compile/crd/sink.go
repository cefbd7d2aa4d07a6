package crd

import (
	"slices"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// celRule is a rule on its way to its node. Its expressions are still in admission's CEL.
type celRule struct {
	at    *node
	holds expr.Expr
	// message is nil once it needs more than the node sees. The text stands in for it.
	message expr.Expr
	text    string
	// required holds the edits that keep the rule's verdict on an object that lacks the node.
	required []edit
}

// sink moves the rule down to the deepest node that sees all that it reads, with no change of verdict.
func (r *celRule) sink(checker *expr.Checker, isTransition bool) {
	r.holds = simplify(r.holds)
	for moved := true; moved; {
		moved = r.sinkToField(checker, isTransition) || !isTransition && r.sinkToItems()
	}
}

func (r *celRule) sinkToField(checker *expr.Checker, isTransition bool) bool {
	key, found := soleField(r.holds)
	if !found || r.at.shape() != schema.Object {
		return false
	}
	child := r.at.property(key)
	if child == nil || child.implicit || child.is("nullable") {
		return false
	}
	lowered := below(r.holds)
	if !expr.Reads(lowered, policy.NameSelf, policy.NameOldSelf) {
		return false // It asks only whether the field is there.
	}
	// A rule does not run on an absent field. So that must be impossible, or a pass, or refused in another way.
	switch {
	case child.alwaysPresent():
	case isTransition:
		return false
	case evaluate(r.holds, checker) == types.True:
	case child.shape() == schema.Object:
		r.required = append(r.required, edit{r.at.path, "required", key})
	default:
		return false
	}
	r.at, r.holds = child, lowered
	if r.message != nil && expr.Reads(r.message, policy.NameSelf, policy.NameOldSelf) {
		if read, found := soleField(r.message); found && read == key {
			r.message = below(r.message)
		} else {
			r.message = nil
		}
	}
	return true
}

// sinkToItems turns self.all(x, test) on a list into the test on each item.
func (r *celRule) sinkToItems() bool {
	variables, operands := expr.LoopVariables(r.holds), expr.Children(r.holds)
	if r.at.shape() != schema.List || r.at.elem() == nil || r.at.elem().is("nullable") || !expr.IsCall(r.holds, "all") || len(variables) != 1 ||
		!expr.IsIdent(operands[0], policy.NameSelf) || expr.Reads(operands[2], policy.NameSelf) {
		return false
	}
	r.at, r.holds = r.at.elem(), expr.Substitute(operands[2], map[string]expr.Expr{variables[0]: policy.Self})
	if r.message != nil && expr.Reads(r.message, policy.NameSelf) {
		r.message = nil
	}
	return true
}

// soleField returns the one field of self and oldSelf through which an expression reads them, if there is one.
func soleField(e expr.Expr) (key string, found bool) {
	for _, chain := range slices.Concat(expr.Chains(e, policy.NameSelf), expr.Chains(e, policy.NameOldSelf)) {
		if len(chain.Steps) == 0 || found && chain.Steps[0].Key != key {
			return "", false
		}
		key, found = chain.Steps[0].Key, true
	}
	return key, found
}

// below rewrites an expression for the node of its sole field, where that field is present.
func below(e expr.Expr) expr.Expr {
	for _, name := range []string{policy.NameSelf, policy.NameOldSelf} {
		e = expr.RewriteChains(e, name, func(chain expr.Chain) expr.Expr {
			optional := chain.Steps[0].Optional
			chain.Steps = slices.Clone(chain.Steps[1:])
			switch {
			case optional && len(chain.Steps) > 0:
				chain.Steps[0].Optional = true
			case optional && !chain.Test:
				return expr.Template("optional.of(_0)", chain.Root)
			}
			return chain.Expr()
		})
	}
	return simplify(e)
}

// evaluate returns the value of an expression where self is an empty object, or an error value.
func evaluate(e expr.Expr, checker *expr.Checker) ref.Val {
	checked, err := checker.Check(expr.Print(e))
	if err != nil {
		return types.WrapErr(err)
	}
	program, err := checker.Env().Program(checked)
	if err != nil {
		return types.WrapErr(err)
	}
	result, _, err := program.Eval(map[string]any{policy.NameSelf: map[string]any{}})
	if err != nil {
		return types.WrapErr(err)
	}
	return result
}

// simplify folds the constants that are left where a field is known to be present or absent.
func simplify(e expr.Expr) expr.Expr {
	e = expr.MapChildren(e, simplify)
	operands := expr.Children(e)
	isConstant := func(e expr.Expr) bool { return expr.IsBool(e, true) || expr.IsBool(e, false) }
	switch {
	case expr.IsCall(e, operators.LogicalAnd):
		return expr.And(operands...)
	case expr.IsCall(e, operators.LogicalOr):
		return expr.Or(operands...)
	case expr.IsCall(e, operators.LogicalNot):
		return expr.Not(operands[0])
	case expr.IsCall(e, operators.Conditional):
		return expr.If(operands[0], operands[1], operands[2])
	case expr.IsCall(e, operators.Equals) && isConstant(operands[0]) && isConstant(operands[1]):
		return expr.Bool(expr.Same(operands[0], operands[1]))
	case expr.IsCall(e, "orValue") && expr.IsCall(operands[0], "of") && len(expr.Children(operands[0])) == 2:
		return expr.Children(operands[0])[1]
	}
	return e
}
