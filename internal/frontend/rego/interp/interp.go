package interp

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/builtin"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

// mostSteps is how many expressions one run may evaluate. Functions are inlined, so a few can
// stand for very many.
const mostSteps = 30_000

// World is what a program reads.
type World struct {
	Input     term.Value
	Inventory Inventory
	Version   expr.Version
	// LongestUnrolled is the length up to which a loop over a constant array is written out.
	LongestUnrolled int
}

type interpreter struct {
	*Program
	World
	steps int
}

// Document returns the value of `data` at some keys. Values are lazy, so it and whatever reads the
// result must run under symbolic.Catch.
func (p *Program) Document(w World, path ast.Ref) term.Values {
	in := &interpreter{Program: p, World: w}
	return valuesOf(in.ref(path, frame{input: newInput(w.Input)}))
}

// input is a value of `input`, with the rules that have been worked out for it.
type input struct {
	value     term.Value
	documents map[*node]term.Values
}

func newInput(value term.Value) *input { return &input{value, map[*node]term.Values{}} }

// frame is one way to get to a place in a body.
type frame struct {
	rule  *rule
	vars  *binding
	input *input
	// ordered is set where the order and number of the ways matter: in an array comprehension.
	ordered bool
	// last is set in an expression after which the body does no more than name values.
	last bool
}

type binding struct {
	name  ast.Var
	value term.Value
	outer *binding
}

func (f frame) lookUp(name ast.Var) (term.Value, bool) {
	for b := f.vars; b != nil; b = b.outer {
		if b.name == name {
			return b.value, true
		}
	}
	return term.Value{}, false
}

func (f frame) with(name ast.Var, value term.Value) frame {
	f.vars = &binding{name, value, f.vars}
	return f
}

// unordered returns the frame for a body of which it only matters what it finds.
func (f frame) unordered() frame {
	f.ordered = false
	return f
}

// hint returns the name for a variable in CEL.
func (f frame) hint(name ast.Var) string {
	if written, ok := f.rule.names[name]; ok {
		name = written
	}
	if hint := string(name); symbolic.CanName(hint) && !strings.HasPrefix(hint, "_") && !slices.Contains(bylawNames, hint) {
		return hint
	}
	return "value"
}

// bylawNames mean something in a bylaw's CEL.
var bylawNames = strings.Fields("params variables lookups now namespaceObject strings lists sets ip cidr format")

type frames = symbolic.Seq[frame]

// found is a value, and the frame with the variables that were bound on the way to it.
type found struct {
	frame
	value term.Value
}

func (f frame) finds(values term.Values) symbolic.Seq[found] {
	return symbolic.Map(values, func(v term.Value) found { return found{f, v} })
}

func valuesOf(all symbolic.Seq[found]) term.Values {
	return symbolic.Map(all, func(r found) term.Value { return r.value })
}

// body returns the ways in which all the expressions hold.
func (in *interpreter) body(body ast.Body, f frame) frames {
	if len(body) == 0 {
		return symbolic.One(f)
	}
	if in.steps++; in.steps > mostSteps {
		symbolic.Refuse("too-complex", "the Rego has more than %d expressions once its functions are inlined", mostSteps)
	}
	f.last = !f.ordered && !slices.ContainsFunc(body[1:], doesWork)
	return symbolic.FlatMap(in.expression(body[0], f), func(f frame) frames { return in.body(body[1:], f) })
}

// doesWork reports whether an expression is more than a unification of two variables.
func doesWork(e *ast.Expr) bool {
	return !e.IsEquality() || e.Negated || slices.ContainsFunc(e.Operands(), func(t *ast.Term) bool { _, ok := t.Value.(ast.Var); return !ok })
}

func (in *interpreter) expression(e *ast.Expr, f frame) frames {
	if len(e.With) > 0 {
		return in.with(e, f)
	}
	if e.Negated {
		return symbolic.One(f).If(term.Not(in.positive(e, f.unordered()).Any()))
	}
	return in.positive(e, f)
}

func (in *interpreter) positive(e *ast.Expr, f frame) frames {
	holds := func(body ast.Body) expr.Expr { return in.body(body, f.unordered()).Any() }
	switch terms := e.Terms.(type) {
	case *ast.Term:
		if not, ok := terms.Value.(*ast.Not); ok {
			return symbolic.One(f).If(term.Not(holds(not.Body)))
		}
		return truthy(in.term(terms, f))
	case []*ast.Term:
		if e.IsEquality() {
			return in.unify(terms[1], terms[2], f)
		}
		return in.call(e, f)
	case *ast.Every:
		return in.every(terms, f)
	case *ast.Not:
		return symbolic.One(f).If(term.Not(holds(terms.Body)))
	case *ast.LogicalAnd:
		return symbolic.One(f).If(expr.And(holds(terms.Lhs), holds(terms.Rhs)))
	case *ast.LogicalOr:
		return symbolic.One(f).If(expr.Or(holds(terms.Lhs), holds(terms.Rhs)))
	case *ast.SomeDecl:
		return symbolic.One(f)
	}
	term.Refuse(e.Location, term.IDUnsupported, "%s cannot be compiled", e)
	return nil
}

func truthy(all symbolic.Seq[found]) frames {
	return symbolic.FlatMap(all, func(r found) frames { return symbolic.One(r.frame).If(term.Truthy(r.value)) })
}

func (in *interpreter) every(every *ast.Every, f frame) frames {
	return symbolic.FlatMap(in.term(every.Domain, f), func(domain found) frames {
		inner := domain.unordered()
		all := in.entries(domain.value, every.Key, inner).All(func(r found) expr.Expr {
			return symbolic.FlatMap(in.match(every.Value, r.value, r.frame), func(f frame) frames { return in.body(every.Body, f) }).Any()
		})
		return symbolic.One(domain.frame).If(expr.And(domain.value.Is(term.Collection), all))
	})
}

// call runs a function or built-in. With one operand more than it takes, that is its result.
func (in *interpreter) call(e *ast.Expr, f frame) frames {
	operands, name, at := e.Operands(), e.Operator().String(), in.find(e.Operator())
	arity := len(operands)
	if at != nil && len(at.rules) > 0 {
		arity = len(at.rules[0].Head.Args)
	} else if declared := ast.BuiltinMap[name]; declared != nil {
		arity = min(arity, declared.Decl.Arity())
	} else if name == ExternalData {
		arity = 1
	}
	results := symbolic.FlatMap(in.terms(operands[:arity], f), func(args list) symbolic.Seq[found] {
		switch {
		case at == nil:
			return args.finds(builtin.Apply(builtin.Call{Name: name, Args: args.values, At: e.Location, Version: in.Version}))
		case arity == 0:
			return args.finds(in.document(at, f.input))
		}
		caller := f
		caller.last = f.last && arity < len(operands)
		return args.finds(in.function(at, args.values, caller))
	})
	if arity == len(operands) {
		return truthy(results)
	}
	return symbolic.FlatMap(results, func(r found) frames { return in.match(operands[arity], r.value, r.frame) })
}

// ExternalData is the built-in that Gatekeeper adds.
const ExternalData = "external_data"

// with evaluates an expression for another input.
func (in *interpreter) with(e *ast.Expr, f frame) frames {
	modifier, rest := e.With[0], *e
	rest.With = e.With[1:]
	target, _ := modifier.Target.Value.(ast.Ref)
	if len(target) == 0 || !target[0].Equal(ast.InputRootDocument) {
		term.Refuse(e.Location, term.IDUnsupported, "`with` can be compiled only for input, and not for %s", modifier.Target)
	}
	return symbolic.FlatMap(in.term(modifier.Value, f), func(r found) frames {
		r.input = newInput(replace(f.input.value, target[1:], r.value))
		return symbolic.FlatMap(in.expression(&rest, r.frame), func(after frame) frames {
			after.input = f.input
			return symbolic.One(after)
		})
	})
}

// replace returns an object with another value at a path.
func replace(object term.Value, path ast.Ref, value term.Value) term.Value {
	if len(path) == 0 {
		return value
	}
	key := term.FromAST(path[0].Value)
	others := object.Entries().Filter(func(e term.Entry) expr.Expr { return term.Not(term.Equal(e.Key, key)) })
	old := term.Otherwise(term.Lookup(object, key), func() term.Values { return term.Each(symbolic.Nil) })
	replaced := symbolic.Map(old, func(old term.Value) term.Value { return replace(old, path[1:], value) })
	return term.NewObject(slices.Concat(others, term.Under(key, replaced)))
}
