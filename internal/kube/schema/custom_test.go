package schema_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func install(t *testing.T, path string) *testcluster.Cluster {
	t.Helper()
	text, err := os.ReadFile(path)
	testcluster.Must(t, err)
	cluster := server(t)
	cluster.Apply(t, string(text))
	return cluster
}

func widget(t testing.TB, name, spec string) *unstructured.Unstructured {
	return parse(t, fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: %q, namespace: default}, spec: %s}", name, spec))
}

var punctuation = regexp.MustCompile(`[\[\]".]+|<nil>`)

// typeAsValue matches where Kubernetes 1.34 gives the type of a value that breaks a CEL rule. Later
// versions, whose libraries these are, give a scalar's value, and else nothing.
var typeAsValue = regexp.MustCompile(`^Invalid value: "(object|array)"`)

// compareRefusal checks that the faults are the causes of a refusal, field for field and word for word.
// Only the punctuation of paths may differ, since the server quotes no key.
func compareRefusal(t *testing.T, where string, refusal error, faults []schema.Fault) {
	t.Helper()
	var want, got []string
	if status, ok := errors.AsType[*apierrors.StatusError](refusal); ok && apierrors.IsInvalid(refusal) {
		for _, cause := range status.Status().Details.Causes {
			want = append(want, punctuation.ReplaceAllString(cause.Field, "")+": "+typeAsValue.ReplaceAllString(cause.Message, "Invalid value"))
		}
	} else if refusal != nil {
		t.Fatalf("%s: %v", where, refusal)
	}
	for _, fault := range faults {
		got = append(got, punctuation.ReplaceAllString(fault.Path.String(), "")+": "+fault.Message)
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: -server +Admit:\n%s", where, diff)
	}
}

func TestCustomResourcesAreJudgedAsOnTheServer(t *testing.T) {
	cluster, catalog := install(t, "testdata/widgets.yaml"), widgets(t)
	witness := startWitness(t, cluster)
	for spec, wantPaths := range map[string]string{
		`{}`: "",
		`{parts: [{name: a}], note: null, color: null, replicas: null, extra: {a: {b: 1}}}`: "",
		`{child: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}`:                   "",
		`{limit: 1, replicas: 2}`:             "spec.replicas",
		`{limit: 11}`:                         "spec.limit",
		`{replicas: -1}`:                      "spec.replicas",
		`{color: blue}`:                       "- spec.color",
		`{limit: many}`:                       "- spec.limit",
		`{memory: 1GB}`:                       "spec.memory",
		`{weights: {a.b/c: -1, a: 1}}`:        `spec.weights["a.b/c"]`,
		`{parts: [{name: a}, {name: a}]}`:     "spec.parts[1]",
		`{parts: [{name: a}, {size: 1}]}`:     "- spec.parts[1].name",
		`{child: {apiVersion: v1, data: {}}}`: "- spec.child.kind",
	} {
		object := widget(t, "a", spec)
		object.Object["status"] = map[string]any{"replicas": int64(3)}
		seen, refusal := witness.create(t, cluster, object)
		admitted, faults := catalog.Admit(object, nil)
		compareRefusal(t, spec, refusal, faults)
		if got := pathsOf(faults); got != wantPaths {
			t.Errorf("%s: the faults are at %q, want %q", spec, got, wantPaths)
		}
		if refusal == nil {
			if diff := cmp.Diff(reproducible(t, seen, object), reproducible(t, admitted, object)); diff != "" {
				t.Errorf("%s: -server +Admit:\n%s", spec, diff)
			}
		}
	}
}

// pathsOf writes - for the whole object.
func pathsOf(faults []schema.Fault) string {
	var paths []string
	for _, fault := range faults {
		if paths = append(paths, fault.Path.String()); len(fault.Path) == 0 {
			paths[len(paths)-1] = "-"
		}
	}
	return strings.Join(paths, " ")
}

func TestUpdatesRunTransitionRulesAndRatchet(t *testing.T) {
	cluster := install(t, "testdata/widgets.yaml")
	old := widget(t, "older", "{class: a, limit: 8, parts: [{name: a, size: 1}]}")
	testcluster.Must(t, cluster.Client.Create(t.Context(), old))
	text, err := os.ReadFile("testdata/widgets.yaml")
	testcluster.Must(t, err)
	tighter := t.TempDir() + "/tighter.yaml"
	testcluster.Must(t, os.WriteFile(tighter, []byte(strings.NewReplacer("maximum: 10", "maximum: 5", "minimum: 1", "minimum: 2").Replace(string(text))), 0o600))
	install(t, tighter)
	testcluster.Eventually(t, func() error {
		_, refusal := cluster.DryRun(t, widget(t, "probe", "{limit: 8}"))
		return testcluster.Refusal(refusal, "less than or equal to 5")
	})
	catalog := schema.BuiltIn().WithCRDs(readCRDs(t, tighter)...)
	for spec, wantPaths := range map[string]string{
		"{class: a, limit: 8, color: red}":                   "",
		"{class: a, parts: [{name: b}, {name: a, size: 1}]}": "",
		"{class: a, parts: [{name: b, size: 1}]}":            "spec.parts[0].size",
		"{class: a, limit: 7}":                               "spec.limit",
		"{class: string}":                                    "spec.class",
	} {
		updated := widget(t, "older", spec)
		_, faults := catalog.Admit(updated, old)
		updated.SetResourceVersion(old.GetResourceVersion())
		compareRefusal(t, spec, cluster.Client.Update(t.Context(), updated, client.DryRunAll), faults)
		if got := pathsOf(faults); got != wantPaths {
			t.Errorf("%s: the faults are at %q, want %q", spec, got, wantPaths)
		}
	}
}

// https://github.com/yannh/kubeconform/issues/171
func TestAMisspeltFieldOfACustomResourceIsNamed(t *testing.T) {
	object := widget(t, "a", "{colour: red, parts: [{name: a, sizes: 1}], child: {apiVersion: v1, kind: A, metadata: {nam: a}}, a.b: 1}")
	object.Object["metadata"].(map[string]any)["lables"] = map[string]any{}
	admitted, faults := widgets(t).Admit(object, nil)
	want := []string{
		`metadata.lables: unknown field; did you mean "labels"?`,
		`spec["a.b"]: unknown field`,
		`spec.child.metadata.nam: unknown field; did you mean "name"?`,
		`spec.colour: unknown field; did you mean "color"?`,
		`spec.parts[0].sizes: unknown field; did you mean "size"?`,
	}
	if diff := cmp.Diff(want, texts(faults)); diff != "" {
		t.Error(diff)
	}
	if _, kept := admitted.Object["spec"].(map[string]any)["colour"]; kept {
		t.Error("the unknown field was not pruned")
	}
}

func TestTheCRDCorpusGetsTheServersErrors(t *testing.T) {
	suite := testcluster.Corpus(t, "crd", "gateway-api")
	cluster, catalog := install(t, suite+"/policy.yaml"), schema.BuiltIn().WithCRDs(readCRDs(t, suite+"/policy.yaml")...)
	for file, denied := range map[string]bool{"/allow.yaml": false, "/deny.yaml": true} {
		objects := read(t, suite+file)
		for _, object := range objects {
			object.SetNamespace("default")
			_, faults := catalog.Admit(object.Unstructured, nil)
			if len(faults) > 0 != denied {
				t.Errorf("%s: the faults are %v", object.Position(), faults)
			}
			// The server lists no causes for unknown fields, and prunes them unless it is asked to be strict.
			faults = slices.DeleteFunc(faults, func(f schema.Fault) bool { return f.Unknown })
			_, refusal := cluster.DryRun(t, object.Unstructured)
			compareRefusal(t, object.Position().String(), refusal, faults)
		}
		t.Logf("%s: %d objects", file, len(objects))
	}
}
