package symbolic_test

import (
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

func TestOnlyTheCasesThatCanOccurReachTheCEL(t *testing.T) {
	of := func(name string, kinds symbolic.Kind) symbolic.Value {
		return symbolic.Of(expr.Ident(name), symbolic.Type{Kinds: kinds})
	}
	rows := symbolic.Of(expr.Template("x.rows"), symbolic.ListOf(symbolic.ListOf(symbolic.Type{Kinds: symbolic.Int})))
	cells := symbolic.FlatMap(rows.Items(), symbolic.Value.Flatten)
	isOne := func(v symbolic.Value) expr.Expr { return symbolic.Equal(v, symbolic.Const(1.0)) }
	for want, got := range map[string]expr.Expr{
		`true`:                             of("x", symbolic.String).Is(symbolic.Scalar),
		`false`:                            isOne(of("x", symbolic.String)),
		`x != null`:                        of("x", symbolic.AnyKind).Is(symbolic.NotNull),
		`x == false`:                       symbolic.Glob(symbolic.Const("f*"), of("x", symbolic.Bool)),
		`x == 80`:                          symbolic.Glob(symbolic.Const("80"), of("x", symbolic.Int)),
		`x.?a.?b.orValue(null)`:            of("x", symbolic.Object).Field("a").Field("b").Expr(),
		`x.filled[0]`:                      symbolic.Of(expr.Template("x.filled"), symbolic.Type{Kinds: symbolic.List, Filled: true}).Index(0).Expr(),
		`y`:                                expr.Or(symbolic.Concat(of("x", symbolic.String), symbolic.Const("/")).IsQuantity(), expr.Ident("y")),
		`isQuantity(x + "Mi")`:             symbolic.Concat(of("x", symbolic.String), symbolic.Const("Mi")).IsQuantity(),
		`x.rows.exists(row, 1 in row)`:     cells.Exists(isOne),
		`x.rows.map(row, size(row)).sum()`: cells.Count(),
	} {
		if got := expr.Print(simplify.Simplify(got)); got != want {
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
		test := symbolic.Text(expr.Template(long), symbolic.Free).Once("v", func(v symbolic.Value) expr.Expr { return expr.Template(template, v.Expr()) })
		if got := expr.Print(test); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFaultNamesTheInnermostPlace(t *testing.T) {
	fault := symbolic.Catch(func() {
		symbolic.At(fieldpath.Of("a"), func() bool {
			return symbolic.At(fieldpath.Of("a", "b"), func() bool { symbolic.TooLarge(); return true })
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
	_ = symbolic.Catch(func() { panic("a bug") })
}
