package pattern

import (
	"testing"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
)

// parse takes a list for an anyPattern. Variables read the root, and params reads it too.
func parse(root symbolic.Value, written any) *Pattern {
	context := jmespath.Context{Root: symbolic.Record("the test's context", func(name string) (symbolic.Value, expr.Expr) {
		if name == "params" {
			return symbolic.Of(expr.Ident(name), symbolic.Type{Kinds: symbolic.Object, Item: func() symbolic.Type { return symbolic.Type{Kinds: symbolic.String} }}), expr.True
		}
		return root.Under(symbolic.Const(name)), root.Has(symbolic.Const(name))
	})}
	if alternatives, ok := written.([]any); ok {
		return ParseAny(context, nil, alternatives)
	}
	return Parse(context, nil, written)
}

// expect matches an object with no type, with its own, and as a constant.
func expect(t *testing.T, pattern, objectText, want string) {
	t.Helper()
	object := symbolictest.YAML(t, objectText)
	for _, root := range symbolictest.Roots(object) {
		p := parse(root, symbolictest.YAML(t, pattern))
		broken, skipped := p.Match(root)
		got := "pass"
		switch {
		case symbolictest.Holds(t, simplify.Simplify(p.Fails), object):
			got = "error"
		case symbolictest.Holds(t, simplify.Simplify(broken), object):
			got = "fail"
		case symbolictest.Holds(t, simplify.Simplify(skipped), object):
			got = "skip"
		}
		if got != want {
			t.Errorf("%s on %s: got %s, want %s\n%s", pattern, objectText, got, want, expr.Print(simplify.Simplify(broken)))
		}
	}
}

func TestScalars(t *testing.T) {
	for _, test := range []struct{ pattern, passes, fails string }{
		{`"?*"`, `[a, 0, false]`, `["", null, {}]`},
		{`"*"`, `["", {}, []]`, `[null]`},
		{`"!*:latest"`, `["a:1", 5]`, `["a:latest", null]`},
		{`"a | b?"`, `[a, bc, [a, bc]]`, `[b, [a, c]]`},
		{`"a|b"`, `[b, "a|b"]`, `[c]`},
		{`"!*+* & !*=*"`, `[a]`, `["a+", "=a"]`},
		{`"false"`, `[false, "false"]`, `[true, null, 0]`},
		{`false`, `[false]`, `["false", null]`},
		{`5`, `[5, "5"]`, `[6, 5.5, a, null]`},
		{`null`, `[null, 0, "", false]`, `[1, a]`},
		{`">0"`, `[1, 0.5, "1", 5m, 1s]`, `[0, "0", "25%", null, true]`},
		{`"<5"`, `[4, null]`, `[5, a]`},
		{`"<=1Gi"`, `[1024Mi, 1G, 5]`, `[1025Mi, x]`},
		{`"1Gi"`, `[1024Mi, 1073741824]`, `[1G]`},
		{`"!1Gi"`, `[1G, x, null]`, `[1024Mi]`},
		{`">=1h"`, `[60m, 2h]`, `[59m, 0, 7200]`},
		{`"100-200 | 500-600"`, `[100, "600", [150, 550]]`, `[201, null, a]`},
		{`"1!-10"`, `[0, 11, null]`, `[1, 10, a]`},
		{`"128Mi-1Gi"`, `[512Mi]`, `[2Gi]`},
		{`"8*"`, `[8080, "80"]`, `[443]`},
		{`[a]`, `[[a, a], []]`, `[a, [a, b]]`},
		{`[]`, `[]`, `[[], [a]]`},
	} {
		for want, values := range map[string]string{"pass": test.passes, "fail": test.fails} {
			for i, value := range symbolictest.YAML(t, values).([]any) {
				text, _ := json.Marshal(value)
				expect(t, "{k: "+test.pattern+"}", "{k: "+string(text)+"}", want)
				if written, ok := symbolictest.YAML(t, test.pattern).(string); ok && written != "*" && i == 0 {
					// The same pattern, read at run time.
					expect(t, `{k: "{{params.p}}"}`, "{k: "+string(text)+", p: "+test.pattern+"}", want)
				}
			}
		}
	}
}

func TestAnchorsAndVariables(t *testing.T) {
	for _, test := range []struct{ pattern, object, want string }{
		{`{a: {b: x}}`, `{}`, "fail"},
		{`{a: {}}`, `{a: x}`, "fail"},
		{`{a: "<5"}`, `{}`, "pass"},
		{`{=(a): {b: x}}`, `{}`, "pass"},
		{`{=(a): {b: x}}`, `{a: null}`, "fail"},
		{`{X(a): "null"}`, `{a: null}`, "fail"},
		{`{(a): x, b: x}`, `{a: x}`, "fail"},
		{`{(a): x, b: x}`, `{a: z}`, "skip"},
		{`{(a): x, X(b): x}`, `{b: z}`, "skip"},
		{`{l: [{(a): x, b: x}]}`, `{l: [{a: z}, {a: x, b: x}]}`, "pass"},
		{`{l: [{(a): x, b: x}]}`, `{l: [{a: z}, {a: x}]}`, "fail"},
		{`{l: [{(a): x}], m: x}`, `{l: [{a: z}]}`, "skip"},
		{`{l: [{(a): x}], m: x}`, `{l: []}`, "fail"},
		{`{=(l): [{(a): x}], m: x}`, `{l: [{a: z}]}`, "skip"},
		{`{=(l): [{(a): x}], =(o): x, m: x}`, `{l: [{a: z}]}`, "fail"},
		{`{a: {X(k): x}, b: {(k): x}}`, `{a: {k: x}, b: {}}`, "skip"},
		{`{a: {(k): x}, b: {X(k): x}}`, `{a: {}, b: {k: x}}`, "fail"},
		{`{l: [{<(a): x}], m: x}`, `{l: [{a: z}, {a: x}]}`, "fail"},
		{`{l: [{<(a): x}], m: x}`, `{l: [{a: z}]}`, "skip"},
		{`{<(a): x, m: x}`, `{}`, "fail"},
		{`{=(o): {<(a): x}, X(m): x}`, `{o: {a: z}, m: x}`, "skip"},
		{`{^(l): [{a: x}, {a: z}]}`, `{l: [{a: z}, {a: x}]}`, "pass"},
		{`{^(l): [{a: x}, {a: z}]}`, `{l: [{a: z}]}`, "fail"},
		{`{^(l): [{a: x}]}`, `{}`, "pass"},
		{`{l: [[a], [b]]}`, `{l: [[a], [b], [c]]}`, "pass"},
		{`{l: [[a], [b]]}`, `{l: [[a]]}`, "fail"},
		{`[{a: x}, {b: x}]`, `{b: x}`, "pass"},
		{`[{(a): x}, {b: x}]`, `{}`, "fail"},
		{`[{(a): x}, {(b): x}]`, `{}`, "skip"},
		{`{metadata: {labels: {"a/*": "?*"}}}`, `{metadata: {labels: {a/b: c}}}`, "pass"},
		{`{metadata: {labels: {"a/*": "*"}}}`, `{metadata: {labels: {b: c}}}`, "fail"},
		{`{metadata: {=(annotations): {"X(a/*)": x}}}`, `{metadata: {annotations: {a/b: c}}}`, "fail"},
		{`{metadata: {annotations: {X(a): null}}}`, `{metadata: {annotations: {a: c}}}`, "pass"},
		{`{data: {"X(a*)": x}}`, `{data: {ab: c}}`, "pass"},
		{`{o: {a: "<=5", b: "$(./../a)"}}`, `{o: {a: 1, b: 6}}`, "fail"},
		{`{a: 5, b: "$(<=/a)"}`, `{a: 5, b: 4}`, "pass"},
		{`{a: '\$(b)'}`, `{a: $(b)}`, "pass"},
		{`{a: "{{b}}"}`, `{a: 1Gi, b: 1024Mi}`, "pass"},
		{`{a: "{{b}}"}`, `{a: 1, b: 2}`, "fail"},
		{`{=(a): "{{b}}"}`, `{}`, "error"},
		{`{a: "x/{{b}}/* | z"}`, `{a: x/t/1, b: t}`, "pass"},
		{`{a: "!{{b}}"}`, `{a: t, b: t}`, "fail"},
		{`{a: "<={{b}}"}`, `{a: 1Gi, b: 2Gi}`, "pass"},
		{`{o: {"{{k}}": x}}`, `{k: a, o: {a: x}}`, "pass"},
		{`{o: {"X({{k}})": x}}`, `{k: a, o: {a: x}}`, "fail"},
		{`{a: "{{params.p}}"}`, `{a: c, p: "a | b"}`, "fail"},
		{`{a: "{{params.p}}"}`, `{a: 7, p: ">1 & <5"}`, "fail"},
	} {
		expect(t, test.pattern, test.object, test.want)
	}
}

func FuzzPattern(f *testing.F) {
	for _, seed := range []string{
		`{spec: {=(l): [{(a): "*:latest | !*:*", <(b): ">=1Gi & 1-5", ^(c): [{d: 1.5}]}]}}`,
		`[{metadata: {labels: {"a*": "{{a}}-?", X(b): null}}}, {l: [[true], ["$(../../0/0)"]]}]`,
		`{"{{a}}": "{{params.p}}", b: "{{a}}-{{b}}", c: "1h!-2h"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var written any
		if data, err := yaml.YAMLToJSON([]byte(text)); err != nil || json.Unmarshal(data, &written) != nil {
			t.Skip()
		}
		var test expr.Expr
		if symbolic.Catch(func() {
			p := parse(symbolictest.Object, written)
			broken, skipped := p.Match(symbolictest.Object)
			test = simplify.Simplify(symbolic.Bounded(expr.Or(p.Fails, simplify.If(broken, expr.Template("object.a == 1"), skipped))))
		}) == nil {
			symbolictest.Compile(t, test, expr.OldestVersion, cel.BoolType)
		}
	})
}
