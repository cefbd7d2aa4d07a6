package tree

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// maxNamed bounds the names in a message or a mark.
const maxNamed = 20

// The words with which each reason of DeletionBlocked starts.
const (
	BlockedBySubnamespaces = "it has subnamespaces"
	BlockedByOthers        = "it has ordinary namespaces below it"
)

// DeletionBlocked says why a namespace may not be deleted and what to do about it, or nothing if it may.
func (f *Forest) DeletionBlocked(name string) string {
	subnamespaces, others := f.dependants(name)
	if f.cascadeAllowedBy(name) != nil {
		subnamespaces, others = nil, f.orphanedByCascade(name)
	}
	var reasons []string
	if len(subnamespaces) > 0 {
		reasons = append(reasons, fmt.Sprintf(BlockedBySubnamespaces+" (%s): delete them first, or set allowCascadingDeletion and try again, "+
			"as `bylaw tree delete %s --cascade` does", named(subnamespaces), name))
	}
	if len(others) > 0 {
		reasons = append(reasons, fmt.Sprintf(BlockedByOthers+" (%s), which no cascade deletes: "+
			"delete them first, or move them with `bylaw tree move`", named(others)))
	}
	return strings.Join(reasons, "; and ")
}

// orphanedByCascade returns the namespaces that a cascade would leave without a parent.
func (f *Forest) orphanedByCascade(name string) (others []string) {
	for queue, seen := []string{name}, sets.New[string](); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen.Has(next) {
			seen.Insert(next)
			below, left := f.dependants(next)
			queue, others = append(queue, below...), append(others, left...)
		}
	}
	return others
}

// NeedsOnlyCascade reports whether a namespace may not be deleted, and may once a cascade is allowed.
func (f *Forest) NeedsOnlyCascade(name string) bool {
	return f.DeletionBlocked(name) != "" && len(f.orphanedByCascade(name)) == 0
}

// dependants returns the children that are not being deleted, in no order: the subnamespaces,
// including those still to be made, and the others. A subnamespace without an anchor is among the
// others, since nothing would delete it.
func (f *Forest) dependants(name string) (subnamespaces, others []string) {
	for child, namespace := range f.children[name] {
		switch {
		case terminating(namespace) || child == name:
		case f.Anchor(child) != nil:
			subnamespaces = append(subnamespaces, child)
		default:
			others = append(others, child)
		}
	}
	if f.deletionRequested(name) {
		return subnamespaces, others
	}
	for child, anchor := range f.anchors[name] {
		hopeless := anchor.Status.State == hnc.AnchorConflict || anchor.Status.State == hnc.AnchorForbidden
		if f.namespaces[child] == nil && !terminating(anchor) && !hopeless && f.forbids(anchor) == "" {
			subnamespaces = append(subnamespaces, child)
		}
	}
	return subnamespaces, others
}

// deletionRequested reports whether someone has asked for a namespace to be deleted.
func (f *Forest) deletionRequested(name string) bool {
	namespace, anchor := f.namespaces[name], f.Anchor(name)
	return namespace != nil && terminating(namespace) || anchor != nil && terminating(anchor)
}

// cascadeAllowedBy returns the nearest hierarchy object that allows a cascade from a namespace, or nil.
func (f *Forest) cascadeAllowedBy(name string) *hnc.HierarchyConfiguration {
	for _, ancestor := range f.Lineage(name).Names {
		if hierarchy := f.hierarchies[ancestor]; hierarchy != nil && hierarchy.Spec.AllowCascadingDeletion {
			return hierarchy
		}
	}
	return nil
}

// HoldsCascade reports whether the hierarchy object of a namespace must outlast a request to delete it.
// Each step of a cascade is checked against the object that allowed it, so that must go last.
func (f *Forest) HoldsCascade(name string) bool {
	namespace, hierarchy := f.namespaces[name], f.hierarchies[name]
	switch {
	case hierarchy == nil || !hierarchy.Spec.AllowCascadingDeletion || !f.scope.Includes(name):
		return false
	case !terminating(namespace):
		return !terminating(hierarchy) && f.Breadth(name) > 0
	default:
		return len(f.anchors[name]) > 0 || slices.ContainsFunc(f.Descendants(name), func(below string) bool {
			return terminating(f.namespaces[below]) && len(f.anchors[below]) > 0
		})
	}
}

// named lists the first of some names, in order.
func named(names []string) string {
	names = slices.Sorted(slices.Values(names))
	if len(names) > maxNamed {
		return strings.Join(names[:maxNamed], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
