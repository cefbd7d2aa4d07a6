package validate

import (
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
)

// messageFor returns the rule's message, followed by those of the conditions that held, as a CEL string.
func messageFor(s engine.Scope, v verdict) expr.Expr {
	text := s.Fill(s.Validate.Message)
	for _, message := range v.messages {
		separator := expr.String("; ")
		if empty, constant := expr.AsString(text); constant && empty == "" {
			separator = expr.String("")
		}
		more := expr.Concat(separator, s.Fill(message.Text))
		text = expr.Concat(text, expr.If(simplify.Simplify(message.When, simplify.Not(v.fails), v.broken), more, expr.String("")))
	}
	return text
}

// speaksOfElements reports whether the message of a foreach rule differs from element to element.
func speaksOfElements(r *engine.Rule) bool {
	return isLoop(r.Validate.Check) && (engine.Mentions(r.Validate.ForEach, `"message":`) ||
		strings.Contains(r.Validate.Message, "{{") && (strings.Contains(r.Validate.Message, "element") || engine.Mentions(r.Validate.ForEach, `"context":[`)))
}

// sayFunction marks, within a test, what to say where that part of it is false. It stands for false.
// The mark goes along as the test is narrowed to a field, so that the message can read `self`.
const sayFunction = "@say"

func say(s engine.Scope, v verdict) expr.Expr { return expr.Call(sayFunction, messageFor(s, v)) }

// takeMessage removes the marks from a test. It returns their message if they agree, and no loop is left around them.
func takeMessage(test expr.Expr) (bare, message expr.Expr, ok bool) {
	ok = true
	var strip func(e expr.Expr, inLoop bool) expr.Expr
	strip = func(e expr.Expr, inLoop bool) expr.Expr {
		if !expr.IsCall(e, sayFunction) {
			return expr.MapChildren(e, func(child expr.Expr) expr.Expr { return strip(child, inLoop || expr.IsLoop(e)) })
		}
		said := expr.Children(e)[0]
		ok, message = ok && !inLoop && (message == nil || expr.Same(message, said)), said
		return expr.False
	}
	bare = simplify.Simplify(strip(test, false))
	return bare, message, ok && message != nil
}

// firstMessage returns the message for the first element that breaks the rule.
func firstMessage(s engine.Scope) expr.Expr {
	broken := reached(s, s.At.Path.Key("validate"), s.Validate.Check).Filter(func(j judged) expr.Expr { return j.broken })
	return simplify.Simplify(broken.Reduce(func(j judged) expr.Expr { return expr.Dyn(messageFor(j.Scope, j.verdict)) }, func(list expr.Expr) expr.Expr {
		return expr.Template("_0[0]", list)
	}))
}
