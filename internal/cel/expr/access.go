package expr

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
)

// Access is a step to a constant key, however it is spelt: x.k, x["k"], x.?k or x[?"k"].
type Access struct {
	Key      string
	Optional bool
}

// AsAccess takes apart a step to a constant key.
func AsAccess(e Expr) (operand Expr, access Access, ok bool) {
	switch e.Kind() {
	case ast.SelectKind:
		return e.AsSelect().Operand(), Access{Key: e.AsSelect().FieldName()}, true
	case ast.CallKind:
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			key, ok := AsString(call.Args()[1])
			return call.Args()[0], Access{Key: key, Optional: call.FunctionName() != operators.Index}, ok
		}
	}
	return nil, Access{}, false
}

// AsVariable takes apart a step from `variables` to one of them.
func AsVariable(e Expr) (access Access, ok bool) {
	operand, access, ok := AsAccess(e)
	return access, ok && IsIdent(operand, plugincel.VariableVarName)
}

// Chain is a run of steps to constant keys, as in object.spec.?volumes or has(object.spec.volumes).
type Chain struct {
	Root  Expr
	Steps []Access
	// Test is true under has().
	Test bool
}

// AsChain takes apart the longest chain that ends in e. Any other tree is a chain without steps.
func AsChain(e Expr) Chain {
	chain := Chain{Root: e}
	if tested, ok := underHas(e); ok {
		chain = Chain{Root: tested, Test: true}
	}
	for {
		operand, access, ok := AsAccess(chain.Root)
		if !ok {
			slices.Reverse(chain.Steps)
			return chain
		}
		if chain.Steps == nil {
			chain.Steps = make([]Access, 0, 4)
		}
		chain.Root, chain.Steps = operand, append(chain.Steps, access)
	}
}

func underHas(e Expr) (Expr, bool) {
	if !IsCall(e, operators.Has) {
		return e, false
	}
	if args := Children(e); len(args) == 1 && args[0].Kind() == ast.SelectKind {
		return args[0], true
	}
	return e, false
}

// RootOf is AsChain(e).Root, without the cost of the steps.
func RootOf(e Expr) Expr {
	e, _ = underHas(e)
	for {
		operand, _, ok := AsAccess(e)
		if !ok {
			return e
		}
		e = operand
	}
}

// Expr puts a chain together. Under Test, a chain without steps is true.
func (c Chain) Expr() Expr {
	e := c.Root
	for i, step := range c.Steps {
		switch {
		case c.Test && i == len(c.Steps)-1:
			return Has(e, step.Key)
		case step.Optional:
			e = Optional(e, step.Key)
		default:
			e = Select(e, step.Key)
		}
	}
	if c.Test {
		return True
	}
	return e
}

// Keys returns the key of each step.
func (c Chain) Keys() []string {
	keys := make([]string, len(c.Steps))
	for i, step := range c.Steps {
		keys[i] = step.Key
	}
	return keys
}

// IsOptional reports whether any of the first n steps is optional. Every step after such a step
// is optional too, however it is spelt.
func (c Chain) IsOptional(n int) bool {
	return slices.ContainsFunc(c.Steps[:n], func(step Access) bool { return step.Optional })
}

// RewriteChains replaces each longest chain that starts at the name, the bare name included.
// No loop in the tree may bind that name; see Reserve.
func RewriteChains(e Expr, name string, rewrite func(Chain) Expr) Expr {
	wanted := bitsOf(name)
	var walk func(Expr) Expr
	walk = func(e Expr) Expr {
		switch {
		case e.names&wanted == 0:
			return e
		case IsIdent(RootOf(e), name):
			return rewrite(AsChain(e))
		}
		return MapChildren(e, walk)
	}
	return walk(e)
}

// Chains returns each longest chain that starts at the name, on the terms of RewriteChains.
func Chains(e Expr, name string) []Chain { return appendChains(nil, e, name, bitsOf(name)) }

func appendChains(chains []Chain, e Expr, name string, wanted bits) []Chain {
	switch {
	case e.names&wanted == 0:
	case IsIdent(RootOf(e), name):
		chains = append(chains, AsChain(e))
	default:
		for _, child := range e.children {
			chains = appendChains(chains, child, name, wanted)
		}
	}
	return chains
}
