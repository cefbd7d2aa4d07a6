package gatewaytest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// Vendor is an invented policy kind.
type Vendor struct {
	Kind   schema.GroupVersionKind
	Plural string
	// Class is the value of the CRD's policy label.
	Class string
	// Fields is the schema of the spec's own fields, as YAML in flow style without the braces.
	Fields string
	// Legacy gives the kind one targetRef and plain conditions, instead of targetRefs and ancestors.
	Legacy bool
}

// Auth returns a kind in Gateway API's current form, in a group of the caller's choice.
func Auth(group string) Vendor {
	return Vendor{
		Kind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: "AuthPolicy"}, Plural: "authpolicies", Class: "Direct",
		Fields: `issuer: {type: string, pattern: "^https://"}, leeway: {type: integer, default: 30}`,
	}
}

// Resource returns the kind's name in roles.
func (v Vendor) Resource() string { return v.Plural + "." + v.Kind.Group }

// CRD returns the kind's definition.
func (v Vendor) CRD() string {
	targets := "{type: object, required: [group, kind, name], x-kubernetes-preserve-unknown-fields: true}"
	field := "targetRef"
	if !v.Legacy {
		field, targets = "targetRefs", "{type: array, items: "+targets+"}"
	}
	return testcluster.CRD{
		Group: v.Kind.Group, Version: v.Kind.Version, Kind: v.Kind.Kind, Plural: v.Plural, Status: true,
		Labels: fmt.Sprintf("gateway.networking.k8s.io/policy: %q", v.Class),
		Properties: fmt.Sprintf("spec: {type: object, required: [%[1]s], properties: {%[1]s: %s, %s}}, ", field, targets, v.Fields) +
			"status: {type: object, x-kubernetes-preserve-unknown-fields: true}",
	}.YAML()
}

// Grant returns the roles that let bylaw's controller keep copies of the kind, and the user "vendor" answer for them.
func (v Vendor) Grant() string {
	const roles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: [%[2]s], resources: [%[3]s], verbs: [%[4]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [%[5]s]
`
	return strings.Join([]string{
		fmt.Sprintf(roles, "copy-"+v.Resource(), v.Kind.Group, v.Plural, "get, list, watch, create, update, delete",
			"{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}"),
		fmt.Sprintf(roles, "answer-"+v.Resource(), v.Kind.Group, v.Plural+", "+v.Plural+"/status", "get, list, watch, patch",
			"{kind: User, name: vendor}"),
	}, "---")
}

// List returns an empty list of the kind.
func (v Vendor) List() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v.Kind.GroupVersion().WithKind(v.Kind.Kind + "List"))
	return list
}

// Answer writes a policy's status for the generation at hand. Any reason but Accepted rejects the policy.
func (v Vendor) Answer(ctx context.Context, c client.Client, policy *unstructured.Unstructured, reason string) error {
	accepted := metav1.Condition{
		Type: "Accepted", Status: metav1.ConditionFalse, Reason: reason, Message: "so says the vendor",
		ObservedGeneration: policy.GetGeneration(), LastTransitionTime: metav1.Now(),
	}
	if reason == "Accepted" {
		accepted.Status = metav1.ConditionTrue
	}
	status := map[string]any{"conditions": []metav1.Condition{accepted}}
	if !v.Legacy {
		status["ancestorRef"] = map[string]string{"namespace": "default", "name": "traefik"}
		status["controllerName"] = v.Kind.Group + "/controller"
		status = map[string]any{"ancestors": []any{status}}
	}
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return err
	}
	return c.Status().Patch(ctx, policy.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
}
