// Package native turns ValidatingAdmissionPolicies into bylaws: one for each binding and parameter object.
package native

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const kindValidating = "ValidatingAdmissionPolicy"

// Reads reports whether Translate or TranslateMutating takes objects of the kind. Each passes over those of the other.
// The alpha and beta versions have the fields of v1.
func Reads(kind runtimeschema.GroupVersionKind) bool {
	return kind.Group == admissionv1.GroupName && slices.Contains([]string{kindValidating, kindMutating}, strings.TrimSuffix(kind.Kind, "Binding"))
}

type translator struct {
	convert.Input
	convert.Result
	lowerer *convert.Lowerer
	names   convert.Names
}

type policy struct {
	at convert.Source
	admissionv1.ValidatingAdmissionPolicySpec
	// mutations is set for a MutatingAdmissionPolicy, which has all else in common with a validating one.
	mutations []admissionv1.Mutation
}

type binding struct {
	at convert.Source
	admissionv1.ValidatingAdmissionPolicyBindingSpec
}

// Translate turns policies and their bindings into bylaws. Parameter objects come from the context.
func Translate(in convert.Input) convert.Result {
	decode := func(r *convert.Result, object *manifest.Object) (policy, bool) {
		spec, ok := convert.Decode[admissionv1.ValidatingAdmissionPolicySpec](r, object)
		return policy{at: convert.At(object, "spec"), ValidatingAdmissionPolicySpec: spec}, ok
	}
	return translateAll(in, kindValidating, decode, convert.Decode[admissionv1.ValidatingAdmissionPolicyBindingSpec])
}

type decoder[T any] func(*convert.Result, *manifest.Object) (T, bool)

func translateAll(in convert.Input, kindPolicy string, decodePolicy decoder[policy], decodeBinding decoder[admissionv1.ValidatingAdmissionPolicyBindingSpec]) convert.Result {
	t := &translator{Input: in, lowerer: convert.NewLowerer(in.Version), names: convert.Names{}}
	bindings := map[string][]binding{}
	for _, object := range t.Distinct(in.Policies, kindPolicy+"Binding") {
		spec, ok := decodeBinding(&t.Result, object)
		switch {
		case !ok:
		case slices.ContainsFunc(in.Policies, func(o *manifest.Object) bool { return o.GetKind() == kindPolicy && o.GetName() == spec.PolicyName }):
			bindings[spec.PolicyName] = append(bindings[spec.PolicyName], binding{convert.At(object, "spec"), spec})
		default:
			t.Refused(convert.At(object), "", convert.At(object, "spec", "policyName").Diagnostic(diag.Error, "missing-policy",
				fmt.Sprintf("there is no %s %q", kindPolicy, spec.PolicyName), "give it along with its binding"))
		}
	}
	for _, object := range t.Distinct(in.Policies, kindPolicy) {
		if p, ok := decodePolicy(&t.Result, object); ok {
			t.translate(p, bindings[object.GetName()])
		}
	}
	return t.Result
}

func (t *translator) translate(p policy, bindings []binding) {
	subject := convert.At(p.at.Object)
	if faults := t.check(p); faults != nil {
		t.Refused(subject, "", faults...)
		return
	}
	if len(bindings) == 0 {
		t.Skipped(subject, "", "no binding names the policy, so it has no effect")
	}
	for _, b := range bindings {
		name := p.at.Object.GetName()
		if len(bindings) > 1 {
			subject, name = convert.At(b.at.Object), b.at.Object.GetName()
		}
		t.bind(subject, name, p, b)
	}
}

func (t *translator) check(p policy) diag.List {
	at := p.at.Key("matchConstraints")
	if p.MatchConstraints == nil || len(p.MatchConstraints.ResourceRules) == 0 {
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "matchConstraints needs resourceRules", "")}
	}
	_, faults := convert.OnError(p.at.Key("failurePolicy"), p.FailurePolicy)
	return append(faults, t.CheckMatch(at, *p.MatchConstraints)...)
}

// bind makes the bylaws of one binding.
func (t *translator) bind(subject convert.Source, name string, p policy, b binding) {
	if b.MatchResources == nil {
		b.MatchResources = &admissionv1.MatchResources{}
	}
	program := convert.Program{
		Conditions: p.MatchConditions, Variables: p.Variables, Validations: p.Validations, AuditAnnotations: p.AuditAnnotations,
		ConditionsAt: p.at.Key("matchConditions"), VariablesAt: p.at.Key("variables"), ValidationsAt: p.at.Key("validations"),
		Mutations: p.mutations, MutationsAt: p.at.Key("mutations"), Trees: t.Trees,
	}
	_, actionFaults := convert.Action(b.at.Key("validationActions"), b.ValidationActions)
	values, faults := t.Params(b.at.Key("paramRef"), p.ParamKind, b.ParamRef, program)
	if faults = slices.Concat(actionFaults, t.CheckMatch(b.at.Key("matchResources"), *b.MatchResources), faults); faults != nil {
		t.Refused(subject, "", faults...)
		return
	}
	if _, matches := t.draft(name, p, b); !matches {
		t.Skipped(subject, "", "the policy and its binding have no request in common")
		return
	}

	// Every value of the parameters gives the same body.
	program.Rewrite = values[0].Rewrite
	body, differences := t.lowerer.Lower(program), differences(p, b)
	var served []string
	for _, params := range values {
		own := name
		if len(values) > 1 {
			own += "-" + params.Qualifier()
		}
		d, _ := t.draft(t.names.Take(own), p, b)
		if d.Fill(body); p.mutations != nil {
			differences = append(differences, d.ForMutation(t.Catalog)...)
		}
		t.SetParams(d, params, t.Options)
		t.Keep(d)
		differences = append(differences, params.Differences...)
		if params.Namespace != "" {
			served = append(served, params.Namespace)
		}
	}
	if served != nil {
		differences = append(differences, "only the namespaces whose parameter objects were supplied have parameters")
		t.refuseElsewhere(name, p, b, served)
	}
	t.Account(subject, body, differences...)
}

func (t *translator) draft(name string, p policy, b binding) (d *convert.Draft, matches bool) {
	d = convert.NewDraft(t.Input, convert.At(p.at.Object), name)
	d.Spec.Description = p.at.Object.GetAnnotations()["kubernetes.io/description"]
	d.Spec.Action, _ = convert.Action(b.at, b.ValidationActions)
	d.Spec.OnError, _ = convert.OnError(p.at, p.FailurePolicy)
	return d, d.Match(p.at.Key("matchConstraints"), t.Catalog, *p.MatchConstraints, *b.MatchResources)
}

// refuseElsewhere does for parameters per namespace what parameterNotFoundAction: Deny did.
func (t *translator) refuseElsewhere(name string, p policy, b binding, served []string) {
	notFound := b.ParamRef.ParameterNotFoundAction
	if notFound != nil && *notFound == admissionv1.AllowAction || p.FailurePolicy != nil && *p.FailurePolicy == admissionv1.Ignore {
		return
	}
	d, _ := t.draft(t.names.Take(name+"-without-params"), p, b)
	// The API server refuses for want of parameters whatever the binding's actions are.
	d.Spec.Action = v1alpha1.Enforce
	d.Spec.Exclude = append(d.Spec.Exclude, v1alpha1.Match{Selector: v1alpha1.Selector{Namespaces: slices.Compact(slices.Sorted(slices.Values(served)))}})
	d.Spec.Rules = []v1alpha1.Rule{{
		Name: "params", Require: "false", Message: convert.EscapeMessage("the namespace has no " + p.ParamKind.Kind + " for this policy"),
	}}
	t.Keep(d)
}

func differences(p policy, b binding) []string {
	var notes []string
	if slices.ContainsFunc(p.Validations, func(v admissionv1.Validation) bool { return v.Reason != nil && *v.Reason != "Invalid" }) {
		notes = append(notes, "a refusal does not carry the validation's reason")
	}
	if convert.Selects(p.MatchConstraints.ObjectSelector) && convert.Selects(b.MatchResources.ObjectSelector) {
		notes = append(notes, "on an update, one of the old and the new object must satisfy both objectSelectors")
	}
	return notes
}
