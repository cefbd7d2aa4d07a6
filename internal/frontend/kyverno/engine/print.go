package engine

import (
	"errors"
	"regexp"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// lower spells CEL for the oldest API server that the bylaw is for.
func (t *Translator) lower(e expr.Expr) expr.Expr {
	lowered, err := dialect.Lower(symbolic.Bounded(e), t.Version, symbolic.Library)
	if unsupported := new(dialect.Unsupported); errors.As(err, &unsupported) {
		symbolic.Refuse(unsupported.ID, "the translation uses CEL that is too new: %s; %s", unsupported.Message, unsupported.Remedy)
	}
	return symbolic.Bounded(lowered)
}

// Print returns the text of CEL for the bylaw.
func (t *Translator) Print(e expr.Expr) string {
	text := t.Trees.Print(t.lower(e))
	if _, err := t.Trees.Parse(text); err != nil { // It is past the parser's limits on size or nesting.
		symbolic.Refuse("too-complex", "the translation is too much for the API server: %v", err)
	}
	return text
}

// PrintUnlessTrue is Print, but gives no text for true.
func (t *Translator) PrintUnlessTrue(e expr.Expr) string {
	if expr.IsBool(e, true) {
		return ""
	}
	return t.Print(e)
}

var lineBreak = regexp.MustCompile(`\s*\n\s*`)

// Fill substitutes the variables of a message. One that fails leaves the violation with its fixed text.
func (s Scope) Fill(written string) expr.Expr {
	written = lineBreak.ReplaceAllString(strings.TrimSpace(written), " ")
	text := expr.String(written)
	// What a message reads decides no verdict.
	defer func(before bool) { s.ReadsController = before }(s.ReadsController)
	fault := symbolic.Catch(func() {
		t := s.Variables().Template(written)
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
		s.Differs("the message is shown as it was written, since %s", fault.Message)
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

// WithRealKind makes object.kind the kind of the controller where `object` is its pod template.
func (v View) WithRealKind(e expr.Expr) expr.Expr {
	if len(v.Target.Controllers) > 0 && !v.SpelledOut {
		return convert.KindOfRequest(e)
	}
	return e
}

// Template returns the message template for a CEL string.
func (v View) Template(message expr.Expr) string {
	message = v.WithRealKind(message)
	v.Print(message) // That refuses one that is too complex.
	return convert.Message(v.Trees, v.lower(message))
}
