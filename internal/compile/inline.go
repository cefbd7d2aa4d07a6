package compile

import "github.com/bylaw-dev/bylaw/internal/cel/expr"

// inliner writes variables out where they are read, for a target that has none.
type inliner struct {
	// define returns what a variable stands for, and the length of that.
	define func(name string) (expr.Expr, int)
	// room is what is left of the limit on the result, which is of no use once that is negative.
	// Variables that read others can grow without bound.
	room int
}

func (in *inliner) inline(e expr.Expr) expr.Expr {
	return expr.RewriteChains(e, nameVariables, func(c expr.Chain) expr.Expr {
		tree, size := in.define(c.Steps[0].Key)
		if in.room -= size; in.room >= 0 {
			c.Root = in.inline(tree)
		}
		if c.Steps[0].Optional {
			c.Root = expr.Template("optional.of(_0)", c.Root)
		}
		c.Steps = c.Steps[1:]
		return c.Expr()
	})
}
