package tree

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// maxMessage keeps a message, which may quote users' text, well within what a condition can hold.
const maxMessage = 4096

// Condition returns a true condition without a time. In this API a condition that is not true is absent.
func Condition(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: diag.Shorten(message, maxMessage)}
}

// Stamp gives each condition the time of the earlier one with its type and reason, or else now.
func Stamp(conditions, earlier []metav1.Condition, now metav1.Time) {
	for i := range conditions {
		condition := &conditions[i]
		condition.LastTransitionTime = now
		for _, old := range earlier {
			if old.Type == condition.Type && old.Reason == condition.Reason {
				condition.LastTransitionTime = old.LastTransitionTime
			}
		}
	}
}

// Troubles sums up the conditions of all namespaces, for the HNCConfiguration.
func (f *Forest) Troubles() []metav1.Condition {
	affected := table[bool]{}
	for name, hierarchy := range f.hierarchies {
		for _, condition := range hierarchy.Status.Conditions {
			affected.put(condition.Type, name, true)
		}
	}
	var conditions []metav1.Condition
	for _, conditionType := range slices.Sorted(maps.Keys(affected)) {
		names := slices.Collect(maps.Keys(affected[conditionType]))
		conditions = append(conditions, Condition(hnc.ConditionNamespace, conditionType,
			fmt.Sprintf("namespaces with the condition %s: %d (%s)", conditionType, len(names), named(names))))
	}
	return conditions
}
