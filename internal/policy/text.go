package policy

import (
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// Show writes any value as text. CEL's string() takes no list, map or null.
func Show(value expr.Expr) expr.Expr { return expr.Template(`"%s".format([dyn(_0)])`, value) }

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ")

// OneLine returns text without line breaks, which the API server does not take in a message.
func OneLine(text string) string { return lineBreaks.Replace(text) }
