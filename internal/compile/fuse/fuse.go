// Package fuse gathers units into groups, each of which becomes one policy.
package fuse

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Bylaw is a lowered bylaw.
type Bylaw struct {
	policy.Bylaw
	Reference  policy.Reference
	Placements []lower.Placement
}

// Bucket is what units must have in common to share a policy.
type Bucket struct {
	// Owner is the namespace of a Bylaw.
	Owner  string
	Action v1alpha1.Action
	// Alone names the bylaw that shares with no other.
	Alone string
	// FailOpen admits a request on an error. Such a policy admits all once its cost budget is
	// spent, so under Enforce no other bylaw may spend that budget.
	FailOpen   bool
	Reference  policy.Reference
	AttachedBy string
	// Inherited is true for the units that apply in subnamespaces alone.
	Inherited bool
}

// Group is the units of one policy, with the resources that they judge.
type Group struct {
	Bucket
	Targets []policy.Target
	Units   []*lower.Unit
	// Part counts the groups with the same first target.
	Part     int
	FastPath bool
}

// Fuse gathers the units that validate into groups, so that a request meets as few policies as it can.
func Fuse(bylaws []Bylaw, separate bool) (groups []Group) {
	rank := map[*lower.Unit]int{}
	buckets := byBucket(bylaws, func(e Bylaw, u *lower.Unit) (Bucket, bool) {
		rank[u] = cmp.Or(rank[u], len(rank)+1)
		b := Bucket{Owner: e.Namespace, Action: u.Action, Reference: e.Reference, AttachedBy: e.AttachedBy, Inherited: u.Inherited}
		b.FailOpen = b.Action != v1alpha1.Enforce || e.Spec.OnError == v1alpha1.OnErrorAllow
		if separate || b.AttachedBy != "" || b.FailOpen && b.Action == v1alpha1.Enforce {
			b.Alone = e.Name
		}
		return b, u.Mutation == nil
	})
	slices.SortStableFunc(buckets, func(a, b []Group) int {
		return cmp.Or(cmp.Compare(a[0].Owner, b[0].Owner), slices.Index(policy.Actions, a[0].Action)-slices.Index(policy.Actions, b[0].Action))
	})
	for _, bucket := range buckets {
		parts := map[policy.Target]int{}
		for _, alike := range gather(bucket) {
			for _, g := range cut(alike, rank) {
				g.Part = parts[g.Targets[0]]
				parts[g.Targets[0]]++
				groups = append(groups, g)
			}
		}
	}
	return groups
}

// Mutations gathers the units that change objects into groups, in the order of the bylaws. Nothing
// is cut off for its size or cost: the API server runs policies in no fixed order, and gives each
// mutation a budget of its own.
func Mutations(bylaws []Bylaw, separate bool) []Group {
	return slices.Concat(byBucket(bylaws, func(e Bylaw, u *lower.Unit) (Bucket, bool) {
		b := Bucket{Action: v1alpha1.Enforce, Reference: e.Reference, FailOpen: e.Spec.OnError == v1alpha1.OnErrorAllow}
		if separate || u.Mutation != nil && !expr.IsBool(u.Mutation.Once, true) {
			b.Alone = e.Name
		}
		return b, u.Mutation != nil
	})...)
}

// byBucket returns the groups of each bucket. It leaves out the units that have none.
func byBucket(bylaws []Bylaw, bucketOf func(Bylaw, *lower.Unit) (Bucket, bool)) (groups [][]Group) {
	var order []Bucket
	buckets := map[Bucket]map[policy.Target][]*lower.Unit{}
	for _, e := range bylaws {
		for _, p := range e.Placements {
			if b, ok := bucketOf(e, p.Unit); ok {
				if buckets[b] == nil {
					order, buckets[b] = append(order, b), map[policy.Target][]*lower.Unit{}
				}
				buckets[b][p.Target] = append(buckets[b][p.Target], p.Unit)
			}
		}
	}
	for _, b := range order {
		groups = append(groups, byResource(b, buckets[b]))
	}
	return groups
}

// byResource returns a group for each resource, and one for resources that have the same units.
func byResource(b Bucket, units map[policy.Target][]*lower.Unit) []Group {
	var groups []Group
	index := map[string]int{}
	for _, target := range slices.SortedFunc(maps.Keys(units), compareTargets) {
		key := UnitIDs(units[target])
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, Group{Bucket: b, Units: units[target]})
		}
		groups[index[key]].Targets = append(groups[index[key]].Targets, target)
	}
	return groups
}

// compareTargets puts first the resources that people know best, since a policy is named for its first.
func compareTargets(a, b policy.Target) int {
	rank := func(t policy.Target) int { return -slices.Index([]string{"deployments", "pods"}, t.Resource) }
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Path(), b.Path()), cmp.Compare(a.Version, b.Version))
}

// UnitIDs is equal for lists of units that say the same.
func UnitIDs(units []*lower.Unit) string {
	ids := make([]string, len(units))
	for i, u := range units {
		ids[i] = u.ID
	}
	return strings.Join(ids, ",")
}

// Operations returns those to which any of the group's units applies.
func (g Group) Operations() []admissionv1.OperationType {
	var all []admissionv1.OperationType
	for _, u := range g.Units {
		all = append(all, u.Operations...)
	}
	return policy.Operations(all)
}

// Namespaces returns the bounds that all of the group's units have.
func (g Group) Namespaces() []lower.Requirement {
	common := slices.Clone(g.Units[0].Namespaces)
	for _, u := range g.Units {
		common = slices.DeleteFunc(common, func(bound lower.Requirement) bool {
			return !slices.ContainsFunc(u.Namespaces, func(other lower.Requirement) bool { return reflect.DeepEqual(bound, other) })
		})
	}
	return common
}

// String prints a group for people to read.
func (g Group) String() string {
	text := fmt.Sprintf("%s %v", g.Action, g.Targets)
	if g.Owner != "" {
		text += " for " + g.Owner
	}
	if g.FastPath {
		text += " with a fast path"
	}
	for _, u := range g.Units {
		text += "\n  " + u.Source.Policy + "/" + u.Source.Rule
	}
	return text + "\n"
}
