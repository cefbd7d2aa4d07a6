package simplify

import (
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

func TestSimplify(t *testing.T) {
	for given, want := range map[string]string{
		`has(x.a) && has(x.a.b) && has(x.a.b.c)`:                          `has(x.?a.?b.c)`,
		`!has(x.a) || !has(x.a.b) || x.a.b == 1`:                          `!has(x.?a.b) || x.a.b == 1`,
		`has(x.?a.b) && has(x.?a.c)`:                                      `has(x.?a.b) && has(x.a.c)`,
		`has(x.a) ? x.?a.orValue(1) : 2`:                                  `x.?a.orValue(2)`,
		`x == "a" || x == "b" || x in ["c"]`:                              `x in ["a", "b", "c"]`,
		`x == "a" || x == 1`:                                              `x == "a" || x == 1`,
		`x != null && type(x) == string && x == "a"`:                      `x == "a"`,
		`type(x) == int && x == 1`:                                        `type(x) == int && x == 1`,
		`(a || b) && (a || c)`:                                            `a || b && c`,
		`a() && (!a() || b)`:                                              `a() && b`,
		`(x == 1 || b) && x != 1`:                                         `b && x != 1`,
		`!(x.exists(v, v > 1) || a)`:                                      `x.all(v, v <= 1) && !a`,
		`size(x) > 0 && x.exists(v, v == y)`:                              `y in x`,
		`size(x.filter(v, v > 1)) + size(y) >= 1`:                         `x.exists(v, v > 1) || size(y) > 0`,
		`x.all(v, v > 1) || x.all(v, v > 1 || b)`:                         `x.all(v, v > 1 || b)`,
		`x.exists(v, v == 1) || x.exists(v, v > 2) || x.exists(v, v < 0)`: `1 in x || x.exists(v, v > 2 || v < 0)`,
		`x.all(v, a(v)) && y.all(v, b(v))`:                                `x.all(v, a(v)) && y.all(v, b(v))`,
		`v == 1 && x.all(v, v == 1 || a)`:                                 `v == 1 && x.all(v, v == 1 || a)`,
		`(has(x.a) && has(x.a.b) && x.a.b || c) && has(x.a)`:              `(has(x.?a.b) && x.a.b || c) && has(x.a)`,
		`"abc".matches("^[0-9]+$") && double(dyn("abc")) > 1.0`:           `false`,
	} {
		if got := expr.Print(Simplify(expr.Template(given))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", given, got, want)
		}
	}
}

func TestAChoiceBetweenValuesOfAnyTypeHasAnyType(t *testing.T) {
	object, checker := expr.Ident("object"), expr.NewChecker(0)
	for _, key := range []string{"a", "a/b"} {
		for _, picked := range []expr.Expr{
			Pick(expr.Has(object, key), expr.Select(object, key), expr.Dyn(expr.Int(1))),
			Dyn(Pick(expr.Has(object, key), expr.Select(object, key), expr.Int(1))),
		} {
			if _, err := checker.Check(expr.Print(expr.Equal(picked, expr.String("text")))); err != nil {
				t.Errorf("%s: %v", expr.Print(picked), err)
			}
		}
	}
}

func TestBindNeverCapturesAnOuterVariable(t *testing.T) {
	outer, inner := Variable("item"), Variable("item")
	loop := Bind(expr.Ident("x"), "all", outer, Bind(expr.Ident("y"), "all", inner, expr.Template("_0 < _1", outer, inner)))
	if got, want := expr.Print(loop), "x.all(item, y.all(item2, item < item2))"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
