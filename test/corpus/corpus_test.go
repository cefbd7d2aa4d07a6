// Package corpus tests the translators on policies from public libraries, through the command line.
// BYLAW_CORPUS names the folder that holds them.
package corpus

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// suite is an entry of the corpus's index.
type suite struct {
	Family      string `json:"family"`
	Suite       string `json:"suite"`
	Allow, Deny int
	Needs       []string `json:"needs"`

	folder string
}

func (s suite) name() string { return s.Family + "/" + s.Suite }

// files returns those of the suite's files that it has.
func (s suite) files(names ...string) []string {
	var paths []string
	for _, name := range names {
		if path := filepath.Join(s.folder, name); exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// objects reads some of the suite's files.
func (s suite) objects(t *testing.T, names ...string) []*manifest.Object {
	t.Helper()
	objects, faults := manifest.Read(s.files(names...), nil)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return objects
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s suite) policy() string { return filepath.Join(s.folder, frontend.SuitePolicy) }

// context returns the arguments that supply the suite's context.
func (s suite) context() []string {
	if paths := s.files(frontend.SuiteContext); paths != nil {
		return []string{"--with", paths[0]}
	}
	return nil
}

// reasons maps each need that the API server cannot meet to the id of the diagnostic that says so.
var reasons = map[string]string{
	"imageRegistry":      "unsupported-registry",
	"manifest-signature": "unsupported-signature",
}

// obstacles returns the ids of the diagnostics with which the suite's policy must be refused, if it must.
func (s suite) obstacles() []string {
	var ids []string
	for _, need := range s.Needs {
		if id, ok := reasons[need]; ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// suites returns the suites of other engines' policies.
func suites(t *testing.T) []suite {
	t.Helper()
	data, err := os.ReadFile(testcluster.Corpus(t, "index.json"))
	testcluster.Must(t, err)
	var all []suite
	testcluster.Must(t, json.Unmarshal(data, &all))
	all = slices.DeleteFunc(all, func(s suite) bool {
		return !slices.Contains([]string{"vap", "gatekeeper", "kyverno-cel", "kyverno-classic"}, s.Family)
	})
	if len(all) == 0 {
		t.Fatal("the corpus's index lists no suite")
	}
	for i, s := range all {
		all[i].folder = testcluster.Corpus(t, s.Family, s.Suite)
	}
	return all
}

// bylaw runs a command line, and returns its standard output. The exit status must be among those given.
func bylaw(t *testing.T, statuses []int, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	status := cli.Run(t.Context(), append([]string{"bylaw"}, args...), strings.NewReader(""), &stdout, &stderr)
	if !slices.Contains(statuses, status) {
		t.Fatalf("bylaw %s: the exit status is %d, want %v\n%s", strings.Join(args, " "), status, statuses, &stderr)
	}
	return stdout.Bytes()
}

var fine, judged, undone = []int{0}, []int{0, 1}, []int{2}

// judge checks the suite's cases by some policies.
func (s suite) judge(t *testing.T, policies ...string) []check.Object {
	t.Helper()
	var report struct{ Objects []check.Object }
	args := slices.Concat([]string{"check", "-o", "json"}, policies, s.context(), s.files(frontend.SuiteAllow, frontend.SuiteDeny))
	testcluster.Must(t, json.Unmarshal(bylaw(t, judged, args...), &report))
	if len(report.Objects) != s.Allow+s.Deny {
		t.Fatalf("%d objects were judged, want %d", len(report.Objects), s.Allow+s.Deny)
	}
	return report.Objects
}

func TestEachCaseGetsItsVerdict(t *testing.T) {
	for _, s := range suites(t) {
		if s.Allow+s.Deny == 0 {
			continue
		}
		t.Run(s.name(), func(t *testing.T) {
			t.Parallel()
			for _, object := range s.judge(t, "-p", s.policy(), "--action", "Enforce") {
				want := eval.Allow
				// The verdicts are those of Kyverno's command line, and its chart leaves some namespaces out.
				leftOut := strings.HasPrefix(s.Family, "kyverno") && slices.Contains(settings.ChartNamespaces, object.Namespace)
				if filepath.Base(object.File) == frontend.SuiteDeny && !leftOut {
					want = eval.Deny
				}
				if object.Verdict != want {
					t.Errorf("%s: %s is %s, want %s: %v", object.Position(), object.Title(), object.Verdict, want, object.Findings)
				}
			}
		})
	}
}

func TestWhatNeedsARegistryIsRefusedForThatReason(t *testing.T) {
	for _, s := range suites(t) {
		obstacles := s.obstacles()
		if obstacles == nil {
			continue
		}
		t.Run(s.name(), func(t *testing.T) {
			var conversion frontend.Conversion
			testcluster.Must(t, json.Unmarshal(bylaw(t, undone, append([]string{"convert", "-o", "json", s.policy()}, s.context()...)...), &conversion))
			if conversion.Diagnostics.Has(diag.Error) || !slices.ContainsFunc(conversion.Diagnostics, func(d diag.Diagnostic) bool {
				return slices.Contains(obstacles, d.ID) && d.File == s.policy() && d.Line > 0
			}) {
				t.Errorf("got %v, want one of %v with its file and line, and no error", conversion.Diagnostics, obstacles)
			}
		})
	}
}

func TestConvertingChangesNoFinding(t *testing.T) {
	for _, s := range suites(t) {
		if s.obstacles() != nil {
			continue
		}
		t.Run(s.name(), func(t *testing.T) {
			t.Parallel()
			converted := filepath.Join(t.TempDir(), "bylaws.yaml")
			testcluster.Must(t, os.WriteFile(converted, bylaw(t, fine, append([]string{"convert", s.policy()}, s.context()...)...), 0o600))
			if s.Allow+s.Deny == 0 {
				return
			}
			if diff := cmp.Diff(s.judge(t, "-p", s.policy()), s.judge(t, "-p", converted)); diff != "" {
				t.Errorf("findings (-original +converted):\n%s", diff)
			}
		})
	}
}
