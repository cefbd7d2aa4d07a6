package eval_test

import (
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

func TestValidateFindsWhatTheServerWouldNotStore(t *testing.T) {
	const passes = `validations: [{expression: "true"}]`
	for _, test := range []struct{ spec, binding, want string }{
		{passes, "", ""},
		{`validations: [{expression: "[1].all(params, params > 0)"}]`, "", ""},
		{`validations: []`, "", "p spec.validations: a policy needs"},
		{`validations: [{expression: "object.spec.paused"}]`, "", "p spec.validations[0].expression: the expression gives dyn, not bool"},
		{`validations: [{expression: "[2, 1].sort() == [1, 2]"}]`, "", "p spec.validations[0].expression: undeclared reference to 'sort'"},
		{`validations: [{expression: "true", messageExpression: "string(` + mayGetPods + `)"}]`, "", "p spec.validations[0].messageExpression: a message cannot"},
		{passes + `, variables: [{name: a, expression: variables.b}, {name: b, expression: "1"}]`, "", "p spec.variables[0].expression: undefined field 'b'"},
		{passes + `, variables: [{name: a, expression: "true"}], matchConditions: [{name: c, expression: variables.a}]`, "", "p spec.matchConditions[0].expression: "},
		{passes + `, failurePolicy: Open`, "", `p spec.failurePolicy: "Open" is not one of`},
		{passes + `, matchConstraints: {}`, "", "p spec.matchConstraints.resourceRules: "},
		{passes, `validationActions: [Enforce]`, `b spec.validationActions[0]: "Enforce" is not one of`},
		{passes, `paramRef: {parameterNotFoundAction: Deny}`, "b spec.paramRef: a paramRef needs either"},
		{passes, `matchResources: {objectSelector: {matchExpressions: [{key: a, operator: Is}]}}`, "b spec.matchResources.objectSelector: "},
		{passes, `matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [create]}]}`, "b spec.matchResources.resourceRules[0].operations[0]: "},
	} {
		var got []string
		for _, fault := range eval.New([]compile.Policy{native(t, test.spec, test.binding)}, eval.Context{Catalog: schema.BuiltIn()}).Validate() {
			got = append(got, fault.Object.GetName()+" "+fault.Path.String()+": "+fault.Message)
		}
		if len(got) != min(len(test.want), 1) || !strings.HasPrefix(strings.Join(got, ""), test.want) {
			t.Errorf("%s, %s:\n got %q\nwant %q", test.spec, test.binding, got, test.want)
		}
	}
}
