package check

import (
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// PassOverCases takes the cases of the policies' suites out of the manifests, so that a whole repository
// can be checked. Other files called deny.yaml stay: a name alone must not get an object past a check.
func PassOverCases(manifests, policies *manifest.Input) {
	cases := sets.New[string]()
	for _, name := range policies.Names() {
		if folder, err := filepath.Abs(filepath.Dir(name)); err == nil && filepath.Base(name) == frontend.SuitePolicy {
			cases.Insert(filepath.Join(folder, frontend.SuiteAllow), filepath.Join(folder, frontend.SuiteDeny))
		}
	}
	if len(cases) == 0 {
		return
	}
	manifests.PassOver(func(name string) bool {
		path, err := filepath.Abs(name)
		return err == nil && cases.Has(path)
	})
}
