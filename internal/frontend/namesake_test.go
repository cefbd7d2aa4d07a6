package frontend_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

const onServices = `matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}]}`

// namesakes holds policies that are all named a. Each refuses any Service, and gives its kind as the message.
var namesakes = strings.Join([]string{
	`{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: a},
  spec: {action: Enforce, match: {kinds: [Service]}, rules: [{name: r, require: "false", message: ClusterBylaw}]}}`,
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a},
  spec: {` + onServices + `, validations: [{expression: "false", message: ValidatingAdmissionPolicy}]}}`,
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: a}, spec: {policyName: a, validationActions: [Deny]}}`,
	celPolicy("ValidatingPolicy"), celPolicy("NamespacedValidatingPolicy"), classicPolicy("ClusterPolicy"), classicPolicy("Policy"),
	constraint("First"), constraint("Second"),
}, "\n---\n")

func celPolicy(kind string) string {
	return fmt.Sprintf(`{apiVersion: policies.kyverno.io/v1, kind: %s, metadata: {name: a},
  spec: {%s, validations: [{expression: "false", message: %[1]s}]}}`, kind, onServices)
}

func classicPolicy(kind string) string {
	return fmt.Sprintf(`{apiVersion: kyverno.io/v1, kind: %s, metadata: {name: a},
  spec: {rules: [{name: r, match: {resources: {kinds: [Service]}}, validate: {message: %[1]s, deny: {}}}]}}`, kind)
}

func constraint(kind string) string {
	return fmt.Sprintf(`{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: %s}, spec: {
  crd: {spec: {names: {kind: %s}, validation: {openAPIV3Schema: {type: object, properties: {text: {type: string}}}}}},
  targets: [{target: admission.k8s.gatekeeper.sh, code: [{engine: K8sNativeValidation,
    source: {validations: [{expression: "false", messageExpression: variables.params.text}]}}]}]}}
---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: %[2]s, metadata: {name: a},
  spec: {match: {kinds: [{apiGroups: [""], kinds: [Service]}]}, parameters: {text: %[2]s}}}`, strings.ToLower(kind), kind)
}

func TestPoliciesOfDifferentKindsMayShareAName(t *testing.T) {
	want := []string{
		"a: ClusterBylaw", "a: ClusterPolicy", "a: First", "a: NamespacedValidatingPolicy", "a: Policy", "a: Second",
		"a: ValidatingAdmissionPolicy", "a: ValidatingPolicy",
	}
	for _, options := range []frontend.Options{{}, {TranslateNative: true, Options: convert.Options{ParamsNamespace: "params"}}} {
		set := frontend.Load(frontendtest.Objects(t, namesakes), nil, options)
		service := frontendtest.Request{Object: "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"}
		var got []string
		for _, f := range frontendtest.Judge(t, frontendtest.Checker(t, set), service).Findings {
			got = append(got, f.Policy+": "+f.Message)
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %+v:\n%s", options, diff)
		}
		for _, configMap := range set.Objects {
			if configMap.GetName() == "a" {
				t.Error("a ConfigMap kept the name that its bylaw gave up")
			}
		}
	}
}
