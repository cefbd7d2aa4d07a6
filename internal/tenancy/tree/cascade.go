package tree

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// CascadeGuard names the admission policy that reads allowCascadingDeletion when an anchor is deleted.
const CascadeGuard = "bylaw-guard-tree-cascade"

// CascadeBinding returns the binding that gives CascadeGuard the hierarchy object of a subnamespace, or
// nil if it needs none. `kubectl hns delete` allows a cascade and deletes the anchor in the same moment,
// so a mark would come too late. A parameter lies in one fixed namespace, hence a binding for each.
//
// It stays once the children have gone, so that no tenant can make the API servers reload their policies at will.
func (f *Forest) CascadeBinding(name string, exists bool) *admissionv1.ValidatingAdmissionPolicyBinding {
	if !f.Granted(name) || !exists && f.Breadth(name) == 0 {
		return nil
	}
	rule := admissionv1.NamedRuleWithOperations{ResourceNames: []string{name}}
	rule.Operations, rule.Scope = []admissionv1.OperationType{admissionv1.Delete}, new(admissionv1.AllScopes)
	rule.APIGroups, rule.APIVersions, rule.Resources = []string{hnc.Group}, []string{hnc.GroupVersion.Version}, []string{hnc.ResourceAnchors}
	return &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: keptFor(f.namespaces[name], CascadeGuard+"-of-"+name),
		// The API server's defaults are written out, so that what is read back compares equal.
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        CascadeGuard,
			ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			ParamRef:          &admissionv1.ParamRef{Namespace: name, Name: hnc.HierarchyName, ParameterNotFoundAction: new(admissionv1.AllowAction)},
			MatchResources: &admissionv1.MatchResources{
				ResourceRules: []admissionv1.NamedRuleWithOperations{rule}, MatchPolicy: new(admissionv1.Equivalent),
				NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
			},
		},
	}
}
