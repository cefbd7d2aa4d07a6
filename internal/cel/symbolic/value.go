// Package symbolic holds symbolic JSON values: values that are known only once there is a request,
// with the CEL that will compute them.
//
// A value is a decision tree. Each leaf is a constant, a CEL expression with a type, or a list or
// object that is described by how to go through it. Code that reads a value says what to do for
// each kind, as an interpreter would, and gets CEL for only the cases that can occur.
package symbolic

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// Value is a JSON value. It never changes once it is made.
type Value struct {
	fork *fork
	size int
	typ  Type

	// A leaf has one of these. An expression that may have several kinds is of the CEL type dyn,
	// and so is whatever is selected from one, the request aside.
	cel      expr.Expr
	constant *any
	items    *Seq[Value]
	entries  *Seq[Entry]
	record   *record

	// positive is set for a count that CountOf made.
	positive  expr.Expr
	collected bool
}

type fork struct {
	when            expr.Expr
	then, otherwise Value
}

// Nil is null.
var Nil = Const(nil)

// isSpecial reports whether plain text lacks a character.
func isSpecial(r rune) bool {
	return (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)) && !strings.ContainsRune("_./:@%+-", r)
}

// Const returns a value of an unstructured object. A whole number is an Int, however it is held.
func Const(value any) Value {
	v := Value{constant: &value}
	switch typed := value.(type) {
	case nil:
		v.typ.Kinds = Null
	case bool:
		v.typ.Kinds = Bool
	case int64:
		v.typ.Kinds = Int
	case float64:
		if typed == math.Trunc(typed) && math.Abs(typed) < 1<<53 {
			return Const(int64(typed))
		}
		v.typ.Kinds = Double
	case string:
		v.typ.Kinds = String
		if _, ok := parseQuantity(v); ok {
			v.typ.Format = Quantity
		} else if !strings.ContainsFunc(typed, isSpecial) {
			v.typ.Format = Plain
		}
	case []any:
		v.typ.Kinds = List
	case map[string]any:
		v.typ.Kinds = Object
	}
	return v
}

// FromJSON returns the value of a JSON document, given that of each key and of each string in it.
func FromJSON(document any, key, text func(string) Value) Value {
	switch document := document.(type) {
	case string:
		return text(document)
	case []any:
		items := make([]Value, len(document))
		for i, item := range document {
			items[i] = FromJSON(item, key, text)
		}
		return Tuple(items...)
	case map[string]any:
		return NewObject(FromSlice(slices.Sorted(maps.Keys(document)), func(name string) Entry {
			return Entry{key(name), FromJSON(document[name], key, text)}
		}))
	}
	return Const(document)
}

// Of returns the value of a CEL expression.
func Of(e expr.Expr, t Type) Value {
	switch literal := e.AsLiteral(); {
	case expr.IsNull(e) || t.Kinds&NotNull == 0:
		return Nil
	case t.Only != "":
		return Const(t.Only)
	case literal != nil:
		return Const(literal.Value())
	}
	return Value{cel: e, typ: t}
}

// Test returns the value of a CEL test.
func Test(e expr.Expr) Value { return Of(e, Type{Kinds: Bool}) }

// Text returns the value of a CEL string.
func Text(e expr.Expr, format Format) Value { return Of(e, Type{Kinds: String, Format: format}) }

// Choose returns one of two values.
func Choose(when expr.Expr, then, otherwise Value) Value {
	const mostLeaves = 512
	switch {
	case expr.IsBool(when, true):
		return then
	case expr.IsBool(when, false), then.typ.Kinds == Null && otherwise.typ.Kinds == Null:
		return otherwise
	case otherwise.typ.Kinds == Null && then.fork != nil && then.fork.otherwise.typ.Kinds == Null:
		return Choose(simplify.Both(when, then.fork.when), then.fork.then, Nil)
	case then.size+otherwise.size > mostLeaves:
		TooLarge()
	}
	return Value{fork: &fork{Bounded(when), then, otherwise}, size: then.size + otherwise.size + 1, typ: union(then.typ, otherwise.typ)}
}

// Kinds returns the kinds that the value may have.
func (v Value) Kinds() Kind { return v.typ.Kinds }

// Type returns all that is known of the value.
func (v Value) Type() Type { return v.typ }

// IsLeaf reports whether the value is no choice between others.
func (v Value) IsLeaf() bool { return v.fork == nil }

// Leaves returns how many things the value may turn out to be.
func (v Value) Leaves() int { return v.size + 1 }

// AnyLeaf reports whether one of those passes a test.
func (v Value) AnyLeaf(test func(Value) bool) bool {
	if v.fork == nil {
		return test(v)
	}
	return v.fork.then.AnyLeaf(test) || v.fork.otherwise.AnyLeaf(test)
}

// IsComputed reports whether the value is a leaf that a CEL expression gives.
func (v Value) IsComputed() bool { return v.cel != nil }

// Format returns what is known of the value if it is a string.
func (v Value) Format() Format { return v.typ.Format }

// Constant returns the value if it is known already.
func (v Value) Constant() (any, bool) {
	if v.constant == nil {
		return nil, false
	}
	return *v.constant, true
}

// ConstantText returns the value if it is a string that is known already.
func (v Value) ConstantText() (string, bool) {
	value, _ := v.Constant()
	text, ok := value.(string)
	return text, ok
}

// walk folds the tree of a value.
func walk[T any](v Value, leaf func(Value) T, choose func(when expr.Expr, then, otherwise T) T) T {
	if v.fork == nil {
		return leaf(v)
	}
	return choose(v.fork.when, walk(v.fork.then, leaf, choose), walk(v.fork.otherwise, leaf, choose))
}

// Is tests whether the value has one of the kinds.
func (v Value) Is(kinds Kind) expr.Expr {
	return v.When(kinds, func(Value) expr.Expr { return expr.True })
}

// When tests whether the value has one of the kinds and passes a test, which is given leaves.
func (v Value) When(kinds Kind, test func(Value) expr.Expr) expr.Expr {
	return walk(v, func(leaf Value) expr.Expr {
		if leaf.typ.Kinds&kinds == 0 {
			return expr.False
		}
		return Bounded(expr.And(leaf.hasKind(kinds), test(leaf.narrow(kinds))))
	}, simplify.If)
}

// WhenBoth is When for two values.
func WhenBoth(a Value, aKinds Kind, b Value, bKinds Kind, test func(a, b Value) expr.Expr) expr.Expr {
	return a.When(aKinds, func(a Value) expr.Expr {
		return b.When(bKinds, func(b Value) expr.Expr { return test(a, b) })
	})
}

// Identity returns its argument.
func Identity(v Value) Value { return v }

// Case applies one function to the leaves that have one of the kinds, and another to the rest.
func (v Value) Case(kinds Kind, then, otherwise func(Value) Value) Value {
	return walk(v, func(leaf Value) Value {
		switch {
		case leaf.typ.Kinds&kinds == 0:
			return otherwise(leaf)
		case leaf.typ.Kinds&^kinds == 0:
			return then(leaf)
		}
		return Choose(leaf.hasKind(kinds), then(leaf.narrow(kinds)), otherwise(leaf.narrow(^kinds)))
	}, Choose)
}

// Map applies a function to the leaves that have one of the kinds. The rest become null.
func (v Value) Map(kinds Kind, f func(Value) Value) Value {
	return v.Case(kinds, f, func(Value) Value { return Nil })
}

// Only returns the value for use where it is known to have one of the kinds.
func (v Value) Only(kinds Kind) Value {
	switch {
	case v.typ.Kinds&kinds == 0:
		return Nil
	case v.typ.Kinds&^kinds == 0:
		return v
	case v.fork == nil:
		return v.narrow(kinds)
	case v.fork.then.typ.Kinds&kinds == 0:
		return v.fork.otherwise.Only(kinds)
	case v.fork.otherwise.typ.Kinds&kinds == 0:
		return v.fork.then.Only(kinds)
	}
	return Choose(v.fork.when, v.fork.then.Only(kinds), v.fork.otherwise.Only(kinds))
}

func (v Value) narrow(kinds Kind) Value {
	if v.typ.Kinds &= kinds; v.typ.Kinds == Null {
		return Nil
	}
	return v
}

// typeNames holds those of the kinds from Bool to Object.
var typeNames = []string{"bool", "int", "double", "string", "list", "map"}

// hasKind tests a leaf for the kinds, or against the others if they are fewer.
func (v Value) hasKind(kinds Kind) expr.Expr {
	wanted, others := v.typ.Kinds&kinds, v.typ.Kinds&^kinds
	if wanted == 0 || others == 0 {
		return expr.Bool(wanted != 0)
	}
	if wanted != Null && (others.count() < wanted.count() || others == Null) {
		return simplify.Not(v.hasKind(others))
	}
	var tests []expr.Expr
	for i, name := range typeNames {
		if wanted&(Bool<<i) != 0 {
			tests = append(tests, expr.Equal(expr.Call("type", v.cel), expr.Ident(name)))
		}
	}
	if wanted&Null != 0 {
		tests = append(tests, expr.Equal(v.cel, expr.Null))
	}
	return expr.Or(tests...)
}

// Expr returns the CEL that computes the value.
func (v Value) Expr() expr.Expr {
	switch {
	case v.fork != nil && v.typ.Kinds == Bool:
		return v.Truthy()
	case v.fork != nil && v.isSimple():
		return Bounded(simplify.Pick(v.fork.when, v.fork.then.Expr(), v.fork.otherwise.Expr()))
	case v.fork != nil:
		return Bounded(simplify.Pick(v.fork.when, v.fork.then.Dyn(), v.fork.otherwise.Dyn()))
	case v.constant != nil:
		return expr.Literal(*v.constant)
	case v.items != nil:
		return listExpr(*v.items)
	case v.cel == nil:
		return objectExpr(v.Entries())
	}
	return v.cel
}

// isSimple reports whether the value has one kind, which says all about its CEL type.
func (v Value) isSimple() bool { return v.typ.Kinds.count() == 1 && v.typ.Kinds&Scalar != 0 }

// Dyn returns CEL of the type dyn that computes the value.
func (v Value) Dyn() expr.Expr {
	if v.typ.Kinds.count() > 1 {
		return v.Expr()
	}
	return simplify.Dyn(v.Expr())
}

// Leaf returns the value as a single leaf, so that what reads it is written once.
func (v Value) Leaf() Value {
	if v.fork == nil {
		return v
	}
	return Of(v.Expr(), v.typ)
}

// Truthy tests for a value that JMESPath counts as true: any but null, false, "", [] and {}.
func (v Value) Truthy() expr.Expr {
	return v.When(NotNull, func(leaf Value) expr.Expr {
		switch kinds := leaf.typ.Kinds; {
		case kinds == Bool && (leaf.constant != nil || isTest(leaf.cel)):
			return leaf.Expr()
		case kinds == Bool:
			return expr.Equal(leaf.cel, expr.True)
		case kinds == List || kinds == Object:
			return simplify.Compare(operators.Greater, leaf.Size(), expr.Int(0))
		}
		var tests []expr.Expr
		for _, empty := range []any{false, "", []any{}, map[string]any{}} {
			tests = append(tests, simplify.Not(Equal(leaf, Const(empty))))
		}
		return expr.And(tests...)
	})
}

// isTest reports whether the CEL type of a boolean is sure to be bool, and not dyn.
func isTest(e expr.Expr) bool {
	return len(expr.Children(e)) > 0 && !expr.IsCall(e, "dyn") && !expr.IsCall(e, operators.Index) && simplify.Dyn(e) != e &&
		!expr.IsCall(e, "orValue")
}

// Equal tests whether two values are the same JSON.
func Equal(a, b Value) expr.Expr { return WhenBoth(a, AnyKind, b, AnyKind, equalLeaves) }

func equalLeaves(x, y Value) expr.Expr {
	shared := x.typ.Kinds & y.typ.Kinds
	switch {
	case shared == 0 && (x.typ.Kinds&Number == 0 || y.typ.Kinds&Number == 0):
		return expr.False
	case x.constant != nil && y.constant == nil:
		return equalLeaves(y, x)
	case x.typ.Kinds == String && x.typ.Format == Quantity && y.constant != nil && y.typ.Format != Quantity:
		return expr.False
	case x.typ.Kinds == Bool && y.constant != nil:
		return simplify.If(y.Truthy(), x.Truthy(), x.falsy())
	case shared == Object && (x.entries != nil || y.entries != nil || x.constant != nil):
		return expr.And(x.Is(Object), y.Is(Object), equalObjects(x.narrow(Object), y.narrow(Object)))
	case x.typ.Kinds == y.typ.Kinds && (x.isSimple() || shared == Null), x.typ.Kinds.count() > 1, y.typ.Kinds.count() > 1:
		return simplify.Compare(operators.Equals, x.Expr(), y.Expr())
	}
	return simplify.Compare(operators.Equals, x.Dyn(), y.Expr())
}

func (v Value) falsy() expr.Expr {
	if v.constant != nil || isTest(v.cel) {
		return simplify.Not(v.Expr())
	}
	return expr.Equal(v.cel, expr.False)
}
