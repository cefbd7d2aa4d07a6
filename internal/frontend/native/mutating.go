package native

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const (
	kindMutating        = "MutatingAdmissionPolicy"
	kindMutatingBinding = "MutatingAdmissionPolicyBinding"
)

// ReadsMutating reports whether TranslateMutating takes objects of the kind.
func ReadsMutating(kind runtimeschema.GroupVersionKind) bool {
	return kind.Group == admissionv1.GroupName && slices.Contains([]string{kindMutating, kindMutatingBinding}, kind.Kind)
}

// TranslateMutating is Translate for MutatingAdmissionPolicies.
func TranslateMutating(in convert.Input) convert.Result {
	return translateAll(in, kindMutating, kindMutatingBinding, decodeMutating, decodeMutatingBinding)
}

func decodeMutating(r *convert.Result, object *manifest.Object) (policy, bool) {
	spec, ok := convert.Decode[admissionv1.MutatingAdmissionPolicySpec](r, object)
	return policy{at: convert.At(object, "spec"), mutations: spec.Mutations, ValidatingAdmissionPolicySpec: admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind: spec.ParamKind, MatchConstraints: spec.MatchConstraints, MatchConditions: spec.MatchConditions,
		FailurePolicy: spec.FailurePolicy, Variables: spec.Variables,
	}}, ok
}

func decodeMutatingBinding(r *convert.Result, object *manifest.Object) (admissionv1.ValidatingAdmissionPolicyBindingSpec, bool) {
	spec, ok := convert.Decode[admissionv1.MutatingAdmissionPolicyBindingSpec](r, object)
	return admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: spec.PolicyName, ParamRef: spec.ParamRef, MatchResources: spec.MatchResources,
		ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}, ok
}
