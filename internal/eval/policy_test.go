package eval_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
)

// mapped gives the two validations of a policy a source map, with these violations for the first.
func mapped(t *testing.T, policy compile.Policy, violations string) compile.Policy {
	t.Helper()
	tree, err := expr.Parse(violations)
	if err != nil {
		t.Fatal(err)
	}
	policy.Sources = []admission.Source{
		{Bylaw: "images", Policy: "images", Rule: "known", Message: "fixed", Clauses: []admission.Clause{{Holds: expr.False, Violations: tree}}},
		{Bylaw: "another", Policy: "another", Rule: "rule", Message: "also fixed"},
	}
	return policy
}

func TestTheSourceMapNamesRulesAndPaths(t *testing.T) {
	const (
		firstFails = `variables: [{name: all, expression: object.spec.containers}], validations: [{expression: "false"}, {expression: "true"}]`
		reference  = `paramRef: {namespace: platform, name: limits, parameterNotFoundAction: Deny}`
	)
	for name, test := range map[string]struct {
		spec, binding, violations string
		want                      []string
	}{
		"nested lists are flattened": {
			firstFails, "", `[[], variables.all.map(c, {"at." + string(c.image): "bad"})]`,
			[]string{"deny", "Enforce fail images/known: at.a: bad", "Enforce fail images/known: at.b: bad"},
		},
		"violations that cannot be listed get the fixed message": {
			firstFails, "", `object.missing`, []string{"deny", "Enforce fail images/known: fixed"},
		},
		"an error is that rule's alone, and findings are in the order of policies": {
			`validations: [{expression: "object.missing == 1"}, {expression: "false"}]`, "validationActions: [Warn, Audit]", `[]`,
			[]string{"warn", "Warn fail another/rule: also fixed", "Warn error images/known: the rule cannot be evaluated: no such key: missing"},
		},
		"an ignored error is told, and refuses nothing": {
			`failurePolicy: Ignore, validations: [{expression: "object.missing == 1"}, {expression: "true"}]`, "", `[]`,
			[]string{"allow", "Enforce error images/known: the rule cannot be evaluated: no such key: missing"},
		},
		"a missing parameter leaves unknown only the rules that read it": {
			`paramKind: {apiVersion: v1, kind: Secret}, validations: [{expression: "params.?data.key.orValue('') == ''"}, {expression: "true"}]`, reference, `[]`,
			[]string{"unknown", "Enforce unknown images/known: the rule reads Secret platform/limits, which was not supplied"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			policy := mapped(t, native(t, test.spec, test.binding), test.violations)
			if diff := cmp.Diff(test.want, summary(judge(create(t, pod), policy))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestASharedPolicyReportsOnceForEachOwner(t *testing.T) {
	policy := mapped(t, native(t, `validations: [{expression: "false"}, {expression: "true"}]`, ""), `[]`)
	template := policy.Bindings[0]
	policy.Bindings = nil
	for _, owner := range []string{"shop", "retail", "shop"} {
		binding := template.DeepCopy()
		binding.Labels = map[string]string{admission.LabelOwner: owner}
		policy.Bindings = append(policy.Bindings, binding)
	}
	want := []string{"deny", "Enforce fail retail/images/known: fixed", "Enforce fail shop/images/known: fixed"}
	if diff := cmp.Diff(want, summary(judge(create(t, pod), policy))); diff != "" {
		t.Error(diff)
	}
}
