package suite

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// FuzzForeignSuite finds suite files of other engines that crash their reader, or pass with no case.
func FuzzForeignSuite(f *testing.F) {
	const (
		policy = `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap]}},
			context: [{name: c, configMap: {name: c}}], validate: {pattern: {data: {k: "{{c.data.k}}"}}}}]}}`
		template = `{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: t}, spec: {crd: {spec: {names: {kind: T}}},
			targets: [{code: [{engine: K8sNativeValidation, source: {validations: [{expression: "false", message: m}]}}]}]}}`
	)
	f.Add(`{policies: [p], resources: [o], results: [{policy: p, rule: autogen-r, kind: v1/ConfigMap, resources: [default/o], result: fail}],
		values: {globalValues: {request.operation: UPDATE, request.oldObject.data."a.b": x, c.data.k: [1]}, namespaceSelector: [{name: a, labels: {b: c}}]}}`, false)
	f.Add(`{apiVersion: test.gatekeeper.sh/v1alpha1, kind: Suite, tests: [{name: a, template: t, constraint: c,
		cases: [{name: b, object: o, inventory: [o], assertions: [{violations: 1, message: "^m"}, {violations: yes}]}]}]}`, true)
	f.Fuzz(func(t *testing.T, text string, forGator bool) {
		if strings.Contains(text, "..") || strings.Contains(text, `\`) || absolutePath.MatchString(text) {
			t.Skip("the suite may name a file outside its folder")
		}
		folder, main := t.TempDir(), map[bool]string{false: "kyverno-test.yaml", true: "suite.yaml"}[forGator]
		for name, content := range map[string]string{
			main: text, "p": policy, "t": template,
			"c": "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: T, metadata: {name: c}}",
			"o": "{apiVersion: v1, kind: ConfigMap, metadata: {name: o}}",
		} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		suites, _ := Find([]string{folder})
		for _, s := range suites {
			if result := s.Run(Options{}); result.Status == Passed && len(result.Cases) == 0 && len(s.Policies) == 0 {
				t.Errorf("%s passed with nothing to test", s.Name)
			}
		}
	})
}

var absolutePath = regexp.MustCompile(`(^|\W)/`)
