package rego

import (
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// tidy spells a tree as a person would, with the same meaning.
func tidy(e expr.Expr) expr.Expr {
	if typed := withoutDyn(e); typed != nil {
		return typed
	}
	e = expr.MapChildren(e, tidy)
	operands := expr.Children(e)
	switch {
	case expr.IsCall(e, operators.LogicalOr):
		return expr.Or(rollUp(expr.Terms(operators.LogicalOr, e))...)
	case expr.IsCall(e, operators.LogicalAnd):
		terms := expr.Terms(operators.LogicalAnd, e)
		if rolled := rollUp(negated(terms)); len(rolled) < len(terms) {
			return expr.And(negated(rolled)...)
		}
	case expr.IsCall(e, operators.Equals) && expr.IsBool(operands[1], false) && expr.IsBoolean(operands[0]):
		return simplify.Not(operands[0])
	case expr.IsCall(e, operators.NotEquals) && expr.IsBool(operands[1], false) && expr.IsBoolean(operands[0]):
		return operands[0]
	}
	return e
}

func negated(terms []expr.Expr) []expr.Expr {
	opposite := make([]expr.Expr, len(terms))
	for i, test := range terms {
		opposite[i] = expr.Not(test)
	}
	return opposite
}

// withoutDyn returns a test for a field of the user or the Namespace without the dyn() that it does not need, or nil.
func withoutDyn(e expr.Expr) expr.Expr {
	chain := expr.AsChain(e)
	if !expr.IsCall(chain.Root, "dyn") || len(chain.Steps) == 0 {
		return nil
	}
	chain.Root = expr.Children(chain.Root)[0]
	keys := chain.Keys()
	isUser := expr.Same(chain.Root, expr.Template("request.userInfo")) && len(keys) == 1 && slices.Contains([]string{"username", "groups"}, keys[0])
	isNamespace := expr.IsIdent(chain.Root, "namespaceObject") && len(keys) > 1 && len(keys) < 4 && keys[0] == "metadata" && (keys[1] == "labels" || keys[1] == "annotations")
	if chain.Test && (isUser || isNamespace) {
		return chain.Expr()
	}
	return nil
}

var rolledNames = map[string]string{"startsWith": "prefix", "endsWith": "suffix", "contains": "part"}

// rollUp writes a run of alternatives such as x.startsWith("a") as a loop over the constants.
func rollUp(terms []expr.Expr) []expr.Expr {
	const shortestRun = 3
	var rolled []expr.Expr
	for len(terms) > 0 {
		var constants []string
		for len(constants) < len(terms) {
			constant, alike := constantOf(terms[len(constants)], terms[0])
			if !alike {
				break
			}
			constants = append(constants, constant)
		}
		if len(constants) < shortestRun {
			rolled, terms = append(rolled, terms[0]), terms[1:]
			continue
		}
		method, subject := terms[0].AsCall().FunctionName(), terms[0].AsCall().Target()
		name := expr.Fresh(rolledNames[method], subject)
		rolled = append(rolled, expr.Loop(expr.Strings(constants...), operators.Exists, name, expr.Method(subject, method, expr.Ident(name))))
		terms = terms[len(constants):]
	}
	return rolled
}

// constantOf returns the constant in a test of a string, if the test is otherwise the same as another.
func constantOf(test, like expr.Expr) (string, bool) {
	method := like.AsCall().FunctionName()
	operands := expr.Children(test)
	if rolledNames[method] == "" || !expr.IsCall(test, method) || !expr.Same(operands[0], like.AsCall().Target()) {
		return "", false
	}
	return expr.AsString(operands[1])
}
