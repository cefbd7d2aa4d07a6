package expr

import (
	"strings"
	"testing"

	"github.com/google/cel-go/common/operators"
)

func TestAKeptTreeIsTheOneThatItsTextParsesTo(t *testing.T) {
	leaf := Ident("leaf")
	var terms []Expr
	for range 30 {
		terms = append(terms, Or(leaf, Call(operators.LogicalNot, Call(operators.LogicalNot, leaf)), Ident("other")))
		trees := &Trees{}
		wrapped := trees.Print(And(terms...))
		for _, text := range []string{wrapped, strings.ReplaceAll(wrapped, "\n", " "), trees.PrintLine(If(leaf, Has(leaf, "a", "b"), And(terms...)))} {
			kept := must(trees.Parse(text))
			if !Same(kept, must(Parse(text))) {
				t.Errorf("%s has another tree", text)
			}
			if !Contains(kept, func(e Expr) bool { return e == leaf }) {
				t.Errorf("%s was parsed again", text)
			}
		}
	}
}

func TestATreeIsRefusedExactlyWhereItsTextIs(t *testing.T) {
	for name, nest := range map[string]func(Expr) Expr{
		"lists":  func(e Expr) Expr { return List(e) },
		"calls":  func(e Expr) Expr { return Method(True, "f", e) },
		"sums":   func(e Expr) Expr { return Sum(Int(1), e) },
		"fields": func(e Expr) Expr { return Select(e, strings.Repeat("a", MaxSize/50)) },
	} {
		e, trees, refused := Ident("a"), &Trees{}, false
		for level := 0; level < 300 && !refused; level += 10 {
			_, got := trees.Parse(trees.Print(e))
			_, want := Parse(Wrap(e, Width))
			if refused = want != nil; (got != nil) != refused {
				t.Errorf("%s, %d deep: got %v, want %v", name, level, got, want)
			}
			for range 10 {
				e = nest(e)
			}
		}
		if !refused {
			t.Errorf("%s never pass the parser's limits", name)
		}
	}
}
