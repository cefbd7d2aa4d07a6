package compile

import (
	"errors"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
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
	results := make([]func() *validating.Written, len(r.groups))
	for i, g := range r.groups {
		results[i] = r.Cache.written.of(validating.Content(g), func() *validating.Written { return r.write(g) })
	}
	written := parallel.Call(results)
	for i, w := range written {
		if w.Err != nil {
			r.blame(r.groups[i], w.Err, func(g fuse.Group) error { return r.write(g).Err })
		}
	}
	r.output.Policies = validating.Assemble(r.groups, written, validating.Options{Prefix: r.Prefix, NameBySources: r.NameBySources, InTree: r.InTree})
}

func (r *run) write(g fuse.Group) *validating.Written {
	if r.Offline {
		return validating.Write(g, nil)
	}
	return withChecker(r.Cache, func(checker *expr.Checker) *validating.Written { return validating.Write(g, checker) })
}

// blame fails the bylaws whose rules made a policy that the API server would not accept. If no
// rule fails alone, all that share the policy do.
func (r *run) blame(g fuse.Group, rejected error, verify func(fuse.Group) error) {
	alone := parallel.Map(g.Units, func(u *lower.Unit) error {
		return verify(fuse.Group{Bucket: g.Bucket, Targets: g.Targets, Units: []*lower.Unit{u}})
	})
	if errors.Join(alone...) == nil {
		alone = slices.Repeat([]error{rejected}, len(alone))
	}
	for i, u := range g.Units {
		if e := r.ownerOf(g.Owner, u); alone[i] != nil && !e.failed() {
			e.own.Errorf("rejected-output", u.At, "Kubernetes %s would not accept the compiled rule: %v", r.Version, alone[i])
		}
	}
}

// ownerOf returns the bylaw that a unit comes from, among those of a namespace.
func (r *run) ownerOf(namespace string, u *lower.Unit) *entry {
	return r.sound[slices.IndexFunc(r.sound, func(e *entry) bool { return e.Namespace == namespace && e.Name == u.Source.Bylaw })]
}
