package dialect_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"pgregory.net/rapid"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

func parse(t testing.TB, text string) expr.Expr {
	t.Helper()
	tree, err := expr.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return tree
}

func program(t testing.TB, env *cel.Env, text string) cel.Program {
	t.Helper()
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		t.Fatalf("%s: %v", text, issues.Err())
	}
	prepared, err := env.Program(checked)
	if err != nil {
		t.Fatal(err)
	}
	return prepared
}

func same(a, b ref.Val) bool {
	if types.IsError(a) || types.IsError(b) {
		return types.IsError(a) && types.IsError(b)
	}
	return a.Type() == b.Type() && a.Equal(b) == types.True
}

// cel-go's own libraries are the oracle.
func TestRewritesComputeWhatTheLibrariesDo(t *testing.T) {
	oracle, err := expr.NewChecker(expr.NewestVersion).Env().Extend(ext.Bindings(), ext.Encoders(), ext.Math(), ext.Regex())
	if err != nil {
		t.Fatal(err)
	}
	number := rapid.Int64Range(-2, 6).AsAny()
	numbers := rapid.SliceOfN(number, 0, 12)
	input := rapid.Custom(func(t *rapid.T) map[string]any {
		return map[string]any{"object": map[string]any{
			"rows":    rapid.SliceOfN(rapid.OneOf(number, numbers.AsAny(), rapid.SliceOfN(numbers, 0, 2).AsAny()), 0, 4).Draw(t, "rows"),
			"numbers": numbers.Draw(t, "numbers"),
			"words":   rapid.SliceOfN(rapid.StringMatching(`[ab1]{0,3}`), 0, 6).Draw(t, "words"),
			"labels":  rapid.MapOfN(rapid.StringMatching(`[ab]`), rapid.StringMatching(`[ab]`), 0, 2).Draw(t, "labels"),
			"encoded": rapid.StringMatching(`([a-zA-Z0-9+/]{4}\n?){0,3}[a-zA-Z0-9+/-]{0,3}={0,2}`).Draw(t, "encoded"),
			"a":       number.Draw(t, "a"),
			"b":       number.Draw(t, "b"),
			"n":       rapid.Int64Range(-1, 1200).Draw(t, "n"),
			"x":       rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0.5, -0.5, 2.5, -2.4, 0.49999999999999994})).Draw(t, "x"),
		}}
	})
	checkers := map[expr.Version]*expr.Checker{30: expr.NewChecker(30), 34: expr.NewChecker(34)}
	for _, text := range []string{
		`object.rows.flatten()`, `object.rows.flatten(2)`, `[object.words, dyn(["z"])].flatten().join("-")`,
		`object.rows.distinct()`, `object.numbers.reverse()`, `object.numbers.sort()`, `object.words.sort()`,
		`object.words.sortBy(items, size(items)).map(w, size(w))`, `object.numbers.slice(object.a, object.b)`,
		`lists.range(object.n)`, `object.words.map(list, [[list], []].flatten())`,
		`object.numbers.all(i, v, v >= i)`, `object.labels.exists(k, v, k == v)`, `object.numbers.existsOne(i, v, v == i)`,
		`object.numbers.transformList(i, entries, entries > 1, [0].map(i, i + entries))`,
		`cel.bind(v, object.numbers[3], size(object.numbers) < 4 || v + v > 2)`,
		`cel.bind(list, object.rows, cel.bind(math, list.flatten(), math.size()))`,
		`object.numbers.first()`, `object.numbers.last()`, `[object.labels.?a, object.labels.?b].unwrapOpt()`,
		`math.greatest(object.a, object.b, dyn(1.5))`, `math.least(object.numbers)`, `math.least(object.a)`,
		`math.abs(object.a)`, `math.abs(object.x)`, `math.sign(object.a)`, `math.sign(object.x)`,
		`math.floor(object.x)`, `math.ceil(object.x)`, `math.trunc(object.x)`, `math.round(object.x)`,
		`math.isInf(object.x * 1e300)`, `math.isFinite(object.x * 1e300)`, `math.isNaN(object.x / object.x)`,
		`base64.decode(object.encoded)`, `regex.extract(object.words.join(""), "a+")`, `regex.extractAll(object.words.join(""), "[ab]1")`,
	} {
		for version, checker := range checkers {
			t.Run(fmt.Sprintf("%s on %s", text, version), func(t *testing.T) {
				lowered, err := dialect.Lower(parse(t, text), version)
				if err != nil {
					t.Fatal(err)
				}
				original, rewritten := program(t, oracle, text), program(t, checker.Env(), expr.Print(lowered))
				for seed := range 40 {
					names := input.Example(seed)
					want, _, _ := original.Eval(names)
					if got, _, _ := rewritten.Eval(names); !same(got, want) {
						t.Fatalf("on %v: got %v, want %v", names, got, want)
					}
				}
			})
		}
	}
}

func TestWhatTheServerHasIsLeftAlone(t *testing.T) {
	for text, version := range map[string]expr.Version{
		`object.rows.flatten().distinct()`:           35,
		`object.labels.all(k, v, k != v)`:            33,
		`object.items.all(math, math.size() > 0)`:    30,
		`object.items.exists(i, i.name == "a.sort")`: 30,
	} {
		tree := parse(t, text)
		if lowered, err := dialect.Lower(tree, version); err != nil || lowered != tree {
			t.Errorf("%s on %s became %s, %v", text, version, expr.Print(lowered), err)
		}
	}
}

func TestWhatCannotBeRewrittenIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		`base64.encode(b"a") == object.data.x`:  "base64.encode() has no counterpart",
		`math.sqrt(2.0) > 1.0`:                  "math.sqrt() has no counterpart",
		`regex.extract(object.x, "a(b)")`:       "without groups",
		`object.labels.transformMap(k, v, v)`:   "transformMap() needs Kubernetes 1.33",
		`object.rows.flatten(object.depth)`:     "flatten() with this depth needs Kubernetes 1.35",
		`math.round(object.x, object.decimals)`: "math.round() has no counterpart",
	} {
		_, err := dialect.Lower(parse(t, text), 30)
		var refusal *dialect.Unsupported
		if !errors.As(err, &refusal) || !strings.Contains(refusal.Message, want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestNestedBindingsDoNotExplode(t *testing.T) {
	text := "v40"
	for i := 40; i > 0; i-- {
		text = fmt.Sprintf("cel.bind(v%d, v%d + v%[2]d, %s)", i, i-1, text)
	}
	lowered, err := dialect.Lower(parse(t, text), 0)
	if err != nil || len(expr.Print(lowered)) > expr.MaxSize {
		t.Fatalf("got %d characters and %v", len(expr.Print(lowered)), err)
	}
}

func TestOrValueIsDroppedOnlyFromWhatIsNoOptional(t *testing.T) {
	optionals := expr.Optionals{}
	optionals.Declare("maybe", parse(t, `object.spec.?volumes`))
	optionals.Declare("containers", parse(t, `object.spec.containers + object.spec.?initContainers.orValue([])`))
	for text, want := range map[string]string{
		`object.spec.volumes.orValue([])`:                             `object.spec.volumes`,
		`variables.containers.all(c, c.env.orValue([]) == [])`:        `variables.containers.all(c, c.env == [])`,
		`object.?a.orValue({}).b.orValue(1)`:                          `object.?a.orValue({}).b`,
		`object.?spec.volumes.orValue([])`:                            "",
		`variables.maybe.orValue([])`:                                 "",
		`variables.containers.map(c, c.?env).all(e, e.orValue(true))`: "",
		`(object.a ? object.?b : optional.none()).orValue(1)`:         "",
		`cel.bind(v, object.?a, v.orValue(1))`:                        "",
	} {
		tree := parse(t, text)
		if want == "" {
			want = expr.Print(tree)
		}
		if got := expr.Print(optionals.DropIdleOrValue(tree)); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestLoosenPleasesTheTypeChecker(t *testing.T) {
	checker := expr.NewChecker(0)
	checker.Declare("name", cel.StringType)
	for _, text := range []string{
		`object.a in [1, "one"]`, `{"a": 1, "b": "two"}.a == 1`, `variables.name == 1`,
		`size(namespaceObject.metadata.?labels.orValue([])) > 0`,
	} {
		if _, err := checker.Check(text); err == nil {
			t.Errorf("%s needs no loosening", text)
		}
		if _, err := checker.Check(expr.Print(dialect.Loosen(parse(t, text)))); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}
