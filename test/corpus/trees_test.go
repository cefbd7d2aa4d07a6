package corpus

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// The compiler takes a translator's trees, and a cluster gets their text.
func TestTreesCompileAsTheirYAMLDoes(t *testing.T) {
	for _, s := range suites(t) {
		if s.obstacles() != nil {
			continue
		}
		t.Run(s.name(), func(t *testing.T) {
			t.Parallel()
			set := frontend.Load(s.objects(t, frontend.SuitePolicy), s.objects(t, frontend.SuiteContext), frontend.Options{TranslateNative: true})
			compiled := func() string {
				output, faults := set.Compile(compile.Options{Now: frontendtest.Now, Offline: true})
				data, err := json.MarshalIndent([]any{output.Objects(), faults}, "", " ")
				testcluster.Must(t, err)
				return string(data)
			}
			direct := compiled()
			if slices.ContainsFunc(set.Bylaws, func(b compile.Bylaw) bool { return b.Trees == nil }) {
				t.Error("a bylaw has lost its trees")
			}
			for i, b := range set.Bylaws {
				data, err := yaml.Marshal(b.Spec)
				testcluster.Must(t, err)
				set.Bylaws[i].Spec, set.Bylaws[i].Trees = v1alpha1.BylawSpec{}, nil
				testcluster.Must(t, yaml.Unmarshal(data, &set.Bylaws[i].Spec))
			}
			if diff := cmp.Diff(direct, compiled()); diff != "" {
				t.Errorf("output (-trees +YAML):\n%s", diff)
			}
		})
	}
}
