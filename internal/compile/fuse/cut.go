package fuse

import (
	"maps"
	"reflect"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// gather sorts groups into those that will be one policy. The groups for Pods and for the kinds that make
// them mostly have the same rules, and one policy for all saves a copy of those for each.
func gather(groups []Group) (gathered [][]Group) {
	for _, whole := range groups {
		for _, g := range whole.split() {
			i := slices.IndexFunc(gathered, func(alike []Group) bool { return alike[0].resembles(g) })
			if i < 0 {
				i, gathered = len(gathered), append(gathered, nil)
			}
			gathered[i] = append(gathered[i], g)
		}
	}
	return gathered
}

// split parts the units that make a request cheaper by standing apart: those that can stand behind a fast path, if
// they are enough to gain by it, and those for unknown kinds, whose policy can leave out the busiest resources.
func (g Group) split() (groups []Group) {
	fast, unknown, others := g, g, g
	fast.Units, unknown.Units, others.Units, fast.FastPath = nil, nil, nil, true
	isWorthIt := len(slices.DeleteFunc(slices.Clone(g.Units), func(u *lower.Unit) bool { return !u.SuitsFastPath })) >= cost.FastPathFrom
	for _, u := range g.Units {
		switch {
		case u.SuitsFastPath && isWorthIt:
			fast.Units = append(fast.Units, u)
		case u.UnknownKind != "":
			unknown.Units = append(unknown.Units, u)
		default:
			others.Units = append(others.Units, u)
		}
	}
	return slices.DeleteFunc([]Group{fast, others, unknown}, func(g Group) bool { return len(g.Units) == 0 })
}

// resembles reports whether two groups for pods have at least half of their units in common, and
// no request that meets neither would meet the two as one.
func (g Group) resembles(other Group) bool {
	holdsNoPod := func(t policy.Target) bool { _, ok := view.HolderOf(t); return !ok }
	if g.FastPath != other.FastPath || slices.ContainsFunc(slices.Concat(g.Targets, other.Targets), holdsNoPod) {
		return false
	}
	all := map[string]bool{}
	for _, u := range slices.Concat(g.Units, other.Units) {
		all[u.ID] = true
	}
	common := len(g.Units) + len(other.Units) - len(all)
	return 2*common >= len(all) && slices.Equal(g.Operations(), other.Operations()) && reflect.DeepEqual(g.Namespaces(), other.Namespaces())
}

// cut makes one group of several, or as many as its size and cost demand. The rank orders units as their bylaws do.
func cut(alike []Group, rank map[*lower.Unit]int) (parts []Group) {
	var units []*lower.Unit
	targets := map[string][]policy.Target{}
	for _, g := range alike {
		for _, u := range g.Units {
			if targets[u.ID] == nil {
				units = append(units, u)
			}
			targets[u.ID] = append(targets[u.ID], g.Targets...)
		}
	}
	slices.SortFunc(units, func(a, b *lower.Unit) int { return rank[a] - rank[b] })
	for len(units) > 0 {
		n := fitting(units, alike[0].FastPath)
		parts, units = append(parts, alike[0].with(units[:n], targets)), units[n:]
	}
	return parts
}

// with returns a group like this one for some units, each of which applies to its own targets alone.
func (g Group) with(units []*lower.Unit, targets map[string][]policy.Target) Group {
	all := map[policy.Target]bool{}
	for _, u := range units {
		for _, target := range targets[u.ID] {
			all[target] = true
		}
	}
	g.Targets, g.Units = slices.SortedFunc(maps.Keys(all), compareTargets), slices.Clone(units)
	for i, u := range units {
		others := slices.DeleteFunc(slices.Clone(g.Targets), func(t policy.Target) bool { return slices.Contains(targets[u.ID], t) })
		if len(others) > 0 {
			g.Units[i] = u.Only(targets[u.ID], others)
		}
	}
	return g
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
