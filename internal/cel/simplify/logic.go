// Package simplify builds boolean CEL and tidies it, so that a translation can state every case of
// the original and still come out as short as a person would write it.
//
// A guard, such as has(x.y), must come before the terms that depend on it. Simplify relies on that.
package simplify

import (
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

var opposites = map[string]string{
	operators.Less: operators.GreaterEquals, operators.GreaterEquals: operators.Less,
	operators.Greater: operators.LessEquals, operators.LessEquals: operators.Greater,
	operators.All: operators.Exists, operators.Exists: operators.All,
}

// Not negates a test, and moves the negation as far in as it goes.
func Not(e expr.Expr) expr.Expr {
	if e.Kind() != ast.CallKind {
		return expr.Not(e)
	}
	operands := expr.Children(e)
	switch name := e.AsCall().FunctionName(); name {
	case operators.LogicalAnd:
		return expr.Or(negated(expr.Terms(name, e))...)
	case operators.LogicalOr:
		return expr.And(negated(expr.Terms(name, e))...)
	case operators.Conditional:
		return If(operands[0], Not(operands[1]), Not(operands[2]))
	case operators.All, operators.Exists:
		last := len(operands) - 1
		return expr.Method(operands[0], opposites[name], append(operands[1:last:last], Not(operands[last]))...)
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return Compare(opposites[name], operands[0], operands[1])
	case operators.Equals, operators.NotEquals:
		if name == operators.Equals && expr.IsCall(operands[0], "size") && expr.Same(operands[1], expr.Int(0)) {
			return expr.Call(operators.Greater, operands...)
		}
	}
	return expr.Not(e)
}

func negated(terms []expr.Expr) []expr.Expr {
	for i, term := range terms {
		terms[i] = Not(term)
	}
	return terms
}

// If chooses between two tests.
func If(condition, then, otherwise expr.Expr) expr.Expr {
	switch {
	case expr.Same(then, otherwise):
		return then
	case expr.IsBool(then, true):
		return expr.Or(condition, otherwise)
	case expr.IsBool(then, false):
		return expr.And(Not(condition), otherwise)
	case expr.IsBool(otherwise, true):
		return expr.Or(Not(condition), then)
	case expr.IsBool(otherwise, false):
		return expr.And(condition, then)
	}
	return Pick(condition, then, otherwise)
}

// Pick chooses between two values of one type. It spells has(x.y) ? x.y : 0 as x.?y.orValue(0).
func Pick(condition, then, otherwise expr.Expr) expr.Expr {
	if expr.Same(then, otherwise) {
		return then
	}
	if expr.IsCall(condition, operators.LogicalNot) {
		return Pick(Not(condition), otherwise, then)
	}
	tested, ok := AsPresence(condition)
	if chain := expr.AsChain(then); ok && len(chain.Steps) == len(tested.Steps) && !chain.Test && LeadsThrough(chain, tested) {
		if fallback := expr.Bare(otherwise); fallback.Kind() != ast.CallKind && len(expr.Children(fallback)) == 0 {
			if !expr.IsField(chain.Steps[len(chain.Steps)-1].Key) {
				fallback = otherwise // To the type checker, m[?k].orValue(d) has the type of d.
			}
			return OrValue(tested, fallback)
		}
	}
	return expr.If(condition, then, otherwise)
}

// Compare applies ==, !=, <, <=, > or >=, named as in cel-go's operators package.
func Compare(operator string, a, b expr.Expr) expr.Expr {
	x, y := constant(a), constant(b)
	if x == nil || y == nil {
		if test := compareCount(operator, a, b); test != nil {
			return test
		}
		return expr.Call(operator, a, b)
	}
	if operator == operators.Equals || operator == operators.NotEquals {
		return expr.Bool((x.Equal(y) == types.True) == (operator == operators.Equals))
	}
	if comparer, ok := x.(traits.Comparer); ok {
		if order, ok := comparer.Compare(y).(types.Int); ok {
			return expr.Bool(Satisfies(operator, int(order)))
		}
	}
	return expr.Call(operator, a, b)
}

// Satisfies reports whether the result of a three-way comparison satisfies an operator.
func Satisfies(operator string, order int) bool {
	switch operator {
	case operators.Equals:
		return order == 0
	case operators.NotEquals:
		return order != 0
	case operators.Less:
		return order < 0
	case operators.LessEquals:
		return order <= 0
	case operators.Greater:
		return order > 0
	}
	return order >= 0
}

// compareCount spells a comparison that only tells zero from the other counts without counting.
func compareCount(operator string, count, bound expr.Expr) expr.Expr {
	limit, ok := constant(bound).(types.Int)
	if !ok || limit != 0 && limit != 1 {
		return nil
	}
	zero, one, two := Satisfies(operator, -int(limit)), Satisfies(operator, 1-int(limit)), Satisfies(operator, 2-int(limit))
	test := positive(count)
	switch {
	case test == nil || one != two:
		return nil
	case zero == one:
		return expr.Bool(zero)
	case one:
		return test
	case expr.IsCall(test, operators.Greater):
		return expr.Call(operators.Equals, expr.Children(test)...)
	}
	return Not(test)
}

// positive tests whether a count is above zero. It returns nil for what it cannot see to be a count.
func positive(count expr.Expr) expr.Expr {
	operands := expr.Children(count)
	if n, ok := constant(count).(types.Int); ok && n >= 0 {
		return expr.Bool(n > 0)
	}
	switch {
	case expr.IsCall(count, "size") && expr.IsCall(operands[0], operators.Filter):
		loop := expr.Children(operands[0])
		return expr.Method(loop[0], operators.Exists, loop[1:]...)
	case expr.IsCall(count, "size"):
		return expr.Call(operators.Greater, count, expr.Int(0))
	case expr.IsCall(count, "sum") && expr.IsCall(operands[0], operators.Map):
		if loop := expr.Children(operands[0]); len(loop) == 3 && positive(loop[2]) != nil {
			return expr.Method(loop[0], operators.Exists, loop[1], positive(loop[2]))
		}
	case expr.IsCall(count, operators.Add), expr.IsCall(count, operators.Conditional):
		a, b := positive(operands[len(operands)-2]), positive(operands[len(operands)-1])
		if a != nil && b != nil && len(operands) == 2 {
			return expr.Or(a, b)
		} else if a != nil && b != nil {
			return If(operands[0], a, b)
		}
	}
	return nil
}

// Matches tests a string against an RE2 expression, which must be sound.
func Matches(text expr.Expr, pattern string) expr.Expr {
	if known, ok := expr.AsString(expr.Bare(text)); ok {
		return expr.Bool(regexp.MustCompile(pattern).MatchString(known))
	}
	return expr.Method(text, "matches", expr.String(pattern))
}

// Dyn hides the type of an expression from the type checker, unless it has none anyway.
func Dyn(e expr.Expr) expr.Expr {
	source := e
	if expr.IsOrValue(e) {
		if source = expr.Children(e)[0]; expr.IsCall(source, operators.OptIndex) && !expr.IsCall(expr.Children(e)[1], "dyn") {
			return expr.Dyn(e) // It has the type of its fallback.
		}
	}
	chain := expr.AsChain(source)
	if typed := expr.IsIdent(chain.Root, "request") || expr.IsIdent(chain.Root, "namespaceObject"); typed || chain.Test || len(chain.Steps) == 0 {
		return expr.Dyn(e)
	}
	return e
}

func constant(e expr.Expr) ref.Val { return expr.Bare(e).AsLiteral() }

// serial only keeps unbound variables apart. It never shows in a result.
var serial atomic.Uint64

// KeyName is the hint for the variable of a loop over a map, and of no other.
const KeyName = "key"

// Variable returns a loop variable that no other tree reads. Bind gives it its final name.
func Variable(hint string) expr.Expr {
	return expr.Ident(hint + "#" + strconv.FormatUint(serial.Add(1), 10))
}

// Bind returns over.macro(variable, body...), for a variable that Variable made.
func Bind(over expr.Expr, macro string, variable expr.Expr, body ...expr.Expr) expr.Expr {
	hint, _, _ := strings.Cut(variable.AsIdent(), "#")
	name := expr.Fresh(hint, body...)
	named := expr.Substitute(expr.List(body...), map[string]expr.Expr{variable.AsIdent(): expr.Ident(name)})
	return tidyLoop(expr.Loop(over, macro, name, expr.Children(named)...))
}

// Let returns the body with a value, which is computed once, for a variable that Variable made.
func Let(variable, value, body expr.Expr) expr.Expr {
	return expr.Call(operators.Index, Bind(expr.List(value), operators.Map, variable, body), expr.Int(0))
}

// tidyLoop spells a loop without one where that can be done.
func tidyLoop(loop expr.Expr) expr.Expr {
	operands := expr.Children(loop)
	over, name, body := operands[0], operands[1].AsIdent(), operands[2]
	switch {
	case len(operands) > 3:
	case expr.IsCall(loop, operators.All) && (expr.IsCall(body, operators.NotEquals) || !expr.Reads(body, name)):
		return Not(tidyLoop(Not(loop)))
	case !expr.IsCall(loop, operators.Exists):
	case !expr.Reads(body, name):
		return expr.And(expr.Call(operators.Greater, expr.Call("size", over), expr.Int(0)), body)
	case expr.IsCall(body, operators.Equals):
		sides := expr.Children(body)
		for i, side := range sides {
			if !expr.IsIdent(side, name) || expr.Reads(sides[1-i], name) {
				continue
			}
			if key, ok := expr.AsString(sides[1-i]); ok && strings.TrimRight(name, "0123456789") == KeyName {
				return expr.Has(over, key)
			}
			return expr.Call(operators.In, sides[1-i], over)
		}
	}
	return loop
}
