// Package generate_test compares generation with writing the same objects directly:
//
//	go test ./bench/generate -run '^$' -bench . -benchtime 1x
package generate_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var namespaces = flag.Int("namespaces", 1000, "how many namespaces get the objects")

func TestMain(m *testing.M) { controllertest.Main(m) }

// Each has places for its name and its namespace.
var objects = []string{
	"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s, namespace: %q}, spec: {podSelector: {}}}",
	"{apiVersion: v1, kind: ResourceQuota, metadata: {name: %s, namespace: %q}, spec: {hard: {services: '10'}}}",
	"{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %q}, data: {token: c2VjcmV0}}",
}

// BenchmarkGeneration times a client that creates three objects in each namespace, eight at a time as the
// controller does, and then a bylaw from its creation until its condition Generated is true.
func BenchmarkGeneration(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{NoControllerManager: true})
	controllertest.Install(b, c, "--features=enforce,generate")
	controller := controllertest.Start(b, c)
	var homes, direct []client.Object
	for i := range *namespaces {
		homes = append(homes, testcluster.Objects(b, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}", i))...)
		for _, object := range objects {
			direct = append(direct, testcluster.Objects(b, fmt.Sprintf(object, "direct", fmt.Sprint("team-", i)))...)
		}
	}
	create(b, c, homes)
	baseline := create(b, c, direct)

	var entries []string
	for i, object := range objects {
		entries = append(entries, fmt.Sprintf("{name: entry-%d, object: %s}", i, fmt.Sprintf(object, "generated", "${object.metadata.name}")))
	}
	began := time.Now()
	c.Apply(b, `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: baseline},
		spec: {action: Enforce, match: {kinds: [Namespace], names: ["team-*"]}, generate: [`+strings.Join(entries, ", ")+"]}}")
	controllertest.Await(b, c, "baseline", v1alpha1.ConditionGenerated, "Generated")
	took := time.Since(began)
	controllertest.AwaitEnforced(b, c, "baseline")
	var bylaw v1alpha1.ClusterBylaw
	testcluster.Must(b, c.Client.Get(b.Context(), client.ObjectKey{Name: "baseline"}, &bylaw))
	for _, entry := range bylaw.Status.Generated {
		if int(entry.Made) != *namespaces {
			b.Fatalf("the status counts %+v", entry)
		}
	}

	const quiet = 10 * time.Second
	before := c.Writes(b)
	time.Sleep(quiet)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(baseline.Seconds(), "direct-s")
	b.ReportMetric(took.Seconds()/baseline.Seconds(), "ratio")
	b.ReportMetric(c.Writes(b)-before, "writes-afterwards")
	b.ReportMetric(float64(controller.Usage(b).PeakResident)/(1<<20), "peak-MiB")
}

func create(b *testing.B, c *testcluster.Cluster, all []client.Object) time.Duration {
	var group errgroup.Group
	group.SetLimit(8)
	began := time.Now()
	for _, object := range all {
		group.Go(func() error { return c.Client.Create(b.Context(), object) })
	}
	testcluster.Must(b, group.Wait())
	return time.Since(began)
}
