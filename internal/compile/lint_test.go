package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// wantLints holds that each spec has one error with the text, or for no text no diagnostic at all.
// A lenient bylaw, and one with `lint: Warn`, must compile, with the same as a warning.
func wantLints(t *testing.T, cases map[string]string) {
	t.Helper()
	for spec, want := range cases {
		strict := bylaw(t, "p", "{"+spec+"}")
		stored, relaxed := strict, strict
		stored.Lenient, relaxed.Spec.Lint = true, v1alpha1.LintWarn
		for i, b := range []compile.Bylaw{strict, stored, relaxed} {
			severity := diag.Warning
			if i == 0 && !strings.HasPrefix(want, "warning: ") {
				severity = diag.Error
			}
			output, got := compile.Compile([]compile.Bylaw{b}, compile.Options{Catalog: schema.BuiltIn(), Offline: true})
			found := len(got) == 1 && got[0].Severity == severity && strings.Contains(got[0].String(), strings.TrimPrefix(want, "warning: "))
			if want == "" && len(got) > 0 || want != "" && !found || got.Has(diag.Error) && len(output.Policies) > 0 {
				t.Errorf("%s\ngot  %q\nwant %s %q", spec, got, severity, want)
				break
			}
		}
	}
}

func TestARuleThatCannotMeanWhatItSaysIsFound(t *testing.T) {
	wantLints(t, map[string]string{
		podRule("require: '!has(object.spec.hostpid)'"):                                             `rules[0].require: spec has no field "hostpid"; did you mean "hostPID"?`,
		podRule("field: 'containers[*]', when: 'has(self.securitycontext)', require: 'false'"):      `rules[0].when: containers[*] has no field "securitycontext"`,
		podRule("require: 'false', message: '${oldObject.spec.containers[0].imag}'"):                `rules[0].message: spec.containers[*] has no field "imag"`,
		podRule("require: 'object.spec.?volumes.orValue([]).all(v, !has(v.hostpath))'"):             `spec.volumes[*] has no field "hostpath"`,
		podRule("require: 'object.spec.containers.filter(c, true).all(i, c, c.?porst.hasValue())'"): `has no field "porst"`,
		podRule("require: 'object.spec.?affinity.optMap(a, has(a.node)).orValue(true)'"):            `spec.affinity has no field "node"`,
		podRule("require: object.spec.containers.image == 'a'"):                                     "spec.containers is a list",
		"match: {kinds: [Pod], conditions: ['has(object.metadata.label)']}, " + anyRule:             `match.conditions[0]: metadata has no field "label"`,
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

func TestAMatchThatSelectsNothingIsFound(t *testing.T) {
	cases := map[string]string{}
	for match, want := range map[string]string{
		"resources: [pods, pods/exec]":                    "no request for pods/exec is one of [CREATE UPDATE]; add CONNECT to the operations",
		"resources: [pods, pods/exec], operations: ['*']": "",
		"kinds: [Pod], operations: [CONNECT]":             "no request for pods is one of [CONNECT]",
		"resources: [pods/exce]":                          `pods have no subresource "exce"; theirs are [attach binding`,
		"resources: [pods/*, apps/deployments/scale]":     "",
		"kinds: [apps/Pod]":                               "the API group apps has no Pod; did you mean core/Pod?",
		"kinds: [extensions/Ingress]":                     "did you mean networking.k8s.io/Ingress?",
		"kinds: [networking.k8s.io/Service]":              "did you mean core/Service?",
		"kinds: [networking.k8.io/Ingress]":               "did you mean networking.k8s.io/Ingress?",
		"kinds: [apps/Rollout]":                           "the API group apps has no Rollout",
		"kinds: ['aps/*']":                                "there is no API group aps; did you mean apps?",
		"kinds: ['apps/*', 'example.com/*', resource.k8s.io/v1beta2/ResourceClaim]": "",
		"resources: [core/pod]":                           "the API group core has no pod; did you mean core/pods?",
		"resources: [networking.k8s.io/ingress]":          "did you mean networking.k8s.io/ingresses?",
		"resources: [apps/pods]":                          "did you mean core/pods?",
		"kinds: [app/Deployment]":                         "did you mean apps/Deployment?",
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
	wantLints(t, cases)
}

func TestAnExemptionThatIsTooWideOrTooNarrowIsFound(t *testing.T) {
	const everything, notItsPods = "an empty match selects every request", "warning: is exempt, but not its Pods"
	cases := map[string]string{}
	for settings, want := range map[string]string{
		"exclude: [{}]":                                                       everything,
		"exclude: [{namespaces: []}]":                                         "",
		"exclude: [{kinds: [Pod], objectSelector: {}}]":                       "an empty label selector selects everything",
		"exclude: [{kinds: [Pod], namespaceSelector: null}]":                  "an empty label selector selects everything",
		"actionOverrides: [{action: Audit, match: {}}]":                       everything,
		"exceptions: [{name: e, match: {objectSelector: {matchLabels: {}}}}]": everything,
		"exclude: [{anyOf: [{namespaces: [a]}, {}]}]":                         everything,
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
	wantLints(t, cases)
}

func TestCELIsCheckedAgainstTheSchema(t *testing.T) {
	const memory = "object.spec.template.spec.containers[0].resources.limits.memory"
	cases := map[string]string{}
	for require, want := range map[string]string{
		"object.spec.replicas":                                        "an integer (spec.replicas) is neither true nor false",
		"object.metadata.name":                                        "a string (metadata.name) is neither true nor false",
		"object.spec.paused || object.spec.minReadySeconds":           "is neither true nor false",
		"object.spec.replicas == '2'":                                 "an integer (spec.replicas) never equals a string",
		"object.spec.?paused.orValue(false) != 'true'":                "a boolean (spec.paused) never equals a string",
		"object.metadata.labels.tier in [1, 2]":                       "never equals an integer",
		"object.spec.replicas.startsWith('x')":                        "startsWith() does not work on an integer (spec.replicas) and a string",
		"object.spec.replicas <= params.most":                         "<= does not work on an integer (spec.replicas) and a string",
		"object.metadata.labels.count > 1":                            "> does not work on a string",
		"size(object.spec.replicas) > 0":                              "size() does not work on an integer",
		"object.metadata.name.all(c, true)":                           "all() needs a list or a map",
		"'a' in object.metadata.name":                                 "use contains()",
		"'replica' in object.spec":                                    `did you mean "replicas"?`,
		"has(object.spec.containers)":                                 "did you mean template.spec.containers?",
		"object.spec.?strategy.orValue({}).typ == 'a'":                `did you mean "type"?`,
		"has(object.spec.novelty)":                                    "dyn()",
		"params.mots == ''":                                           `there is no parameter "mots", so reading it is an error; did you mean "most"?`,
		"'a' in object.spec.template.spec.containers":                 "a string never equals an object",
		memory + " <= '2Gi'":                                          `maximum: 2Gi, or compare amounts, as in quantity(`,
		memory + " * 2 < 8":                                           "is a quantity",
		memory + " == '1024Mi'":                                       "may spell it otherwise",
		"[" + memory + "].max() == 'a'":                               "is a quantity",
		"object.spec.template.spec.?overhead.?cpu.orValue('0') > '1'": "is a quantity",

		memory + " in ['1Gi', '2Gi']":                                         "",
		"quantity(" + memory + ").isLessThan(quantity('2Gi'))":                "",
		"dyn(" + memory + ") <= '2Gi'":                                        "",
		"('limit ' + " + memory + ").size() > 0":                              "",
		"has(dyn(object.spec).novelty)":                                       "",
		"object.metadata.labels.enabled":                                      "",
		"object.spec.replicas != null && object.spec.replicas < 2.5":          "",
		"object.spec.replicas <= int(params.most)":                            "",
		"!has(params.least) || object.spec.replicas >= params.least":          "",
		"object.spec.strategy.rollingUpdate.maxSurge in [dyn(1), dyn('25%')]": "",
		"object.spec.all(key, key != 'a') && size(object.spec) > 0":           "",
		"object.metadata.labels.all(key, value, key.startsWith(value))":       "",
		"sets.contains(object.metadata.finalizers, ['a'])":                    "",
		"object.spec.?selector.optMap(s, size(s)).orValue(0) == 1":            "",
		"(object.spec.template.spec.containers + object.spec.template.spec.ephemeralContainers).all(c, !has(c.targetContainerName))": "",
	} {
		cases[fmt.Sprintf("match: {kinds: [Deployment]}, params: {values: {most: '3'}}, rules: [{name: r, require: %q}]", require)] = want
	}
	cases[podRule("field: 'containers[*].resources.limits.memory', require: \"self <= '2Gi'\"")] = "containers[*].resources.limits.memory is a quantity"
	cases[podRule("field: 'containers[*]', require: '!has(self.targetContainerName)'")] = ""
	cases["match: {kinds: [Pod], operations: [CREATE]}, rules: [{name: r, field: spec.hostname, immutable: true}]"] = "the match has no UPDATE"
	cases["match: {kinds: [Pod], operations: [CREATE]}, rules: [{name: r, require: 'has(oldObject.spec)'}]"] = "a creation has no old object"
	wantLints(t, cases)
}

func TestAnEmptyListRelaxesNothing(t *testing.T) {
	request := write{New: &runtime.RawExtension{Raw: []byte("{}")}}.request(t)
	for match, want := range map[string]bool{
		"{namespaces: []}":                          true,
		"{namespaces: null}":                        true,
		"{kinds: [Pod], namespaces: []}":            true,
		"{kinds: [Pod], names: null}":               true,
		"{kinds: [], namespaces: [default]}":        true,
		"{namespaces: [default], anyOf: []}":        true,
		"{anyOf: [{kinds: [Pod], subtrees: null}]}": true,
		"{anyOf: [{names: []}, {kinds: [Pod]}]}":    false,
		"{kinds: [Pod], namespaces: [default]}":     false,
	} {
		for _, place := range []string{"exclude: [%s]", "exceptions: [{name: e, match: %s}]", "actionOverrides: [{action: Warn, match: %s}]"} {
			b := bylaw(t, "p", "{"+podRule("field: spec.hostname, required: true")+", "+fmt.Sprintf(place, match)+"}")
			// The controller keeps a bylaw as JSON.
			stored, err := json.Marshal(b.Spec)
			must(t, err)
			policies := mustCompile(t, compile.Options{Offline: true}, bylaw(t, "p", string(stored)))
			if got := eval.New(policies, eval.Context{Catalog: schema.BuiltIn()}).Judge(request).Verdict == eval.Deny; got != want {
				t.Errorf(place+": refused is %t, want %t", match, got, want)
			}
		}
	}
}
