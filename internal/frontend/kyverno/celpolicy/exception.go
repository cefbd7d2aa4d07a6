package celpolicy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type exceptionSpec struct {
	PolicyRefs      []policyRef                  `json:"policyRefs"`
	MatchConditions []admissionv1.MatchCondition `json:"matchConditions"`
	// With Images or AllowedValues an exception disables nothing. It hands them to the policy instead.
	Images         []string          `json:"images"`
	AllowedValues  []string          `json:"allowedValues"`
	ExpiresAt      *metav1.Time      `json:"expiresAt"`
	ReportResult   string            `json:"reportResult"`
	EvaluationMode string            `json:"evaluationMode"`
	Properties     map[string]string `json:"properties"`
}

type policyRef struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// exception is a PolicyException that can be converted.
type exception struct {
	exceptionSpec
	at          convert.Source
	program     convert.Program
	conditions  []v1alpha1.Condition
	differences []string
}

func (e *exception) disablesPolicy() bool { return len(e.Images)+len(e.AllowedValues) == 0 }

func (t *translator) readException(result *convert.Result, object *manifest.Object) {
	spec, ok := convert.Decode[exceptionSpec](result, object)
	if !ok {
		return
	}
	e := &exception{exceptionSpec: spec, at: convert.At(object)}
	e.program = convert.Program{
		Conditions: spec.MatchConditions, ConditionsAt: e.at.Key("spec", "matchConditions"), Library: library, Rewrite: unwrapRequest, Trees: t.Trees,
	}
	if !t.settings.Takes(result, t.Input, object, e.staysIn(t.NamespaceOf(object))) {
		return
	}
	body := t.lowerer.Lower(e.program)
	deleted, differences, faults := settings.Expiry(object, t.Now)
	if deleted != nil && (e.ExpiresAt == nil || deleted.Before(e.ExpiresAt)) {
		e.ExpiresAt, e.differences = deleted, differences
	}
	e.conditions, faults = body.Conditions, append(faults, body.Faults...)
	if e.ExpiresAt != nil && !e.disablesPolicy() {
		faults = append(faults, e.at.Key("spec", "expiresAt").Diagnostic(diag.Unsupported, "unsupported-clock",
			"images and allowedValues become part of the rules, which cannot read the clock", "remove expiresAt, and the exception when its time comes"))
	}
	if faults != nil {
		result.Refused(e.at, "", faults...)
		return
	}
	t.exceptions = append(t.exceptions, e)
}

// staysIn reports whether one of the exception's conditions asks for a namespace, and for no other.
func (e *exception) staysIn(namespace string) bool {
	for _, condition := range e.program.Expressions() {
		for _, term := range expr.Terms(operators.LogicalAnd, unwrapRequest(condition)) {
			sides := expr.Children(term)
			own := slices.IndexFunc(sides, func(side expr.Expr) bool { return expr.Same(side, expr.String(namespace)) })
			if own >= 0 && expr.IsCall(term, operators.Equals) && slices.Contains(namespaceSpellings, expr.Print(sides[1-own])) {
				return true
			}
		}
	}
	return false
}

var namespaceSpellings = []string{"request.namespace", "object.metadata.namespace", "namespaceObject.metadata.name", `object.metadata.?namespace.orValue("")`}

// names reports whether the exception is for a policy. As in Kyverno, its own namespace plays no part.
func (e *exception) names(policy *manifest.Object) bool {
	return slices.Contains(e.PolicyRefs, policyRef{Name: policy.GetName(), Kind: policy.GetKind()})
}

func (t *translator) exceptionsFor(policy *manifest.Object) []*exception {
	return slices.DeleteFunc(slices.Clone(t.exceptions), func(e *exception) bool { return !e.names(policy) })
}

const isOwnedReplicaSet = `request.kind.kind == "ReplicaSet" && request.userInfo.?username.orValue("") in
["system:serviceaccount:kube-system:deployment-controller", "system:kube-controller-manager"]`

func addExceptions(d *convert.Draft, exceptions []*exception) {
	names := convert.Names{}
	for _, e := range exceptions {
		if !e.disablesPolicy() {
			continue
		}
		object := e.at.Object
		d.Origins.Add(fieldpath.Of("spec", "exceptions").Index(len(d.Spec.Exceptions)), e.at)
		d.Spec.Exceptions = append(d.Spec.Exceptions, v1alpha1.Exception{
			Name:    names.Take(object.GetName(), object.GetNamespace()+"-"+object.GetName()),
			Reason:  strings.TrimSpace(cmp.Or(e.Properties["reason"], object.GetAnnotations()["policies.kyverno.io/description"])),
			Expires: e.ExpiresAt,
			Match:   v1alpha1.Match{Selector: v1alpha1.Selector{Conditions: e.conditions}},
		})
		// An exception without conditions disables the whole policy.
		if len(e.conditions) == 0 {
			d.Spec.Exceptions[len(d.Spec.Exceptions)-1].Match = convert.Where("true")
		}
	}
	// Kyverno's chart leaves ReplicaSets out, so no exception bothers to name them. Their Pods are still judged.
	if len(d.Spec.Exceptions) > 0 && (slices.Contains(d.Spec.Match.Resources, "apps/v1/replicasets") && slices.Contains(d.Spec.Match.Resources, "apps/v1/deployments") ||
		slices.ContainsFunc(d.Spec.PodTemplates, func(t v1alpha1.PodTemplate) bool { return t.Kind == "ReplicaSet" })) {
		d.Spec.Exceptions = append(d.Spec.Exceptions, v1alpha1.Exception{
			Name: names.Take("owned-replicasets"), Reason: "A Deployment that is excepted must get its ReplicaSets.",
			Match: convert.Where(isOwnedReplicaSet),
		})
	}
}

// allowanceVariables maps each field of Kyverno's `exceptions` to the variable that stands for it.
var allowanceVariables = map[string]string{"allowedImages": "imagesOfExceptions", "allowedValues": "valuesOfExceptions"}

// allowances returns the variables that gather what the matching exceptions hand to a policy.
func (p *policy) allowances() []v1alpha1.Variable {
	gather := func(field string, of func(*exception) []string) v1alpha1.Variable {
		var lists []expr.Expr
		for _, e := range p.excepted {
			if values := of(e); len(values) > 0 {
				lists = append(lists, expr.If(e.matches(), expr.Strings(values...), expr.List()))
			}
		}
		if lists == nil {
			lists = []expr.Expr{expr.List()}
		}
		return v1alpha1.Variable{Name: allowanceVariables[field], Expression: p.Trees.Print(expr.Dyn(expr.Sum(lists...)))}
	}
	return []v1alpha1.Variable{
		gather("allowedImages", func(e *exception) []string { return e.Images }),
		gather("allowedValues", func(e *exception) []string { return e.AllowedValues }),
	}
}

func (e *exception) matches() expr.Expr {
	var tests []expr.Expr
	for _, condition := range e.conditions {
		test, _ := e.program.Trees.Parse(condition.Expression) // It has been checked.
		tests = append(tests, test)
	}
	return expr.And(tests...)
}

// readAllowances replaces exceptions.allowedImages and exceptions.allowedValues with their variables.
func readAllowances(e expr.Expr) expr.Expr {
	if !expr.Reads(e, "exceptions") {
		return e
	}
	return expr.RewriteChains(expr.Reserve(e, "exceptions"), "exceptions", func(c expr.Chain) expr.Expr {
		if len(c.Steps) != 1 || allowanceVariables[c.Steps[0].Key] == "" {
			return c.Expr()
		}
		list := expr.Variable(allowanceVariables[c.Steps[0].Key])
		switch {
		case c.Test:
			return expr.Template(`size(_0) > 0`, list)
		case c.IsOptional(1):
			return expr.Template(`optional.ofNonZeroValue(_0)`, list)
		}
		return list
	})
}
