package compile

import (
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/mutating"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/parallel"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func (r *run) writeMutating() {
	if r.NoMutation {
		for _, g := range r.mutationGroups {
			for _, u := range g.Units {
				r.ownerOf(u).own.Errorf("mutation-not-served", u.At, "the rule changes objects, and the API server does not serve MutatingAdmissionPolicy").Remedy =
					"start kube-apiserver with --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true, or use `bylaw mutate`"
			}
		}
		return
	}
	for _, c := range mutating.Conflicts(r.mutationGroups) {
		// A bylaw that is in force stays so when a new one comes to conflict with it.
		e := r.ownerOf(c.Unit)
		report := e.own.Warnf
		if c.Severity == diag.Error && !e.Lenient && e.Spec.Lint != v1alpha1.LintWarn {
			report = e.own.Errorf
		}
		report(c.ID, c.Unit.At, "%s", c.Message).Remedy = c.Remedy
	}
	for _, kind := range []string{policy.KindConfigMap, policy.KindSecret} {
		if slices.ContainsFunc(r.mutationGroups, func(g fuse.Group) bool { return g.Reference.Kind == kind }) {
			r.output.Mutating = append(r.output.Mutating, mutating.Keeper(kind, r.Version))
		}
	}
	policies := parallel.Map(r.mutationGroups, r.mutatingPolicy)
	r.output.Mutating = append(r.output.Mutating, policies...)
	if r.Offline {
		return
	}
	for i, err := range parallel.Map(policies, r.verifyMutating) {
		if err != nil {
			r.blameMutations(r.mutationGroups[i], err)
		}
	}
}

func (r *run) mutatingPolicy(g fuse.Group) admission.MutatingPolicy {
	return mutating.Write(g, r.Version, validating.Options{Prefix: r.Prefix, NameBySources: r.NameBySources})
}

func (r *run) verifyMutating(p admission.MutatingPolicy) error {
	return withChecker(r.Cache, func(checker *expr.Checker) error { return mutating.Verify(p, checker) })
}

// blameMutations is blame for a mutating policy.
func (r *run) blameMutations(g fuse.Group, rejected error) {
	alone := parallel.Map(g.Units, func(u *lower.Unit) error {
		return r.verifyMutating(r.mutatingPolicy(fuse.Group{Bucket: g.Bucket, Targets: g.Targets, Units: []*lower.Unit{u}}))
	})
	if !slices.ContainsFunc(alone, func(err error) bool { return err != nil }) {
		alone = slices.Repeat([]error{rejected}, len(alone))
	}
	for i, u := range g.Units {
		if e := r.ownerOf(u); alone[i] != nil && !e.failed() {
			e.own.Errorf("rejected-output", u.At, "Kubernetes %s would not accept the compiled rule: %v", r.Version, alone[i])
		}
	}
}

// ownerOf returns the ClusterBylaw that a unit comes from.
func (r *run) ownerOf(u *lower.Unit) *entry {
	return r.sound[slices.IndexFunc(r.sound, func(e *entry) bool { return e.Key() == u.Source.Bylaw })]
}
