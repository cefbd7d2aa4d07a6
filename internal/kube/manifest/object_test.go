package manifest_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestLocateFindsAFieldOrItsNearestAncestor(t *testing.T) {
	objects, _ := manifest.Parse("a.yaml", []byte(`{apiVersion: v1, kind: First}
---
# A comment.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    labels:
      a.b/c: d
  spec:
    containers:
    - &first
      name: a
      image: app
    - <<: *first
      name: b
    - *first
`))
	for text, want := range map[string]int{
		"":                            7,
		"status.phase":                7,
		`metadata.labels["a.b/c"]`:    11,
		"metadata.labels.absent":      10,
		"spec.containers[1]":          17,
		"spec.containers[1].name":     18,
		"spec.containers[1].image":    16,
		"spec.containers[2].name":     15,
		"spec.containers[3].name":     13,
		"spec.containers[*].name":     13,
		"spec.containers[0].name.sub": 15,
	} {
		path, err := fieldpath.Parse(text)
		testcluster.Must(t, err)
		if got := objects[1].Locate(path); got.Line != want || got.File != "a.yaml" {
			t.Errorf("%q is at %s, want line %d", text, got, want)
		}
	}
}

// https://github.com/yannh/kubeconform/issues/171
func TestDecodeNamesEveryMisspeltKeyOfAPolicy(t *testing.T) {
	objects, _ := manifest.Parse("policy.yaml", []byte(`apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
spec:
  Action: Enforce
  match:
    kinds: Pod
    conditions: [{expresion: "true"}]
  rules:
  - name: a
  - name: b
    requires: "true"
`))
	var bylaw v1alpha1.ClusterBylaw
	want := []string{
		`error unknown-field policy.yaml:4: spec.Action: unknown field; did you mean "action"?`,
		`error wrong-type policy.yaml:7: spec.match.conditions[0]: unknown field "expresion"`,
		`error wrong-type policy.yaml:6: spec.match.kinds: must be a list, not a string`,
		`error unknown-field policy.yaml:11: spec.rules[1].requires: unknown field; did you mean "require"?`,
	}
	if diff := cmp.Diff(want, summary(objects[0].Decode(&bylaw))); diff != "" {
		t.Error(diff)
	}
}

func TestDecodeFillsTheValueInSpiteOfAnUnknownField(t *testing.T) {
	objects, _ := manifest.Parse("policy.yaml", []byte("{apiVersion: a/v1, kind: A, other: 1, spec: {rules: [{name: a, maxItems: 3}]}}"))
	var bylaw v1alpha1.ClusterBylaw
	if diagnostics := objects[0].Decode(&bylaw); len(diagnostics) != 1 || *bylaw.Spec.Rules[0].MaxItems != 3 {
		t.Errorf("got %v and %+v", diagnostics, bylaw.Spec)
	}
}
