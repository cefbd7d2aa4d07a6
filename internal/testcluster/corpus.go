package testcluster

import (
	"os"
	"path/filepath"
	"testing"
)

// Corpus returns a path within the conformance corpus, and skips the test if BYLAW_CORPUS names none.
func Corpus(t testing.TB, elements ...string) string {
	t.Helper()
	root := os.Getenv("BYLAW_CORPUS")
	if root == "" {
		t.Skip("BYLAW_CORPUS does not name the conformance corpus")
	}
	return filepath.Join(root, filepath.Join(elements...))
}
