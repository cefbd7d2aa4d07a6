package testcluster

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

func TestMain(m *testing.M) { Main(m) }

const (
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: forbidden}}"
	policy    = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: names}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  validations: [{expression: "object.metadata.name != 'forbidden'", message: choose another name}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: names}
spec: {policyName: names, validationActions: [Deny]}
`
)

func TestAPortIsHandedOutOnceThoughNothingListensOnIt(t *testing.T) {
	port, err := freePort()
	Must(t, err)
	runtime.GC() // It closes a socket that nothing refers to.
	Must(t, Refusal(claim(port), "in use"))
}

func TestPoliciesAreInForceOnEveryServerOnceWaitedFor(t *testing.T) {
	c := Shared(t, Options{})
	second := c.Via(t, c.AddAPIServer(t))
	c.Apply(t, policy)
	c.WaitForPolicies(t)
	for _, admin := range []*User{c.User, second} {
		Must(t, Refusal(admin.TryApply(t, configMap), "choose another name"))
	}
	c.Delete(t, policy)
	c.WaitForPolicies(t)
	second.Apply(t, configMap)
}

func TestUsersHaveTheirOwnIdentityAndNoRights(t *testing.T) {
	c := Shared(t, Options{})
	for want, user := range map[string]*User{
		"alice":                                 c.As(t, "alice", "shop"),
		"system:serviceaccount:default:default": c.AsServiceAccount(t, "default", "default"),
	} {
		Must(t, Refusal(user.TryApply(t, configMap), fmt.Sprintf("User %q cannot", want)))
		who, err := user.Kubectl(t, "", "auth", "whoami")
		if err != nil || !strings.Contains(who, want) {
			t.Errorf("kubectl auth whoami = %q, %v; want %s", who, err, want)
		}
	}
}

func TestTheGeneratedCRDsTakeABylaw(t *testing.T) {
	c := Shared(t, Options{})
	for _, crd := range api.CRDs() {
		c.ApplyObjects(t, crd)
	}
	c.Apply(t, `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: sample}
spec:
  action: Warn
  match: {kinds: [Pod], conditions: ["true", {name: second, expression: "false"}]}
  rules: [{name: size, field: spec.priority, maximum: 3}]
`)
	var bylaw v1alpha1.ClusterBylaw
	Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "sample"}, &bylaw))
	if got := bylaw.Spec.Match.Conditions; len(got) != 2 || got[0].Expression != "true" || got[1].Name != "second" {
		t.Errorf("conditions = %+v; want both spellings kept", got)
	}
}

func TestObjectsOutliveARestartAndNamespacesAreDeleted(t *testing.T) {
	c := Shared(t, Options{})
	c.Namespace(t, "brief", nil)
	c.APIServers[0].Restart(t)
	var namespace corev1.Namespace
	get := func() error { return c.Client.Get(t.Context(), client.ObjectKey{Name: "brief"}, &namespace) }
	Must(t, get())
	Must(t, c.Client.Delete(t.Context(), &namespace))
	Eventually(t, func() error { return Refusal(get(), "not found") })
}
