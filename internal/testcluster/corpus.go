package testcluster

import (
	"os"
	"path/filepath"
	"testing"
)

// Corpus returns a path within the conformance corpus, and skips the test if BYLAW_CORPUS names none.
func Corpus(t testing.TB, elements ...string) string {
	t.Helper()
	return input(t, "BYLAW_CORPUS", "the conformance corpus", elements)
}

// Upstream does the same for BYLAW_UPSTREAM: folders of public policy libraries, with their authors' tests.
func Upstream(t testing.TB, elements ...string) string {
	t.Helper()
	return input(t, "BYLAW_UPSTREAM", "the folders of public policies", elements)
}

func input(t testing.TB, variable, what string, elements []string) string {
	t.Helper()
	root := os.Getenv(variable)
	if root == "" {
		t.Skipf("%s does not name %s", variable, what)
	}
	return filepath.Join(root, filepath.Join(elements...))
}
