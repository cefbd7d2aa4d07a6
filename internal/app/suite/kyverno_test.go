package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// runFiles runs the one suite that some files make.
func runFiles(t *testing.T, files map[string]string) Result {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		testcluster.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testcluster.Must(t, os.WriteFile(path, []byte("---\n"+content), 0o600))
	}
	suites, faults := Find([]string{folder})
	if len(suites) != 1 || len(faults) > 0 {
		t.Fatalf("found %d suites: %v", len(suites), faults)
	}
	return suites[0].Run(Options{})
}

const twoSecrets = "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: shop}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: b, namespace: kube-system}}"

func TestKyvernoTestsRunAsInItsCommandLine(t *testing.T) {
	denies := func(context, key string) string {
		return `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r, match: {resources: {kinds: [Secret]}},
  context: [` + context + `], validate: {deny: {conditions: [{key: "{{ ` + key + ` }}", operator: Equals, value: bad}]}}}]}}`
	}
	perResource := func(key string) string {
		return "policies: [{name: p, resources: [{name: a, values: {" + key + ": good}}, {name: b, values: {" + key + ": bad}}]}]"
	}
	const converted = `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p-create, annotations: {bylaw.dev/report-as: p}}, spec: {action: Audit,
  match: {kinds: [Secret]}, params: {configMap: {namespace: default, name: c, delivery: Reference}}, rules: [{name: r, require: "params.mode != 'bad'"}]}}`
	for name, c := range map[string]struct{ policy, values string }{
		"a ConfigMap differs by resource":       {denies("{name: c, configMap: {name: c}}", "c.data.mode"), perResource("c.data.mode")},
		"a request has any key":                 {denies("", "request.mode"), perResource("request.mode")},
		"any name has a value":                  {denies("", "stage"), perResource("stage")},
		"request.namespace is not the object's": {denies("", "request.object.metadata.namespace == 'kube-system' && 'bad' || 'good'"), "globalValues: {request.namespace: other}"},
		"a request has no user":                 {denies("", "!(request.userInfo.groups) && request.object.metadata.name == 'b' && 'bad' || 'good'"), ""},
		"the policy has been converted":         {converted, perResource("settings.data.mode")},
	} {
		for results, want := range map[[2]string]Status{{"pass", "fail"}: Passed, {"fail", "pass"}: Failed} {
			got := runFiles(t, map[string]string{
				"policy.yaml": c.policy, ".checks/objects.yaml": twoSecrets,
				".checks/kyverno-test.yaml": fmt.Sprintf(`{policies: [../policy.yaml], Resources: [objects.yaml], values: {%s},
  results: [{policy: p, rule: r, resources: [a], result: %s}, {policy: p, rule: r, resources: [b], RESULT: %s}]}`, c.values, results[0], results[1]),
			})
			if len(got.Cases) != 2 || got.Cases[0].Status != want || got.Cases[1].Status != want {
				t.Errorf("%s: expecting %v gives %+v, want %s", name, results, got, want)
			}
		}
	}
}

func TestAnErrorIsNoRefusalUnlessItIsExpected(t *testing.T) {
	const policy = `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p},
  spec: {action: Enforce, match: {kinds: [Secret]}, rules: [{name: r, require: "object.metadata.labels.team != ''"}]}}`
	for findings, want := range map[string]Status{"": Failed, "findings: [{rule: r}]": Failed, "findings: [{rule: r, result: error}]": Passed} {
		got := runFiles(t, map[string]string{
			"policy.yaml": policy,
			"deny.yaml":   "{apiVersion: test.bylaw.dev/v1alpha1, kind: Case, object: {apiVersion: v1, kind: Secret, metadata: {name: a}}, expect: {" + findings + "}}",
		})
		if got.Status != want {
			t.Errorf("expecting {%s} gives %+v, want %s", findings, got, want)
		}
	}
}

func TestWhatAKyvernoTestSaysOfTheCluster(t *testing.T) {
	validating := func(expression string) string {
		return `{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: p}, spec: {validations: [{expression: "` + expression + `"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]}}}`
	}
	for name, c := range map[string]struct{ policy, test string }{
		"a mocked entry is its projections": {
			validating("object.metadata.name in globalContext.Get('g', '').names"),
			"globalContextEntries: [{name: g, data: {allowed: [a]}, projections: [{name: names, path: allowed}]}]",
		},
		"a parameter may lack its quotes": {
			`{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r, match: {resources: {kinds: [Secret]}}, validate: {cel: {
  paramKind: {apiVersion: v1, kind: ConfigMap}, paramRef: {name: c, namespace: shop}, expressions: [{expression: "params.data[object.metadata.name] == '1'"}]}}}]}}`,
			"paramResources: [params.yaml]",
		},
	} {
		got := runFiles(t, map[string]string{
			"p.yaml": c.policy, "objects.yaml": twoSecrets, "params.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: shop}, data: {a: 1, b: 2}}",
			"kyverno-test.yaml": "{policies: [p.yaml], resources: [objects.yaml], " + c.test +
				", results: [{policy: p, resources: [a], result: pass}, {policy: p, resources: [b], result: fail}]}",
		})
		if got.Status != Passed {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
