package lower

import (
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// hasPassed tests whether a request shows that a moment has passed, with no help from the controller.
//
// The API server writes its own time into a new object, and into the managedFields of one that changes.
// A client can clear the latter, and a deletion has neither. So where nobody has told the compiler the
// time, and it will not be run again, a request that shows no time counts as late.
//
// It reads the new object even on the builder of the old one, so that both agree on what is excepted.
func (b *ObjectBuilder) hasPassed(moment *metav1.Time) expr.Expr {
	if moment == nil {
		return expr.False
	}
	written := expr.Template(`(object.?metadata.?managedFields.orValue(null) == null ? [] : object.metadata.managedFields.map(entry, dyn(entry.?time.orValue(null))))`)
	times := b.Share("writeTimes", expr.Template(`([dyn(object.?metadata.?creationTimestamp.orValue(null))] + _0).filter(time, time != null)`, written))
	// Times in UTC are in the order of their texts.
	passed := expr.Template("_0.exists(time, time >= _1)", times, expr.String(moment.UTC().Format(time.RFC3339)))
	if b.Timeless {
		return expr.Or(passed, expr.And(expr.Not(policy.OperationIs(b.view.Operations, admissionv1.Create)), expr.Template("size(_0) < 2", times)))
	}
	return passed
}
