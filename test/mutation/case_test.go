package mutation

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// testCase is an entry of a file in testdata. It gives its policy in one of four ways.
type testCase struct {
	Name string `json:"name"`
	// Rules are those of a ClusterBylaw on Pods, and Kyverno is the rest of a rule on Pods.
	Rules   json.RawMessage `json:"rules"`
	Kyverno map[string]any  `json:"kyverno"`
	// Gatekeeper is the kind and spec of a mutator on Pods.
	Gatekeeper map[string]map[string]any `json:"gatekeeper"`
	Policy     string                    `json:"policy"`

	// Object is a whole one, and Pod the spec of a Pod. The default is a Pod with the containers a and b.
	Object json.RawMessage `json:"object"`
	Pod    json.RawMessage `json:"pod"`

	// Patch has a line for each operation. Fault is a part of a diagnostic, and Finding one of a finding.
	Patch   []string `json:"patch"`
	Fault   string   `json:"fault"`
	Finding string   `json:"finding"`
}

func readCases(t *testing.T) (all []testCase) {
	paths, err := filepath.Glob("testdata/*.yaml")
	testcluster.Must(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testcluster.Must(t, err)
		var cases []testCase
		testcluster.Must(t, yaml.UnmarshalStrict(data, &cases))
		all = append(all, cases...)
	}
	return all
}

func asJSON(t *testing.T, value any) string {
	data, err := json.Marshal(value)
	testcluster.Must(t, err)
	return string(data)
}

func onPods(name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: %s}, spec: {match: {kinds: [Pod]}, %s}}\n", name, rest)
}

func (c testCase) set(t *testing.T) *frontend.Set {
	text := c.Policy
	if c.Rules != nil {
		text = onPods("test", "action: Enforce, rules: "+string(c.Rules))
	}
	if c.Kyverno != nil {
		c.Kyverno["name"], c.Kyverno["match"] = "test", map[string]any{"resources": map[string]any{"kinds": []string{"Pod"}}}
		text = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: test}, spec: {rules: [" + asJSON(t, c.Kyverno) + "]}}"
	}
	for kind, spec := range c.Gatekeeper {
		if kind != "AssignMetadata" {
			spec["applyTo"] = []map[string][]string{{"groups": {""}, "versions": {"v1"}, "kinds": {"Pod"}}}
		}
		text += fmt.Sprintf("---\n{apiVersion: mutations.gatekeeper.sh/v1, kind: %s, metadata: {name: test}, spec: %s}\n", kind, asJSON(t, spec))
	}
	return load(frontendtest.Objects(t, text), nil)
}

func (c testCase) object(t *testing.T) *unstructured.Unstructured {
	if c.Object != nil {
		return frontendtest.Object(t, string(c.Object))
	}
	spec := `{containers: [{name: a, image: "a:1"}, {name: b, image: "b:1"}]}`
	if c.Pod != nil {
		spec = string(c.Pod)
	}
	return frontendtest.Object(t, "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: "+spec+"}")
}

func TestCasesOffline(t *testing.T) {
	for _, c := range readCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			checker, diagnostics := check.New(c.set(t), time.Now())
			stopped := diagnostics.Has(diag.Error) || diagnostics.Has(diag.Unsupported)
			if !strings.Contains(fmt.Sprint(diagnostics), c.Fault) || c.Fault == "" && stopped {
				t.Fatalf("want the fault %q, got %v", c.Fault, diagnostics)
			}
			judged := checker.Judge(check.Request{Object: c.object(t)})
			var patch, findings []string
			for _, o := range judged.Patch {
				patch = append(patch, strings.TrimSuffix(fmt.Sprintf("%s %s %s", o.Op, o.Path, asJSON(t, o.Value)), " null"))
			}
			for _, f := range judged.Findings {
				findings = append(findings, f.String())
			}
			if diff := cmp.Diff(c.Patch, patch); diff != "" {
				t.Errorf("the patch (-want +got):\n%s", diff)
			}
			if all := strings.Join(findings, "\n"); !strings.Contains(all, c.Finding) || c.Finding == "" && all != "" {
				t.Errorf("want the finding %q, got %q", c.Finding, findings)
			}
			if len(patch) > 0 && len(judged.Changes) == 0 {
				t.Error("no rule is named for the changes")
			}
		})
	}
}

func TestCasesOnAServer(t *testing.T) {
	c := server(t)
	c.Apply(t, looseCRD("example.com", "v1", "Widget", "widgets"))
	cases, labels := readCases(t), map[string]string{}
	for _, each := range cases {
		if each.Fault == "" && each.Finding == "" {
			labels[each.Name] = install(t, c, each.set(t))
		}
	}
	c.WaitForMutations(t)
	for _, each := range cases {
		if label, installed := labels[each.Name]; installed {
			t.Run(each.Name, func(t *testing.T) {
				object := labelled(t, each.object(t), label)
				if !agree(t, c, object, checkerOf(t, each.set(t)).Judge(check.Request{Object: object}).Mutated, label) {
					t.Error("the result is not valid")
				}
			})
		}
	}
}
