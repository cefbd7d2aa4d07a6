package admission

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// changeShapes holds the sorts of change that policies commonly make, each with a place for a number.
var changeShapes = []string{
	`field: metadata.labels.label-%d, default: x`,
	`field: metadata.annotations.note-%d, set: x`,
	`field: spec.tolerations, add: {key: taint-%d, operator: Exists}`,
	`field: "containers[*].env", add: {name: VARIABLE_%d, value: x}`,
	`field: spec.nodeSelector.pool-%d, default: x`,
}

// BenchmarkMutation compares 20 changes in one fused policy with the same changes in 20 policies.
// Those run once each, which is their cheapest form.
func BenchmarkMutation(b *testing.B) {
	pod, _ := pods(b)
	m := newMeter(b, pod, testcluster.MutationFlags...)
	bylaws := make([]compile.Bylaw, 20)
	for i := range bylaws {
		bylaws[i].Name = fmt.Sprintf("change-%02d", i)
		spec := `{action: Enforce, match: {kinds: [Pod]}, podControllers: None, rules: [{name: change, ` + changeShapes[i%len(changeShapes)] + `}]}`
		testcluster.Must(b, yaml.UnmarshalStrict(fmt.Appendf(nil, spec, i), &bylaws[i].Spec))
	}
	probes := []probe{{pod, false}}
	for _, name := range []string{"fused", "separate"} {
		c := m.contender(name, name, pod, pod)
		output, faults := compile.Compile(bylaws, compile.Options{Catalog: schema.BuiltIn(), Separate: name == "separate"})
		if len(faults) > 0 {
			b.Fatal(faults)
		}
		for _, p := range output.Mutating {
			if p.Binding.Spec.MatchResources = (&admissionv1.MatchResources{NamespaceSelector: c.namespace}); name == "separate" {
				p.MAP.Spec.ReinvocationPolicy = admissionv1.NeverReinvocationPolicy
			}
			m.ApplyObjects(b, p.MAP, p.Binding)
		}
		probes = append(probes, c.passing)
	}
	m.WaitForMutations(b)
	for _, p := range probes[1:] {
		testcluster.Eventually(b, func() error { return m.gains(p.pod, len(bylaws)/len(changeShapes)) })
	}

	timed := m.timeInTurns(probes...)
	m.base = timed[0]
	m.record("neither", timed[0])
	b.ReportMetric(m.record("20 changes, fused", timed[1])/m.record("20 changes, separate", timed[2]), "fused/separate")
}

// gains tests that the API server makes so many changes of each shape to a Pod.
func (m *meter) gains(pod *corev1.Pod, each int) error {
	changed := pod.DeepCopy()
	if err := m.Client.Create(m.b.Context(), changed, client.DryRunAll); err != nil {
		return err
	}
	count := func(p *corev1.Pod, more int) []int {
		return []int{len(p.Labels) + more, len(p.Annotations) + more, len(p.Spec.NodeSelector) + more, len(p.Spec.Containers[0].Env) + more}
	}
	if diff := cmp.Diff(count(pod, each), count(changed, 0)); diff != "" {
		return fmt.Errorf("the counts of labels, annotations, node labels and variables differ:\n%s", diff)
	}
	return nil
}
