package keyword

import (
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/podsecurity"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Clause is one demand on each value at a path. A rule is one clause or more.
type Clause struct {
	// Several is set if each line of the message is a violation of its own.
	Several bool
	// Name is set on the clauses of a standard. They are many and other rules repeat them, so each is a variable.
	Name string
	Path fieldpath.Path
	// Below extends the path that a violation reports.
	Below fieldpath.Path
	// When, Holds and Message read self and oldSelf.
	When, Holds, Message expr.Expr
	// Missing is the message for an absent value. It is nil if an absent value passes.
	Missing expr.Expr
	// Immutable stands instead of holds.
	Immutable bool
	Ratchet   Ratchet
}

// Ratchet is what must have been so before an update for a violation to be forgiven.
type Ratchet int

// The ratchets.
const (
	// Never: nothing is forgiven.
	Never Ratchet = iota
	// SameValue: the same place held the same value, and broke the clause.
	SameValue
	// SamePlace: the same place broke the clause, whatever it held.
	SamePlace
)

// Clauses takes a rule apart. Its `when` stays with the clauses if it reads the value.
// The field has the type t. If it is secret, default messages leave its value out.
func Clauses(p *policy.Policy, r *policy.Rule, t *schema.Type, secret bool) []Clause {
	tests := demands(r, value{shape: t.Shape(), secret: secret})
	base := Clause{Several: r.Several, Path: r.Path, When: expr.True, Ratchet: SameValue}
	if r.WhenIsPerValue() {
		base.When = r.CEL.When
	}
	if len(r.Path) == 0 {
		base.Ratchet = SamePlace
	}

	var clauses []Clause
	require := demand{r.CEL.Require, expr.String("must satisfy " + strings.Join(strings.Fields(r.Require), " "))}
	if p.Reads(r.CEL.Require, policy.NameOldSelf, policy.NameOldObject) {
		transition := base.demanding(r, require)
		transition.Ratchet = Never
		clauses = append(clauses, transition)
	} else if r.Require != "" {
		tests = append(tests, require)
	}
	if len(tests) > 0 || r.Required {
		clauses = append(base.valueClauses(r, tests), clauses...)
	}
	if r.Immutable {
		immutable := base
		immutable.Holds, immutable.Immutable, immutable.Ratchet = expr.True, true, Never
		immutable.Message = r.Says(expr.String("is immutable"))
		clauses = append(clauses, immutable)
	}
	return append(clauses, podSecurityClauses(r)...)
}

func podSecurityClauses(r *policy.Rule) (clauses []Clause) {
	if r.PodSecurity == nil {
		return nil
	}
	checks, _ := podsecurity.Checks(*r.PodSecurity) // Validate reports the error.
	for _, check := range checks {
		message := check.Message
		if r.Message != "" {
			message = expr.Concat(policy.OnWholeObject(r.CEL.Message), expr.String(": "), message)
		}
		clauses = append(clauses, Clause{
			Name: check.ID, Path: check.Field, Below: check.At, When: expr.True, Holds: check.Holds, Message: message, Ratchet: SamePlace,
		})
	}
	return clauses
}

// valueClauses returns the clauses for `required` and the demands on one value.
func (c Clause) valueClauses(r *policy.Rule, demands []demand) []Clause {
	c = c.demanding(r, demands...)
	if !r.Required {
		return []Clause{c}
	}
	missing := expr.String("is required")
	if !expr.Reads(r.CEL.Message, policy.NameSelf, policy.NameOldSelf) {
		missing = r.Says(missing)
	}
	last := len(c.Path) - 1
	if last < 0 || c.Path[last].Kind != fieldpath.Each || c.Path[:last].HasPrefix(view.AllContainers[:1]) && last == 1 {
		c.Missing = missing
		return []Clause{c}
	}
	// The items of a list are always there, so what is required of list[*] is the list.
	list := Clause{Path: c.Path[:last], When: expr.True, Holds: expr.True, Message: missing, Missing: missing, Ratchet: SameValue}
	return []Clause{list, c}
}

// demanding makes the clause hold when all the demands do, and speak of the first that does not.
func (c Clause) demanding(r *policy.Rule, demands ...demand) Clause {
	c.Holds, c.Message = expr.True, expr.String("")
	for i := len(demands) - 1; i >= 0; i-- {
		c.Holds = expr.And(demands[i].holds, c.Holds)
		if i == len(demands)-1 {
			c.Message = demands[i].message
		} else {
			c.Message = expr.If(demands[i].holds, c.Message, demands[i].message)
		}
	}
	c.Message = r.Says(c.Message)
	return c
}
