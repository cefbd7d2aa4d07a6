package sym_test

import (
	"testing"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

func TestOnlyTheCasesThatCanOccurReachTheCEL(t *testing.T) {
	of := func(name string, kinds sym.Kind) sym.Value { return sym.Of(expr.Ident(name), sym.Type{Kinds: kinds}) }
	rows := sym.Of(expr.Template("x.rows"), sym.ListOf(sym.ListOf(sym.Type{Kinds: sym.Int})))
	cells := sym.FlatMap(rows.Items(), sym.Value.Flatten)
	isOne := func(v sym.Value) expr.Expr { return sym.Equal(v, sym.Const(1.0)) }
	for want, got := range map[string]expr.Expr{
		`true`:                             of("x", sym.String).Is(sym.Scalar),
		`false`:                            isOne(of("x", sym.String)),
		`x != null`:                        of("x", sym.AnyKind).Is(sym.NotNull),
		`x == false`:                       sym.Glob(sym.Const("f*"), of("x", sym.Bool)),
		`x == 80`:                          sym.Glob(sym.Const("80"), of("x", sym.Int)),
		`x.?a.?b.orValue(null)`:            of("x", sym.Object).Field("a").Field("b").Expr(),
		`x.filled[0]`:                      sym.Of(expr.Template("x.filled"), sym.Type{Kinds: sym.List, Filled: true}).Index(0).Expr(),
		`y`:                                expr.Or(sym.Concat(of("x", sym.String), sym.Const("/")).IsQuantity(), expr.Ident("y")),
		`isQuantity(x + "Mi")`:             sym.Concat(of("x", sym.String), sym.Const("Mi")).IsQuantity(),
		`x.rows.exists(row, 1 in row)`:     cells.Exists(isOne),
		`x.rows.map(row, size(row)).sum()`: cells.Count(),
	} {
		if got := expr.Print(logic.Simplify(got)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALongValueIsComputedOnceIfItIsReadOften(t *testing.T) {
	const long = `x.a.b.c.d.e.f.g.h.i.j.k.l.m.n.o.p.q.r.s.t.u.v`
	for template, want := range map[string]string{
		`f(_0, _0)`:     "f(" + long + ", " + long + ")",
		`f(_0, _0, _0)`: "[" + long + "].exists(v, f(v, v, v))",
	} {
		test := sym.Text(expr.Template(long), sym.Free).Once("v", func(v sym.Value) expr.Expr { return expr.Template(template, v.Expr()) })
		if got := expr.Print(test); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFaultNamesTheInnermostPlace(t *testing.T) {
	fault := sym.Catch(func() {
		sym.At(fieldpath.Of("a"), func() bool {
			return sym.At(fieldpath.Of("a", "b"), func() bool { sym.TooLarge(); return true })
		})
	})
	if fault == nil || fault.ID != "too-complex" || fault.Path.String() != "a.b" {
		t.Errorf("got %+v", fault)
	}
}

func TestCatchLetsOtherPanicsPass(t *testing.T) {
	defer func() {
		if recover() != "a bug" {
			t.Error("the panic was swallowed")
		}
	}()
	_ = sym.Catch(func() { panic("a bug") })
}
