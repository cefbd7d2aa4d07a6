package compile

import (
	"slices"
	"strings"
	"unicode"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// side writes expressions about one object of a request, in one view: the object to judge, or
// the one that an update replaces. It writes of a template as of a Pod; share and view.project
// turn that into the real paths.
type side struct {
	*model
	view *view
	pool pool
	// prefix starts the names of the side's variables.
	prefix string
	// old is the side before an update. It is nil on that side, and where there are no updates.
	old *side
	// bound holds the id in the pool of each of the bylaw's variables.
	bound map[string]string
	// What every rule needs is made once.
	allContainers, governed expr.Expr
}

const oldPrefix = "old_"

func newSide(m *model, v *view, p pool) *side {
	s := &side{model: m, view: v, pool: p, bound: map[string]string{}}
	if slices.Contains(v.operations, admissionv1.Update) {
		s.old = &side{model: m, view: v, pool: p, prefix: oldPrefix, bound: map[string]string{}}
	}
	return s
}

// subject returns the object that field paths start from. A deletion is judged on what it deletes.
func (s *side) subject() expr.Expr {
	deleting := operationIs(s.view.operations, admissionv1.Delete)
	switch {
	case s.prefix == oldPrefix || expr.IsBool(deleting, true):
		return oldObject
	case expr.IsBool(deleting, false):
		return object
	}
	return s.share("subject", expr.If(deleting, oldObject, object))
}

func (s *side) isUpdate() expr.Expr { return operationIs(s.view.operations, admissionv1.Update) }

// bind makes a user's expression speak of this side, with its variables and parameters filled in.
func (s *side) bind(e expr.Expr) expr.Expr { return s.bindSettled(s.settle(e)) }

func (s *side) bindSettled(e expr.Expr) expr.Expr {
	if s.prefix == oldPrefix {
		e = expr.Substitute(e, map[string]expr.Expr{nameObject: oldObject})
	}
	return expr.RewriteChains(e, nameVariables, func(c expr.Chain) expr.Expr {
		name := c.Steps[0].Key
		if _, done := s.bound[name]; !done {
			s.bound[name] = s.bindVariable(name)
		}
		c.Steps[0].Key = s.bound[name]
		return c.Expr()
	})
}

// bindVariable returns the id in the pool of one of the bylaw's variables.
func (s *side) bindVariable(name string) string {
	d := s.definition(name)
	if len(d.lists) > 1 && s.hasPod() {
		return idOf(s.join(d.lists))
	}
	readable, _, _ := strings.Cut(name, inventedMark)
	return s.pool.add(s.hint(readable), s.view.project(s.bindSettled(d.settled)))
}

// share makes an expression a variable, so that it is evaluated once at most for all the rules
// that need it. The hint suggests its name.
func (s *side) share(hint string, e expr.Expr) expr.Expr {
	if len(expr.Children(e)) == 0 || expr.IsIdent(expr.RootOf(e), nameVariables) {
		return e
	}
	return readVariable(s.pool.add(hint, s.view.project(e)))
}

// hint suggests a name for a variable of this bylaw.
func (s *side) hint(parts ...string) string {
	words := strings.FieldsFunc(s.Name+"_"+strings.Join(parts, "_"), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	name := s.prefix + strings.Join(words, "_")
	if !expr.IsField(name) {
		return "_" + name
	}
	return name
}
