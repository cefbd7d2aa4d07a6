package rollout

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	registry = promauto.With(metrics.Registry)

	serversGauge = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "bylaw_api_servers", Help: "API servers in the last round of proof: answering, or unreachable and so left out.",
	}, []string{"state"})
	frozenGauge = registry.NewGauge(prometheus.GaugeOpts{
		Name: "bylaw_params_frozen", Help: "1 while an API server has stopped following ConfigMaps that bylaws refer to.",
	})
	pausedGauge = registry.NewGauge(prometheus.GaugeOpts{
		Name: "bylaw_paused", Help: "1 while the controller is paused.",
	})
	proofSeconds = registry.NewHistogram(prometheus.HistogramOpts{
		Name: "bylaw_proof_round_seconds", Help: "How long the API servers took to load the sentinel.",
		Buckets: []float64{0.5, 1.1, 2, 5, 10, 30},
	})
	proofFailures = registry.NewCounter(prometheus.CounterOpts{
		Name: "bylaw_proof_failures_total", Help: "Rounds of proof that failed.",
	})
	writes = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "bylaw_policy_writes_total", Help: "Attempts to put or delete admission policies and bindings, the sentinel aside.",
	}, []string{"verb"})
	drift = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "bylaw_drift_repairs_total", Help: "Admission policies and bindings that someone else edited or deleted.",
	}, []string{"change"})
)

// resetMetrics forgets what an earlier leader in this process saw, and shows each counter from zero,
// so that its first increase is one.
func resetMetrics() {
	serversGauge.Reset()
	frozenGauge.Set(0)
	pausedGauge.Set(0)
	drift.WithLabelValues("edited")
	drift.WithLabelValues("deleted")
	writes.WithLabelValues("put")
	writes.WithLabelValues("delete")
}

func count(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
