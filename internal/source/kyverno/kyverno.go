// Package kyverno turns the validate rules of Kyverno's ClusterPolicy and Policy, and the
// PolicyExceptions for them, into bylaws. It follows the engine of Kyverno 1.17.
//
// A rule is translated once for each kind and operation that it matches, with both as constants.
// What then cannot be broken is left out, and what comes out alike is put together again.
package kyverno

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/manifest"
	"github.com/bylaw-dev/bylaw/internal/source/convert"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

// Reads reports whether a kind is for Translate.
func Reads(kind runtimeschema.GroupVersionKind) bool { return kind.Group == "kyverno.io" }

const (
	kindClusterPolicy = "ClusterPolicy"
	kindPolicy        = "Policy"
	kindException     = "PolicyException"
)

// otherKinds says what Kyverno's remaining kinds are for, by the id of the refusal and in words.
var otherKinds = map[string][2]string{
	"CleanupPolicy":        {"unsupported-deletion", "deleting objects"},
	"ClusterCleanupPolicy": {"unsupported-deletion", "deleting objects"},
	"GlobalContextEntry":   {"unsupported-lookup", "looking up other objects"},
	"UpdateRequest":        {"unsupported-generation", "generating objects"},
}

type translator struct {
	convert.Input
	convert.Result
	lowerer    *convert.Lowerer
	names      convert.Names
	exceptions []*exception
}

// Translate turns the policies of the input into bylaws.
func Translate(in convert.Input) convert.Result {
	t := &translator{Input: in, lowerer: convert.NewLowerer(in.Version), names: convert.Names{}}
	known := []string{kindClusterPolicy, kindPolicy, kindException}
	for _, object := range in.Policies {
		if why, ok := otherKinds[object.GetKind()]; ok {
			t.RefuseKind(object, why[0], why[1])
		} else if at := convert.At(object); !slices.Contains(known, object.GetKind()) {
			t.Refused(at, "", at.Key("kind").Diagnostic(diag.Error, "unknown-kind",
				"kyverno.io has no kind "+object.GetKind(), diag.Suggest(object.GetKind(), known)))
		}
	}
	supplied := slices.DeleteFunc(slices.Clone(in.Context), func(o *manifest.Object) bool { return !Reads(o.GroupVersionKind()) })
	for _, object := range t.Distinct(slices.Concat(in.Policies, supplied), kindException) {
		t.readException(object)
	}
	policies := slices.Concat(t.Distinct(in.Policies, kindClusterPolicy), t.Distinct(in.Policies, kindPolicy))
	for _, object := range policies {
		t.names[object.GetName()] = true // A policy's own name is never given to a part of another.
	}
	for _, object := range policies {
		t.translate(object)
	}
	t.accountForExceptions()
	return t.Result
}

// policy is a ClusterPolicy or Policy in translation.
type policy struct {
	*translator
	policySpec
	at convert.Source
	// namespace is empty for a ClusterPolicy.
	namespace string
	onError   v1alpha1.OnError
	// webhook holds the webhook's match conditions.
	webhook convert.Body
}

func (t *translator) translate(object *manifest.Object) {
	spec, ok := convert.Decode[policySpec](&t.Result, object)
	if !ok {
		return
	}
	p := &policy{translator: t, policySpec: spec, at: convert.At(object)}
	if object.GetKind() == kindPolicy {
		p.namespace = t.NamespaceOf(object)
	}
	if faults := p.readSettings(); faults != nil {
		t.Refused(p.at, "", faults...)
		return
	}
	var rules []*rule
	for i, spec := range p.Rules {
		r := &rule{policy: p, ruleSpec: spec, at: p.at.Key("spec", "rules").Index(i), earlier: slices.Clone(rules)}
		if r.faults = r.check(); r.faults == nil {
			if fault := sym.Catch(r.translate); fault != nil {
				r.faults, r.variants = diag.List{diagnose(r.at, fault)}, nil
			}
		}
		rules = append(rules, r)
	}
	differences := p.assemble(rules)
	for _, r := range rules {
		switch {
		case r.faults != nil:
			t.Refused(r.at, r.Name, r.faults...)
		case len(r.variants) == 0:
			t.Skipped(r.at, r.Name, "no request can break the rule "+r.Name)
		default:
			t.Converted(r.at, r.Name, slices.Concat(r.differences, differences)...)
		}
	}
}

// readSettings reads what the rules of a policy share.
func (p *policy) readSettings() diag.List {
	spec := p.at.Key("spec")
	var faults diag.List
	if p.WebhookConfiguration.FailurePolicy != nil {
		p.onError, faults = convert.OnError(spec.Key("webhookConfiguration", "failurePolicy"), p.WebhookConfiguration.FailurePolicy)
	} else {
		p.onError, faults = convert.OnError(spec.Key("failurePolicy"), p.FailurePolicy)
	}
	if len(p.Rules) == 0 {
		faults = append(faults, spec.Key("rules").Diagnostic(diag.Error, "missing-field", "the policy has no rules", ""))
	}
	if conditions := p.WebhookConfiguration.MatchConditions; len(conditions) > 0 {
		p.webhook = p.lowerer.Lower(convert.Program{Conditions: conditions, ConditionsAt: spec.Key("webhookConfiguration", "matchConditions")})
	}
	return slices.Concat(faults, p.webhook.Faults, convert.OneOf(spec.Key("applyRules"), cmp.Or(p.ApplyRules, "All"), "All", "One"),
		checkActions(spec, "validationFailureAction", p.ValidationFailureAction, p.ValidationFailureActionOverrides))
}

// rule is a rule in translation.
type rule struct {
	*policy
	ruleSpec
	at      convert.Source
	earlier []*rule

	variants    []*variant
	faults      diag.List
	differences []string
	// params is the ConfigMap that the rule's context names, if any.
	params *v1alpha1.Params
}

// diagnose places a fault: where it says, or else at the source.
func diagnose(at convert.Source, fault *sym.Fault) diag.Diagnostic {
	if fault.Path != nil {
		at.Path = fault.Path
	}
	return at.Diagnostic(fault.Severity, fault.ID, fault.Message, "")
}

func (r *rule) differs(format string, args ...any) {
	r.differences = append(r.differences, fmt.Sprintf(format, args...))
}

var allOperations = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect}
