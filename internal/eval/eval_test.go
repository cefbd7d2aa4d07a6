package eval_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

func decode[T any](t testing.TB, text string) T {
	t.Helper()
	var value T
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = utiljson.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func object(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	return &unstructured.Unstructured{Object: decode[map[string]any](t, text)}
}

// create returns the request that creates an object of a built-in kind.
func create(t testing.TB, text string) eval.Request {
	t.Helper()
	o := object(t, text)
	kind, known := schema.BuiltIn().Lookup(o.GroupVersionKind())
	if !known {
		t.Fatalf("%s is not built in", o.GroupVersionKind())
	}
	return eval.Request{Kind: kind, Object: o}
}

// native returns the policy p from the fields of its spec and of its binding's. By default it denies, and matches everything.
func native(t testing.TB, spec, binding string) compile.Policy {
	t.Helper()
	vap := decode[*admissionv1.ValidatingAdmissionPolicy](t, "{metadata: {name: p}, spec: {"+spec+"}}")
	if vap.Spec.MatchConstraints == nil {
		vap.Spec.MatchConstraints = decode[*admissionv1.MatchResources](t,
			`resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["*"]}]`)
	}
	bound := decode[*admissionv1.ValidatingAdmissionPolicyBinding](t, "{metadata: {name: b}, spec: {policyName: p, "+binding+"}}")
	if bound.Spec.ValidationActions == nil {
		bound.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Deny}
	}
	return compile.Policy{VAP: vap, Bindings: []*admissionv1.ValidatingAdmissionPolicyBinding{bound}}
}

func judge(request eval.Request, policies ...compile.Policy) eval.Result {
	return eval.New(policies, eval.Context{Catalog: schema.BuiltIn()}).Judge(request)
}

func summary(result eval.Result) []string {
	lines := []string{string(result.Verdict)}
	for _, f := range result.Findings {
		lines = append(lines, fmt.Sprintf("%s %s %s", f.Action, f.Result, f))
	}
	return lines
}

const (
	pod        = `{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{image: a}, {image: b}]}}`
	mayGetPods = `authorizer.group('').resource('pods').check('get').allowed()`
)

func TestWhatOnlyAClusterKnowsIsUnknown(t *testing.T) {
	const unknown = "Enforce unknown p/validation-1: the rule asks the authorizer, which only an API server has"
	for name, test := range map[string]struct {
		spec string
		want []string
	}{
		"a rule that asks the authorizer": {`validations: [{expression: "` + mayGetPods + `"}]`, []string{"unknown", unknown}},
		"the authorizer of the request":   {`validations: [{expression: "authorizer.requestResource.check('get').allowed()"}]`, []string{"unknown", unknown}},
		"through a variable and a loop": {
			`variables: [{name: may, expression: "` + mayGetPods + `"}], validations: [{expression: "[1].all(n, variables.may ? true : n > 1)"}]`,
			[]string{"unknown", unknown},
		},
		"but not where the answer makes no difference": {
			`validations: [{expression: "` + mayGetPods + ` || object.kind == 'Pod'"}, {expression: "` + mayGetPods + ` && false", message: broken}]`,
			[]string{"deny", "Enforce fail p/validation-2: broken"},
		},
		"a broken rule behind such a condition": {
			`matchConditions: [{name: c, expression: "` + mayGetPods + `"}], validations: [{expression: "false"}]`, []string{"unknown", unknown},
		},
		"but not a rule that holds": {
			`matchConditions: [{name: c, expression: "` + mayGetPods + `"}], validations: [{expression: "true"}]`, []string{"allow"},
		},
		"and not beside a false condition": {
			`matchConditions: [{name: c, expression: "` + mayGetPods + `"}, {name: d, expression: "false"}], validations: [{expression: "false"}]`,
			[]string{"allow"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, summary(judge(create(t, pod), native(t, test.spec, "")))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnotherVersionOfABuiltInKindIsUnknown(t *testing.T) {
	request := create(t, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop}}`)
	const rules = `resourceRules: [{apiGroups: [autoscaling], apiVersions: [v1], resources: [horizontalpodautoscalers], operations: [CREATE]}]`
	for _, test := range []struct {
		matchPolicy, expression string
		want                    eval.Verdict
	}{
		{"Equivalent", "has(object.spec)", eval.Unknown},
		{"Equivalent", "request.kind.version == request.requestKind.version", eval.Deny},
		{"Exact", "false", eval.Allow},
	} {
		spec := fmt.Sprintf(`matchConstraints: {matchPolicy: %s, %s}, validations: [{expression: %q}]`, test.matchPolicy, rules, test.expression)
		if got := judge(request, native(t, spec, "")); got.Verdict != test.want {
			t.Errorf("%s, %s: got %v, want %s", test.matchPolicy, test.expression, summary(got), test.want)
		}
	}
}

func TestAssumptionsAreToldOnlyWhenAPolicyReadsThem(t *testing.T) {
	const passes = `validations: [{expression: "true"}]`
	namespace := []eval.Assumption{{Topic: eval.AssumedNamespace, Subject: "shop"}}
	for name, test := range map[string]struct {
		spec, binding string
		want          []eval.Assumption
	}{
		"namespaceObject":            {`validations: [{expression: "namespaceObject.metadata.name == 'shop'"}]`, "", namespace},
		"not if it is never read":    {`validations: [{expression: "true || namespaceObject.metadata.name == ''"}]`, "", nil},
		"nor the user if never read": {`validations: [{expression: "request.operation == 'CREATE' || request.userInfo.username == ''"}]`, "", nil},
		"a selector on a label":      {passes, `matchResources: {namespaceSelector: {matchLabels: {tier: x}}}`, namespace},
		"not one on the name":        {passes, `matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: x}}}`, nil},
		"the user":                   {`validations: [{expression: "request.userInfo.username != ''"}]`, "", []eval.Assumption{{Topic: eval.AssumedUser, Subject: "user"}}},
	} {
		t.Run(name, func(t *testing.T) {
			request, policy := create(t, pod), native(t, test.spec, test.binding)
			if diff := cmp.Diff(test.want, judge(request, policy).Assumptions); diff != "" {
				t.Error(diff)
			}
			request.Namespace, request.User = eval.BareNamespace("shop"), &authenticationv1.UserInfo{Username: "ann"}
			if got := judge(request, policy).Assumptions; got != nil {
				t.Errorf("with everything supplied, it assumed %v", got)
			}
		})
	}
}

func TestManyAssumptionsMakeOneDiagnostic(t *testing.T) {
	var assumptions []eval.Assumption
	for i := range 50 {
		assumptions = append(assumptions, eval.Assumption{Topic: eval.AssumedNamespace, Subject: fmt.Sprintf("n%02d", 24-i%25)})
	}
	got := eval.Describe(assumptions)
	if len(got) != 1 || !strings.HasSuffix(got[0].Message, "n08, n09 and 15 more") {
		t.Errorf("got %v", got)
	}
}

func TestNoPolicyJudgesAdmissionPolicies(t *testing.T) {
	refusesAll := native(t, `validations: [{expression: "false"}]`, "")
	for kind, want := range map[string]eval.Verdict{
		"ValidatingAdmissionPolicy": eval.Allow, "ValidatingAdmissionPolicyBinding": eval.Allow, "ValidatingWebhookConfiguration": eval.Deny,
	} {
		if got := judge(create(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: `+kind+`}`), refusesAll).Verdict; got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}

func TestASubresourceCarriesItsOwnKind(t *testing.T) {
	request := create(t, `{apiVersion: apps/v1, kind: Deployment}`)
	request.SubResource, request.Object = "scale", object(t, `{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: web, namespace: shop}}`)
	request.OldObject = request.Object
	policy := native(t, `matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments/scale], operations: [UPDATE]}]},
		validations: [{expression: "false", messageExpression: "request.kind.group + ' ' + request.kind.kind + ' ' + request.resource.group"}]`, "")
	if diff := cmp.Diff([]string{"deny", "Enforce fail p/validation-1: autoscaling Scale apps"}, summary(judge(request, policy))); diff != "" {
		t.Error(diff)
	}
}

func TestJudgeIsSafeForConcurrentUse(t *testing.T) {
	evaluator := eval.New([]compile.Policy{native(t, `variables: [{name: name, expression: object.metadata.name}],
		validations: [{expression: "false", messageExpression: "string(variables.name)"}]`, "")}, eval.Context{Catalog: schema.BuiltIn()})
	var group sync.WaitGroup
	for i := range 16 {
		request := create(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p%d, namespace: shop}}`, i))
		group.Go(func() {
			want := []string{"deny", fmt.Sprintf("Enforce fail p/validation-1: p%d", i)}
			if got := summary(evaluator.Judge(request)); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	group.Wait()
}
