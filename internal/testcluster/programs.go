package testcluster

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Cache returns the folder that `make test` installs programs into.
func Cache() string {
	home, _ := os.UserHomeDir()
	base := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	return cmp.Or(os.Getenv("BYLAW_CACHE"), filepath.Join(base, "bylaw"))
}

// programs returns the folder that holds a version's programs, or skips the test.
func programs(t testing.TB, version string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane, which -short leaves out")
	}
	version = cmp.Or(version, Newest)
	dir := filepath.Join(Cache(), "kubernetes-"+version, "bin")
	if version == Newest {
		dir = cmp.Or(os.Getenv("BYLAW_KUBE_BIN"), dir)
	}
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"} {
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			t.Skipf("needs Kubernetes %s, and %s is not in %s; `make test` installs it", version, program, dir)
		}
	}
	return dir
}

// Full reports whether BYLAW_FULL is set, which asks for the long form of a test.
func Full() bool { return os.Getenv("BYLAW_FULL") != "" }

// Size returns the size of a test in its usual form, or else in its long one.
func Size(usual, full int) int {
	if Full() {
		return full
	}
	return usual
}
