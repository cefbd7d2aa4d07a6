package expr

import (
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
)

// Trees is the typed form of the CEL in some translated bylaws. A bylaw's fields hold text, which is
// what people read and what tells bylaws apart. Trees leads from each text to the tree that it was
// printed from, so that the compiler parses nothing that a translator has built or read.
//
// It is safe for concurrent use. A nil Trees keeps nothing.
type Trees struct {
	byText, types sync.Map
}

// Width is the length of a line past which Trees.Print breaks a condition.
const Width = 90

// Print returns the text of a tree for people to read, and keeps the tree. The text may also be put on one line.
func (t *Trees) Print(e Expr) string {
	text := Wrap(e, Width)
	t.keep(e, text, strings.ReplaceAll(text, "\n", " "))
	return text
}

// PrintLine returns what the function Print does, and keeps the tree.
func (t *Trees) PrintLine(e Expr) string {
	text := Print(e)
	t.keep(AsPrinted(e), text)
	return text
}

// keep leaves a tree that may be past the parser's limits for the parser to judge.
func (t *Trees) keep(e Expr, texts ...string) {
	const surelyParsed = 60 // The parser allows 250 levels, and counts up to three for a node.
	if t == nil || len(texts[0]) > MaxSize {
		return
	}
	if e = asParsed(e); depth(e) <= surelyParsed {
		for _, text := range texts {
			t.byText.Store(text, e)
		}
	}
}

// asParsed gives a tree the shape that the parser would give its text, so that both compile alike.
func asParsed(e Expr) Expr {
	switch level := looseness(e); {
	case level == unary && IsCall(e.children[0], e.name):
		return asParsed(e.children[0].children[0])
	case level == conjunction || level == disjunction:
		return balanced(e.name, Terms(e.name, e))
	}
	return MapChildren(e, asParsed)
}

func balanced(operator string, terms []Expr) Expr {
	if len(terms) == 1 {
		return asParsed(terms[0])
	}
	half := (len(terms) + 1) / 2
	return Call(operator, balanced(operator, terms[:half]), balanced(operator, terms[half:]))
}

func depth(e Expr) (deepest int) {
	for _, child := range e.children {
		deepest = max(deepest, 1+depth(child))
	}
	return deepest
}

// Parse returns the tree of a text. It parses only one that it has not met.
func (t *Trees) Parse(text string) (Expr, error) {
	if t == nil {
		return Parse(text)
	}
	if tree, ok := t.byText.Load(text); ok {
		return tree.(Expr), nil
	}
	tree, err := Parse(text)
	if err == nil {
		t.byText.Store(text, tree)
	}
	return tree, err
}

// Derive keeps, beside each tree whose text one function changes, what another makes of it.
func (t *Trees) Derive(respell func(string) string, rewrite func(Expr) Expr) {
	if t == nil {
		return
	}
	for text, tree := range t.byText.Range {
		if changed := respell(text.(string)); changed != text {
			t.keep(rewrite(tree.(Expr)), changed)
		}
	}
}

// TypeOf checks a tree, whose text is given, and returns its type. The constraints of one template
// repeat its expressions, and the compiler checks what a translator has checked, so each is checked once.
func (t *Trees) TypeOf(c *Checker, text string, tree Expr) (*cel.Type, error) {
	if t == nil {
		t = &Trees{}
	}
	key := c.key(text)
	if known, ok := t.types.Load(key); ok {
		return known.(*cel.Type), nil
	}
	checked, err := c.CheckTree(text, tree)
	if err != nil {
		return nil, err
	}
	t.types.Store(key, checked.OutputType())
	return checked.OutputType(), nil
}
