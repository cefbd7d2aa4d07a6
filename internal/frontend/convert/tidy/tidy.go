// Package tidy makes a translated bylaw fit to read and to own, without changing a verdict. It calls
// helpers where their CEL is spelled out, gives names to what repeats or is long, and breaks lines.
// CEL that a person wrote keeps its text.
package tidy

import (
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// longest is the number of characters past which an expression is split, where it can be.
const longest = 300

// place is where a bylaw holds an expression that a translator wrote.
type place struct {
	tree expr.Expr
	// inline is set within a message, which has no line breaks.
	inline bool
	// write puts the text back.
	write func(text string)
}

func (p *place) text() string {
	if p.inline {
		return expr.Print(p.tree)
	}
	return Layout(p.tree)
}

// bylaw is a spec in the course of being tidied.
type bylaw struct {
	spec *v1alpha1.BylawSpec
	// places holds the expressions that may read new variables.
	places []*place
	// added holds those variables by name, and order their names as they are declared.
	added map[string]*place
	order []string
}

// Spec returns a tidy spec that gives the same verdicts and messages.
func Spec(spec v1alpha1.BylawSpec) v1alpha1.BylawSpec {
	b := &bylaw{spec: spec.DeepCopy(), added: map[string]*place{}}
	for i := range b.spec.Variables {
		b.places = append(b.places, inExpression(&b.spec.Variables[i].Expression)...)
	}
	for i := range b.spec.Rules {
		if rule := &b.spec.Rules[i]; rule.Mutates() {
			respellRule(rule)
		} else {
			b.places = slices.Concat(b.places, inExpression(&rule.When), inExpression(&rule.Require), inTemplate(&rule.Message))
		}
	}
	b.nameRepeats()
	for i := 0; i < len(b.places); i++ { // A new variable may be long itself.
		b.shorten(b.places[i])
	}
	b.numberVariables()
	writeBack(b.places)
	b.orderVariables()
	return *b.spec
}

// generated returns the tree of a text that is laid out as a translator prints it, in its best spelling.
func generated(text string) (expr.Expr, bool) {
	tree, err := expr.Parse(text)
	if err != nil || strings.ReplaceAll(text, "\n", " ") != expr.Print(tree) && text != expr.Wrap(tree, expr.Width) {
		return nil, false
	}
	return withDefaults(helper.Fold(unbind(tree, unnamed))), true
}

// inExpression returns the place of an expression, if a translator wrote it.
func inExpression(text *string) []*place {
	if tree, ok := generated(*text); ok {
		return []*place{{tree: tree, write: func(tidy string) { *text = tidy }}}
	}
	return nil
}

// inTemplate returns the place of each ${CEL} that a translator wrote.
func inTemplate(template *string) (places []*place) {
	parts, _ := policy.SplitMessage(*template) // One with an error has no parts.
	for i, part := range parts {
		if tree, ok := generated(part.Text); ok && part.CEL {
			places = append(places, &place{tree: tree, inline: true, write: func(tidy string) {
				parts[i].Text = tidy
				*template = joinMessage(parts)
			}})
		}
	}
	return places
}

func writeBack(places []*place) {
	for _, p := range places {
		p.write(p.text())
	}
}

func joinMessage(parts []policy.MessagePart) string {
	var template strings.Builder
	for _, part := range parts {
		if part.CEL {
			template.WriteString("${" + part.Text + "}")
		} else {
			template.WriteString(convert.EscapeMessage(part.Text))
		}
	}
	return template.String()
}

// orderVariables puts each variable after those that it reads, and otherwise keeps their order.
func (b *bylaw) orderVariables() {
	all := b.spec.Variables
	for _, name := range b.order {
		all = append(all, v1alpha1.Variable{Name: name, Expression: b.added[name].text()})
	}
	var ordered []v1alpha1.Variable
	placed := map[string]bool{}
	var put func(v1alpha1.Variable)
	put = func(v v1alpha1.Variable) {
		if placed[v.Name] {
			return
		}
		placed[v.Name] = true
		if tree, err := expr.Parse(v.Expression); err == nil {
			for _, read := range expr.Variables(tree) {
				if i := slices.IndexFunc(all, func(other v1alpha1.Variable) bool { return other.Name == read }); i >= 0 {
					put(all[i])
				}
			}
		}
		ordered = append(ordered, v)
	}
	for _, v := range all {
		put(v)
	}
	b.spec.Variables = ordered
}
