package suite

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// completeNative adds what Kyverno's command line lets an admission policy of a kind do without:
// operations, a binding, and that binding's actions.
func completeNative(policies []*manifest.Object, kind string) []*manifest.Object {
	for _, o := range policies {
		if o.GetKind() == kind && !slices.ContainsFunc(policies, func(other *manifest.Object) bool {
			name, _, _ := unstructured.NestedString(other.Object, "spec", "policyName")
			return name == o.GetName()
		}) {
			policies = append(policies, madeAt(convert.At(o), map[string]any{
				"apiVersion": o.GetAPIVersion(), "kind": kind + "Binding",
				"metadata": map[string]any{"name": o.GetName()}, "spec": map[string]any{"policyName": o.GetName()},
			}))
		}
	}
	for _, o := range policies {
		spec, _ := o.Object["spec"].(map[string]any)
		for _, rule := range manifest.MapsAt(spec, "matchConstraints", "resourceRules") {
			if o.GetKind() == kind && rule["operations"] == nil {
				rule["operations"] = []any{"*"}
			}
		}
		if o.GetKind() != kind+"Binding" || spec == nil {
			continue
		}
		if spec["validationActions"] == nil && kind == "ValidatingAdmissionPolicy" {
			spec["validationActions"] = []any{"Deny"}
		}
		if ref, ok := spec["paramRef"].(map[string]any); ok && ref["parameterNotFoundAction"] == nil {
			ref["parameterNotFoundAction"] = "Deny"
		}
	}
	return policies
}

// adaptRules changes the rules of a Kyverno policy in place, for what its command line does and no API server would.
func (v kyvernoValues) adaptRules(policy *manifest.Object) {
	values := v.merged(policy.GetName(), all, all)
	_, namesUser, _ := unstructured.NestedFieldNoCopy(values, "request", "userInfo")
	anonymous := v.user == nil && !namesUser && values["serviceAccountName"] == nil
	for _, rule := range manifest.MapsAt(policy.Object, "spec", "rules") {
		// A request without a user matches any subjects.
		if match, ok := rule["match"].(map[string]any); ok && anonymous {
			for _, filter := range slices.Concat(manifest.MapsAt(match, "any"), manifest.MapsAt(match, "all"), []map[string]any{match}) {
				if filter["resources"] != nil {
					delete(filter, "subjects")
					delete(filter, "roles")
					delete(filter, "clusterRoles")
				}
			}
		}
		// It creates subresources, which can only be updated. The old object that this takes must excuse nothing.
		if validate, ok := rule["validate"].(map[string]any); ok && len(v.Subresources) > 0 {
			validate["allowExistingViolations"] = false
		}
	}
}
