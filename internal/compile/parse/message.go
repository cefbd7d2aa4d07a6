package parse

import (
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// parseMessage returns a template as an expression, and as the text to fall back on if that fails.
func (p *parser) parseMessage(at fieldpath.Path, template string) (message expr.Expr, fallback string) {
	parts, err := policy.SplitMessage(strings.TrimSpace(template))
	if err != nil {
		p.Errorf("invalid-message", at, "%v", err)
	}
	if list, ok := p.eachIn(template); ok {
		parts[0].Text = p.Trees.PrintLine(expr.Template(`_0.map(line, string(line).replace("\n", " ")).join("\n")`, list))
	}
	var pieces []expr.Expr
	for _, part := range parts {
		if !part.CEL {
			pieces, fallback = append(pieces, expr.String(part.Text)), fallback+part.Text
			continue
		}
		tree, t := p.parseCEL(at, part.Text, true)
		switch {
		case p.Reads(tree, policy.NameAuthorizer):
			p.Errorf("invalid-message", at, "the API server gives a message no authorizer")
		case p.Reference.Kind == policy.KindSecret && p.Reads(tree, policy.NameParams):
			p.Errorf("secret-in-message", at, "the message would reveal the Secret %s", p.Reference.Name)
		case showable[t.TypeName()] != "":
			tree = policy.Show(expr.Template(showable[t.TypeName()], tree))
		case t.Kind() != cel.StringKind:
			tree = policy.Show(tree)
		}
		pieces, fallback = append(pieces, tree), fallback+elision
	}
	return expr.Concat(pieces...), strings.TrimSpace(fallback)
}

// eachIn returns the list of a message that is just ${each(LIST)}, which is no function of CEL. It
// becomes a string like any other message, with a line for each violation.
func (p *parser) eachIn(template string) (list expr.Expr, ok bool) {
	parts, _ := policy.SplitMessage(strings.TrimSpace(template))
	if len(parts) != 1 || !parts[0].CEL || !strings.Contains(parts[0].Text, "each") {
		return nil, false
	}
	tree, err := p.Trees.Parse(parts[0].Text)
	if err != nil || !expr.IsCall(tree, "each") || tree.AsCall().IsMemberFunction() || len(expr.Children(tree)) != 1 {
		return nil, false
	}
	return expr.Children(tree)[0], true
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
