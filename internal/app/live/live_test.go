package live_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func cluster(t *testing.T) *testcluster.Cluster {
	return testcluster.Shared(t, testcluster.Options{NoControllerManager: true})
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.yaml")
	testcluster.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// bylaw runs a command, which must end with the given status, and returns its two outputs.
func bylaw(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	if got := cli.Run(t.Context(), append([]string{"bylaw"}, args...), strings.NewReader(""), &out, &errs); got != status {
		t.Fatalf("bylaw %s: exit status %d, not %d\n%s\n%s", strings.Join(args, " "), got, status, &errs, &out)
	}
	return out.String(), errs.String()
}

// expect runs check as a user, and compares a line for each object: its title, its verdict, and
// the rule, path and line of each finding.
func expect(t *testing.T, user *testcluster.User, status int, args []string, want ...string) {
	t.Helper()
	stdout, _ := bylaw(t, status, append([]string{"check", "-o", "json", "--kubeconfig", user.Kubeconfig}, args...)...)
	var report struct{ Objects []check.Object }
	testcluster.Must(t, json.Unmarshal([]byte(stdout), &report))
	var got []string
	for _, object := range report.Objects {
		line := object.Title() + " " + string(object.Verdict)
		for _, f := range object.Findings {
			line += fmt.Sprintf(", %s %s:%d", f.ID(), f.Path, f.Line)
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s\n%s", diff, stdout)
	}
}

func pod(metadata, image string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {%s}, spec: {containers: [{name: main, image: %q}]}}\n", metadata, image)
}
