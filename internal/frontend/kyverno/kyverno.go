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
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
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

// translator holds what the policies share. Nothing changes it while their rules are translated.
type translator struct {
	convert.Input
	lowerer    *convert.Lowerer
	exceptions []*exception
}

// Translate turns the policies of the input into bylaws.
func Translate(in convert.Input) convert.Result {
	var result convert.Result
	known := []string{kindClusterPolicy, kindPolicy, kindException}
	for _, object := range in.Policies {
		if why, ok := otherKinds[object.GetKind()]; ok {
			result.RefuseKind(object, why[0], why[1])
		} else if !slices.Contains(known, object.GetKind()) {
			result.RefuseUnknownKind(object, known)
		}
	}
	supplied := slices.DeleteFunc(slices.Clone(in.Context), func(o *manifest.Object) bool { return !Reads(o.GroupVersionKind()) })
	t := &translator{Input: in, lowerer: convert.NewLowerer(in.Version), exceptions: readExceptions(&result, slices.Concat(in.Policies, supplied))}
	objects, names := slices.Concat(result.Distinct(in.Policies, kindClusterPolicy), result.Distinct(in.Policies, kindPolicy)), convert.Names{}
	for _, object := range objects {
		names[object.GetName()] = true // A policy's own name is never given to a part of another.
	}
	policies := parallel.Map(objects, t.translate)
	for _, p := range policies {
		p.account(p.assemble(names))
		result.Append(p.Result)
	}
	for _, e := range t.exceptions {
		e.account(&result, policies)
	}
	return result
}

// policy is a ClusterPolicy or Policy in translation.
type policy struct {
	*translator
	policySpec
	convert.Result
	at convert.Source
	// namespace is empty for a ClusterPolicy.
	namespace string
	onError   v1alpha1.OnError
	// webhook holds the webhook's match conditions.
	webhook convert.Body

	rules []*rule
	// used holds the exceptions that have become part of a rule, and unusable those that could not.
	used     map[*exception]bool
	unusable map[*exception]diag.List
}

// translate translates the rules of a policy. One that is refused as a whole has none.
func (t *translator) translate(object *manifest.Object) *policy {
	p := &policy{translator: t, at: convert.At(object), used: map[*exception]bool{}, unusable: map[*exception]diag.List{}}
	var ok bool
	if p.policySpec, ok = convert.Decode[policySpec](&p.Result, object); !ok {
		return p
	}
	if object.GetKind() == kindPolicy {
		p.namespace = t.NamespaceOf(object)
	}
	if faults := p.readSettings(); faults != nil {
		p.Refused(p.at, "", faults...)
		return p
	}
	for i, spec := range p.Rules {
		r := &rule{policy: p, ruleSpec: spec, at: p.at.Key("spec", "rules").Index(i), earlier: slices.Clip(p.rules)}
		if r.faults = r.check(); r.faults == nil {
			if fault := symbolic.Catch(r.translate); fault != nil {
				r.faults, r.variants = diag.List{diagnose(r.at, fault)}, nil
			}
		}
		p.rules = append(p.rules, r)
	}
	return p
}

// account records the outcome of each rule, given the differences that hold for all.
func (p *policy) account(differences []string) {
	for _, r := range p.rules {
		switch {
		case r.faults != nil:
			p.Refused(r.at, r.Name, r.faults...)
		case len(r.variants) == 0:
			p.Skipped(r.at, r.Name, "no request can break the rule "+r.Name)
		default:
			p.Converted(r.at, r.Name, slices.Concat(r.differences, differences)...)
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

	// readsController is set once the rule has read the object in a way that autogen does not lead to the pod template.
	readsController bool
	// operationReads counts how often a variable has read the operation or the old object.
	operationReads int
	requirements   memo[expr.Expr]
	fieldRules     memo[v1alpha1.Rule]
}

// diagnose places a fault: where it says, or else at the source.
func diagnose(at convert.Source, fault *symbolic.Fault) diag.Diagnostic {
	if fault.Path != nil {
		at.Path = fault.Path
	}
	return at.Diagnostic(fault.Severity, fault.ID, fault.Message, "")
}

func (r *rule) differs(format string, args ...any) {
	r.differences = append(r.differences, fmt.Sprintf(format, args...))
}

var allOperations = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect}
