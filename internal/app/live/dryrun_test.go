package live_test

import (
	"strings"
	"testing"
)

const installed = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: images}
spec:
  action: Enforce
  match: {kinds: [Pod], namespaces: [asked]}
  rules:
  - {name: tag, field: "containers[*].image", require: "!self.endsWith(':latest')", message: "note: pin it; or else"}
  - {name: short, require: "size(object.metadata.name) < 8", message: "note: too long"}
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: labels}
spec:
  action: Warn
  match: {kinds: [ConfigMap], namespaces: [asked]}
  rules: [{name: team, field: metadata.labels.team, required: true}]
`

const native = `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE], resourceNames: [old]}]
  validations: [{expression: "false", message: it stays}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: keep, validationActions: [Deny]}
`

func TestServerGivesTheAPIServersVerdicts(t *testing.T) {
	c := cluster(t)
	c.Namespace(t, "asked", nil)
	c.Namespace(t, "strict", map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
	old := pod("namespace: asked, name: old", "web:latest")
	c.Apply(t, old)
	compiled, _ := bylaw(t, 0, "compile", "-p", file(t, installed))
	c.Apply(t, compiled+native)
	c.WaitForPolicies(t)
	ask := func(text string, flags ...string) []string {
		return append([]string{"--server", "-n", "asked", file(t, text)}, flags...)
	}

	t.Run("each violation has its rule, path and line", func(t *testing.T) {
		expect(t, c.User, 1, ask(`apiVersion: v1
kind: Pod
metadata: {name: long-name}
spec:
  containers:
  - {name: a, image: "a:1"}
  - {name: b, image: "b:latest"}
---
{apiVersion: v1, kind: ConfigMap, metadata: {generateName: settings-}}
`+pod("name: fine", "web:1")),
			"Pod asked/long-name deny, images/tag spec.containers[1].image:7, images/short :1",
			"ConfigMap asked/settings- warn, labels/team metadata.labels.team:9",
			"Pod asked/fine allow")
		if out, err := c.Kubectl(t, "", "get", "-n", "asked", "pods,configmaps", "-o", "name"); err != nil || out != "pod/old\n" {
			t.Errorf("the dry run left %q: %v", out, err)
		}
	})
	t.Run("an object that exists is updated, and keeps its old violation", func(t *testing.T) {
		expect(t, c.User, 0, ask(old), "Pod asked/old allow")
		expect(t, c.User, 1, ask(pod("name: old", "other:latest")), "Pod asked/old deny, images/tag spec.containers[0].image:2")
	})
	t.Run("a deletion is tried too", func(t *testing.T) {
		expect(t, c.User, 1, ask(old, "--delete"), "Pod asked/old deny, keep :2")
	})
	t.Run("schemas and other admission deny", func(t *testing.T) {
		expect(t, c.User, 1, ask(pod("name: a, lables: {}", "web:1")+pod("name: old, lables: {}", "web:latest")+pod("name: B", "web:1")+pod("namespace: strict, name: a", "web:1")),
			"Pod asked/a deny, schema/unknown-field metadata.lables:2",
			"Pod asked/old deny, schema/unknown-field metadata.lables:4",
			"Pod asked/B deny, schema/invalid-value metadata.name:6",
			"Pod strict/a deny, server/admission :8")
	})
	t.Run("what the server cannot judge is unknown", func(t *testing.T) {
		expect(t, c.User, 2, ask(pod("namespace: absent, name: a", "web:1")+"---\n{apiVersion: example.com/v1, kind: Absent, metadata: {name: a}}"),
			"Pod absent/a unknown, server/no-answer :2", "Absent a unknown, server/no-answer :4")
		expect(t, c.User, 2, ask(pod("name: a", "web:1"), "--as", "nobody"), "Pod asked/a unknown, server/no-answer :2")
	})
	t.Run("local policies add to the server's and repeat nothing", func(t *testing.T) {
		local := file(t, strings.Replace(installed, "< 8", "< 2", 1))
		expect(t, c.User, 1, ask(pod("name: web", "web:latest"), "-p", local), "Pod asked/web deny, images/tag spec.containers[0].image:2, images/short :2")
	})
	t.Run("a warning from no policy is a diagnostic", func(t *testing.T) {
		_, stderr := bylaw(t, 0, append([]string{"check", "--kubeconfig", c.Kubeconfig}, ask("{apiVersion: v1, kind: Endpoints, metadata: {name: a}}")...)...)
		if strings.Count(stderr, "deprecated") != 1 {
			t.Errorf("got\n%s", stderr)
		}
	})
}
