package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestASubresourceIsMatchedOnlyWhereItCanChangeAVerdict(t *testing.T) {
	const deployments, pods, few = "match: {kinds: [Deployment]}, ", "match: {kinds: [Pod]}, ", "rules: [{name: r, field: spec.replicas, maximum: 3}]"
	for _, test := range []struct{ key, spec, want string }{
		{"p", deployments + few, "deployments/scale"},
		{"shop/p", deployments + few, "deployments/scale"},
		{"p", deployments + "rules: [{name: r, field: spec, require: self.replicas <= 3}]", "deployments/scale"},
		{"p", deployments + "variables: [{name: v, expression: object.spec.replicas}], rules: [{name: r, require: 'oldObject == null || variables.v < 3'}]", "deployments/scale"},
		{"p", "match: {kinds: ['apps/*']}, " + few, "*/scale"},
		{"p", "match: {kinds: [Deployment], operations: [CREATE]}, " + few, ""},
		{"p", deployments + "indirectChanges: Allow, " + few, ""},
		{"p", deployments + "rules: [{name: r, field: spec.paused, enum: [false]}]", ""},
		{"p", deployments + "rules: [{name: r, require: object.spec.replicas > object.spec.minReadySeconds}]", "unjudged-subresource"},
		{"p", deployments + "rules: [{name: r, field: spec, immutable: true}]", "unjudged-subresource"},
		{"p", "match: {kinds: [Deployment], objectSelector: {matchLabels: {a: b}}}, " + few, "unjudged-subresource"},
		{"p", "match: {kinds: [Namespace]}, rules: [{name: r, field: metadata.labels.owner, required: true}]", "namespaces/finalize namespaces/status"},
		{"p", pods + "rules: [{name: r, field: metadata.labels.owner, required: true}]", "pods/status"},
		{"shop/p", pods + "rules: [{name: r, field: metadata.labels.owner, required: true}]", ""},
		{"p", pods + "rules: [{name: r, field: spec.nodeName, pattern: ^worker}]", "pods/binding"},
		{"p", pods + "rules: [{name: r, require: '!has(object.spec.nodeName)'}]", ""},
		{"p", pods + "rules: [{name: r, field: spec.containers, immutable: true}]", "pods/resize"},
		{"p", pods + "rules: [{name: r, field: 'containers[*].image', pattern: ^a}]", ""},
	} {
		output, faults := compile.Compile([]compile.Bylaw{bylaw(t, test.key, "{"+test.spec+"}")}, compile.Options{Catalog: schema.BuiltIn(), Version: expr.OldestVersion})
		var got []string
		for _, fault := range faults {
			got = append(got, fault.ID)
		}
		for _, p := range output.Policies {
			for _, rule := range p.VAP.Spec.MatchConstraints.ResourceRules {
				got = append(got, slices.DeleteFunc(slices.Clone(rule.Resources), func(name string) bool {
					return !strings.Contains(name, "/") || name == "pods/ephemeralcontainers"
				})...)
			}
		}
		if diff := cmp.Diff(test.want, strings.Join(slices.Sorted(slices.Values(got)), " ")); diff != "" {
			t.Errorf("%s (-want +got):\n%s%v", test.spec, diff, faults)
		}
	}
}

func TestAnAttachedBylawSaysThatAScaleDoesNotShowItsLabel(t *testing.T) {
	b := bylaw(t, "shop/p", "{match: {kinds: [Deployment]}, rules: [{name: r, field: spec.replicas, maximum: 3}]}")
	b.AttachedBy = "example.com/attached"
	output, faults := compile.Compile([]compile.Bylaw{b}, compile.Options{Catalog: schema.BuiltIn(), Version: expr.OldestVersion})
	if len(output.Policies) != 1 || len(faults) != 1 || faults[0].ID != "unjudged-subresource" {
		t.Errorf("got %v for\n%s", faults, output)
	}
}

const scaled = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.workers.count, statusReplicasPath: .status.count}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func (s server) detours(t *testing.T) {
	s.Apply(t, scaled)
	testcluster.Eventually(t, func() error {
		return s.TryApply(t, `
{apiVersion: example.com/v1, kind: Pool, metadata: {name: detour}, spec: {workers: {count: 1}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: detour, labels: {owner: ann}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: detour, labels: {owner: ann}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: detour}
spec: {replicas: 2, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}
`)
	})
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, yaml.Unmarshal([]byte(scaled), &crd))
	s.enforce(t, mustCompile(t, compile.Options{Version: s.version, Catalog: schema.BuiltIn().WithCRDs(&crd)},
		bylaw(t, "few", "{match: {kinds: [Deployment]}, rules: [{name: replicas, field: spec.replicas, minimum: 1, maximum: 3}]}"),
		bylaw(t, "pool", "{match: {kinds: [example.com/Pool]}, rules: [{name: count, field: spec.workers.count, maximum: 3}, {name: state, field: status.state, enum: [up]}]}"),
		bylaw(t, "owned", "{match: {kinds: [Pod, Namespace]}, existing: Deny, rules: [{name: owner, field: metadata.labels.owner, required: true}]}"),
		bylaw(t, "placed", "{match: {kinds: [Pod]}, rules: [{name: node, field: spec.nodeName, pattern: ^worker}]}"),
	))
	const disown = `--subresource=status -p {"metadata":{"labels":{"owner":null}}}`
	for command, refusal := range map[string]string{
		`deployment --subresource=scale -p {"spec":{"replicas":3}}`: "",
		`deployment --subresource=scale -p {"spec":{"replicas":9}}`: "few/replicas: spec.replicas: must be at most 3, not 9",
		`deployment --subresource=scale -p {"spec":{"replicas":0}}`: "few/replicas: spec.replicas: must be at least 1, not 0",
		`pool --subresource=scale -p {"spec":{"replicas":3}}`:       "",
		`pool --subresource=scale -p {"spec":{"replicas":4}}`:       "pool/count: spec.workers.count: must be at most 3",
		`pool --subresource=status -p {"status":{"state":"up"}}`:    "",
		`pool --subresource=status -p {"status":{"state":"down"}}`:  "pool/state",
		`pod --subresource=status -p {"status":{"message":"fine"}}`: "",
		"pod " + disown:       "owned/owner",
		"namespace " + disown: "owned/owner",
		"pod " + disown + " --as=system:node:a --as-group=system:masters": "",
	} {
		words := strings.Fields(command)
		_, err := s.Kubectl(t, "", slices.Concat([]string{"patch", words[0], "detour", "--type=merge", "--dry-run=server"}, words[1:])...)
		if refusal != "" {
			err = testcluster.Refusal(err, refusal)
		}
		if err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
	binding := func(node string) *corev1.Binding {
		return &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "detour"}, Target: corev1.ObjectReference{Name: node}}
	}
	must(t, testcluster.Refusal(s.Client.SubResource("binding").Create(t.Context(), pod("detour"), binding("master")), "placed/node"))
	must(t, testcluster.Refusal(s.Client.Create(t.Context(), binding("master")), "placed/node"))
	must(t, s.Client.SubResource("binding").Create(t.Context(), pod("detour"), binding("worker")))
}

// clock compiles with no time, or with one before both exceptions end. Only one of them has.
func (s server) clock(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, creationTimestamp: '2000-01-01T00:00:00Z'}, data: {a: %s}}"
	testcluster.Eventually(t, func() error { return s.TryApply(t, fmt.Sprintf(configMap, "live-old", "good")) })
	b := bylaw(t, "p", `{match: {kinds: [ConfigMap], names: ["live*", "ended*"]}, rules: [{name: value, field: data.a, enum: [good]}], exceptions: [
		{name: live, expires: "2999-01-01T00:00:00Z", match: {names: ["live*"]}}, {name: ended, expires: "2010-01-01T00:00:00Z", match: {names: ["ended*"]}}]}`)
	for _, then := range []time.Time{{}, time.Date(2005, 1, 1, 0, 0, 0, 0, time.UTC)} {
		output, faults := compile.Compile([]compile.Bylaw{b}, compile.Options{Catalog: schema.BuiltIn(), Version: s.version, Now: then})
		if faults.Has(diag.Error) {
			t.Fatal(faults)
		}
		s.enforce(t, output.Policies)
		create := func(name string) error {
			_, err := s.DryRun(t, testcluster.Objects(t, fmt.Sprintf(configMap, name, "bad"))[0])
			return err
		}
		must(t, create("live"))
		must(t, testcluster.Refusal(create("ended"), "p/value"))

		var stored corev1.ConfigMap
		must(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "live-old"}, &stored))
		stored.Data["a"] = "bad"
		must(t, s.Client.Update(t.Context(), stored.DeepCopy(), client.DryRunAll))
		if stored.ManagedFields = []metav1.ManagedFieldsEntry{{}}; then.IsZero() {
			must(t, testcluster.Refusal(s.Client.Update(t.Context(), &stored, client.DryRunAll), "p/value"))
		}
	}
}
