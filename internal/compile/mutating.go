package compile

import (
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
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
				r.ownerOf("", u).own.Errorf("mutation-not-served", u.At, "the rule changes objects, and the API server does not serve MutatingAdmissionPolicy").Remedy =
					"start kube-apiserver with --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true, or use `bylaw mutate`"
			}
		}
		return
	}
	for _, c := range mutating.Conflicts(r.mutationGroups) {
		// A bylaw that is in force stays so when a new one comes to conflict with it.
		e := r.ownerOf("", c.Unit)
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
			r.blame(r.mutationGroups[i], err, func(g fuse.Group) error { return r.verifyMutating(r.mutatingPolicy(g)) })
		}
	}
}

func (r *run) mutatingPolicy(g fuse.Group) admission.MutatingPolicy {
	return mutating.Write(g, r.Version, validating.Options{Prefix: r.Prefix, NameBySources: r.NameBySources})
}

func (r *run) verifyMutating(p admission.MutatingPolicy) error {
	return withChecker(r.Cache, func(checker *expr.Checker) error { return mutating.Verify(p, checker) })
}
