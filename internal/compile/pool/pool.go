// Package pool holds the expressions that rules share, and declares them as the variables of a policy.
package pool

import (
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/digest"
)

// OldPrefix starts the name of a variable about the object before an update.
const OldPrefix = "old_"

// Variable is a shared expression. Its id is a digest of its text, so equal expressions of
// different bylaws are one variable in a fused policy.
type Variable struct {
	ID, Hint string
	Tree     expr.Expr
	// Needs holds the ids of the variables that it reads itself.
	Needs []string
	// Size is the length of its text, and Weight its cost on a large object.
	Size, Weight int
	// FastPathSize is the length that each use adds to a fast path.
	FastPathSize int
	// Sort, unless it is MayFail, lets a fast path compute the variable before it knows that a rule needs it.
	Sort Sort
	// Inline is true for a name or a text that is written out wherever the variable is read.
	Inline bool
}

// NewVariable returns a variable that is in no pool yet. The hint suggests its name.
func NewVariable(hint string, tree expr.Expr) *Variable {
	text := expr.Print(tree)
	return &Variable{
		ID: "v" + digest.Of([]byte(text)), Hint: hint, Tree: tree, Needs: expr.Variables(tree), Size: len(text), Weight: cost.LargePod.Weigh(tree, 0),
	}
}

// Infallible marks a variable that never fails.
func (v *Variable) Infallible(gives Sort) *Variable {
	v.Sort, v.FastPathSize = gives, 0
	return v
}

// IDOf is the reverse of expr.Variable.
func IDOf(read expr.Expr) string { return expr.AsChain(read).Steps[0].Key }

// Pool holds variables by id. Until a policy is written, expressions read them as variables.ID.
type Pool map[string]*Variable

// Measure returns a new variable that may read those of the pool.
func (p Pool) Measure(hint string, tree expr.Expr) *Variable {
	v := NewVariable(hint, tree)
	v.FastPathSize, v.Sort = v.Size, p.sortOf(tree, nil)
	for _, id := range v.Needs {
		v.FastPathSize = min(v.FastPathSize+p[id].FastPathSize, cost.MaxFastPath)
	}
	return v
}

// Add makes a variable of an expression.
func (p Pool) Add(hint string, tree expr.Expr) (id string) { return p.Put(p.Measure(hint, tree)) }

// Put stores a variable, unless the pool has an equal one.
func (p Pool) Put(v *Variable) (id string) {
	// What is the same before and after an update goes by the plainer name.
	if known, ok := p[v.ID]; !ok || known.Hint == OldPrefix+v.Hint {
		p[v.ID] = v
	}
	return v.ID
}

// Reads reports whether an expression, or any variable of the pool, reads a name.
func (p Pool) Reads(e expr.Expr, name string) bool {
	for _, v := range p {
		if expr.Reads(v.Tree, name) {
			return true
		}
	}
	return expr.Reads(e, name)
}

// ReadBy returns the variables that an expression reads, itself or through others.
func (p Pool) ReadBy(e expr.Expr) Pool { return p.Closure(expr.Variables(e)) }

// Closure returns some variables, and those that they read.
func (p Pool) Closure(ids []string) Pool {
	needed := Pool{}
	var collect func([]string)
	collect = func(ids []string) {
		for _, id := range ids {
			if needed[id] == nil {
				needed[id] = p[id]
				collect(p[id].Needs)
			}
		}
	}
	collect(ids)
	return needed
}
