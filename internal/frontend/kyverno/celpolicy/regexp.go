package celpolicy

import (
	"regexp"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
)

// backslashed matches what regex.replace reads in a replacement: a group, or a backslash itself.
var backslashed = regexp.MustCompile(`\\[0-9\\]|\$`)

// regexReplace is regex.replace for all matches, with a constant pattern and replacement.
var regexReplace = dialect.Function{Rewrite: func(operands []expr.Expr) (replaced expr.Expr, err error) {
	if len(operands) != 3 {
		return dialect.Missing.Rewrite(operands)
	}
	pattern, constant := expr.AsString(operands[1])
	replacement, constantToo := expr.AsString(operands[2])
	if !constant || !constantToo {
		return nil, &dialect.Unsupported{ID: "unsupported-function", Message: "can be translated only with a constant pattern and replacement"}
	}
	replacement = backslashed.ReplaceAllStringFunc(replacement, func(found string) string {
		if found == "$" {
			return "$$"
		}
		return strings.ReplaceAll("${"+found[1:]+"}", `${\}`, `\`)
	})
	if fault := symbolic.Catch(func() { replaced = jmespath.RegexReplace(operands[0], pattern, expr.String(replacement)) }); fault != nil {
		return nil, &dialect.Unsupported{ID: "unsupported-function", Message: strings.TrimLeft(fault.Message, "(): ")}
	}
	return replaced, nil
}}
