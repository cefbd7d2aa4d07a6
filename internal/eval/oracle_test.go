package eval_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const widgets = `{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true}, {name: v2, served: true}]}}`

// generator writes policies and requests from a few parts each, so that they often meet.
type generator struct {
	*rand.Rand
	t       *testing.T
	catalog *schema.Catalog
}

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

// some returns a YAML list of at most the given length.
func (g generator) some(least, most int, item func(i int) string) string {
	items := make([]string, least+g.IntN(most-least+1))
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (g generator) test(params, variables bool) string {
	tests := []string{
		"true", "true", "false", "object.metadata.name == 'a'", "object.metadata.labels.tier == 'x'", "object == null || oldObject == null",
		"object.apiVersion.endsWith('v1')", "request.operation != 'DELETE'", "request.namespace == 'shop'", "request.name == 'b'",
		"request.kind.version == request.requestKind.version", "request.resource.version == 'v1'", "has(request.subResource)",
		"request.userInfo.username == 'ann'", "'system:authenticated' in request.userInfo.groups", "request.dryRun",
		"namespaceObject == null", "namespaceObject.metadata.labels.tier == 'x'", "has(namespaceObject.metadata.annotations)",
	}
	if params {
		tests = append(tests, "params == null", "params.data.limit == '1'", "params.metadata.name == 'a'", "params.kind == 'ConfigMap'")
	}
	if variables {
		tests = append(tests, "variables.first", "variables.second", "has(variables.first)", "variables.?second.orValue(true)")
	}
	if g.IntN(3) == 0 {
		return "(" + g.one(tests...) + ")" + g.one(" || ", " && ") + "(" + g.one(tests...) + ")"
	}
	return g.one(tests...)
}

func (g generator) resources(leastRules int) string {
	rule := func(int) string {
		return fmt.Sprintf(`{%s, operations: %s, resourceNames: %s, scope: "%s"}`, g.one(
			`apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]`, `apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"]`,
			`apiGroups: ["*"], apiVersions: [v1], resources: ["*"]`, `apiGroups: [""], apiVersions: [v1], resources: [pods, namespaces]`,
			`apiGroups: [""], apiVersions: [v1], resources: [pods/status]`, `apiGroups: [example.com], apiVersions: [v2], resources: [widgets]`),
			g.one(`["*"]`, `["*"]`, "[CREATE, UPDATE]", "[DELETE]"), g.one("[]", "[]", "[]", "[a]"), g.one("*", "*", "*", "Cluster", "Namespaced"))
	}
	selector := func() string {
		return g.one("null", "null", "null", "{}", "{}", "{matchLabels: {tier: x}}", "{matchExpressions: [{key: tier, operator: DoesNotExist}]}")
	}
	return fmt.Sprintf("{resourceRules: %s, excludeResourceRules: %s, matchPolicy: %s, namespaceSelector: %s, objectSelector: %s}",
		g.some(leastRules, 3, rule), g.some(0, g.IntN(2)*g.IntN(2), rule), g.one("null", "Equivalent", "Exact"), selector(), selector())
}

func (g generator) policy() compile.Policy {
	paramKind := g.one("null", "null", "{apiVersion: v1, kind: ConfigMap}", "{apiVersion: v1, kind: ConfigMap}", "{apiVersion: v1, kind: Node}")
	params := paramKind != "null"
	spec := fmt.Sprintf(`failurePolicy: %s, paramKind: %s, matchConstraints: %s, matchConditions: %s, validations: %s, auditAnnotations: %s,
		variables: [{name: first, expression: %q}, {name: second, expression: "!variables.first"}]`,
		g.one("null", "Fail", "Ignore"), paramKind, g.resources(1),
		g.some(0, g.IntN(3), func(i int) string { return fmt.Sprintf("{name: c%d, expression: %q}", i, g.test(params, false)) }),
		g.some(1, 3, func(int) string {
			return fmt.Sprintf("{expression: %q, message: %q, messageExpression: %q}", g.test(params, true), g.one("", " fixed "),
				g.one("", "' of ' + request.operation", "string(object.metadata.labels.tier)", `'two\nlines'`, "' '", "string(variables.first)"))
		}),
		g.one("[]", "[]", "[]", `[{key: k, valueExpression: "string(`+g.one("object.metadata.labels.tier", mayGetPods)+`)"}]`), g.test(params, false))
	binding := func() string {
		return fmt.Sprintf("validationActions: %s, matchResources: %s, paramRef: %s", g.one("[Deny]", "[Warn]", "[Warn]", "[Audit]", "[Deny, Audit]"),
			g.one("null", "null", g.resources(0)), g.one("null", fmt.Sprintf("{%s, namespace: %q, parameterNotFoundAction: %s}",
				g.one("name: a", "name: b", "name: missing", "selector: {}", "selector: {matchLabels: {tier: x}}"), g.one("", "shop"), g.one("Allow", "Deny"))))
	}
	policy := native(g.t, spec, binding())
	if g.IntN(3) == 0 {
		policy.Bindings = append(policy.Bindings, native(g.t, spec, binding()).Bindings...)
	}
	return policy
}

func (g generator) request() eval.Request {
	kind := g.one("apiVersion: v1, kind: Pod", "apiVersion: v1, kind: Namespace", "apiVersion: v1, kind: Node",
		"apiVersion: example.com/v1, kind: Widget", "apiVersion: example.com/v2, kind: Widget")
	name, namespace := g.one("a", "b"), g.one("shop", "other")
	var request eval.Request
	version := func() *unstructured.Unstructured {
		o := object(g.t, fmt.Sprintf("{%s, metadata: {name: %s%s}}", kind, name, g.one("", ", labels: {tier: x}", ", labels: {tier: z}")))
		if request.Kind, _ = g.catalog.Lookup(o.GroupVersionKind()); request.Kind.Namespaced {
			o.SetNamespace(namespace)
		}
		return o
	}
	switch g.IntN(4) {
	case 0:
		request.OldObject = version()
	case 1:
		request.Object, request.OldObject, request.SubResource = version(), version(), g.one("", "status")
	default:
		request.Object = version()
	}
	if request.Kind.Namespaced && g.IntN(2) == 0 {
		request.Namespace = eval.BareNamespace(namespace)
		request.Namespace.Labels["tier"] = g.one("x", "z")
	}
	if g.IntN(2) == 0 {
		request.User = &authenticationv1.UserInfo{Username: "ann", Groups: []string{"admins"}}
	}
	return request
}

// agree compares the verdict, and each message that the API server would give for a broken rule.
func agree(result eval.Result, answer evaltest.Answer) error {
	if got := evaltest.Audible(result); got != answer.Verdict {
		return fmt.Errorf("the verdict is %s, and the server's is %s", got, answer.Verdict)
	}
	if slices.ContainsFunc(result.Findings, func(f eval.Finding) bool { return f.Result != eval.Fail }) {
		return nil
	}
	heard := slices.Concat(answer.Refusals, answer.Warnings, answer.Audited)
	for _, message := range heard {
		if !slices.ContainsFunc(result.Findings, func(f eval.Finding) bool { return strings.HasSuffix(message, f.Message) }) {
			return fmt.Errorf("no finding says %q", message)
		}
	}
	for _, f := range result.Findings {
		// Of refusals the server gives only the first.
		if f.Verdict() == eval.Warn && !slices.ContainsFunc(heard, func(message string) bool { return strings.HasSuffix(message, f.Message) }) {
			return fmt.Errorf("the server does not say %q", f.Message)
		}
	}
	return nil
}

func TestGeneratedPoliciesAgreeWithTheServersOwnCode(t *testing.T) {
	catalog := schema.BuiltIn().WithCRDs(decode[*apiextensionsv1.CustomResourceDefinition](t, widgets))
	context := eval.Context{Catalog: catalog, Params: []*unstructured.Unstructured{
		object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, labels: {tier: x}}, data: {limit: "1"}}`),
		object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: shop}}`),
		object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}, data: {limit: "2"}}`),
		object(t, `{apiVersion: v1, kind: Node, metadata: {name: a}}`),
	}}
	seen := map[eval.Verdict]int{}
	for seed := range uint64(200) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), t, catalog}
		policies := []compile.Policy{g.policy()}
		oracle, err := evaltest.New(policies, context)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		evaluator := eval.New(policies, context)
		for range 30 {
			request := g.request()
			result, answer := evaluator.Judge(request), oracle.Judge(request)
			if err := agree(result, answer); err != nil {
				t.Fatalf("seed %d: %v\npolicy: %v\nbindings: %v\nrequest: %+v\nfindings: %q\nserver: %+v",
					seed, err, policies[0].VAP.Spec.String(), policies[0].Bindings, request, summary(result), answer)
			}
			seen[answer.Verdict]++
		}
	}
	if min(seen[eval.Allow], seen[eval.Warn], seen[eval.Deny]) < 200 {
		t.Errorf("some verdict is too rare to have been tested: %v", seen)
	}
}

func TestCostLimitsAreTheServers(t *testing.T) {
	// Searching a text costs the product of the lengths in tens, which is much cost for little time.
	const search = "object.data.text.contains(object.data.part)"
	many := func(n int, item string) string { return "[" + strings.Repeat(item+", ", n) + "]" }
	conditions := func(n int) string {
		return `validations: [{expression: "true"}], matchConditions: ` + many(n, `{name: c, expression: "`+search+`"}`)
	}
	for name, test := range map[string]struct {
		spec string
		want eval.Verdict
	}{
		"one expression within its limit":     {`validations: [{expression: "` + search + `"}]`, eval.Allow},
		"one expression over its limit":       {`validations: [{expression: "` + search + ` && ` + search + `"}]`, eval.Deny},
		"validations within the budget":       {`validations: ` + many(11, `{expression: "`+search+`"}`), eval.Allow},
		"validations over the budget":         {`validations: ` + many(12, `{expression: "`+search+`"}`), eval.Deny},
		"which under Ignore hides violations": {`failurePolicy: Ignore, validations: ` + many(12, `{expression: "!`+search+`"}`), eval.Allow},
		"a variable is paid for once":         {`variables: [{name: v, expression: "` + search + `"}], validations: ` + many(12, `{expression: variables.v}`), eval.Allow},
		"messages share the budget":           {`validations: ` + many(6, `{expression: "`+search+`", messageExpression: "string(`+search+`)"}`), eval.Deny},
		"conditions within their budget":      {conditions(2), eval.Allow},
		"conditions over their budget":        {conditions(3), eval.Deny},
	} {
		t.Run(name, func(t *testing.T) {
			request := create(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {text: %s, part: %s}}`,
				strings.Repeat("a", 90_000), strings.Repeat("a", 1000)))
			policy := native(t, test.spec, "")
			oracle, err := evaltest.New([]compile.Policy{policy}, eval.Context{Catalog: schema.BuiltIn()})
			if err != nil {
				t.Fatal(err)
			}
			asBylaw := policy
			asBylaw.Sources = make([]admission.Source, len(policy.VAP.Spec.Validations))
			got := []eval.Verdict{oracle.Judge(request).Verdict, judge(request, policy).Verdict, judge(request, asBylaw).Verdict}
			if want := slices.Repeat([]eval.Verdict{test.want}, 3); !slices.Equal(got, want) {
				t.Errorf("the server, a native policy and a bylaw give %v, want %s", got, test.want)
			}
		})
	}
}
