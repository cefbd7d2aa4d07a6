package rollout

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// bytesPerRound bounds the policies that are written for one tree of tenants between two rounds. An API
// server compiles each policy when it is written and again when it is loaded, and loads no other meanwhile.
const bytesPerRound = 128 << 10

// ration puts off the policies of trees that have spent their share, and the bindings to them. Small
// policies go first, and at least one does, so every tree gets further with each round.
func (s steps) ration(goal *Goal, spent map[string]int) {
	sizes, postponed := map[ref]int{}, map[ref]bool{}
	for at := range s.owners {
		sizes[at] = s.put[at].(interface{ Size() int }).Size()
	}
	for _, at := range slices.SortedFunc(maps.Keys(sizes), func(a, b ref) int { return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a.name, b.name)) }) {
		tree := cmp.Or(goal.Trees[s.owners[at]], s.owners[at])
		if postponed[at] = spent[tree] > 0 && spent[tree]+sizes[at] > bytesPerRound; !postponed[at] {
			spent[tree] += sizes[at]
		}
	}
	maps.DeleteFunc(s.put, func(at ref, object client.Object) bool {
		return postponed[at] || at.isBinding && postponed[policyOf(object)]
	})
}
