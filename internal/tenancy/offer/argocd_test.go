package offer

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// Argo CD deletes what each expression selects, with this library, from the manifest and from the live object.
func TestTheManualsSnippetHidesAClosureFromArgoCD(t *testing.T) {
	page, err := os.ReadFile("../../../docs/critical-policies.md")
	testcluster.Must(t, err)
	_, snippet, _ := strings.Cut(string(page), "```yaml\nspec:\n")
	snippet, _, _ = strings.Cut(snippet, "```")
	var application struct {
		IgnoreDifferences []struct {
			Kind              string
			JQPathExpressions []string
		}
	}
	testcluster.Must(t, yaml.Unmarshal([]byte(snippet), &application))

	var kinds []string
	for _, ignored := range application.IgnoreDifferences {
		kinds = append(kinds, ignored.Kind)
		compared := func(route *unstructured.Unstructured) (spec any) {
			text, err := json.Marshal(map[string]any{"spec": route.Object["spec"]})
			testcluster.Must(t, err)
			testcluster.Must(t, json.Unmarshal(text, &spec))
			for _, expression := range ignored.JQPathExpressions {
				query, err := gojq.Parse("del(" + expression + ")")
				testcluster.Must(t, err)
				spec, _ = query.Run(spec).Next()
				err, _ = spec.(error)
				testcluster.Must(t, err)
			}
			return spec
		}
		text := "{apiVersion: gateway.networking.k8s.io/v1, kind: " + ignored.Kind +
			", spec: {rules: [{backendRefs: [" + service + "]}, {filters: []}, {filters: [" + mirror + "]}]}}"
		closed := compared(WithClosure(object(t, text), attachesSSO))
		same(t, compared(object(t, text)), closed)
		same(t, compared(object(t, strings.ReplaceAll(text, service, "{name: web}"))), closed)
		if shown, _ := json.Marshal(closed); strings.Count(string(shown), `"name":"web"`) != 2 {
			t.Errorf("it hides edits of the backends too: %s", shown)
		}
	}
	same(t, []string{"HTTPRoute", "GRPCRoute"}, kinds)
}
