package native_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

func policy(spec string) string {
	return "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\nmetadata: {name: p}\nspec: {" + spec + "}\n---\n"
}

func binding(name, action, spec string) string {
	return fmt.Sprintf("apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\nmetadata: {name: %s}\n"+
		"spec: {policyName: p, validationActions: [%s], %s}\n---\n", name, action, spec)
}

func rule(group, resources, rest string) string {
	return fmt.Sprintf(`{apiGroups: ["%s"], apiVersions: ["*"], resources: [%s], %s}`, group, resources, rest)
}

func limit(namespace, name, rest string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Limit, metadata: {namespace: %s, name: %s, labels: {tier: a}}, %s}\n---\n", namespace, name, rest)
}

const (
	writes = `operations: [CREATE, UPDATE]`
	always = `operations: ["*"]`
	refuse = `validations: [{expression: "false"}]`

	limitKind = `paramKind: {apiVersion: example.com/v1, kind: Limit}, `
	limitCRD  = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: limits.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Limit, plural: limits}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {max: {type: integer, default: 2}, note: {type: string}}}}
---
`
	withinLimit = `validations: [{expression: "object.spec.replicas <= params.max", messageExpression: "'at most $' + string(params.max) + ' ${x}'"}]`
	settings    = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {max: '2'}}\n---\n"
)

var (
	deployments = `matchConstraints: {resourceRules: [` + rule("apps", "deployments", writes) + `]}, `
	everything  = `matchConstraints: {resourceRules: [` + rule("*", `"*/*"`, always) + `]}, `
	fromData    = `paramKind: {apiVersion: v1, kind: ConfigMap}, ` + deployments +
		`validations: [{expression: "params != null && has(params.data) && object.spec.replicas <= int(params.?data.max.orValue('9'))", message: many}]`
	toSettings = binding("b", "Deny", `paramRef: {namespace: shop, name: settings, parameterNotFoundAction: Deny}`)
)

func deployment(namespace, name string, replicas int, labels string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {replicas: %d,
		selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`, namespace, name, labels, replicas)
}

var requests = []frontendtest.Request{
	{Object: deployment("shop", "web", 1, "")},
	{Object: deployment("shop", "web", 3, "team: a")},
	{Object: deployment("lab", "api", 5, "team: b")},
	{Object: deployment("other", "api", 1, "")},
	{Object: deployment("shop", "web", 3, ""), Old: deployment("shop", "web", 3, "team: a")},
	{Old: deployment("shop", "web", 3, "team: a")},
	{Object: `{apiVersion: autoscaling/v1, kind: Scale, metadata: {namespace: shop, name: web}, spec: {replicas: 3}}`,
		Old: `{apiVersion: autoscaling/v1, kind: Scale, metadata: {namespace: shop, name: web}, spec: {replicas: 1}}`, Resource: "deployments/scale"},
	{Object: `{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {stage: test}}}`},
	{Object: `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "a*"}}`},
	{Object: `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "ab"}}`},
	{Object: `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {maxReplicas: 2, scaleTargetRef: {kind: A, name: a}}}`},
	{Object: `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {maxReplicas: 2, scaleTargetRef: {kind: A, name: a}}}`},
}

var policies = map[string]string{
	"a binding narrows the resources and operations": policy(everything+refuse) +
		binding("b", "Deny", `matchResources: {resourceRules: [`+rule("apps", `deployments/scale`, writes)+`, `+rule("apps", `"*"`, "operations: [DELETE]")+`]}`),
	"both may exclude": policy(`matchConstraints: {resourceRules: [`+rule("*", `"*"`, always)+`], excludeResourceRules: [`+
		rule("apps", "deployments", "resourceNames: [api], "+writes)+`]}, `+refuse) +
		binding("b", "Warn, Audit", `matchResources: {excludeResourceRules: [`+rule("*", `"*"`, "scope: Cluster, "+always)+`]}`),
	"a Namespace is cluster-scoped": policy(`matchConstraints: {resourceRules: [`+rule("*", `"*"`, "scope: Namespaced, "+always)+`]}, `+refuse) +
		binding("b", "Deny", ""),
	"a star in a name is no wildcard": policy(`matchConstraints: {resourceRules: [`+rule("*", "clusterroles", `resourceNames: ["a*"], `+writes)+`]}, `+refuse) +
		binding("b", "Deny", ""),
	"an exact match leaves other versions alone": policy(`matchConstraints: {matchPolicy: Exact, resourceRules: [{apiGroups: [autoscaling],
		apiVersions: [v1], resources: [horizontalpodautoscalers], `+writes+`}]}, `+refuse) + binding("b", "Deny", ""),
	"the selectors of both hold": policy(`matchConstraints: {namespaceSelector: {matchExpressions: [{key: stage, operator: DoesNotExist}]},
		resourceRules: [`+rule("*", `"*"`, always)+`]}, `+refuse) +
		binding("b", "Deny", `matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}, objectSelector: {matchLabels: {team: a}}}`),
	"each binding has its action": policy(deployments+`matchConditions: [{name: big, expression: "object.spec.replicas > 1"}], `+refuse) +
		binding("a", "Deny", `matchResources: {objectSelector: {matchLabels: {team: a}}}`) +
		binding("b", "Warn", `matchResources: {objectSelector: {matchLabels: {team: b}}}`),
	"an ignored error admits": policy(deployments+`failurePolicy: Ignore, validations: [{expression: "object.metadata.labels.team == 'a'"}]`) +
		binding("b", "Deny", ""),
	"a parameter gets its default": limitCRD + limit("shop", "l", "note: unread") + policy(limitKind+deployments+withinLimit) +
		binding("b", "Deny", `paramRef: {namespace: shop, name: l, parameterNotFoundAction: Deny}`),
	"every selected parameter holds": limitCRD + limit("shop", "l", "max: 4") + limit("shop", "m", "max: 2") + policy(limitKind+deployments+withinLimit) +
		binding("b", "Deny", `paramRef: {namespace: shop, selector: {matchLabels: {tier: a}}, parameterNotFoundAction: Deny}`),
	"a namespace without its parameter is refused": limitCRD + limit("shop", "l", "max: 2") + limit("lab", "l", "max: 9") +
		policy(limitKind+deployments+withinLimit) + binding("b", "Deny", `paramRef: {name: l, parameterNotFoundAction: Deny}`),
	"a namespace without its parameter is let be": limitCRD + limit("shop", "l", "max: 2") +
		policy(limitKind+deployments+withinLimit) + binding("b", "Deny", `paramRef: {name: l, parameterNotFoundAction: Allow}`),
	"without a paramRef params is null": policy(limitKind+deployments+`validations: [{expression: "params == null && object.spec.replicas < 3"}]`) +
		binding("b", "Deny", ""),
	"a ConfigMap is compiled in": settings + policy(fromData) + toSettings,
}

// failures returns the findings but for errors, whose words are the evaluator's own.
func failures(object check.Object) (found []string) {
	for _, f := range object.Findings {
		if f.Result == eval.Fail && f.Rule != "params" {
			found = append(found, string(f.Action)+" "+f.String())
		}
	}
	slices.Sort(found)
	return found
}

// The oracle is the policy as it stands.
func TestABylawJudgesAsItsPolicyDoes(t *testing.T) {
	for name, text := range policies {
		for _, options := range []convert.Options{{}, {ParamsNamespace: "platform"}} {
			t.Run(name, func(t *testing.T) {
				native := frontendtest.Checker(t, frontend.Load(frontendtest.Objects(t, text), nil, frontend.Options{}))
				set := frontend.Load(frontendtest.Objects(t, text), nil, frontend.Options{TranslateNative: true, Options: options})
				translated, verdicts := frontendtest.Checker(t, set), map[eval.Verdict]bool{}
				for _, request := range requests {
					want, got := frontendtest.Judge(t, native, request), frontendtest.Judge(t, translated, request)
					if verdicts[want.Verdict] = true; got.Verdict != want.Verdict || !cmp.Equal(failures(got), failures(want)) {
						t.Errorf("%v:\ngot %s %v\nwant %s %v", request, got.Verdict, got.Findings, want.Verdict, want.Findings)
					}
				}
				if len(verdicts) < 2 {
					t.Errorf("the requests do not tell what the policy does: all are %v", verdicts)
				}
				checkNoParamKind(t, set)
			})
		}
	}
}

func checkNoParamKind(t *testing.T, set *frontend.Set) {
	output, _ := set.Compile(compile.Options{})
	for _, p := range output.Policies {
		if p.VAP.Spec.ParamKind != nil {
			t.Errorf("%s has the paramKind %s", p.VAP.Name, p.VAP.Spec.ParamKind.Kind)
		}
	}
}

func TestOnlyWhatIsReadOfAParameterIsKept(t *testing.T) {
	set := frontendtest.Load(t, policies["a parameter gets its default"])
	if got := string(set.Bylaws[0].Spec.Params.Values.Raw); got != `{"max":2}` {
		t.Errorf("the values are %s", got)
	}
}

func TestAConfigMapThatIsNotSuppliedStaysAReference(t *testing.T) {
	set := frontendtest.Load(t, policy(fromData)+toSettings)
	set.Context = frontendtest.Objects(t, settings)
	checker := frontendtest.Checker(t, set)
	for replicas, want := range map[int]eval.Verdict{2: eval.Allow, 3: eval.Deny} {
		if got := frontendtest.Judge(t, checker, frontendtest.Request{Object: deployment("lab", "web", replicas, "")}); got.Verdict != want {
			t.Errorf("%d replicas: got %s %v, want %s", replicas, got.Verdict, got.Findings, want)
		}
	}
}

func TestASecretIsNeverCopied(t *testing.T) {
	secret := "{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: settings}, data: {max: Mg==}}\n---\n"
	set := frontendtest.Load(t, secret+policy(strings.Replace(fromData, "ConfigMap", "Secret", 1))+toSettings)
	if params := set.Bylaws[0].Spec.Params; params.Secret == nil || params.Values != nil {
		t.Errorf("the parameters are %+v", params)
	}
}

func TestEachRuleIsAccountedFor(t *testing.T) {
	deny := binding("b", "Deny", "")
	for want, text := range map[string]string{
		"p/validation-1 exact 4":                          policy(deployments+refuse) + deny,
		"p inactive 1: no binding":                        policy(deployments + refuse),
		"b invalid 4: spec.policyName: there is no":       deny,
		"a name is required":                              strings.Replace(policy(deployments+refuse), "{name: p}", "{}", 1),
		"p invalid 8: metadata.name: the Validating":      policy(deployments+refuse) + policy(everything+refuse),
		"p invalid 4: spec.validation: ":                  policy(deployments + "validation: []"),
		"p invalid 9: spec.validationActions[0]":          policy(deployments+refuse) + binding("b", "Refuse", ""),
		"no Limit l was found; supply it with --with":     policy(limitKind+deployments+withinLimit) + binding("b", "Deny", `paramRef: {name: l}`),
		"p inactive 1: the policy and its binding":        policy(deployments+refuse) + binding("b", "Deny", `matchResources: {resourceRules: [`+rule("", "pods", writes)+`]}`),
		"p unsupported 1: the policy has no validations":  policy(deployments+`auditAnnotations: [{key: k, valueExpression: "'v'"}]`) + deny,
		"differs 4: auditAnnotations are left out":        policy(deployments+refuse+`, auditAnnotations: [{key: k, valueExpression: "'v'"}]`) + deny,
		"differs 4: a refusal does not carry":             policy(deployments+`validations: [{expression: "false", reason: Forbidden}]`) + deny,
		"invalid 4: spec.validations[0].expression: bad":  policy(deployments+`validations: [{expression: "objec.x"}]`) + deny,
		"gives int, and must give true or false":          policy(deployments+`validations: [{expression: "1"}]`) + deny,
		"invalid 4: spec.variables[0].expression: bad CE": policy(deployments+`variables: [{name: v, expression: "("}], `+refuse) + deny,
	} {
		if got := frontendtest.Summary(frontendtest.Load(t, text)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func FuzzTranslate(f *testing.F) { frontendtest.Fuzz(f, slices.Sorted(maps.Values(policies))...) }
