package lower

import (
	"slices"
	"strings"
	"unicode"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/partial"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// holdsTemplate tests for the template, which a custom kind may leave out, as a Rollout with a workloadRef does.
func (b *ObjectBuilder) holdsTemplate() expr.Expr {
	if b.view.Template == nil || b.view.BuiltIn() {
		return expr.True
	}
	return expr.Has(b.Subject(), "spec")
}

// ObjectBuilder writes expressions about one object of a request, in one view: the object to judge, or
// the one that an update replaces. It writes of a template as of a Pod; Share and View.Project
// turn that into the real paths.
type ObjectBuilder struct {
	*policy.Policy
	partial *partial.Evaluator
	view    *view.View
	pool    pool.Pool
	budget  *budget
	// prefix starts the names of the builder's variables.
	prefix string
	// old is the builder for the object before an update. It is nil on that builder, and where there are no updates.
	old *ObjectBuilder
	// inherits is true if a match that selects a namespace also selects its subnamespaces.
	inherits bool
	// bound holds the id in the pool of each of the bylaw's variables.
	bound map[string]string
	// What every rule needs is made once.
	allContainers, governed expr.Expr
	exemptions              []string
}

// NewObjectBuilder returns a builder for the evaluator's policy, which puts shared expressions in the pool.
func NewObjectBuilder(evaluator *partial.Evaluator, v *view.View, p pool.Pool) *ObjectBuilder {
	b := &ObjectBuilder{Policy: evaluator.Policy, partial: evaluator, view: v, pool: p, inherits: evaluator.Subnamespaces, bound: map[string]string{}}
	if slices.Contains(v.Operations, admissionv1.Update) {
		b.old = &ObjectBuilder{Policy: evaluator.Policy, partial: evaluator, view: v, pool: p, prefix: pool.OldPrefix, inherits: b.inherits, bound: map[string]string{}}
	}
	return b
}

// Subject returns the object that field paths start from. A deletion is judged on what it deletes.
func (b *ObjectBuilder) Subject() expr.Expr {
	deleting := policy.OperationIs(b.view.Operations, admissionv1.Delete)
	switch {
	case b.prefix == pool.OldPrefix || expr.IsBool(deleting, true):
		return policy.OldObject
	case expr.IsBool(deleting, false):
		return policy.Object
	}
	return b.Share("subject", expr.If(deleting, policy.OldObject, policy.Object))
}

func (b *ObjectBuilder) isUpdate() expr.Expr {
	return policy.OperationIs(b.view.Operations, admissionv1.Update)
}

// Bind makes a user's expression speak of this object, with its variables and parameters filled in.
func (b *ObjectBuilder) Bind(e expr.Expr) expr.Expr { return b.bindEvaluated(b.partial.Eval(e)) }

func (b *ObjectBuilder) bindEvaluated(e expr.Expr) expr.Expr {
	if b.prefix == pool.OldPrefix {
		e = expr.Substitute(e, map[string]expr.Expr{policy.NameObject: policy.OldObject})
	}
	if e = b.bindVariables(e); b.Now == nil || !expr.Reads(e, policy.NameNow) {
		return e
	}
	// It goes in last, since the time is the same for the old object as for the new.
	return expr.Substitute(e, map[string]expr.Expr{policy.NameNow: b.Share(policy.NameNow, b.Now)})
}

func (b *ObjectBuilder) bindVariables(e expr.Expr) expr.Expr {
	return expr.RewriteChains(e, policy.NameVariables, func(c expr.Chain) expr.Expr {
		name := c.Steps[0].Key
		if _, done := b.bound[name]; !done {
			b.bound[name] = b.bindVariable(name)
		}
		c.Steps[0].Key = b.bound[name]
		return c.Expr()
	})
}

// bindVariable returns the id in the pool of one of the bylaw's variables.
func (b *ObjectBuilder) bindVariable(name string) string {
	d := b.partial.Definition(name)
	if len(d.Lists) > 1 && b.hasPod() {
		return pool.IDOf(b.join(d.Lists))
	}
	readable, _, _ := strings.Cut(name, partial.InventedMark)
	return b.add(b.Hint(readable), b.view.Project(b.bindEvaluated(d.Expr)))
}

// Share makes an expression a variable, so that it is evaluated once at most for all the rules
// that need it. The hint suggests its name.
func (b *ObjectBuilder) Share(hint string, e expr.Expr) expr.Expr {
	if len(expr.Children(e)) == 0 || expr.IsIdent(expr.RootOf(e), policy.NameVariables) {
		return e
	}
	return expr.Variable(b.add(hint, b.view.Project(e)))
}

// Hint suggests a name for a variable of this bylaw.
func (b *ObjectBuilder) Hint(parts ...string) string {
	words := strings.FieldsFunc(b.Name+"_"+strings.Join(parts, "_"), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	name := b.prefix + strings.Join(words, "_")
	if !expr.IsField(name) {
		return "_" + name
	}
	return name
}

func (b *ObjectBuilder) add(hint string, e expr.Expr) (id string) {
	known := len(b.pool)
	id = b.pool.Add(hint, e)
	if len(b.pool) > known {
		b.budget.spend(e)
	} else {
		b.budget.repeat(b.pool[id].Size)
	}
	return id
}
