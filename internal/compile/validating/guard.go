package validating

import (
	"fmt"
	"maps"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// When a match condition fails, the API server refuses the request and quotes all of the condition,
// which for a fast path is every rule. CEL cannot catch an error, so the fast path asks first whether
// each read will succeed. If not, the request goes on to the validations, where the rule fails under its own name.

// falseOnError returns a test that is true when the given one is, and false when that would
// fail on a missing key or item, or on a text that does not convert.
func falseOnError(test expr.Expr) expr.Expr { return asked{}.bracket(test).low }

// bracket holds two tests that equal a third, except where that fails: low is then false and high is true.
type bracket struct{ low, high expr.Expr }

// asked holds the reads for which an expression nearby asks itself, by their texts.
type asked map[string]bool

func (a asked) bracket(e expr.Expr) bracket {
	operands := expr.Children(e)
	// A part that needs no guard stays as it is, and so does all that holds only such parts.
	rebuilt := func(inner map[int]bracket) bracket {
		side := func(pick func(bracket) expr.Expr) expr.Expr {
			i := -1
			return expr.MapChildren(e, func(child expr.Expr) expr.Expr {
				i++
				if b, ok := inner[i]; ok {
					return pick(b)
				}
				return child
			})
		}
		return bracket{side(func(b bracket) expr.Expr { return b.low }), side(func(b bracket) expr.Expr { return b.high })}
	}
	switch {
	case expr.IsCall(e, operators.LogicalNot):
		inner := a.bracket(operands[0])
		return rebuilt(map[int]bracket{0: {inner.high, inner.low}})
	case expr.IsCall(e, operators.LogicalAnd), expr.IsCall(e, operators.LogicalOr):
		return rebuilt(map[int]bracket{0: a.bracket(operands[0]), 1: a.after(operands[0]).bracket(operands[1])})
	case expr.IsCall(e, operators.Conditional):
		inner := a.after(operands[0])
		return rebuilt(map[int]bracket{1: inner.bracket(operands[1]), 2: inner.bracket(operands[2])}).guarded(a.succeeds(operands[0]))
	case isQuantifier(e):
		last := len(operands) - 1
		return rebuilt(map[int]bracket{last: a.within(e).bracket(operands[last])}).guarded(a.succeeds(operands[0]))
	}
	return bracket{e, e}.guarded(a.succeeds(e))
}

func isQuantifier(e expr.Expr) bool {
	return expr.IsLoop(e) && (expr.IsCall(e, operators.All) || expr.IsCall(e, operators.Exists))
}

func (b bracket) guarded(succeeds expr.Expr) bracket {
	if expr.IsBool(succeeds, true) {
		return b
	}
	return bracket{expr.And(succeeds, b.low), expr.Or(expr.Not(succeeds), b.high)}
}

// conversions gives the test of each function's argument.
var conversions = map[string]string{
	"quantity": "isQuantity(_0)", "url": "isURL(_0)", "ip": "isIP(_0)", "cidr": "isCIDR(_0)", "semver": "isSemver(_0)",
	"int":   `type(dyn(_0)) != string || dyn(_0).matches("^[+-]?[0-9]+$")`,
	"value": "_0.hasValue()",
}

// succeeds returns a test that is true whenever an expression has a value, and false for the faults that it knows.
func (a asked) succeeds(e expr.Expr) expr.Expr {
	operands := expr.Children(e)
	if c := expr.AsChain(e); len(c.Steps) > 0 {
		return expr.And(a.succeeds(c.Root), a.isPresent(c))
	}
	switch {
	case expr.IsCall(e, operators.LogicalAnd), expr.IsCall(e, operators.LogicalOr), isQuantifier(e):
		if b := a.bracket(e); b.low != e {
			return expr.Or(b.low, expr.Not(b.high))
		}
		return expr.True
	case expr.IsCall(e, operators.Conditional):
		inner := a.after(operands[0])
		if then, otherwise := inner.succeeds(operands[1]), inner.succeeds(operands[2]); !expr.IsBool(expr.And(then, otherwise), true) {
			return expr.And(a.succeeds(operands[0]), expr.If(operands[0], then, otherwise))
		}
		return a.succeeds(operands[0])
	case expr.IsLoop(e) && len(operands) == 3 && (expr.IsCall(e, operators.Map) || expr.IsCall(e, operators.Filter)):
		if each := a.within(e).succeeds(operands[2]); !expr.IsBool(each, true) {
			return expr.And(a.succeeds(operands[0]), expr.Loop(operands[0], operators.All, operands[1].AsIdent(), each))
		}
		return a.succeeds(operands[0])
	case expr.IsLoop(e), expr.IsOrValue(e), expr.IsCall(e, "or"):
		return a.succeeds(operands[0]) // The others may not be evaluated.
	}
	tests := make([]expr.Expr, len(operands))
	for i, operand := range operands {
		tests[i] = a.succeeds(operand)
	}
	return expr.And(expr.And(tests...), a.call(e, operands))
}

// call tests what a call demands of its operands.
func (a asked) call(e expr.Expr, operands []expr.Expr) expr.Expr {
	switch {
	case e.Kind() != ast.CallKind:
	case expr.IsCall(e, operators.Index):
		// After an optional step, an index gives an optional too.
		c := expr.AsChain(operands[0])
		if !a[item(operands[0], operands[1])] && !c.IsOptional(len(c.Steps)) && isPlain(c.Root) {
			return expr.Template("_0[?_1].hasValue()", operands[0], operands[1])
		}
	case len(operands) == 1 && conversions[e.AsCall().FunctionName()] != "":
		// The compiler's own quantity(string(x)) is of a field that holds one.
		if _, constant := expr.AsLiteral(operands[0]); !constant && !expr.IsCall(operands[0], "string") {
			return expr.Template(conversions[e.AsCall().FunctionName()], operands[0])
		}
	}
	return expr.True
}

// isPlain reports whether an expression is known to be no optional, on which every step would be optional too.
func isPlain(e expr.Expr) bool {
	switch operands := expr.Children(e); {
	case expr.IsCall(e, operators.Index):
		c := expr.AsChain(operands[0])
		return !c.IsOptional(len(c.Steps)) && isPlain(c.Root)
	case expr.IsCall(e, "dyn"):
		return isPlain(operands[0])
	case expr.IsOrValue(e):
		return isPlain(operands[1])
	}
	return !expr.Contains(e, func(node expr.Expr) bool {
		return expr.IsCall(node, operators.OptSelect) || expr.IsCall(node, operators.OptIndex) || expr.IsIdent(node, "optional")
	})
}

// alwaysThere holds the keys that no pod, and no container or other item of its lists, reaches admission without.
var alwaysThere = sets.New("apiVersion", "kind", "metadata", "spec", "jobTemplate", "template", "containers", "name", "image")

// isPresent tests for the steps of a chain that fail if their key is absent.
func (a asked) isPresent(c expr.Chain) expr.Expr {
	steps := c.Steps
	if c.Test {
		steps = steps[:len(steps)-1]
	}
	var keys []string
	needed := false
	for _, step := range steps {
		if step.Optional {
			break
		}
		keys = append(keys, step.Key)
		needed = (needed || !alwaysThere.Has(step.Key)) && !a[path(c.Root, keys)]
	}
	if !needed || expr.IsIdent(c.Root, policy.NameRequest) || !isPlain(c.Root) {
		return expr.True
	}
	return expr.Has(c.Root, keys...)
}

func path(root expr.Expr, keys []string) string { return fmt.Sprintf("%s%q", expr.Print(root), keys) }

func item(collection, key expr.Expr) string {
	return expr.Print(collection) + "[" + expr.Print(key) + "]"
}

// after adds what a test asks for with has(), ?. or `in`.
func (a asked) after(test expr.Expr) asked {
	more := maps.Clone(a)
	for node := range expr.Nodes(test) {
		c, operands := expr.AsChain(node), expr.Children(node)
		if expr.IsCall(node, operators.In) && operands[1].Kind() != ast.ListKind {
			more[item(operands[1], operands[0])] = true
			c = expr.AsChain(expr.Call(operators.OptIndex, operands[1], operands[0]))
		}
		if !c.Test && !c.IsOptional(len(c.Steps)) {
			continue
		}
		var keys []string
		for _, step := range c.Steps {
			keys = append(keys, step.Key)
			more[path(c.Root, keys)] = true
		}
	}
	return more
}

// within adds that a loop over a map finds each of its keys there.
func (a asked) within(loop expr.Expr) asked {
	operands, more := expr.Children(loop), maps.Clone(a)
	more[item(operands[0], operands[1])] = true
	return more
}
