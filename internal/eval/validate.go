package eval

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// Fault is a reason why the API server would not store a policy or a binding.
type Fault struct {
	// Object is the policy or binding that was given to New.
	Object metav1.Object
	Path   fieldpath.Path
	// InCEL tells a bad expression from a bad field.
	InCEL   bool
	Message string
}

// Validate returns the faults of the native policies and their bindings. What it compiles is kept for Judge.
func (e *Evaluator) Validate() []Fault {
	native := slices.DeleteFunc(slices.Clone(e.policies), func(p *policy) bool { return p.Sources != nil })
	return slices.Concat(parallel.Map(native, (*policy).faults)...)
}

// auditor collects the faults of one object.
type auditor struct {
	object metav1.Object
	faults []Fault
}

var specPath = fieldpath.Of("spec")

func (a *auditor) demand(holds bool, path fieldpath.Path, format string, args ...any) {
	if !holds {
		a.faults = append(a.faults, Fault{Object: a.object, Path: path, Message: fmt.Sprintf(format, args...)})
	}
}

func demandOneOf[T ~string](a *auditor, path fieldpath.Path, value *T, allowed ...T) {
	if value != nil {
		a.demand(slices.Contains(allowed, *value), path, "%q is not one of %q", *value, allowed)
	}
}

func (p *policy) faults() []Fault {
	a, spec := &auditor{object: p.VAP}, p.VAP.Spec
	demandOneOf(a, specPath.Key("failurePolicy"), spec.FailurePolicy, admissionv1.Fail, admissionv1.Ignore)
	a.demand(len(p.constraints.rules) > 0, specPath.Key("matchConstraints", "resourceRules"), "a policy needs a resource rule")
	a.demand(len(spec.Validations)+len(spec.AuditAnnotations) > 0, specPath.Key("validations"), "a policy needs a validation or an audit annotation")
	a.resources(specPath.Key("matchConstraints"), spec.MatchConstraints)
	p.auditExpressions(a)
	for _, b := range p.Bindings {
		a.object = b
		a.binding(b.Spec)
	}
	return a.faults
}

func (p *policy) auditExpressions(a *auditor) {
	var undeclared []string
	if p.VAP.Spec.ParamKind == nil {
		undeclared = []string{plugincel.ParamsVarName}
	}
	for i, condition := range p.conditions {
		a.expression(specPath.Key("matchConditions").Index(i).Key("expression"), condition(), undeclared, cel.BoolType)
	}
	for i, v := range p.variables {
		a.expression(specPath.Key("variables").Index(i).Key("expression"), v(), undeclared)
	}
	for i, r := range p.rules {
		at := specPath.Key("validations").Index(i)
		a.expression(at.Key("expression"), r.holds(), undeclared, cel.BoolType)
		if r.message != nil {
			a.expression(at.Key("messageExpression"), r.message(), append([]string{plugincel.AuthorizerVarName}, undeclared...), cel.StringType)
		}
	}
	for i, annotation := range p.annotations {
		a.expression(specPath.Key("auditAnnotations").Index(i).Key("valueExpression"), annotation(), undeclared, cel.StringType, cel.NullType)
	}
}

// expression checks that a program compiled, reads no undeclared name, and has one of the types, if any is given.
func (a *auditor) expression(path fieldpath.Path, p *program, undeclared []string, types ...*cel.Type) {
	fault := Fault{Object: a.object, Path: path, InCEL: true}
	unavailable := slices.IndexFunc(undeclared, p.reads)
	switch {
	case p.err != nil:
		fault.Message = p.err.Error()
	case unavailable >= 0 && undeclared[unavailable] == plugincel.ParamsVarName:
		fault.Message = "the expression reads params, but the policy has no paramKind"
	case unavailable >= 0:
		fault.Message = "a message cannot use the authorizer"
	case len(types) > 0 && !slices.ContainsFunc(types, p.output.IsExactType):
		fault.Message = fmt.Sprintf("the expression gives %s, not %s", p.output, types[0])
	default:
		return
	}
	a.faults = append(a.faults, fault)
}

func (a *auditor) binding(spec admissionv1.ValidatingAdmissionPolicyBindingSpec) {
	at, actions := specPath.Key("validationActions"), spec.ValidationActions
	a.demand(len(actions) > 0, at, "a binding needs one of Deny, Warn and Audit")
	a.demand(!slices.Contains(actions, admissionv1.Deny) || !slices.Contains(actions, admissionv1.Warn), at, "a binding cannot both Deny and Warn")
	for i := range actions {
		demandOneOf(a, at.Index(i), &actions[i], admissionv1.Deny, admissionv1.Warn, admissionv1.Audit)
	}
	if ref, at := spec.ParamRef, specPath.Key("paramRef"); ref != nil {
		a.demand((ref.Name == "") != (ref.Selector == nil), at, "a paramRef needs either a name or a selector")
		a.demand(ref.ParameterNotFoundAction != nil, at, "a paramRef needs a parameterNotFoundAction, Allow or Deny")
		demandOneOf(a, at.Key("parameterNotFoundAction"), ref.ParameterNotFoundAction, admissionv1.AllowAction, admissionv1.DenyAction)
		a.selector(at.Key("selector"), ref.Selector)
	}
	a.resources(specPath.Key("matchResources"), spec.MatchResources)
}

func (a *auditor) resources(path fieldpath.Path, match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	demandOneOf(a, path.Key("matchPolicy"), match.MatchPolicy, admissionv1.Exact, admissionv1.Equivalent)
	a.selector(path.Key("namespaceSelector"), match.NamespaceSelector)
	a.selector(path.Key("objectSelector"), match.ObjectSelector)
	a.rules(path.Key("resourceRules"), match.ResourceRules)
	a.rules(path.Key("excludeResourceRules"), match.ExcludeResourceRules)
}

func (a *auditor) rules(path fieldpath.Path, rules []admissionv1.NamedRuleWithOperations) {
	for i, r := range rules {
		at := path.Index(i)
		a.demand(min(len(r.APIGroups), len(r.APIVersions), len(r.Resources), len(r.Operations)) > 0, at,
			"a resource rule needs apiGroups, apiVersions, resources and operations")
		demandOneOf(a, at.Key("scope"), r.Scope, admissionv1.ClusterScope, admissionv1.NamespacedScope, admissionv1.AllScopes)
		for j := range r.Operations {
			demandOneOf(a, at.Key("operations").Index(j), &r.Operations[j],
				admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect, admissionv1.OperationAll)
		}
	}
}

func (a *auditor) selector(path fieldpath.Path, selector *metav1.LabelSelector) {
	_, err := metav1.LabelSelectorAsSelector(selector)
	a.demand(err == nil, path, "%v", err)
}
