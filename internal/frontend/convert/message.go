package convert

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// EscapeMessage returns the message template that gives exactly the text.
func EscapeMessage(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// Computed returns the template that gives the value of some CEL.
func Computed(source string) string { return "${" + strings.ReplaceAll(source, "\n", " ") + "}" }

// Message returns the message template for an expression that gives a string:
// "a " + b + " c" becomes "a ${b} c".
func Message(trees *expr.Trees, e expr.Expr) string { return MessageOf(trees, concatenated(e)...) }

// MessageOf returns the message template that shows some expressions, one after the other.
func MessageOf(trees *expr.Trees, parts ...expr.Expr) string {
	var template, text strings.Builder
	for _, part := range parts {
		if constant, ok := expr.AsString(part); ok {
			text.WriteString(constant)
			continue
		}
		// A dollar just before ${ would escape it.
		plain := strings.TrimRight(text.String(), "$")
		if dollars := text.String()[len(plain):]; dollars != "" {
			part = expr.Concat(expr.String(dollars), part)
		}
		template.WriteString(EscapeMessage(plain) + "${" + trees.PrintLine(part) + "}")
		text.Reset()
	}
	return strings.TrimSpace(template.String() + EscapeMessage(text.String()))
}

// concatenated splits a sum of strings. Since the whole is a string, so is each part.
func concatenated(e expr.Expr) []expr.Expr {
	parts := expr.Terms(operators.Add, e)
	if !slices.ContainsFunc(parts, func(part expr.Expr) bool { _, ok := expr.AsString(part); return ok }) {
		return []expr.Expr{e}
	}
	return parts
}
