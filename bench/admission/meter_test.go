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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var requests = flag.Int("requests", 100, "how many requests to time for each figure")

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
func newMeter(b *testing.B, pod *corev1.Pod) *meter {
	m := &meter{Cluster: testcluster.Start(b, testcluster.Options{NoControllerManager: true}), b: b}
	m.table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(m.table, "\n\tmedian ms\tp99 ms\tserver CPU ms\tadded to median\t")
	b.Cleanup(func() { testcluster.Must(b, m.table.Flush()) })
	m.Namespace(b, pod.Namespace, nil)
	m.time(pod, false) // A new server is slow at first.
	m.base = m.time(pod, false)
	m.record("no policy", m.base)
	return m
}

// probe is a Pod, with the verdict that it must get.
type probe struct {
	pod     *corev1.Pod
	refused bool
}

func (m *meter) time(pod *corev1.Pod, refused bool) figures {
	return m.timeInTurns(probe{pod, refused})[0]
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

// under times a Pod that passes and one that is refused, and returns what was added to the first.
func (m *meter) under(name string, policies []compile.Policy, good, bad *corev1.Pod) float64 {
	m.enforce(policies)
	added := m.record(name+", passing", m.time(good, false))
	m.record(name+", refused", m.time(bad, true))

	generated := client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}
	testcluster.Must(m.b, m.Client.DeleteAllOf(context.Background(), &admissionv1.ValidatingAdmissionPolicyBinding{}, generated))
	testcluster.Must(m.b, m.Client.DeleteAllOf(context.Background(), &admissionv1.ValidatingAdmissionPolicy{}, generated))
	m.WaitForPolicies(m.b)
	return added
}

// compare reports what fused output adds to a passing request, as a share of what separate output adds.
func (m *meter) compare(name string, bylaws []compile.Bylaw, good, bad *corev1.Pod) {
	fused := m.under(name+" fused", compiled(m.b, bylaws, compile.Options{}), good, bad)
	separate := m.under(name+" separate", compiled(m.b, bylaws, compile.Options{Separate: true}), good, bad)
	m.b.ReportMetric(fused/separate, "fused/separate@"+name)
}

func compiled(b *testing.B, bylaws []compile.Bylaw, options compile.Options) []compile.Policy {
	options.Catalog = schema.BuiltIn()
	output, diagnostics := compile.Compile(bylaws, options)
	if diagnostics.Has(diag.Error) {
		b.Fatal(diagnostics)
	}
	return output.Policies
}
