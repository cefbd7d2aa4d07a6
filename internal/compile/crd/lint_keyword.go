package crd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// equivalentKeywords returns OpenAPI keywords that together say exactly what a rule of the node
// says, and the class of the most demanding. It returns none unless they say all of it.
func equivalentKeywords(rule expr.Expr, n *node) (keywords []string, c class) {
	c = structure
	for _, term := range expr.Terms(operators.LogicalAnd, rule) {
		found := termAsKeywords(term, n)
		if found == nil {
			return nil, c
		}
		for _, keyword := range found {
			if name, _, _ := strings.Cut(keyword, ":"); classOfKeyword(name) != structure {
				c = singleField
			}
		}
		keywords = append(keywords, found...)
	}
	return keywords, c
}

func termAsKeywords(term expr.Expr, n *node) []string {
	if chain := expr.AsChain(term); chain.Test && len(chain.Steps) == 1 && expr.IsIdent(chain.Root, policy.NameSelf) && n.shape() == schema.Object {
		if _, child := (&crdRewriter{escaped: true}).field(n, chain.Steps[0].Key); child != nil && !child.is("nullable") {
			return []string{fmt.Sprintf("required: [%s]", child.name())}
		}
	}
	key, aboutOneField := soleField(term)
	if !aboutOneField || n.shape() != schema.Object {
		return valueAsKeywords(term, n)
	}
	// A test of one field is that field's, if it passes without the field or the field is always there.
	_, child := (&crdRewriter{escaped: true}).field(n, key)
	guarded := slices.ContainsFunc(expr.Terms(operators.LogicalOr, term), func(e expr.Expr) bool {
		return expr.Print(e) == expr.Print(expr.Not(expr.Has(policy.Self, key)))
	})
	if child == nil || child.implicit || !guarded && !child.alwaysPresent() {
		return nil
	}
	keywords, _ := equivalentKeywords(below(term), child)
	for i, keyword := range keywords {
		if !strings.Contains(keyword, " on ") {
			keywords[i] += " on " + child.String()
		}
	}
	return keywords
}

// valueAsKeywords recognises the tests of self itself.
func valueAsKeywords(term expr.Expr, n *node) []string {
	shape, operands := n.shape(), expr.Children(term)
	if term.Kind() != ast.CallKind || len(operands) != 2 || n.is("nullable") || shape == schema.String && n.seenOtherwise(compared) != "" {
		return nil
	}
	if values := enumerated(term); values != nil && (shape == schema.String || shape == schema.Integer) {
		return []string{"enum: [" + strings.Join(values, ", ") + "]"}
	}
	text, isText := expr.AsString(operands[1])
	if isText && shape == schema.String && expr.IsIdent(operands[0], policy.NameSelf) {
		switch {
		case expr.IsCall(term, "matches") && n.keywords["pattern"] == nil:
			return []string{fmt.Sprintf("pattern: %q", text)}
		case expr.IsCall(term, operators.NotEquals) && text == "":
			return []string{"minLength: 1"}
		}
	}
	return comparisonAsKeywords(term.AsCall().FunctionName(), operands[0], operands[1], shape)
}

// enumerated returns the values of `self in [a, b]` or `self == a || self == b`.
func enumerated(term expr.Expr) (values []string) {
	for _, alternative := range expr.Terms(operators.LogicalOr, term) {
		var constants []expr.Expr
		switch operands := expr.Children(alternative); {
		case len(operands) != 2 || !expr.IsIdent(operands[0], policy.NameSelf):
		case expr.IsCall(alternative, operators.Equals):
			constants = operands[1:]
		case expr.IsCall(alternative, operators.In) && operands[1].Kind() == ast.ListKind:
			constants = expr.Children(operands[1])
		}
		if len(constants) == 0 || slices.ContainsFunc(constants, func(e expr.Expr) bool { return e.Kind() != ast.LiteralKind }) {
			return nil
		}
		for _, constant := range constants {
			values = append(values, expr.Print(constant))
		}
	}
	return values
}

var mirrored = map[string]string{
	operators.Less: operators.Greater, operators.LessEquals: operators.GreaterEquals, operators.Equals: operators.Equals,
	operators.Greater: operators.Less, operators.GreaterEquals: operators.LessEquals,
}

// comparisonAsKeywords recognises a comparison of self, or of its size, with a whole number.
func comparisonAsKeywords(operator string, subject, constant expr.Expr, shape schema.Shape) []string {
	if subject.Kind() == ast.LiteralKind {
		operator, subject, constant = mirrored[operator], constant, subject
	}
	suffix := ""
	if expr.IsCall(subject, "size") && expr.IsIdent(expr.Children(subject)[0], policy.NameSelf) {
		suffix = map[schema.Shape]string{schema.String: "Length", schema.List: "Items", schema.Map: "Properties"}[shape]
	} else if expr.IsIdent(subject, policy.NameSelf) && (shape == schema.Integer || shape == schema.Number) {
		suffix = "imum"
	}
	if suffix == "" || constant.Kind() != ast.LiteralKind {
		return nil
	}
	value := constant.AsLiteral().Value()
	limit := int64(asFloat(value))
	if float64(limit) != asFloat(value) {
		return nil
	}
	keyword := func(prefix string, limit int64) string { return fmt.Sprintf("%s%s: %d", prefix, suffix, limit) }
	switch {
	case operator == operators.GreaterEquals:
		return []string{keyword("min", limit)}
	case operator == operators.LessEquals:
		return []string{keyword("max", limit)}
	case operator == operators.Equals:
		return []string{keyword("min", limit), keyword("max", limit)}
	case operator == operators.Greater && shape == schema.Number:
		return []string{keyword("min", limit), "exclusiveMinimum: true"}
	case operator == operators.Less && shape == schema.Number:
		return []string{keyword("max", limit), "exclusiveMaximum: true"}
	case operator == operators.Greater:
		return []string{keyword("min", limit+1)}
	case operator == operators.Less:
		return []string{keyword("max", limit-1)}
	}
	return nil
}
