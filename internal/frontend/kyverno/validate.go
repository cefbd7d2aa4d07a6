package kyverno

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/pattern"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// verdict is what a deny or a pattern makes of one object or element.
type verdict struct {
	// broken and skipped may be read only where fails is false.
	fails, broken, skipped expr.Expr
	remarks                []condition.Remark
}

func (c Check) isLoop() bool { return c.Deny == nil && c.Pattern == nil && c.AnyPattern == nil }

// judge translates a check that is no loop.
func (s scope) judge(at fieldpath.Path, c Check) verdict {
	if c.Deny != nil {
		denied := condition.Translate(s.context(), at.Key("deny", "conditions"), c.Deny.Conditions)
		return verdict{denied.Fails, denied.Holds, expr.False, denied.Remarks}
	}
	var p *pattern.Pattern
	if c.Pattern != nil {
		at = at.Key("pattern")
		p = pattern.Parse(s.context(), at, c.Pattern)
	} else {
		at = at.Key("anyPattern")
		p = pattern.ParseAny(s.context(), at, c.AnyPattern)
	}
	s.remarkOn(p)
	return symbolic.At(at, func() verdict {
		broken, skipped := expr.False, expr.True
		inElement := s.element.Is(symbolic.NotNull)
		if s.operation != admissionv1.Delete && !expr.IsBool(inElement, true) {
			subject := s.resource(s.subject())
			// Autogen leaves the pattern of a foreach as it is.
			if s.depth > 0 {
				subject, s.readsController = s.whole(s.subject()), true
			}
			broken, skipped = p.Match(subject)
		}
		if !expr.IsBool(inElement, false) {
			elementBroken, elementSkipped := p.Match(s.element.Only(symbolic.NotNull))
			broken, skipped = simplify.If(inElement, elementBroken, broken), simplify.If(inElement, elementSkipped, skipped)
		}
		return verdict{fails: p.Fails, broken: broken, skipped: skipped}
	})
}

func (s scope) remarkOn(p *pattern.Pattern) {
	if p.Substitutes {
		s.differs("text that a variable puts into the pattern may have wildcards, but is never read as an operator such as | or >")
	}
	if p.Conditional && s.onError == v1alpha1.OnErrorAllow {
		s.differs("a violation stands even if the key of a () or ^() anchor is nowhere in the object, where Kyverno has an error that Ignore admits")
	}
	for _, path := range p.Ignored {
		s.Report(convert.Source{Object: s.at.Object, Path: path}.Diagnostic(diag.Warning, "ignored-pattern",
			"Kyverno drops a label or annotation whose pattern is not a string, and so does the bylaw", "put the value in quotes"))
	}
}

// holds tests whether a check is not broken. Where it is an error, the result is onError.
// The last function, if any, makes a test that is false of what is to be said of a violation.
func (s scope) holds(at fieldpath.Path, c Check, onError expr.Expr, say func(scope, verdict) expr.Expr) expr.Expr {
	if !c.isLoop() {
		v := s.judge(at, c)
		passes := simplify.Not(v.broken)
		if say != nil {
			passes = expr.Or(passes, say(s, v))
		}
		return simplify.If(v.fails, onError, passes)
	}
	return s.elements(at, c).All(func(e element) expr.Expr {
		// Kyverno passes over an error in any element but the last.
		onError := expr.Or(onError, e.notLast)
		inner := simplify.Simplify(e.holds(e.at, e.check, onError, say), simplify.Not(e.preconditions.Fails))
		return simplify.If(expr.Or(e.misfit, e.preconditions.Fails), onError, expr.Or(simplify.Not(e.preconditions.Holds), inner))
	})
}

// reached returns the places where a check is judged, each with its verdict.
func (s scope) reached(at fieldpath.Path, c Check) symbolic.Seq[judged] {
	if !c.isLoop() {
		v := s.judge(at, c)
		return symbolic.One(judged{s, v}).If(simplify.Not(v.fails))
	}
	return symbolic.FlatMap(s.elements(at, c), func(e element) symbolic.Seq[judged] {
		return e.reached(e.at, e.check).If(expr.And(simplify.Not(e.misfit), simplify.Not(e.preconditions.Fails), e.preconditions.Holds))
	})
}

type judged struct {
	scope
	verdict
}

// element is one turn of a foreach.
type element struct {
	scope
	at            fieldpath.Path
	check         Check
	preconditions condition.Result
	// misfit tests for the error of elementScope: true on what is no map.
	misfit  expr.Expr
	notLast expr.Expr
}

func (s scope) elements(at fieldpath.Path, c Check) symbolic.Seq[element] {
	var elements symbolic.Seq[element]
	for i, loop := range c.ForEach {
		elements = append(elements, s.turns(at.Key("foreach").Index(i), loop)...)
	}
	return elements
}

// turns returns the elements of one foreach. A list that is an error has none, and what is no list is its own.
func (s scope) turns(at fieldpath.Path, loop forEach) symbolic.Seq[element] {
	found := symbolic.At(at.Key("list"), func() jmespath.Result { return s.context().Query(loop.List) })
	works := simplify.Simplify(expr.And(simplify.Not(found.Fails), found.Is(symbolic.NotNull)))
	list := symbolic.NewList(found.Only(symbolic.NotNull).Flatten())
	turn := func(item, index symbolic.Value, notLast expr.Expr) symbolic.Seq[element] {
		present := item.Is(symbolic.NotNull)
		if expr.IsBool(present, false) {
			return nil
		}
		return symbolic.One(s.turn(at, loop, item.Only(symbolic.NotNull), index, notLast)).If(present)
	}
	if mentions(loop, "elementIndex") || strings.Contains(s.Validate.Message, "elementIndex") {
		return symbolic.Positions(list, func(i expr.Expr, item symbolic.Value) symbolic.Seq[element] {
			return turn(item, symbolic.Of(i, symbolic.Type{Kinds: symbolic.Int}), expr.Template("_0 + 1 < _1", i, list.Size()))
		}).If(works)
	}
	whole := symbolic.At(at.Key("list"), list.Expr)
	// Elements that are equal fare alike, so the last is known by its value.
	return symbolic.FlatMap(list.Items(), func(item symbolic.Value) symbolic.Seq[element] {
		const notLast = "_0 != _1[size(_1) - 1]"
		if len(expr.AsChain(whole).Steps) > 0 {
			return turn(item, symbolic.Nil, expr.Template(notLast, item.Expr(), whole))
		}
		items := simplify.Variable("items")
		return turn(item, symbolic.Nil, simplify.Bind(expr.List(expr.Dyn(whole)), operators.Exists, items, expr.Template(notLast, item.Expr(), items)))
	}).If(works)
}

func (s scope) turn(at fieldpath.Path, loop forEach, item, index symbolic.Value, notLast expr.Expr) element {
	e := element{at: at, check: loop.Check, misfit: expr.False, notLast: notLast}
	for _, suffix := range []string{"", strconv.Itoa(s.depth)} {
		s = s.with("element"+suffix, item).with("elementIndex"+suffix, index)
	}
	if s.depth++; s.depth > deepestLoop {
		symbolic.RefuseAt(at, "too-complex", "foreach may be at most %d levels deep", deepestLoop)
	}
	if loop.ElementScope == nil || *loop.ElementScope {
		s.element = symbolic.Choose(item.Is(symbolic.Object), item.Only(symbolic.Object), s.element)
		e.misfit = expr.And(expr.Bool(loop.ElementScope != nil), simplify.Not(item.Is(symbolic.Object)))
	}
	e.scope = s.withContext(at.Key("context"), loop.Context)
	e.preconditions = condition.Translate(e.context(), at.Key("preconditions"), loop.Preconditions)
	return e
}

// deepestLoop bounds the work, which is multiplied by each level.
const deepestLoop = 5

// applies tests whether the rule passes or fails on the request, and so ends a policy with applyRules: One.
func (v view) applies() expr.Expr {
	matched := expr.And(anyOf(v.possible(v.Match.alternatives())), simplify.Not(anyOf(v.possible(v.Exclude.alternatives()))))
	if expr.IsBool(matched, false) {
		return matched
	}
	if len(v.faults) > 0 || len(v.CELPreconditions) > 0 {
		symbolic.RefuseAt(fieldpath.Of("spec", "applyRules"), "unsupported-rule-order",
			"with applyRules: One the rule depends on whether the rule %s applies, and that cannot be translated", v.Name)
	}
	s := v.scope()
	preconditions := condition.Translate(s.context(), v.at.Path.Key("preconditions"), v.Preconditions)
	judges := expr.True
	if v.Validate.CEL == nil && v.Validate.PodSecurity == nil {
		judges = s.reached(v.at.Path.Key("validate"), v.Validate.Check).Exists(func(j judged) expr.Expr { return simplify.Not(j.skipped) })
	}
	excepted := slices.DeleteFunc(v.excuses(s), func(e excuse) bool { return len(e.PodSecurity) > 0 })
	for _, e := range excepted {
		matched = expr.And(matched, simplify.Not(anyOf(e.alternatives)))
	}
	return expr.And(matched, simplify.Not(preconditions.Fails), preconditions.Holds, judges)
}
