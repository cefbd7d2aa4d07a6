package live_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const previewed = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tags}
spec:
  action: Enforce
  match: {kinds: [Pod], namespaceSelector: {matchLabels: {stage: live}}}
  params: {configMap: {namespace: shop, name: tags}}
  rules: [{name: banned, field: "containers[*].image", require: "!self.endsWith(params.banned)"}]
`

func TestClusterJudgesLiveObjectsWithTheClustersNamespacesAndParameters(t *testing.T) {
	c := cluster(t)
	c.Namespace(t, "shop", map[string]string{"stage": "live"})
	c.Namespace(t, "lab", nil)
	c.Apply(t, `
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: tags}, data: {banned: latest}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db}
spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: "db:latest"}]}}}`)
	uid, err := c.Kubectl(t, "", "get", "-n", "shop", "statefulset/db", "-o", "jsonpath={.metadata.uid}")
	testcluster.Must(t, err)
	c.Apply(t, pod("namespace: shop, name: db-0, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: "+uid+"}]", "db:latest")+
		pod("namespace: shop, name: web", "web:1")+pod("namespace: lab, name: trial", "web:latest"))
	policy := file(t, previewed)
	inShop := []string{
		"Pod shop/db-0 deny, tags/banned spec.containers[0].image:0", "Pod shop/web allow",
		"StatefulSet shop/db deny, tags/banned spec.template.spec.containers[0].image:0",
	}

	t.Run("JSON lists every object", func(t *testing.T) {
		expect(t, c.User, 1, []string{"--cluster", "-p", policy, "-n", "shop"}, inShop...)
		expect(t, c.User, 0, []string{"--cluster", "-p", policy, "-n", "lab"}, "Pod lab/trial allow")
	})
	t.Run("text leaves out what an owner repeats, and says so", func(t *testing.T) {
		stdout, stderr := bylaw(t, 1, "check", "--cluster", "-p", policy, "--kubeconfig", c.Kubeconfig)
		if !strings.Contains(stdout, "StatefulSet shop/db") || strings.Contains(stdout, "db-0") || !strings.HasPrefix(stderr, "Left out 1 more") {
			t.Errorf("got\n%s\n%s", stdout, stderr)
		}
	})
	t.Run("a local object replaces the cluster's", func(t *testing.T) {
		with := file(t, "{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {stage: live}}}")
		expect(t, c.User, 1, []string{"--cluster", "-p", policy, "--with", with, "-n", "lab"}, "Pod lab/trial deny, tags/banned spec.containers[0].image:0")
	})
	t.Run("what the user may not list is not passed over in silence", func(t *testing.T) {
		local := file(t, strings.Replace(previewed, "configMap: {namespace: shop, name: tags}", "values: {banned: latest}", 1))
		_, stderr := bylaw(t, 2, "check", "--cluster", "-p", local, "--kubeconfig", c.As(t, "nobody").Kubeconfig)
		if !strings.Contains(stderr, "cannot list pods") {
			t.Errorf("got\n%s", stderr)
		}
	})
	t.Run("without -p the policies are the cluster's", func(t *testing.T) {
		if _, stderr := bylaw(t, 2, "check", "--cluster", "--kubeconfig", c.Kubeconfig); !strings.Contains(stderr, "no bylaws") {
			t.Errorf("got\n%s", stderr)
		}
		bylaw(t, 0, "install", "--features=enforce", "--kubeconfig", c.Kubeconfig)
		c.Apply(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: tags, labels: {bylaw.dev/params: cluster}}, data: {banned: latest}}\n---"+previewed)
		expect(t, c.User, 1, []string{"--cluster", "-n", "shop"}, inShop...)
	})
}

func TestClusterPagesThroughCustomResources(t *testing.T) {
	const count = 260
	c := cluster(t)
	c.Apply(t, testcluster.CRD{Kind: "Goose", Plural: "geese", Scope: "Cluster"}.YAML())
	var want []string
	for i := range count {
		c.Apply(t, fmt.Sprintf("{apiVersion: example.com/v1, kind: Goose, metadata: {name: g%03d}}", i))
		want = append(want, fmt.Sprintf("Goose g%03d warn, flock/team metadata.labels.team:0", i))
	}
	expect(t, c.User, 0, []string{"--cluster", "-p", file(t, `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: flock}
spec: {action: Audit, match: {kinds: [example.com/Goose]}, rules: [{name: team, field: metadata.labels.team, required: true}]}`)}, want...)
}
