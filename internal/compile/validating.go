package compile

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

func (r *run) fuse() {
	bylaws := make([]fuse.Bylaw, len(r.sound))
	for i, e := range r.sound {
		bylaws[i] = fuse.Bylaw{Bylaw: e.Bylaw, Reference: e.job.policy.Reference, Placements: e.job.placements}
	}
	r.groups, r.mutationGroups = fuse.Fuse(bylaws, r.Separate), fuse.Mutations(bylaws, r.Separate)
}

func (r *run) writeValidating() {
	written := r.write(r.groups)
	for i, w := range written {
		if w.Err != nil {
			r.blame(r.groups[i], w)
		}
	}
	r.output.Policies = validating.Assemble(r.groups, written, validating.Options{Prefix: r.Prefix, NameBySources: r.NameBySources, InTree: r.InTree})
}

func (r *run) write(groups []fuse.Group) []*validating.Written {
	results := make([]func() *validating.Written, len(groups))
	cache, offline := r.Cache, r.Offline
	for i, g := range groups {
		results[i] = cache.written.of(validating.Content(g), func() *validating.Written {
			if offline {
				return validating.Write(g, nil)
			}
			return withChecker(cache, func(checker *expr.Checker) *validating.Written { return validating.Write(g, checker) })
		})
	}
	return parallel.Call(results)
}

// blame fails the bylaws whose rules made a policy that the API server would not accept. If no
// rule fails alone, all that share the policy do.
func (r *run) blame(g fuse.Group, rejected *validating.Written) {
	singles := make([]fuse.Group, len(g.Units))
	for i := range g.Units {
		singles[i] = fuse.Group{Bucket: g.Bucket, Targets: g.Targets, Units: g.Units[i : i+1]}
	}
	alone := r.write(singles)
	if !slices.ContainsFunc(alone, func(w *validating.Written) bool { return w.Err != nil }) {
		alone = slices.Repeat([]*validating.Written{rejected}, len(alone))
	}
	for i, u := range g.Units {
		e := r.sound[slices.IndexFunc(r.sound, func(e *entry) bool { return e.Namespace == g.Owner && e.Name == u.Source.Bylaw })]
		if alone[i].Err != nil && !e.failed() {
			e.own.Errorf("rejected-output", u.At, "Kubernetes %s would not accept the compiled rule: %v", r.Version, alone[i].Err)
		}
	}
}
