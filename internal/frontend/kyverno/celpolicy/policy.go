package celpolicy

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/lookup"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	bylawpolicy "github.com/bylaw-dev/bylaw/internal/policy"
)

// Shared is what each kind of policy has in its spec. It is exported only so that it can be decoded where it is embedded.
type Shared struct {
	MatchConstraints     admissionv1.MatchResources    `json:"matchConstraints"`
	MatchConditions      []admissionv1.MatchCondition  `json:"matchConditions"`
	Variables            []admissionv1.Variable        `json:"variables"`
	AuditAnnotations     []admissionv1.AuditAnnotation `json:"auditAnnotations"`
	WebhookConfiguration map[string]any                `json:"webhookConfiguration"`
}

type policySpec struct {
	Shared            `json:",inline"`
	Validations       []admissionv1.Validation       `json:"validations"`
	FailurePolicy     *admissionv1.FailurePolicyType `json:"failurePolicy"`
	ValidationActions []admissionv1.ValidationAction `json:"validationActions"`
	Autogen           struct {
		PodControllers struct {
			// Controllers is nil for all, and empty for none.
			Controllers []string `json:"controllers"`
		} `json:"podControllers"`
		ValidatingAdmissionPolicy toggle `json:"validatingAdmissionPolicy"`
	} `json:"autogen"`
	Evaluation struct {
		Mode       string `json:"mode"`
		Admission  toggle `json:"admission"`
		Background toggle `json:"background"`
	} `json:"evaluation"`
}

type toggle struct {
	Enabled *bool `json:"enabled"`
}

func (t toggle) off() bool { return t.Enabled != nil && !*t.Enabled }

// policy is a validating policy in translation.
type policy struct {
	*translator
	policySpec
	convert.Result
	at      convert.Source
	action  v1alpha1.Action
	onError v1alpha1.OnError
	// excepted holds the exceptions that name the policy.
	excepted []*exception
	// forControllers holds the further bylaws that it needs, which are not named or finished yet.
	forControllers []part
}

type part struct {
	draft  *convert.Draft
	body   convert.Body
	suffix string
}

func (t *translator) translate(object *manifest.Object) *policy {
	p, subject := &policy{translator: t, at: convert.At(object, "spec"), excepted: t.exceptionsFor(object)}, convert.At(object)
	var ok bool
	if p.policySpec, ok = convert.Decode[policySpec](&p.Result, object); !ok {
		return p
	}
	if faults := p.check(); faults != nil {
		p.Refused(subject, "", faults...)
	} else if p.Evaluation.Admission.off() && p.Evaluation.Background.off() {
		p.Skipped(subject, "", "the policy is evaluated neither at admission nor in the background")
	} else if d, matches := p.draft(p.MatchConstraints); matches {
		p.lower(d)
	} else {
		p.Skipped(subject, "", "none of its resource rules matches any request")
	}
	return p
}

// lower makes the bylaw for what the policy matches itself, and begins those for pod controllers.
func (p *policy) lower(d *convert.Draft) {
	controllers, body := p.controllers(), p.lowerer.Lower(p.program(nil))
	if controllers != nil && p.fitsTemplates() {
		d.Spec.PodTemplates, controllers = podTemplates(controllers), nil
	}
	if kind := soleKind(d.Spec.Match, p.Catalog); kind != nil {
		body.UseFields(kind)
	}
	p.Account(convert.At(p.at.Object), body, slices.Concat(p.differences(), p.finish(d, body))...)
	// Only a CronJob has its template in another place than the rest.
	for _, suffix := range []string{"-controllers", "-cronjobs"} {
		group := slices.DeleteFunc(slices.Clone(controllers), func(c controller) bool { return (c.Kind == "CronJob") != (suffix == "-cronjobs") })
		if len(group) == 0 {
			continue
		}
		d, _ := p.draft(p.constraintsFor(group))
		body := p.lowerer.Lower(p.program(strings.Split(group[0].Path, ".")))
		for _, rule := range body.Rules {
			p.Report(rule.Faults...)
		}
		p.forControllers = append(p.forControllers, part{d, body, suffix})
	}
}

// check also works out the action and onError.
func (p *policy) check() diag.List {
	if mode := cmp.Or(p.Evaluation.Mode, "Kubernetes"); mode != "Kubernetes" {
		return diag.List{p.at.Key("evaluation", "mode").Diagnostic(diag.Unsupported, "unsupported-mode",
			"the evaluation mode "+mode+" judges payloads that never reach the API server", "")}
	}
	at := p.at.Key("matchConstraints")
	if len(p.MatchConstraints.ResourceRules) == 0 {
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "matchConstraints needs resourceRules", "")}
	}
	if len(p.ValidationActions) == 0 {
		p.ValidationActions = []admissionv1.ValidationAction{admissionv1.Deny}
	}
	var actionFaults, errorFaults diag.List
	if p.action, actionFaults = convert.Action(p.at.Key("validationActions"), p.ValidationActions); p.Evaluation.Admission.off() {
		p.action = v1alpha1.Audit
	}
	// In Kyverno's engine, failurePolicy decides only the errors of conditions.
	if p.onError, errorFaults = convert.OnError(p.at.Key("failurePolicy"), p.FailurePolicy); len(p.MatchConditions) == 0 {
		p.onError = ""
	}
	return slices.Concat(p.CheckMatch(at, p.MatchConstraints), actionFaults, errorFaults)
}

func (p *policy) differences() []string {
	if p.onError == v1alpha1.OnErrorAllow && p.action == v1alpha1.Enforce {
		return []string{"with failurePolicy: Ignore, an error in a validation admits the request too; Kyverno ignores only those in matchConditions"}
	}
	return nil
}

// program returns the policy's CEL as Kyverno runs it on the holders of a pod template, or else on the matched objects.
func (p *policy) program(template []string) convert.Program {
	return lookup.Cluster{Input: p.Input, Home: p.home(p.at.Object)}.Extend(convert.Program{
		Conditions: p.MatchConditions, Variables: p.Variables, Validations: p.Validations, AuditAnnotations: p.AuditAnnotations,
		ConditionsAt: p.at.Key("matchConditions"), VariablesAt: p.at.Key("variables"), ValidationsAt: p.at.Key("validations"),
		Prelude: p.allowances(), Trees: p.Trees, Library: library,
		Rewrite: func(e expr.Expr) expr.Expr {
			return intoTemplate(readAllowances(emptyOldObject(unwrapRequest(e))), template)
		},
	})
}

func (p *policy) draft(constraints admissionv1.MatchResources) (d *convert.Draft, matches bool) {
	object := p.at.Object
	d = convert.NewDraft(p.Input, convert.At(object), object.GetName())
	d.Describe(object.GetAnnotations())
	d.Spec.Action, d.Spec.OnError = p.action, p.onError
	return d, d.Match(p.at.Key("matchConstraints"), p.Catalog, constraints)
}

// finish completes a bylaw, adds it to the result, and says how it differs.
func (p *policy) finish(d *convert.Draft, body convert.Body) (differences []string) {
	d.Fill(body)
	addExceptions(d, p.excepted)
	if home := p.home(p.at.Object); home != "" && len(d.Spec.Rules) > 0 {
		differences = d.Confine(home, p.Catalog, p.Options)
	}
	p.Keep(d)
	return differences
}

// soleKind returns the type of the objects that a match selects, if they are all new ones of one built-in kind.
func soleKind(match v1alpha1.Match, catalog *schema.Catalog) *schema.Type {
	targets, err := bylawpolicy.Targets(match.Selector, catalog)
	if err != nil || len(targets) != 1 || targets[0].Subresource != "" ||
		slices.Contains(match.Operations, admissionv1.Delete) || slices.Contains(match.Operations, admissionv1.Connect) {
		return nil
	}
	targets[0].Version = bylawpolicy.Wildcard
	kinds := targets[0].Known(catalog)
	if len(kinds) != 1 || !kinds[0].BuiltIn {
		return nil
	}
	return catalog.Type(kinds[0])
}
