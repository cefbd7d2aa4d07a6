package pool

import (
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Declarations gives names to the variables of one policy, and lists them in the order of their use.
type Declarations struct {
	pool Pool
	// names holds the name of each variable by its id.
	names map[string]string
	taken map[string]bool
	List  []admissionv1.Variable
	Trees map[string]expr.Expr
}

// NewDeclarations returns an empty list, for expressions that read the pool.
func NewDeclarations(p Pool) *Declarations {
	return &Declarations{pool: p, names: map[string]string{}, taken: map[string]bool{}, Trees: map[string]expr.Expr{}}
}

// Resolve declares the variables that an expression reads, and returns it with their names.
func (d *Declarations) Resolve(e expr.Expr) expr.Expr {
	return expr.RewriteChains(e, policy.NameVariables, func(c expr.Chain) expr.Expr {
		id := c.Steps[0].Key
		if _, declared := d.names[id]; !declared {
			d.names[id] = d.declare(d.pool[id].Hint, d.Print(d.pool[id].Tree))
		}
		c.Steps[0].Key = d.names[id]
		return c.Expr()
	})
}

// Print resolves an expression, and returns its text.
func (d *Declarations) Print(e expr.Expr) string {
	tree := expr.AsPrinted(d.Resolve(e))
	text := expr.Print(tree)
	d.Trees[text] = tree
	return text
}

func (d *Declarations) declare(hint, text string) (name string) {
	name = hint
	for n := 2; d.taken[name]; n++ {
		name = hint + strconv.Itoa(n)
	}
	d.taken[name], d.List = true, append(d.List, admissionv1.Variable{Name: name, Expression: text})
	return name
}

// Share declares an expression as a variable, unless an equal one is.
func (d *Declarations) Share(hint string, e expr.Expr) expr.Expr {
	text := d.Print(e)
	id := digest.Of([]byte(text))
	if _, declared := d.names[id]; !declared {
		d.names[id] = d.declare(hint, text)
	}
	return expr.Variable(id)
}
