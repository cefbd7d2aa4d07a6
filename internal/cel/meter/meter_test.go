package meter

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

var (
	checker = expr.NewChecker(expr.DefaultVersion, "x", "y")
	planner = NewPlanner(checker.Env())
)

func check(t *testing.T, text string) *cel.Ast {
	t.Helper()
	checked, issues := checker.Env().Compile(text)
	if issues.Err() != nil {
		t.Fatal(issues.Err())
	}
	return checked
}

func run(t *testing.T, program *Program, x, y any) (value ref.Val, spent uint64) {
	t.Helper()
	names, err := interpreter.NewActivation(map[string]any{"x": x, "y": y, Spent: &spent})
	if err != nil {
		t.Fatal(err)
	}
	return program.Eval(names), spent
}

// expressions use each function with operands of unknown and of known types, and written ones.
var expressions = []string{
	`x && y || !x`, `x ? y : x.a`, `(x == y ? x : y).a`, `x - y`, `x * y`, `x / y`, `x % y`, `-x`,
	`x[y]`, `x[size(y) - 1]`, `(x + y)[0]`, `x[?y].hasValue()`, `x.?a.value()`, `x.?a.?b.orValue(y.a)`, `x.orValue(1)`, `has(x.a.b)`,
	`size(x)`, `type(x) == string`, `bool(x)`, `int(x)`, `double(x)`,
	`quantity(x).asApproximateFloat()`, `quantity(x).compareTo(quantity(y))`, `quantity(x).isGreaterThan(quantity("1")) || quantity(x).isLessThan(quantity("1"))`,
	`x == y`, `x != y`, `x.?a == y.?a`, `x == "` + strings.Repeat("é", 300) + `"`, `x == [1, 2]`,
	`x < y`, `string(x) <= string(y)`, `string(x) > string(y)`, `bytes(x) >= bytes(y)`,
	`x in y`, `x in y.map(i, i)`, `x.a in []`, `x in ["a", "b"]`, `x in dyn([1, 2])`, `x in [y, y]`, `x in {"a": y}`,
	`x + y`, `string(x) + y`, `x + "a" + y`, `bytes(x) + bytes(y)`, `[x] + y`,
	`string(bytes(string(x)))`, `x.format([y])`, `strings.quote(x)`, `x.lowerAscii()`, `x.upperAscii()`, `x.substring(1)`, `x.trim()`, `isQuantity(x)`,
	`x.startsWith(y)`, `x.endsWith(y)`, `x.replace("1", "ab")`, `x.split("")`, `x.join()`, `x.join("` + strings.Repeat("-", 40) + `").trim()`,
	`x.contains("` + strings.Repeat("a", 95) + `")`, `x.matches("^(a|b|c|d|e|f)+[0-9]*$")`, `matches(x, "1")`, `x.find("[0-9][0-9][0-9]")`, `x.findAll("[0-9][0-9]", 1)`,
	`x.contains(y)`, `x.matches(y)`, `"1".matches(y)`, `x.find(y + "?")`, `x.join().findAll(y)`,
	`x.all(i, i != y)`, `x.exists(i, i == y)`, `x.exists_one(i, true)`, `x.filter(i, true).map(i, {"k": [i]})`, `x.transformList(i, v, [i])`,
	`x.all(i, y.all(j, true))`, `[x, y].map(i, i + i)`, `[1, 2, 3].all(i, x == y)`,
}

func TestValuesAreTheServersAndBoundsAreAboveItsCosts(t *testing.T) {
	long := strings.Repeat("1", 900)
	values := []any{
		nil, true, int64(3), "", "a", long, []any{}, slices.Repeat([]any{"ab"}, 60), []any{long, long},
		map[string]any{"a": long}, map[string]any{"a": map[string]any{"b": "c"}}, types.NewUnknown(1, nil), types.NewErr("hidden"),
	}
	unused := maps.Clone(prices)
	for _, text := range expressions {
		ast.PostOrderVisit(check(t, text).NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) { delete(unused, e.AsCall().FunctionName()) }))
		tracked, err := checker.Env().Program(check(t, text))
		if err != nil {
			t.Fatal(err)
		}
		metered, err := planner.Plan(check(t, text).NativeRep())
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		for i := range len(values) * len(values) {
			x, y := values[i/len(values)], values[i%len(values)]
			want, details, err := tracked.Eval(map[string]any{"x": x, "y": y})
			got, bound := run(t, metered, x, y)
			if want == nil && bound > Limit {
				continue // It panics.
			}
			if fmt.Sprint(got) != fmt.Sprint(want) || bound < *details.ActualCost() {
				t.Errorf("%s with x = %.30v and y = %.30v gives %.50v for at most %d, and on the server %.50v (%v) for %d",
					text, x, y, got, bound, want, err, *details.ActualCost())
				break
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("no expression tests the price of %q", slices.Sorted(maps.Keys(unused)))
	}
}

func TestWorkStopsAtTheLimit(t *testing.T) {
	program, err := planner.Plan(check(t, `x.all(a, x.all(b, x.all(c, x.all(d, true))))`).NativeRep())
	if err != nil {
		t.Fatal(err)
	}
	// To go through all turns would take years.
	if _, bound := run(t, program, make([]any, 10_000), nil); bound <= Limit {
		t.Errorf("the bound is %d", bound)
	}
}

func TestWhatHasNoPriceIsRefused(t *testing.T) {
	for _, text := range []string{`x.indexOf(y)`, `sets.contains(x, y)`, `[1].all(i, authorizer.path("/").check("get").allowed())`} {
		if _, err := planner.Plan(check(t, text).NativeRep()); !errors.Is(err, ErrUnpriced) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
