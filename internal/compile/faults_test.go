package compile_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const (
	onPods  = "match: {kinds: [Pod]}, "
	anyRule = "rules: [{name: r, require: 'true'}]"
)

func podRule(fields string) string { return onPods + "rules: [{name: r, " + fields + "}]" }

func TestABadBylawIsRefusedWithItsPlaceAndCause(t *testing.T) {
	for _, c := range []struct{ key, spec, want string }{
		{"p", onPods + anyRule + ", action: enforce", `spec.action: "enforce" is not one of Enforce, Warn, Audit`},
		{"p", onPods + anyRule + ", action: ''", "spec.action: an action is required"},
		{"p", anyRule, "spec.match: the match needs kinds or resources"},
		{"p", onPods, "spec.rules: a bylaw needs at least one rule"},
		{"p", "match: {kinds: [Deploymnet]}, " + anyRule, `spec.match.kinds[0]: "Deploymnet" is not known; did you mean "Deployment"?`},
		{"p", "match: {kinds: [apps/deployment]}, " + anyRule, `did you mean "Deployment"?`},
		{"p", "match: {kinds: [Rollout]}, " + anyRule, "write a custom one with its group"},
		{"p", "match: {kinds: [Pod], resources: [pods]}, " + anyRule, "spec.match.resources: resources stands instead of kinds"},
		{"p", "match: {kinds: [Pod], operations: [PATCH]}, " + anyRule, `spec.match.operations[0]: "PATCH" is not one of`},
		{"p", "match: {kinds: [Pod], subtrees: [a*]}, " + anyRule, "spec.match.subtrees[0]: "},
		{"p", "match: {kinds: [Pod], objectSelector: {matchExpressions: [{key: a, operator: Is}]}}, " + anyRule, "spec.match.objectSelector: "},
		{"p", "match: {kinds: [Pod], conditions: [self == 1]}, " + anyRule, "spec.match.conditions[0]: self and oldSelf exist only in a rule"},
		{"p", podRule("require: 'object.a =='"), "spec.rules[0].require: bad CEL for Kubernetes 1.30: Syntax error"},
		{"p", podRule("require: objet.a"), "undeclared reference to 'objet' (column 1"},
		{"p", podRule("require: variables.absent"), "undefined field 'absent'"},
		{"p", podRule("require: size(object)"), "gives int, and must give true or false"},
		{"p", podRule("require: isIP('a')"), "undeclared reference to 'isIP'"},
		{"p", podRule("require: '" + strings.Repeat("(", 300) + "true" + strings.Repeat(")", 300) + "'"), "recursion"},
		{"p", podRule("field: 'containers[*].imge', required: true"), `no matched kind has containers[*].imge: spec.containers[*] has no field "imge"; did you mean "image"?`},
		{"p", podRule("field: spec.containers.image, required: true"), "spec.containers is a list; write spec.containers[*].image"},
		{"p", podRule("field: metadata.labels.a.b, required: true"), `write a key that holds a dot as ["a.b/c"]`},
		{"p", podRule("field: 'spec[', required: true"), `spec.rules[0].field: at "["`},
		{"p", podRule("field: 'spec.overhead.a/b', maximum: 1"), `spec.rules[0].field: at "/b"`},
		{"p", podRule("field: 'containers[0].image', required: true"), "write spec.containers, or in a rule's field containers[*]"},
		{"p", "match: {kinds: [Deployment]}, rules: [{name: r, field: 'containers[*].image', required: true}]", "containers[*] is for rules on Pod"},
		{"p", "match: {kinds: [Service]}, rules: [{name: r, podSecurity: {level: baseline}}]", "podSecurity needs a match on Pod"},
		{"p", podRule("podSecurity: {level: strict}"), "spec.rules[0].podSecurity: "},
		{"p", podRule("field: spec.hostname"), "the rule demands nothing"},
		{"shop/p", podRule("field: spec.hostname, enum: []"), "spec.rules[0].enum: enum lists no value"},
		{"p", podRule("pattern: a"), "pattern needs a field"},
		{"p", podRule("field: spec.hostname, pattern: '('"), "spec.rules[0].pattern: error parsing regexp"},
		{"p", podRule("field: spec.hostname, minimum: 1"), "minimum needs a number"},
		{"p", podRule("field: spec.priority, maximum: lots"), `spec.rules[0].maximum: "lots" is not a number or a quantity`},
		{"p", podRule("field: 'containers[*].args', pattern: a"), "end the field with [*]"},
		{"p", podRule("field: 'spec.tolerations[*].key', immutable: true"), "have no key"},
		{"p", podRule("field: spec.securityContext.seccompProfile, union: {discriminator: typ, members: {Localhost: localhostProfile}}"), `did you mean "type"?`},
		{"p", podRule("require: 'true', message: '${a'"), "a ${ is never closed"},
		{"p", podRule(`require: 'true', message: "${authorizer.path('/').check('get').reason()}"`), "gives a message no authorizer"},
		{"p", onPods + "rules: [{name: r, require: 'true'}, {name: r, require: 'true'}]", `spec.rules[1].name: the name "r" is used twice`},
		{"p", onPods + anyRule + ", exceptions: [{name: e, rules: [s], match: {namespaces: [a]}}]", `spec.exceptions[0].rules[0]: the bylaw has no rule "s"`},
		{"p", onPods + anyRule + ", podTemplates: [{kind: Job, path: spec.templte}]", `did you mean "template"?`},
		{"p", onPods + anyRule + ", params: {values: [a]}", "values must be a map"},
		{"p", onPods + anyRule + ", params: {configMap: {namespace: shop, name: absent}}", "the ConfigMap shop/absent was not found"},
		{"p", onPods + anyRule + ", params: {configMap: {namespace: shop, name: broken}}", "the key a.yaml of the ConfigMap broken cannot be read"},
		{"p", podRule("require: 'true', message: '${variables.v}'") + ", variables: [{name: v, expression: params.a}], params: {secret: {namespace: a, name: b}}",
			"spec.rules[0].message: the message would reveal the Secret b"},
		{"p", podRule("require: params.long == object.kind") + ", params: {values: {long: " + strings.Repeat("a", expr.MaxSize) + "}}",
			"spec.rules[0]: Kubernetes 1.30 would not accept the compiled rule"},

		{"shop/p", "match: {kinds: ['*']}, " + anyRule, "may not match by wildcard"},
		{"shop/p", "match: {kinds: [apps/*]}, " + anyRule, "may not match by wildcard"},
		{"shop/p", "match: {kinds: ['*/Secret']}, " + anyRule, "may not match by wildcard"},
		{"shop/p", "match: {resources: [pods/*]}, " + anyRule, "may not match by wildcard"},
		{"shop/p", "match: {kinds: [Secret]}, " + anyRule, "may not match secrets"},
		{"shop/p", "match: {kinds: [RoleBinding]}, " + anyRule, "may not match the kinds of rbac"},
		{"shop/p", "match: {kinds: [bylaw.dev/Bylaw]}, " + anyRule, "may not match the kinds of bylaw.dev"},
		{"shop/p", "match: {kinds: [core/Eviction]}, " + anyRule, "may not match"},
		{"shop/p", "match: {kinds: [Node]}, " + anyRule, "not in a namespace"},
		{"shop/p", "match: {resources: [pods/status]}, " + anyRule, "may not match pods/status"},
		{"shop/p", onPods + anyRule + ", podTemplates: [{kind: '*/*', path: spec}]", "spec.podTemplates: a Bylaw may not match by wildcard"},
		{"shop/p", podRule(`require: "authorizer.path('/').check('get').allowed()"`), "cannot use the authorizer"},
		{"shop/p", podRule(`require: ".authorizer.path('/').check('get').allowed()"`), "cannot use the authorizer"},
		{"shop/p", onPods + anyRule + ", finalizerRemoval: Judge", "may not hold up the removal of finalizers"},
		{"shop/p", onPods + anyRule + ", params: {configMap: {name: broken, delivery: Reference}}", "takes no parameters by reference"},
		{"shop/p", podRule("require: " + strings.Repeat("object.a == 1 || ", 200) + "true"), "at most 300 operators"},
		{"other/p", onPods + anyRule + ", params: {configMap: {namespace: shop, name: broken}}", "only from its own namespace"},
	} {
		output, diagnostics := compile.Compile([]compile.Bylaw{bylaw(t, c.key, "{"+c.spec+"}"), bylaw(t, "good", "{match: {kinds: [Service]}, "+anyRule+"}")},
			compile.Options{Catalog: schema.BuiltIn(), Version: expr.OldestVersion, ConfigMaps: []corev1.ConfigMap{{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "broken"}, Data: map[string]string{"a.yaml": "{"},
			}}})
		if len(diagnostics) != 1 || diagnostics[0].Severity != diag.Error || !strings.Contains(diagnostics[0].String(), c.want) {
			t.Errorf("%.200s\ngot  %.400q\nwant one error with %q", c.spec, diagnostics, c.want)
		}
		if len(output.Policies) != 1 || output.Policies[0].Sources[0].Bylaw != "good" {
			t.Errorf("%.200s: the output is not that of the good bylaw alone", c.spec)
		}
	}
}

func TestAllFaultsAreReportedAtOnce(t *testing.T) {
	bad := bylaw(t, "p", `{match: {kinds: [Pod]}, rules: [{name: a, require: "1 +"}, {name: b, field: spec.absent, required: true}]}`)
	_, diagnostics := compile.Compile([]compile.Bylaw{bad, bylaw(t, "p", "{"+podRule("require: params.absent")+"}")}, compile.Options{Catalog: schema.BuiltIn()})
	var ids []string
	for _, d := range diagnostics {
		ids = append(ids, d.ID)
	}
	if got, want := strings.Join(ids, " "), "invalid-cel unknown-path duplicate-policy unknown-param"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
