package explain

import (
	"cmp"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// NativeKind is the kind of a ValidatingAdmissionPolicy.
var NativeKind = admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy").GroupKind()

func (in *inventory) newNative(native compile.Policy) *admission {
	a := &admission{
		inventory: in,
		title:     nameOf(offer.Ref{GroupKind: NativeKind, Name: native.VAP.Name}, in.set.Origin(native.VAP).Position()),
		whole:     in.asIs(native),
		probes:    in.nativeProbes(native),
		verdict:   notLive,
	}
	if in.options.Live {
		a.verdict = offer.Verdict{State: offer.Enforced, Reason: "Bound", Message: "the API server runs a bound policy by itself"}
	}
	return a
}

func (in *inventory) asIs(native compile.Policy) program {
	return in.program(func() (compile.Output, diag.List) { return compile.Output{Policies: []compile.Policy{native}}, nil })
}

func (in *inventory) nativeProbes(native compile.Policy) []probe {
	written := native.VAP.Spec
	match := cmp.Or(written.MatchConstraints, &admissionv1.MatchResources{})
	stage := admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: match.ResourceRules, MatchPolicy: match.MatchPolicy},
		Validations:      []admissionv1.Validation{{Expression: "false"}},
	}
	bindings := []*admissionv1.ValidatingAdmissionPolicyBinding{{}}

	var probes []probe
	add := func(whyNot string) {
		vap := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: native.VAP.ObjectMeta, Spec: *stage.DeepCopy()}
		probes = append(probes, probe{in.asIs(compile.Policy{VAP: vap, Bindings: bindings}), whyNot})
	}
	var resources []string
	for _, rule := range match.ResourceRules {
		resources = append(resources, rule.Resources...)
	}
	add("its resourceRules match only " + strings.Join(resources, ", "))
	stage.MatchConstraints.ExcludeResourceRules = match.ExcludeResourceRules
	add("its excludeResourceRules exempt it")
	stage.MatchConstraints.NamespaceSelector = match.NamespaceSelector
	add("its namespaceSelector wants " + metav1.FormatLabelSelector(match.NamespaceSelector))
	stage.MatchConstraints.ObjectSelector = match.ObjectSelector
	add("its objectSelector wants " + metav1.FormatLabelSelector(match.ObjectSelector))
	bindings = native.Bindings
	add("no binding selects the object")
	stage.ParamKind = written.ParamKind
	add("its bindings find no parameters, and let the request pass")
	stage.MatchConditions = written.MatchConditions
	add("one of its matchConditions is false")
	return probes
}
