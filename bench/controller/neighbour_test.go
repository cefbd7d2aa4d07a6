package controller

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var busyBylaws = flag.Int("busy-bylaws", 50, "the Bylaws that the busy tenant keeps rewriting")

// expensive returns a Bylaw with many rules that are long to compile. No two edits share a rule.
func expensive(name string, rules, edit int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "{apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, metadata: {namespace: busy, name: %s}, spec: {action: Enforce, match: {kinds: [Pod]}, rules: [", name)
	for i := range rules {
		fmt.Fprintf(&text, "{name: r%d, podSecurity: {level: %s, exclude: [{control: Capabilities, images: [%s-%d-%d]}]}},",
			i, []string{"restricted", "baseline"}[i%2], name, edit, i)
	}
	return text.String() + "]}}"
}

// mostRules returns how many such rules the compiler accepts in one Bylaw.
func mostRules(b *testing.B) int {
	return sort.Search(16, func(n int) bool {
		var bylaw v1alpha1.Bylaw
		testcluster.Must(b, yaml.Unmarshal([]byte(expensive("largest", n+1, 99999)), &bylaw))
		_, faults := compile.Compile([]compile.Bylaw{{Namespace: bylaw.Namespace, Name: bylaw.Name, Spec: bylaw.Spec}},
			compile.Options{Catalog: schema.BuiltIn(), Version: expr.DefaultVersion})
		return faults.Has(diag.Error)
	})
}

func median(seconds []float64) float64 { return slices.Sorted(slices.Values(seconds))[len(seconds)/2] }

// BenchmarkBusyNeighbour times a tenant's edits, alone and then while another tenant keeps rewriting
// many of the most expensive Bylaws that are accepted.
func BenchmarkBusyNeighbour(b *testing.B) {
	rules := mostRules(b)
	c := installed(b, "--features=enforce")
	c.Namespace(b, "busy", nil)
	controllertest.Start(b, c, "-v=0")
	limit := 0
	timeEdits := func(n int) (seconds []float64) {
		for range n {
			start := time.Now()
			limit++
			c.Apply(b, replicas("default/quiet", limit, ""))
			controllertest.AwaitEnforced(b, c, "default/quiet")
			seconds = append(seconds, time.Since(start).Seconds())
		}
		return seconds
	}
	timeEdits(1)
	alone := timeEdits(*edits)

	ctx, stop := context.WithCancel(b.Context())
	var neighbour sync.WaitGroup
	neighbour.Go(func() {
		edit := 0
		wait.UntilWithContext(ctx, func(context.Context) {
			edit++
			if err := c.TryApply(b, expensive(fmt.Sprint("b", edit%*busyBylaws), rules, edit)); err != nil {
				b.Error(err)
			}
		}, 100*time.Millisecond)
	})
	beside := timeEdits(*edits)
	stop()
	neighbour.Wait()
	controllertest.Await(b, c, "busy/b1", v1alpha1.ConditionAccepted, "Compiled") // The neighbour was not merely refused.

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(rules), "rules")
	b.ReportMetric(median(alone), "alone-s")
	b.ReportMetric(median(beside)/median(alone), "median-ratio")
	b.ReportMetric(slices.Max(beside)/median(alone), "worst-ratio")
}

// BenchmarkAllBindingsDeleted times how long the controller takes to restore them, from the end of the deletion.
func BenchmarkAllBindingsDeleted(b *testing.B) {
	c := installed(b, "--features=enforce")
	controllertest.Start(b, c)
	c.Apply(b, replicas("limit", 3, "")+"\n---\n"+replicas("default/limit", 2, ""))
	controllertest.AwaitEnforced(b, c, "limit", "default/limit")
	kubectl := func(args ...string) string {
		out, err := c.Kubectl(b, "", args...)
		testcluster.Must(b, err)
		return out
	}
	bindings := func() string { return kubectl("get", "validatingadmissionpolicybindings", "-o", "name") }
	all := bindings()
	kubectl("delete", "validatingadmissionpolicybindings", "--all", "--wait=false")
	start := time.Now()
	testcluster.Eventually(b, func() error {
		if now := bindings(); now != all {
			return fmt.Errorf("only these are back:\n%s", now)
		}
		return nil
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(start).Seconds(), "restored-s")
}
