package celpolicy

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type mutatingSpec struct {
	Shared        `json:",inline"`
	Mutations     []admissionv1.Mutation         `json:"mutations"`
	FailurePolicy *admissionv1.FailurePolicyType `json:"failurePolicy"`
	Autogen       struct {
		PodControllers struct {
			Controllers []string `json:"controllers"`
		} `json:"podControllers"`
		MutatingAdmissionPolicy toggle `json:"mutatingAdmissionPolicy"`
	} `json:"autogen"`
	Evaluation struct {
		Mode                   string `json:"mode"`
		Admission              toggle `json:"admission"`
		Background             toggle `json:"background"`
		MutateExisting         toggle `json:"mutateExisting"`
		UseServerSideApply     bool   `json:"useServerSideApply"`
		SkipBackgroundRequests bool   `json:"skipBackgroundRequests"`
	} `json:"evaluation"`
	TargetMatchConstraints map[string]any `json:"targetMatchConstraints"`
	TargetMatchConditions  []any          `json:"targetMatchConditions"`
	ReinvocationPolicy     string         `json:"reinvocationPolicy"`
}

// translateMutating is translate for a MutatingPolicy.
func (t *translator) translateMutating(object *manifest.Object) *policy {
	p, subject := &policy{translator: t, at: convert.At(object, "spec"), excepted: t.exceptionsFor(object)}, convert.At(object)
	spec, ok := convert.Decode[mutatingSpec](&p.Result, object)
	if !ok {
		return p
	}
	p.policySpec = policySpec{Shared: spec.Shared, FailurePolicy: spec.FailurePolicy}
	p.Autogen.PodControllers, p.Evaluation.Mode = spec.Autogen.PodControllers, spec.Evaluation.Mode
	existing := func(keys ...string) diag.Diagnostic {
		return p.at.Key(keys...).Diagnostic(diag.Unsupported, "unsupported-mutation",
			keys[len(keys)-1]+" changes objects that already exist, and admission can change only the one in the request", "keep Kyverno for that")
	}
	changesExisting := spec.Evaluation.MutateExisting.on()
	switch faults := p.check(); {
	case faults != nil:
		p.Refused(subject, "", faults...)
	case len(spec.TargetMatchConstraints) > 0:
		p.Refused(subject, "", existing("targetMatchConstraints"))
	case len(spec.Mutations) == 0:
		p.Refused(subject, "", p.at.Diagnostic(diag.Error, "missing-field", "the policy has no mutations", ""))
	default:
		if changesExisting {
			p.Refused(subject, "mutateExisting", existing("evaluation", "mutateExisting"))
		}
		if !spec.Evaluation.Admission.off() {
			p.lowerMutations(spec.Mutations)
		} else if !changesExisting {
			p.Skipped(subject, "", "the policy is not evaluated at admission")
		}
	}
	return p
}

func (p *policy) lowerMutations(mutations []admissionv1.Mutation) {
	subject := convert.At(p.at.Object)
	p.onError, _ = convert.OnError(p.at, p.FailurePolicy)
	d, matches := p.draft(p.MatchConstraints)
	if !matches {
		p.Skipped(subject, "", "none of its resource rules matches any request")
		return
	}
	program, differences := p.program(nil), d.ForMutation(p.Catalog)
	program.Mutations, program.MutationsAt = mutations, p.at.Key("mutations")
	switch controllers := p.controllers(); {
	case controllers == nil:
	case slices.ContainsFunc(mutations, func(m admissionv1.Mutation) bool { return m.PatchType == admissionv1.PatchTypeJSONPatch }):
		differences = append(differences, "only Pods are changed: Kyverno runs a JSONPatch on pod controllers too, but does not lead its paths to their templates")
	default:
		rewrite := program.Rewrite
		program.Rewrite = func(e expr.Expr) expr.Expr { return convert.KindOfRequest(rewrite(e)) }
		d.Spec.PodTemplates = podTemplates(controllers)
	}
	body := p.lowerer.Lower(program)
	p.Account(subject, body, append(differences, p.finish(d, body)...)...)
}
