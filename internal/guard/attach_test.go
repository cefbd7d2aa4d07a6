package guard_test

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// The tests of what these guards refuse are with the controller, in internal/controller/attach.
func TestTheGuardOfCopiesRunsOnlyOnLabelledObjects(t *testing.T) {
	catalog := schema.BuiltIn().WithCRDs(api.CRDs()...)
	policies, err := guard.Attach(catalog).Compile(catalog, nil)
	if err != nil {
		t.Fatal(err)
	}
	everyKind := func(rule admissionv1.NamedRuleWithOperations) bool { return slices.Contains(rule.Resources, "*") }
	found := 0
	for _, policy := range policies {
		if match := policy.VAP.Spec.MatchConstraints; slices.ContainsFunc(match.ResourceRules, everyKind) {
			if found++; match.ObjectSelector == nil {
				t.Errorf("%s would run on every write", policy.VAP.Name)
			}
		}
	}
	if found == 0 {
		t.Error("no guard covers the kinds that are installed later")
	}
}
