// Package evaltest runs policies on the API server's own admission code, as an oracle for tests.
package evaltest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/warning"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Oracle is the API server's matcher, validator and dispatcher, with no server around them.
// Its authorizer denies everything.
type Oracle struct {
	catalog *schema.Catalog
	hooks   []validating.PolicyHook
}

// Answer is what a client and the audit log get to see of a request, in the API server's words.
type Answer struct {
	// Verdict is Warn for an audit failure too, and never Unknown.
	Verdict eval.Verdict
	// Refusals holds the first refusal of each policy. A server returns one of them.
	Refusals []string
	Warnings []string
	Audited  []string
}

// New compiles policies as the API server does. An expression that a server of the context's
// version would refuse in a new policy is an error.
func New(policies []compile.Policy, cluster eval.Context) (*Oracle, error) {
	o := &Oracle{catalog: cluster.Catalog}
	base := environment.MustBaseEnvSet(version.MajorMinor(1, uint(cluster.Version.Minor()-1)))
	for _, p := range policies {
		validator, err := newValidator(base, p.VAP)
		if err != nil {
			return nil, err
		}
		hook := validating.PolicyHook{Policy: p.VAP.DeepCopy(), Evaluator: validator}
		setDefaults(hook.Policy.Spec.MatchConstraints)
		for _, binding := range p.Bindings {
			binding = binding.DeepCopy()
			setDefaults(binding.Spec.MatchResources)
			hook.Bindings = append(hook.Bindings, binding)
		}
		if kind := p.VAP.Spec.ParamKind; kind != nil {
			if hook.ParamInformer, hook.ParamScope, err = newParams(kind, cluster); err != nil {
				return nil, err
			}
		}
		o.hooks = append(o.hooks, hook)
	}
	return o, nil
}

// Judge sends a request through admission.
func (o *Oracle) Judge(request eval.Request) Answer {
	attributes := request.Attributes()
	namespaces := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	// Adding fails only for an object without metadata.
	_ = namespaces.Add(storedNamespace(request, attributes.GetNamespace()))
	matcher := matching.NewMatcher(corelisters.NewNamespaceLister(namespaces), nil)
	dispatcher := validating.NewDispatcher(authorizerfactory.NewAlwaysDenyAuthorizer(), generic.NewPolicyMatcher(matcher))

	recorder := &recorder{Attributes: attributes}
	ctx := warning.WithWarningRecorder(context.Background(), recorder)
	for i := range o.hooks {
		if err := dispatcher.Dispatch(ctx, recorder, o.interfaces(request), o.hooks[i:i+1]); err != nil {
			recorder.answer.Refusals = append(recorder.answer.Refusals, err.Error())
		}
	}
	answer := recorder.answer
	switch {
	case len(answer.Refusals) > 0:
		answer.Verdict = eval.Deny
	case len(answer.Warnings)+len(answer.Audited) > 0:
		answer.Verdict = eval.Warn
	default:
		answer.Verdict = eval.Allow
	}
	return answer
}

// Audible returns the verdict that an Answer has for a result: that without the errors which
// the policy ignores, since the API server is silent about those.
func Audible(result eval.Result) eval.Verdict {
	return eval.Decide(slices.DeleteFunc(slices.Clone(result.Findings), func(f eval.Finding) bool { return f.Ignored }))
}

func storedNamespace(request eval.Request, name string) *corev1.Namespace {
	namespace := cmp.Or(request.Namespace, eval.BareNamespace(name))
	if request.Kind.Resource == "namespaces" && request.OldObject != nil {
		namespace = eval.BareNamespace(name)
		namespace.Labels = request.OldObject.GetLabels()
	}
	return namespace
}

func setDefaults(match *admissionv1.MatchResources) {
	if match != nil {
		match.MatchPolicy = cmp.Or(match.MatchPolicy, ptr.To(admissionv1.Equivalent))
		match.NamespaceSelector = cmp.Or(match.NamespaceSelector, &metav1.LabelSelector{})
		match.ObjectSelector = cmp.Or(match.ObjectSelector, &metav1.LabelSelector{})
	}
}

func newValidator(base *environment.EnvSet, vap *admissionv1.ValidatingAdmissionPolicy) (validating.Validator, error) {
	compiler, err := plugincel.NewCompositedCompiler(base)
	if err != nil {
		return nil, err
	}
	spec := vap.Spec
	var faults []error
	compileAll := func(expressions []plugincel.ExpressionAccessor, authorizer bool) plugincel.ConditionEvaluator {
		declarations := plugincel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: authorizer}
		evaluator := compiler.CompileCondition(expressions, declarations, environment.NewExpressions)
		faults = append(faults, evaluator.CompilationErrors()...)
		return evaluator
	}

	// Conditions come before the variables, which the server does not let them read.
	var conditions, validations, messages, annotations []plugincel.ExpressionAccessor
	for _, condition := range spec.MatchConditions {
		conditions = append(conditions, (*matchconditions.MatchCondition)(&condition))
	}
	matcher := matchconditions.NewMatcher(compileAll(conditions, true), spec.FailurePolicy, "policy", "validate", vap.Name)
	for _, v := range spec.Variables {
		result := compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression},
			plugincel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}, environment.NewExpressions)
		if result.Error != nil {
			faults = append(faults, result.Error)
		}
	}
	for _, v := range spec.Validations {
		validations = append(validations, &validating.ValidationCondition{Expression: v.Expression, Message: v.Message, Reason: v.Reason})
		var message plugincel.ExpressionAccessor
		if v.MessageExpression != "" {
			message = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
		messages = append(messages, message)
	}
	for _, a := range spec.AuditAnnotations {
		annotations = append(annotations, &validating.AuditAnnotationCondition{Key: a.Key, ValueExpression: a.ValueExpression})
	}
	validator := validating.NewValidator(compileAll(validations, true), matcher,
		compileAll(annotations, true), compileAll(messages, false), spec.FailurePolicy, nil)
	return validator, errors.Join(faults...)
}

// params is an informer whose cache is full from the start.
type params struct {
	cache.SharedIndexInformer
	lister cache.GenericLister
}

func (p params) Informer() cache.SharedIndexInformer { return p }
func (p params) Lister() cache.GenericLister         { return p.lister }
func (params) HasSynced() bool                       { return true }

func newParams(paramKind *admissionv1.ParamKind, cluster eval.Context) (params, meta.RESTScope, error) {
	gvk := runtimeschema.FromAPIVersionAndKind(paramKind.APIVersion, paramKind.Kind)
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	for _, object := range cluster.Params {
		if object.GroupVersionKind() != gvk {
			continue
		}
		if err := store.Add(object); err != nil {
			return params{}, nil, err
		}
	}
	scope := meta.RESTScopeRoot
	if slices.ContainsFunc(cluster.Catalog.Kinds(), func(k schema.Kind) bool { return k.GroupVersionKind == gvk && k.Namespaced }) {
		scope = meta.RESTScopeNamespace
	}
	return params{lister: cache.NewGenericLister(store, runtimeschema.GroupResource{Resource: gvk.Kind})}, scope, nil
}

// interfaces lets admission find and make the other versions of a request's resource.
func (o *Oracle) interfaces(request eval.Request) admission.ObjectInterfaces {
	registry := runtime.NewEquivalentResourceRegistry()
	for _, kind := range append(eval.Equivalents(o.catalog, request.Kind), request.Kind) {
		registry.RegisterKindFor(kind.GroupVersion().WithResource(kind.Resource), request.SubResource, kind.GroupVersionKind)
	}
	return &admission.RuntimeObjectInterfaces{ObjectCreater: relabeller{}, ObjectConvertor: relabeller{}, EquivalentResourceMapper: registry}
}

// relabeller converts objects as a CRD with the strategy None does.
type relabeller struct{ runtime.ObjectConvertor }

func (relabeller) New(kind runtimeschema.GroupVersionKind) (runtime.Object, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object, nil
}

func (relabeller) Convert(in, out, _ any) error {
	target := out.(*unstructured.Unstructured)
	kind := target.GroupVersionKind()
	in.(*unstructured.Unstructured).DeepCopyInto(target)
	target.SetGroupVersionKind(kind)
	return nil
}

// recorder keeps the warnings and audit failures of a request.
type recorder struct {
	admission.Attributes
	answer Answer
}

func (r *recorder) AddWarning(_, text string) { r.answer.Warnings = append(r.answer.Warnings, text) }

func (r *recorder) AddAnnotation(key, value string) error {
	if key != "validation.policy.admission.k8s.io/validation_failure" {
		return nil
	}
	var failures []validating.ValidationFailureValue
	err := json.Unmarshal([]byte(value), &failures)
	for _, failure := range failures {
		r.answer.Audited = append(r.answer.Audited, failure.Message)
	}
	return err
}
