// Package library_test runs the examples, offline and on a real API server.
package library_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const (
	library   = "../../examples/library"
	manifests = "../../examples/manifests"
)

// bylaw runs a command, which must end with the given status, and returns its two outputs.
func bylaw(t *testing.T, status int, args ...string) (stdout []byte, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	if got := cli.Run(t.Context(), append([]string{"bylaw"}, args...), strings.NewReader(""), &out, &errs); got != status {
		t.Fatalf("bylaw %s: exit status %d, not %d\n%.2000s\n%.2000s", strings.Join(args, " "), got, status, &errs, &out)
	}
	return out.Bytes(), errs.String()
}

// judge checks manifests, of which some must be refused, against the library.
func judge(t *testing.T, path string) []check.Object {
	t.Helper()
	stdout, _ := bylaw(t, 1, "check", "-o", "json", "-p", library, path)
	var report struct{ Objects []check.Object }
	testcluster.Must(t, json.Unmarshal(stdout, &report))
	return report.Objects
}

func TestEachSuiteOfTheLibraryPasses(t *testing.T) {
	suites, err := filepath.Glob(library + "/*")
	if err != nil || len(suites) == 0 {
		t.Fatalf("there are no suites: %v", err)
	}
	for _, suite := range suites {
		for _, name := range []string{"policy.yaml", "allow.yaml", "deny.yaml"} {
			_, err := os.Stat(filepath.Join(suite, name))
			testcluster.Must(t, err)
		}
	}
	if _, stderr := bylaw(t, 0, "test", library); stderr != "" {
		t.Errorf("the library has diagnostics:\n%s", stderr)
	}
}

func TestTheSampleManifestsGetTheVerdictsThatTheyClaim(t *testing.T) {
	got := map[string]eval.Verdict{}
	for _, object := range judge(t, manifests) {
		got[object.Title()] = object.Verdict
	}
	want := map[string]eval.Verdict{
		"Deployment shop/web": eval.Allow, "Service shop/web": eval.Allow, "CronJob shop/backup": eval.Warn, "Deployment shop/cache": eval.Deny,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheLibraryAdmitsBylawsOwnInstallation(t *testing.T) {
	installed, _ := bylaw(t, 0, "install", "--dry-run", "--image=registry.example.com/bylaw:v1")
	path := filepath.Join(t.TempDir(), "bylaw.yaml")
	testcluster.Must(t, os.WriteFile(path, installed, 0o600))
	bylaw(t, 0, "check", "-p", library, path)
}

func TestOfflineVerdictsEqualTheServers(t *testing.T) {
	// A whole object is sent with nothing that it refers to, so what would look that up is off.
	c := testcluster.Start(t, testcluster.Options{
		NoControllerManager: true,
		APIServerFlags:      []string{"--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass"},
	})
	compiled, _ := bylaw(t, 0, "compile", "-p", library)
	c.Apply(t, string(compiled))
	c.WaitForPolicies(t)

	t.Run("the examples", func(t *testing.T) {
		cases, err := filepath.Glob(library + "/*/[ad]*.yaml")
		testcluster.Must(t, err)
		compare(t, c, read(t, append(cases, manifests)))
	})
	t.Run("real workloads", func(t *testing.T) {
		compare(t, c, read(t, []string{testcluster.Corpus(t, "workloads")}))
	})
	t.Run("the Pods, Deployments and CronJobs of other engines' tests", func(t *testing.T) {
		cases, err := filepath.Glob(filepath.Join(testcluster.Corpus(t, "."), "*", "*", "[ad]*.yaml"))
		testcluster.Must(t, err)
		compare(t, c, sample(read(t, cases, "Pod", "Deployment", "CronJob")))
	})
}

// sample keeps every fifth of some thousand objects, unless the long form of the tests is asked for.
func sample(objects []*manifest.Object) (kept []*manifest.Object) {
	if testcluster.Full() {
		return objects
	}
	for chunk := range slices.Chunk(objects, 5) {
		kept = append(kept, chunk[0])
	}
	return kept
}

// read returns the objects of some built-in kinds, or else of all.
func read(t *testing.T, paths []string, kinds ...string) []*manifest.Object {
	t.Helper()
	objects, diagnostics := manifest.Read(paths, nil)
	if len(diagnostics) > 0 {
		t.Fatal(diagnostics)
	}
	return slices.DeleteFunc(objects, func(o *manifest.Object) bool {
		_, builtIn := schema.BuiltIn().Lookup(o.GroupVersionKind())
		return !builtIn || len(kinds) > 0 && !slices.Contains(kinds, o.GetKind())
	})
}

// compare asks for more than equal verdicts, since one broken rule is enough for a denial: the
// server must name the same rules.
func compare(t *testing.T, c *testcluster.Cluster, objects []*manifest.Object) {
	var text bytes.Buffer
	for _, o := range objects {
		testcluster.Must(t, manifest.Write(&text, o.Object))
		text.WriteString("---\n")
	}
	path := filepath.Join(t.TempDir(), "objects.yaml")
	testcluster.Must(t, os.WriteFile(path, text.Bytes(), 0o600))
	judged := judge(t, path)
	if len(judged) != len(objects) {
		t.Fatalf("check lists %d of %d objects", len(judged), len(objects))
	}

	tally, namespaces := map[eval.Verdict]int{}, map[string]bool{"": true}
	for i, offline := range judged {
		if !namespaces[offline.Namespace] {
			namespaces[offline.Namespace] = true
			err := c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: offline.Namespace}})
			testcluster.Must(t, client.IgnoreAlreadyExists(err))
		}
		objects[i].SetNamespace(offline.Namespace)
		verdict, rules, said := ask(t, c, objects[i])
		var want []string
		for _, finding := range offline.Findings {
			want = append(want, finding.ID())
		}
		if want = slices.Compact(slices.Sorted(slices.Values(want))); verdict != offline.Verdict || !slices.Equal(rules, want) {
			t.Errorf("%s: check says %s for %q, and the server %s: %s", objects[i].Position(), offline.Verdict, want, verdict, said)
		}
		tally[verdict]++
	}
	t.Logf("%d objects: %v", len(objects), tally)
}

var violation = regexp.MustCompile(`[:;] ([a-z-]+/[a-z-]+): `)

// ask returns the server's verdict, the rules that it names, and its words.
func ask(t *testing.T, c *testcluster.Cluster, object *manifest.Object) (verdict eval.Verdict, rules []string, said string) {
	warnings, refusal := c.DryRun(t, object.Unstructured)
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return !strings.Contains(warning, "ValidatingAdmissionPolicy") })
	said = fmt.Sprintln(warnings, refusal)
	for _, found := range violation.FindAllStringSubmatch(said, -1) {
		rules = append(rules, found[1])
	}
	rules = slices.Compact(slices.Sorted(slices.Values(rules)))
	switch {
	// A name is found to be taken only after admission.
	case refusal != nil && !apierrors.IsAlreadyExists(refusal):
		return eval.Deny, rules, said
	case len(warnings) > 0:
		return eval.Warn, rules, said
	}
	return eval.Allow, rules, said
}
