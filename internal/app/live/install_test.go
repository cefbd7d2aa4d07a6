package live_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestAnInstallationKeepsItsChoicesAndTheUsersObjects(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	get := func(args string) string {
		t.Helper()
		out, err := c.Kubectl(t, "", strings.Fields("get -n bylaw-system "+args)...)
		testcluster.Must(t, err)
		return out
	}
	const images = "deployments -o jsonpath={..image}"

	says(t, c.Kubeconfig, 2, "install --wait", "--wait has no controller to wait for")
	says(t, c.Kubeconfig, 0, "install --features enforce --max-bylaws-per-tree 7", "with no image, so no controller runs")
	if got := get(images); got != "" {
		t.Errorf("with no image, %s is deployed", got)
	}

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/bylaw"
	program, err := exec.LookPath("echo")
	testcluster.Must(t, err)
	says(t, c.Kubeconfig, 0, "install --binary "+program+" --push "+repository, `--image changes from "" to "`+repository+"@sha256:")
	pinned := get(images)
	says(t, c.Kubeconfig, 0, "install --max-bylaw-bytes-per-tree 9", `--max-bylaw-bytes-per-tree changes from "524288" to "9"`)
	says(t, c.Kubeconfig, 0, "install", "keeps the image "+repository+"@sha256:")
	settings := get("configmap/bylaw-settings -o jsonpath={.data.features},{.data.max-bylaws-per-tree},{.data.max-bylaw-bytes-per-tree}")
	if image := get(images); image != pinned || settings != "enforce,7,9" {
		t.Errorf("the installation now has the image %s and the settings %s", image, settings)
	}

	says(t, c.As(t, "stranger").Kubeconfig, 2, "controller", "or be run by someone who may impersonate that")

	c.Apply(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: bylaw-system, name: registries, labels: {bylaw.dev/params: cluster}}}")
	for _, command := range []string{"uninstall --keep-policies", "uninstall --purge"} {
		says(t, c.Kubeconfig, 0, command, "namespace/bylaw-system stays, since it holds what bylaw did not make: configmap/registries\n")
	}
	if got := strings.TrimSpace(get("configmaps,serviceaccounts,roles,deployments -o name")); got != "configmap/registries" {
		t.Errorf("the namespace holds %s", got)
	}
}
