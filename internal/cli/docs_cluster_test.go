package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const lockOut = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: mistake}
spec:
  action: Enforce
  match: {kinds: [bylaw.dev/ClusterBylaw], operations: [UPDATE, DELETE]}
  rules: [{name: never, require: "false"}]
`

// commandsOf returns the commands of the sh block of a page that holds some text.
func commandsOf(t *testing.T, page, holding string) (commands []string) {
	t.Helper()
	for _, block := range fence.FindAllStringSubmatch(readFile(t, filepath.Join(repository, "docs", page)), -1) {
		if block[1] != "sh" || !strings.Contains(block[2], holding) {
			continue
		}
		for line := range strings.Lines(block[2]) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				commands = append(commands, line)
			}
		}
		return commands
	}
	t.Fatalf("%s has no sh block with %q", page, holding)
	return nil
}

// followOnACluster follows a page whose commands need a cluster. As a reader would, it repeats a
// command until the controller or the API server has caught up.
func followOnACluster(t *testing.T, folder, page string) {
	t.Helper()
	for _, block := range fence.FindAllStringSubmatch(readFile(t, filepath.Join(repository, "docs", page)), -1) {
		if block[1] != "console" {
			followBlock(t, folder, block[1], block[2])
			continue
		}
		for _, step := range consoleSteps(block[2]) {
			testcluster.Eventually(t, func() error { return step.run(t, folder) })
		}
	}
}

// TestTheManualOnACluster types what the tutorial and the pages on installing, rolling out and lock-outs say.
func TestTheManualOnACluster(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	t.Setenv("PATH", filepath.Dir(c.APIServers[0].Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("KUBECONFIG", c.Kubeconfig)
	t.Setenv("KUBECACHEDIR", t.TempDir())
	followOnACluster(t, t.TempDir(), "tutorial.md")

	folder := workspace(t)
	succeed := func(commands ...string) {
		t.Helper()
		for _, command := range commands {
			testcluster.Eventually(t, func() error {
				if output, status := shell(t, folder, command); status != 0 {
					return errors.New(command + "\n" + output)
				}
				return nil
			})
		}
	}
	succeed("kubectl create namespace shop", "kubectl apply -f examples/manifests", "bylaw install")

	outsideAPod := commandsOf(t, "install.md", "bylaw controller")
	last := len(outsideAPod) - 1
	succeed(outsideAPod[:last]...)
	controller := &testcluster.Process{Path: "sh", Args: []string{"-ec", `cd "$0"; exec ` + outsideAPod[last], folder}, Log: filepath.Join(folder, "log")}
	controller.Start(t)
	t.Cleanup(controller.Kill)

	followOnACluster(t, folder, "rollout.md")

	c.Apply(t, lockOut)
	succeed("kubectl delete clusterbylaw mistake --dry-run=server 2>&1 | grep mistake/never")
	for _, command := range commandsOf(t, "operations.md", "bylaw.dev/paused") {
		succeed(strings.ReplaceAll(command, "NAME", "mistake"))
	}
	succeed("kubectl -n shop run probe --image redis:latest --dry-run=server 2>&1 | grep 'denied request: tags/'")
}
