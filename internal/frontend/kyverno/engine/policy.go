// Package engine holds what all types of Kyverno rule share: match and exclude, exceptions, autogen,
// context entries, preconditions, {{ }} variables and foreach.
//
// A rule is translated once for each kind and operation that it matches, with both as constants.
// That is a View, and Rule.Expand goes through them. What comes out alike is put together again.
// A translation gives up by symbolic.Refuse or symbolic.Reject, which refuses its rule alone.
package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Translator holds what the policies share. Nothing changes it while their rules are translated.
type Translator struct {
	convert.Input
	Settings   settings.Settings
	Lowerer    *convert.Lowerer
	Exceptions []*Exception
	types      []RuleType
	load       Loader
}

// RuleType is one thing that a rule can do, such as validate.
type RuleType struct {
	// Key is the rule's field for it, and Is reports whether a rule has that field.
	Key string
	Is  func(RuleSpec) bool
	// Check returns the faults that show without translating the rule, beyond those of its match and context.
	// It is nil for a type that is refused whatever the rule holds.
	Check func(*Rule) diag.List
	// Translate sets the rule's Variants, usually by Expand, or else its Faults.
	Translate func(*Rule)
	// Applies, if set, tests whether a rule whose preconditions hold goes on to give a result.
	// Under applyRules: One that ends the policy. Without it, such a rule always does.
	Applies func(Scope) expr.Expr
	// InController is true if the controller runs the rule, and not the API server.
	InController bool
}

// Loader returns the value of a context entry that reads the cluster.
type Loader func(Scope, ContextEntry) jmespath.Result

// NewTranslator reads Kyverno's settings and the exceptions among the objects, and reports their faults to the result.
func NewTranslator(in convert.Input, types []RuleType, load Loader, result *convert.Result, objects []*manifest.Object) *Translator {
	t := &Translator{Input: in, Lowerer: convert.NewLowerer(in.Version), types: types, load: load}
	var faults diag.List
	t.Settings, faults = settings.Of(in)
	result.Report(faults...)
	t.readExceptions(result, objects)
	return t
}

// Policy is a ClusterPolicy or Policy in translation.
type Policy struct {
	*Translator
	PolicySpec
	convert.Result
	At convert.Source
	// Namespace is empty for a ClusterPolicy.
	Namespace string
	OnError   v1alpha1.OnError
	// webhook holds the webhook's match conditions.
	webhook convert.Body

	Parts []*Rule
	// Used holds the exceptions that have become part of a rule, and unusable those that could not.
	Used     map[*Exception]bool
	unusable map[*Exception]diag.List
}

// Translate translates the rules of a policy. One that is refused as a whole has none.
func (t *Translator) Translate(object *manifest.Object) *Policy {
	p := &Policy{Translator: t, At: convert.At(object), Used: map[*Exception]bool{}, unusable: map[*Exception]diag.List{}}
	var ok bool
	if p.PolicySpec, ok = convert.Decode[PolicySpec](&p.Result, object); !ok {
		return p
	}
	if object.GetKind() == KindPolicy {
		p.Namespace = t.NamespaceOf(object)
	}
	if faults := p.readSettings(); faults != nil {
		p.Refused(p.At, "", faults...)
		return p
	}
	for i, spec := range p.Rules {
		r := &Rule{Policy: p, RuleSpec: spec, At: p.At.Key("spec", "rules").Index(i), earlier: slices.Clip(p.Parts)}
		if i := slices.IndexFunc(t.types, func(t RuleType) bool { return t.Is(spec) }); i >= 0 {
			r.Type = &t.types[i]
		}
		if r.Faults = r.check(); r.Faults == nil {
			if fault := symbolic.Catch(func() { r.Type.Translate(r) }); fault != nil {
				r.Faults, r.Variants = diag.List{diagnose(r.At, fault)}, nil
			}
		}
		p.Parts = append(p.Parts, r)
	}
	return p
}

// Account records the outcome of each rule, given the differences that hold for all.
func (p *Policy) Account(differences []string) {
	for _, r := range p.Parts {
		switch {
		case r.Faults != nil:
			p.Refused(r.At, r.Name, r.Faults...)
		case len(r.Variants) == 0:
			p.Skipped(r.At, r.Name, "no request can break the rule "+r.Name)
		default:
			p.Converted(r.At, r.Name, slices.Concat(r.Differences, differences)...)
		}
	}
}

// readSettings reads what the rules of a policy share.
func (p *Policy) readSettings() diag.List {
	spec := p.At.Key("spec")
	var faults diag.List
	if p.WebhookConfiguration.FailurePolicy != nil {
		p.OnError, faults = convert.OnError(spec.Key("webhookConfiguration", "failurePolicy"), p.WebhookConfiguration.FailurePolicy)
	} else {
		p.OnError, faults = convert.OnError(spec.Key("failurePolicy"), p.FailurePolicy)
	}
	if len(p.Rules) == 0 {
		faults = append(faults, spec.Key("rules").Diagnostic(diag.Error, "missing-field", "the policy has no rules", ""))
	}
	if conditions := p.WebhookConfiguration.MatchConditions; len(conditions) > 0 {
		p.webhook = p.Lowerer.Lower(convert.Program{Trees: p.Trees, Conditions: conditions, ConditionsAt: spec.Key("webhookConfiguration", "matchConditions")})
	}
	return slices.Concat(faults, p.webhook.Faults, convert.OneOf(spec.Key("applyRules"), cmp.Or(p.ApplyRules, "All"), "All", "One"),
		CheckActions(spec, "validationFailureAction", p.ValidationFailureAction, p.ValidationFailureActionOverrides))
}

// Rule is a rule in translation.
type Rule struct {
	*Policy
	RuleSpec
	At      convert.Source
	earlier []*Rule
	// Type is nil for a rule that does nothing.
	Type *RuleType

	Variants    []*Variant
	Faults      diag.List
	Differences []string
	// params is the ConfigMap that the rule's context names, if any.
	params *v1alpha1.Params

	// ReadsController is set once the rule has read the object in a way that autogen does not lead to the pod template.
	ReadsController bool
	// readsOperation is set once more than the preconditions of a view have read what tells an update from a creation.
	readsOperation bool
}

// diagnose places a fault: where it says, or else at the source.
func diagnose(at convert.Source, fault *symbolic.Fault) diag.Diagnostic {
	if fault.Path != nil {
		at.Path = fault.Path
	}
	return at.Diagnostic(fault.Severity, fault.ID, fault.Message, "")
}

// Differs notes how the bylaw departs from the rule.
func (r *Rule) Differs(format string, args ...any) {
	r.Differences = append(r.Differences, fmt.Sprintf(format, args...))
}

// The kinds that are translated.
const (
	KindClusterPolicy = "ClusterPolicy"
	KindPolicy        = "Policy"
	KindException     = "PolicyException"
)
