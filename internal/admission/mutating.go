package admission

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// MutatingPolicy is a MutatingAdmissionPolicy with its binding. Their apiVersion is the one that the
// target version of Kubernetes serves; v1beta1 has the fields of v1.
type MutatingPolicy struct {
	MAP     *admissionv1.MutatingAdmissionPolicy
	Binding *admissionv1.MutatingAdmissionPolicyBinding
	// Sources is the source map: for each mutation, the rules that it stands for. Their clauses list what they change.
	Sources [][]Source
	// Trees holds the trees of expressions in the policy by their texts.
	Trees map[string]expr.Expr
}

// String prints the policy for people to read.
func (p MutatingPolicy) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: failurePolicy %s, reinvocationPolicy %s\n", p.MAP.Name, *p.MAP.Spec.FailurePolicy, p.MAP.Spec.ReinvocationPolicy)
	for _, v := range p.MAP.Spec.Variables {
		fmt.Fprintf(&text, "  variable %s: %s\n", v.Name, v.Expression)
	}
	for i, sources := range p.Sources {
		names := make([]string, len(sources))
		for j, source := range sources {
			names[j] = source.Policy + "/" + source.Rule
		}
		fmt.Fprintf(&text, "  %s: %s\n", strings.Join(names, ", "), p.MAP.Spec.Mutations[i].JSONPatch.Expression)
	}
	return text.String()
}
