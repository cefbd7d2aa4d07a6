package compile

import (
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/digest"
)

// variable is a shared expression. Its id is a digest of its text, so equal expressions of
// different bylaws are one variable in a fused policy.
type variable struct {
	id, hint string
	tree     expr.Expr
	// needs holds the ids of the variables that it reads itself.
	needs []string
	// size is the length of its text, and weight its cost on a large object.
	size, weight int
	// gateSize is the length that each use adds to a gate.
	gateSize                        int
	readsNamespace, readsAuthorizer bool
	// sort, unless it is mayFail, lets a gate compute the variable before it knows that a rule needs it.
	sort sort
}

func newVariable(hint string, tree expr.Expr) *variable {
	text := expr.Print(tree)
	return &variable{
		id: "v" + digest.Of([]byte(text)), hint: hint, tree: tree, needs: variablesIn(tree), size: len(text), weight: largePod.weigh(tree, 0),
		readsNamespace: expr.Reads(tree, nameNamespace), readsAuthorizer: expr.Reads(tree, nameAuthorizer),
	}
}

// infallible marks a variable that never fails.
func (v *variable) infallible(gives sort) *variable {
	v.sort, v.gateSize = gives, 0
	return v
}

// digestOf is for values that hold no pointer.
func digestOf(values ...any) string { return digest.Of(fmt.Appendf(nil, "%#v", values)) }

func readVariable(name string) expr.Expr { return expr.Select(expr.Ident(nameVariables), name) }

// idOf is the reverse of readVariable.
func idOf(read expr.Expr) string { return expr.AsChain(read).Steps[0].Key }

func variablesIn(e expr.Expr) (ids []string) {
	for _, c := range expr.Chains(e, nameVariables) {
		ids = append(ids, c.Steps[0].Key)
	}
	return ids
}

// pool holds variables by id. Until a policy is written, expressions read them as variables.ID.
type pool map[string]*variable

// measure returns a new variable that may read those of the pool.
func (p pool) measure(hint string, tree expr.Expr) *variable {
	v := newVariable(hint, tree)
	v.gateSize, v.sort = v.size, p.sortOf(tree, nil)
	for _, id := range v.needs {
		v.gateSize = min(v.gateSize+p[id].gateSize, maxGate)
	}
	return v
}

func (p pool) add(hint string, tree expr.Expr) (id string) { return p.put(p.measure(hint, tree)) }

func (p pool) put(v *variable) (id string) {
	// What is the same before and after an update goes by the plainer name.
	if known, ok := p[v.id]; !ok || known.hint == oldPrefix+v.hint {
		p[v.id] = v
	}
	return v.id
}

// closure returns some variables, and those that they read.
func (p pool) closure(ids []string) pool {
	needed := pool{}
	var collect func([]string)
	collect = func(ids []string) {
		for _, id := range ids {
			if needed[id] == nil {
				needed[id] = p[id]
				collect(p[id].needs)
			}
		}
	}
	collect(ids)
	return needed
}

// declarations gives names to the variables of one policy, and lists them in the order of their use.
type declarations struct {
	pool pool
	// names holds the name of each variable by its id.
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
			d.names[id] = d.declare(d.pool[id].hint, d.print(d.pool[id].tree))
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

func (d *declarations) declare(hint, text string) (name string) {
	name = hint
	for n := 2; d.taken[name]; n++ {
		name = hint + strconv.Itoa(n)
	}
	d.taken[name], d.list = true, append(d.list, admissionv1.Variable{Name: name, Expression: text})
	return name
}

// share declares an expression as a variable, unless an equal one is.
func (d *declarations) share(hint string, e expr.Expr) expr.Expr {
	text := d.print(e)
	id := digest.Of([]byte(text))
	if _, declared := d.names[id]; !declared {
		d.names[id] = d.declare(hint, text)
	}
	return readVariable(id)
}
