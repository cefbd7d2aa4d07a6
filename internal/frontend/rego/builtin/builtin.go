// Package builtin holds Rego's built-in functions, on symbolic values.
//
// As under Gatekeeper, a built-in that fails is undefined.
package builtin

import (
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

type (
	value  = term.Value
	values = term.Values
	kind   = symbolic.Kind
)

// The kinds that operands have.
const (
	text     = symbolic.String
	number   = symbolic.Number
	array    = symbolic.List
	object   = symbolic.Object
	set      = symbolic.Set
	anything = term.Anything
)

// function is a built-in. Its operands have the kinds that it takes, and a scalar among them is a leaf.
type function struct {
	takes []kind
	// emit gives the result. It may be nil if there is a fold.
	emit func(c Call) values
	// fold gives the result for constant operands. Without it, what emit makes of them is evaluated.
	fold func(c Call) values
	// known lists the operands that emit needs as constants.
	known []int
	// whole is set if emit takes its operands as they are: choices stay choices.
	whole bool
}

// Call is a call of a built-in.
type Call struct {
	Name    string
	Args    []term.Value
	At      *ast.Location
	Version expr.Version
}

var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{}
	for _, table := range []map[string]function{
		comparisons(), types(), arithmetic(), conversions(), texts(), patterns(), aggregates(), arrays(), sets(), objects(), encodings(), formats(), clocks(),
	} {
		maps.Copy(all, table)
	}
	return all
})

// Names returns the built-ins that can be compiled, some of them only for constant operands.
func Names() []string { return slices.Sorted(maps.Keys(functions())) }

// Apply returns the result of a call.
func Apply(c Call) term.Values {
	f, ok := functions()[c.Name]
	switch {
	case c.Name == "http.send" || c.Name == "external_data" || c.Name == "net.lookup_ip_addr":
		term.Refuse(c.At, "unsupported-lookup", "%s asks another service, which the API server cannot do", c.Name)
	case !ok:
		return c.refuse("has no counterpart in the API server's CEL")
	}
	return term.Single(f.prepare(c, 0))
}

// unknown stands for a result that CEL cannot compute, though it is sure to be defined.
func (c Call) unknown(reason string) expr.Expr { return term.Unknown(c.At, "%s %s", c.Name, reason) }

// refuse gives up on the translation.
func (c Call) refuse(reason string) values {
	term.Refuse(c.At, term.IDUnsupported, "%s %s", c.Name, reason)
	return nil
}

// needs returns the values if the API server has a feature, and else refuses.
func (c Call) needs(feature expr.Feature, result values) values {
	if !c.Version.Has(feature) {
		term.Refuse(c.At, "needs-newer-kubernetes", "%s needs Kubernetes %s", c.Name, expr.Version(feature))
	}
	return result
}

// with returns the call with another operand at an index.
func (c Call) with(i int, operand value) Call {
	c.Args = slices.Clone(c.Args)
	c.Args[i] = operand
	return c
}

// apply calls a function that refuses nothing.
func (f function) apply(args ...value) values { return term.Single(f.prepare(Call{Args: args}, 0)) }

// prepare makes the operands from an index on what the function wants, and then runs it.
func (f function) prepare(c Call, i int) values {
	if i == len(f.takes) {
		return f.run(c)
	}
	arg, kinds := c.Args[i], f.takes[i]
	next := func(v value) values { return f.prepare(c.with(i, v), i+1) }
	switch {
	case arg.Kinds()&kinds == 0:
		return nil
	case slices.Contains(f.known, i) || !f.whole && fewConstants(c.Args):
		return symbolic.Spread(arg, kinds, next)
	case f.whole:
		return next(arg.Only(kinds)).If(arg.Is(kinds))
	}
	return symbolic.FlatMap(term.Share(arg, "value"), func(v value) values {
		return symbolic.Spread(term.Collapse(v.Only(kinds)), kinds, next).If(v.Is(kinds))
	})
}

// fewConstants reports whether the operands are choices between constants, with few combinations.
func fewConstants(args []value) bool {
	const mostCombinations = 32
	combinations := 1
	for _, arg := range args {
		if combinations *= arg.Leaves(); combinations > mostCombinations || !term.IsChoice(arg) {
			return false
		}
	}
	return true
}

func (f function) run(c Call) values {
	constant := !slices.ContainsFunc(c.Args, func(v value) bool { return !term.IsConstant(v) })
	switch {
	case constant && f.fold != nil:
		return f.fold(c)
	case f.emit == nil:
		return c.refuse("can be compiled only for constants and parameters, since the API server's CEL has no counterpart")
	case constant:
		return evaluate(f.emit(c))
	case slices.ContainsFunc(f.known, func(i int) bool { return !term.IsConstant(c.Args[i]) }):
		return c.refuse("can be compiled only where its pattern or format is a constant or a parameter")
	}
	return f.emit(c)
}

var evaluator = sync.OnceValue(func() *expr.Checker { return expr.NewChecker(expr.NewestVersion) })

// evaluate works out a result that reads nothing. What is too costly is left to the API server.
func evaluate(result values) values {
	if fixed, ok := result.Fixed(); ok && !slices.ContainsFunc(fixed, func(v value) bool { return !term.IsConstant(v) }) {
		return result
	}
	defined, known := evaluator().Evaluate(result.Any())
	if !known || slices.ContainsFunc(result.Samples(), func(v value) bool { return v.Kinds()&set != 0 }) {
		return result
	}
	if defined != true {
		return nil
	}
	found, known := evaluator().Evaluate(term.Compute(symbolic.NewList(result)))
	if !known {
		return result
	}
	return term.Each(symbolic.Const(found.([]any)[0]))
}

// cel returns an expr.Template of the operands.
func (c Call) cel(template string) expr.Expr {
	operands := make([]expr.Expr, len(c.Args))
	for i, arg := range c.Args {
		operands[i] = term.Compute(arg)
	}
	return expr.Template(template, operands...)
}

// text returns an operand that is a constant string.
func (c Call) text(i int) string {
	constant, _ := c.Args[i].ConstantText()
	return constant
}

func truth(test expr.Expr) values { return term.Each(symbolic.Test(test)) }

func constant[T bool | string | int64 | float64 | []any](v T) values {
	return term.Each(symbolic.Const(v))
}

func computed(e expr.Expr, kinds kind) values { return term.Each(term.Of(e, kinds)) }

func listOfTexts(e expr.Expr) values {
	return term.Each(symbolic.Of(e, symbolic.ListOf(symbolic.Type{Kinds: text})))
}

func constantTexts(texts []string) values { return term.Each(symbolic.Strings(texts)) }

// as returns an emit that gives a template of the operands.
func as(gives kind, template string) func(Call) values {
	return func(c Call) values { return computed(c.cel(template), gives) }
}

// allOf applies a function to the items of a collection, if they all have one of the kinds.
func allOf(items values, kinds kind, f func(items values) values) values {
	only := symbolic.FlatMap(items, func(item value) values {
		if item.Kinds()&kinds == 0 {
			return nil
		}
		return term.Each(item.Only(kinds))
	})
	return f(only).If(items.All(func(item value) expr.Expr { return item.Is(kinds) }))
}
