// Package gatewaytest adds Gateway API to a test cluster: its CRDs, a real gateway, and invented vendors.
package gatewaytest

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// The versions that `make test` installs.
const (
	module         = "sigs.k8s.io/gateway-api@v1.6.3"
	traefikVersion = "3.7.1"
)

// InstallCRDs applies the standard channel of Gateway API, from its Go module.
func InstallCRDs(t testing.TB, c *testcluster.Cluster) {
	t.Helper()
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
	download.Dir = t.TempDir()
	output, err := download.Output()
	if err != nil {
		t.Fatalf("download %s: %v\n%s", module, err, output)
	}
	var downloaded struct{ Dir string }
	testcluster.Must(t, json.Unmarshal(output, &downloaded))
	files, err := filepath.Glob(filepath.Join(downloaded.Dir, "config", "crd", "standard", "*.yaml"))
	testcluster.Must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		testcluster.Must(t, err)
		c.Apply(t, string(text))
	}
}

const gateway = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: default, name: traefik}
spec:
  gatewayClassName: traefik
  listeners: [{name: web, protocol: HTTP, port: %s, allowedRoutes: {namespaces: {from: All}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: traefik}
rules:
- {apiGroups: ["", discovery.k8s.io, gateway.networking.k8s.io], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [gateway.networking.k8s.io], resources: ["*/status"], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects: [{kind: User, name: traefik}]
`

// StartTraefik runs Traefik on loopback until the test ends, as the Gateway default/traefik, and returns its URL.
func StartTraefik(t testing.TB, c *testcluster.Cluster) string {
	t.Helper()
	program := filepath.Join(testcluster.Cache(), "traefik-"+traefikVersion, "bin", "traefik")
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s; `make test` installs it", program)
	}
	address := testcluster.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	testcluster.Must(t, err)
	c.Apply(t, fmt.Sprintf(gateway, port))
	process := &testcluster.Process{
		Path: program,
		Args: []string{
			"--entrypoints.web.address=" + address,
			"--providers.kubernetesgateway",
			"--providers.providersthrottleduration=100ms",
			"--global.checknewversion=false",
			"--global.sendanonymoususage=false",
		},
		// With a service host, Traefik would take itself to be in a Pod.
		Env: []string{"KUBECONFIG=" + c.As(t, "traefik").Kubeconfig, "KUBERNETES_SERVICE_HOST="},
		Log: filepath.Join(t.TempDir(), "traefik.log"),
	}
	process.Start(t)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the end of Traefik's log:\n%s", process.Tail())
		}
	})
	return "http://" + address
}

// Backend returns a Service whose one endpoint is a server on loopback. An IPv4 EndpointSlice may not
// hold a loopback address, so it is written as a name.
func Backend(namespace, name string, server net.Addr) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  ports: [{name: web, port: 80}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: %[1]s, name: %[2]s, labels: {kubernetes.io/service-name: %[2]s}}
addressType: FQDN
ports: [{name: web, port: %[3]d}]
endpoints: [{addresses: [127.0.0.1], conditions: {ready: true}}]
`, namespace, name, server.(*net.TCPAddr).Port)
}
