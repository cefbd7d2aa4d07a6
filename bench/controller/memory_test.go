package controller

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
)

// BenchmarkUnlabelled compares the memory of a controller with all features, on a cluster with few
// ConfigMaps and Secrets and on one with many that are not parameters. Each holds 4 KiB.
func BenchmarkUnlabelled(b *testing.B) {
	c := installed(b)
	c.Apply(b, `{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, labels: {bylaw.dev/params: cluster}}, data: {most: "5"}}`)
	peak := func(most int) float64 {
		controller := controllertest.Start(b, c)
		defer controller.Kill()
		c.Apply(b, replicas("limits", most, "params: {configMap: {namespace: default, name: limits}}"))
		controllertest.AwaitEnforced(b, c, "limits")
		return float64(controller.Usage(b).PeakResident) / mebibyte
	}
	few := peak(1)
	createMany(b, c, *objects, func(i int) string {
		rest := fmt.Sprintf("apiVersion: v1, metadata: {namespace: default, name: bulk-%d}, data: {k: %s}}", i, strings.Repeat("AAAA", 1024))
		return "{kind: ConfigMap, " + rest + "\n---\n{kind: Secret, " + rest
	})
	many := peak(2)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(few, "few-MiB")
	b.ReportMetric(many, "many-MiB")
	b.ReportMetric(many/few, "ratio")
}
