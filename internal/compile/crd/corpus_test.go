package crd_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/compile/crd"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func server(t *testing.T) *testcluster.Cluster {
	return testcluster.Shared(t, testcluster.Options{NoControllerManager: true})
}

func TestRealCRDs(t *testing.T) {
	capi := func(plural string) string {
		return file(t, testcluster.Corpus(t, "workloads", "cluster-api", "crds", "cluster.x-k8s.io_"+plural+".yaml")) + "\n---\n"
	}
	for name, test := range map[string]struct {
		crds, rules string
		// findings counts those of each ID under the strategy schema. Each was read, and is true.
		findings map[string]int
	}{
		"Gateway API": {
			file(t, testcluster.Corpus(t, "crd", "gateway-api", "policy.yaml")),
			bylawOn("gateway.networking.k8s.io/HTTPRoute", `
  {name: hosts, field: spec.hostnames, required: true, maxItems: 4},
  {name: domain, field: "spec.hostnames[*]", require: "self.endsWith('.example.com')"},
  {name: weights, field: "spec.rules[*].backendRefs[*]", require: "self.weight > 0 || has(self.port)"},
  {name: parents, field: spec.parentRefs, immutable: true}`),
			// Both versions of HTTPRoute repeat the enum of a path's type in CEL.
			map[string]int{crd.PreferKeyword: 2},
		},
		"Cluster API": {
			capi("clusters") + capi("machines") + capi("machinedeployments"), file(t, "../../../examples/cluster-api/rules.yaml"),
			// Both versions of two kinds take rollingUpdate beside the type OnDelete.
			map[string]int{crd.UnguardedUnion: 4},
		},
		"Argo Rollouts": {
			file(t, testcluster.Corpus(t, "workloads", "argo-rollouts", "crds", "rollout-crd.yaml")),
			bylawOn("argoproj.io/Rollout", `
  {name: weight, field: "spec.strategy.canary.steps[*].setWeight", minimum: 0, maximum: 100},
  {name: one, field: spec.strategy, require: has(self.canary) != has(self.blueGreen)},
  {name: tag, field: "spec.template.spec.containers[*].image", require: "self.contains(':')"}`),
			map[string]int{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			found := map[string]int{}
			for _, finding := range lint(t, crd.Schema, test.crds, test.crds, "") {
				found[finding.ID]++
			}
			if diff := cmp.Diff(test.findings, found); diff != "" {
				t.Errorf("lint: %s", diff)
			}
			for _, strategy := range crd.Strategies {
				result, output := run(t, test.crds, test.rules, strategy)
				if strategy != crd.Admission && !slices.ContainsFunc(result.Placements, crd.Placement.InSchema) {
					t.Errorf("%s placed nothing", strategy)
				}
				for _, object := range parse(t, output) {
					testcluster.Must(t, server(t).Client.Create(t.Context(), object.Unstructured, client.DryRunAll, client.FieldValidation("Strict")))
				}
			}
			checkUntouched(t, test.crds)
		})
	}
}

// checkUntouched holds that placing no rules changes no CRD.
func checkUntouched(t *testing.T, crds string) {
	untouched, _ := run(t, crds, "", crd.Schema)
	for i, definition := range crdsIn(t, crds) {
		if !cmp.Equal(definition.Object, crdsIn(t, written(t, crd.Result{CRDs: untouched.CRDs[i : i+1]}))[0].Object) {
			t.Errorf("with no rules, %s changed", definition.GetName())
		}
	}
}
