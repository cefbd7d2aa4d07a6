package tree

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

func TestRelaxedNames(t *testing.T) {
	for spec, want := range map[string]string{
		`match: {namespaces: [a], subtrees: [b]}`:                                                                                "",
		`exclude: [{namespaces: [b, "a-*", kube-system]}, {subtrees: [a]}]`:                                                      "a b",
		`exclude: [{namespaces: [b, "a-*"], globsMatchSubnamespaces: true}]`:                                                     "b a-*",
		`actionOverrides: [{action: Enforce, match: {namespaces: [a]}}]`:                                                         "",
		`exceptions: [{match: {anyOf: [{namespaces: [a]}]}}]`:                                                                    "a",
		`actionOverrides: [{match: {namespaceSelector: {matchLabels: {env: dev}}}}]`:                                             "",
		`exclude: [{namespaceSelector: {matchExpressions: [{key: a.tree.hnc.x-k8s.io/depth, operator: Exists}]}}]`:               "a",
		`exclude: [{namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [a]}]}}]`: "",
		`match: {namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [a]}]}}`:     "a",
	} {
		var parsed v1alpha1.BylawSpec
		if err := yaml.UnmarshalStrict([]byte(spec), &parsed); err != nil {
			t.Fatal(err)
		}
		if have := strings.Join(slices.Concat(relaxedNames(parsed)), " "); have != want {
			t.Errorf("%s: have %q, want %q", spec, have, want)
		}
	}
}
