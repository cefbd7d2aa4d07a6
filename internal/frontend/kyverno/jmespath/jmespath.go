// Package jmespath translates JMESPath, and the {{ }} variables that hold it, into CEL.
//
// It follows the interpreter that Kyverno runs, which departs from the JMESPath specification: a key
// that an object lacks is an error unless an operator or function takes the result, and some
// projections swallow errors. Since CEL cannot catch an error, a translation never raises one.
// It says instead, as a test, where the interpreter would.
package jmespath

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/common/operators"
	jp "github.com/kyverno/go-jmespath"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Result is what an expression gives.
type Result struct {
	// Value may be read only where Fails is false.
	symbolic.Value
	// Fails tests whether evaluation is an error.
	Fails expr.Expr
	// Missing tests whether that error is an absent key. Only a query sets it.
	Missing expr.Expr
}

// Limits on one expression.
const (
	// MaxLength is the greatest number of bytes.
	MaxLength = 8192
	// maxSteps bounds the work. A node is visited once for each reader of the list around it.
	maxSteps = 50_000
)

// search translates an expression on a value. It gives up with a symbolic.Fault.
func (t *translator) search(query string, root symbolic.Value) Result {
	tree := parse(query, t.placeholders)
	if t.last = tree; tree.NodeType == jp.ASTPipe {
		t.last = tree.Children[1]
	}
	found := t.eval(tree, root)
	return Result{found.Value, expr.Or(found.fails, found.missing), found.missing}
}

func parse(query string, h *placeholders) jp.ASTNode {
	if len(query) > MaxLength {
		symbolic.Refuse("too-complex", "a JMESPath expression may have at most %d bytes", MaxLength)
	}
	tree, err := parseSafely(query)
	if err != nil {
		symbolic.Reject("invalid-jmespath", "%q is not JMESPath: %v", h.written(query), err)
	}
	return tree
}

// parseSafely guards against the parser, which reads past the end of some unfinished expressions.
func parseSafely(query string) (tree jp.ASTNode, err error) {
	defer func() {
		if recover() != nil {
			err = jp.SyntaxError{Expression: query}
		}
	}()
	return jp.NewParser().Parse(query)
}

// outcome is the result of one node.
type outcome struct {
	symbolic.Value
	// missing tests for the error of an absent key, which most nodes take as null. The value is null there.
	missing expr.Expr
	fails   expr.Expr
}

func sound(v symbolic.Value) outcome { return outcome{v, expr.False, expr.False} }

type translator struct {
	Context
	placeholders *placeholders
	steps        int
	// last is the node that gives the result.
	last jp.ASTNode
}

func (t *translator) eval(node jp.ASTNode, current symbolic.Value) outcome {
	if t.steps++; t.steps > maxSteps {
		symbolic.TooLarge()
	}
	result := t.node(node, current)
	symbolic.Bounded(result.fails)
	return result
}

func (t *translator) node(node jp.ASTNode, current symbolic.Value) outcome {
	switch node.NodeType {
	case jp.ASTIdentity, jp.ASTCurrentNode:
		return sound(current)
	case jp.ASTLiteral:
		return sound(symbolic.FromJSON(node.Value, t.placeholders.text, t.placeholders.literal))
	case jp.ASTField:
		key := t.placeholders.text(node.Value.(string))
		return outcome{current.Get(key), current.Lacks(key), expr.False}
	case jp.ASTIndex:
		if index, ok := t.placeholders.index(node.Value.(int)); ok {
			return outcome{current.At(index.Only(symbolic.Int).Int()), expr.False, simplify.Not(index.Is(symbolic.Int))}
		}
		return sound(current.Index(node.Value.(int)))
	case jp.ASTSlice:
		return sound(slice(current, node.Value.([]*int)))
	case jp.ASTSubexpression, jp.ASTIndexExpression, jp.ASTPipe:
		return t.chain(node, current)
	case jp.ASTOrExpression, jp.ASTAndExpression:
		return t.junction(node, current)
	case jp.ASTNotExpression:
		operand := t.eval(node.Children[0], current)
		return outcome{symbolic.Test(simplify.Not(operand.Truthy())), expr.False, operand.fails}
	case jp.ASTComparator:
		left, right := t.eval(node.Children[0], current), t.eval(node.Children[1], current)
		return outcome{compare(fmt.Sprint(node.Value), left.Value, right.Value), expr.False, expr.Or(left.fails, right.fails)}
	case jp.ASTMultiSelectList, jp.ASTMultiSelectHash:
		return t.multiSelect(node, current)
	case jp.ASTFlatten:
		return sound(t.eval(node.Children[0], current).orNull().Map(symbolic.List, func(list symbolic.Value) symbolic.Value {
			return symbolic.NewList(symbolic.FlatMap(list.Items(), symbolic.Value.Flatten))
		}))
	case jp.ASTProjection, jp.ASTFilterProjection, jp.ASTValueProjection:
		return t.projection(node, current)
	case jp.ASTFunctionExpression:
		return t.function(node, current)
	}
	symbolic.Reject("invalid-jmespath", "the JMESPath is unfinished, or has an & outside the arguments of a function")
	return outcome{}
}

// orNull returns the value, with null in place of an error.
func (o outcome) orNull() symbolic.Value {
	return symbolic.Choose(simplify.Not(o.fails), o.Value, symbolic.Nil)
}

// chain feeds one node the result of another. A pipe forgets an absent key, and a dot stops at one.
func (t *translator) chain(node jp.ASTNode, current symbolic.Value) outcome {
	left := t.eval(node.Children[0], current)
	if expr.IsBool(left.fails, true) {
		return left
	}
	right := t.eval(node.Children[1], left.Value)
	if node.NodeType == jp.ASTPipe {
		return outcome{right.Value, expr.False, expr.Or(left.fails, right.fails)}
	}
	found := simplify.Not(left.missing)
	if kind := node.Children[1].NodeType; kind == jp.ASTFunctionExpression {
		right.Value = symbolic.Choose(found, right.Value, symbolic.Nil) // Other nodes make null of null anyway.
	}
	missing := simplify.Simplify(expr.Or(left.missing, right.missing))
	return outcome{right.Value, missing, expr.Or(left.fails, expr.And(found, right.fails))}
}

func (t *translator) junction(node jp.ASTNode, current symbolic.Value) outcome {
	left, right := t.eval(node.Children[0], current), t.eval(node.Children[1], current)
	truthy := simplify.Simplify(left.Truthy())
	if node.NodeType == jp.ASTAndExpression {
		value := symbolic.Choose(truthy, right.Value, left.Value)
		return outcome{merged(value), expr.And(truthy, right.missing), expr.Or(left.fails, expr.And(truthy, right.fails))}
	}
	fails := expr.Or(left.fails, expr.And(simplify.Not(truthy), right.fails))
	// An empty default for a value of its own kind matters only in place of null.
	if _, constant := right.Constant(); constant && expr.IsBool(right.Truthy(), false) && left.Kinds()&symbolic.NotNull == right.Kinds() {
		value := symbolic.Choose(simplify.Simplify(left.Is(symbolic.NotNull)), left.Only(symbolic.NotNull), right.Value)
		if value.Kinds() == symbolic.String {
			value = value.Leaf()
		}
		return outcome{merged(value), expr.False, fails}
	}
	return outcome{merged(symbolic.Choose(truthy, left.Only(symbolic.NotNull), right.Value)), expr.False, fails}
}

// merged makes one test of a choice between booleans.
func merged(v symbolic.Value) symbolic.Value {
	if v.Kinds() == symbolic.Bool {
		return symbolic.Test(v.Truthy())
	}
	return v
}

// The parser keeps its tokens to itself, but prints them.
var orderings = map[string]string{
	"tLT": operators.Less, "tLTE": operators.LessEquals, "tGT": operators.Greater, "tGTE": operators.GreaterEquals,
}

func compare(token string, left, right symbolic.Value) symbolic.Value {
	switch token {
	case "tEQ":
		return symbolic.Test(symbolic.Equal(left, right))
	case "tNE":
		return symbolic.Test(simplify.Not(symbolic.Equal(left, right)))
	}
	return left.Map(symbolic.Number, func(a symbolic.Value) symbolic.Value {
		return right.Map(symbolic.Number, func(b symbolic.Value) symbolic.Value {
			return symbolic.Test(symbolic.CompareNumbers(orderings[token], a, b))
		})
	})
}

func (t *translator) multiSelect(node jp.ASTNode, current symbolic.Value) outcome {
	present, current := current.Is(symbolic.NotNull), current.Only(symbolic.NotNull)
	var values []symbolic.Value
	var entries symbolic.Seq[symbolic.Entry]
	fails := expr.False
	for i, child := range node.Children {
		if node.NodeType == jp.ASTMultiSelectList {
			item := t.eval(child, current)
			values, fails = append(values, item.Value), expr.Or(fails, item.fails)
			continue
		}
		item := t.eval(child.Children[0], current)
		fails = expr.Or(fails, item.fails)
		if !slices.ContainsFunc(node.Children[i+1:], func(later jp.ASTNode) bool { return later.Value == child.Value }) {
			entries = append(entries, symbolic.One(symbolic.Entry{Key: t.placeholders.text(child.Value.(string)), Value: item.Value})...)
		}
	}
	selected := symbolic.NewObject(entries)
	if node.NodeType == jp.ASTMultiSelectList {
		selected = symbolic.Tuple(values...)
	}
	return outcome{symbolic.Choose(present, selected, symbolic.Nil), expr.False, expr.And(present, fails)}
}

func (t *translator) projection(node jp.ASTNode, current symbolic.Value) outcome {
	left := t.eval(node.Children[0], current)
	if node.NodeType != jp.ASTProjection {
		left = sound(left.orNull())
	}
	kind, itemsOf := symbolic.List, symbolic.Value.Items
	if node.NodeType == jp.ASTValueProjection {
		// The interpreter projects a null for each entry, before the values themselves.
		kind, itemsOf = symbolic.Object, func(object symbolic.Value) symbolic.Seq[symbolic.Value] {
			nulls := symbolic.Map(object.Entries(), func(symbolic.Entry) symbolic.Value { return symbolic.Nil })
			if expr.IsBool(t.eval(node.Children[1], symbolic.Nil).Is(symbolic.NotNull), false) {
				nulls = symbolic.One(symbolic.Nil).If(object.Entries().Any())
			}
			return slices.Concat(nulls, object.Values().Items())
		}
	}
	keeps := func(item symbolic.Value) (keep, fails expr.Expr) {
		if node.NodeType != jp.ASTFilterProjection {
			return expr.True, expr.False
		}
		condition := t.eval(node.Children[2], item)
		return condition.Truthy(), condition.fails
	}
	value := left.Map(kind, func(source symbolic.Value) symbolic.Value {
		return symbolic.NewList(symbolic.FlatMap(itemsOf(source), func(item symbolic.Value) symbolic.Seq[symbolic.Value] {
			keep, _ := keeps(item)
			projected := t.eval(node.Children[1], item)
			return symbolic.One(projected.Only(symbolic.NotNull)).If(simplify.Both(keep, projected.Is(symbolic.NotNull)))
		}))
	})
	fails := left.When(kind, func(source symbolic.Value) expr.Expr {
		return itemsOf(source).Exists(func(item symbolic.Value) expr.Expr {
			keep, fails := keeps(item)
			return expr.Or(fails, expr.And(keep, t.eval(node.Children[1], item).fails))
		})
	})
	return outcome{value, expr.False, expr.Or(left.fails, simplify.Simplify(fails))}
}
