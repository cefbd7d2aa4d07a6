package expr

import plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"

// Inliner writes variables out where they are read, for a target that has none.
type Inliner struct {
	// Define returns what a variable stands for, and the length of that.
	Define func(name string) (Expr, int)
	// Room is what is left of the limit on the result, which is of no use once that is negative.
	// Variables that read others can grow without bound.
	Room int
}

// Inline returns the tree with no variable left in it.
func (in *Inliner) Inline(e Expr) Expr {
	return RewriteChains(e, plugincel.VariableVarName, func(c Chain) Expr {
		tree, size := in.Define(c.Steps[0].Key)
		if in.Room -= size; in.Room >= 0 {
			c.Root = in.Inline(tree)
		}
		if c.Steps[0].Optional {
			c.Root = Template("optional.of(_0)", c.Root)
		}
		c.Steps = c.Steps[1:]
		return c.Expr()
	})
}

// Variable returns variables.NAME.
func Variable(name string) Expr { return Select(Ident(plugincel.VariableVarName), name) }

// Variables returns the name of each variable that a tree reads, as often as it does. No loop in the tree may bind `variables`.
func Variables(e Expr) []string { return appendVariables(nil, e) }

var variablesBit = bitsOf(plugincel.VariableVarName)

func appendVariables(names []string, e Expr) []string {
	if e.names&variablesBit == 0 {
		return names
	}
	if access, ok := AsVariable(e); ok {
		return append(names, access.Key)
	}
	for _, child := range e.children {
		names = appendVariables(names, child)
	}
	return names
}

// Keys returns the constant keys that an expression reads, from whatever value.
func Keys(e Expr) map[string]bool {
	keys := map[string]bool{}
	for node := range Nodes(e) {
		if _, access, ok := AsAccess(node); ok {
			keys[access.Key] = true
		}
	}
	return keys
}
