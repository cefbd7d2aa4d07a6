package compile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/podsecurity"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// rule is a parsed v1alpha1.Rule. An expression that was not given is true, or for the message "".
type rule struct {
	v1alpha1.Rule
	at            fieldpath.Path
	field         fieldpath.Path
	when, require expr.Expr
	message       expr.Expr
	// fallback is what to say when the message cannot be evaluated.
	fallback    string
	podSecurity []podsecurity.Check
}

func (m *model) parseRule(at fieldpath.Path, source v1alpha1.Rule) *rule {
	r := &rule{Rule: source, at: at, when: expr.True, require: expr.True}
	var err error
	if r.field, err = fieldpath.Parse(source.Field); err != nil {
		m.errorf("invalid-path", at.Key("field"), "%v", err)
	}
	if source.When != "" {
		r.when = m.parseTest(at.Key("when"), source.When, true)
	}
	if source.Require != "" {
		r.require = m.parseTest(at.Key("require"), source.Require, true)
	}
	r.message, r.fallback = m.parseMessage(at.Key("message"), source.Message)
	if r.fallback == "" || r.fallback == elision {
		r.fallback = cmp.Or(strings.TrimSpace(source.Description), cmp.Or(source.Field, "the object")+" breaks the rule")
	}
	if source.PodSecurity != nil {
		if r.podSecurity, err = podsecurity.Checks(*source.PodSecurity); err != nil {
			m.errorf("invalid-value", at.Key("podSecurity"), "%v", err)
		}
		if source.Field != "" {
			m.errorf("invalid-rule", at.Key("field"), "podSecurity judges the whole Pod, and takes no field")
		}
	}
	m.checkKeywords(r)
	return r
}

// clause is one demand on each value at a path. A rule is one clause or more.
type clause struct {
	// name is set on the clauses of a standard. They are many and other rules repeat them, so each is a variable.
	name string
	path fieldpath.Path
	// below extends the path that a violation reports.
	below fieldpath.Path
	// when, holds and message read self and oldSelf.
	when, holds, message expr.Expr
	// missing is the message for an absent value. It is nil if an absent value passes.
	missing expr.Expr
	// immutable stands instead of holds.
	immutable bool
	pardon    pardon
}

// pardon is what must have been so before an update for a violation to be forgiven.
type pardon int

const (
	never pardon = iota
	// sameValue: the same place held the same value, and broke the clause.
	sameValue
	// samePlace: the same place broke the clause, whatever it held.
	samePlace
)

// clauses takes a rule apart. Its `when` stays with the clauses if it reads the value.
func (m *model) clauses(r *rule, keywords []demand) []clause {
	base := clause{path: r.field, when: expr.True, pardon: sameValue}
	if r.whenIsPerValue() {
		base.when = r.when
	}
	if len(r.field) == 0 {
		base.pardon = samePlace
	}

	var clauses []clause
	require := demand{r.require, expr.String("must satisfy " + strings.Join(strings.Fields(r.Require), " "))}
	if m.reads(r.require, nameOldSelf, nameOldObject) {
		transition := base.demanding(r, require)
		transition.pardon = never
		clauses = append(clauses, transition)
	} else if r.Require != "" {
		keywords = append(keywords, require)
	}
	if len(keywords) > 0 || r.Required {
		clauses = append(base.valueClauses(r, keywords), clauses...)
	}
	if r.Immutable {
		immutable := base
		immutable.holds, immutable.immutable, immutable.pardon = expr.True, true, never
		immutable.message = r.says(expr.String("is immutable"))
		clauses = append(clauses, immutable)
	}
	for _, check := range r.podSecurity {
		message := check.Message
		if r.Message != "" {
			message = expr.Concat(onWholeObject(r.message), expr.String(": "), message)
		}
		clauses = append(clauses, clause{
			name: check.ID, path: check.Field, below: check.At, when: expr.True, holds: check.Holds, message: message, pardon: samePlace,
		})
	}
	return clauses
}

// valueClauses returns the clauses for `required` and the demands on one value.
func (c clause) valueClauses(r *rule, demands []demand) []clause {
	c = c.demanding(r, demands...)
	if !r.Required {
		return []clause{c}
	}
	missing := expr.String("is required")
	if !expr.Reads(r.message, nameSelf, nameOldSelf) {
		missing = r.says(missing)
	}
	last := len(c.path) - 1
	if last < 0 || c.path[last].Kind != fieldpath.Each || c.path[:last].HasPrefix(allContainers[:1]) && last == 1 {
		c.missing = missing
		return []clause{c}
	}
	// The items of a list are always there, so what is required of list[*] is the list.
	list := clause{path: c.path[:last], when: expr.True, holds: expr.True, message: missing, missing: missing, pardon: sameValue}
	return []clause{list, c}
}

// demanding makes the clause hold when all the demands do, and speak of the first that does not.
func (c clause) demanding(r *rule, demands ...demand) clause {
	c.holds, c.message = expr.True, expr.String("")
	for i := len(demands) - 1; i >= 0; i-- {
		c.holds = expr.And(demands[i].holds, c.holds)
		if i == len(demands)-1 {
			c.message = demands[i].message
		} else {
			c.message = expr.If(demands[i].holds, c.message, demands[i].message)
		}
	}
	c.message = r.says(c.message)
	return c
}

// says returns the rule's own message, or else the given one.
func (r *rule) says(otherwise expr.Expr) expr.Expr {
	if strings.TrimSpace(r.Message) != "" {
		return r.message
	}
	return otherwise
}

func (r *rule) whenIsPerValue() bool {
	return r.PodSecurity == nil && expr.Reads(r.when, nameSelf, nameOldSelf)
}

func onWholeObject(e expr.Expr) expr.Expr {
	return expr.Substitute(e, map[string]expr.Expr{nameSelf: object, nameOldSelf: oldObject})
}

// title returns "policy/rule", with which every violation starts.
func (m *model) title(r *rule) string { return oneLine(fmt.Sprintf("%s/%s", m.ReportAs, r.Name)) }
