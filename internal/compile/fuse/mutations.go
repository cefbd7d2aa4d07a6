package fuse

import (
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Mutations gathers the units that change objects into groups, in the order of the bylaws. Nothing
// is cut off for its size or cost: the API server runs policies in no fixed order, and gives each
// mutation a budget of its own.
func Mutations(bylaws []Bylaw, separate bool) (groups []Group) {
	var order []Bucket
	buckets := map[Bucket]map[policy.Target][]*lower.Unit{}
	for _, e := range bylaws {
		for _, p := range e.Placements {
			if p.Unit.Mutation == nil {
				continue
			}
			b := Bucket{Action: v1alpha1.Enforce, Reference: e.Reference, FailOpen: e.Spec.OnError == v1alpha1.OnErrorAllow}
			if separate || !expr.IsBool(p.Unit.Mutation.Once, true) {
				b.Alone = e.Name
			}
			if buckets[b] == nil {
				order, buckets[b] = append(order, b), map[policy.Target][]*lower.Unit{}
			}
			buckets[b][p.Target] = append(buckets[b][p.Target], p.Unit)
		}
	}
	for _, b := range order {
		groups = append(groups, byResource(b, buckets[b])...)
	}
	return groups
}
