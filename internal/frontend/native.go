package frontend

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/native"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const (
	kindVAP     = "ValidatingAdmissionPolicy"
	kindBinding = "ValidatingAdmissionPolicyBinding"
)

func isNative(kind runtimeschema.GroupVersionKind) bool {
	return kind.Group == admissionv1.GroupName && !strings.HasSuffix(kind.Kind, "WebhookConfiguration")
}

func (s *Set) loadNative(objects []*manifest.Object) {
	for _, o := range objects {
		if !native.Reads(o.GroupVersionKind()) {
			s.Report(convert.At(o, "kind").Diagnostic(diag.Error, "unknown-kind",
				fmt.Sprintf("%s has no kind %s", o.GetAPIVersion(), o.GetKind()), "write "+kindVAP+" or "+kindBinding))
		}
	}
	translated("map", native.TranslateMutating)(s, objects)
	if s.Options.TranslateNative {
		translated("vap", native.Translate)(s, objects)
	} else {
		s.bindNative(objects)
	}
}

// bindNative pairs ValidatingAdmissionPolicies with their bindings.
func (s *Set) bindNative(objects []*manifest.Object) {
	bindings := s.decodeNative(objects)
	for _, binding := range bindings {
		i := slices.IndexFunc(s.Native, func(p compile.Policy) bool { return p.VAP.Name == binding.Spec.PolicyName })
		if i < 0 {
			s.Report(convert.At(s.origins[binding], "spec", "policyName").Diagnostic(diag.Warning, "inactive-policy",
				fmt.Sprintf("no policy is named %q, so the binding has no effect", binding.Spec.PolicyName), "supply the policy with -p"))
			continue
		}
		s.Native[i].Bindings = append(s.Native[i].Bindings, binding)
	}
	for _, p := range s.Native {
		if !slices.ContainsFunc(bindings, func(b *admissionv1.ValidatingAdmissionPolicyBinding) bool { return b.Spec.PolicyName == p.VAP.Name }) {
			s.Report(convert.At(s.origins[p.VAP]).Diagnostic(diag.Warning, "inactive-policy",
				"no binding names this policy, so it has no effect", "supply its "+kindBinding+" with -p"))
		}
	}
}

// decodeNative adds the policies to the set, and returns the bindings.
func (s *Set) decodeNative(objects []*manifest.Object) (bindings []*admissionv1.ValidatingAdmissionPolicyBinding) {
	first := map[string]diag.Position{}
	for _, o := range objects {
		policy, binding := new(admissionv1.ValidatingAdmissionPolicy), new(admissionv1.ValidatingAdmissionPolicyBinding)
		switch earlier, taken := first[o.GetName()]; {
		case o.GetKind() == kindVAP:
			if s.decode(o, policy) && s.isNamed(o) {
				s.Native, s.origins[policy] = append(s.Native, compile.Policy{VAP: policy}), o
			}
		case o.GetKind() != kindBinding:
		case taken:
			s.Report(duplicate("binding", o.GetName(), o.Position(), earlier))
		case s.decode(o, binding) && s.isNamed(o):
			bindings, s.origins[binding], first[binding.Name] = append(bindings, binding), o, o.Position()
		}
	}
	return bindings
}

var nativeActions = map[v1alpha1.Action]admissionv1.ValidationAction{
	v1alpha1.Enforce: admissionv1.Deny, v1alpha1.Warn: admissionv1.Warn, v1alpha1.Audit: admissionv1.Audit,
}
