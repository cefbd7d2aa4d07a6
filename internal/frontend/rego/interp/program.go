// Package interp runs Rego on symbolic values. What comes out is every way in which a rule can hold,
// as the loops and tests of CEL.
//
// It reads the output of OPA's compiler, in which names are resolved, bodies are ordered so that
// each variable is bound before it is read, and operands are simple.
package interp

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Program is the rules of some compiled modules. It is safe for concurrent use.
type Program struct {
	root *node
}

// node is a place below `data`.
type node struct {
	children map[string]*node
	rules    []*rule
}

// rule is a rule at the end of the part of its name that is constant.
type rule struct {
	*ast.Rule
	// keys is the rest of its name, as in the k of p[k] := v.
	keys ast.Ref
	// uses counts how often each variable is written.
	uses map[ast.Var]int
	// names holds the names that the author gave to the variables, which the compiler has renamed.
	names map[ast.Var]ast.Var
}

// NewProgram returns the program of a compiler that has run without errors.
func NewProgram(compiler *ast.Compiler) *Program {
	p := &Program{root: &node{}}
	for _, name := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, source := range compiler.Modules[name].Rules {
			r := &rule{Rule: source, uses: map[ast.Var]int{}, names: compiler.RewrittenVars}
			count := func(name ast.Var) bool { r.uses[name]++; return false }
			ast.WalkVars(source, count)
			at := p.root
			for r.keys = source.Ref()[1:]; len(r.keys) > 0; r.keys = r.keys[1:] {
				key, constant := r.keys[0].Value.(ast.String)
				if !constant {
					break
				}
				at = at.child(string(key))
			}
			ast.WalkVars(r.keys, count)
			at.rules = append(at.rules, r)
		}
	}
	return p
}

func (n *node) child(key string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[key] == nil {
		n.children[key] = &node{}
	}
	return n.children[key]
}

// find returns the node of a reference to `data` that has only constant keys, or nil.
func (p *Program) find(ref ast.Ref) *node {
	at, rest := p.descend(ref[1:])
	if len(rest) > 0 || !ref[0].Equal(ast.DefaultRootDocument) {
		return nil
	}
	return at
}

// descend follows constant keys from `data`, as far as they lead through packages and names of rules.
func (p *Program) descend(keys ast.Ref) (*node, ast.Ref) {
	at := p.root
	for ; len(keys) > 0 && len(at.rules) == 0; keys = keys[1:] {
		key, constant := keys[0].Value.(ast.String)
		if !constant || at.children[string(key)] == nil {
			break
		}
		at = at.children[string(key)]
	}
	return at, keys
}

func (n *node) isFunction() bool { return len(n.rules) > 0 && len(n.rules[0].Head.Args) > 0 }

// isSet reports whether the rules of a node add items to a set.
func (n *node) isSet() bool {
	return len(n.rules) > 0 && len(n.rules[0].keys) == 0 && n.rules[0].Head.RuleKind() == ast.MultiValue
}
