// Package mutating writes groups of units as MutatingAdmissionPolicies, and binds them.
//
// The API server encodes, patches, decodes and defaults the whole object for each mutation, which
// costs far more than the CEL. So rules that do not affect each other share one mutation.
package mutating

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
)

// Write returns the policy for a group.
func Write(g fuse.Group, version expr.Version, options validating.Options) admission.MutatingPolicy {
	if options.Prefix = cmp.Or(options.Prefix, "bylaw") + "-mutate"; g.FailOpen {
		options.Prefix += "-or-skip"
	}
	frame := validating.FrameOf(g, options)
	spec := admissionv1.MutatingAdmissionPolicySpec{
		FailurePolicy: ptr.To(admissionv1.Fail), ReinvocationPolicy: reinvocation(g.Units),
		MatchConstraints: frame.Constraints, MatchConditions: frame.Conditions,
	}
	if g.FailOpen {
		spec.FailurePolicy = ptr.To(admissionv1.Ignore)
	}
	if once := g.Units[0].Mutation.Once; !expr.IsBool(once, true) {
		spec.MatchConditions = append(spec.MatchConditions, admissionv1.MatchCondition{Name: "match", Expression: expr.Print(once)})
	}
	if g.Reference.Kind != "" {
		spec.ParamKind = &admissionv1.ParamKind{APIVersion: "v1", Kind: g.Reference.Kind}
	}
	d := pool.NewDeclarations(frame.Variables)
	var sources [][]admission.Source
	for start := 0; start < len(g.Units); {
		end := start + independent(g.Units[start:], g.FailOpen)
		spec.Mutations = append(spec.Mutations, jsonPatch(d.Print(join(g.Units[start:end], frame.Applies[start:end]))))
		sources = append(sources, nil)
		for ; start < end; start++ {
			sources[len(sources)-1] = append(sources[len(sources)-1], sourceOf(g.Units[start], frame.Applies[start], d))
		}
	}
	spec.Variables = d.List
	p := bound(frame.Metadata, spec, version)
	p.Binding.Spec.ParamRef, p.Sources, p.Trees = frame.ParamRef, sources, d.Trees
	return p
}

func sourceOf(u *lower.Unit, applies expr.Expr, d *pool.Declarations) admission.Source {
	source, holds := u.Source, expr.AsPrinted(d.Resolve(expr.Not(applies)))
	for _, c := range u.Clauses {
		source.Clauses = append(source.Clauses, admission.Clause{Holds: holds, Violations: expr.AsPrinted(d.Resolve(c.Violations))})
	}
	return source
}

// The most that one mutation holds: about half of what the API server allows one expression. A unit's
// size counts its text as a validation, which is longer than its part of a patch.
const (
	maxSize   = expr.MaxSize / 2
	maxWeight = 500_000
)

// independent returns how many of the first units can share a mutation. That is at least one.
// Under failurePolicy: Ignore a failing mutation is skipped whole, so there each rule stands alone.
func independent(units []*lower.Unit, failOpen bool) int {
	size, weight := 0, 0
	for i, u := range units {
		size, weight = size+u.Size, weight+u.Weight
		affected := slices.ContainsFunc(units[:i], func(earlier *lower.Unit) bool { return earlier.Mutation.Affects(u.Mutation) })
		if i > 0 && (failOpen || affected || size > maxSize || weight > maxWeight) {
			return i
		}
	}
	return len(units)
}

func join(units []*lower.Unit, applies []expr.Expr) expr.Expr {
	if raw := units[0].Mutation.Raw; raw != nil {
		return patch.Raw{Operations: raw.Operations, Root: raw.Root, Applies: applies[0]}.Write()
	}
	var operations []patch.Operation
	for i, u := range units {
		for _, o := range u.Mutation.Operations {
			operations = append(operations, o.When(applies[i]))
		}
	}
	return patch.Write(operations)
}

// reinvocation lets the policy also change what a webhook adds after it, such as a sidecar. The API
// server then runs it twice on every object that it changes, so that is only for rules whose second
// pass is sure to find nothing to do.
func reinvocation(units []*lower.Unit) admissionv1.ReinvocationPolicyType {
	for i, u := range units {
		if !u.Mutation.Repeatable || slices.ContainsFunc(units[:i], func(earlier *lower.Unit) bool { return u.Mutation.Affects(earlier.Mutation) }) {
			return admissionv1.NeverReinvocationPolicy
		}
	}
	return admissionv1.IfNeededReinvocationPolicy
}

func jsonPatch(expression string) admissionv1.Mutation {
	return admissionv1.Mutation{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: expression}}
}

// firstStable is the first version of Kubernetes that serves MutatingAdmissionPolicy as v1.
const firstStable = 36

func bound(metadata metav1.ObjectMeta, spec admissionv1.MutatingAdmissionPolicySpec, version expr.Version) admission.MutatingPolicy {
	apiVersion := admissionv1.SchemeGroupVersion.String()
	if version.Minor() < firstStable {
		apiVersion = admissionv1beta1.SchemeGroupVersion.String()
	}
	return admission.MutatingPolicy{
		MAP: &admissionv1.MutatingAdmissionPolicy{
			TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "MutatingAdmissionPolicy"}, ObjectMeta: metadata, Spec: spec,
		},
		Binding: &admissionv1.MutatingAdmissionPolicyBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "MutatingAdmissionPolicyBinding"}, ObjectMeta: *metadata.DeepCopy(),
			Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: metadata.Name},
		},
	}
}

// Keeper is validating.Keeper for mutating policies. Both are needed: to unbind the last policy of
// either sort can freeze the parameters of the other.
func Keeper(kind string, version expr.Version) admission.MutatingPolicy {
	like := validating.Keeper(kind).VAP
	return bound(like.ObjectMeta, admissionv1.MutatingAdmissionPolicySpec{
		ParamKind: like.Spec.ParamKind, FailurePolicy: like.Spec.FailurePolicy, MatchConstraints: like.Spec.MatchConstraints,
		ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
		Mutations:          []admissionv1.Mutation{jsonPatch(`[JSONPatch{op: "test", path: "/kind", value: ""}]`)},
	}, version)
}

// Verify compiles a policy as the API server will.
func Verify(p admission.MutatingPolicy, checker *expr.Checker) error {
	if err := validating.Declare(checker, p.MAP.Spec.MatchConditions, p.MAP.Spec.Variables); err != nil {
		return err
	}
	for _, m := range p.MAP.Spec.Mutations {
		if _, err := patch.Program(checker, m.JSONPatch.Expression); err != nil {
			return err
		}
	}
	return nil
}
