package admission

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// shapes are everyday rules. N stands for a number that makes each unlike the others, since the
// compiler would evaluate equal rules once.
var shapes = []string{
	`field: "containers[*].image", require: "!self.startsWith('bannedN.example.com/')"`,
	`field: "containers[*].resources.limits.memory", required: true, maximum: 1NGi`,
	`field: "containers[*].env[*].name", require: "self != 'PASSWORD_N'"`,
	`field: metadata.labels.owner, required: true, pattern: "^[a-z]+(-N)?$"`,
	`field: "containers[*].ports[*].containerPort", maximum: 2N0000`,
	`field: "spec.volumes[*].hostPath.path", pattern: "^/dataN/"`,
	`field: "containers[*].securityContext.runAsUser", require: "self != N"`,
	`require: "size(object.spec.containers) <= 1N"`,
	`field: "containers[*].securityContext.capabilities.add[*]", require: "self != 'CAP_N'"`,
	`field: spec.serviceAccountName, require: "self != 'admin-N'"`,
}

func bylawOf(b *testing.B, i int) compile.Bylaw {
	bylaw := compile.Bylaw{Name: fmt.Sprint("policy-", i)}
	rule := strings.NewReplacer("AccountName", "AccountName", "N", fmt.Sprint(i)).Replace(shapes[i%len(shapes)])
	testcluster.Must(b, yaml.UnmarshalStrict([]byte("{action: Enforce, match: {kinds: [Pod]}, rules: [{name: rule, "+rule+"}]}"), &bylaw.Spec))
	return bylaw
}

// pods returns a Pod of three containers that passes every shape, and one that breaks some.
func pods(b *testing.B) (good, bad *corev1.Pod) {
	good = &corev1.Pod{}
	testcluster.Must(b, yaml.Unmarshal([]byte(`
metadata: {namespace: default, name: web, labels: {app: web, owner: shop}}
spec:
  volumes: [{name: scratch, emptyDir: {}}]
  containers:
  - &container
    name: web
    image: registry.example.com/web:1.4
    ports: [{containerPort: 8080}]
    env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]
    resources: {limits: {memory: 256Mi, cpu: 500m}}
    securityContext: {runAsUser: 1000, capabilities: {drop: [ALL]}}
  - {<<: *container, name: proxy, ports: [{containerPort: 8081}]}
  - {<<: *container, name: logs, ports: []}
`), good))
	bad = good.DeepCopy()
	bad.Spec.Containers[1].Image = "banned0.example.com/proxy:2"
	return good, bad
}

// BenchmarkFusion sets fused output beside one policy per bylaw, as the number of rules grows.
func BenchmarkFusion(b *testing.B) {
	good, bad := pods(b)
	m := newMeter(b, good)
	for _, count := range []int{10, 50, 200} {
		bylaws := make([]compile.Bylaw, count)
		for i := range bylaws {
			bylaws[i] = bylawOf(b, i)
		}
		m.compare(fmt.Sprint(count), bylaws, good, bad)
	}
}
