package tree

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// Step is what an anchor calls for next.
type Step int

// The steps.
const (
	// Rest calls for nothing but the status and the finalizer.
	Rest Step = iota
	// CreateNamespace makes the subnamespace.
	CreateNamespace
	// DeleteNamespace deletes the subnamespace, whose anchor was deleted.
	DeleteNamespace
	// DeleteAnchor deletes the anchor, whose subnamespace was deleted.
	DeleteAnchor
)

// AnchorPlan is what should become of an anchor.
type AnchorPlan struct {
	Step Step
	// Finalizer says whether the anchor should hold hnc.FinalizerAnchor.
	Finalizer bool
	// Status reaches Ok as soon as the subnamespace exists. Whoever writes it populates the subnamespace first.
	Status hnc.SubnamespaceAnchorStatus
}

// PlanAnchor decides about an anchor. Ok and Conflict are for good: an anchor in either state never
// makes a namespace, so one that was deleted does not come back.
func (f *Forest) PlanAnchor(anchor *hnc.SubnamespaceAnchor) AnchorPlan {
	if reason := f.forbids(anchor); reason != "" {
		return AnchorPlan{Status: hnc.SubnamespaceAnchorStatus{State: hnc.AnchorForbidden, Message: reason}}
	}
	if terminating(anchor) {
		return f.planDeletion(anchor)
	}
	namespace, state := f.namespaces[anchor.Name], anchor.Status.State
	owns := namespace != nil && SubnamespaceOf(namespace) == anchor.Namespace
	switch {
	case owns && !terminating(namespace):
		return AnchorPlan{Finalizer: true, Status: hnc.SubnamespaceAnchorStatus{
			State: hnc.AnchorOk, DeletionBlocked: f.DeletionBlocked(anchor.Name),
			AwaitsCascade: anchor.Status.AwaitsCascade && f.NeedsOnlyCascade(anchor.Name),
		}}
	case owns && (state == hnc.AnchorOk || slices.Contains(namespace.Finalizers, FinalizerNewborn)),
		namespace == nil && state == hnc.AnchorOk:
		return AnchorPlan{Step: DeleteAnchor, Finalizer: true, Status: anchor.Status}
	case namespace != nil && (!terminating(namespace) || state == hnc.AnchorOk || state == hnc.AnchorConflict):
		return conflict("a namespace of this name exists, and is not a subnamespace of " + anchor.Namespace)
	case state == hnc.AnchorConflict:
		return conflict("the namespace that had this name is gone; delete this anchor and create it again to claim the name")
	case namespace != nil:
		return missing(Rest, "waiting for an earlier namespace of this name to go")
	}
	if reason := f.full(anchor.Namespace); reason != "" {
		return AnchorPlan{Status: hnc.SubnamespaceAnchorStatus{State: hnc.AnchorForbidden, Message: reason}}
	}
	if reason := f.unready(anchor.Namespace); reason != "" {
		return missing(Rest, reason)
	}
	return missing(CreateNamespace, "")
}

func conflict(message string) AnchorPlan {
	return AnchorPlan{Status: hnc.SubnamespaceAnchorStatus{State: hnc.AnchorConflict, Message: message}}
}

func missing(step Step, message string) AnchorPlan {
	return AnchorPlan{Step: step, Finalizer: true, Status: hnc.SubnamespaceAnchorStatus{State: hnc.AnchorMissing, Message: message}}
}

// planDeletion decides about an anchor that is being deleted.
func (f *Forest) planDeletion(anchor *hnc.SubnamespaceAnchor) AnchorPlan {
	plan := AnchorPlan{Status: anchor.Status}
	namespace, parent := f.namespaces[anchor.Name], f.namespaces[anchor.Namespace]
	switch {
	case !slices.Contains(anchor.Finalizers, hnc.FinalizerAnchor), anchor.Status.State == hnc.AnchorConflict,
		namespace == nil, SubnamespaceOf(namespace) != anchor.Namespace:
		return plan
	case terminating(namespace):
		plan.Finalizer, plan.Status.Message = true, "waiting for the namespace to go"
		return plan
	case parent == nil || terminating(parent) && f.cascadeAllowedBy(parent.Name) == nil:
		// The anchor went with the contents of its parent, and nobody asked for the subnamespace.
		return plan
	}
	plan.Finalizer = true
	if reason := f.DeletionBlocked(anchor.Name); reason != "" {
		plan.Status.Message = "the namespace will be deleted when it can be, but " + reason
	} else {
		plan.Step = DeleteNamespace
	}
	return plan
}

// forbids says why an anchor can have no subnamespace, or nothing if it can.
func (f *Forest) forbids(anchor *hnc.SubnamespaceAnchor) string {
	if len(content.IsDNS1123Label(anchor.Name)) > 0 {
		return fmt.Sprintf("%q is not a valid name for a namespace", anchor.Name)
	}
	for _, name := range []string{anchor.Namespace, anchor.Name} {
		if !f.scope.Includes(name) {
			return fmt.Sprintf("the namespace %s is excluded from trees", name)
		}
	}
	return ""
}

// full says why the tree has no room for a subnamespace of a parent, or nothing if it has. As for Bylaws,
// what lies deeper does not count, so no descendant takes the room of an ancestor.
func (f *Forest) full(parent string) string {
	lineage, limit := f.Lineage(parent), cmp.Or(f.scope.settings.MaxSubnamespaces, DefaultMaxSubnamespaces)
	level, count := []string{lineage.Root()}, 0
	for range lineage.Names {
		var next []string
		for _, name := range level {
			for child, namespace := range f.children[name] {
				if next = append(next, child); SubnamespaceOf(namespace) != "" && !terminating(namespace) {
					count++
				}
			}
		}
		level = next
	}
	if count < limit {
		return ""
	}
	return fmt.Sprintf("the tree of %s may hold %d subnamespaces, and is full; delete some, or ask for a higher --%s", lineage.Root(), limit, flagMaxSubnamespaces)
}

// unready says why a namespace cannot get a new subnamespace yet, or nothing if it can. It can once
// a request to delete it would be refused, or would take the subnamespace along.
func (f *Forest) unready(name string) string {
	namespace, anchor := f.namespaces[name], f.Anchor(name)
	if f.deletionRequested(name) {
		return "the parent is being deleted"
	}
	if halt := f.Lineage(name).Halt; halt != nil {
		return "the parent is halted: " + halt.Message
	}
	ready := namespace != nil && (anchor == nil || anchor.Status.State == hnc.AnchorOk)
	if hierarchy := f.cascadeAllowedBy(name); hierarchy != nil {
		ready = ready && slices.Contains(hierarchy.Finalizers, hnc.FinalizerHierarchy)
	} else {
		ready = ready && namespace.Annotations[MarkDeletionBlocked] != "" && (anchor == nil || anchor.Status.DeletionBlocked != "")
	}
	if !ready {
		return "waiting for the parent to be protected from deletion"
	}
	return ""
}

// CascadeAllowed reports whether a namespace may be deleted together with its subnamespaces.
func (f *Forest) CascadeAllowed(name string) bool { return f.cascadeAllowedBy(name) != nil }

// StillNewborn reports whether a namespace needs the FinalizerNewborn that it may have.
func (f *Forest) StillNewborn(name string) bool {
	anchor := f.Anchor(name)
	return anchor != nil && !terminating(anchor) && anchor.Status.State != hnc.AnchorOk && f.forbids(anchor) == ""
}
