package simplify

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// form is a test, taken apart once for all the comparisons with others.
type form struct {
	test expr.Expr
	// tested has Test set for a test of presence.
	tested  expr.Chain
	claim   claim
	isClaim bool
}

func formOf(test expr.Expr) form {
	f := form{test: test}
	if chain, ok := AsPresence(test); ok {
		f.tested = chain
	} else {
		f.claim, f.isClaim = asClaim(test)
	}
	return f
}

// fact is a test that is known to be true, and its negation.
type fact struct{ yes, no form }

type facts []*fact

func (known facts) with(tests ...expr.Expr) facts {
	known = slices.Clip(known)
	for _, test := range tests {
		for _, term := range expr.Terms(operators.LogicalAnd, test) {
			known = append(known, &fact{formOf(term), formOf(Not(term))})
		}
	}
	return known
}

// without drops the facts about names that a loop is about to hide.
func (known facts) without(names []string) facts {
	return slices.DeleteFunc(slices.Clone(known), func(f *fact) bool { return expr.Reads(f.yes.test, names...) })
}

// decide replaces a test with the constant that the facts make of it, if they do.
func (known facts) decide(test expr.Expr) expr.Expr {
	if len(known) == 0 {
		return test
	}
	own, opposite := formOf(test), form{test: expr.Null}
	if own.isClaim {
		opposite = formOf(Not(test))
	}
	for _, f := range known {
		switch {
		case f.yes.implies(&own):
			return expr.True
		case own.implies(&f.no), f.yes.implies(&opposite):
			return expr.False
		}
	}
	return test
}

// present returns how many keys at the start of a chain are known to be there.
func (known facts) present(chain expr.Chain) int {
	n := 0
	for _, f := range known {
		if tested := f.yes.tested; tested.Test && expr.Same(tested.Root, chain.Root) {
			n = max(n, sharedKeys(tested, chain))
		}
	}
	return n
}

// implies reports whether q is true wherever p is, as far as their forms show.
func (p *form) implies(q *form) bool {
	switch {
	case p.tested.Test && q.tested.Test:
		return LeadsThrough(p.tested, q.tested)
	case p.tested.Test:
		subject := nonEmpty(q.test)
		// has() fails on a list, so a test that rules one out is still needed.
		if q.isClaim && q.claim.holdsOfType("map") && q.claim.typeName != "list" {
			subject = q.claim.subject
		}
		if subject == nil {
			return false
		}
		holder := expr.AsChain(subject)
		return len(holder.Steps) < len(p.tested.Steps) && LeadsThrough(p.tested, holder)
	case expr.Same(p.test, q.test):
		return true
	case !p.isClaim:
		collection := nonEmpty(q.test)
		return collection != nil && searched(p.test) != nil && expr.Same(collection, searched(p.test))
	case p.claim.negated || !q.isClaim || !expr.Same(p.claim.subject, q.claim.subject):
		return false
	case p.claim.typeName != "":
		return q.claim.holdsOfType(p.claim.typeName)
	}
	return !slices.ContainsFunc(p.claim.values, func(value expr.Expr) bool { return !q.claim.holdsOf(value.AsLiteral()) })
}

// protects reports whether q might fail without p: has() does on a list, and an index on an empty one.
func (p *form) protects(q *form) bool {
	if list := nonEmpty(p.test); list != nil {
		return expr.Contains(q.test, func(e expr.Expr) bool {
			return expr.IsCall(e, operators.Index) && expr.Same(expr.Children(e)[0], list) && expr.Same(expr.Children(e)[1], expr.Int(0))
		})
	}
	return q.tested.Test && p.isClaim && !p.claim.holdsOfType("list")
}

// nonEmpty returns the x of size(x) > 0, or nil.
func nonEmpty(test expr.Expr) expr.Expr {
	if !expr.IsCall(test, operators.Greater) {
		return nil
	}
	if sides := expr.Children(test); expr.IsCall(sides[0], "size") && expr.Same(sides[1], expr.Int(0)) {
		return expr.Children(sides[0])[0]
	}
	return nil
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
	values   []expr.Expr
	negated  bool
}

func asClaim(test expr.Expr) (c claim, ok bool) {
	if expr.IsCall(test, operators.LogicalNot) {
		test, c.negated = expr.Children(test)[0], true
	}
	sides := expr.Children(test)
	switch operator := test.AsCall().FunctionName(); {
	case operator == operators.In && sides[1].Kind() == ast.ListKind:
		c.subject, c.values = sides[0], expr.Children(sides[1])
	case operator == operators.Equals, operator == operators.NotEquals:
		if c.negated = c.negated != (operator == operators.NotEquals); expr.IsCall(sides[0], "type") && sides[1].Kind() == ast.IdentKind {
			c.subject, c.typeName = expr.Children(sides[0])[0], sides[1].AsIdent()
			return c, true
		}
		c.subject, c.values = sides[0], sides[1:]
	}
	return c, len(c.values) > 0 && !slices.ContainsFunc(c.values, func(value expr.Expr) bool { return value.AsLiteral() == nil })
}

// holdsOf reports whether the claim is sure to hold of whatever equals the value.
func (c claim) holdsOf(value ref.Val) bool {
	if c.typeName == "" {
		return slices.ContainsFunc(c.values, func(other expr.Expr) bool { return other.AsLiteral().Equal(value) == types.True }) != c.negated
	}
	name := value.Type().TypeName()
	return (!isNumber(name) || !isNumber(c.typeName)) && c.holdsOfType(name)
}

// holdsOfType reports whether the claim holds of every value of the type.
func (c claim) holdsOfType(name string) bool {
	if c.typeName != "" {
		return (c.typeName == name) != c.negated
	}
	return c.negated && !slices.ContainsFunc(c.values, func(value expr.Expr) bool {
		other := typeOf(value)
		return other == name || isNumber(other) && isNumber(name)
	})
}

func typeOf(literal expr.Expr) string { return literal.AsLiteral().Type().TypeName() }

// An int may equal a double.
func isNumber(typeName string) bool { return typeName == "int" || typeName == "double" }
