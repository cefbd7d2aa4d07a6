package controller

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var (
	hosts  = flag.Int("hosts", 20_000, "the Ingresses in the large index")
	probes = flag.Int("probes", 300, "the requests to time against each index")
)

const fewHosts, teams = 100, 50

func hostOf(i int) string { return fmt.Sprintf("service-%d.apps.example.com", i) }

func ingress(name, host string) *networkingv1.Ingress {
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-0", Name: name},
		Spec:       networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{Host: host}}},
	}
}

// BenchmarkIndex compares a cluster that has few Ingresses with one that has many, under a rule that
// their hosts are unique. The requests take turns, so that a change in the machine's speed hits both alike.
func BenchmarkIndex(b *testing.B) {
	sizes := []int{fewHosts, *hosts}
	clusters, controllers := make([]*testcluster.Cluster, len(sizes)), make([]*testcluster.Process, len(sizes))
	for i, size := range sizes {
		c := installed(b, "--features=enforce")
		createMany(b, c, teams, func(n int) string {
			return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}", n)
		})
		createMany(b, c, size, func(n int) string {
			return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: team-%d, name: ingress-%d}, spec: {rules: [{host: %s}]}}", n%teams, n, hostOf(n))
		})
		clusters[i], controllers[i] = c, controllertest.Start(b, c, "-v=0")
		c.Apply(b, `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: hosts},
  spec: {action: Enforce, match: {kinds: [Ingress]}, rules: [{name: unique, field: "spec.rules[*].host", unique: Cluster}]}}`)
		controllertest.AwaitEnforced(b, c, "hosts")
	}

	latencies := make([][]float64, len(sizes))
	for n := range *probes {
		for i, c := range clusters {
			start := time.Now()
			testcluster.Must(b, c.Client.Create(b.Context(), ingress("probe", hostOf(n)+".free"), client.DryRunAll))
			latencies[i] = append(latencies[i], time.Since(start).Seconds()*1000)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(latencies[1])/median(latencies[0]), "many/few")
	for i, name := range []string{"few", "many"} {
		lags := lagsOf(b, clusters[i])
		b.ReportMetric(median(latencies[i]), name+"-request-ms")
		b.ReportMetric(median(lags), name+"-lag-ms")
		b.ReportMetric(slices.Max(lags), name+"-max-lag-ms")
		b.ReportMetric(float64(controllers[i].Usage(b).PeakResident)/mebibyte, name+"-peak-MiB")
	}
}

// lagsOf times each of some creations from its start until a second claim of its host is refused.
func lagsOf(b *testing.B, c *testcluster.Cluster) (milliseconds []float64) {
	for n := range *edits {
		host, start := hostOf(n)+".new", time.Now()
		testcluster.Must(b, c.Client.Create(b.Context(), ingress(fmt.Sprint("new-", n), host)))
		var refusal error
		for refusal == nil && time.Since(start) < testcluster.Patience {
			refusal = c.Client.Create(b.Context(), ingress("probe", host), client.DryRunAll)
		}
		testcluster.Must(b, testcluster.Refusal(refusal, "is taken"))
		milliseconds = append(milliseconds, time.Since(start).Seconds()*1000)
	}
	return milliseconds
}
