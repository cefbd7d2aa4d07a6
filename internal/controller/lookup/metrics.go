package lookup

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

func gauge(name, help string) *prometheus.GaugeVec {
	return promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: "bylaw_index_" + name, Help: help}, []string{"bylaw"})
}

var (
	ageGauge        = gauge("age_seconds", "How long ago a ClusterBylaw's index was last known to be current.")
	bytesGauge      = gauge("bytes", "The size of a ClusterBylaw's index, which holds at most 1 MiB.")
	objectsGauge    = gauge("objects", "The objects that a ClusterBylaw's index describes.")
	duplicatesGauge = gauge("duplicates", "The objects that hold a unique value which another held first.")
	readyGauge      = gauge("ready", "1 if a ClusterBylaw's index is whole and current.")

	gauges = []*prometheus.GaugeVec{ageGauge, bytesGauge, objectsGauge, duplicatesGauge, readyGauge}
)

func setMetrics(bylaw string, status *v1alpha1.IndexStatus, ready bool) {
	ageGauge.WithLabelValues(bylaw).Set(time.Since(status.ObservedAt.Time).Seconds())
	bytesGauge.WithLabelValues(bylaw).Set(float64(status.Bytes))
	objectsGauge.WithLabelValues(bylaw).Set(float64(status.Objects))
	duplicatesGauge.WithLabelValues(bylaw).Set(float64(status.Duplicates))
	if ready {
		readyGauge.WithLabelValues(bylaw).Set(1)
	} else {
		readyGauge.WithLabelValues(bylaw).Set(0)
	}
}

func deleteMetrics(bylaw string) {
	for _, g := range gauges {
		g.DeleteLabelValues(bylaw)
	}
}

func resetMetrics() {
	for _, g := range gauges {
		g.Reset()
	}
}
