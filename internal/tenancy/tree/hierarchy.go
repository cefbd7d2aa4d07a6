package tree

import (
	"fmt"
	"maps"
	"slices"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// HierarchyPlan is what should become of the hierarchy object of a namespace.
type HierarchyPlan struct {
	// Needed says whether the object is worth making where there is none. A namespace that stands
	// alone needs none.
	Needed bool
	Spec   hnc.HierarchyConfigurationSpec
	// Status holds conditions without their times; see Stamp.
	Status hnc.HierarchyConfigurationStatus
}

// PlanHierarchy decides about the hierarchy object of a namespace. It returns nil for a namespace
// that is going or gone.
func (f *Forest) PlanHierarchy(name string) *HierarchyPlan {
	namespace, declared := f.namespaces[name], f.declared(name)
	if namespace == nil || terminating(namespace) {
		return nil
	}
	plan := &HierarchyPlan{}
	if hierarchy := f.hierarchies[name]; hierarchy != nil {
		plan.Spec = *hierarchy.Spec.DeepCopy()
	}
	if !f.scope.Includes(name) {
		return plan
	}
	bad := func(reason, message string) {
		plan.Status.Conditions = append(plan.Status.Conditions, Condition(hnc.ConditionBadConfiguration, reason, message))
	}
	if halt := f.Lineage(name).Halt; halt != nil {
		plan.Status.Conditions = append(plan.Status.Conditions, *halt)
	}
	if parent := SubnamespaceOf(namespace); parent != "" {
		plan.Spec.Parent, plan.Spec.Labels, plan.Spec.Annotations = parent, declared.Labels, declared.Annotations
		if f.Anchor(name) == nil {
			bad(hnc.ReasonAnchorMissing, fmt.Sprintf("%s holds no anchor for this subnamespace; create one, or remove the annotation %s",
				parent, hnc.AnnotationSubnamespaceOf))
		}
	}
	if faults := f.scope.legalLabels(declared.Labels).faults; len(faults) > 0 {
		bad(hnc.ReasonIllegalManagedLabel, named(faults))
	}
	if faults := f.scope.legalAnnotations(declared.Annotations).faults; len(faults) > 0 {
		bad(hnc.ReasonIllegalManagedAnnotation, named(faults))
	}
	plan.Status.Children = slices.Sorted(maps.Keys(f.children[name]))
	plan.Needed = plan.Spec.Parent != "" || len(plan.Status.Children) > 0
	return plan
}
