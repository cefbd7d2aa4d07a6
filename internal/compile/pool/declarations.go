package pool

import (
	"strconv"

	"github.com/google/cel-go/common/operators"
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
	return expr.RewriteChains(d.withTexts(e), policy.NameVariables, func(c expr.Chain) expr.Expr {
		id := c.Steps[0].Key
		if v := d.pool[id]; v != nil && v.Inline {
			c.Root, c.Steps = v.Tree, c.Steps[1:]
			return c.Expr()
		}
		if _, declared := d.names[id]; !declared {
			d.names[id] = d.declare(d.pool[id].Hint, d.Print(d.pool[id].Tree))
		}
		c.Steps[0].Key = d.names[id]
		return c.Expr()
	})
}

// withTexts joins each inline text to the texts beside it, so that "a" + variables.b + "c" becomes "abc".
func (d *Declarations) withTexts(e expr.Expr) expr.Expr {
	if !expr.Reads(e, policy.NameVariables) {
		return e
	}
	if !expr.IsCall(e, operators.Add) {
		return expr.MapChildren(e, d.withTexts)
	}
	terms, hasText := expr.Terms(operators.Add, e), false
	for i, term := range terms {
		if read, _ := expr.AsVariable(term); d.pool[read.Key] != nil && d.pool[read.Key].Inline {
			terms[i], hasText = d.pool[read.Key].Tree, true
		}
	}
	if hasText {
		e = expr.Concat(terms...)
	}
	return expr.MapChildren(e, d.withTexts)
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
