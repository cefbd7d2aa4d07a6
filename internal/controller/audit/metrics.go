package audit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

var violations = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bylaw_violations",
	Help: "The violations in live objects, counted as reports count them.",
}, []string{"namespace", "policy", "action", "result"})

// countViolations replaces the series of a namespace.
func countViolations(namespace string, trees []ownership.Tree) {
	counts := map[eval.Finding]int{}
	for _, tree := range trees {
		for _, v := range tree.Violations {
			if f := v.Value(); isDecided(v) {
				counts[eval.Finding{Owner: f.Owner, Policy: f.Policy, Action: f.Action, Result: f.Result}]++
			}
		}
	}
	violations.DeletePartialMatch(prometheus.Labels{"namespace": namespace})
	for f, n := range counts {
		violations.WithLabelValues(namespace, policyOf(f), string(f.Action), string(f.Result)).Set(float64(n))
	}
}
