package compile

import (
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Policies made from a template spend much of their work on their parameters, which are known
// when compiling. Settling does that work once. It changes neither an expression's type, which the
// API server checks, nor when it fails.

// definition is a variable of a bylaw.
type definition struct {
	// written is the author's tree, and settled the same with all that is known filled in.
	written, settled expr.Expr
	t                *cel.Type
	// value holds only if the variable is constant.
	value    any
	constant bool
	// inline is true if settled is a short literal that has the variable's type wherever it stands.
	inline bool
	// lists names the lists of containers that the variable joins, if that is all it does.
	lists []string
}

// longestInline is the length from which a literal is better read from a variable.
const longestInline = 120

// settle fills in parameters and constants, and evaluates what they decide.
func (m *model) settle(e expr.Expr) expr.Expr {
	e = expr.RewriteChains(e, nameVariables, m.readVariable)
	if m.Reference == (reference{}) {
		e = expr.RewriteChains(e, nameParams, func(c expr.Chain) expr.Expr { return readConstant(m.Values, c, m.placeParam) })
	} else if expr.Reads(e, nameParams) {
		e = expr.Substitute(e, map[string]expr.Expr{nameParams: expr.Template("params.?data.orValue({})")})
	}
	return m.fold(e)
}

// readVariable sees through a variable that is another name for an object, or a short constant.
func (m *model) readVariable(c expr.Chain) expr.Expr {
	d, rest := m.variables[c.Steps[0].Key], expr.Chain{Steps: c.Steps[1:], Test: c.Test}
	switch {
	case c.Steps[0].Optional || c.Test && len(rest.Steps) == 0:
	case slices.Contains([]string{nameObject, nameOldObject, nameParams}, d.written.AsIdent()):
		rest.Root = d.written
		return rest.Expr()
	case m.definition(c.Steps[0].Key).inline:
		rest.Root = d.settled
		return rest.Expr()
	}
	return c.Expr()
}

// definition returns a variable, settled. One that no rule reads never is.
func (m *model) definition(name string) *definition {
	d := m.variables[name]
	if d.settled != nil {
		return d
	}
	d.settled = m.settle(d.written)
	d.lists = m.listsIn(d.settled)
	if d.value, d.constant = m.evaluate(d.settled); d.constant {
		if literal := typedLiteral(d.value, d.t); literal != nil {
			// Within an expression, an empty list would take its type from its neighbours, and the
			// API server would refuse a text that is no good as a pattern or a duration.
			_, isText := expr.AsString(literal)
			d.settled, d.inline = literal, !isText && !expr.IsEmptyList(literal) && len(expr.Print(literal)) <= longestInline
		}
	}
	return d
}

// invent adds a variable that the author did not write, and returns a reference to it.
func (m *model) invent(hint string, d *definition) expr.Expr {
	name := hint + inventedMark + digestOf(expr.Print(d.settled))
	d.written, d.t, m.variables[name] = d.settled, cel.DynType, d
	return readVariable(name)
}

// inventedMark ends the readable part of an invented name. No author's name has it.
const inventedMark = " "

// placeParam writes the value of a parameter, whose type is dyn.
func (m *model) placeParam(value any) expr.Expr {
	literal := dynLiteral(value)
	if len(expr.Print(literal)) <= longestInline {
		return literal
	}
	return m.invent(nameParams, &definition{settled: literal, value: value, constant: true})
}

// settledVariable returns the variable that e reads as a whole, or nil.
func (m *model) settledVariable(e expr.Expr) *definition {
	if access, ok := expr.AsVariable(e); ok && !access.Optional {
		return m.definition(access.Key)
	}
	return nil
}

// evaluate returns the value of an expression that reads only constants.
func (m *model) evaluate(e expr.Expr) (value any, ok bool) {
	if d := m.settledVariable(e); d != nil {
		return d.value, d.constant
	}
	if value, ok := expr.AsLiteral(e); ok {
		return value, true
	}
	if operands := expr.Children(e); expr.IsCall(e, operators.Conditional) {
		if condition, known := truth(operands[0]); known {
			return m.evaluate(expr.If(expr.Bool(condition), operands[1], operands[2]))
		}
	}
	// CEL's cost limit does not bound every computation, so the compiler runs none for a tenant.
	if m.Tenant || !m.isClosed(e, nil) {
		return nil, false
	}
	return m.checker.Evaluate(expr.RewriteChains(e, nameVariables, func(c expr.Chain) expr.Expr {
		c.Root, c.Steps = expr.Literal(m.variables[c.Steps[0].Key].value), c.Steps[1:]
		return c.Expr()
	}))
}

// isClosed reports whether e reads only constants, and the names that loops within it bind.
func (m *model) isClosed(e expr.Expr, bound []string) bool {
	if d := m.settledVariable(e); d != nil {
		return d.constant
	}
	if e.Kind() == ast.IdentKind {
		return slices.Contains(bound, e.AsIdent())
	}
	for i, child := range expr.Children(e) {
		if i == 1 {
			bound = append(bound, expr.LoopVariables(e)...)
		}
		if !m.isClosed(child, bound) {
			return false
		}
	}
	return true
}
