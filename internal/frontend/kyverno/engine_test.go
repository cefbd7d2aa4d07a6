package kyverno_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

func TestAnEmptyListOrMapIsAbsent(t *testing.T) {
	for _, filter := range []string{
		"resources: {names: []}", "resources: {namespaces: [], kinds: []}", "resources: {annotations: {}}", "resources: {operations: []}",
		"resources: {selector: {matchLabels: {}}}", "subjects: []", "roles: [], clusterRoles: []",
	} {
		unlabelled := request{object: configMap("name: a", ""), want: "deny"}
		for _, exclude := range []string{"{" + filter + "}", "{any: [{" + filter + "}]}", "{all: [{" + filter + "}]}"} {
			expect(t, judge(t, policy("", onConfigMaps+"exclude: "+exclude+", "+needsTeam), ""), unlabelled)
		}
		written := exception("e", "exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{"+filter+"}]}")
		expect(t, judge(t, policy("", onConfigMaps+needsTeam)+written, ""), unlabelled)
	}
}

func TestWhichActionWins(t *testing.T) {
	const inShop = "[{action: Audit, namespaces: [shop]}]"
	for name, c := range map[string]struct{ settings, own, want string }{
		"an override for no namespace is for all": {settings: "validationFailureActionOverrides: [{action: Audit}]", want: "Audit"},
		"and so is one with an empty list":        {settings: "validationFailureActionOverrides: [{action: Audit, namespaces: []}]", want: "Audit"},
		"the rule's action beats the policy's":    {settings: "validationFailureActionOverrides: " + inShop, own: "failureAction: Enforce,", want: "Enforce"},
		"the rule's override beats its action":    {own: "failureAction: Enforce, failureActionOverrides: " + inShop + ",", want: "Audit"},
		"the policy's overrides follow the rule's": {
			settings: "validationFailureActionOverrides: " + inShop, own: "failureActionOverrides: [{action: Enforce, namespaces: [prod]}],", want: "Audit",
		},
		"Audit warns only with emitWarning": {settings: "emitWarning: true", own: "failureAction: Audit,", want: "Warn"},
	} {
		checker := judge(t, policy(c.settings, onConfigMaps+strings.Replace(needsTeam, "{", "{"+c.own, 1)), "")
		findings := frontendtest.Judge(t, checker, frontendtest.Request{Object: configMap("name: a, namespace: shop", "")}).Findings
		if len(findings) != 1 || string(findings[0].Action) != c.want {
			t.Errorf("%s: got %+v, want the action %s", name, findings, c.want)
		}
	}
}

func TestErrorsInAForeach(t *testing.T) {
	const (
		isRoot   = "[{key: '{{ element.securityContext.runAsUser }}', operator: Equals, value: 0}]"
		sound    = "{list: request.object.spec.initContainers, deny: {conditions: [{key: a, operator: Equals, value: b}]}}"
		broken   = "{list: 'keys(request.object.spec.containers)', deny: {}}"
		unset    = "containers: [{name: a, image: a}, {name: b, image: b, securityContext: {runAsUser: 7}}]"
		withInit = oneContainer + ", initContainers: [{name: i, image: i}]"
	)
	for name, c := range map[string]struct{ loops, spec, want string }{
		"in any element it is the rule's":           {"{list: request.object.spec.containers, deny: {conditions: " + isRoot + "}}", unset, "deny"},
		"in preconditions it skips the element":     {"{list: request.object.spec.containers, preconditions: {all: " + isRoot + "}, deny: {}}", oneContainer, "allow"},
		"an absent list is none":                    {"{list: request.object.spec.volumes, deny: {}}", oneContainer, "allow"},
		"in the only list it is the rule's":         {broken, oneContainer, "deny"},
		"in a list it counts if nothing was judged": {broken + ", " + sound, oneContainer, "deny"},
		"and not otherwise":                         {broken + ", " + sound, withInit, "allow"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, judge(t, policy("", onPods+"validate: {foreach: ["+c.loops+"]}"), ""), request{object: pod("", c.spec), want: c.want})
			expect(t, judge(t, policy("failurePolicy: Ignore", onPods+"validate: {foreach: ["+c.loops+"]}"), ""), request{object: pod("", c.spec), want: "allow"})
		})
	}
}

func TestAutogenLeavesOtherSpellingsOnTheController(t *testing.T) {
	for _, object := range []string{`request."object".metadata`, `"request".object.metadata`, `request.object."metadata"`, `request.object | metadata`} {
		rule := onPods + `validate: {deny: {conditions: [{key: '{{ (` + object + `.labels.ok) || ''no'' }}', operator: NotEquals, value: fine}]}}`
		expect(t, judge(t, policy("", rule), ""),
			request{object: deployment("labels: {ok: fine}", "", oneContainer), want: "allow"},
			request{object: deployment("", "ok: fine", oneContainer), want: "deny"},
		)
	}
}

func TestParametersThatTheNamespaceLacksRefuse(t *testing.T) {
	rule := `match: {resources: {kinds: [Namespace, Secret], operations: [CREATE]}}, validate: {cel: {paramKind: {apiVersion: v1, kind: ConfigMap},
		paramRef: {name: limits}, expressions: [{expression: "object.metadata.name == params.data.name"}]}}`
	secret := func(metadata string) string { return "{apiVersion: v1, kind: Secret, metadata: {" + metadata + "}}" }
	expect(t, judge(t, policy("", rule), configMap("name: limits, namespace: shop", "name: shop")),
		request{object: secret("name: shop, namespace: shop"), want: "allow"},
		request{object: secret("name: other, namespace: shop"), want: "deny"},
		request{object: secret("name: shop, namespace: other"), want: "deny"},
		request{object: "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", want: "deny"},
	)
}

func TestARuleOnPodsLeavesTheirResizingAlone(t *testing.T) {
	limited := func(cpu string) string {
		return pod("", "containers: [{name: a, image: a, resources: {limits: {cpu: "+cpu+"}}}]")
	}
	expect(t, judge(t, policy("", onPods+"validate: {pattern: {spec: {containers: [{resources: {limits: {cpu: '<=1'}}}]}}}"), ""),
		request{object: limited("2"), want: "deny"},
		request{object: deployment("", "", oneContainer), want: "deny"},
		request{object: limited("2"), old: limited("1"), resource: "pods/resize", want: "allow"},
	)
}

func TestSeverityCategoryAndLinkAreCarriedOver(t *testing.T) {
	written := strings.Replace(policy("", onPods+needsTeam), "{name: p}", `{name: p, annotations: {policies.kyverno.io/severity: High,
  policies.kyverno.io/category: Ownership, policies.kyverno.io/description: "Not https://example.com/a. For details, see https://example.com/teams."}}`, 1)
	want := v1alpha1.Guidance{Severity: "high", Category: "Ownership", HelpURL: "https://example.com/teams"}
	if got := load(t, written, "", expr.DefaultVersion).Bylaws[0].Spec.Guidance; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheSchemaOfACRDSparesTestsOfType(t *testing.T) {
	crd := func(nullable bool) string {
		return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gates.example.com}, spec: {group: example.com,
  scope: Namespaced, names: {kind: Gate, plural: gates}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
  spec: {type: object, properties: {tls: {type: object, properties: {mode: {type: string, nullable: %t}}}}}}}}}]}}`, nullable)
	}
	written := policy("", "match: {resources: {kinds: [Gate]}}, validate: {pattern: {=(spec): {=(tls): {=(mode): 'STRICT | MUTUAL'}}}}")
	if rule := load(t, written, crd(false), expr.DefaultVersion).Bylaws[0].Spec.Rules[0]; rule.Field != "spec.tls.mode" || len(rule.Enum) != 2 {
		t.Errorf("got %+v, want an enum on the field", rule)
	}
	gate := func(mode string) string {
		return "{apiVersion: example.com/v1, kind: Gate, metadata: {name: a}, spec: {tls: {mode: " + mode + "}}}"
	}
	expect(t, judge(t, written, crd(true)), request{object: gate("null"), want: "deny"}, request{object: gate("STRICT"), want: "allow"})
	expect(t, judge(t, written, crd(false)), request{object: gate("null"), want: "allow"}, request{object: gate("OFF2"), want: "deny"})
}

func TestExpressionsMayAskTheAuthorizer(t *testing.T) {
	written := policy("", onConfigMaps+`validate: {cel: {expressions: [{expression: "authorizer.group('').resource('secrets').check('get').allowed()", message: Ask.},
		{expression: "has(object.data)", message: Fill it.}]}}`)
	if got := judge(t, written, "").Set().Bylaws[0].Spec.Rules[0].Message; got != "Ask. Or: Fill it." {
		t.Errorf("the message is %q", got)
	}
}

func TestAPatternFromAConfigMapIsReadAsIfItWereWritten(t *testing.T) {
	rule := func(pattern string) string {
		return policy("", "match: {resources: {kinds: [ConfigMap], operations: [CREATE]}}, context: [{name: c, configMap: {name: c, namespace: platform}}],"+
			"validate: {pattern: {data: {k: '"+pattern+"'}}}")
	}
	for _, pattern := range []string{"a* & !ab | 1Gi", ">=1h & <2h", "1-10", "1!-10", "<=5", "!5", ">a"} {
		context := configMap("name: c, namespace: platform, labels: {bylaw.dev/params: cluster}", "p: '"+pattern+"'")
		written, read := judge(t, rule(pattern), context), judge(t, rule("{{c.data.p}}"), context)
		for _, data := range []string{"k: ab", "k: ac", "k: 1024Mi", "k: 1h", "k: 2h", "k: '0'", "k: '5'", "k: '10'", "k: '11'", "other: a"} {
			object := configMap("name: a", data)
			expect(t, read, request{object: object, want: string(frontendtest.Judge(t, written, frontendtest.Request{Object: object}).Verdict)})
		}
	}
}
