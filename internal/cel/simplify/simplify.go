package simplify

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Simplify returns a shorter expression that has the same value wherever the assumptions are true
// and the original does not fail.
func Simplify(e expr.Expr, assumptions ...expr.Expr) expr.Expr {
	known := facts(nil).with(assumptions...)
	simple := known.simplify(e)
	if expr.Same(simple, e) {
		return e
	}
	// Joining terms can show facts that the first pass did not have.
	return known.simplify(simple)
}

// Both returns a && b, as one test of presence if it can.
func Both(a, b expr.Expr) expr.Expr {
	if joined := joinPresence(a, b); joined != nil {
		return joined
	}
	return expr.And(a, b)
}

func (known facts) simplify(e expr.Expr) expr.Expr {
	if e.Kind() != ast.CallKind {
		return expr.MapChildren(e, known.simplify)
	}
	if decided := known.decide(e); decided != e {
		return decided
	}
	operands := expr.Children(e)
	switch name := e.AsCall().FunctionName(); {
	case name == operators.LogicalAnd:
		return known.conjunction(expr.Terms(name, e))
	case name == operators.LogicalOr:
		return Not(known.conjunction(negated(expr.Terms(name, e))))
	case name == operators.LogicalNot:
		return Not(known.simplify(operands[0]))
	case name == operators.Conditional:
		condition := known.simplify(operands[0])
		return If(condition, known.with(condition).simplify(operands[1]), known.with(Not(condition)).simplify(operands[2]))
	case expr.IsLoop(e):
		return known.decide(known.loop(e))
	}
	if simple := known.call(expr.MapChildren(e, known.simplify)); simple != e {
		return known.decide(simple)
	}
	return e
}

func (known facts) loop(e expr.Expr) expr.Expr {
	operands, names := expr.Children(e), expr.LoopVariables(e)
	inner := known.without(names)
	arguments := slices.Clone(operands[1:])
	for i := len(names); i < len(arguments); i++ {
		arguments[i] = inner.simplify(arguments[i])
		if i+1 < len(arguments) {
			inner = inner.with(arguments[i]) // What comes before the last argument is a filter.
		}
	}
	return tidyLoop(expr.Method(known.simplify(operands[0]), e.AsCall().FunctionName(), arguments...))
}

// call simplifies a call whose operands are simple already.
func (known facts) call(e expr.Expr) expr.Expr {
	if tested, ok := AsPresence(e); ok {
		return presenceFrom(tested, min(max(known.present(tested), firstOptional(tested)), len(tested.Steps)-1))
	}
	operands := expr.Children(e)
	switch name := e.AsCall().FunctionName(); name {
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if constant(operands[1]) != nil {
			return Compare(name, operands[0], operands[1])
		}
	case "matches":
		if pattern, ok := expr.AsString(operands[1]); ok && constant(operands[0]) != nil {
			if _, err := regexp.Compile(pattern); err == nil {
				return Matches(operands[0], pattern)
			}
		}
	case "orValue":
		chain := expr.AsChain(operands[0])
		if n := known.present(chain); n > 0 && n == len(chain.Steps) {
			return optionalFrom(chain, n).Expr()
		} else if n > max(firstOptional(chain), 0) {
			return expr.OrValue(optionalFrom(chain, n).Expr(), operands[1])
		}
	}
	return e
}

// conjunction simplifies each term on the grounds that the others are true.
func (known facts) conjunction(terms []expr.Expr) expr.Expr {
	var kept []expr.Expr
	for i, term := range terms {
		around := known
		if expr.IsCall(term, operators.LogicalOr) || expr.IsCall(term, operators.Conditional) {
			around = known.with(slices.DeleteFunc(slices.Clone(terms[i+1:]), isGuard)...)
		}
		simple := around.simplify(term)
		if expr.IsBool(simple, false) {
			return simple
		}
		if expr.IsBool(simple, true) {
			continue
		}
		if i+1 < len(terms) {
			known = known.with(simple)
		}
		for _, part := range expr.Terms(operators.LogicalAnd, simple) {
			kept = appendJoined(kept, part)
		}
	}
	return expr.And(kept...)
}

// isGuard reports whether other terms may fail where a test is false, or whether it may itself rely on a guard.
func isGuard(test expr.Expr) bool {
	if expr.IsCall(test, operators.LogicalNot) {
		test = expr.Children(test)[0]
	}
	c, isClaim := asClaim(test)
	return !isClaim && !expr.IsCall(test, operators.All) && !expr.IsCall(test, operators.Exists) ||
		isClaim && (c.typeName != "" || !c.negated || expr.IsNull(c.values[0]))
}

func appendJoined(terms []expr.Expr, term expr.Expr) []expr.Expr {
	for len(terms) > 0 {
		joined := join(terms[len(terms)-1], term)
		if joined == nil {
			break
		}
		terms, term = terms[:len(terms)-1], joined
	}
	return append(terms, term)
}

// join returns one term for a && b, or nil.
func join(a, b expr.Expr) expr.Expr {
	if joined := joinPresence(a, b); joined != nil {
		return joined
	}
	if weak, strong := formOf(a), formOf(b); !weak.tested.Test && strong.implies(&weak) && !weak.protects(&strong) || findsLess(b, a) {
		return b
	}
	if joined := cmp.Or(joinExclusions(a, b), joinLoops(a, b)); joined != nil {
		return joined
	}
	these, those := expr.Terms(operators.LogicalOr, a), expr.Terms(operators.LogicalOr, b)
	if len(these) > 1 && len(those) > 1 && expr.Same(these[0], those[0]) {
		rest := facts(nil).conjunction([]expr.Expr{expr.Or(these[1:]...), expr.Or(those[1:]...)})
		return expr.Or(these[0], rest)
	}
	return nil
}

// sameLoops reports whether two tests apply one macro to the same list, with the same variable.
func sameLoops(macro string, a, b expr.Expr) bool {
	these, those := expr.Children(a), expr.Children(b)
	return expr.IsCall(a, macro) && expr.IsCall(b, macro) && len(these)+len(those) == 6 && slices.EqualFunc(these[:2], those[:2], expr.Same)
}

// joinLoops makes one loop of two that test all the items of one list.
func joinLoops(a, b expr.Expr) expr.Expr {
	if !sameLoops(operators.All, a, b) {
		return nil
	}
	loop := expr.Children(a)
	return expr.Method(loop[0], operators.All, loop[1], facts(nil).simplify(expr.And(loop[2], expr.Children(b)[2])))
}

// findsLess reports whether two tests look through the same items, and whatever the first finds the second does.
func findsLess(a, b expr.Expr) bool {
	return sameLoops(operators.Exists, a, b) && expr.IsBool(facts(nil).with(expr.Children(a)[2]).simplify(expr.Children(b)[2]), true)
}

// joinExclusions spells x != "a" && x != "b" as !(x in ["a", "b"]).
func joinExclusions(a, b expr.Expr) expr.Expr {
	first, ok := asClaim(a)
	second, alsoOK := asClaim(b)
	if !ok || !alsoOK || !first.negated || !second.negated || first.typeName+second.typeName != "" || !expr.Same(first.subject, second.subject) {
		return nil
	}
	if name := typeOf(first.values[0]); name != typeOf(second.values[0]) || name != "string" && name != "int" {
		return nil
	}
	return expr.Not(expr.Call(operators.In, first.subject, expr.List(slices.Concat(first.values, second.values)...)))
}
