package gatekeeper_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

func template(target, source string) string {
	return `apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: k8srule}
spec:
  crd: {spec: {names: {kind: K8sRule}, validation: {openAPIV3Schema: {type: object, properties: {name: {type: string, default: web}}}}}}
  targets:
  - {target: admission.k8s.gatekeeper.sh, ` + target + ` code: [{engine: K8sNativeValidation, source: {` + source + `}}]}
---
`
}

func constraint(spec string) string {
	return "apiVersion: constraints.gatekeeper.sh/v1beta1\nkind: K8sRule\nmetadata: {name: c}\nspec: {" + spec + "}\n---\n"
}

func expansion(rest string) string {
	return `{apiVersion: expansion.gatekeeper.sh/v1beta1, kind: ExpansionTemplate, metadata: {name: e}, spec: {templateSource: spec.template,
  applyTo: [{groups: [apps, batch], versions: [v1], kinds: [Deployment]}], generatedGVK: {version: v1, kind: Pod}, ` + rest + "}}\n---\n"
}

func pod(namespace, name, labels string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {containers: [{name: c, image: i}]}}`, namespace, name, labels)
}

const (
	pods         = `kinds: [{apiGroups: [""], kinds: [Pod]}]`
	scale        = `{apiVersion: autoscaling/v1, kind: Scale, metadata: {namespace: shop, name: web}, spec: {replicas: 3}}`
	labNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: lab-1, labels: {stage: test}}}\n---\n"
)

var (
	refusing = template("", `validations: [{expression: "false"}]`)
	byName   = template("", `validations: [{expression: "has(variables.params.name) && variables.anyObject.metadata.name != variables.params.name"}]`)
)

var requests = []frontendtest.Request{
	{Name: "pod", Object: pod("shop", "web", "")},
	{Name: "lab-pod", Object: pod("lab-1", "api", "team: a")},
	{Name: "unlabel", Object: pod("shop", "db", ""), Old: pod("shop", "db", "team: a")},
	{Name: "debug", Object: pod("shop", "db", ""), Old: pod("shop", "db", ""), Resource: "pods/ephemeralcontainers"},
	{Name: "status", Object: pod("shop", "db", ""), Old: pod("shop", "db", ""), Resource: "pods/status"},
	{Name: "delete", Old: pod("shop", "web", "")},
	{Name: "deployment", Object: `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: d}, spec: {
		selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`},
	{Name: "scale", Object: scale, Old: scale, Resource: "deployments/scale"},
	{Name: "namespace", Object: `{apiVersion: v1, kind: Namespace, metadata: {name: lab-2}}`},
	{Name: "role", Object: `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}}`},
	{Name: "custom", Object: `{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: w}}`},
}

var cases = []struct{ name, policy, want string }{
	{"without a match all writes are judged", refusing + constraint(""), "pod lab-pod unlabel debug deployment scale namespace role custom"},
	{"a kind covers the subresources that carry it", refusing + constraint("match: {"+pods+"}"), "pod lab-pod unlabel debug"},
	{"groups and kinds multiply out", refusing + constraint(`match: {kinds: [{apiGroups: [apps, autoscaling, example.com], kinds: [Deployment, Scale, Widget]}]}`),
		"deployment scale custom"},
	{"a kind may be in any group", refusing + constraint(`match: {kinds: [{kinds: [Widget, Deployment]}]}`), "deployment custom"},
	{"a group is never core, or a version", refusing + constraint(`match: {kinds: [{apiGroups: [core, v1, apps/v1, example.com], kinds: [Pod, Deployment, Widget]}]}`), "custom"},
	{"a kind is never a plural", refusing + constraint(`match: {kinds: [{apiGroups: [""], kinds: [pod, pods, Namespace]}]}`), "namespace"},
	{"a group may have any kind", refusing + constraint(`match: {kinds: [{apiGroups: [apps]}]}`), "deployment"},
	{"a Namespace is cluster-scoped", refusing + constraint("match: {scope: Cluster}"), "namespace role"},
	{"namespaces let cluster-scoped objects through", refusing + constraint(`match: {namespaces: ["lab-*"]}`), "lab-pod namespace role"},
	{"namespaces and scope", refusing + constraint(`match: {scope: Namespaced, namespaces: ["*-1"]}`), "lab-pod"},
	{"a Namespace is excluded by its name", refusing + constraint(`match: {excludedNamespaces: [shop, "*ab*"]}`), "role"},
	{"labels are those of either object", refusing + constraint("match: {labelSelector: {matchLabels: {team: a}}}"), "lab-pod unlabel"},
	{"namespace labels", labNamespace + refusing + constraint("match: {namespaceSelector: {matchLabels: {stage: test}}}"), "lab-pod role"},
	{"a name", refusing + constraint(`match: {name: "w*"}`), "pod scale custom"},
	{"the template's operations", template("operations: [DELETE],", `validations: [{expression: "variables.anyObject.metadata.name != 'web'"}]`) +
		constraint("match: {"+pods+"}"), "delete"},
	{"a condition", template("", `matchCondition: [{name: api, expression: "request.name == 'api'"}], validations: [{expression: "false"}]`) + constraint(""), "lab-pod"},
	{"an ignored error", template("", `failurePolicy: Ignore, validations: [{expression: "object.metadata.labels.team == 'b'"}]`) + constraint(""), "lab-pod"},
	{"a parameter", byName + constraint("match: {"+pods+"}, parameters: {name: api}"), "lab-pod"},
	{"a default", byName + constraint("match: {"+pods+"}, parameters: {}"), "pod"},
	{"no parameters are null", template("", `validations: [{expression: "variables.params != null || request.name != 'r'"}]`) + constraint(""), "role"},
	{"params is the constraint", template("", `variables: [{name: v, expression: "params.metadata.name"}], validations: [{expression: "variables.v != 'c'"}]`) +
		constraint(`match: {name: r}`), "role"},
	{"dryrun", refusing + constraint("match: {name: r}, enforcementAction: dryrun"), "role:warn"},
	{"the strictest action at admission", refusing + constraint(`match: {name: r}, enforcementAction: scoped, scopedEnforcementActions: [
		{action: warn, enforcementPoints: [{name: validation.gatekeeper.sh}]}, {action: deny, enforcementPoints: [{name: audit.gatekeeper.sh}]}]`), "role:warn"},
	{"the Config exempts namespaces", refusing + constraint("match: {"+pods+"}") + `{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config},
		spec: {match: [{processes: ["*"], excludedNamespaces: ["sh*"]}, {processes: [sync], excludedNamespaces: [lab-1]}]}}`, "lab-pod"},
	{"an expansion", expansion("") + refusing + constraint("match: {namespaces: [shop], "+pods+"}"), "pod unlabel debug deployment"},
	{"an expansion with its own action", expansion("enforcementAction: warn") + refusing + constraint("match: {namespaces: [shop], "+pods+"}"),
		"pod unlabel debug deployment:warn"},
	{"only generated Pods", expansion("") + refusing + constraint("match: {source: Generated, "+pods+"}"), "deployment"},
	{"only original Pods", expansion("") + refusing + constraint("match: {source: Original, "+pods+"}"), "pod lab-pod unlabel debug"},
}

func TestAConstraintJudgesWhatTheWebhookWould(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			checker := frontendtest.Checker(t, frontendtest.Load(t, c.policy))
			if got := frontendtest.Violators(t, checker, requests); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// A parameter CRD, and a rule on every resource, refused all writes after a restart (gatekeeper 4530).
func TestNoCRDIsAParamKindAndOnlyTheMatchedKindIsJudged(t *testing.T) {
	for _, options := range []convert.Options{{}, {ParamsNamespace: "platform"}} {
		set := frontend.Load(frontendtest.Objects(t, byName+constraint("match: {"+pods+"}, parameters: {name: api}")), nil, frontend.Options{Options: options})
		if moved := len(set.Objects) == 1 && set.Bylaws[0].Spec.Params.Values == nil; moved != (options.ParamsNamespace != "") {
			t.Errorf("with %+v the parameters are %+v", options, set.Bylaws[0].Spec.Params)
		}
		output, faults := set.Compile(compile.Options{})
		if len(faults) > 0 || len(output.Policies) == 0 {
			t.Fatalf("got %d policies and %v", len(output.Policies), faults)
		}
		for _, p := range output.Policies {
			for _, rule := range p.VAP.Spec.MatchConstraints.ResourceRules {
				if p.VAP.Spec.ParamKind != nil || !strings.HasPrefix(rule.Resources[0], "pods") {
					t.Errorf("%s has the paramKind %v and the resources %v", p.VAP.Name, p.VAP.Spec.ParamKind, rule.Resources)
				}
			}
		}
	}
}

func TestConstraintsOfTwoKindsMayShareAName(t *testing.T) {
	one := refusing + constraint("")
	set := frontendtest.Load(t, one+strings.NewReplacer("K8sRule", "K8sOther", "k8srule", "k8sother").Replace(one))
	if len(set.Diagnostics) > 0 || len(set.Bylaws) != 2 || set.Bylaws[1].Name != "k8sother-c" {
		t.Errorf("got %v and %v", set.Bylaws, set.Diagnostics)
	}
}

func TestEachRuleIsAccountedFor(t *testing.T) {
	rego := strings.Replace(refusing, "K8sNativeValidation", "Rego", 1)
	for want, text := range map[string]string{
		"c/validation-1 exact 9": refusing + constraint(""),
		"c invalid 7: spec.targets[0].code[0].source.rego: the template has neither": rego + constraint(""),
		"k8srule invalid 7":                           rego,
		"k8srule inactive 1: no constraint":           refusing,
		"c invalid 2: kind: no ConstraintTemplate":    constraint(""),
		"c invalid 12: spec.parameters.name: the tem": refusing + constraint("parameters: {name: 1}"),
		"c invalid 12: spec.match.kind: ":             refusing + constraint("match: {kind: Pod}"),
		"c invalid 12: spec.enforcementAction":        refusing + constraint("enforcementAction: block"),
		`"a*b" may have a * only`:                     refusing + constraint(`match: {namespaces: ["a*b"]}`),
		"c inactive 9: the constraint's match":        refusing + constraint("match: {scope: Cluster, "+pods+"}"),
		"c inactive 9: the constraint has no action": refusing +
			constraint("enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: gator.gatekeeper.sh}]}]"),
		"differs 9: the template's DELETE": template(`operations: ["*"],`, `validations: [{expression: "false"}]`) + constraint(""),
		"Provider is for lookups":          `{apiVersion: externaldata.gatekeeper.sh/v1beta1, kind: Provider, metadata: {name: a}}`,
		"not those of a Job":               strings.Replace(expansion(""), "kind: Pod", "kind: Job", 1),
	} {
		if got := frontendtest.Summary(frontendtest.Load(t, text)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestWhatGatekeeperIgnoresIsWarnedOf(t *testing.T) {
	for path, text := range map[string]string{
		"spec.parameters.nam":                            refusing + constraint("parameters: {nam: a}"),
		"spec.targets[0].code[0].source.matchConditions": template("", `matchConditions: [], validations: [{expression: "false"}]`) + constraint(""),
	} {
		set := frontendtest.Load(t, text)
		if len(set.Bylaws) != 1 || len(set.Diagnostics) != 1 || set.Diagnostics[0].Path != path {
			t.Errorf("got %d bylaws and %v, want one and a warning of %s", len(set.Bylaws), set.Diagnostics, path)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	var seeds []string
	for _, c := range cases {
		seeds = append(seeds, c.policy)
	}
	frontendtest.Fuzz(f, seeds...)
}
