package validate

import (
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/pattern"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// verdict is what a deny or a pattern makes of one object or element.
type verdict struct {
	// broken and skipped may be read only where fails is false.
	fails, broken, skipped expr.Expr
	messages               []condition.Message
}

func isLoop(c engine.Check) bool { return c.Deny == nil && c.Pattern == nil && c.AnyPattern == nil }

// judge translates a check that is no loop.
func judge(s engine.Scope, at fieldpath.Path, c engine.Check) verdict {
	if c.Deny != nil {
		denied := condition.Translate(s.Variables(), at.Key("deny", "conditions"), c.Deny.Conditions)
		return verdict{denied.Fails, denied.Holds, expr.False, denied.Messages}
	}
	var p *pattern.Pattern
	if c.Pattern != nil {
		at = at.Key("pattern")
		p = pattern.Parse(s.Variables(), at, c.Pattern)
	} else {
		at = at.Key("anyPattern")
		p = pattern.ParseAny(s.Variables(), at, c.AnyPattern)
	}
	noteDifferences(s, p)
	return symbolic.At(at, func() verdict {
		broken, skipped := expr.False, expr.True
		inElement := s.Item.Is(symbolic.NotNull)
		if s.Operation != admissionv1.Delete && !expr.IsBool(inElement, true) {
			subject := s.Resource(s.Subject())
			// Autogen leaves the pattern of a foreach as it is.
			if s.Depth > 0 {
				subject, s.ReadsController = s.Whole(s.Subject()), true
			}
			broken, skipped = p.Match(subject)
		}
		if !expr.IsBool(inElement, false) {
			elementBroken, elementSkipped := p.Match(s.Item.Only(symbolic.NotNull))
			broken, skipped = simplify.If(inElement, elementBroken, broken), simplify.If(inElement, elementSkipped, skipped)
		}
		return verdict{fails: p.Fails, broken: broken, skipped: skipped}
	})
}

func noteDifferences(s engine.Scope, p *pattern.Pattern) {
	if p.Substitutes {
		s.Differs("text that a variable puts into the pattern may have wildcards, but is never read as an operator such as | or >")
	}
	if p.Conditional && s.OnError == v1alpha1.OnErrorAllow {
		s.Differs("a violation stands even if the key of a () or ^() anchor is nowhere in the object, where Kyverno has an error that Ignore admits")
	}
	for _, path := range p.Ignored {
		s.Report(convert.Source{Object: s.At.Object, Path: path}.Diagnostic(diag.Warning, "ignored-pattern",
			"Kyverno drops a label or annotation whose pattern is not a string, and so does the bylaw", "put the value in quotes"))
	}
}

// holds tests whether a check is not broken. Where it is an error, the result is onError.
// The last function, if any, makes a test that is false of what is to be said of a violation.
func holds(s engine.Scope, at fieldpath.Path, c engine.Check, onError expr.Expr, say func(engine.Scope, verdict) expr.Expr) expr.Expr {
	if !isLoop(c) {
		v := judge(s, at, c)
		passes := simplify.Not(v.broken)
		if say != nil {
			passes = expr.Or(passes, say(s, v))
		}
		return simplify.If(v.fails, onError, passes)
	}
	all := elements(s, at, c).All(func(e iteration) expr.Expr {
		// Kyverno passes over an element whose preconditions are an error.
		inner := simplify.Simplify(holds(e.Scope, e.path, e.check, onError, say), simplify.Not(e.Entered.Fails))
		return simplify.If(e.NotAMap, onError, expr.Or(e.Entered.Fails, simplify.Not(e.Entered.Holds), inner))
	})
	listsWork := expr.True
	for i, loop := range c.ForEach {
		listsWork = expr.And(listsWork, simplify.Not(s.ListFails(at.Key("foreach").Index(i), loop.Loop)))
	}
	// A list that is an error counts only if no element of another was judged.
	if listsWork = expr.Or(listsWork, onError); len(c.ForEach) > 1 && !expr.IsBool(listsWork, true) {
		listsWork = expr.Or(listsWork, judgesAny(s, at, c))
	}
	return expr.And(listsWork, all)
}

// judgesAny tests whether a check gives a result anywhere, and is not skipped as a whole.
func judgesAny(s engine.Scope, at fieldpath.Path, c engine.Check) expr.Expr {
	return reached(s, at, c).Exists(func(j judged) expr.Expr { return simplify.Not(j.skipped) })
}

// reached returns the places where a check is judged, each with its verdict.
func reached(s engine.Scope, at fieldpath.Path, c engine.Check) symbolic.Seq[judged] {
	if !isLoop(c) {
		v := judge(s, at, c)
		return symbolic.One(judged{s, v}).If(simplify.Not(v.fails))
	}
	return symbolic.FlatMap(elements(s, at, c), func(e iteration) symbolic.Seq[judged] {
		return reached(e.Scope, e.path, e.check).If(expr.And(simplify.Not(e.NotAMap), simplify.Not(e.Entered.Fails), e.Entered.Holds))
	})
}

type judged struct {
	engine.Scope
	verdict
}

// iteration is an element of a foreach, with what is asked of it.
type iteration struct {
	engine.Element
	path  fieldpath.Path
	check engine.Check
}

func elements(s engine.Scope, at fieldpath.Path, c engine.Check) symbolic.Seq[iteration] {
	var all symbolic.Seq[iteration]
	for i, loop := range c.ForEach {
		at, indexed := at.Key("foreach").Index(i), engine.Mentions(loop, "elementIndex") || strings.Contains(s.Validate.Message, "elementIndex")
		all = append(all, symbolic.Map(s.Elements(at, loop.Loop, indexed), func(e engine.Element) iteration { return iteration{e, at, loop.Check} })...)
	}
	return all
}
