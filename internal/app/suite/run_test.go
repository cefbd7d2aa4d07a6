package suite

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func TestRegoIsTestedAsItIsDeployedUnlessACaseSkipsTheSchema(t *testing.T) {
	policies, faults := manifest.Parse("policy.yaml", []byte(`
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: wholecores}
spec:
  crd: {spec: {names: {kind: WholeCores}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package wholecores
      violation[{"msg": "ask for whole cores"}] { endswith(input.review.object.spec.hard.cpu, "m") }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: WholeCores
metadata: {name: quotas}
spec: {match: {kinds: [{apiGroups: [""], kinds: [ResourceQuota]}]}}`))
	deployed := frontend.Load(policies, nil, frontend.Options{}).Bylaws
	if len(faults) > 0 || len(deployed) != 1 {
		t.Fatalf("%d bylaws, and %v", len(deployed), faults)
	}
	for _, stored := range []bool{false, true} {
		checker, _ := Suite{Policies: policies, Cases: []Case{{Request: check.Request{Stored: stored}}}}.checker(Given{}, Options{})
		if diff := cmp.Diff(deployed[0].Spec.Rules, checker.Set().Bylaws[0].Spec.Rules); stored != (diff != "") {
			t.Errorf("where a case skips the schema is %t, the rules differ from the deployed ones by %q", stored, diff)
		}
	}
}
