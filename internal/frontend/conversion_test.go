package frontend

import (
	"strings"
	"testing"
	"time"

	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

func TestARuleThatReadsAWholeKindIsNotCalledExact(t *testing.T) {
	for path, want := range map[string]convert.Status{
		"/api/v1/services": convert.Differs,
		"/api/v1/namespaces/{{request.namespace}}/services": convert.Exact,
	} {
		policy := parse(t, "policy.yaml", `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r,
			match: {any: [{resources: {kinds: [Service], operations: [CREATE]}}]},
			context: [{name: count, apiCall: {urlPath: "`+path+`", jmesPath: "items | length(@)"}}],
			validate: {deny: {conditions: {any: [{key: "{{count}}", operator: GreaterThan, value: 5}]}}}}]}}`)
		got := Convert(policy, nil, Options{}, time.Now()).Rules[0]
		if noted := strings.Contains(strings.Join(got.Notes, " "), "reads all services"); got.Status != want || noted != (want == convert.Differs) {
			t.Errorf("%s gives %s %q, want %s", path, got.Status, got.Notes, want)
		}
	}
}
