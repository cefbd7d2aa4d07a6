// Package exception_test follows a tenant's request for an exception, from the command to the API server's verdict.
package exception_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

const owners = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: owners}
spec:
  action: Enforce
  match: {kinds: [ConfigMap], names: [app-*]}
  rules: [{name: owner, field: data.owner, required: true}]
`

const tenants = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: shop, name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects: [{kind: User, name: tenant}]
`

// bylaw runs a command, which must end with the status and print the text.
func bylaw(t *testing.T, status int, text string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if got := cli.Run(t.Context(), append([]string{"bylaw"}, args...), nil, &out, &out); got != status || !strings.Contains(out.String(), text) {
		t.Fatalf("bylaw %s: want the status %d and %q, got %d:\n%s", strings.Join(args, " "), status, text, got, &out)
	}
}

func configMap(namespace, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}}", namespace, name)
}

func TestOnlyAnApprovedTextLiftsARuleAndOnlyInItsNamespace(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	controllertest.Install(t, c, "--features=enforce")
	controllertest.Start(t, c)
	c.Namespace(t, "shop", nil)
	c.Namespace(t, "other", nil)
	c.Apply(t, owners+"---"+tenants)
	controllertest.AwaitEnforced(t, c, "owners")
	tenant := c.As(t, "tenant")
	tenant.AwaitRight(t, authorizationv1.ResourceAttributes{Namespace: "shop", Verb: "patch", Group: "bylaw.dev", Resource: "bylawexceptions"}, true)
	tenant.AwaitRight(t, authorizationv1.ResourceAttributes{Namespace: "shop", Verb: "list", Group: "bylaw.dev", Resource: "bylawexceptions"}, true)
	as := func(user *testcluster.User, args ...string) []string {
		return append(append([]string{"exception"}, args...), "-n", "shop", "--kubeconfig", user.Kubeconfig)
	}
	send := func(namespace, name string) error {
		_, err := c.DryRun(t, testcluster.Objects(t, configMap(namespace, name))[0])
		return err
	}
	refused := func(namespace, name string) error { return testcluster.Refusal(send(namespace, name), "owners/owner") }
	patch := func(user *testcluster.User, text string) error {
		_, err := user.Kubectl(t, "", "patch", "-n", "shop", "bylawexception/old", "--type=merge", "-p", text)
		return err
	}

	bylaw(t, 0, "bylaw exception approve old -n shop", as(tenant, "request", "old", "--bylaw=owners", "--rule=owner", "--name=app-old", "--expires=24h", "--reason=it moves soon")...)
	bylaw(t, 0, "Pending", as(tenant, "list")...)
	bylaw(t, 1, "only someone who may update the bylaw", as(tenant, "approve", "old")...)
	bylaw(t, 2, "has been edited since", as(c.User, "approve", "old", "--digest=0")...)
	bylaw(t, 2, `no rule "ownr"`, as(c.User, "request", "slip", "--bylaw=owners", "--rule=ownr", "--reason=a slip")...)
	testcluster.Must(t, refused("shop", "app-old"))

	bylaw(t, 0, "reason: it moves soon", as(c.User, "approve", "old")...)
	bylaw(t, 0, "Approved (admin)", as(tenant, "list")...)
	testcluster.Eventually(t, func() error { return send("shop", "app-old") })
	testcluster.Must(t, refused("shop", "app-new"))
	testcluster.Must(t, refused("other", "app-old"))

	// check and explain agree.
	stored, err := c.Kubectl(t, "", "get", "-n", "shop", "bylawexception/old", "-o", "yaml")
	testcluster.Must(t, err)
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "in.yaml")
		testcluster.Must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	bylaw(t, 0, "", "check", "-p", write(owners), "--with", write(stored), write(configMap("shop", "app-old")))
	bylaw(t, 1, "it was edited after it was approved", "check", "-p", write(owners), "-p", write(strings.ReplaceAll(stored, "app-old", "app-*")), write(configMap("shop", "app-old")))
	c.Apply(t, configMap("shop", "app-old"))
	bylaw(t, 0, "shop/old", "explain", "configmap/app-old", "-n", "shop", "--kubeconfig", c.Kubeconfig)
	c.Delete(t, configMap("shop", "app-old"))

	testcluster.Must(t, testcluster.Refusal(patch(tenant, `{"spec":{"bylaw":"shop/mine"}}`), "the bylaw cannot change"))
	testcluster.Must(t, testcluster.Refusal(patch(tenant, `{"approval":{"digest":"0"}}`), "only someone who may update the bylaw"))
	testcluster.Must(t, patch(tenant, `{"spec":{"match":{"names":["app-*"],"namespaces":["*"]}}}`))
	bylaw(t, 0, "it was edited after it was approved", as(tenant, "list")...)
	testcluster.Eventually(t, func() error { return refused("shop", "app-old") })

	bylaw(t, 0, "app-*", as(c.User, "approve", "old")...)
	testcluster.Eventually(t, func() error { return send("shop", "app-new") })
	testcluster.Must(t, refused("other", "app-new"))

	// A request whose rule is gone lifts nothing, and does not keep the bylaw from compiling.
	c.Apply(t, strings.Replace(owners, "name: owner,", "name: owner-is-set,", 1))
	controllertest.AwaitEnforced(t, c, "owners")
	testcluster.Must(t, refused("shop", "app-new"))
	bylaw(t, 0, "Invalid", as(c.User, "list")...)
}
