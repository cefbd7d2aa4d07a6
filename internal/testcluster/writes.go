package testcluster

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
)

var (
	writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*dry_run="",.*resource="([^"]+)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)
	// heartbeats are what the API server itself keeps writing.
	heartbeats = []string{"leases", "endpoints", "endpointslices"}
)

// Writes returns how many requests to write the API server has had, whether they changed anything or not.
func (c *Cluster) Writes(t testing.TB) (total float64) {
	metrics, err := c.Kubectl(t, "", "get", "--raw", "/metrics")
	Must(t, err)
	for _, counter := range writeCounter.FindAllStringSubmatch(metrics, -1) {
		count, err := strconv.ParseFloat(counter[2], 64)
		Must(t, err)
		if !slices.Contains(heartbeats, counter[1]) {
			total += count
		}
	}
	if total == 0 {
		t.Fatal("the API server's metrics show no write at all, so they are being misread")
	}
	return total
}
