package policy

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Role says what an expression is for. Its value is the name of the field that holds it.
type Role string

// The roles.
const (
	RoleVariable  Role = "expression"
	RoleLookup    Role = "lookups"
	RoleCondition Role = "conditions"
	RoleWhen      Role = "when"
	RoleRequire   Role = "require"
	RoleMessage   Role = "message"
	// RoleValue gives any JSON that a mutating rule writes or loops over.
	RoleValue Role = "value"
)

// Expression is one place in a policy that holds CEL.
type Expression struct {
	Role Role
	// At is where the expression was written.
	At fieldpath.Path
	// Tree points into the policy, so that a stage can replace the expression.
	Tree *expr.Expr
	// Variable or Rule is what the expression belongs to. For a match condition both are nil.
	Variable *Variable
	Rule     *Rule
	// Change is set within one. The expression may then read its Locals.
	Change *patch.Change
}

// Expressions returns every expression of the policy: lookups, variables in order, match conditions, and
// then rules. Every analysis and rewrite goes through it, so a new field that holds CEL is added here.
func (p *Policy) Expressions() []Expression {
	var all []Expression
	for _, l := range p.Lookups {
		all = append(all, Expression{Role: RoleLookup, At: l.At.Key("namespace"), Tree: &l.CEL.Namespace},
			Expression{Role: RoleLookup, At: l.At.Key("objectName"), Tree: &l.CEL.ObjectName})
	}
	for _, v := range p.Variables {
		all = append(all, Expression{Role: RoleVariable, At: v.At.Key("expression"), Tree: &v.Expr, Variable: v})
	}
	for _, s := range SelectorsOf(p.Matches()...) {
		for i := range s.Tests {
			all = append(all, Expression{Role: RoleCondition, At: s.At.Key("conditions").Index(i), Tree: &s.Tests[i]})
		}
	}
	for _, r := range p.Rules {
		add := func(role Role, tree *expr.Expr) {
			all = append(all, Expression{Role: role, At: r.At.Key(string(role)), Tree: tree, Rule: r})
		}
		add(RoleWhen, &r.CEL.When)
		add(RoleRequire, &r.CEL.Require)
		add(RoleMessage, &r.CEL.Message)
		all = append(all, r.changeExpressions()...)
	}
	return all
}

func (r *Rule) changeExpressions() (all []Expression) {
	if r.Patch != nil {
		all = append(all, Expression{Role: RoleValue, At: r.At.Key("jsonPatch"), Tree: &r.Patch, Rule: r})
	}
	for i := range r.Changes {
		c := &r.Changes[i]
		add := func(role Role, at fieldpath.Path, tree *expr.Expr) {
			all = append(all, Expression{Role: role, At: at, Tree: tree, Rule: r, Change: c})
		}
		for j := range c.Loops {
			add(RoleValue, c.At.Key("forEach").Index(j).Key("in"), &c.Loops[j].In)
		}
		add(RoleWhen, c.At.Key("when"), &c.When)
		add(RoleValue, c.At.Key(string(c.Verb)), &c.Value)
	}
	return all
}

// Reads reports whether an expression reads any of the names, itself or through a variable.
func (p *Policy) Reads(e expr.Expr, names ...string) bool {
	if !slices.ContainsFunc(p.Variables, func(v *Variable) bool { return expr.Reads(v.Expr, names...) }) {
		return expr.Reads(e, names...)
	}
	seen := map[string]bool{}
	var walk func(expr.Expr) bool
	walk = func(e expr.Expr) bool {
		return expr.Reads(e, names...) || slices.ContainsFunc(expr.Variables(e), func(name string) bool {
			if seen[name] {
				return false
			}
			seen[name] = true
			v := p.Variable(name)
			return v != nil && walk(v.Expr)
		})
	}
	return walk(e)
}
