package controller

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// BenchmarkProof times an edit from its apply to Enforced=True, for each way that a change can travel.
func BenchmarkProof(b *testing.B) {
	c := installed(b, "--features=enforce")
	controllertest.Start(b, c)
	for _, way := range []struct {
		name, key string
		more      []string
	}{
		{"edited in place", "in-place", []string{""}},
		{"moved to another policy", "moved", []string{"onError: Allow", "onError: Deny"}},
		{"a tenant's", "default/tenant", []string{""}},
	} {
		b.Run(way.name, func(b *testing.B) {
			var seconds []float64
			for edit := range *edits + 1 {
				start := time.Now()
				c.Apply(b, replicas(way.key, edit, way.more[edit%len(way.more)]))
				controllertest.AwaitEnforced(b, c, way.key)
				seconds = append(seconds, time.Since(start).Seconds())
			}
			seconds = slices.Sorted(slices.Values(seconds[1:])) // The first creates the bylaw.
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds[len(seconds)/2], "median-s")
			b.ReportMetric(seconds[len(seconds)-1], "max-s")
		})
	}
}

// BenchmarkTenants gives each of many namespaces a Bylaw, of which there are ten sorts, and then edits one.
func BenchmarkTenants(b *testing.B) {
	c := installed(b, "--features=enforce")
	keys := make([]string, *tenants)
	createMany(b, c, *tenants, func(i int) string {
		keys[i] = fmt.Sprintf("tenant-%d/limits", i)
		return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: tenant-%d}}\n---\n%s", i, replicas(keys[i], i%10, ""))
	})
	metrics, start := testcluster.FreeAddress(b), time.Now()
	controller := controllertest.Start(b, c, "--metrics-address="+metrics, "-v=0")
	controllertest.AwaitEnforced(b, c, keys...)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(start).Seconds(), "all-proven-s")

	const puts = `bylaw_policy_writes_total{verb="put"}`
	writes, start := controllertest.Metric(b, metrics, puts, 1), time.Now()
	c.Apply(b, replicas(keys[0], 99, ""))
	controllertest.AwaitEnforced(b, c, keys[0])
	b.ReportMetric(time.Since(start).Seconds(), "one-edit-s")
	b.ReportMetric(controllertest.Metric(b, metrics, puts, 1)-writes, "one-edit-writes")
	b.ReportMetric(float64(controller.Usage(b).PeakResident)/mebibyte, "peak-MiB")
}
