package gatekeeper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

type constraintSpec struct {
	Match                    match          `json:"match"`
	Parameters               map[string]any `json:"parameters"`
	EnforcementAction        string         `json:"enforcementAction"`
	ScopedEnforcementActions []scopedAction `json:"scopedEnforcementActions"`
}

// constraint is a constraint that has been checked against its template.
type constraint struct {
	constraintSpec
	at       convert.Source
	template *template
	action   v1alpha1.Action
}

// compiled is a template's program as it holds for one constraint.
type compiled struct {
	convert.Body
	lookups   []v1alpha1.Lookup
	variables []v1alpha1.Variable
	faults    diag.List
}

// translateAll compiles the constraints side by side, and records them in order.
func (t *translator) translateAll(objects []*manifest.Object) {
	type outcome struct {
		convert.Result
		constraint *constraint
		compiled   compiled
	}
	outcomes := parallel.Map(objects, func(object *manifest.Object) (o outcome) {
		switch o.constraint = t.admit(&o.Result, object); {
		case o.constraint == nil:
		case o.constraint.template.rego != nil:
			o.compiled = t.compileRego(*o.constraint)
		default:
			o.compiled.Body = t.body(*o.constraint)
		}
		return o
	})
	for i, o := range outcomes {
		if template := t.templates[objects[i].GetKind()]; template != nil {
			template.used = true
		}
		t.Append(o.Result)
		switch {
		case o.compiled.faults != nil:
			t.Refused(convert.At(objects[i]), "", o.compiled.faults...)
		case o.constraint != nil:
			t.emit(*o.constraint, o.compiled)
		}
	}
}

// admit checks a constraint against its template. If it is to have no bylaw, admit records why and returns nil.
func (t *translator) admit(result *convert.Result, object *manifest.Object) *constraint {
	subject := convert.At(object)
	template := t.templates[object.GetKind()]
	if template == nil {
		result.Refused(subject, "", subject.Key("kind").Diagnostic(diag.Error, "missing-template",
			fmt.Sprintf("no ConstraintTemplate defines the kind %s", object.GetKind()), "give the template along with its constraints"))
		return nil
	}
	if template.faults != nil {
		result.Refused(subject, "", template.faults...)
		return nil
	}
	spec, ok := convert.Decode[constraintSpec](result, object)
	if !ok {
		return nil
	}
	c := &constraint{constraintSpec: spec, at: subject.Key("spec"), template: template}
	var faults, actionFaults diag.List
	c.Parameters, faults = template.parameters.admit(c.at, spec.Parameters)
	c.action, actionFaults = action(c.at, spec.EnforcementAction, spec.ScopedEnforcementActions, template.makesVAP)
	faults = slices.Concat(faults, actionFaults, spec.Match.check(c.at.Key("match")))
	result.Report(faults...)
	switch {
	case faults.Has(diag.Error):
		result.Refused(subject, "", slices.DeleteFunc(faults, func(d diag.Diagnostic) bool { return d.Severity != diag.Error })...)
	case c.action == "":
		result.Skipped(subject, "", "the constraint has no action for admission or audit, so it has no effect on a cluster")
	default:
		return c
	}
	return nil
}

// emit makes the bylaw of a constraint, and further ones where expanded Pods are treated apart.
func (t *translator) emit(c constraint, program compiled) {
	subject := convert.At(c.at.Object)
	name := c.at.Object.GetName()
	var differences []string
	if slices.Contains(c.operations(), admissionv1.Delete) || slices.Contains(c.operations(), admissionv1.Connect) {
		differences = []string{"the template's DELETE or CONNECT is judged, which Gatekeeper does only if its webhook was widened"}
	}
	drafts := t.drafts(c)
	if len(drafts) == 0 {
		t.Skipped(subject, "", "the constraint's match selects no request")
		return
	}
	for _, d := range drafts {
		d.Rename(t.names.Take(name+d.Name, strings.ToLower(c.at.Object.GetKind())+"-"+name+d.Name))
		d.Spec.OnError = c.template.onError
		d.Spec.Description = strings.TrimSpace(cmp.Or(c.at.Object.GetAnnotations()["description"], c.template.at.Object.GetAnnotations()["description"]))
		d.Fill(program.Body)
		d.Spec.Lookups, d.Spec.Variables = program.lookups, append(d.Spec.Variables, program.variables...)
		if c.template.rego == nil { // Rego has its parameters written into its rules.
			t.SetValues(d, c.Parameters, t.Options)
		}
		t.Keep(d)
		if d.Spec.PodTemplates != nil {
			differences = append(differences, "a Pod expanded from a template has its owner's name and ownerReferences")
		}
	}
	t.Account(subject, program.Body, differences...)
}

// body returns the template's CEL as it holds for a constraint.
func (t *translator) body(c constraint) convert.Body {
	var body convert.Body
	if c.template.body != nil {
		body = *c.template.body
	} else {
		// To a template, plain `params` is the whole constraint.
		program, bindings := c.template.program, map[string]expr.Expr{nameParams: c.literal()}
		program.Rewrite = func(e expr.Expr) expr.Expr {
			if !expr.Reads(e, nameParams) {
				return e
			}
			return expr.Substitute(e, bindings)
		}
		body = t.lowerer.Lower(program)
	}
	if c.Parameters == nil {
		body.Variables = slices.Clone(body.Variables)
		body.Variables[slices.IndexFunc(body.Variables, func(v v1alpha1.Variable) bool { return v.Name == nameParams })].Expression = "dyn(null)"
	}
	return body
}

func (c constraint) literal() expr.Expr {
	object := c.at.Object.DeepCopy()
	object.SetManagedFields(nil)
	delete(object.Object, "status")
	if spec, ok := object.Object["spec"].(map[string]any); ok && c.Parameters != nil {
		spec[parametersKey] = c.Parameters
	}
	return expr.Dyn(expr.Literal(object.Object))
}

// operations returns those of the template. Where that leaves them to the webhook, a constraint that
// names a kind such as PodExecOptions shows that the webhook gets CONNECT too.
func (c constraint) operations() []admissionv1.OperationType {
	connects := slices.ContainsFunc(subresources, func(s subresourceKind) bool {
		return strings.HasSuffix(s.kind, "Options") && slices.ContainsFunc(c.Match.Kinds, func(entry kinds) bool { return slices.Contains(entry.Kinds, s.kind) })
	})
	if len(c.template.operations) == 0 && connects {
		return []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Connect}
	}
	return c.template.operations
}
