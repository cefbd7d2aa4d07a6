package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// The most that one policy holds.
const (
	// maxWeight is a tenth of the API server's budget for a binding, which messages share with validations.
	maxWeight = 1_000_000
	// maxSize keeps a policy within the 256 KiB that `kubectl apply` can record of it, escapes included.
	maxSize = 130_000
)

// bucket is what units must have in common to share a policy.
type bucket struct {
	// owner is the namespace of a Bylaw.
	owner  string
	action v1alpha1.Action
	// alone names the bylaw that shares with no other.
	alone string
	// failOpen admits a request on an error. Such a policy admits all once its cost budget is
	// spent, so under Enforce no other bylaw may spend that budget.
	failOpen   bool
	reference  reference
	attachedBy string
}

// group is the units of one policy, with the resources that they judge.
type group struct {
	bucket
	targets []Target
	units   []*unit
	// part counts the groups with the same targets.
	part  int
	gated bool
}

// fuse gathers units into groups, so that a request meets as few policies as it can.
func fuse(entries []*entry, separate bool) []group {
	var order []bucket
	buckets := map[bucket]map[Target][]*unit{}
	for _, e := range entries {
		for _, p := range e.lowered.placements {
			b := bucket{owner: e.Namespace, action: p.unit.action, reference: e.job.Reference, attachedBy: e.AttachedBy}
			b.failOpen = b.action != v1alpha1.Enforce || e.Spec.OnError == v1alpha1.OnErrorAllow
			if separate || b.attachedBy != "" || b.failOpen && b.action == v1alpha1.Enforce {
				b.alone = e.Name
			}
			if buckets[b] == nil {
				order, buckets[b] = append(order, b), map[Target][]*unit{}
			}
			buckets[b][p.target] = append(buckets[b][p.target], p.unit)
		}
	}
	slices.SortStableFunc(order, func(a, b bucket) int {
		return cmp.Or(cmp.Compare(a.owner, b.owner), slices.Index(actions, a.action)-slices.Index(actions, b.action))
	})
	var groups []group
	for _, b := range order {
		for _, g := range byResource(b, buckets[b]) {
			groups = append(groups, g.split()...)
		}
	}
	return groups
}

// byResource returns a group for each resource, and one for resources that have the same units.
func byResource(b bucket, units map[Target][]*unit) []group {
	var groups []group
	index := map[string]int{}
	for _, target := range slices.SortedFunc(maps.Keys(units), compareTargets) {
		key := unitIDs(units[target])
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, group{bucket: b, units: units[target]})
		}
		groups[index[key]].targets = append(groups[index[key]].targets, target)
	}
	return groups
}

// compareTargets puts first the resources that people know best, since a policy is named for its first.
func compareTargets(a, b Target) int {
	rank := func(t Target) int { return -slices.Index([]string{"deployments", "pods"}, t.Resource) }
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Group, b.Group), cmp.Compare(a.path(), b.path()), cmp.Compare(a.Version, b.Version))
}

func unitIDs(units []*unit) string {
	ids := make([]string, len(units))
	for i, u := range units {
		ids[i] = u.id
	}
	return strings.Join(ids, ",")
}

// split parts the units that can stand behind a gate from the others, if they are enough to
// gain by it, and cuts what is too large or too costly for one policy.
func (g group) split() []group {
	gated := slices.DeleteFunc(slices.Clone(g.units), func(u *unit) bool { return u.pod == nil })
	if len(gated) < gateFrom {
		return g.cut(nil, g.units, false)
	}
	others := slices.DeleteFunc(slices.Clone(g.units), func(u *unit) bool { return u.pod != nil })
	return g.cut(g.cut(nil, gated, true), others, false)
}

// cut appends parts that hold the units.
func (g group) cut(parts []group, units []*unit, gated bool) []group {
	for len(units) > 0 {
		g.part, g.gated = len(parts), gated
		n := fitting(units, gated)
		g.units, units = units[:n], units[n:]
		parts = append(parts, g)
	}
	return parts
}

// fitting returns how many of the first units fit in one policy. That is at least one.
func fitting(units []*unit, gated bool) int {
	size, gateSize, weight, counted := 0, 0, 0, map[string]bool{}
	for i, u := range units {
		size, gateSize, weight = size+u.size, gateSize+u.gateSize, weight+u.weight
		for id, v := range u.variables {
			if !counted[id] {
				size, counted[id] = size+v.size, true
			}
		}
		if i > 0 && (size > maxSize || weight > maxWeight || gated && gateSize > maxGate) {
			return i
		}
	}
	return len(units)
}
