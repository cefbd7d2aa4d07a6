package enforce

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var bylawsGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bylaw_bylaws", Help: "ClusterBylaws and Bylaws, by the reason of their Enforced condition.",
}, []string{"reason"})
