package native

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const kindMutating = "MutatingAdmissionPolicy"

// TranslateMutating is Translate for MutatingAdmissionPolicies.
func TranslateMutating(in convert.Input) convert.Result {
	return translateAll(in, kindMutating, decodeMutating, decodeMutatingBinding)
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
