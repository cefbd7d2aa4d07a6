package live_test

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// says runs a command on a cluster, and looks for some words in all that it prints.
func says(t *testing.T, kubeconfig string, status int, command, want string) {
	t.Helper()
	stdout, stderr := bylaw(t, status, append(strings.Fields(command), "--kubeconfig", kubeconfig)...)
	if !strings.Contains(stdout+stderr, want) {
		t.Errorf("bylaw %s: want %q, got:\n%s%s", command, want, stdout, stderr)
	}
}

func TestEveryCommandSaysTheSameOfAClusterThatDoesNotLetItIn(t *testing.T) {
	config, err := clientcmd.LoadFromFile(cluster(t).As(t, "expired").Kubeconfig)
	testcluster.Must(t, err)
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData, user.Token = nil, nil, "expired"
	}
	path := file(t, "")
	testcluster.Must(t, clientcmd.WriteToFile(*config, path))
	for _, command := range []string{"install", "uninstall", "status", "tree", "tree create a", "explain pod/a", "check --cluster"} {
		says(t, path, 2, command, "error: reach the cluster: ")
	}
}

func TestCommandsSayWhatIsMissing(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	says(t, c.Kubeconfig, 0, "uninstall", "bylaw is not installed in this cluster, so nothing was deleted")
	says(t, c.Kubeconfig, 2, "tree", "error: this cluster has no namespace trees; `bylaw install` adds them\n")
	says(t, c.Kubeconfig, 0, "explain ns/default", "Namespace default")
	says(t, c.Kubeconfig, 2, "explain gadget/a", `the cluster has no kind "gadget"`)

	stranger := c.As(t, "stranger").Kubeconfig
	says(t, stranger, 2, "install", "this takes the rights of a cluster administrator")
	says(t, stranger, 2, "uninstall", "this takes the rights of a cluster administrator")
	says(t, stranger, 2, "check --cluster -n default", "name policies with -p instead")

	says(t, c.Kubeconfig, 0, "install --features enforce,hierarchy --image first", "bylaw is installed")
	says(t, stranger, 2, "status", "name a namespace of yours with -n")
	says(t, stranger, 2, "tree", "name a namespace of yours with -n")

	c.Apply(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: ["*"]}]}
  validations: [{expression: "false", message: frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
`)
	c.WaitForPolicies(t)
	says(t, c.Kubeconfig, 2, "install --image other", "denied request: frozen; exempt bylaw from that policy")
	// Only a policy of bylaw's own is lifted.
	says(t, c.Kubeconfig, 2, "uninstall", "denied request: frozen")
}
