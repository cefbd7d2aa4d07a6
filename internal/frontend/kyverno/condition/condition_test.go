package condition

import (
	"fmt"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
)

// outcome returns true, false or error.
func outcome(t *testing.T, root symbolic.Value, conditions, object any) string {
	t.Helper()
	result := Translate(jmespath.Context{Root: root}, nil, conditions)
	if symbolictest.Holds(t, simplify.Simplify(result.Fails), object) {
		return "error"
	}
	return fmt.Sprint(symbolictest.Holds(t, simplify.Simplify(result.Holds), object))
}

// Each side is tried as a constant and as a variable, with and without its type.
func TestOperators(t *testing.T) {
	for operator, test := range map[string]struct{ holds, not string }{
		"Equals": {
			`[[a, a], [abc, "a*"], [1, "1.0"], [1.5, 1.5], [true, true], [1Gi, 1024Mi], [1h, 60m], [1m, 60], [[a], [a]], [{a: 1}, {a: 1}]]`,
			`[["a*", abc], ["1", 1], [true, "true"], [null, null], ["5", "?*"], [[a], a], [1h, 1]]`,
		},
		"NotEquals": {`[[a, b], [a, null], [1, a], ["1", ""], [1Gi, 1G], [[a], ""], [true, "true"], ["5", a]]`, `[[abc, "a*"], [null, a], [1h, 60m], [1, 1]]`},
		"GreaterThan": {
			`[[2, 1], [2.5, "2"], ["10", 9], [2Gi, 500Mi], [2h, 90m], [2m, 60], [7200, 1h], [1.10.0, 1.9.0], [1.0.0, 1.0.0-rc.1], ["7200", 1h]]`,
			`[[1, 1], [2Gi, 1], [b, a], [null, 1], [true, 0], [[2], 1], [1.2.3, 1]]`,
		},
		"lessthanorequals":    {`[[1, 1], [500m, "1"]]`, `[[2, 1], [a, a]]`},
		"DurationGreaterThan": {`[[1h, 60], [61, 1m]]`, `[[1m, 60], [a, 1]]`},
		"AnyIn": {
			`[[a, [a, b]], [ab, ["a*"]], ["*", [get]], [["*"], [get, list]], [1, ["1"]], [[true], [true]], [a, a], [ab, "a*"], [a, '["a"]'], [[b, a], '["a*"]'],
			  [5, 1-10], [[0, 5], 1-10], [1Gi, 1Mi-2Gi], [[1], 1], [[{a: 1}], [{a: 1}]], [["1"], "1"]]`,
			`[[c, [a, b]], [a, null], [null, [a]], [[], [a]], [1, 1], [ab, '["a*"]'], [11, 1-10], [[{a: 1}], [{a: 2}]], [["1", "2"], "1"]]`,
		},
		"AllIn": {`[[[a, b], [a, b, c]], [[], [a]], [[1, 2], 1-10], [a, [a]]]`, `[[[a, d], [a, b]], [[1, 11], 1-10], [[1], 1]]`},
		"AnyNotIn": {
			`[[c, [a]], [a, []], [a, ""], [[a, c], [a]], [[5, 11], 1-10], [x, 1-10], [c, '["a"]']]`,
			`[[a, null], [null, [a]], [[], [a]], [a, "true"], [[x], 1-10], [[a], a], ["*", [a]]]`,
		},
		"AllNotIn": {`[[[c, d], [a]], [[], [a]], [[x, 11], 1-10]]`, `[[[a, c], [a]], [[5, 11], 1-10]]`},
		"In":       {`[[a, [a]], [[a], [a, b]], [a, '["a"]']]`, `[[[ab], ["a*"]], [5, 1-10], [[a, c], [a]]]`},
		"NotIn":    {`[[c, [a]], [[a, c], [a]]]`, `[[c, a], [[a], [a]]]`},
	} {
		for want, pairs := range map[string]string{"true": test.holds, "false": test.not} {
			for _, pair := range symbolictest.YAML(t, pairs).([]any) {
				key, value := pair.([]any)[0], pair.([]any)[1]
				object := map[string]any{"k": key, "v": value}
				typed := symbolictest.Roots(object)[1]
				for _, side := range []struct {
					root       symbolic.Value
					key, value any
				}{{typed, key, value}, {typed, "{{k}}", "{{v}}"}, {symbolictest.Object, "{{k}}", value}, {symbolictest.Object, key, "{{v}}"}} {
					conditions := []any{map[string]any{"key": side.key, "operator": operator, "value": side.value}}
					if got := outcome(t, side.root, conditions, object); got != want {
						t.Errorf("%v on %v: got %s, want %s\n%s", conditions, object, got, want,
							expr.Print(Translate(jmespath.Context{Root: side.root}, nil, conditions).Holds))
					}
				}
			}
		}
	}
}

func TestAnErrorCountsOnlyIfKyvernoGetsThatFar(t *testing.T) {
	const yes, no, fails = `{key: "{{a}}", operator: Equals, value: 1}`, `{key: "{{a}}", operator: Equals, value: 2}`, `{key: "{{b}}", operator: Equals, value: 1}`
	for conditions, want := range map[string]string{
		"null":                                      "true",
		"{any: []}":                                 "false",
		"[" + no + "," + fails + "]":                "false",
		"{all: [" + fails + "," + no + "]}":         "error",
		"{any: [" + yes + "," + fails + "]}":        "true",
		"{any: [" + no + "," + fails + "]}":         "error",
		"{any: [" + no + "], all: [" + fails + "]}": "error",
		"{any: [" + yes + "], all: [" + no + "]}":   "false",
	} {
		if got := outcome(t, symbolictest.Object, symbolictest.YAML(t, conditions), map[string]any{"a": int64(1)}); got != want {
			t.Errorf("%s: got %s, want %s", conditions, got, want)
		}
	}
}
