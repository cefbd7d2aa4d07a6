package schema_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

func crdWithSpec(t *testing.T, spec string) *unstructured.Unstructured {
	return parse(t, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: grids.example.com},
  spec: {group: example.com, scope: Cluster, names: {kind: Grid, plural: grids},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}]}}`, spec))
}

const grid = `{type: object, properties: {rows: {type: array, ROWS items: {type: object, properties: {cells: {type: array, CELLS items: {
  type: object, properties: {text: {type: string TEXT}, note: {type: string}, size: {type: string}},
  x-kubernetes-validations: [{rule: "has(self.size) && self.text.matches('^[a-z]+$')"}]}}}}}}}`

func gridWith(rows, cells, text string) string {
	return strings.NewReplacer("ROWS", rows, "CELLS", cells, "TEXT", text).Replace(grid)
}

func TestCRDsAreJudgedAsOnTheServer(t *testing.T) {
	cluster := server(t)
	for spec, faulty := range map[string]bool{
		gridWith("maxItems: 9,", "maxItems: 9,", ", maxLength: 9"): false,
		gridWith("", "", ""):                                                                        true,
		`{properties: {a: {type: string}}}`:                                                         true,
		`{type: string, default: 1}`:                                                                true,
		`{type: string, pattern: "("}`:                                                              true,
		`{type: array, items: {type: object}, x-kubernetes-list-type: map}`:                         true,
		`{type: object, x-kubernetes-validations: [{rule: self.absent}]}`:                           true,
		`{type: array, items: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}`: true,
	} {
		crd := crdWithSpec(t, spec)
		_, faults := schema.BuiltIn().Admit(crd, nil)
		_, refusal := cluster.DryRun(t, crd)
		var want, got []string
		if status, ok := errors.AsType[*apierrors.StatusError](refusal); ok {
			for _, cause := range status.Status().Details.Causes {
				want = append(want, cause.Message)
			}
		}
		for _, fault := range faults {
			if fault.OverBudget() {
				fault.Message, _, _ = strings.Cut(fault.Message, "; add ")
			}
			if got = append(got, fault.Message); !strings.HasPrefix(fault.String(), "spec.versions[0].schema.openAPIV3Schema") {
				t.Errorf("%s: the path of %q is not in the file", spec, fault)
			}
		}
		slices.Sort(want)
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" || len(got) > 0 != faulty {
			t.Errorf("%s: %d faults; -server +Admit:\n%s", spec, len(got), diff)
		}
	}
}

// https://github.com/kubernetes-sigs/controller-tools/issues/1473
func TestARuleUnderUnboundedListsNamesTheBoundsToAdd(t *testing.T) {
	for spec, want := range map[string]string{
		gridWith("", "", ""):                            "maxItems to spec.rows, maxItems to spec.rows[*].cells, maxLength to spec.rows[*].cells[*].text",
		gridWith("maxItems: 9,", "", ", maxLength: 99"): "maxItems to spec.rows[*].cells",
		gridWith("maxItems: 9,", "maxItems: 9,", ""):    "maxLength to spec.rows[*].cells[*].text",
	} {
		_, faults := schema.BuiltIn().Admit(crdWithSpec(t, spec), nil)
		if !slices.ContainsFunc(faults, func(f schema.Fault) bool { return strings.HasSuffix(f.Message, "; add "+want) }) {
			t.Errorf("want advice to add %s, got %v", want, faults)
		}
	}
}

func TestAnUpdateOfACRDCannotChangeItsScope(t *testing.T) {
	old, updated := crdWithSpec(t, "{type: object}"), crdWithSpec(t, "{type: string}")
	old.Object["status"] = map[string]any{"storedVersions": []any{"v1"}, "conditions": []any{map[string]any{"type": "Established", "status": "True"}}}
	if _, faults := schema.BuiltIn().Admit(updated, old); faults != nil {
		t.Errorf("a new schema has the faults %v", faults)
	}
	updated.Object["spec"].(map[string]any)["scope"] = "Namespaced"
	if _, faults := schema.BuiltIn().Admit(updated, old); pathsOf(faults) != "spec.scope" {
		t.Errorf("a new scope has the faults %v", faults)
	}
}
