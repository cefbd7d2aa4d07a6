package compile_test

import (
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// wantWarnings holds that each spec compiles with one warning that has the text, or for no text with none.
func wantWarnings(t *testing.T, cases map[string]string) {
	t.Helper()
	for spec, want := range cases {
		_, got := compile.Compile([]compile.Bylaw{bylaw(t, "p", "{"+spec+"}")}, compile.Options{Catalog: schema.BuiltIn(), Offline: true})
		warned := len(got) == 1 && got[0].Severity == diag.Warning && strings.Contains(got[0].String(), want)
		if want == "" && len(got) > 0 || want != "" && !warned {
			t.Errorf("%s\ngot  %q\nwant %q", spec, got, want)
		}
	}
}

func TestARuleThatCannotMeanWhatItSaysIsWarnedOf(t *testing.T) {
	wantWarnings(t, map[string]string{
		podRule("require: '!has(object.spec.hostpid)'"):                                             `rules[0].require: no matched kind has a field that this reads: spec has no field "hostpid"; did you mean "hostPID"?`,
		podRule("field: 'containers[*]', when: 'has(self.securitycontext)', require: 'false'"):      `rules[0].when: no matched kind has a field that this reads: spec.containers[*] has no field "securitycontext"`,
		podRule("require: 'false', message: '${oldObject.spec.containers[0].imag}'"):                `rules[0].message: no matched kind`,
		podRule("require: 'object.spec.?volumes.orValue([]).all(v, !has(v.hostpath))'"):             `spec.volumes[*] has no field "hostpath"`,
		podRule("require: 'object.spec.containers.filter(c, true).all(i, c, c.?porst.hasValue())'"): `has no field "porst"`,
		podRule("require: 'object.spec.?affinity.optMap(a, has(a.node)).orValue(true)'"):            `spec.affinity has no field "node"`,
		podRule("require: object.spec.containers.image == 'a'"):                                     "spec.containers is a list",
		"match: {kinds: [Pod], conditions: ['has(object.metadata.label)']}, " + anyRule:             `match.conditions[0]: no matched kind`,
		podRule("require: 'variables.all.all(c, has(c.imag))'") + `, variables: [{name: all, expression:
		  "(has(object.spec.initContainers) ? object.spec.initContainers : []) + object.spec.containers"}]`: `has no field "imag"`,

		podRule("require: 'object.spec.securityContext.all(key, object.spec.securityContext[key].a)'"):             "",
		podRule("require: 'object.spec.containers.all(c, [{\"a\": 1}].all(c, c.a == 1))'"):                         "",
		podRule("require: object.metadata.labels.any == object.spec.overhead.cpu"):                                 "",
		"match: {kinds: [Pod, Service]}, rules: [{name: r, require: 'has(object.spec.ports)'}]":                    "",
		"match: {kinds: [Pod, example.com/Widget]}, rules: [{name: r, require: 'has(object.spec.any.thing)'}]":     "",
		"match: {resources: [pods/exec], operations: [CONNECT]}, rules: [{name: r, require: 'has(object.stdin)'}]": "",

		podRule("field: metadata.labels.tier, enum: [a, 1]"):                       "rules[0].enum[1]: metadata.labels.tier is a string, and never equals 1",
		podRule("field: spec.hostUsers, enum: ['false']"):                          `is a boolean, and never equals "false"`,
		podRule("field: spec.overhead.cpu, enum: [1, 2Gi, lots]"):                  `is a quantity, and never equals "lots"`,
		podRule("field: spec.hostPID, required: true, enum: [false]"):              "the API server drops spec.hostPID when it is false",
		podRule("field: spec.hostUsers, required: true, enum: [false]"):            "",
		podRule("field: spec.overhead.memory, minimum: 1Gi, maximum: 1G"):          "the lower bound is above the upper one",
		podRule("field: spec.hostname, minLength: 3, maxLength: 2"):                "the lower bound is above the upper one",
		podRule("field: spec.priority, minimum: 2, maximum: 2, enum: [2.0, 2, 3]"): "",

		"match: {kinds: [Pod], operations: [DELETE]}, rules: [{name: r, require: 'has(object.spec)'}]": "a deletion has no object; read oldObject",
		"match: {kinds: [Pod], operations: [DELETE]}, rules: [{name: r, require: 'has(self.spec)'}]":   "",
	})
}

func TestAMatchThatSelectsNothingIsWarnedOf(t *testing.T) {
	cases := map[string]string{}
	for match, want := range map[string]string{
		"resources: [pods, pods/exec]":                    "no request for pods/exec is one of [CREATE UPDATE]; add CONNECT to the operations",
		"resources: [pods, pods/exec], operations: ['*']": "",
		"kinds: [Pod], operations: [CONNECT]":             "no request for pods is one of [CONNECT]",
		"resources: [pods/exce]":                          `pods have no subresource "exce"; theirs are [attach binding`,
		"resources: [pods/*, apps/deployments/scale]":     "",
		"kinds: [app/Deployment]":                         "Kubernetes serves Deployment as apps/v1",
		"kinds: [batch/v1beta1/CronJob]":                  "Kubernetes serves CronJob as batch/v1",
		"kinds: [example.com/Deployment, '*/Service']":    "",
		"kinds: [ValidatingAdmissionPolicy]":              "the API server shows validatingadmissionpolicies to no policy",
		"kinds: [ClusterRole], subtrees: [shop]":          "clusterroles are in no namespace",
		"kinds: [Namespace], namespaces: ['shop-*', '?']": "",
		"kinds: [Pod], namespaces: ['!kube-system']":      `namespaces[0]: no namespace can be called "!kube-system"`,
		"kinds: [Pod], anyOf: [{subtrees: [a, 'b,c']}]":   "anyOf[0].subtrees[1]: no namespace",
	} {
		cases["match: {"+match+"}, "+anyRule] = want
	}
	wantWarnings(t, cases)
}

func TestAnExemptionThatIsTooWideOrTooNarrowIsWarnedOf(t *testing.T) {
	const everything, notItsPods = "an empty match selects every request", "is exempt, but not its Pods"
	cases := map[string]string{}
	for settings, want := range map[string]string{
		"exclude: [{}]":               everything,
		"exclude: [{namespaces: []}]": everything,
		"exceptions: [{name: e, match: {objectSelector: {matchLabels: {}}}}]": everything,
		"exclude: [{anyOf: [{namespaces: [a]}, {names: []}]}]":                everything,
		"exclude: [{namespaces: [a], anyOf: [{names: []}]}]":                  "",
		"exclude: [{names: [cache]}]":                                         notItsPods,
		"exceptions: [{name: e, match: {anyOf: [{names: [cache]}]}}]":         notItsPods,
		"exclude: [{names: [cache, 'cache-*']}]":                              "",
		"exclude: [{names: [cache], kinds: [Pod]}]":                           "",
		"exclude: [{names: [cache]}], podControllers: None":                   "",
		"actionOverrides: [{action: Enforce, match: {names: [database]}}]":    "",
	} {
		cases[podRule("field: spec.hostname, required: true")+", "+settings] = want
	}
	wantWarnings(t, cases)
}
