package jmespath

import (
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
)

// failure is the result of an example that is an error.
const failure = "error"

// example is a text with variables, the YAML of an object, and that of the result.
type example struct{ text, object, want string }

// run translates each example with no type, with the object's own, and on the object as a constant.
func run(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.text, func(t *testing.T) {
			object := symbolictest.YAML(t, e.object)
			for _, root := range symbolictest.Roots(object) {
				var result Result
				if fault := symbolic.Catch(func() { result = Context{Root: root}.Substitute(e.text) }); fault != nil {
					t.Fatal(fault)
				}
				if failed := symbolictest.Holds(t, simplify.Simplify(result.Fails), object); failed != (e.want == failure) {
					t.Fatalf("on %s, failure is %v: %s", e.object, failed, expr.Print(result.Fails))
				} else if !failed {
					gives(t, simplify.Simplify(result.Expr()), object, e.want)
				}
			}
		})
	}
}

func gives(t *testing.T, e expr.Expr, object any, want string) {
	t.Helper()
	wanted, _ := symbolictest.Compile(t, expr.Literal(symbolictest.YAML(t, want)), expr.DefaultVersion, nil).Eval(nil)
	for _, version := range symbolictest.Versions {
		program := symbolictest.Compile(t, e, version, nil)
		if program == nil && version != expr.NewestVersion {
			continue
		}
		if got, err := program.Eval(object); err != nil || !cmp.Equal(got, wanted) {
			t.Errorf("on %v, got %#v, %v, want %#v\n%s", object, got, err, wanted, program.Text)
		}
	}
}

func TestAbsentKeys(t *testing.T) {
	run(t, []example{
		{"{{ a.b }}", "{a: {}}", failure},
		{"{{ a.b || 'x' }}", "{}", "x"},
		{"{{ a.b | @ }}", "{}", "null"},
		{"{{ a[0].b }}", "{a: [{}]}", failure},
		{"{{ a[].b }}", "{}", "null"},
		{"{{ a == `null` }}", "{}", "true"},
		{"{{ length(a) }}", "{}", failure},
		{"{{ a.keys(@) }}", "{}", failure},
		{"{{ a.keys(@)[] }}", "{}", "null"},
		{"{{ keys(a)[?@ == 'x'] }}", "{}", "null"},
		{"{{ a.*.b }}", "{a: {x: {b: 1}, z: {}}}", "[1]"},
		{"{{ a.*.length(@) }}", "{a: {x: ab}}", failure},
	})
}

func TestVariables(t *testing.T) {
	run(t, []example{
		{"{{a}}", "{a: [1]}", "[1]"},
		{"{{a}}-{{ b }}{{c}}/{{d}}", "{a: x, b: 2, c: true, d: null}", "x-2true/null"},
		{`\{{a}} {{a}}`, "{a: x}", `"{{a}} x"`},
		{"{{- a }}", "{a: x}", "x"},
		{`{{ m."{{a}}" }}`, "{a: k.l, m: {k.l: 1}}", "1"},
		{`{{ m.{{a}} }}`, "{a: k, m: {k: 1}}", "1"},
		{`{{ m."{{a}}" }}`, "{a: k, m: {}}", failure},
		{`{{ m."x/{{a}}" || 'none' }}`, "{a: k, m: {x/k: 1}}", "1"},
		{"{{ l[{{i}}] }}", "{i: 1, l: [a, b]}", "b"},
		{"{{ l[?name == '{{a}}'].v }}", "{a: x, l: [{name: x, v: 1}, {name: z, v: 2}]}", "[1]"},
		{"{{ regex_match('^[0-9]+%$', '{{ a || '' }}') }}", "{a: 50%}", "true"},
		{"{{ regex_match('^[0-9]+$', '{{ a || '' }}') }}", "{a: 5}", "true"},
		{"{{ label_match(`{{a}}`, b) }}", "{a: {k: v}, b: {k: v, l: w}}", "true"},
		{"{{ `{{a}}` > `1` }}", "{a: 2}", "true"},
		{"{{ '{{a}}' || 'x' }}", "{}", failure},
		{"{{ {k: a} }}", "{a: 1}", "{k: 1}"},
		{"_var0_ {{a}}", "{a: x}", "_var0_ x"},
	})
}

func TestAValueIsNeverReadAsJMESPath(t *testing.T) {
	const attack = `x' || 'y`
	result := Context{Root: symbolictest.Object}.Substitute("{{ '{{a}}' }}")
	gives(t, result.Expr(), map[string]any{"a": attack}, `"x' || 'y"`)
}

func TestTheCELIsWhatAPersonWouldWrite(t *testing.T) {
	root := symbolic.Of(expr.Ident("object"), documentType)
	for query, want := range map[string]string{
		"o.o.s || ''":                         `object.?o.?o.?s.orValue("")`,
		"contains(os[].s || `[]`, 'a')":       `has(object.os) && object.os.exists(item, has(item.s) && item.s == "a")`,
		"length(os[?n > `1`] || `[]`) >= `1`": `has(object.os) && object.os.exists(item, has(item.n) && item.n > 1)`,
		"contains(keys(m || `{}`), 'a')":      `has(object.?m.a)`,
	} {
		if got := expr.Print(simplify.Simplify(Context{Root: root}.Query(query).Expr())); got != want {
			t.Errorf("%s:\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"{{ is_external_url(a) }}":                       "unsupported-lookup",
		"{{ base64_encode(a) }}":                         "unsupported-function",
		"{{ a[].x509_decode(@) }}":                       "unsupported-function",
		"{{ regex_replace_all('(a)b', a, a) }}":          "unsupported-function",
		"{{ length({{a}}) }}":                            "unsupported-variable",
		"{{ lengt(a) }}":                                 "invalid-jmespath",
		"{{ length(a, b) }}":                             "invalid-jmespath",
		"{{ regex_match('(', a) }}":                      "invalid-jmespath",
		"{{ a[ }}":                                       "invalid-jmespath",
		"{{ length(a }}":                                 "invalid-jmespath",
		"{{ }}":                                          "invalid-jmespath",
		"{{ a" + strings.Repeat(".a", 5000) + " }}":      "too-complex",
		"{{ a" + strings.Repeat("|[@,@]", 40) + "[*] }}": "too-complex",
	} {
		fault := symbolic.Catch(func() { Context{Root: symbolictest.Object}.Substitute(text).Expr() })
		if fault == nil || fault.ID != want {
			t.Errorf("%.60s: got %+v, want %s", text, fault, want)
		}
	}
}

func FuzzVariables(f *testing.F) {
	for _, seed := range []string{
		"{{ os[?s == '{{ o.s }}'].ns[] | sum(@) }}", "a {{ m.\"{{s}}\" || `[]` }} \\{{", "{{ merge(o, {s: ss[1]}) | keys(@) }}",
		"{{ divide(s, `2`) }}{{ os[-1].n }}", "{{ time_add(s, '1h') }} {{ semver_compare(s, '>=1.2.x') }}", "{{ to_string(ss) }}",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, typed bool) {
		root := symbolictest.Object
		if typed {
			root = symbolic.Of(expr.Ident("object"), documentType)
		}
		var value, fails expr.Expr
		if symbolic.Catch(func() {
			result := Context{Root: root}.Substitute(text)
			value, fails = simplify.Simplify(symbolic.Bounded(result.Expr())), simplify.Simplify(symbolic.Bounded(result.Fails))
		}) == nil {
			symbolictest.Compile(t, value, expr.OldestVersion, nil)
			symbolictest.Compile(t, fails, expr.OldestVersion, cel.BoolType)
		}
	})
}

func FuzzJMESPath(f *testing.F) {
	for _, forms := range grammar {
		for _, form := range forms {
			f.Add(strings.NewReplacer("%S", "s", "%N", "n", "%B", "b", "%O", "o", "%T", "ss", "%M", "ns", "%P", "os", "%L", "ll", "%A", "d", "%I", "1", "%R", "1:").Replace(form))
		}
	}
	f.Fuzz(func(t *testing.T, query string) {
		var tests []expr.Expr
		if symbolic.Catch(func() {
			result := Context{Root: symbolic.Of(expr.Ident("object"), documentType)}.Query(query)
			tests = []expr.Expr{simplify.Simplify(symbolic.Bounded(result.Fails)), simplify.Simplify(result.Truthy()), simplify.Simplify(symbolic.Equal(result.Value, symbolictest.Object))}
		}) == nil {
			for _, test := range tests {
				symbolictest.Compile(t, test, expr.DefaultVersion, cel.BoolType)
			}
		}
	})
}
