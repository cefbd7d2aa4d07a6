package guard_test

import (
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func testClusterAuthors(t *testing.T, c *testcluster.Cluster) {
	c.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: platform}
rules: [`+strings.Join([]string{
		may(`"*"`, "bylaw.dev", "clusterbylaws"), may("list", "", "namespaces, services"), may("create, update", "", "secrets"),
		may("create, update, delete", "networking.k8s.io", "networkpolicies"), may("create, update", "rbac.authorization.k8s.io", "roles, rolebindings"),
		may("create", "example.com", "mice"),
		"{verbs: [bind], apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [view]}",
		"{verbs: [get], apiGroups: [''], resources: [secrets], resourceNames: [pull]}",
	}, ", ")+`]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: platform}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platform}
subjects: [{kind: User, name: platform}]`)
	author := c.As(t, "platform")
	author.AwaitRight(t, authorizationv1.ResourceAttributes{Verb: "create", Group: "bylaw.dev", Resource: "clusterbylaws"}, true)
	generates := func(entry string) string { return "match: {kinds: [Namespace]}, generate: [{name: a, " + entry + "}]" }
	binds := func(role string) string {
		return generates("object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: " + role + "}")
	}
	const (
		policy = "object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}"
		mouse  = "object: {apiVersion: example.com/v1, kind: Mouse, metadata: {name: a}}"
		rule   = ", rules: [{name: a, require: 'true'}]"
	)
	for spec, refusal := range map[string]string{
		"match: {kinds: [Secret]}" + rule:                                                 "",
		generates("prune: true, " + policy):                                               "",
		generates("sync: false, " + mouse):                                                "",
		generates(mouse):                                                                  "may not update mice cluster-wide",
		"match: {kinds: [Secret]}, generate: [{name: a, " + policy + "}]":                 "may not list secrets",
		generates("copy: {kind: Secret, namespace: a, name: pull}"):                       "",
		generates("copy: {kind: Secret, namespace: a, name: pull}, prune: true"):          "may not delete secrets",
		generates("copy: {kind: Secret, namespace: a, name: root}"):                       "may not get secrets root in a",
		generates("copy: {kind: Secret, namespace: a, selector: {}}"):                     "may not list secrets in a",
		generates(`copy: {kind: Secret, namespace: a, name: "pull|x"}`):                   "a character that none can have",
		generates("copy: {kind: Widget, namespace: a, name: pull}"):                       "may not get *",
		binds("{kind: ClusterRole, name: view}"):                                          "",
		binds("{kind: ClusterRole, name: admin}"):                                         "may not bind clusterroles admin",
		binds(`{kind: ClusterRole, name: "${object.metadata.labels.role}"}`):              "may not bind clusterroles cluster-wide",
		binds(`"${params.role}"`):                                                         "may not bind roles",
		generates("object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}"):       "may not escalate roles",
		"match: {kinds: [Pod]}, lookups: [{name: a, kind: Service}]" + rule:               "",
		"match: {kinds: [Pod]}, lookups: [{name: a, resource: apps/deployments}]" + rule:  "may not list deployments",
		"match: {kinds: [Pod]}, rules: [{name: a, field: spec.hostname, default: h}]":     "may not create mutatingadmissionpolicies",
		"match: {kinds: [Pod]}, lookups: [{name: a, kind: Node}]" + rule:                  "may not list nodes",
		"match: {kinds: [Ingress]}, rules: [{name: a, field: spec.tls, unique: Cluster}]": "may not list ingresses",
	} {
		bylaw := testcluster.Objects(t, "{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: a}, spec: {action: Enforce, "+spec+"}}")[0]
		_, err := author.DryRun(t, bylaw)
		expect(t, spec, err, refusal)
		_, err = c.DryRun(t, bylaw)
		expect(t, "an administrator's "+spec, err, "")
	}
}
