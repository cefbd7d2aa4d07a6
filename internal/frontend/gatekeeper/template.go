package gatekeeper

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

const (
	engineCEL  = "K8sNativeValidation"
	nameParams = "params"
)

type templateSpec struct {
	CRD struct {
		Spec struct {
			Names      apiextensionsv1.CustomResourceDefinitionNames `json:"names"`
			Validation struct {
				OpenAPIV3Schema map[string]any `json:"openAPIV3Schema"`
				LegacySchema    *bool          `json:"legacySchema"`
			} `json:"validation"`
		} `json:"spec"`
	} `json:"crd"`
	Targets []target `json:"targets"`
}

type target struct {
	Target     string                      `json:"target"`
	Operations []admissionv1.OperationType `json:"operations"`
	Rego       string                      `json:"rego"`
	Libs       []string                    `json:"libs"`
	Code       []code                      `json:"code"`
}

// engine returns the index of an engine's code, or -1.
func (t target) engine(name string) int {
	return slices.IndexFunc(t.Code, func(c code) bool { return c.Engine == name })
}

type code struct {
	Engine string         `json:"engine"`
	Source map[string]any `json:"source"`
}

// celSource is the source of the CEL engine.
type celSource struct {
	Validations []admissionv1.Validation `json:"validations"`
	Variables   []admissionv1.Variable   `json:"variables"`
	// Gatekeeper spells it in the singular, and silently ignores the plural.
	MatchCondition []admissionv1.MatchCondition   `json:"matchCondition"`
	FailurePolicy  *admissionv1.FailurePolicyType `json:"failurePolicy"`
	GenerateVAP    *bool                          `json:"generateVAP"`
}

// template is a ConstraintTemplate that has been read.
type template struct {
	at         convert.Source
	parameters parameterSchema
	program    convert.Program
	// rego is set if the template has no CEL engine.
	rego *regoProgram
	// body is the lowered program, unless that differs from constraint to constraint.
	body    *convert.Body
	onError v1alpha1.OnError
	// makesVAP is set if Gatekeeper makes a ValidatingAdmissionPolicy of the template.
	makesVAP bool
	// operations is empty if the template leaves them to the webhook.
	operations []admissionv1.OperationType
	// faults keep every constraint of the template from being converted.
	faults diag.List
	used   bool
}

func (t *translator) readTemplate(object *manifest.Object) *template {
	read := &template{at: convert.At(object), makesVAP: true}
	var decoding convert.Result
	if spec, ok := convert.Decode[templateSpec](&decoding, object); ok {
		read.faults = t.readSpec(read, spec)
	} else {
		read.faults = decoding.Diagnostics
	}
	kind, _, _ := unstructured.NestedString(object.Object, "spec", "crd", "spec", "names", "kind")
	if other := t.templates[kind]; other != nil && read.faults == nil {
		read.faults = diag.List{read.at.Diagnostic(diag.Error, "duplicate-name",
			fmt.Sprintf("the template at %s defines the kind %s too", other.at.Position(), kind), "")}
	} else if other == nil {
		t.templates[kind] = read
	}
	return read
}

func (t *translator) readSpec(read *template, spec templateSpec) diag.List {
	at := read.at.Key("spec")
	if spec.CRD.Spec.Names.Kind == "" || len(spec.Targets) != 1 {
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "a template needs crd.spec.names.kind and exactly one target", "")}
	}
	target, targetAt := spec.Targets[0], at.Key("targets").Index(0)
	var faults diag.List
	// As in Gatekeeper, CEL goes before Rego.
	if engine := target.engine(engineCEL); engine >= 0 {
		faults = t.readCEL(targetAt.Key("code").Index(engine).Key("source"), target.Code[engine].Source, read)
	} else {
		read.rego, faults = t.readRego(targetAt, target)
	}
	for i, operation := range target.Operations {
		faults = append(faults, convert.OneOf(targetAt.Key("operations").Index(i), operation, convert.WrittenOperations...)...)
	}
	read.operations = policy.Operations(target.Operations)
	read.program.Prelude = prelude(read.operations)
	validation := spec.CRD.Spec.Validation
	legacy := read.at.Object.GroupVersionKind().Version != "v1"
	if validation.LegacySchema != nil {
		legacy = *validation.LegacySchema
	}
	var err error
	if read.parameters, err = newParameterSchema(validation.OpenAPIV3Schema, legacy); err != nil {
		faults = append(faults, at.Key("crd", "spec", "validation", "openAPIV3Schema").Diagnostic(diag.Error, "invalid-schema", err.Error(), ""))
	}
	return faults
}

// decodeSource stores the source of an engine in the Go value that into points to.
func (t *translator) decodeSource(at convert.Source, fields map[string]any, into any) (faults diag.List) {
	for _, fault := range at.Decode(fields, into) {
		if fault.ID == "unknown-field" {
			fault.Severity, fault.Message = diag.Warning, "Gatekeeper ignores this, and so does bylaw: "+fault.Message
			t.Report(fault)
		} else {
			faults = append(faults, fault)
		}
	}
	return faults
}

func (t *translator) readCEL(at convert.Source, fields map[string]any, read *template) diag.List {
	var source celSource
	faults := t.decodeSource(at, fields, &source)
	onError, policyFaults := convert.OnError(at.Key("failurePolicy"), source.FailurePolicy)
	read.onError, read.makesVAP = onError, source.GenerateVAP == nil || *source.GenerateVAP
	read.program = convert.Program{
		Conditions: source.MatchCondition, Variables: source.Variables, Validations: source.Validations, Trees: t.Trees,
		ConditionsAt: at.Key("matchCondition"), VariablesAt: at.Key("variables"), ValidationsAt: at.Key("validations"),
	}
	return append(faults, policyFaults...)
}

// lowerTemplates does once, and for all templates at a time, what the constraints of each share.
func (t *translator) lowerTemplates(templates []*template) {
	bodies := parallel.Map(templates, func(read *template) *convert.Body {
		if read.faults == nil && read.rego != nil {
			read.faults = read.rego.parse()
		}
		if read.faults != nil || read.rego != nil || expr.Reads(expr.List(read.program.Expressions()...), nameParams) {
			return nil
		}
		return new(t.lowerer.Lower(read.program))
	})
	for i, body := range bodies {
		templates[i].body = body
	}
}

// prelude returns the two variables that Gatekeeper supplies.
func prelude(operations []admissionv1.OperationType) []v1alpha1.Variable {
	anyObject := "object"
	if slices.Contains(operations, admissionv1.Delete) {
		anyObject = `request.operation == "DELETE" ? oldObject : object`
	}
	return []v1alpha1.Variable{{Name: "anyObject", Expression: anyObject}, {Name: nameParams, Expression: nameParams}}
}

// accountUnused records what became of a template that no constraint has spoken for.
func (t *translator) accountUnused(template *template) {
	switch {
	case template.used:
	case template.faults != nil:
		t.Refused(template.at, "", template.faults...)
	default:
		t.Skipped(template.at, "", "no constraint uses the template, so it has no effect")
	}
}
