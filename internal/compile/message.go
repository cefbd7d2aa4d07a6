package compile

import (
	"errors"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// MessagePart is a run of plain text in a message, or the source of one ${…}.
type MessagePart struct {
	Text string
	CEL  bool
}

// SplitMessage takes a message template apart.
func SplitMessage(template string) ([]MessagePart, error) {
	var parts []MessagePart
	for template != "" {
		text, rest, found := strings.Cut(template, "${")
		if found && strings.HasSuffix(text, "$") {
			parts, template = append(parts, MessagePart{Text: text + "{"}), rest
			continue
		}
		if text != "" {
			parts = append(parts, MessagePart{Text: text})
		}
		if !found {
			break
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New("a ${ is never closed; to write those characters themselves, use $${")
		}
		parts, template = append(parts, MessagePart{Text: rest[:end], CEL: true}), rest[end+1:]
	}
	return parts, nil
}

// closingBrace finds the brace that ends an expression, passing over its maps, strings and comments.
func closingBrace(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		case '"', '\'':
			i = closingQuote(source, i)
		case '/':
			if line, _, ended := strings.Cut(source[i:], "\n"); ended && strings.HasPrefix(line, "//") {
				i += len(line)
			}
		}
	}
	return -1
}

// closingQuote returns the index of the last character of the CEL string that opens at start.
func closingQuote(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	raw := start > 0 && (source[start-1] == 'r' || source[start-1] == 'R')
	for i := start + len(quote); i < len(source); i++ {
		if source[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
	}
	return len(source)
}

// parseMessage returns a template as an expression, and as the text to fall back on if that fails.
func (m *model) parseMessage(at fieldpath.Path, template string) (message expr.Expr, fallback string) {
	parts, err := SplitMessage(strings.TrimSpace(template))
	if err != nil {
		m.errorf("invalid-message", at, "%v", err)
	}
	var pieces []expr.Expr
	for _, part := range parts {
		if !part.CEL {
			pieces, fallback = append(pieces, expr.String(part.Text)), fallback+part.Text
			continue
		}
		tree, t := m.parseCEL(at, part.Text, true)
		switch {
		case m.reads(tree, nameAuthorizer):
			m.errorf("invalid-message", at, "the API server gives a message no authorizer")
		case m.Reference.Kind == kindSecret && m.reads(tree, nameParams):
			m.errorf("secret-in-message", at, "the message would reveal the Secret %s", m.Reference.Name)
		case showable[t.TypeName()] != "":
			tree = show(expr.Template(showable[t.TypeName()], tree))
		case t.Kind() != cel.StringKind:
			tree = show(tree)
		}
		pieces, fallback = append(pieces, tree), fallback+elision
	}
	return expr.Concat(pieces...), strings.TrimSpace(fallback)
}

// elision stands for a value that could not be worked out.
const elision = "…"

// showable turns the types of CEL's libraries, which show would fail on, into plain values.
var showable = map[string]string{
	"optional_type":       "dyn(_0).orValue(null)",
	"kubernetes.Quantity": "_0.isInteger() ? dyn(_0.asInteger()) : _0.asApproximateFloat()",
	"net.IP":              "string(_0)",
	"net.CIDR":            "string(_0)",
}

// show writes any value as text. CEL's string() takes no list, map or null.
func show(value expr.Expr) expr.Expr { return expr.Template(`"%s".format([dyn(_0)])`, value) }

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ")

// oneLine returns text without line breaks, which the API server does not take in a message.
func oneLine(text string) string { return lineBreaks.Replace(text) }
