package expr

import (
	"math"
	"testing"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/parser"
)

var everySyntax = []string{
	`a.b.?c[0][?"d"].e(f, g(h), .i)`, "a.`b-c`.?`in`", `(a + b).c + (a ? b : c)[0] + (a in b).?c + (a - b).f()`,
	`a - (b - c) - d * (e % f) / g + -h - -1 - -(i + j)`, `a == (b != c) && (a < b) == (c >= d) && a <= b && c > d`,
	`(a || b) && c && (d && e) || f || !(g && h) || !i[0] || !j.k(l) || !m.n(o, p)`,
	`(a ? b : c) ? (d ? e : f) : g ? h + i : j(k, l)`,
	`[1, 2u, 3.0, 1e300, -0.5, "\"\n😀", b"\xff a", true, null, ?a, []]`, `{"a": 1, ?b: c, 3: {}}`, "a.B{c: 1, ?`d.e`: f}", `A{}`,
}

func TestTreesPrintAsCelGoPrintsThem(t *testing.T) {
	for _, text := range everySyntax {
		tree := must(Parse(text))
		parsed, _ := treeParser.Parse(common.NewTextSource(Print(tree)))
		for _, width := range []int{10, math.MaxInt} {
			if want := must(parser.Unparse(parsed.Expr(), nil, parser.WrapOnColumn(width))); Wrap(tree, width) != want {
				t.Errorf("got\n%s\nwant\n%s", Wrap(tree, width), want)
			}
		}
	}
}

func TestAnOperatorKeepsItsOperandInPrint(t *testing.T) {
	for _, text := range []string{`(-a).getSeconds()`, `(!a)[0]`, `!(-a)`, `-a.b`} {
		if got := Print(must(Parse(text))); got != text {
			t.Errorf("%s is printed as %s", text, got)
		}
	}
}

func TestOnlyTreesThatAreWrittenAlikeAreTheSame(t *testing.T) {
	texts := append([]string{`[a]`, `[?a]`, `{a: a}`, `{?a: a}`, `[a, a]`, `A{b: a}`, `A{c: a}`, `B{b: a}`, `1`, `1u`, `1.0`, `2.0`, `a`, `"a"`, `a()`}, everySyntax...)
	for _, a := range texts {
		for _, b := range texts {
			if got := Same(must(Parse(a)), must(Parse(b+" "))); got != (a == b) {
				t.Errorf("%s and %s: got %v", a, b, got)
			}
		}
	}
}

func TestAVastTreeOfSharedNodesHasASize(t *testing.T) {
	e := Ident("a")
	for range 100 {
		e = List(e, e)
	}
	if e.Size() != math.MaxInt32 {
		t.Errorf("got %d", e.Size())
	}
}
