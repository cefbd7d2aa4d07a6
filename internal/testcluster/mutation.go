package testcluster

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MutationFlags make an API server of the newest version serve MutatingAdmissionPolicies.
var MutationFlags = []string{"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"}

const mutatingMarker = `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  reinvocationPolicy: Never
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE], resourceNames: [%[1]s]}]}
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: "add", path: "/immutable", value: true}]'}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s}
`

// WaitForMutations is WaitForPolicies for MutatingAdmissionPolicies, which the API server loads apart.
func (c *Cluster) WaitForMutations(t testing.TB) {
	t.Helper()
	name := "testcluster-" + strings.ToLower(rand.Text())
	c.Apply(t, fmt.Sprintf(mutatingMarker, name))
	Eventually(t, func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
		if err := c.Client.Create(t.Context(), probe, client.DryRunAll); err != nil || probe.Immutable == nil {
			return fmt.Errorf("the latest mutating policies are not loaded: %s", fmt.Sprint(err))
		}
		return nil
	})
	c.Delete(t, fmt.Sprintf(mutatingMarker, name))
}
