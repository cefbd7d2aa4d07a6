package testcluster

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The marker warns, since a warning comes back even when a policy under test refuses the probe.
const marker = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], resourceNames: [%[1]s], operations: [CREATE]}
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Warn]}
`

// WaitForPolicies returns once every running API server has loaded all earlier writes and
// deletions of ValidatingAdmissionPolicies and their bindings. It takes about two seconds.
//
// Watches are ordered, so a server that applies a marker policy has seen all that was written
// before it. A reload reads policies and bindings at different moments, hence the second round.
func (c *Cluster) WaitForPolicies(t testing.TB) {
	t.Helper()
	for range 2 {
		name := "testcluster-" + strings.ToLower(rand.Text())
		probe := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}}
		c.Apply(t, fmt.Sprintf(marker, name))
		for _, server := range c.APIServers {
			if !server.Running() {
				continue
			}
			admin := c.Via(t, server)
			Eventually(t, func() error {
				warnings, err := admin.DryRun(t, probe)
				if slices.ContainsFunc(warnings, func(warning string) bool { return strings.Contains(warning, name) }) {
					return nil
				}
				return fmt.Errorf("%s has not loaded the latest policies: %s", server.URL, fmt.Sprint(err))
			})
		}
		c.Delete(t, fmt.Sprintf(marker, name))
	}
}
