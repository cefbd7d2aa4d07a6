package rollout

import (
	"cmp"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/digest"
)

// family is a kind of admission policy together with its kind of binding. It starts the names of both.
type family string

const (
	validating family = "Validating"
	mutating   family = "Mutating"
)

// kind is the policies or the bindings of a family.
type kind struct {
	family    family
	isBinding bool
}

func (k kind) String() string {
	if k.isBinding {
		return string(k.family) + "AdmissionPolicyBinding"
	}
	return string(k.family) + "AdmissionPolicy"
}

// ref names a policy or a binding.
type ref struct {
	kind
	name string
}

func (r ref) String() string { return r.kind.String() + " " + r.name }

// fields points into a policy or binding of any family. What the object lacks is nil.
type fields struct {
	kind
	spec  any
	match *admissionv1.MatchResources

	failurePolicy **admissionv1.FailurePolicyType
	conditions    *[]admissionv1.MatchCondition
	paramKind     *admissionv1.ParamKind

	policyName *string
	paramRef   **admissionv1.ParamRef
	actions    []admissionv1.ValidationAction
}

func fieldsOf(object client.Object) fields {
	switch o := object.(type) {
	case *admissionv1.ValidatingAdmissionPolicy:
		s := &o.Spec
		return fields{kind: kind{validating, false}, spec: s, match: s.MatchConstraints, failurePolicy: &s.FailurePolicy, conditions: &s.MatchConditions, paramKind: s.ParamKind}
	case *admissionv1.MutatingAdmissionPolicy:
		s := &o.Spec
		return fields{kind: kind{mutating, false}, spec: s, match: s.MatchConstraints, failurePolicy: &s.FailurePolicy, conditions: &s.MatchConditions, paramKind: s.ParamKind}
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		s := &o.Spec
		return fields{kind: kind{validating, true}, spec: s, match: s.MatchResources, policyName: &s.PolicyName, paramRef: &s.ParamRef, actions: s.ValidationActions}
	case *admissionv1.MutatingAdmissionPolicyBinding:
		s := &o.Spec
		return fields{kind: kind{mutating, true}, spec: s, match: s.MatchResources, policyName: &s.PolicyName, paramRef: &s.ParamRef}
	}
	panic(fmt.Sprintf("a %T is neither an admission policy nor a binding", object))
}

func refOf(object client.Object) ref { return ref{fieldsOf(object).kind, object.GetName()} }

// policyOf names the policy of a binding.
func policyOf(binding client.Object) ref {
	f := fieldsOf(binding)
	return ref{kind{family: f.family}, *f.policyName}
}

func sameSpec(a, b client.Object) bool {
	return equality.Semantic.DeepEqual(fieldsOf(a).spec, fieldsOf(b).spec)
}

func clone(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }

// annotationHash identifies what the controller last wrote, and so tells drift from a change of mind.
const annotationHash = "bylaw.dev/hash"

func hashOf(object client.Object) string { return object.GetAnnotations()[annotationHash] }

func annotate(object client.Object, key, value string) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{key: value}))
}

// complete fills in the API server's defaults, so that what is read back compares equal, and adds the hash.
func complete(object client.Object) {
	f := fieldsOf(object)
	if !f.isBinding {
		*f.failurePolicy = cmp.Or(*f.failurePolicy, ptr.To(admissionv1.Fail))
	}
	if m := f.match; m != nil {
		m.MatchPolicy = cmp.Or(m.MatchPolicy, ptr.To(admissionv1.Equivalent))
		m.NamespaceSelector = cmp.Or(m.NamespaceSelector, &metav1.LabelSelector{})
		m.ObjectSelector = cmp.Or(m.ObjectSelector, &metav1.LabelSelector{})
		for _, rules := range [][]admissionv1.NamedRuleWithOperations{m.ResourceRules, m.ExcludeResourceRules} {
			for i := range rules {
				rules[i].Scope = cmp.Or(rules[i].Scope, ptr.To(admissionv1.AllScopes))
			}
		}
	}
	annotate(object, annotationHash, digest.OfJSON([]any{object.GetLabels(), object.GetAnnotations(), f.spec}))
}
