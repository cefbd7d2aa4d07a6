package compile_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// grammar gives the forms of a test (B), a text (S), a list of texts (L) and a list of containers (C),
// much as templates write them. The first form of each holds no other.
var grammar = map[string][]string{
	"B": {
		`has(variables.given.on)`, `<B> && <B>`, `<B> || <B>`, `!<B>`, `<B> ? <B> : <B>`, `params.on`, `params.?on.orValue(false)`, `variables.b`,
		`<S> in <L>`, `<S> in variables.l`, `<S> == <S>`, `size(<L>) == 0`, `<L>.exists(x, <S>.startsWith(x))`, `<L>.all(x, x != <S> && <B>)`,
		`<C>.all(c, c.image in <L> || <B>)`, `<C>.exists(c, c.env[0].value == <S>)`, `size(<C>) > 1`, `int(<S>) > 1`, `<S>.matches(<S>)`,
		`has(request.operation)`, `has(variables.it.spec.hostname)`, `variables.given == null`, `[<S>, "a"][0] == "a"`,
		`variables.m.exists(entry, entry.key == <S>)`,
	},
	"S": {
		`"good"`, `params.text`, `variables.given.text`, `variables.s`, `variables.it.spec.hostname`, `<B> ? <S> : <S>`, `<S> + <S>`,
		`<L>[0]`, `string(<S>)`, `<L>.join()`, `params.?text.orValue("2")`,
	},
	"L": {
		`["good", "fine"]`, `params.list`, `has(params.list) ? params.list : []`, `variables.l`, `<L> + <L>`, `<L>.filter(x, <B>)`, `[]`,
		`!has(variables.given.list) ? [] : variables.given.list.map(x, string(x).replace("*", ""))`, `<C>.map(c, c.image)`, `<B> ? <L> : <L>`,
		`(variables.c + variables.c).filter(c, c.image in <L> || <L>.exists(x, string(c.name).startsWith(x))).map(c, c.image)`,
	},
	"C": {
		`object.spec.containers`, `<C> + <C>`, `variables.c`, `variables.c + object.spec.?ephemeralContainers.orValue([])`,
		`has(object.spec.initContainers) ? object.spec.initContainers : []`, `object.spec.initContainers`,
		`!has(variables.it.spec.containers) ? [] : variables.it.spec.containers`, `has(object.spec.hostname) ? object.spec.containers : []`,
	},
}

// fastPathRules is enough rules for a fast path.
const fastPathRules = 10

var placeholder = regexp.MustCompile(`<[A-Z]>`)

// derive returns an expression of a sort. It reads no variable that is yet to be declared.
func (g generator) derive(sort string, depth int, undeclared ...string) string {
	form := g.pick(grammar[sort]...)
	isBarred := func(name string) bool { return strings.Contains(form, "variables."+name) }
	if depth == 0 && placeholder.MatchString(form) || slices.ContainsFunc(undeclared, isBarred) {
		form = grammar[sort][0]
	}
	return placeholder.ReplaceAllStringFunc(form, func(inner string) string {
		return "(" + g.derive(inner[1:2], depth-1, undeclared...) + ")"
	})
}

func (g generator) template() v1alpha1.BylawSpec {
	values := "{" + g.rarely(2, `"on": true, `, `"on": false, `, `"on": "yes", `) +
		g.rarely(2, `"text": "good", `, `"text": "7", `, `"text": "(", `) +
		g.pick(`"list": []`, `"list": ["go*", "bad"]`, `"list": ["`+strings.Repeat("long", 40)+`", "good"]`, `"other": 1`) + "}"
	spec := v1alpha1.BylawSpec{
		Action: v1alpha1.Enforce, Lint: v1alpha1.LintWarn, PodControllers: v1alpha1.PodControllersNone,
		Params: &v1alpha1.Params{Values: &runtime.RawExtension{Raw: []byte(values)}},
		Variables: []v1alpha1.Variable{
			{Name: "it", Expression: "object"}, {Name: "given", Expression: "params"},
			{Name: "c", Expression: g.derive("C", 2, "c")}, {Name: "l", Expression: g.derive("L", 1, "l", "m", "s", "b")},
			{Name: "m", Expression: "(" + g.derive("L", 1, "m", "s", "b") + `).map(x, {"key": x})`},
			{Name: "s", Expression: g.derive("S", 1, "s", "b")}, {Name: "b", Expression: g.derive("B", 1, "b")},
		},
	}
	spec.Match.Kinds = []string{"Pod"}
	for i := range fastPathRules {
		spec.Rules = append(spec.Rules, v1alpha1.Rule{Name: fmt.Sprint("validation-", i+1), Require: g.derive("B", 1+i%3)})
	}
	return spec
}

// asWritten returns a policy that does at run time all that the bylaw says.
func asWritten(t *testing.T, spec v1alpha1.BylawSpec, like compile.Policy) compile.Policy {
	var values any
	must(t, json.Unmarshal(spec.Params.Values.Raw, &values))
	vap, asIs := like.VAP.DeepCopy(), strings.NewReplacer("params", "variables.values")
	vap.Spec.MatchConditions, vap.Spec.Validations = nil, nil
	vap.Spec.Variables = []admissionv1.Variable{{Name: "values", Expression: expr.Print(expr.Dyn(expr.Literal(values)))}}
	for _, v := range spec.Variables {
		vap.Spec.Variables = append(vap.Spec.Variables, admissionv1.Variable{Name: v.Name, Expression: asIs.Replace(v.Expression)})
	}
	for _, r := range spec.Rules {
		vap.Spec.Validations = append(vap.Spec.Validations, admissionv1.Validation{Expression: "bool(" + asIs.Replace(r.Require) + ")"})
	}
	return compile.Policy{VAP: vap, Bindings: like.Bindings}
}

func outcomes(result eval.Result) (all []string) {
	for _, f := range result.Findings {
		all = append(all, f.Rule+" "+string(f.Result))
	}
	return all
}

func TestPartialEvaluationChangesNoOutcome(t *testing.T) {
	seeds, compared := uint64(25), 0
	if testcluster.Full() {
		seeds = 400
	}
	context := eval.Context{Catalog: schema.BuiltIn()}
	for seed := range seeds {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		spec := g.template()
		b := compile.Bylaw{Name: "p", Spec: spec}
		output, faults := compile.Compile([]compile.Bylaw{b}, compile.Options{Catalog: context.Catalog})
		if slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.ID == "invalid-cel" }) {
			continue
		} else if faults.Has(diag.Error) {
			t.Fatalf("seed %d: %v\n%s\n%+v\n%+v", seed, faults, spec.Params.Values.Raw, spec.Variables, spec.Rules)
		}
		written := []compile.Policy{asWritten(t, spec, output.Policies[0])}
		reference, evaluated := eval.New(written, context), eval.New(mustCompile(t, compile.Options{Offline: true}, b), context)
		if len(reference.Validate()) > 0 {
			continue // It converts a constant that does not convert, which only a bylaw may.
		}
		server, err := evaltest.New(output.Policies, context)
		must(t, err)
		for range 4 {
			request := write{New: g.pod(t)}.request(t)
			want, got := reference.Judge(request), evaluated.Judge(request)
			if !slices.Equal(outcomes(want), outcomes(got)) || server.Judge(request).Verdict != want.Verdict {
				t.Fatalf("seed %d: got %q, want %q\n%s\n%+v\n%+v", seed, got.Findings, want.Findings, spec.Params.Values.Raw, spec.Variables, spec.Rules)
			}
		}
		compared++
	}
	if compared < int(seeds)/2 {
		t.Errorf("only %d of %d bylaws could be compared", compared, seeds)
	}
}

func TestAFastPathComputesOnceOnlyWhatCannotFail(t *testing.T) {
	const all = `(object.spec.containers + object.spec.?initContainers.orValue([]))`
	for definition, want := range map[string]int{
		all + `.filter(c, c.name == "marked" || ["a/"].exists(p, string(c.image).startsWith(p))).map(c, c.image)`: 1,
		all + `.filter(c, c.workingDir == "marked").map(c, c.image)`:                                              fastPathRules,
		all + `.filter(c, c.name == "marked").map(c, c.env[0].name)`:                                              2 * fastPathRules, // Once more to ask for the item.
		`object.spec.initContainers.filter(c, c.name == "marked").map(c, c.image)`:                                fastPathRules,
	} {
		var rules []string
		for i := range fastPathRules {
			rules = append(rules, fmt.Sprintf(`{name: r%d, field: "containers[*].image", require: "self != 'i%d' || self in variables.exempt"}`, i, i))
		}
		spec := fmt.Sprintf(`{match: {kinds: [Pod]}, variables: [{name: exempt, expression: %q}], rules: [%s]}`, definition, strings.Join(rules, ", "))
		conditions := mustCompile(t, compile.Options{}, bylaw(t, "p", spec))[0].VAP.Spec.MatchConditions
		if got := strings.Count(conditions[len(conditions)-1].Expression, "marked"); got != want {
			t.Errorf("%s stands %d times in the fast path, want %d", definition, got, want)
		}
	}
}

func TestAFastPathTakesAContainerWithoutAnImage(t *testing.T) {
	var rules []string
	for i := range fastPathRules {
		rules = append(rules, fmt.Sprintf(`{name: r%d, require: "object.kind != 'k%d' || 'a' in variables.images"}`, i, i))
	}
	policies := mustCompile(t, compile.Options{}, bylaw(t, "p", `{match: {kinds: [Pod]}, rules: [`+strings.Join(rules, ", ")+`],
		variables: [{name: images, expression: "(object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image)"}]}`))
	server, err := evaltest.New(policies, eval.Context{Catalog: schema.BuiltIn()})
	must(t, err)
	if answer := server.Judge(creation(t, pod("p", containers(1, "")...))); !hasFastPath(policies[0]) || answer.Verdict != eval.Allow {
		t.Errorf("with a fast path: %t, refusals: %.200q", hasFastPath(policies[0]), answer.Refusals)
	}
}

func TestWhatParametersDecideIsNotLeftToTheServer(t *testing.T) {
	const variables = `[{name: it, expression: object}, {name: given, expression: params},
		{name: prefixes, expression: "!has(variables.given.images) ? [] : variables.given.images.map(i, string(i).replace('*', ''))"},
		{name: inits, expression: "has(variables.it.spec.initContainers) ? variables.it.spec.initContainers : []"}]`
	for _, test := range []struct{ values, require, want string }{
		{`{images: ["a/*"]}`, `variables.prefixes.exists(p, variables.it.kind.startsWith(p))`, `["a/"].exists(p, object.kind.startsWith(p))`},
		{`{}`, `variables.prefixes.exists(p, object.kind == p) || has(object.spec.hostname)`, `has(object.spec.hostname)`},
		{`{strict: false}`, `params.strict ? has(object.spec.os) : has(object.spec.hostname)`, `has(object.spec.hostname)`},
		{`{}`, `size(object.spec.containers + variables.inits + object.spec.?ephemeralContainers.orValue([])) < 3`, `size(variables.containers) < 3`},
		{`{}`, `object.spec.hostNetwork && has(request.operation)`, `object.spec.hostNetwork && true`},
		{`{most: none}`, `has(object.spec.os) || size(object.kind) < int(params.most)`, `has(object.spec.os) || size(object.kind) < int([dyn("none")][0])`},
	} {
		spec := fmt.Sprintf(`{match: {kinds: [Pod]}, podControllers: None, existing: Deny, params: {values: %s}, variables: %s, rules: [{name: r, require: %q}]}`,
			test.values, variables, test.require)
		compiled := mustCompile(t, compile.Options{}, bylaw(t, "p", spec))[0].VAP.Spec
		if compiled.Validations[0].Expression != test.want+" // p/r" && !slices.Contains(compiled.Variables, admissionv1.Variable{Name: "p_r", Expression: test.want}) {
			t.Errorf("%s with %s: want %s in %+v or %+v", test.require, test.values, test.want, compiled.Validations, compiled.Variables)
		}
	}
}
