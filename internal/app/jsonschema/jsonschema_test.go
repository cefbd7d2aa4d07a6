package jsonschema

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func definitions(t *testing.T) map[string]*spec.Schema {
	t.Helper()
	text, err := Generate()
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(text, []byte(`"x-kubernetes`)) {
		t.Error("the schema has an extension of Kubernetes")
	}
	var parsed struct{ Definitions map[string]*spec.Schema }
	if err := json.Unmarshal(text, &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed.Definitions
}

func TestTheExamplesAreValid(t *testing.T) {
	schemas, checked := definitions(t), 0
	objects, _ := manifest.Read([]string{"../../../examples"}, nil)
	for _, o := range objects {
		if schema := schemas[o.GetKind()]; schema != nil {
			checked++
			if err := validate.AgainstSchema(schema, o.Object, strfmt.Default); err != nil {
				t.Errorf("%s: %v", o.Position(), err)
			}
		}
	}
	if checked == 0 {
		t.Error("no bylaw was found among the examples")
	}
}

func TestSlipsAreMarked(t *testing.T) {
	schema := definitions(t)["ClusterBylaw"]
	for spec, want := range map[string]string{
		`{action: Enforce, match: {kinds: [Pod]}, rules: [{name: a, requird: true}]}`:       "requird",
		`{action: Refuse, match: {kinds: [Pod]}, rules: [{name: a, required: true}]}`:       "spec.action",
		`{action: Enforce, match: {kinds: Pod}, rules: [{name: a, required: true}]}`:        "spec.match.kinds",
		`{match: {kinds: [Pod], conditions: ["true"]}, rules: [{name: a, required: true}]}`: "spec.action",
	} {
		objects, _ := manifest.Parse("policy.yaml", []byte("apiVersion: bylaw.dev/v1alpha1\nkind: ClusterBylaw\nspec: "+spec))
		if err := validate.AgainstSchema(schema, objects[0].Object, strfmt.Default); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a fault at %s", spec, err, want)
		}
	}
}
