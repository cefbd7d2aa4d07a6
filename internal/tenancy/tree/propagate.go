package tree

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// Objects returns the objects of one resource that a namespace holds.
type Objects func(namespace string) []*Object

// Change pairs a source with the object that has its name in a descendant.
// Without Existing it creates a copy, without Source it deletes one, and with both it updates one.
type Change struct {
	Source, Existing *Object
}

// Propagation is what one resource calls for in one namespace, in the order of the objects' names.
type Propagation struct {
	// Changes has the deletions last, so that a renamed source leaves no moment without a copy.
	Changes []Change
	// Conflicts holds each source whose name is taken by an object that is not a copy.
	Conflicts []Change
}

// Propagate compares what a namespace holds with what its ancestors hand down. Of sources with one
// name, the highest wins. It calls for nothing in a halted namespace, nor in or below one that is
// being deleted: its workloads keep their protection for as long as they run.
func (f *Forest) Propagate(namespace *corev1.Namespace, mode hnc.Mode, objectsIn Objects) Propagation {
	lineage := f.Lineage(namespace.Name)
	if mode == hnc.ModeIgnore || lineage.Halt != nil || !f.scope.Includes(namespace.Name) ||
		slices.ContainsFunc(lineage.Names, func(name string) bool { return f.namespaces[name] == nil || terminating(f.namespaces[name]) }) {
		return Propagation{}
	}
	pairs := map[string]Change{}
	for _, ancestor := range lineage.Names[1:] {
		for _, source := range objectsIn(ancestor) {
			if source.destinations.covers(mode, namespace.Labels) {
				pairs[source.Name] = Change{Source: source}
			}
		}
	}
	for _, existing := range objectsIn(namespace.Name) {
		if pair, inherited := pairs[existing.Name]; inherited || existing.IsCopy {
			pairs[existing.Name] = Change{Source: pair.Source, Existing: existing}
		}
	}

	var plan Propagation
	var deletions []Change
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		switch pair := pairs[name]; {
		case pair.Existing == nil:
			plan.Changes = append(plan.Changes, pair)
		case pair.Existing.IsGenerated:
		case !pair.Existing.IsCopy:
			plan.Conflicts = append(plan.Conflicts, pair)
		case pair.Source == nil:
			if !terminating(pair.Existing) {
				deletions = append(deletions, pair)
			}
		case pair.Existing.Digest != pair.Source.Digest || pair.Existing.From != pair.Source.Namespace:
			plan.Changes = append(plan.Changes, pair)
		}
	}
	plan.Changes = append(plan.Changes, deletions...)
	return plan
}

// ReachesAll reports whether a namespace's object would be copied to every new subnamespace.
func (o *Object) ReachesAll(mode hnc.Mode) bool {
	if o.IsCopy {
		return mode == hnc.ModePropagate || mode == hnc.ModeAllowPropagate
	}
	return o.destinations != nil && o.destinations.selector.Empty() && o.destinations.covers(mode, nil)
}

// Shortfall is what a namespace lacks after a pass.
type Shortfall struct {
	// Conflicts is by resource.
	Conflicts map[string][]Change
	// Unwritten names what the API server did not take.
	Unwritten []string
}

// Conditions reports the shortfall. It leaves the causes of failed writes to events: they may differ
// at each try, and each new status brings on another.
func (s Shortfall) Conditions() (conditions []metav1.Condition) {
	var entries []string
	for resource, changes := range s.Conflicts {
		for _, change := range changes {
			entries = append(entries, fmt.Sprintf("%s/%s from %s", resource, change.Source.Name, change.Source.Namespace))
		}
	}
	if len(entries) > 0 {
		conditions = append(conditions, Condition(hnc.ConditionBadConfiguration, hnc.ReasonObjectConflict,
			fmt.Sprintf("objects of its own keep it from inheriting %s; delete or rename them", named(entries))))
	}
	if len(s.Unwritten) > 0 {
		conditions = append(conditions, Condition(hnc.ConditionBadConfiguration, hnc.ReasonWriteFailed,
			fmt.Sprintf("the controller could not write %s, and keeps trying; events give the causes", named(s.Unwritten))))
	}
	return conditions
}
