package kyverno_test

import (
	"fmt"
	"strings"
	"testing"
)

func denies(key, operator, value string) string {
	return `deny: {conditions: {all: [{key: "` + key + `", operator: ` + operator + `, value: ` + value + `}]}}`
}

func TestTheDefaultOfAVariableInAPatternMayHaveOperators(t *testing.T) {
	rule := onConfigMaps + `validate: {pattern: {data: {tier: "{{ request.object.data.allowed || 'gold | silver' }}"}}}`
	expect(t, judge(t, policy("", rule), ""),
		request{object: configMap("name: a", "tier: silver"), want: "allow"},
		request{object: configMap("name: a", "tier: tin"), want: "deny"},
		request{object: configMap("name: a", "tier: silver, allowed: gold"), want: "deny"})
}

func TestParseJSONGivesASetOfStrings(t *testing.T) {
	const roles = "request.object.data.roles"
	for _, query := range []string{roles + " | parse_json(@)", "parse_json(" + roles + ")"} {
		text := policy("", onConfigMaps+"validate: {"+denies("{{ request.object.data.role }}", "AnyNotIn", `"{{ `+query+` }}"`)+"}")
		if outcome := load(t, text, "", 0).Outcomes[0]; !strings.Contains(strings.Join(outcome.Notes, ""), "only an array of strings") {
			t.Errorf("%s: the outcome is %+v", query, outcome)
		}
		expect(t, judge(t, text, ""),
			request{object: configMap("name: a", `role: dev-a, roles: '["ops", "dev-*"]'`), want: "allow"},
			request{object: configMap("name: a", `role: root, roles: '["ops", "dev-*"]'`), want: "deny"},
			request{object: configMap("name: a", `role: ops, roles: ops`), want: "deny"})
	}
	for query, operator := range map[string]string{"parse_json(" + roles + ").admins": "AnyIn", "parse_json(" + roles + ")": "Equals"} {
		text := policy("", onConfigMaps+"validate: {"+denies("a", operator, `"{{ `+query+` }}"`)+"}")
		if faults := load(t, text, "", 0).Diagnostics; len(faults) != 1 || faults[0].ID != "unsupported-function" {
			t.Errorf("%s %s: got %v, want a refusal", operator, query, faults)
		}
	}
}

func TestArithmeticOnACustomKindStaysShort(t *testing.T) {
	const widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {max: %d, pools: [{a: 2, disks: [{size: 3}]}, {a: 4}]}}"
	for _, query := range []string{"sum(pools[].disks[].size)", "sum(pools[].divide(a, `2`))"} {
		text := policy("", `match: {resources: {kinds: [Widget], operations: [CREATE]}}, validate: {deny: {conditions: [
			{key: "{{ request.object.spec | `+query+` }}", operator: GreaterThan, value: "{{ request.object.spec.max }}"}]}}`)
		if size := len(load(t, text, "", 0).Bylaws[0].Spec.Rules[0].Require); size > 10_000 {
			t.Errorf("%s takes %d characters", query, size)
		}
		expect(t, judge(t, text, ""), request{object: fmt.Sprintf(widget, 2), want: "deny"}, request{object: fmt.Sprintf(widget, 3), want: "allow"})
	}
}

func TestForEach(t *testing.T) {
	const two = "containers: [{name: a, image: 'r.io/a:1', ports: [{containerPort: 80}]}, {name: b, image: b, ports: [{containerPort: 81}, {containerPort: 82}]}]"
	for _, test := range []struct{ validate, want string }{
		{
			`message: "{{element.name}} is not from r.io", foreach: [{list: "request.object.spec.[containers, initContainers, ephemeralContainers][]", pattern: {image: r.io/*}}]`,
			"r: spec.containers[1]: b is not from r.io",
		},
		{
			`message: "{{element0.name}}:{{elementIndex1}}", foreach: [{list: request.object.spec.containers, foreach: [{list: element.ports, ` +
				denies("{{element.containerPort}}", "GreaterThan", "81") + `}]}]`,
			"r: : b:1",
		},
		{
			`message: "{{registry}}", foreach: [{list: request.object.spec.containers, context: [{name: registry, variable: {jmesPath: 'images.containers."{{element.name}}".registry'}}], ` +
				denies("{{registry}}", "NotEquals", "r.io") + `}]`,
			"r: spec.containers[1].name: docker.io",
		},
		{`foreach: [{list: request.object.spec.containers, preconditions: {all: [{key: "{{element.name}}", operator: Equals, value: a}]}, pattern: {image: r.io/*}}]`, "allow"},
		{`foreach: [{list: request.object.spec.containers, elementScope: false, pattern: {spec: {containers: [{name: "{{element.name}}"}]}}}]`, "deny"},
		{`foreach: [{list: "request.object.spec.containers[].name", pattern: {metadata: {name: "!{{element}}"}}}]`, "allow"},
		{`foreach: [{list: "request.object.spec.containers[].name", elementScope: true, deny: {conditions: {any: []}}}]`, "deny"},
		{`foreach: [{list: request.object.spec.volumes, deny: {}}]`, "allow"},
		{`foreach: [{list: request.object.metadata, pattern: {name: other}}]`, "deny"},
	} {
		t.Run(test.validate, func(t *testing.T) {
			expect(t, judge(t, policy("", "match: {resources: {kinds: [v1/Pod]}}, validate: {"+test.validate+"}"), ""), request{object: pod("", two), want: test.want})
		})
	}
}

func TestAListThatTheServerWritesAsNull(t *testing.T) {
	expect(t, judge(t, policy("", `match: {resources: {kinds: [ClusterRole]}}, validate: {foreach: [{list: "request.object.rules[]", `+
		denies("{{element.verbs}}", "AnyIn", "[bind]")+`}]}`), ""),
		request{object: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}", want: "allow"},
		request{object: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: [{verbs: ['*'], nonResourceURLs: [/]}]}", want: "deny"})
}

func TestContext(t *testing.T) {
	rule := func(context string) string {
		return policy("", onConfigMaps+"context: ["+context+"], validate: {"+denies("{{request.object.data.k}}", "AnyNotIn", `"{{allowed}}"`)+"}")
	}
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {default: '["a", "b"]'}}`
	for _, context := range []string{
		`{name: allowed, variable: {value: [a, b]}}`,
		`{name: allowed, variable: {value: {default: [a], other: [c]}, jmesPath: '"{{request.namespace}}"'}}`,
		`{name: allowed, variable: {jmesPath: request.object.data.missing, default: a}}`,
		`{name: unused, variable: {jmesPath: missing}}, {name: allowed, variable: {value: a}}, {name: allowed, variable: {jmesPath: "[allowed]"}}`,
		`{name: settings, configMap: {name: settings}}, {name: allowed, variable: {jmesPath: 'settings.data."{{request.namespace}}"'}}`,
	} {
		t.Run(context, func(t *testing.T) {
			expect(t, judge(t, rule(context), settings),
				request{object: configMap("name: a", "k: a"), want: "allow"}, request{object: configMap("name: a", "k: c"), want: "deny"})
		})
	}
	expect(t, judge(t, rule(`{name: allowed, variable: {jmesPath: missing}}`), ""), request{object: configMap("name: a", "k: a"), want: "deny"})
}

func TestMessages(t *testing.T) {
	expect(t, judge(t, policy("", onConfigMaps+`validate: {message: "${x} {{request.object.data.*}}", deny: {conditions: {any: [
		{key: "{{request.object.data.k}}", operator: Equals, value: a, message: "is a"}, {key: 1, operator: Equals, value: 1, message: "is {{request.object.data.k}}!"}]}}}`), ""),
		request{object: configMap("name: a", "k: a"), want: `r: : ${x} ["a"]; is a`}, request{object: configMap("name: a", "k: b"), want: `r: : ${x} ["b"]; is b!`})
}

func TestExistingViolations(t *testing.T) {
	good, bad, worse := configMap("name: a", "k: good"), configMap("name: a", "k: bad"), configMap("name: a", "k: worse")
	rule := onConfigMaps + "validate: {pattern: {data: {k: good}}}"
	expect(t, judge(t, policy("", rule), ""), request{object: worse, old: bad, want: "allow"}, request{object: bad, old: good, want: "deny"})
	expect(t, judge(t, policy("", strings.Replace(rule, "{pattern", "{allowExistingViolations: false, pattern", 1)), ""), request{object: worse, old: bad, want: "deny"})
	expect(t, judge(t, policy("", strings.Replace(rule, "{pattern", "{failureAction: Audit, pattern", 1)), ""), request{object: worse, old: bad, want: "warn"})

	// The old object is judged as if it were being created, with no older one.
	changes := "validate: {" + denies("{{request.object.data.k}}", "NotEquals", `"{{request.oldObject.data.k}}"`) + "}"
	expect(t, judge(t, policy("", onConfigMaps+changes), ""), request{object: worse, old: bad, want: "deny"}, request{object: bad, old: bad, want: "allow"})
	expect(t, judge(t, policy("", onConfigMaps+strings.Replace(changes, "oldObject.data.k", "oldObject.data.k || 'good'", 1)), ""),
		request{object: worse, old: bad, want: "allow"}, request{object: bad, old: good, want: "deny"})
}

func TestARuleCanTellAnUpdateFromACreationAnywhere(t *testing.T) {
	const update = `[{key: "{{request.operation}}", operator: Equals, value: UPDATE}]`
	const updates = "resources: {kinds: [ConfigMap], operations: [UPDATE]}"
	object := configMap("name: a", "k: a")
	for _, rule := range []string{
		onConfigMaps + "validate: {deny: {conditions: " + update + "}}",
		onConfigMaps + "preconditions: " + update + ", validate: {deny: {}}",
		onConfigMaps + `validate: {foreach: [{list: "[request.object]", preconditions: ` + update + ", deny: {}}]}",
		onConfigMaps + "context: [{name: op, variable: {jmesPath: request.operation}}], validate: {" + denies("{{op}}", "Equals", "UPDATE") + "}",
		"match: {" + updates + "}, validate: {deny: {}}",
		onConfigMaps + "exclude: {" + strings.Replace(updates, "UPDATE", "CREATE", 1) + "}, validate: {deny: {}}",
	} {
		expect(t, judge(t, policy("", rule), ""), request{object: object, want: "allow"}, request{object: object, old: object, want: "deny"})
	}
}

// https://github.com/kyverno/kyverno/issues/10745
func TestDeletions(t *testing.T) {
	const spec = "hostPID: true, " + oneContainer
	expect(t, judge(t, policy("", onPods+"validate: {"+denies("{{request.object.spec.hostPID || `false`}}", "Equals", "true")+"}"), ""),
		request{old: pod("", spec), want: "deny"}, request{old: cronJob(spec), want: "deny"}, request{old: pod("", oneContainer), want: "allow"})
	expect(t, judge(t, policy("", onPods+needsTeam, onPods+"validate: {cel: {expressions: [{expression: 'has(object.spec.nodeName)'}]}}"), ""),
		request{old: pod("", spec), want: "allow"})
}

func TestApplyRulesOneStopsAtTheFirstRuleThatApplies(t *testing.T) {
	expect(t, judge(t, policy("applyRules: One", onConfigMaps+"validate: {pattern: {data: {(k): a, l: a}}}", onConfigMaps+"validate: {deny: {}}"), ""),
		request{object: configMap("name: a", "k: a, l: a"), want: "allow"}, request{object: configMap("name: a", "k: b"), want: "r2: : rule r2 failed"})
}

func TestCEL(t *testing.T) {
	const limits = `{apiVersion: example.com/v1, kind: Limits, metadata: {name: limits}, most: 1}`
	expect(t, judge(t, policy("", onPods+`celPreconditions: [{name: c, expression: "!has(object.spec.nodeName)"}], validate: {message: too many, cel: {
		paramKind: {apiVersion: example.com/v1, kind: Limits}, paramRef: {name: limits, parameterNotFoundAction: Deny},
		variables: [{name: count, expression: size(object.spec.containers)}],
		expressions: [{expression: "variables.count <= params.most"}, {expression: "!has(object.spec.hostPID)", messageExpression: "'no ' + 'PID'"}]}}`), limits),
		request{object: pod("", oneContainer), want: "allow"},
		request{object: pod("", "nodeName: a, hostPID: true, "+oneContainer), want: "allow"},
		request{object: cronJob("hostPID: true, " + oneContainer), want: "r: spec.jobTemplate.spec.template: no PID"},
		request{object: pod("", "containers: [{name: a, image: a}, {name: b, image: b}]"), want: "r: : too many"})
}

func TestAControllerIsReadAsKyvernosAutogenDoes(t *testing.T) {
	const shared = "hostPID: true, " + oneContainer
	objects := []string{pod("", shared), deployment("", "team: a", shared), cronJob(shared)}
	for rule, want := range map[string]string{
		`validate: {cel: {expressions: [{expression: "!object.?spec.?hostPID.orValue(false)"}]}}`:                                                                   "deny allow allow",
		`validate: {cel: {expressions: [{expression: "has(object.?metadata.labels.team)"}]}}`:                                                                       "deny deny deny",
		`validate: {cel: {expressions: [{expression: "has(object.metadata.name)"}]}}`:                                                                               "allow deny deny",
		`validate: {cel: {variables: [{name: spec, expression: object.spec}], expressions: [{expression: "object.kind == 'CronJob' || !variables.spec.hostPID"}]}}`: "deny deny allow",
		`celPreconditions: [{name: c, expression: "object.kind != 'Pod' && object.spec.hostPID"}], validate: {cel: {expressions: [{expression: "false"}]}}`:         "allow deny deny",
		`validate: {cel: {variables: [{name: pod, expression: object.spec}], expressions: [{expression: "!has(object.kind) || !variables.pod.hostPID"}]}}`:          "deny deny deny",
		"validate: {" + denies("{{ request.object | spec.hostPID || '' }}", "Equals", "true") + "}":                                                                 "deny allow allow",
		"validate: {" + denies("{{ [request.object.spec.hostPID, request.object.[kind] | [0]] }}", "Equals", "[true, CronJob]") + "}":                               "allow allow deny",
		"validate: {foreach: [{list: 'request.object.spec.containers[].name', pattern: {spec: {X(hostPID): null}}}]}":                                               "deny allow allow",
	} {
		t.Run(rule, func(t *testing.T) {
			checker := judge(t, policy("", onPods+rule), "")
			for i, verdict := range strings.Fields(want) {
				expect(t, checker, request{object: objects[i], want: verdict})
			}
		})
	}
	expect(t, judge(t, policy("", `match: {resources: {kinds: [Pod], operations: [DELETE]}}, validate: {cel: {expressions: [{expression: "!has(oldObject.spec.hostPID)"}]}}`), ""),
		request{old: cronJob(shared), want: "deny"}, request{old: cronJob(oneContainer), want: "allow"})
}

func TestPodSecurity(t *testing.T) {
	const standard = "validate: {podSecurity: {level: baseline, exclude: [{controlName: Host Ports, images: [nginx]}]}}"
	const network, port = "hostNetwork: true, " + oneContainer, "containers: [{name: a, image: nginx, ports: [{containerPort: 1, hostPort: 1}]}]"
	expect(t, judge(t, policy("", onPods+standard)+exception("network",
		"exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {namespaces: [shop]}}]}, podSecurity: [{controlName: Host Namespaces}]"), ""),
		request{object: pod("", port), want: "allow"},
		request{object: pod("", network), want: "deny"},
		request{object: pod("namespace: shop", network), want: "allow"},
		request{object: pod("namespace: shop", "volumes: [{name: a, hostPath: {path: /}}], "+network), want: "deny"})
	expect(t, judge(t, policy("", "match: {resources: {kinds: [Deployment]}}, "+standard), ""),
		request{object: deployment("", "", network), want: "deny"}, request{object: pod("", network), want: "allow"})
}
