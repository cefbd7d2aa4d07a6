package expr

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

var checker = NewChecker(OldestVersion)

func evaluate(t *testing.T, e Expr) ref.Val {
	t.Helper()
	checked, err := checker.Check(Print(e))
	if err != nil {
		t.Fatalf("%s: %v", Print(e), err)
	}
	value, _, _ := must(checker.Env().Program(checked)).Eval(cel.NoVars())
	return value
}

func TestRewrites(t *testing.T) {
	x := map[string]Expr{"x": Template("v.a")}
	for want, got := range map[string]Expr{
		`v.a.all(w, w == v.a)`:             Substitute(Template("x.all(w, w == x)"), x),
		`v.a.all(x, x)`:                    Substitute(Template("x.all(x, x)"), x),
		`l.all(v3, v3 == v.a && v2)`:       Substitute(Template("l.all(v, v == x && v2)"), x),
		`m.all(k, v2, v2 == v.a)`:          Substitute(Template("m.all(k, v, v == x)"), x),
		`v.all(v2, v2 == v)`:               Template("_0.all(v, v == _0)", Ident("v")),
		`x.map(x2, x2 + 1) + [x]`:          Reserve(Template("x.map(x, x + 1) + [x]"), "x"),
		`(a || b) && c`:                    And(True, Template("a || b"), Ident("c")),
		`false`:                            And(Ident("a"), False),
		`a != b`:                           Not(Template("a == b")),
		`"ab" + c`:                         Concat(String("a"), String(""), String("b"), Ident("c")),
		`has(a.?b.c)`:                      Has(Ident("a"), "b", "c"),
		`a[?"in"][?"b/c"].hasValue()`:      Has(Ident("a"), "in", "b/c"),
		`has(a.?b["c"].d)`:                 Template(`has(.a.?b["c"].d)`),
		`has(a.?b.c.d)`:                    AsChain(Template(`has(a.?b["c"].d)`)).Expr(),
		`s == "a" || s.startsWith("b")`:    Glob(Ident("s"), "b*", "a"),
		`s.matches("(?s)^a\\\\\\..b.*c$")`: Glob(Ident("s"), `a\.?b*c`),
	} {
		if Print(got) != want {
			t.Errorf("got %s, want %s", Print(got), want)
		}
	}
}

func TestALiteralIsItsValue(t *testing.T) {
	for _, value := range []any{
		"\" + a + \"\n\\\x00\u2028😀", int64(math.MinInt64), 1e300, 2.0, -0.5,
		[]any{int64(1), "a", nil, []any{}, []any{true}},
		map[string]any{"in": map[string]any{}, "a\"": []any{1.5, int64(1)}},
	} {
		if got, want := evaluate(t, Literal(value)), types.DefaultTypeAdapter.NativeToValue(value); got.Equal(want) != types.True ||
			reflect.TypeOf(value).Kind() == reflect.Float64 && got.Type() != types.DoubleType {
			t.Errorf("%s gives %v", Print(Literal(value)), got)
		}
	}
}

func TestALongSumStaysWithinTheParsersDepth(t *testing.T) {
	if got := evaluate(t, Sum(slices.Repeat([]Expr{Int(1)}, 1000)...)); got != types.Int(1000) {
		t.Errorf("got %v", got)
	}
}

func TestEachFeatureComesWithItsVersion(t *testing.T) {
	for feature, text := range map[Feature]string{
		IPAndCIDR: `isIP("a")`, NamedFormats: `format.uri().validate("a")`, TwoVariableLoops: `[1].all(i, v, i < v)`,
		Semver: `isSemver("a")`, ListExtensions: `[[1]].flatten()`,
	} {
		for _, version := range []Version{Version(feature) - 1, Version(feature)} {
			if _, err := NewChecker(version).Check(text); (err == nil) != version.Has(feature) {
				t.Errorf("%s on %s: %v", text, version, err)
			}
		}
	}
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]string{"1.30": "1.30", "v1.34.3-eks": "1.34", "1.33+": "1.33", "1.99": "1.37", "1.29": "oldest", "2.0": "not a"} {
		version, err := ParseVersion(text)
		if err == nil && version.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v", text, version, err)
		}
	}
}

func TestATestOfPresenceIsABooleanInABranchToo(t *testing.T) {
	for text, want := range map[string]ref.Val{
		`size([1]) > 0 ? has(dyn({"a": {"b": 1}}).?a.b) : false`: types.True,
		`size([1]) > 1 ? true : has(dyn({})[?"a"].b)`:            types.False,
	} {
		if got := evaluate(t, Template(text)); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
