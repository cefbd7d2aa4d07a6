package convert

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Draft is a bylaw in the making.
type Draft struct {
	compile.Bylaw
	Origins Origins
}

// NewDraft starts a ClusterBylaw that judges as a ValidatingAdmissionPolicy does: the matched
// resources alone, and every update in full. Violations name the source's object.
func NewDraft(in Input, at Source, name string) *Draft {
	d := &Draft{Bylaw: compile.Bylaw{Trees: in.Trees}, Origins: Origins{{Source: at}}}
	d.Rename(name)
	d.Spec = v1alpha1.BylawSpec{
		PodControllers: v1alpha1.PodControllersNone, Existing: v1alpha1.ExistingDeny, FinalizerRemoval: v1alpha1.FinalizerRemovalJudge,
	}
	return d
}

// Rename gives the bylaw another name, which violations do not show.
func (d *Draft) Rename(name string) {
	d.Name, d.Annotations = name, nil
	if original := d.Origins[0].Source.Object.GetName(); name != original {
		d.Annotations = map[string]string{v1alpha1.AnnotationReportAs: original}
	}
}

// Fill adds the conditions of a body, its rules that have no faults, and the variables that those read.
// Set the match first.
func (d *Draft) Fill(body Body) {
	Narrow(&d.Spec.Match, nil, nil, body.Conditions...)
	read := slices.Clone(body.conditionReads)
	for _, rule := range body.Rules {
		if rule.Faults == nil {
			d.Origins.Add(fieldpath.Of("spec", "rules").Index(len(d.Spec.Rules)), rule.At)
			d.Spec.Rules, read = append(d.Spec.Rules, rule.Rule), append(read, rule.reads...)
		}
	}
	for _, variable := range slices.Backward(body.Variables) {
		if slices.Contains(read, variable.Name) {
			read = append(read, body.reads[variable.Name]...)
		}
	}
	for _, variable := range body.Variables {
		if !slices.Contains(read, variable.Name) {
			continue
		}
		if at, ok := body.origins[variable.Name]; ok {
			d.Origins.Add(fieldpath.Of("spec", "variables").Index(len(d.Spec.Variables)), at)
		}
		d.Spec.Variables = append(d.Spec.Variables, variable)
	}
}

// Keep adds a finished bylaw to the result, unless it was left without rules.
func (r *Result) Keep(d *Draft) {
	if len(d.Spec.Rules)+len(d.Spec.Generate) > 0 {
		d.Locate = d.Origins.Locate
		r.Bylaws = append(r.Bylaws, d.Bylaw)
	}
}

// Account records the outcome of each rule of a body, as a rule of the subject.
func (r *Result) Account(subject Source, body Body, differences ...string) {
	if len(body.Rules) == 0 {
		r.Refused(subject, "", subject.Diagnostic(diag.Unsupported, "no-validations",
			"the policy has no validations, and a bylaw writes no auditAnnotations", ""))
	}
	for _, rule := range body.Rules {
		at := subject
		if rule.At.Object == subject.Object {
			at = rule.At
		}
		if rule.Faults != nil {
			r.Refused(at, rule.Name, rule.Faults...)
		} else {
			r.Converted(at, rule.Name, slices.Concat(body.Differences, differences)...)
		}
	}
}

// Action returns the strictest of the validationActions at a source.
func Action(at Source, actions []admissionv1.ValidationAction) (v1alpha1.Action, diag.List) {
	known := []admissionv1.ValidationAction{admissionv1.Deny, admissionv1.Warn, admissionv1.Audit}
	if len(actions) == 0 {
		return "", diag.List{at.Diagnostic(diag.Error, "missing-field", "an action is required", "choose Deny, Warn or Audit")}
	}
	strictest := len(known)
	for i, action := range actions {
		if faults := OneOf(at.Index(i), action, known...); faults != nil {
			return "", faults
		}
		strictest = min(strictest, slices.Index(known, action))
	}
	return []v1alpha1.Action{v1alpha1.Enforce, v1alpha1.Warn, v1alpha1.Audit}[strictest], nil
}

// OnError returns what a failurePolicy at a source stands for. It is empty for the default.
func OnError(at Source, policy *admissionv1.FailurePolicyType) (v1alpha1.OnError, diag.List) {
	switch {
	case policy == nil:
		return "", nil
	case *policy == admissionv1.Ignore:
		return v1alpha1.OnErrorAllow, nil
	}
	return "", OneOf(at, *policy, admissionv1.Fail, admissionv1.Ignore)
}
