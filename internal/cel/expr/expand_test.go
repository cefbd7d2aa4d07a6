package expr

import (
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/debug"
)

func TestTreesExpandAsCelGosParserExpandsTheirText(t *testing.T) {
	checker := NewChecker(NewestVersion)
	for _, text := range []string{
		`object.spec.containers.all(c, !has(c.securityContext) || c.securityContext.?privileged.orValue(false) != true)`,
		`object.?spec.optMap(s, s.x).optFlatMap(x, x.?y).hasValue()`,
		`{"a": 1, ?"b": object.?b}.transformList(k, v, v > 0, k).sortBy(k, k) == ["a", ?object.?c]`,
		`[1].map(n, n > 0, [n].filter(m, [m].exists_one(o, o == n))).exists(i, v, size(v) == i)`,
		`{"a": 1}.transformMapEntry(k, v, {v: k}).transformMap(k, v, v).all(k, v, has({"x": v}.x))`,
		`all(a, b) || a.all(b) || a.has(b.c)`,
		`has(a)`, `[1].all(1, true)`, `[1].all(__result__, true)`, `[1].all(a, a, true)`,
	} {
		expanded, ok := checker.macros.expand(must(Parse(text)))
		parsed, issues := checker.env.Parse(text)
		if ok != (issues.Err() == nil) {
			t.Errorf("%s: expanding gave %v, and cel-go %v", text, ok, issues.Err())
		} else if ok && debug.ToDebugString(expanded) != debug.ToDebugString(parsed.NativeRep().Expr()) {
			t.Errorf("%s expands to\n%s", text, debug.ToDebugString(expanded))
		}
	}
}

func TestAnOptionalElementOfUnknownTypeIsAnError(t *testing.T) {
	for _, text := range []string{"[?object.a]", "{?'k': object.a}"} {
		if _, err := NewChecker(0).Check(text); err == nil || !strings.Contains(err.Error(), "must be an optional") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestARememberedCheckFollowsTheTypesOfVariables(t *testing.T) {
	const text = "variables.a + variables.a"
	checker, trees := NewChecker(0), &Trees{}
	for _, declared := range []*cel.Type{cel.IntType, cel.ListType(cel.StringType), cel.ListType(cel.IntType), cel.IntType} {
		checker.Declare("a", declared)
		if got, err := trees.TypeOf(checker, text, Template(text)); err != nil || !got.IsExactType(declared) {
			t.Errorf("with a %s: got %v, %v", declared, got, err)
		}
	}
	checker.Reset()
	if _, err := trees.TypeOf(checker, text, Template(text)); err == nil {
		t.Error("a variable that was forgotten is still known")
	}
}
