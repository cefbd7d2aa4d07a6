package kyverno_test

import (
	"strings"
	"testing"
)

const namespaces = `{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: prod-eu}}}`

func TestMatchAndExclude(t *testing.T) {
	for _, test := range []struct{ match, matched, unmatched string }{
		{"match: {resources: {kinds: [ConfigMap], names: [a*], name: '*z'}}", "name: az", "name: ab"},
		{"match: {any: [{resources: {kinds: [v1/ConfigMap], namespaces: ['sh?p']}}]}", "name: a, namespace: shop", "name: a"},
		{"match: {any: [{resources: {kinds: [Secret]}}, {resources: {kinds: ['*Map'], names: [a]}}]}", "name: a", "name: b"},
		{"match: {all: [{resources: {kinds: ['*'], names: [a*]}}, {resources: {kinds: [ConfigMap], names: ['*z']}}]}", "name: az", "name: bz"},
		{"match: {resources: {kinds: [ConfigMap], annotations: {'a/*': 'x?'}}}", "name: a, annotations: {a/b: xy}", "name: a, annotations: {a/b: x}"},
		{"match: {resources: {kinds: [ConfigMap], selector: {matchLabels: {'*': x, k: v}}}}", "name: a, labels: {k: v, l: x}", "name: a, labels: {k: v}"},
		{"match: {resources: {kinds: [ConfigMap], selector: {matchExpressions: [{key: k, operator: NotIn, values: [v]}]}}}", "name: a", "name: a, labels: {k: v}"},
		{"match: {resources: {kinds: [ConfigMap], namespaceSelector: {matchLabels: {tier: 'prod-*'}}}}", "name: a, namespace: shop", "name: a"},
		{"match: {resources: {kinds: ['*'], namespaceSelector: {matchLabels: {tier: prod-eu}}}}", "name: a, namespace: shop", "name: a"},
		{onConfigMaps + "exclude: {any: [{resources: {names: [b]}}, {resources: {kinds: [Secret]}}]}", "name: a", "name: b"},
		{onConfigMaps + "exclude: {all: [{resources: {names: [b]}}, {resources: {namespaces: ['s*']}}]}", "name: b", "name: b, namespace: shop"},
		{onConfigMaps + "exclude: {resources: {selector: {matchLabels: {k: v}}}}", "name: a", "name: a, labels: {k: v}"},
	} {
		t.Run(test.match, func(t *testing.T) {
			expect(t, judge(t, policy("", test.match+", "+needsTeam), namespaces),
				request{object: configMap(test.matched, ""), want: "deny"}, request{object: configMap(test.unmatched, ""), want: "allow"})
		})
	}
}

func TestANamespaceSelectorMatchesNoNamespaceAndSeesNoLabelsOnOtherClusterObjects(t *testing.T) {
	expect(t, judge(t, policy("", "match: {resources: {kinds: ['*'], namespaceSelector: {matchLabels: {tier: prod-eu}}}}, validate: {deny: {}}"), namespaces),
		request{object: namespaces, want: "allow"},
		request{object: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}", want: "allow"})
}

func TestASelectorLooksOnlyAtTheNewObject(t *testing.T) {
	labelled, bare := configMap("name: a, labels: {k: v}", ""), configMap("name: a", "")
	expect(t, judge(t, policy("", "match: {resources: {kinds: [ConfigMap], selector: {matchLabels: {k: v}}}}, "+needsTeam), ""),
		request{object: bare, old: configMap("name: a, labels: {k: v, team: a}", ""), want: "allow"},
		request{object: labelled, old: bare, want: "deny"})
}

func TestSubjects(t *testing.T) {
	object := configMap("name: a", "")
	expect(t, judge(t, policy("", onConfigMaps+`exclude: {any: [{subjects: [{kind: Group, name: 'ops:*'}, {kind: ServiceAccount, namespace: ci, name: bot}]}]},
		validate: {message: "{{request.userInfo.username}} {{serviceAccountNamespace}}/{{serviceAccountName}}", deny: {}}`), ""),
		request{object: object, user: "ann ops:eu", want: "allow"},
		request{object: object, user: "system:serviceaccount:ci:bot", want: "allow"},
		request{object: object, user: "system:serviceaccount:ci:cat", want: "r: : system:serviceaccount:ci:cat ci/cat"})
}

func TestSubresources(t *testing.T) {
	scale := func(replicas string) string {
		return "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: web}, spec: {replicas: " + replicas + "}}"
	}
	exec := func(command string) string {
		return "{apiVersion: v1, kind: PodExecOptions, metadata: {name: web}, command: [" + command + "]}"
	}
	expect(t, judge(t, policy("", "match: {resources: {kinds: [Deployment/scale]}}, validate: {pattern: {spec: {replicas: '<9'}}}",
		"match: {resources: {kinds: [Pod.exec]}}, validate: {deny: {conditions: [{key: '{{request.object.command}}', operator: AnyIn, value: [sh]}]}}"), ""),
		request{object: scale("9"), old: scale("1"), resource: "deployments/scale", want: "deny"},
		request{object: scale("8"), old: scale("1"), resource: "deployments/scale", want: "allow"},
		request{object: exec("sh"), resource: "pods/exec", want: "deny"},
		request{object: exec("ls"), resource: "pods/exec", want: "allow"})
}

func TestACustomKindIsInEveryGroup(t *testing.T) {
	widget := func(size string) string {
		return "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: " + size + "}}"
	}
	expect(t, judge(t, policy("", "match: {resources: {kinds: [Widget]}}, validate: {pattern: {spec: {size: '<=1Gi'}}}"), ""),
		request{object: widget("1G"), want: "allow"}, request{object: widget("2Gi"), want: "deny"}, request{object: configMap("name: a", ""), want: "allow"})
}

func TestAutogen(t *testing.T) {
	rule := onPods + "validate: {message: no host network, pattern: {spec: {=(hostNetwork): false}}}"
	const spec = "hostNetwork: true, " + oneContainer
	annotated := func(controllers string) string {
		return strings.Replace(policy("", rule), "{name: p}", "{name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: '"+controllers+"'}}", 1)
	}
	for name, test := range map[string]struct{ policy, deployment, cronJob string }{
		"by default":                {policy("", rule), "r: spec.template.spec.hostNetwork: no host network", "deny"},
		"for the annotation's":      {annotated("Job,CronJob"), "allow", "deny"},
		"for none":                  {annotated("none"), "allow", "allow"},
		"not beside a name":         {policy("", rule, "match: {resources: {kinds: [Secret], names: [a]}}, "+needsTeam), "allow", "allow"},
		"not beside an exclusion":   {policy("", rule+", exclude: {resources: {kinds: [Secret]}}"), "allow", "allow"},
		"not for a Pod with others": {policy("", strings.Replace(rule, "[Pod]", "[Pod, Secret]", 1)), "allow", "allow"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, judge(t, test.policy, ""), request{object: pod("", spec), want: "deny"},
				request{object: deployment("", "", spec), want: test.deployment}, request{object: cronJob(spec), want: test.cronJob})
		})
	}
	cloneSet := func(spec string) string {
		return "{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {name: web}, spec: {template: {spec: {" + spec + "}}}}"
	}
	for controllers, want := range map[string]string{
		"Job": "allow", "Job,CloneSet": "deny", "CloneSet,DaemonSet,Deployment,Job,StatefulSet,ReplicaSet,ReplicationController,CronJob": "deny",
	} {
		expect(t, judge(t, annotated(controllers), ""), request{object: cloneSet(spec), want: want}, request{object: cloneSet(oneContainer), want: "allow"})
	}
}

func TestAutogenReadsAllMetadataFromTheTemplateAndTheKindFromTheController(t *testing.T) {
	expect(t, judge(t, policy("", onPods+`validate: {message: "{{request.object.kind}}",
		deny: {conditions: {all: [{key: "{{request.object.metadata.name || ''}}", operator: Equals, value: ""}]}}}`), ""),
		request{object: pod("", oneContainer), want: "allow"}, request{object: deployment("", "", oneContainer), want: "r: : Deployment"})
}

func TestActions(t *testing.T) {
	overrides := "validationFailureActionOverrides: [{action: audit, namespaces: ['dev-*']}, {action: Audit, namespaceSelector: {matchLabels: {tier: prod-eu}}}]"
	in := func(namespace, want string) request {
		return request{object: configMap("name: a, namespace: "+namespace, ""), want: want}
	}
	expect(t, judge(t, policy(overrides, onConfigMaps+needsTeam), namespaces), in("dev-1", "warn"), in("shop", "warn"), in("other", "deny"))
	own := strings.Replace(needsTeam, "{", "{failureAction: Audit, failureActionOverrides: [{action: Enforce, namespaces: [shop]}], ", 1)
	expect(t, judge(t, policy(overrides, onConfigMaps+own), namespaces), in("shop", "deny"), in("other", "warn"))
	expect(t, judge(t, policy("admission: false", onConfigMaps+needsTeam), ""), in("other", "warn"))
}

func TestAPolicyGovernsOnlyItsNamespace(t *testing.T) {
	namespaced := strings.NewReplacer("ClusterPolicy", "Policy", "{name: p}", "{name: p, namespace: shop}").Replace(policy("", onConfigMaps+needsTeam))
	expect(t, judge(t, namespaced, namespaces),
		request{object: configMap("name: a, namespace: shop", ""), want: "deny"}, request{object: configMap("name: a", ""), want: "allow"})
}

func TestExceptions(t *testing.T) {
	rule := policy("", onPods+needsTeam)
	expect(t, judge(t, rule+exception("pods", "exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [shop]}}]}"), ""),
		request{object: pod("namespace: shop", oneContainer), want: "allow"},
		request{object: pod("", oneContainer), want: "deny"},
		request{object: deployment("namespace: shop", "", oneContainer), want: "deny"})

	// An exception reads the controller's own labels.
	expect(t, judge(t, rule+exception("labelled", `exceptions: [{policyName: p, ruleNames: ['*r']}], match: {any: [{resources: {kinds: [Deployment]}}]},
  conditions: {any: [{key: "{{request.object.metadata.labels.legacy || ''}}", operator: Equals, value: 'yes'}]}`), ""),
		request{object: deployment("labels: {legacy: 'yes'}", "", oneContainer), want: "allow"},
		request{object: deployment("", "legacy: 'yes'", oneContainer), want: "deny"},
		request{object: pod("labels: {legacy: 'yes'}", oneContainer), want: "deny"})
}
