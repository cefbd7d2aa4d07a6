package rights_test

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestARoleHoldsJustWhatTheControllerAsksFor(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	controllertest.Install(t, c, "--features=enforce,audit")
	account := c.AsServiceAccount(t, v1alpha1.SystemNamespace, v1alpha1.ControllerName)
	account.AwaitRight(t, authorizationv1.ResourceAttributes{Verb: "escalate", Group: rbacv1.GroupName, Resource: "clusterroles", Name: "bylaw-audit-kinds"}, true)
	role := rights.Of("audit", account.Client, account.Client)
	get := []string{"get"}
	pods, services := corev1.Resource("pods"), corev1.Resource("services")
	getService := func() error {
		return account.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "kubernetes"}, &corev1.Service{})
	}

	testcluster.Must(t, testcluster.Refusal(getService(), "forbidden"))
	testcluster.Must(t, role.Set(t.Context(), rights.Rules(get, services, pods, services)))
	testcluster.Must(t, client.IgnoreNotFound(getService()))

	// Installing again keeps the rules, although its user may not change them.
	controllertest.Install(t, c, "--features=enforce,audit")
	testcluster.Must(t, client.IgnoreNotFound(getService()))

	testcluster.Must(t, role.Set(t.Context(), rights.Rules(get, pods)))
	testcluster.Eventually(t, func() error { return testcluster.Refusal(getService(), "forbidden") })

	for refusal, rules := range map[string][]rbacv1.PolicyRule{
		"never read Secrets": rights.Rules(rights.Read, corev1.Resource("secrets")),
		"only read":          rights.Rules([]string{"delete"}, pods),
		"without wildcards":  rights.Rules(rights.Read, schema.GroupResource{Resource: "*"}),
	} {
		testcluster.Must(t, testcluster.Refusal(role.Set(t.Context(), rules), refusal))
	}
	patch := func(text string) error {
		_, err := c.Kubectl(t, "", "patch", "clusterrole", "bylaw-audit-kinds", "--type=merge", "-p", text)
		return err
	}
	testcluster.Must(t, testcluster.Refusal(patch(`{"rules":[{"apiGroups":[""],"resources":["nodes"],"verbs":["get"]}]}`), "the controller keeps"))
	testcluster.Must(t, testcluster.Refusal(patch(`{"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"a":"b"}}]}}`), "the controller keeps"))
	testcluster.Must(t, patch(`{"rules":null}`))
}
