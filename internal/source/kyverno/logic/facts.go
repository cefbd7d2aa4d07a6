package logic

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/bylaw-dev/bylaw/internal/expr"
)

// fact is a test that is known to be true, and its negation.
type fact struct{ yes, no expr.Expr }

type facts []fact

func (known facts) with(tests ...expr.Expr) facts {
	known = slices.Clip(known)
	for _, test := range tests {
		for _, term := range expr.Terms(operators.LogicalAnd, test) {
			known = append(known, fact{term, Not(term)})
		}
	}
	return known
}

// without drops the facts about names that a loop is about to hide.
func (known facts) without(names []string) facts {
	return slices.DeleteFunc(slices.Clone(known), func(f fact) bool { return expr.Reads(f.yes, names...) })
}

// decide replaces a test with the constant that the facts make of it, if they do.
func (known facts) decide(test expr.Expr) expr.Expr {
	var opposite expr.Expr
	if expr.IsCall(test, operators.Equals) || expr.IsCall(test, operators.NotEquals) {
		opposite = Not(test)
	}
	for _, f := range known {
		switch {
		case implies(f.yes, test):
			return expr.True
		case implies(test, f.no), opposite != nil && implies(f.yes, opposite):
			return expr.False
		}
	}
	return test
}

// present returns how many keys at the start of a chain are known to be there.
func (known facts) present(chain expr.Chain) int {
	n := 0
	for _, f := range known {
		if tested, ok := AsPresence(f.yes); ok && Same(tested.Root, chain.Root) {
			n = max(n, sharedKeys(tested, chain))
		}
	}
	return n
}

// implies reports whether q is true wherever p is, as far as their forms show.
func implies(p, q expr.Expr) bool {
	if Same(p, q) {
		return true
	}
	if p.Kind() != ast.CallKind || q.Kind() != ast.CallKind {
		return false
	}
	if strong, ok := AsPresence(p); ok {
		if weak, ok := AsPresence(q); ok {
			return leadsThrough(strong, weak)
		}
		c, ok := asClaim(q)
		holder := expr.AsChain(c.subject)
		return ok && len(holder.Steps) < len(strong.Steps) && leadsThrough(strong, holder) && c.holdsOfType("map")
	}
	if over := searched(p); over != nil {
		return Same(q, expr.Call(operators.Greater, expr.Call("size", over), expr.Int(0)))
	}
	strong, ok := asClaim(p)
	if !ok || strong.negated {
		return false
	}
	weak, ok := asClaim(q)
	if !ok || !Same(strong.subject, weak.subject) {
		return false
	}
	if strong.typeName != "" {
		return weak.holdsOfType(strong.typeName)
	}
	return !slices.ContainsFunc(strong.values, func(value ref.Val) bool { return !weak.holdsOf(value) })
}

// searched returns the collection in which a test looks for an item, or nil.
func searched(test expr.Expr) expr.Expr {
	switch {
	case expr.IsCall(test, operators.Exists):
		return expr.Children(test)[0]
	case expr.IsCall(test, operators.In) && expr.Children(test)[1].Kind() != ast.ListKind:
		return expr.Children(test)[1]
	}
	return nil
}

// claim says that a subject has a type, or is one of some constants; or that it is not so.
type claim struct {
	subject  expr.Expr
	typeName string
	values   []ref.Val
	negated  bool
}

func asClaim(test expr.Expr) (claim, bool) {
	c := claim{subject: test}
	if expr.IsCall(test, operators.LogicalNot) {
		test, c.negated = expr.Children(test)[0], true
	}
	if expr.IsCall(test, operators.NotEquals) {
		test, c.negated = expr.Not(test), !c.negated
	}
	if !expr.IsCall(test, operators.Equals) && !expr.IsCall(test, operators.In) {
		return c, false
	}
	sides := expr.Children(test)
	c.subject = sides[0]
	options := sides[1:]
	switch {
	case expr.IsCall(test, operators.In) && sides[1].Kind() != ast.ListKind:
		return c, false
	case expr.IsCall(test, operators.In):
		options = expr.Children(sides[1])
	case expr.IsCall(sides[0], "type") && sides[1].Kind() == ast.IdentKind:
		c.subject, c.typeName = expr.Children(sides[0])[0], sides[1].AsIdent()
		return c, true
	}
	for _, option := range options {
		c.values = append(c.values, option.AsLiteral())
	}
	return c, len(c.values) > 0 && !slices.Contains(c.values, nil)
}

// holdsOf reports whether the claim is sure to hold of whatever equals the value.
func (c claim) holdsOf(value ref.Val) bool {
	if c.typeName == "" {
		return slices.ContainsFunc(c.values, func(other ref.Val) bool { return other.Equal(value) == types.True }) != c.negated
	}
	name := value.Type().TypeName()
	return !(isNumber(name) && isNumber(c.typeName)) && c.holdsOfType(name)
}

// holdsOfType reports whether the claim holds of every value of the type.
func (c claim) holdsOfType(name string) bool {
	if c.typeName != "" {
		return (c.typeName == name) != c.negated
	}
	return c.negated && !slices.ContainsFunc(c.values, func(value ref.Val) bool {
		other := value.Type().TypeName()
		return other == name || isNumber(other) && isNumber(name)
	})
}

// An int may equal a double.
func isNumber(typeName string) bool { return typeName == "int" || typeName == "double" }
