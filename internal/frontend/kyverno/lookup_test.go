package kyverno_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

// cluster is what the rules below look up.
const cluster = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {stage: live}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: web, labels: {app: web, tier: front}}, data: {owner: ann}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: db, labels: {app: db}}, data: {owner: bob}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: blog, name: web, labels: {app: web}}, data: {owner: cat}}
---
{apiVersion: example.com/v1, kind: Quota, metadata: {namespace: shop, name: a}, spec: {most: 3, tags: [x, z]}}
---
apiVersion: kyverno.io/v2alpha1
kind: GlobalContextEntry
metadata: {name: maps}
spec:
  kubernetesResource: {version: v1, resource: configmaps, namespace: shop}
  projections: [{name: owners, jmesPath: "[].data.owner"}]
---
apiVersion: kyverno.io/v2alpha1
kind: GlobalContextEntry
metadata: {name: called}
spec: {apiCall: {urlPath: /api/v1/namespaces/blog/configmaps}}
`

// The request of each case creates this.
const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: web, labels: {app: db, other: blog}}}"

func TestWhatAContextEntryReadsOfTheCluster(t *testing.T) {
	const owners = `jmesPath: "join(',', items[].data.owner)"`
	call := func(path, rest string) string { return fmt.Sprintf("apiCall: {urlPath: %q, %s}", path, rest) }
	for entry, want := range map[string]string{
		call("/api/v1/configmaps", owners):                                                                   "cat,bob,ann",
		call("/api/v1/namespaces/blog/configmaps", owners):                                                   "cat",
		call("/api/v1/namespaces/{{request.namespace}}/configmaps", owners):                                  "bob,ann",
		call("/api/v1/namespaces/{{request.object.metadata.labels.other}}/configmaps", owners):               "cat",
		call("/api/v1/configmaps?labelSelector=app%3Dweb,tier!%3Dfront", owners):                             "cat",
		call("/api/v1/configmaps?labelSelector=app={{request.object.metadata.labels.app}}", owners):          "bob",
		call("/api/v1/configmaps?fieldSelector=metadata.name={{request.name}}&limit=500", owners):            "cat,ann",
		call("/api/v1/namespaces/{{request.namespace}}/configmaps/{{request.name}}", "jmesPath: data.owner"): "ann",
		call("/api/v1/namespaces/shop/configmaps/x-{{request.name}}", "jmesPath: data.owner, default: none"): "none",
		call("/api/v1/namespaces/{{request.namespace}}", "jmesPath: metadata.labels.stage"):                  "live",
		call("/api/v1/namespaces", `jmesPath: "items[?metadata.labels.stage == 'live'] | length(@)"`):        "1",
		call("/apis/example.com/v1/namespaces/shop/quotas/a", "jmesPath: spec.most"):                         "3",
		call("/apis/example.com/v1/quotas", `jmesPath: "items[].spec.tags[] | [1]"`):                         "z",
		"configMap: {namespace: '{{request.namespace}}', name: '{{request.object.metadata.labels.app}}'}":    "bob",
		`globalReference: {name: maps, jmesPath: "length(@)"}`:                                               "2",
		`globalReference: {name: maps.owners, jmesPath: "[0]"}`:                                              "bob",
		`globalReference: {name: called, jmesPath: "items[0].data.owner"}`:                                   "cat",
	} {
		t.Run(entry, func(t *testing.T) {
			t.Parallel()
			read := "found"
			if strings.HasPrefix(entry, "configMap") {
				read = "found.data.owner"
			}
			rule := fmt.Sprintf("match: {resources: {kinds: [ServiceAccount]}}, context: [{name: found, %s}], validate: {message: 'got {{%s}}', deny: {}}", entry, read)
			expect(t, judge(t, policy("", rule), "---"+cluster), request{object: account, want: "r: : got " + want})
		})
	}
}

func TestWhatACELPolicyReadsOfTheCluster(t *testing.T) {
	const owners = `.items.map(c, c.data.owner).join(",")`
	for expression, want := range map[string]string{
		`resource.List("v1", "configmaps", "")` + owners:                                      "cat,bob,ann",
		`resource.List("v1", variables.kind, variables.home)` + owners:                        "bob,ann",
		`resource.List("v1", "configmaps", "", {"app": "web", "tier": "front"})` + owners:     "ann",
		`resource.List("v1", "configmaps", "", {"app": object.metadata.labels.app})` + owners: "bob",
		`resource.List(resource.ToGVR("v1", "ConfigMap"), "blog")` + owners:                   "cat",
		`variables.all` + owners: "cat,bob,ann",
		`resource.Get("v1", "configmaps", object.metadata.labels.other, request.name).data.owner`: "cat",
		`resource.Get("v1", "namespaces", "", request.namespace).metadata.labels.stage`:           "live",
		`globalContext.Get("maps", "owners")[1]`:                                                  "ann",
		`string(size(globalContext.Get("maps", "")))`:                                             "2",
		`string(time.now().getFullYear())`:                                                        "1",
	} {
		t.Run(expression, func(t *testing.T) {
			t.Parallel()
			text := fmt.Sprintf(`
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: p}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [CREATE]}]}
  variables: [{name: kind, expression: "'configmaps'"}, {name: home, expression: object.metadata.namespace}, {name: all, expression: "resource.List('v1', 'configmaps', '')"}]
  validations: [{expression: "false", messageExpression: %q}]`, `"got " + `+expression)
			expect(t, judge(t, text, "---"+cluster), request{object: account, want: "validation-1: : got " + want})
		})
	}
}

func TestRolesComeFromTheBindings(t *testing.T) {
	binding := func(kind, namespace, role, subject string) string {
		roleKind, name, _ := strings.Cut(role, "/")
		return fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {namespace: %q, name: %s}, roleRef: {kind: %s, name: %[3]s}, subjects: [{%[5]s}]}\n",
			kind, namespace, name, roleKind, subject)
	}
	bindings := binding("ClusterRoleBinding", "", "ClusterRole/admin", "kind: Group, name: ops") +
		binding("RoleBinding", "shop", "ClusterRole/admin", "kind: ServiceAccount, name: ci") +
		binding("RoleBinding", "blog", "ClusterRole/admin", "kind: User, name: bob") +
		binding("RoleBinding", "blog", "Role/editor", "kind: User, name: ann")
	const onAccounts = "match: {resources: {kinds: [ServiceAccount]}}, "
	as := func(user, want string) request { return request{object: account, user: user, want: want} }
	expect(t, judge(t, policy("", onAccounts+"exclude: {any: [{clusterRoles: [admin]}, {roles: ['blog:editor']}]}, validate: {deny: {}}"), bindings),
		as("cat ops", "allow"), as("system:serviceaccount:shop:ci", "allow"), as("ann", "allow"),
		as("bob", "deny"), as("ops", "deny"), as("system:serviceaccount:blog:ci", "deny"))
	expect(t, judge(t, policy("", onAccounts+"validate: {"+denies("admin", "AnyNotIn", "'{{request.clusterRoles}}'")+"}"), bindings),
		as("cat ops", "allow"), as("ann", "deny"))
}

func TestTheClockIsNow(t *testing.T) {
	for condition, want := range map[string]string{
		denies("{{ time_after(time_now_utc(), '2026-12-31T00:00:00Z') }}", "Equals", "true"):             "denied",
		denies("{{ time_since('', request.object.metadata.annotations.at, '') }}", "GreaterThan", "23h"): "denied",
		denies("{{ time_since('', request.object.metadata.annotations.at, '') }}", "GreaterThan", "25h"): "",
	} {
		checker := frontendtest.Checker(t, frontendtest.Load(t, policy("", onConfigMaps+"validate: {"+condition+"}")))
		object := "---\n" + configMap("name: a, annotations: {at: '2026-12-31T00:00:00Z'}", "")
		if got := frontendtest.Violators(t, checker, []frontendtest.Request{{Name: "denied", Object: object}}); got != want {
			t.Errorf("%s: got %q, want %q", condition, got, want)
		}
	}
}

func TestANamespacedPolicyReadsOnlyItsNamespace(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces/{{request.namespace}}/configmaps": "differs",
		"/api/v1/namespaces/blog/configmaps":                  "may read only objects there",
		"/api/v1/configmaps":                                  "may read only objects there",
		"/api/v1/namespaces/shop/nodes":                       "may read only objects there",
	} {
		rule := onConfigMaps + fmt.Sprintf("context: [{name: all, apiCall: {urlPath: %q}}], validate: {%s}", path, denies("{{length(all.items)}}", "GreaterThan", "3"))
		text := strings.NewReplacer("ClusterPolicy", "Policy", "{name: p}", "{name: p, namespace: shop}").Replace(policy("", rule))
		if got := frontendtest.Summary(frontendtest.Load(t, text)); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", path, got, want)
		}
	}
}
