// Package fuse gathers units into groups, each of which becomes one policy.
package fuse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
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
	// Part counts the groups with the same targets.
	Part     int
	FastPath bool
}

// Fuse gathers units into groups, so that a request meets as few policies as it can.
func Fuse(bylaws []Bylaw, separate bool) []Group {
	var order []Bucket
	buckets := map[Bucket]map[policy.Target][]*lower.Unit{}
	for _, e := range bylaws {
		for _, p := range e.Placements {
			if p.Unit.Mutation != nil {
				continue
			}
			b := Bucket{Owner: e.Namespace, Action: p.Unit.Action, Reference: e.Reference, AttachedBy: e.AttachedBy, Inherited: p.Unit.Inherited}
			b.FailOpen = b.Action != v1alpha1.Enforce || e.Spec.OnError == v1alpha1.OnErrorAllow
			if separate || b.AttachedBy != "" || b.FailOpen && b.Action == v1alpha1.Enforce {
				b.Alone = e.Name
			}
			if buckets[b] == nil {
				order, buckets[b] = append(order, b), map[policy.Target][]*lower.Unit{}
			}
			buckets[b][p.Target] = append(buckets[b][p.Target], p.Unit)
		}
	}
	slices.SortStableFunc(order, func(a, b Bucket) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), slices.Index(policy.Actions, a.Action)-slices.Index(policy.Actions, b.Action))
	})
	var groups []Group
	for _, b := range order {
		for _, g := range byResource(b, buckets[b]) {
			groups = append(groups, g.split()...)
		}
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

// split parts the units that can stand behind a fast path from the others, if they are enough to
// gain by it, and cuts what is too large or too costly for one policy.
func (g Group) split() []Group {
	fast := slices.DeleteFunc(slices.Clone(g.Units), func(u *lower.Unit) bool { return u.Pod == nil })
	if len(fast) < cost.FastPathFrom {
		return g.cut(nil, g.Units, false)
	}
	others := slices.DeleteFunc(slices.Clone(g.Units), func(u *lower.Unit) bool { return u.Pod != nil })
	return g.cut(g.cut(nil, fast, true), others, false)
}

// cut appends parts that hold the units.
func (g Group) cut(parts []Group, units []*lower.Unit, fast bool) []Group {
	for len(units) > 0 {
		g.Part, g.FastPath = len(parts), fast
		n := fitting(units, fast)
		g.Units, units = units[:n], units[n:]
		parts = append(parts, g)
	}
	return parts
}

// fitting returns how many of the first units fit in one policy. That is at least one.
func fitting(units []*lower.Unit, fast bool) int {
	size, fastPathSize, weight, counted := 0, 0, 0, map[string]bool{}
	units = units[:affordable(units)]
	for i, u := range units {
		if size, weight = size+u.Size+len(u.Source.Message)+cost.ValidationSize, weight+u.Weight; fast {
			// A policy that has no room left for its fast path goes without it, and is several times slower.
			size, fastPathSize = size+u.FastPathSize/2, fastPathSize+u.FastPathSize
		}
		for id, v := range u.Variables {
			if !counted[id] {
				size, counted[id] = size+v.Size, true
			}
		}
		if i > 0 && (size > cost.MaxSize || weight > cost.MaxWeight || fastPathSize > cost.MaxFastPath) {
			return i
		}
	}
	return len(units)
}

// affordable returns how many of the first units can share a budget on the largest object. That is at least one.
// The estimate is a high one, so it parts whole bylaws, and a bylaw's own rules only for the texts that they go through.
func affordable(units []*lower.Unit) int {
	worst, scans, start, counted := 0, 0, 0, map[string]bool{}
	for i, u := range units {
		if u.Source.Bylaw != units[start].Source.Bylaw {
			start = i
		}
		for id, each := range u.Worst {
			if !counted[id] {
				worst, counted[id] = worst+each, true
			}
		}
		switch scans += u.Scans; {
		case start > 0 && worst > cost.MaxWorst:
			return start
		case scans > cost.MaxWorst:
			return i
		}
	}
	return len(units)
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
