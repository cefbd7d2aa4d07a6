package crd

import (
	"maps"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// entries returns a rule as an entry of x-kubernetes-validations, twice: with its message in full,
// and with fixed text alone, for when the API server will not take the expression.
func (p *part) entries(rule *celRule, text, member string) [2]map[string]any {
	plain := map[string]any{"rule": text, "message": p.Title + ": " + rule.text}
	field := p.Field
	if member != "" {
		field = field.Key(member)
	}
	if pointer := pointerTo(rule.at, field); pointer != "" {
		plain["fieldPath"] = pointer
	}
	full := maps.Clone(plain)
	if rule.message != nil && len(expr.FreeNames(rule.message)) > 0 {
		rewriter := &crdRewriter{}
		message := rewriter.rewrite(formatted(expr.Concat(expr.String(p.Title+": "), rule.message)), rule.at)
		if outside := expr.FreeNames(message); rewriter.objection == "" && (len(outside) == 1 && outside[policy.NameSelf] || p.isTransition()) {
			full["messageExpression"] = expr.Print(message)
		}
	}
	return [2]map[string]any{full, plain}
}

// pointerTo returns the fieldPath with which a rule at a node blames a field below it, as far as one can.
func pointerTo(at *node, field fieldpath.Path) string {
	if !field.HasPrefix(at.path) {
		return ""
	}
	pointer := ""
	for _, step := range field[len(at.path):] {
		if at.shape() != schema.Object || at.child(step) == nil || at.child(step).implicit || !expr.IsField(step.Key) {
			break
		}
		pointer, at = pointer+"."+step.Key, at.child(step)
	}
	return pointer
}

// foldConstants works out the values in a message that come from parameters alone.
func foldConstants(message expr.Expr, checker *expr.Checker) expr.Expr {
	terms := expr.Terms(operators.Add, message)
	for i, term := range terms {
		if !isLiteral(term) || term.Kind() == ast.LiteralKind {
			continue
		}
		if text, ok := evaluate(term, checker).Value().(string); ok {
			terms[i] = expr.String(text)
		}
	}
	return expr.Concat(terms...)
}

// fixedText returns a message without its values.
func fixedText(message expr.Expr) string {
	var text strings.Builder
	for _, term := range expr.Terms(operators.Add, message) {
		if constant, ok := expr.AsString(term); ok {
			text.WriteString(constant)
		} else {
			text.WriteString("…")
		}
	}
	return policy.OneLine(strings.TrimSuffix(text.String(), ", not …"))
}

// formatted turns a concatenation into one call of format. The estimated cost of joining strings
// of unknown length is over any budget, and that of format is not.
func formatted(message expr.Expr) expr.Expr {
	var format strings.Builder
	var values []expr.Expr
	for _, term := range expr.Terms(operators.Add, message) {
		if constant, ok := expr.AsString(term); ok {
			format.WriteString(strings.ReplaceAll(policy.OneLine(constant), "%", "%%"))
			continue
		}
		operands := expr.Children(term)
		if expr.IsCall(term, "format") && operands[1].Kind() == ast.ListKind && len(expr.Children(operands[1])) == 1 {
			if inner, _ := expr.AsString(operands[0]); inner == "%s" {
				term = expr.Children(operands[1])[0]
			}
		}
		if expr.IsCall(term, "dyn") {
			term = expr.Children(term)[0]
		}
		format.WriteString("%s")
		values = append(values, term)
	}
	return expr.Method(expr.String(format.String()), "format", expr.List(values...))
}
