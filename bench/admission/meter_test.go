// Package admission measures what policies add to a request on a real API server.
package admission

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var requests = flag.Int("requests", 300, "how many requests to time for each figure")

// figures is what a dry-run create costs, in milliseconds.
type figures struct{ median, p99, cpu float64 }

// meter times dry-run creates, one at a time, and prints a table of what it found.
type meter struct {
	*testcluster.Cluster
	b     *testing.B
	table *tabwriter.Writer
	// base is the cost of the Pod with no policy.
	base figures
}

// newMeter starts a control plane and times the Pod on it.
func newMeter(b *testing.B, pod *corev1.Pod, serverFlags ...string) *meter {
	m := &meter{Cluster: testcluster.Start(b, testcluster.Options{NoControllerManager: true, APIServerFlags: serverFlags}), b: b}
	m.table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(m.table, "\n\tmedian ms\tp99 ms\tserver CPU ms\tadded to median\t")
	b.Cleanup(func() { testcluster.Must(b, m.table.Flush()) })
	m.Namespace(b, pod.Namespace, nil)
	m.timeInTurns(probe{pod, false}) // A new server is slow at first.
	m.base = m.timeInTurns(probe{pod, false})[0]
	m.record("no policy", m.base)
	return m
}

// probe is a Pod, with the verdict that it must get.
type probe struct {
	pod     *corev1.Pod
	refused bool
}

// timeInTurns sends ten requests for each probe in turn, so that a change in the machine's speed hits all alike.
func (m *meter) timeInTurns(probes ...probe) []figures {
	const turn = 10
	times, cpu := make([][]float64, len(probes)), make([]float64, len(probes))
	for first := -turn; first < *requests; first += turn {
		for i, p := range probes {
			before := m.APIServers[0].Usage(m.b).CPUSeconds
			for serial := range turn {
				times[i] = append(times[i], m.send(p, first+serial))
			}
			if cpu[i] += m.APIServers[0].Usage(m.b).CPUSeconds - before; first < 0 {
				times[i], cpu[i] = nil, 0 // The first turn only warms up.
			}
		}
	}
	all := make([]figures, len(probes))
	for i, sorted := range times {
		slices.Sort(sorted)
		all[i] = figures{sorted[len(sorted)/2], sorted[len(sorted)*99/100], cpu[i] * 1000 / float64(len(sorted))}
	}
	return all
}

// send times the creation of a Pod that differs from all others, and fails unless it gets the expected verdict.
func (m *meter) send(p probe, serial int) float64 {
	own := p.pod.DeepCopy()
	own.Name = fmt.Sprintf("%s-%d", own.Name, serial)
	own.Spec.Containers[0].Env = append(own.Spec.Containers[0].Env, corev1.EnvVar{Name: "SERIAL", Value: fmt.Sprint(serial)})
	start := time.Now()
	err := m.Client.Create(m.b.Context(), own, client.DryRunAll)
	if (err != nil) != p.refused || p.refused && testcluster.Refusal(err, "denied") != nil {
		m.b.Fatalf("refused: want %t, got %v", p.refused, err)
	}
	return time.Since(start).Seconds() * 1000
}

// record adds a row to the table, and returns what was added to the median.
func (m *meter) record(name string, f figures) float64 {
	fmt.Fprintf(m.table, "%s\t%.1f\t%.1f\t%.1f\t%.1f\t\n", name, f.median, f.p99, f.cpu, f.median-m.base.median)
	return f.median - m.base.median
}

func (m *meter) enforce(policies []compile.Policy) {
	for _, p := range policies {
		m.ApplyObjects(m.b, p.VAP)
		for _, binding := range p.Bindings {
			m.ApplyObjects(m.b, binding)
		}
	}
	m.WaitForPolicies(m.b)
}

// contender is a way to enforce policy, which holds only in a namespace of its own.
type contender struct {
	name             string
	namespace        *metav1.LabelSelector
	passing, refused probe
}

func (m *meter) contender(name, namespace string, good, bad *corev1.Pod) contender {
	m.Namespace(m.b, namespace, nil)
	c := contender{
		name, metav1.SetAsLabelSelector(map[string]string{corev1.LabelMetadataName: namespace}),
		probe{good.DeepCopy(), false}, probe{bad.DeepCopy(), true},
	}
	c.passing.pod.Namespace, c.refused.pod.Namespace = namespace, namespace
	return c
}

// confine binds policies to the contender's namespace.
func (c contender) confine(policies []compile.Policy) []compile.Policy {
	for _, p := range policies {
		for _, binding := range p.Bindings {
			binding.Spec.MatchResources = &admissionv1.MatchResources{NamespaceSelector: c.namespace}
		}
	}
	return policies
}

// shares holds what one contender adds to a request, as a share of what another adds.
type shares struct{ passing, refused float64 }

// race times two contenders in turns with a Pod that meets neither, and returns the first one's shares.
func (m *meter) race(plain *corev1.Pod, first, second contender) shares {
	timed := m.timeInTurns(probe{plain, false}, first.passing, first.refused, second.passing, second.refused)
	m.base = timed[0]
	m.record("neither", timed[0])
	added := shares{m.record(first.name+", passing", timed[1]), m.record(first.name+", refused", timed[2])}
	return shares{added.passing / m.record(second.name+", passing", timed[3]), added.refused / m.record(second.name+", refused", timed[4])}
}

// compare races fused output against separate output.
func (m *meter) compare(name string, bylaws []compile.Bylaw, good, bad *corev1.Pod) {
	fused, separate := m.contender(name+" fused", "fused-"+name, good, bad), m.contender(name+" separate", "separate-"+name, good, bad)
	m.enforce(slices.Concat(
		fused.confine(compiled(m.b, bylaws, compile.Options{})),
		separate.confine(compiled(m.b, bylaws, compile.Options{Separate: true, Prefix: "separate"}))))
	m.b.ReportMetric(m.race(good, fused, separate).passing, "fused/separate@"+name)
	m.clear()
}

// under times a Pod that passes and one that is refused, and returns what was added to the first.
func (m *meter) under(name string, policies []compile.Policy, good, bad *corev1.Pod) float64 {
	m.enforce(policies)
	defer m.clear()
	timed := m.timeInTurns(probe{good, false}, probe{bad, true})
	added := m.record(name+", passing", timed[0])
	m.record(name+", refused", timed[1])
	return added
}

func (m *meter) clear() {
	generated := client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}
	testcluster.Must(m.b, m.Client.DeleteAllOf(context.Background(), &admissionv1.ValidatingAdmissionPolicyBinding{}, generated))
	testcluster.Must(m.b, m.Client.DeleteAllOf(context.Background(), &admissionv1.ValidatingAdmissionPolicy{}, generated))
	m.WaitForPolicies(m.b)
}

func compiled(b *testing.B, bylaws []compile.Bylaw, options compile.Options) []compile.Policy {
	options.Catalog = schema.BuiltIn()
	output, diagnostics := compile.Compile(bylaws, options)
	if diagnostics.Has(diag.Error) {
		b.Fatal(diagnostics)
	}
	return output.Policies
}
