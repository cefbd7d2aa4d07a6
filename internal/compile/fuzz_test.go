package compile_test

import (
	"testing"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// FuzzRule holds that a rule is refused for a fault of its own, or else compiles for the API server.
func FuzzRule(f *testing.F) {
	f.Add(`containers[*].env[*].value`, `self != oldSelf`, `${self} "a" $${b}`)
	f.Add(`metadata.labels["a.b/c"]`, `self.size() > -(-1)`, "a\nb ${[1].map(x, {'a': x})}")
	f.Add(`spec.volumes[0]`, `has(self.a) ? object.?metadata.hasValue() : dyn(true)`, "\xff${object}")
	f.Add(``, `.object.spec == oldObject`, `${.variables}`)
	cache := &compile.Cache{}
	f.Fuzz(func(t *testing.T, field, require, message string) {
		b := bylaw(t, "p", "{match: {kinds: [Pod, example.com/Widget]}}")
		b.Spec.Rules = []v1alpha1.Rule{{Name: "r", Field: field, Require: require, Message: message}}
		_, diagnostics := compile.Compile([]compile.Bylaw{b}, compile.Options{Catalog: schema.BuiltIn(), Cache: cache})
		for _, d := range diagnostics {
			if d.ID == "rejected-output" {
				t.Error(d)
			}
		}
	})
}
