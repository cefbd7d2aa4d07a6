package policy_test

import (
	"testing"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func TestTargets(t *testing.T) {
	kind := func(text string) v1alpha1.Selector { return v1alpha1.Selector{Kinds: []string{text}} }
	resource := func(text string) v1alpha1.Selector { return v1alpha1.Selector{Resources: []string{text}} }
	for _, c := range []struct {
		selector v1alpha1.Selector
		want     string
	}{
		{kind("Pod"), "core/*/pods"},
		{kind("v1/Pod"), "core/*/pods"},
		{kind("core/v1/Endpoints"), "core/*/endpoints"},
		{kind("autoscaling/v2/HorizontalPodAutoscaler"), "autoscaling/v2/horizontalpodautoscalers"},
		{kind("apps/*"), "apps/*/*"},
		{kind("*"), "*/*/*"},
		{kind("example.com/Mouse"), "example.com/*/*"},
		{resource("deployments"), "apps/*/deployments"},
		{resource("deployments/scale"), "apps/*/deployments/scale"},
		{resource("deployments.apps"), "apps/*/deployments"},
		{resource("apps/deployments"), "apps/*/deployments"},
		{resource("apps/deployments/scale"), "apps/*/deployments/scale"},
		{resource("core/v1/pods/exec"), "core/*/pods/exec"},
		{resource("*/status"), "*/*/*/status"},
		{resource("*/*/*/*"), "*/*/*/*"},
		{resource("example.com/v1/mice"), "example.com/v1/mice"},
		{resource("mice.example.com"), "example.com/*/mice"},
	} {
		if got, err := policy.Targets(c.selector, schema.BuiltIn()); err != nil || got[0].String() != c.want {
			t.Errorf("%v%v: got %v, %v, want %s", c.selector.Kinds, c.selector.Resources, got, err, c.want)
		}
	}
}
