package kyverno

import (
	"regexp"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

var lineBreak = regexp.MustCompile(`\s*\n\s*`)

// message returns the rule's message, followed by those of the conditions that held, as a CEL string.
func (s scope) message(v verdict) expr.Expr {
	text := s.fill(s.Validate.Message)
	for _, remark := range v.remarks {
		separator := expr.String("; ")
		if empty, constant := expr.AsString(text); constant && empty == "" {
			separator = expr.String("")
		}
		more := expr.Concat(separator, s.fill(remark.Text))
		text = expr.Concat(text, expr.If(simplify.Simplify(remark.When, simplify.Not(v.fails), v.broken), more, expr.String("")))
	}
	return text
}

// fill substitutes the variables of a message. One that fails leaves the violation with its fixed text.
func (s scope) fill(written string) expr.Expr {
	written = lineBreak.ReplaceAllString(strings.TrimSpace(written), " ")
	text := expr.String(written)
	fault := symbolic.Catch(func() {
		t := s.context().Template(written)
		if expr.IsBool(t.Fails, true) {
			return
		}
		parts := []expr.Expr{expr.String(t.Texts[0])}
		for i, value := range t.Values {
			parts = append(parts, simplify.Simplify(shown(value), simplify.Simplify(simplify.Not(t.Fails))), expr.String(t.Texts[i+1]))
		}
		text = symbolic.Bounded(expr.Concat(parts...))
	})
	if fault != nil {
		s.differs("the message is shown as it was written, since %s", fault.Message)
	}
	return text
}

// shown returns a value as a CEL string.
func shown(value symbolic.Value) expr.Expr {
	if value.Kinds()&symbolic.Object != 0 || value.Kinds()&symbolic.List != 0 && value.ItemType().Kinds&(symbolic.List|symbolic.Object) != 0 {
		return expr.Template(`"%s".format([_0])`, value.Dyn())
	}
	return value.String().Expr()
}

// speaksOfElements reports whether the message of a foreach rule differs from element to element.
func (r *rule) speaksOfElements() bool {
	return r.Validate.isLoop() && (mentions(r.Validate.ForEach, `"message":`) ||
		strings.Contains(r.Validate.Message, "{{") && (strings.Contains(r.Validate.Message, "element") || mentions(r.Validate.ForEach, `"context":[`)))
}

// sayFunction marks, within a test, what to say where that part of it is false. It stands for false.
// The mark goes along as the test is narrowed to a field, so that the message can read `self`.
const sayFunction = "@say"

func say(s scope, v verdict) expr.Expr { return expr.Call(sayFunction, s.message(v)) }

// takeMessage removes the marks from a test. It returns their message if they agree, and no loop is left around them.
func takeMessage(test expr.Expr) (bare, message expr.Expr, ok bool) {
	ok = true
	var strip func(e expr.Expr, inLoop bool) expr.Expr
	strip = func(e expr.Expr, inLoop bool) expr.Expr {
		if !expr.IsCall(e, sayFunction) {
			return expr.MapChildren(e, func(child expr.Expr) expr.Expr { return strip(child, inLoop || len(expr.LoopVariables(e)) > 0) })
		}
		said := expr.Children(e)[0]
		ok, message = ok && !inLoop && (message == nil || simplify.Same(message, said)), said
		return expr.False
	}
	bare = simplify.Simplify(strip(test, false))
	return bare, message, ok && message != nil
}

// firstMessage returns the message for the first element that breaks the rule.
func (s scope) firstMessage() expr.Expr {
	broken := s.reached(s.at.Path.Key("validate"), s.Validate.Check).Filter(func(j judged) expr.Expr { return j.broken })
	return simplify.Simplify(broken.Reduce(func(j judged) expr.Expr { return expr.Dyn(j.message(j.verdict)) }, func(list expr.Expr) expr.Expr {
		return expr.Template("_0[0]", list)
	}))
}

// template returns the message template for a CEL string.
func (v view) template(message expr.Expr) string {
	if len(v.target.controllers) > 0 && !v.spelledOut {
		// In a template, `object` passes for a Pod.
		message = expr.RewriteChains(message, nameObject, func(chain expr.Chain) expr.Expr {
			if len(chain.Steps) == 1 && chain.Steps[0].Key == "kind" && !chain.Test && !chain.Steps[0].Optional {
				return expr.Template("request.kind.kind")
			}
			return chain.Expr()
		})
	}
	return convert.Message(v.lower(message))
}
