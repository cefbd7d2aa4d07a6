package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/expr"
)

// variable is a shared expression. Its id is a digest of its text, so equal expressions of
// different bylaws are one variable in a fused policy.
type variable struct {
	hint string
	tree expr.Expr
	size int
}

// pool holds variables by id. Until a policy is written, expressions read them as variables.ID.
type pool map[string]variable

func (p pool) add(hint string, tree expr.Expr) (id string) {
	text := expr.Print(tree)
	id = "v" + digest(text)
	// What is the same before and after an update goes by the plainer name.
	if known, ok := p[id]; !ok || known.hint == oldPrefix+hint {
		p[id] = variable{hint, tree, len(text)}
	}
	return id
}

// digest is long enough that a tenant cannot forge a match with another's policy.
func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:16])
}

func readVariable(name string) expr.Expr { return expr.Select(expr.Ident(nameVariables), name) }

// needs returns the variables that an expression reads, itself or through others.
func (p pool) needs(e expr.Expr) pool {
	needed := pool{}
	var collect func(expr.Expr)
	collect = func(e expr.Expr) {
		for _, c := range expr.Chains(e, nameVariables) {
			if id := c.Steps[0].Key; needed[id].tree == nil {
				needed[id] = p[id]
				collect(p[id].tree)
			}
		}
	}
	collect(e)
	return needed
}

// declarations gives names to the variables of one policy, and lists them in the order of their use.
type declarations struct {
	pool  pool
	names map[string]string
	taken map[string]bool
	list  []admissionv1.Variable
	trees map[string]expr.Expr
}

func newDeclarations(p pool) *declarations {
	return &declarations{pool: p, names: map[string]string{}, taken: map[string]bool{}, trees: map[string]expr.Expr{}}
}

// resolve declares the variables that an expression reads, and returns it with their names.
func (d *declarations) resolve(e expr.Expr) expr.Expr {
	return expr.RewriteChains(e, nameVariables, func(c expr.Chain) expr.Expr {
		id := c.Steps[0].Key
		if _, declared := d.names[id]; !declared {
			text := d.print(d.pool[id].tree)
			name := d.pool[id].hint
			for n := 2; d.taken[name]; n++ {
				name = d.pool[id].hint + strconv.Itoa(n)
			}
			d.names[id], d.taken[name] = name, true
			d.list = append(d.list, admissionv1.Variable{Name: name, Expression: text})
		}
		c.Steps[0].Key = d.names[id]
		return c.Expr()
	})
}

// print resolves an expression, and returns its text.
func (d *declarations) print(e expr.Expr) string {
	tree := expr.AsPrinted(d.resolve(e))
	text := expr.Print(tree)
	d.trees[text] = tree
	return text
}

func (d *declarations) share(hint string, e expr.Expr) expr.Expr {
	return readVariable(d.pool.add(hint, e))
}
