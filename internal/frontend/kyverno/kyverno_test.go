package kyverno_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

func TestARuleIsRefusedByNameAndTheOthersConvert(t *testing.T) {
	const deny = "validate: {deny: {}}"
	for _, test := range []struct{ rule, id, path string }{
		{onPods + "mutate: {patchStrategicMerge: {}, targets: [{kind: Secret}]}", "unsupported-mutation", "mutate.targets"},
		{onPods + "generate: {kind: '{{ request.name }}', name: a, data: {}}", "unsupported-generation", "generate"},
		{onPods + "mutate: {patchStrategicMerge: {}, target: []}", "unknown-field", "mutate.target"},
		{onPods + "generate: {kind: Secret, name: a, data: {}, synchronize: sure}", "wrong-type", "generate.synchronize"},
		{onPods + "verifyImages: [{}]", "unsupported-signature", "verifyImages"},
		{onPods + "validate: {manifests: {}}", "unsupported-signature", "validate.manifests"},
		{onPods + "validate: {assert: {object: {}}}", "unsupported-assert", "validate.assert"},
		{onPods + "context: [{name: a, apiCall: {service: {url: 'https://example.com'}}}], " + deny, "unsupported-lookup", "context[0]"},
		{onPods + "context: [{name: a, apiCall: {urlPath: '/api/v1/{{request.name}}'}}], " + deny, "unsupported-lookup", "context[0]"},
		{onPods + "context: [{name: a, apiCall: {urlPath: /api/v1/secrets, jmesPath: 'items[?data.a] | length(@)'}}], " + deny, "unsupported-lookup", "context[0]"},
		{onPods + "context: [{name: a, globalReference: {name: absent}}], " + deny, "unsupported-lookup", "context[0]"},
		{onPods + "validate: {foreach: [{list: a, context: [{name: a, imageRegistry: {}}], deny: {}}]}", "unsupported-registry", "validate.foreach[0].context[0].imageRegistry"},
		{onPods + "validate: {" + denies("a", "Equls", "a") + "}", "invalid-value", "validate.deny.conditions.all[0].operator"},
		{onPods + "preconditions: {al: []}, " + deny, "unknown-field", "preconditions.al"},
		{onPods + "validate: {foreach: [{list: 'a[', deny: {}}]}", "invalid-jmespath", "validate.foreach[0].list"},
		{onPods + "validate: {message: a}", "missing-field", "validate"},
		{onPods + "validate: {cel: {expressions: [{expression: 'a b'}]}}", "invalid-cel", "validate.cel.expressions[0].expression"},
		{"match: {resources: {names: [a]}}, " + deny, "invalid-match", "match"},
	} {
		set := load(t, policy("", onConfigMaps+needsTeam, test.rule), "", 0)
		want := fmt.Sprint(test.id, " policy.yaml:9 spec.rules[1].", test.path)
		if len(set.Diagnostics) != 1 || fmt.Sprint(set.Diagnostics[0].ID, " ", set.Diagnostics[0].Position, " ", set.Diagnostics[0].Path) != want {
			t.Errorf("%s: got %v, want %s", test.rule, set.Diagnostics, want)
		}
		if len(set.Bylaws) != 1 || set.Outcomes[0].Status != convert.Exact || set.Outcomes[1].Rule != "r2" || len(set.Outcomes[1].Notes) == 0 {
			t.Errorf("%s: got %d bylaws and %+v", test.rule, len(set.Bylaws), set.Outcomes)
		}
	}
}

// https://github.com/yannh/kubeconform/issues/171
func TestAMisspeltKeyIsAnError(t *testing.T) {
	set := load(t, policy("", onPods+"exlude: {}, "+needsTeam), "", 0)
	if len(set.Bylaws) > 0 || !set.Diagnostics.Has(diag.Error) || set.Diagnostics[0].Path != "spec.rules[0].exlude" {
		t.Errorf("got %d bylaws and %v", len(set.Bylaws), set.Diagnostics)
	}
}

func TestAnExceptionThatCannotBeKeptIsTold(t *testing.T) {
	set := load(t, policy("", onPods+needsTeam)+
		exception("random", "exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {kinds: [Pod]}}]}, "+
			"conditions: {all: [{key: '{{random(request.name)}}', operator: Equals, value: a}]}")+
		exception("stray", "exceptions: [{policyName: q, ruleNames: [r]}], match: {any: [{resources: {names: [a]}}]}"), "", 0)
	if got := fmt.Sprint(set.Outcomes[0].Status, " ", set.Outcomes[1].Status, " ", set.Outcomes[2].Status); got != "exact unsupported inactive" {
		t.Errorf("got %+v", set.Outcomes)
	}
}

func TestOperationsShareATranslationOnlyIfItIgnoresThem(t *testing.T) {
	for _, rule := range []string{
		"validate: {" + denies("{{request.operation}}", "Equals", "UPDATE") + "}",
		"validate: {" + denies("{{request.oldObject.metadata.name || ''}}", "Equals", "web") + "}",
		"context: [{name: verb, variable: {jmesPath: request.operation}}], validate: {" + denies("{{verb}}", "Equals", "UPDATE") + "}",
		"validate: {foreach: [{list: request.object.spec.containers, " + denies("{{request.operation}}", "Equals", "UPDATE") + "}]}",
	} {
		expect(t, judge(t, policy("", onPods+rule), ""),
			request{object: pod("", oneContainer), want: "allow"},
			request{object: pod("", oneContainer), old: pod("", oneContainer), want: "deny"})
	}
}

func TestRulesBecomeFieldRulesOfOneBylaw(t *testing.T) {
	const lists = "containers: [%[1]s], =(initContainers): [%[1]s], =(ephemeralContainers): [%[1]s]"
	set := load(t, policy("",
		onPods+"validate: {message: m, pattern: {spec: {"+fmt.Sprintf(lists, "{resources: {limits: {memory: '?* & <=2Gi'}}}")+"}}}",
		onPods+"validate: {message: m, pattern: {spec: {=(volumes): [{=(hostPath): {path: '/data | /tmp'}}]}}}",
		onPods+`preconditions: {all: [{key: "{{request.operation}}", operator: NotEquals, value: DELETE}]}, validate: {message: "{{element.name}} is mutable",
			foreach: [{list: request.object.spec.containers, `+denies("{{element.image}}", "Equals", "'*:latest'")+"}]}"), "", 0)
	set.Tighten(compile.Options{})
	var got strings.Builder
	for _, b := range set.Bylaws {
		if err := manifest.Write(&got, b.Spec); err != nil {
			t.Fatal(err)
		}
	}
	const want = `action: Enforce
match:
  kinds: [Pod]
exclude:
- namespaces: [kube-system, kube-public, kube-node-lease, kyverno]
- conditions: ['"system:nodes" in request.userInfo.?groups.orValue([])']
existing: AllowRule
indirectChanges: Allow
rules:
- name: r
  field: containers[*].resources.limits.memory
  required: true
  maximum: 2Gi
  message: m
- name: r2
  field: spec.volumes[*].hostPath.path
  enum: [/data, /tmp]
  message: m
- name: r3
  field: spec.containers[*]
  require: '!self.image.endsWith(":latest")'
  message: ${self.name} is mutable
`
	if fmt.Sprint(parse(t, "got", "apiVersion: a/v1\nkind: A\n"+got.String())[0].Object) != fmt.Sprint(parse(t, "want", "apiVersion: a/v1\nkind: A\n"+want)[0].Object) {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

func TestTheExampleInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/from-kyverno.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), 2)
	set := load(t, blocks[0][1], "", 0)
	set.Tighten(compile.Options{})
	got, want := set.Bylaws, load(t, blocks[1][1], "", 0).Bylaws
	if len(got) != 1 || got[0].Name != want[0].Name || !cmp.Equal(got[0].Spec, want[0].Spec) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// FuzzRule finds rules that crash the translator, or become a bylaw that does not compile.
func FuzzRule(f *testing.F) {
	for _, validate := range []string{
		`pattern: {spec: {containers: [{(image): "*:latest", =(ports): [{hostPort: "0 | 5000-6000"}], name: "{{request.object.metadata.name}}-*"}]}}`,
		`message: "{{element}} {{images.containers.*.tag}}", foreach: [{list: "request.object.spec.containers[].env[?value].name", ` + denies("{{element}}", "AnyIn", `"{{request.oldObject.metadata.labels.*}}"`) + `}]`,
		denies("{{sum(request.object.spec.containers[].resources.limits.cpu)}}", "GreaterThan", `"{{request.userInfo.extra.cpu[0] || '2'}}"`),
	} {
		f.Add(validate, true)
		f.Add(validate, false)
	}
	f.Fuzz(func(t *testing.T, validate string, builtIn bool) {
		match := map[bool]string{true: onPods, false: "match: {resources: {kinds: [Widget]}}, "}[builtIn]
		objects, faults := manifest.Parse("policy.yaml", []byte(policy("", match+"validate: {"+validate+"}")))
		if faults != nil {
			t.Skip()
		}
		set := frontend.Load(objects, nil, frontend.Options{Options: convert.Options{Version: expr.OldestVersion}})
		if _, faults := set.Compile(compile.Options{}); faults.Has(diag.Error) {
			t.Error(faults)
		}
	})
}

func FuzzTranslate(f *testing.F) {
	frontendtest.Fuzz(f,
		policy("applyRules: One", `match: {any: [{resources: {kinds: [apps/*/Deployment/scale, "*/v1/Widget", Pod.status], names: ["a*"]}}]},
			exclude: {all: [{subjects: [{kind: Group, name: "g?"}], resources: {selector: {matchLabels: {"a*": b}}}}]}, `+needsTeam, onPods+needsTeam),
		policy("failurePolicy: Ignore", onPods+`context: [{name: c, configMap: {name: c}}, {name: v, variable: {jmesPath: c.data.k, default: 1-5}}],
			preconditions: [{key: "{{v}}", operator: AnyIn, value: "{{c.data.j}}"}], validate: {cel: {expressions: [{expression: has(object.spec)}]}}`),
		policy("", onPods+"validate: {podSecurity: {level: baseline, version: v1.29}}")+
			exception("e", "exceptions: [{policyName: p, ruleNames: ['*r']}], match: {any: [{resources: {kinds: [Job]}}]}, podSecurity: [{controlName: Sysctls}]"))
}

func BenchmarkTranslateTheCorpus(b *testing.B) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("BYLAW_CORPUS"), "kyverno-classic", "*", frontend.SuitePolicy))
	if paths == nil {
		b.Skip("BYLAW_CORPUS does not name the corpus")
	}
	policies, _ := manifest.Read(paths, nil)
	for b.Loop() {
		kyverno.Translate(convert.Input{Policies: policies, Catalog: schema.BuiltIn()})
	}
}
