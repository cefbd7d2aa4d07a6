package crd_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/crd"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var update = flag.Bool("update", false, "write the golden files")

func TestMain(m *testing.M) { testcluster.Main(m) }

func file(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testcluster.Must(t, err)
	return string(data)
}

func parse(t testing.TB, text string) []*manifest.Object {
	t.Helper()
	objects, diagnostics := manifest.Parse("input.yaml", []byte(text))
	if diagnostics != nil {
		t.Fatal(diagnostics)
	}
	return objects
}

func crdsIn(t testing.TB, text string) []*manifest.Object {
	return slices.DeleteFunc(parse(t, text), func(o *manifest.Object) bool { return o.GroupVersionKind() != frontend.CRDKind })
}

func load(t testing.TB, rules string) ([]compile.Bylaw, compile.Options) {
	t.Helper()
	set := frontend.Load(parse(t, rules), nil, frontend.Options{})
	options, faults := set.Complete(compile.Options{NameBySources: true})
	if diagnostics := slices.Concat(set.Diagnostics, faults); diagnostics != nil {
		t.Fatal(diagnostics)
	}
	return set.Bylaws, options
}

// run places rules, and returns the result with its YAML.
func run(t testing.TB, crds, rules string, strategy crd.Strategy) (crd.Result, string) {
	t.Helper()
	bylaws, options := load(t, rules)
	result, diagnostics := crd.Place(crdsIn(t, crds), bylaws, strategy, options)
	if diagnostics.Has(diag.Error) {
		t.Fatal(diagnostics)
	}
	return result, written(t, result)
}

func written(t testing.TB, result crd.Result) string {
	var objects []any
	for _, definition := range result.CRDs {
		objects = append(objects, definition)
	}
	for _, policy := range result.Admission.Policies {
		objects = append(objects, policy.VAP)
		for _, binding := range policy.Bindings {
			objects = append(objects, binding)
		}
	}
	var text bytes.Buffer
	testcluster.Must(t, manifest.Write(&text, objects...))
	return text.String()
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		testcluster.Must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	if diff := cmp.Diff(file(t, path), got); diff != "" {
		t.Errorf("%s differs; if that is right, run the test with -update (-want +got):\n%s", path, diff)
	}
}

func TestEachSortOfRuleGoesWhereItsStrategySays(t *testing.T) {
	definition, rules := file(t, "testdata/crd.yaml"), file(t, "testdata/rules.yaml")
	for _, strategy := range crd.Strategies {
		t.Run(string(strategy), func(t *testing.T) {
			result, output := run(t, definition, rules, strategy)
			var text bytes.Buffer
			report.Placements(&text, result.Placements)
			if strategy == crd.Schema {
				text.WriteString("\n")
				testcluster.Must(t, manifest.Write(&text, result.CRDs...))
			}
			golden(t, "testdata/"+string(strategy)+".golden", text.String())
			if _, again := run(t, output, rules, strategy); again != output {
				t.Errorf("a second run changed the output:\n%s", cmp.Diff(output, again))
			}
		})
	}
}

const head = "{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: app}, spec: {"

func summary(placements []crd.Placement) string {
	var lines []string
	for _, p := range placements {
		if p.InSchema() {
			lines = append(lines, fmt.Sprintf("%s in %s at %s", p.Form, strings.Join(p.Versions, ","), p.At))
		} else {
			lines = append(lines, p.Why)
		}
	}
	return strings.Join(lines, " + ")
}

func TestWhatASchemaCannotHoldStaysInAdmission(t *testing.T) {
	const enforce, app, rule = "action: Enforce, ", "match: {kinds: [example.com/App]", "}, rules: [{name: r, field: spec.limit, maximum: 3}]"
	for spec, want := range map[string]string{
		enforce + app + rule: "maximum in v1 at spec.limit",
		enforce + "match: {resources: [example.com/v1/apps]" + rule:                           "maximum in v1 at spec.limit",
		enforce + app + ", conditions: [has(object.spec.class)]" + rule:                       "CEL in v1 at spec",
		"action: Warn, " + app + rule:                                                         "its action is Warn",
		enforce + "actionOverrides: [{action: Warn, match: {names: [a]}}], " + app + rule:     "its action has overrides",
		enforce + app + ", namespaces: [a]" + rule:                                            "its match selects by",
		enforce + app + ", objectSelector: {matchLabels: {a: b}}" + rule:                      "its match selects by",
		enforce + "exclude: [{namespaces: [a]}], " + app + rule:                               "its bylaw excludes",
		enforce + "exceptions: [{name: e, match: {names: [a]}}], " + app + rule:               "it has the exception e",
		enforce + app + ", operations: [CREATE]" + rule:                                       "a schema judges both creates and updates",
		enforce + app + ", operations: [CREATE, UPDATE, DELETE]" + rule:                       "maximum in v1 at spec.limit + it also judges deletions",
		enforce + "match: {kinds: [example.com/App, example.com/Other]" + rule:                "maximum in v1 at spec.limit + it also judges example.com/",
		enforce + "match: {kinds: [example.com/Other]" + rule:                                 "its match names none of the CRDs",
		enforce + "onError: Allow, " + app + "}, rules: [{name: r, require: has(self.spec)}]": "a schema's CEL refuses what it cannot evaluate",
		enforce + "params: {configMap: {namespace: a, name: b, delivery: Reference}}, " + app +
			"}, rules: [{name: r, field: spec.tier, require: self == params.tier}]": "its parameters come by reference",
		enforce + app + "}, rules: [{name: r, field: spec.tier, minLength: 4}]":                   "a default in the schema breaks it",
		enforce + app + "}, lint: Warn, rules: [{name: r, field: spec.tier, require: self != 1}]": "it does not compile with the schema's types: found no matching overload",
		enforce + app + "}, rules: [{name: r, require: has(object.metadata.labels)}]":             "a schema's CEL cannot read metadata.labels",
		enforce + app + "}, rules: [{name: r, require: oldObject == null}]":                       "it reads oldObject",
		enforce + app + "}, rules: [{name: r, field: spec.class, enum: [z]}]":                     "CEL in v1 at spec.class",
	} {
		result, _ := run(t, file(t, "testdata/crd.yaml"), head+spec+"}}", crd.Schema)
		if got := summary(result.Placements); !strings.HasPrefix(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", spec, got, want)
		}
		if inAdmission := !result.Placements[len(result.Placements)-1].InSchema(); inAdmission != (len(result.Admission.Policies) > 0) {
			t.Errorf("%s: there are %d admission policies", spec, len(result.Admission.Policies))
		}
	}
}

func crdOf(specs ...string) string {
	var versions []string
	for i, spec := range specs {
		versions = append(versions, fmt.Sprintf(
			"{name: v%d, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}", i+1, i == 0, spec))
	}
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: apps.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: App, plural: apps}, versions: [` + strings.Join(versions, ", ") + "]}}"
}

func bylawOn(kind, rules string) string {
	return head + "action: Enforce, match: {kinds: [" + kind + "]}, rules: [" + rules + "]}}"
}

func TestEveryVersionGetsWhatItCanHold(t *testing.T) {
	definition := crdOf("{type: object, properties: {a: {type: integer}}}", "{type: object, properties: {a: {type: integer}, b: {type: integer}}}")
	for rules, want := range map[string]string{
		bylawOn("example.com/App", "{name: r, field: spec.a, minimum: 1}"):                        "minimum in v1,v2 at spec.a",
		bylawOn("example.com/App", "{name: r, field: spec.b, minimum: 1}"):                        "minimum in v2 at spec.b",
		bylawOn("example.com/App", "{name: r, field: spec, require: has(self.a) == has(self.b)}"): "CEL in v2 at spec + in App v1, the schema does not declare spec.b",
		bylawOn("example.com/v2/App", "{name: r, field: spec.a, minimum: 1}"):                     "minimum in v2 at spec.a + it also judges requests through v1, once they are converted",
	} {
		if result, _ := run(t, definition, rules, crd.Schema); summary(result.Placements) != want {
			t.Errorf("got %s, want %s", summary(result.Placements), want)
		}
	}
}

// https://github.com/kubernetes-sigs/controller-tools/issues/1473
func TestNoBoundIsInventedButAGivenOneIsUsed(t *testing.T) {
	definition := crdOf("{type: object, properties: {rows: {type: array, items: {type: array, items: {type: string}}}}}")
	const costly = `{name: r, field: "spec.rows[*][*]", require: "self.lowerAscii() == self"}`
	result, output := run(t, definition, bylawOn("example.com/App", costly), crd.Schema)
	want := "it is over the schema's cost budget; to move it, add maxItems to spec.rows, maxItems to spec.rows[*], maxLength to spec.rows[*][*]"
	if got := summary(result.Placements); got != want || !cmp.Equal(crdsIn(t, output)[0].Object, parse(t, definition)[0].Object) {
		t.Errorf("got %s, and\n%s", got, output)
	}
	result, _ = run(t, definition, bylawOn("example.com/App", costly+`, {name: a, field: spec.rows, maxItems: 9},
  {name: b, field: "spec.rows[*]", maxItems: 9}, {name: c, field: "spec.rows[*][*]", maxLength: 9}`), crd.Schema)
	if len(result.Admission.Policies) > 0 {
		t.Errorf("with bounds, got %s", summary(result.Placements))
	}
}
