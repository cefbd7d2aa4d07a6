// Package partial evaluates what is known when compiling: parameters and constants.
//
// Policies made from a template spend much of their work on their parameters. Partial evaluation does
// that work once. It changes neither an expression's type, which the API server checks, nor when it fails.
package partial

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Evaluator evaluates the expressions of one policy.
type Evaluator struct {
	*policy.Policy
	checker   *expr.Checker
	variables map[string]*Definition
	// params holds what each read of a parameter became, by its text. A value can be long, and many rules can read it.
	params map[string]expr.Expr
}

// New returns an evaluator for a policy.
func New(p *policy.Policy, checker *expr.Checker) *Evaluator {
	ev := &Evaluator{Policy: p, checker: checker, variables: map[string]*Definition{}, params: map[string]expr.Expr{}}
	for _, v := range p.Variables {
		ev.variables[v.Name] = &Definition{written: v.Expr, t: v.Type}
	}
	return ev
}

// Inline is Eval for a target that has no variables. The result reads them only if it would be too long without.
func (ev *Evaluator) Inline(e expr.Expr) expr.Expr {
	e = ev.Eval(e)
	in := expr.Inliner{Room: expr.MaxSize, Define: func(name string) (expr.Expr, int) {
		tree := ev.Definition(name).Expr
		return tree, len(expr.Print(tree))
	}}
	if whole := in.Inline(e); in.Room >= 0 {
		return whole
	}
	return e
}

// Definition is a variable of a bylaw.
type Definition struct {
	// written is the author's tree, and Expr the same with all that is known filled in.
	written, Expr expr.Expr
	t             *cel.Type
	// value holds only if the variable is constant.
	value    any
	constant bool
	// inline is true if Expr is a short literal that has the variable's type wherever it stands.
	inline bool
	// Lists names the lists of containers that the variable joins, if that is all it does.
	Lists []string
}

// longestInline is the length from which a literal is better read from a variable.
const longestInline = 120

// Eval fills in parameters and constants, and evaluates what they decide.
func (ev *Evaluator) Eval(e expr.Expr) expr.Expr {
	e = expr.RewriteChains(e, policy.NameVariables, ev.readVariable)
	if ev.Reference == (policy.Reference{}) || ev.Indexed {
		e = expr.RewriteChains(e, policy.NameParams, ev.readParam)
	} else if expr.Reads(e, policy.NameParams) {
		data := expr.Template("params.?data.orValue({})")
		if ev.Reference.Kind == policy.KindSecret {
			// The controller unbinds a Secret that is gone. That must be an error, and not an empty map.
			data = expr.Template("params != null ? _0 : params.secretIsGone", data)
		}
		e = expr.Substitute(e, map[string]expr.Expr{policy.NameParams: data})
	}
	if ev.Indexed {
		e = expr.Substitute(e, map[string]expr.Expr{policy.NameIndex: expr.Template("params.data"), policy.NameIndexRequest: expr.Ident(policy.NameRequest)})
	}
	return ev.fold(e)
}

// readVariable sees through a variable that is another name for an object, or a short constant.
func (ev *Evaluator) readVariable(c expr.Chain) expr.Expr {
	d, rest := ev.variables[c.Steps[0].Key], expr.Chain{Steps: c.Steps[1:], Test: c.Test}
	switch {
	case c.Steps[0].Optional || c.Test && len(rest.Steps) == 0:
	case slices.Contains([]string{policy.NameObject, policy.NameOldObject, policy.NameParams}, d.written.AsIdent()):
		rest.Root = d.written
		return rest.Expr()
	case ev.Definition(c.Steps[0].Key).inline:
		rest.Root = d.Expr
		return rest.Expr()
	}
	return c.Expr()
}

// Definition returns a variable, evaluated. One that no rule reads never is.
func (ev *Evaluator) Definition(name string) *Definition {
	d := ev.variables[name]
	if d.Expr != nil {
		return d
	}
	d.Expr = ev.Eval(d.written)
	d.Lists = ev.listsIn(d.Expr)
	if d.value, d.constant = ev.evaluate(d.Expr); d.constant {
		if literal := typedLiteral(d.value, d.t); literal != nil {
			// Within an expression, an empty list would take its type from its neighbours, and the
			// API server would refuse a text that is no good as a pattern or a duration.
			_, isText := expr.AsString(literal)
			d.Expr, d.inline = literal, !isText && !expr.IsEmptyList(literal) && len(expr.Print(literal)) <= longestInline
		}
	}
	return d
}

// invent adds a variable that the author did not write, and returns a reference to it.
func (ev *Evaluator) invent(hint string, d *Definition) expr.Expr {
	name := hint + InventedMark + digest.OfValues(expr.Print(d.Expr))
	d.written, d.t, ev.variables[name] = d.Expr, cel.DynType, d
	return expr.Variable(name)
}

// InventedMark ends the readable part of an invented name. No author's name has it.
const InventedMark = " "

func (ev *Evaluator) readParam(c expr.Chain) expr.Expr {
	text := fmt.Sprintf("%#v", []any{c.Steps, c.Test})
	if ev.params[text] == nil {
		ev.params[text] = expr.ReadConstant(ev.Values, c, ev.placeParam)
	}
	return ev.params[text]
}

// placeParam writes the value of a parameter, whose type is dyn.
func (ev *Evaluator) placeParam(value any) expr.Expr {
	literal := expr.DynLiteral(value)
	if len(expr.Print(literal)) <= longestInline {
		return literal
	}
	return ev.invent(policy.NameParams, &Definition{Expr: literal, value: value, constant: true})
}

// wholeVariable returns the variable that e reads as a whole, or nil.
func (ev *Evaluator) wholeVariable(e expr.Expr) *Definition {
	if access, ok := expr.AsVariable(e); ok && !access.Optional {
		return ev.Definition(access.Key)
	}
	return nil
}

// evaluate returns the value of an expression that reads only constants.
func (ev *Evaluator) evaluate(e expr.Expr) (value any, ok bool) {
	if d := ev.wholeVariable(e); d != nil {
		return d.value, d.constant
	}
	if value, ok := expr.AsLiteral(e); ok {
		return value, true
	}
	if operands := expr.Children(e); expr.IsCall(e, operators.Conditional) {
		if condition, known := truth(operands[0]); known {
			return ev.evaluate(expr.If(expr.Bool(condition), operands[1], operands[2]))
		}
	}
	// CEL's cost limit does not bound every computation, so the compiler runs none for a tenant.
	if ev.Tenant || !ev.isClosed(e, nil) {
		return nil, false
	}
	return ev.checker.Evaluate(expr.RewriteChains(e, policy.NameVariables, func(c expr.Chain) expr.Expr {
		c.Root, c.Steps = expr.Literal(ev.variables[c.Steps[0].Key].value), c.Steps[1:]
		return c.Expr()
	}))
}

// isClosed reports whether e reads only constants, and the names that loops within it bind.
func (ev *Evaluator) isClosed(e expr.Expr, bound []string) bool {
	if d := ev.wholeVariable(e); d != nil {
		return d.constant
	}
	if e.Kind() == ast.IdentKind {
		return slices.Contains(bound, e.AsIdent())
	}
	for i, child := range expr.Children(e) {
		if i == 1 {
			bound = append(bound, expr.LoopVariables(e)...)
		}
		if !ev.isClosed(child, bound) {
			return false
		}
	}
	return true
}
