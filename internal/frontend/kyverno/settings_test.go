package kyverno_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
)

func kyvernoConfigMap(namespace, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: kyverno, namespace: " + namespace + "}, data: {" + data + "}}\n"
}

func TestWithoutItsConfigMapKyvernosChartIsAssumed(t *testing.T) {
	expect(t, judge(t, policy("", onPods+needsTeam), ""),
		request{object: pod("namespace: shop", oneContainer), want: "deny"},
		request{object: deployment("namespace: kube-system", "", oneContainer), want: "allow"},
		request{object: pod("namespace: kyverno", oneContainer), want: "allow"},
		request{object: pod("namespace: shop", oneContainer), user: "system:node:a system:nodes", want: "allow"},
	)
	judged := frontendtest.Judge(t, judge(t, policy("", onPods+needsTeam), ""), frontendtest.Request{Object: pod("", oneContainer)})
	if slices.ContainsFunc(judged.Assumptions, func(a eval.Assumption) bool { return a.Topic == eval.AssumedUser }) {
		t.Error("leaving out nodes makes check warn that it had to assume a user")
	}
	named := "match: {any: [{resources: {kinds: [ConfigMap], namespaces: [kube-system, 'kube-p*']}, subjects: [{kind: Group, name: 'system:nodes'}]}]}, "
	expect(t, judge(t, policy("", named+needsTeam), ""),
		request{object: configMap("name: a, namespace: kube-system", ""), user: "a system:nodes", want: "deny"},
		request{object: configMap("name: a, namespace: kube-public", ""), user: "a system:nodes", want: "allow"},
	)
}

func TestKyvernosConfigMapIsFollowed(t *testing.T) {
	context := kyvernoConfigMap("kyverno", `resourceFilters: "[*/*,infra-*,*] [ReplicaSet,*,*] [ConfigMap,shop,legacy-*] [Node,*,*] [Pod/binding,*,*] [Secret]",
  excludeUsernames: "ci-*, !ci-intern", excludeGroups: "ops,sre",
  webhooks: '{"namespaceSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}}',
  matchConditions: '[{"name": "not-bob", "expression": "request.userInfo.username != \"bob\""}]'`) +
		kyvernoConfigMap("tenant", `resourceFilters: "[*/*,*,*]"`) +
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: skipped, labels: {skip: a}}}"
	const validatingPolicy = `{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: p}, spec: {validations: [{expression: "false"}],
  matchConstraints: {resourceRules: [{apiGroups: ["", apps], apiVersions: [v1], resources: [pods, configmaps, deployments, replicasets], operations: [CREATE]}]}}}`
	for _, policies := range []string{policy("", onPods+needsTeam, onConfigMaps+needsTeam), validatingPolicy} {
		shop := configMap("name: a, namespace: shop", "")
		expect(t, judge(t, policies, context),
			request{object: shop, want: "deny"},
			request{object: configMap("name: a, namespace: kube-system", ""), want: "deny"},
			request{object: pod("namespace: infra-dns", oneContainer), want: "allow"},
			request{object: configMap("name: legacy-a, namespace: shop", ""), want: "allow"},
			request{object: configMap("name: legacy-a, namespace: web", ""), want: "deny"},
			request{object: configMap("name: a, namespace: skipped", ""), want: "allow"},
			request{object: deployment("namespace: shop", "", oneContainer), want: "deny"},
			request{object: replicaSet("web", "shop"), want: "allow"},
			request{object: shop, user: "ci-build", want: "allow"},
			request{object: shop, user: "ci-intern ops", want: "deny"},
			request{object: shop, user: "ann sre", want: "allow"},
			request{object: shop, user: "bob", want: "allow"},
		)
	}
	set := load(t, policy("", "match: {resources: {kinds: [Node]}}, "+needsTeam), context, expr.DefaultVersion)
	if len(set.Bylaws) > 0 || set.Outcomes[0].Status != convert.Inactive {
		t.Errorf("a rule on what is filtered gives %d bylaws, and is %s", len(set.Bylaws), set.Outcomes[0].Status)
	}
}

func replicaSet(name, namespace string) string {
	return strings.NewReplacer("Deployment", "ReplicaSet", "name: web", "name: "+name).Replace(deployment("namespace: "+namespace, "", oneContainer))
}

func TestWhoseExceptionsCount(t *testing.T) {
	classic := func(resources string) string {
		return policy("", onPods+needsTeam) + exception("e", "exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {kinds: [Pod], "+resources+"}}]}")
	}
	inCEL := func(condition string) string {
		return `{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: p}, spec: {validations: [{expression: "false"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]}}}
---
{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: e, namespace: kyverno},
  spec: {policyRefs: [{kind: ValidatingPolicy, name: p}], matchConditions: [{name: c, expression: "` + condition + `"}]}}`
	}
	installed := func(args string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: k, namespace: kyverno, labels: {app.kubernetes.io/component: admission-controller}}," +
			" spec: {template: {spec: {containers: [{name: kyverno, args: [" + args + "]}]}}}}"
	}
	for name, c := range map[string]struct {
		policies, context, trusted string
		want                       convert.Status
	}{
		"one for its own namespace":      {policies: classic("namespaces: [kyverno]"), want: convert.Exact},
		"one for all namespaces":         {policies: classic(""), want: convert.Unsupported},
		"one for a glob":                 {policies: classic("namespaces: ['kyverno*']"), want: convert.Unsupported},
		"one from the trusted namespace": {policies: classic(""), trusted: "kyverno", want: convert.Exact},
		"one from another":               {policies: classic(""), trusted: "platform", want: convert.Unsupported},
		"CEL for its own namespace":      {policies: inCEL("request.namespace == 'kyverno' && true"), want: convert.Exact},
		"CEL for more":                   {policies: inCEL("request.namespace == 'kyverno' || true"), want: convert.Unsupported},
		"one that Kyverno heeds":         {policies: classic(""), context: installed("--enablePolicyException, --exceptionNamespace=kyverno"), want: convert.Exact},
		"one that a tenant's copy of Kyverno would heed": {
			policies: classic(""), want: convert.Inactive,
			context: "---\n" + installed("") + "\n---\n" + strings.Replace(installed("--enablePolicyException, '--exceptionNamespace=*'"), "namespace: kyverno", "namespace: shop", 1),
		},
		"one where exceptions are off": {
			policies: classic("namespaces: [kyverno]"), context: installed("--enablePolicyException=false, --exceptionNamespace=kyverno"), want: convert.Inactive,
		},
	} {
		options := frontend.Options{Options: convert.Options{ExceptionNamespace: c.trusted}}
		converted := frontend.Convert(parse(t, "policy.yaml", "---\n"+c.policies), parse(t, "context.yaml", c.context), options, frontendtest.Now)
		outcome := converted.Rules[slices.IndexFunc(converted.Rules, func(o convert.Outcome) bool { return o.Kind == "PolicyException" })]
		if kept := engine.Mentions(converted.Objects, `"exceptions"`); outcome.Status != c.want || kept != (c.want == convert.Exact) {
			t.Errorf("%s is %s, want %s; it is in the bylaw: %t", name, outcome.Status, c.want, kept)
		}
	}
}

func TestAnExceptionEndsWithItsTimeToLive(t *testing.T) {
	for metadata, want := range map[string]string{
		"labels: {cleanup.kyverno.io/ttl: '2027-03-01'}":                                  "2027-03-01T00:00:00Z",
		"labels: {cleanup.kyverno.io/ttl: 2027-03-01T103000Z}":                            "2027-03-01T10:30:00Z",
		"labels: {cleanup.kyverno.io/ttl: 2d}, creationTimestamp: '2026-12-31T08:00:00Z'": "2027-01-02T08:00:00Z",
		"labels: {cleanup.kyverno.io/ttl: 90m}":                                           "2027-01-01T01:30:00Z",
	} {
		written := exception("e, "+metadata, "exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {namespaces: [kyverno]}}]}")
		converted := frontend.Convert(parse(t, "policy.yaml", policy("", onConfigMaps+needsTeam)+written), nil, frontend.Options{}, frontendtest.Now)
		if !engine.Mentions(converted.Objects, `"expires":"`+want+`"`) {
			t.Errorf("with %s the exception does not expire at %s: %v", metadata, want, converted.Diagnostics)
		}
	}
}

func TestAnExceptedDeploymentGetsItsReplicaSets(t *testing.T) {
	written := exception("e", "exceptions: [{policyName: p, ruleNames: [r, autogen-r]}], match: {any: [{resources: {kinds: [Deployment], namespaces: [shop], names: [web]}}]}")
	expect(t, judge(t, policy("", onPods+needsTeam)+written, ""),
		request{object: deployment("namespace: shop", "", oneContainer), want: "allow"},
		request{object: replicaSet("web-5d8f", "shop"), want: "allow"},
		request{object: replicaSet("api-5d8f", "shop"), want: "deny"},
		request{object: replicaSet("web-5d8f", "other"), want: "deny"},
	)
}
