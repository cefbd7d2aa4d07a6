package mutation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// In the texts below, each @ becomes one of a few letters, so that rules often meet on one field or item.
var (
	changes = []string{
		`field: metadata.labels.@, default: @`,
		`field: metadata.annotations.@, set: "${object.metadata.?labels.?@.orValue('none')}"`,
		`field: metadata.annotations.@, remove: true`,
		`field: "metadata.annotations[*]", remove: true, when: "self == '@'"`,
		`field: spec.nodeSelector, merge: {k@: @, gone: null}`,
		`field: spec.tolerations, add: {key: @, operator: Exists}`,
		`field: spec.tolerations, add: {key: @, operator: Exists}, position: First`,
		`field: "spec.tolerations[*]", remove: true, when: "self.key == '@'"`,
		`field: spec.initContainers, add: {name: init-@, image: "i:1"}, position: First`,
		`field: "containers[*].env", add: {name: @, value: @}`,
		`field: "containers[*].env", merge: [{name: @, value: @}], position: First`,
		`field: "containers[*].env[*]", remove: true, when: "self.name == '@'"`,
		`field: "containers[*].env[*].value", default: "${c.name}", as: [c]`,
		`field: "containers[*].securityContext.capabilities.drop", add: @`,
		`field: "containers[*].securityContext.runAsUser", default: 7, as: [c], when: "!has(c.env)"`,
		`field: "containers[*].image", set: "@.io/${self}", when: "!self.contains('/')"`,
		`field: "spec.containers[1].args", add: [@@, x]`,
		`field: spec.dnsConfig.searches, add: @.io, when: "has(object.spec.tolerations)"`,
	}
	metadata   = []string{`labels: {app: web}`, `labels: {app: web, @: @}`, `labels: {app: web}, annotations: {@: @, z: @}`}
	containers = []string{``, `env: [{name: @}]`, `env: [{name: @, value: old}, {name: z}]`, `securityContext: {capabilities: {drop: [@]}}, args: [x]`}
	podSpecs   = []string{``, `tolerations: [{key: @, operator: Exists}, {key: z, operator: Exists}]`, `nodeSelector: {gone: @}, dnsConfig: {}`}
)

type generator struct{ *rand.Rand }

func (g generator) pick(texts []string) string {
	text := texts[g.IntN(len(texts))]
	for strings.Contains(text, "@") {
		text = strings.Replace(text, "@", string(rune('a'+g.IntN(2))), 1)
	}
	return text
}

// bylaws returns bylaws of one rule each, in the order of their names.
func (g generator) bylaws() []string {
	bylaws := make([]string, 2+g.IntN(5))
	for i := range bylaws {
		change := g.pick(changes)
		// Each has a test of its own that always holds, so that no two are for the same requests.
		bylaws[i] = onPods(fmt.Sprint("b", i), fmt.Sprintf("action: Enforce, exclude: [{names: [never-%d]}], rules: [{name: r, %s}]", i, change))
	}
	return bylaws
}

func (g generator) object(t *testing.T) *unstructured.Unstructured {
	list := make([]string, 1+g.IntN(3))
	for i := range list {
		list[i] = fmt.Sprintf(`{name: c%d, image: "c:1", %s}`, i, g.pick(containers))
	}
	spec := fmt.Sprintf("{containers: [%s], %s}", strings.Join(list, ", "), g.pick(podSpecs))
	if g.IntN(2) == 0 {
		return frontendtest.Object(t, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: web, %s}, spec: %s}", g.pick(metadata), spec))
	}
	return frontendtest.Object(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
 spec: {selector: {matchLabels: {app: web}}, template: {metadata: {%s}, spec: %s}}}`, g.pick(metadata), spec))
}

func setOf(t *testing.T, bylaws ...string) *frontend.Set {
	return load(frontendtest.Objects(t, strings.Join(bylaws, "")), nil)
}

// mutated returns an object after mutation, with its defaults, so that an empty list is the same as none.
func mutated(t *testing.T, checker *check.Checker, object *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	judged := checker.Judge(check.Request{Object: object})
	if len(judged.Findings) > 0 {
		t.Fatal(judged.Findings)
	}
	decoded, _ := schema.BuiltIn().Decode(judged.Mutated)
	return decoded
}

const objectsPerSeed = 6

func TestFusedEqualsSeparateAndTwiceEqualsOnce(t *testing.T) {
	for seed := range uint64(testcluster.Size(30, 1000)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := generator{rand.New(rand.NewPCG(seed, 1))}
			bylaws := g.bylaws()
			t.Log(bylaws)
			fused, alone := checkerOf(t, setOf(t, bylaws...)), make([]*check.Checker, len(bylaws))
			for i, b := range bylaws {
				alone[i] = checkerOf(t, setOf(t, b))
			}
			output, _ := setOf(t, bylaws...).Compile(compile.Options{Offline: true})
			for range objectsPerSeed {
				object := g.object(t)
				separate := object
				for i, checker := range alone {
					separate = mutated(t, checker, separate)
					same(t, fmt.Sprint("b", i, " twice"), separate, mutated(t, checker, separate))
				}
				once := mutated(t, fused, object)
				same(t, "fused", separate, once)
				// A rule may read what a later one writes. The API server must then not run the policy again.
				if output.Mutating[0].MAP.Spec.ReinvocationPolicy == admissionv1.IfNeededReinvocationPolicy {
					same(t, "fused twice", once, mutated(t, fused, once))
				}
			}
		})
	}
}

func same(t *testing.T, what string, want, got *unstructured.Unstructured) {
	t.Helper()
	if diff := cmp.Diff(want.Object, got.Object); diff != "" {
		t.Fatalf("%s differs:\n%s", what, diff)
	}
}

func TestOfflineEqualsTheServer(t *testing.T) {
	c := server(t)
	seeds := testcluster.Size(15, 200)
	generators, sets, labels := make([]generator, seeds), make([]*frontend.Set, seeds), make([]string, seeds)
	for seed := range seeds {
		generators[seed] = generator{rand.New(rand.NewPCG(uint64(seed), 2))}
		sets[seed] = setOf(t, generators[seed].bylaws()...)
		labels[seed] = install(t, c, sets[seed])
	}
	c.WaitForMutations(t)
	for seed, g := range generators {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			checker := checkerOf(t, sets[seed])
			for range objectsPerSeed {
				object := labelled(t, g.object(t), labels[seed])
				if !agree(t, c, object, checker.Judge(check.Request{Object: object}).Mutated, labels[seed]) {
					t.Error("the result is not valid")
				}
			}
		})
	}
}
