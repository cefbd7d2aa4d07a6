package compile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// repeat joins n copies of a text, in which # stands for the number of the copy.
func repeat(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", strconv.Itoa(i))
	}
	return strings.Join(parts, separator)
}

func requiring(cel string) string { return "{" + podRule(fmt.Sprintf("require: %q", cel)) + "}" }

func TestWhatWouldTakeLongIsRefused(t *testing.T) {
	doubling := func(n int) string { return requiring("size([1]" + strings.Repeat(".map(x, {x: x})", n) + ") > 0") }
	loops := func(n int) string {
		return "{match: {kinds: [example.com/Widget]}, rules: [{name: r, field: 'spec" + strings.Repeat(".a[*]", n) + "', minLength: 1}]}"
	}
	standards := func(n int) string {
		return "{" + onPods + "rules: [" + repeat(n, "{name: r#, podSecurity: {level: restricted}}", ", ") + "]}"
	}
	var chained []string
	for i := range 20 {
		chained = append(chained, fmt.Sprintf("{name: v%d, expression: '{variables.v%d: variables.v%[2]d}'}", i+1, i))
	}
	for _, c := range []struct{ key, spec, want string }{
		{"shop/p", standards(50), "compiles to too much CEL"},
		{"shop/p", doubling(13), "a type of more than 16 parts"},
		{"p", doubling(40), "a type of more than 256 parts"},
		{"shop/p", "{" + onPods + anyRule + ", variables: [{name: v0, expression: '1'}, " + strings.Join(chained, ", ") + "]}", "a type of more than 16 parts"},
		{"shop/p", loops(8), "at most 5 [*]"},
		{"p", loops(30), "at most 8 [*]"},
		{"shop/p", requiring("size([" + repeat(5000, "[]", ",") + "]) > 0"), "holds too much CEL"},
		{"shop/p", "{" + podRule("require: size(params.a) > size(object.spec)") + ", params: {values: {a: [" + repeat(20000, "[]", ",") + "]}}}", "compiles to too much CEL"},
		{"shop/p", "{" + onPods + "rules: [" + repeat(201, "{name: r#, require: 'true'}", ", ") + "]}", "at most 200 each"},
		{"shop/p", "{" + podRule("require: 'true', message: "+strings.Repeat("a", 200_000)) + "}", "at most 128 KiB"},
		{"shop/p", "{" + onPods + "rules: [" + repeat(150, "{name: r#, field: metadata.name, pattern: '"+strings.Repeat("(a{30}){30}", 40)+"#'}", ", ") + "]}", "compiles to too much CEL"},

		{"shop/p", standards(1), ""},
		{"shop/p", loops(2), ""},
		{"shop/p", "{" + onPods + "rules: [" + repeat(100, "{name: r#, field: 'containers[*].env[*].name', pattern: 'A#'}", ", ") + "]}", ""},
		{"shop/p", requiring(repeat(70, "object.spec.containers[#].name == 'a'", " || ")), ""},
	} {
		_, got := compile.Compile([]compile.Bylaw{bylaw(t, c.key, c.spec)}, compile.Options{Catalog: schema.BuiltIn(), Offline: true})
		if got.Has(diag.Error) != (c.want != "") || c.want != "" && !strings.Contains(got[0].Message, c.want) {
			t.Errorf("%.150s\ngot  %.300q\nwant %q", c.spec, got, c.want)
		}
	}

	stored := bylaw(t, "shop/p", loops(3))
	stored.Lenient = true
	if output, got := compile.Compile([]compile.Bylaw{stored}, compile.Options{Catalog: schema.BuiltIn(), Offline: true}); len(output.Policies) == 0 || len(got) == 0 {
		t.Errorf("a stored Bylaw past a bound gave %d policies and %v, want policies and a warning", len(output.Policies), got)
	}
}

// texts holds values for the string fields of a spec by their names: some sound, some not, and some extreme.
var texts = map[string][]string{
	"Action": {"Enforce", "Warn", "Audit"}, "OnError": {"Deny", "Allow"}, "Existing": {"Allow", "AllowRule", "Deny"},
	"FinalizerRemoval": {"Allow"}, "PodControllers": {"Auto", "None", "Discover"}, "Lint": {"Warn"}, "Level": {"baseline", "restricted"},
	"Operations": {"CREATE", "UPDATE", "DELETE", "CONNECT", "*"},
	"Kinds":      {"Pod", "Deployment", "ConfigMap", "example.com/Widget", "Service"}, "Kind": {"Job", "example.com/Widget"},
	"Resources": {"pods/exec", "deployments/scale", "pods"}, "Control": {"Capabilities", "Seccomp"},
	"Field": {"metadata.labels[*]", "containers[*]", "containers[*].env[*].value", "spec", "spec.a[*].b[*][0]", "metadata.name", `metadata.labels["a"]`},
}

var (
	expressions = []string{
		"true", "self == oldSelf", "has(object.spec)", "size(self) > 0", "params.a == 1", "variables.a", "[self].all(x, x == self)", "object == oldObject",
		"request.name.matches('(')", "int('a') > 0", "self.?a.orValue(1) == 1", "namespaceObject.metadata.name == 'a'", "now > now", "size(lookups.a) > 0",
	}
	oddTexts = []string{"", "a", "b", "*", "a*", "${", "${self}", "${variables.a} $${", "[*]", "a.b/c", "\n", "\"'\\", "(", "-1", "é", strings.Repeat("a", 300)}
	oddJSON  = []string{`1`, `-1e308`, `"1Gi"`, `"a"`, `null`, `true`, `[]`, `{}`, `{"a": [1, "b", null]}`, `"${self}"`}
)

// fill sets a value of any API type at random. Most fields stay empty, so that many specs get past the parser.
func (g generator) fill(v reflect.Value, name string) {
	switch value := v.Addr().Interface().(type) {
	case *apiextensionsv1.JSON:
		value.Raw = []byte(g.pick(oddJSON...))
		return
	case *runtime.RawExtension:
		value.Raw = []byte(`{"a": ` + g.pick(oddJSON...) + `}`)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		g.fill(v.Elem(), name)
	case reflect.Slice:
		n := g.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			g.fill(v.Index(i), name)
		}
	case reflect.Struct:
		g.fillFields(v)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{g.pick(oddTexts...): g.pick(oddTexts...)}).Convert(v.Type()))
	case reflect.String:
		v.SetString(g.text(name))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int32, reflect.Int64:
		v.SetInt([]int64{-1, 0, 1, math.MaxInt32}[g.IntN(4)])
	}
}

func (g generator) fillFields(v reflect.Value) {
	for i := range v.NumField() {
		field := v.Type().Field(i)
		if field.IsExported() && (field.Anonymous || slices.Contains([]string{"Name", "Action", "Level", "Expression"}, field.Name) || g.IntN(v.NumField()+8) == 0) {
			g.fill(v.Field(i), field.Name)
		}
	}
}

func (g generator) text(name string) string {
	switch {
	case g.IntN(12) == 0:
	case name == "Name":
		return g.pick("a", "b", "c", "d", "e")
	case slices.Contains([]string{"Expression", "When", "Require"}, name):
		return g.pick(expressions...)
	case texts[name] != nil:
		return g.pick(texts[name]...)
	}
	return g.pick(oddTexts...)
}

// The API server would refuse some of these for the CRD, but `check` reads them all.
func TestNoBylawBreaksTheCompiler(t *testing.T) {
	seeds, accepted := uint64(600), 0
	if testcluster.Full() {
		seeds = 20_000
	}
	cache := &compile.Cache{}
	for seed := range seeds {
		g := generator{rand.New(rand.NewPCG(seed, 2))}
		b := compile.Bylaw{Name: "p", Namespace: g.pick("", "shop", "shop")}
		g.fill(reflect.ValueOf(&b.Spec).Elem(), "")
		rule := v1alpha1.Rule{Field: g.text("Field"), Require: g.rarely(2, expressions...), Required: g.IntN(2) == 0}
		g.fill(reflect.ValueOf(&rule).Elem(), "")
		b.Spec.Rules, b.Spec.Lint = append(b.Spec.Rules, rule), v1alpha1.Lint(g.pick("", "Warn"))
		if b.Spec.Match.Resources == nil {
			b.Spec.Match.Kinds = append(b.Spec.Match.Kinds, g.text("Kinds"))
		}
		output, diagnostics := compile.Compile([]compile.Bylaw{b}, compile.Options{Catalog: schema.BuiltIn(), Now: now, Cache: cache})
		spec, _ := json.Marshal(b.Spec)
		for _, d := range diagnostics {
			if d.ID == "internal-error" || strings.Contains(d.Message, "the compiler failed") {
				t.Errorf("seed %d: %s\n%s", seed, d, spec)
			}
		}
		if size := len(output.String()); size > cost.TenantWork {
			t.Errorf("seed %d: the output has %d bytes\n%s", seed, size, spec)
		}
		if !diagnostics.Has(diag.Error) {
			accepted++
		}
	}
	if accepted < int(seeds)/20 {
		t.Errorf("only %d of %d bylaws were accepted, too few to try the later stages", accepted, seeds)
	}
}

func TestFusedRulesAdmitTheLargestConfigMap(t *testing.T) {
	var bylaws []compile.Bylaw
	for i := range 20 {
		bylaws = append(bylaws, bylaw(t, fmt.Sprint("p", i), fmt.Sprintf(
			`{match: {kinds: [ConfigMap]}, rules: [{name: r, field: "data[*]", require: "!self.matches('(password|secret|token)-%d-[A-Z]+')"}]}`, i)))
	}
	configMap := `{"kind": "ConfigMap", "data": {"a": "` + strings.Repeat("a", 1<<20-10) + `"}}`
	oracle, err := evaltest.New(mustCompile(t, compile.Options{}, bylaws...), eval.Context{Catalog: schema.BuiltIn()})
	must(t, err)
	if answer := oracle.Judge(write{New: &runtime.RawExtension{Raw: []byte(configMap)}}.request(t)); answer.Verdict != eval.Allow {
		t.Errorf("got %.300q", answer.Refusals)
	}
}

func TestATenantGetsNoFastPathThatIsSlowToLoad(t *testing.T) {
	for terms, want := range map[int]bool{2: true, 60: false} {
		spec := fmt.Sprintf("{%s podControllers: None, variables: [{name: v, expression: %q}], rules: [%s]}", onPods,
			repeat(terms, "size(object.kind) == #", " || "), repeat(20, "{name: r#, require: 'size(object.kind) > # || variables.v'}", ", "))
		if got := hasFastPath(mustCompile(t, compile.Options{}, bylaw(t, "shop/p", spec))[0]); got != want {
			t.Errorf("with a variable of %d terms, the policy has a fast path: %t", terms, got)
		}
	}
}

func TestOneBylawsRulesOnListsStayTogether(t *testing.T) {
	spec := "{match: {kinds: [Service]}, rules: [" + repeat(12, "{name: r#, field: 'spec.ports[*].port', minimum: #}", ", ") + "]}"
	policies := mustCompile(t, compile.Options{Offline: true}, bylaw(t, "a", spec), bylaw(t, "b", spec))
	if len(policies) != 2 || len(policies[0].Sources) != 12 {
		t.Errorf("got %q, want a policy for each bylaw", outline(policies))
	}
}

func TestManyExcludedNamespacesFitKubectlApply(t *testing.T) {
	for _, name := range []string{"team-#", strings.Repeat("a", 58) + "-#"} {
		policies := mustCompile(t, compile.Options{}, bylaw(t, "p", "{podControllers: None, exclude: [{namespaces: ["+repeat(3000, name, ", ")+", legacy]}], "+
			podRule("field: spec.hostname, required: true")+"}"))
		for _, p := range policies {
			if data, _ := json.Marshal(p.VAP); len(data) > 256<<10 {
				t.Errorf("%s: the policy has %d bytes", name, len(data))
			}
		}
		judge := eval.New(policies, eval.Context{Catalog: schema.BuiltIn()})
		for namespace, want := range map[string]eval.Verdict{"legacy": eval.Allow, "shop": eval.Deny} {
			if got := judge.Judge(write{Namespace: namespace, New: &runtime.RawExtension{Raw: []byte("{}")}}.request(t)).Verdict; got != want {
				t.Errorf("%s: in %s got %s, want %s", name, namespace, got, want)
			}
		}
	}
}

func TestAnErrorOnTheServerNamesItsRule(t *testing.T) {
	others := repeat(10, "{name: r#, field: 'containers[*].image', require: \"self != 'i#'\"}", ", ")
	for _, require := range []string{
		"object.spec.hostname != 'a'",
		"!(object.metadata.labels['a.b/c'] == 'a') && true",
		"object.spec.containers.all(c, !has(c.securityContext) ? c.env[0].name == 'a' : true)",
		"size(object.spec.containers.filter(c, c.name != '' && c.securityContext.privileged)) == 0",
		"!['a'].exists(key, object.spec.?nodeSelector.orValue({})[key] == 'b')",
		"object.spec.containers[3].image != 'a'",
		"int(object.metadata.name) > 1",
		"quantity(object.metadata.name).isInteger()",
	} {
		policies := mustCompile(t, compile.Options{}, bylaw(t, "my-bylaw",
			fmt.Sprintf("{%s podControllers: None, rules: [%s, {name: my-rule, require: %q}]}", onPods, others, require)))
		oracle, err := evaltest.New(policies, eval.Context{Catalog: schema.BuiltIn()})
		must(t, err)
		refusals := strings.Join(oracle.Judge(creation(t, pod("p", containers(1, "image")...))).Refusals, "\n")
		if !hasFastPath(policies[0]) || !strings.Contains(refusals, "my-bylaw/my-rule") || len(refusals) > 500 {
			t.Errorf("%s: with a fast path: %t, got %.600q", require, hasFastPath(policies[0]), refusals)
		}
	}
}
