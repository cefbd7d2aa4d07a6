package corpus

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// rewritten holds a validation for each family of rewrites. All are true of samplePod.
const rewritten = `
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: rewritten}
spec:
  autogen: {podControllers: {controllers: []}}
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
  variables:
  - {name: ports, expression: "object.spec.containers.map(c, c.ports).flatten().map(p, p.containerPort)"}
  - {name: images, expression: "object.spec.containers.map(c, image(c.image))"}
  validations:
  - expression: variables.ports == [90, 80, 90]
  - expression: variables.ports.distinct().sort() == [80, 90] && variables.ports.slice(1, 3).reverse() == [90, 80]
  - expression: object.spec.containers.sortBy(c, c.name).first().value().name == "a" && variables.ports.last().value() == 90
  - expression: variables.ports.exists(i, port, i == 1 && port == 80) && object.metadata.labels.all(k, v, k == v)
  - expression: size(lists.range(size(variables.ports) * 100)) == 300
  - expression: cel.bind(p, variables.ports, math.greatest(p) == 90 && math.abs(p[1] - p[0]) == 10 && math.floor(double(p[0]) / 7.0) == 12.0)
  - expression: regex.extract(object.spec.containers[0].image, "[0-9]+").value() == "5000"
  - expression: variables.images.map(i, i.registry() + " " + i.repository() + " " + i.identifier()) == ["host:5000 shop/b 1", "index.docker.io library/app latest"]
  - expression: parseServiceAccount(request.userInfo.username).Name == "" && size(oldObject) == 0
  - expression: size(object.spec.containers.orValue([])) == 2
  - expression: string(base64.decode("aMOpbGxv")).reverse() + object.metadata.name.reverse() == "olléhelpmas"
`

const samplePod = `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: sample, labels: {a: a}}
spec:
  containers:
  - {name: b, image: "host:5000/shop/b:1", ports: [{containerPort: 90}, {containerPort: 80}]}
  - {name: a, image: app, ports: [{containerPort: 90}]}
`

// Each server has an older cel-go than the one that the rewrites are tested against offline.
func TestServersComputeRewrittenCEL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	testcluster.Must(t, os.WriteFile(path, []byte(rewritten), 0o600))
	for _, version := range []string{testcluster.Oldest, testcluster.Newest} {
		t.Run(version, func(t *testing.T) {
			options := bare
			options.Version = version
			cluster := testcluster.Start(t, options)
			cluster.Apply(t, string(bylaw(t, fine, "compile", "--kube-version", version, "-p", path)))
			cluster.WaitForPolicies(t)

			pod := testcluster.Objects(t, samplePod)[0]
			_, err := cluster.DryRun(t, pod)
			testcluster.Must(t, err)
			pod.SetLabels(map[string]string{"a": "b"})
			_, err = cluster.DryRun(t, pod)
			testcluster.Must(t, testcluster.Refusal(err, "rewritten/validation-4"))
		})
	}
}
