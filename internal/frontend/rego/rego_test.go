package rego_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

// written returns a template as people write one, with its Rego from line 11, and a constraint on Pods.
func written(rego, libs, parameters string) string {
	return `apiVersion: templates.gatekeeper.sh/v1beta1
kind: ConstraintTemplate
metadata: {name: k8srule}
spec:
  crd: {spec: {names: {kind: K8sRule}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    # Line 9 has the key.
    rego: |
      package k8srule
      ` + strings.ReplaceAll(rego, "\n", "\n      ") + `
    libs:
    - |
      package lib.util
      ` + strings.ReplaceAll(libs, "\n", "\n      ") + `
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: K8sRule
metadata: {name: c}
spec:
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}
  parameters: {` + parameters + `}
`
}

func violating(body string) string { return "violation[{\"msg\": \"no\"}] {\n" + body + "\n}" }

const allContainers = `containers[c] { c := input.review.object.spec[["containers", "initContainers", "ephemeralContainers"][_]][_] }
`

func TestRulesReadAsAPersonWouldWriteThem(t *testing.T) {
	for _, c := range []struct{ name, rego, parameters, want string }{
		{"a field is the rule's own", violating(`input.review.object.spec.dnsPolicy == "None"`), "",
			`spec.dnsPolicy | | self != "None" | no`},
		{"the three lists of containers are one", allContainers + `violation[{"msg": msg}] {
			c := containers[_]
			not any([startswith(c.image, r) | r := input.parameters.repos[_]])
			msg := sprintf("%v is not from %v", [c.name, input.parameters.repos]) }`, "repos: [a/, b/, c/]",
			`containers[*] | | has(self.image) && ["a/", "b/", "c/"].exists(prefix, self.image.startsWith(prefix)) | ${self.name} is not from ["a/", "b/", "c/"]`},
		{"a loop in a loop", `violation[{"msg": sprintf("port %d", [p.hostPort])}] { p := input.review.object.spec.containers[_].ports[_]; p.hostPort < 1024 }`, "",
			`spec.containers[*].ports[*].hostPort | | self >= 1024 | port ${self}`},
		{"what is not about the value is a condition", violating(`input.review.operation == "CREATE"; input.review.object.spec.volumes[_].hostPath`), "",
			`spec.volumes[*] | request.operation == "CREATE" | !has(self.hostPath) | no`},
		{"a loop over labels for one key looks it up", violating(`input.review.object.metadata.labels[k] == "x"; k == input.parameters.key`), "key: team",
			`metadata.labels.team | | self != "x" | no`},
		{"parameters that allow everything", violating(`input.parameters.strict`), "", ` | | true | `},
	} {
		t.Run(c.name, func(t *testing.T) {
			set := frontendtest.Load(t, written(c.rego, "", c.parameters))
			frontendtest.Checker(t, set)
			var rules []string
			for _, rule := range set.Bylaws[0].Spec.Rules {
				rules = append(rules, strings.Join([]string{rule.Field, rule.When, rule.Require, rule.Message}, " | "))
			}
			if got := strings.Join(rules, "\n"); !slices.Equal(strings.Fields(got), strings.Fields(c.want)) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// doubling returns functions of which each calls the one before twice.
func doubling(levels int) string {
	text := "f0(x) = y { y := concat(\"\", [x, \"a\"]) }\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("f%d(x) = y { y := f%d(f%[2]d(x)) }\n", i, i-1)
	}
	return text + violating(fmt.Sprintf(`f%d(input.review.object.metadata.name) == "b"`, levels))
}

func TestWhatCannotBeCompiledIsRefusedOnItsLine(t *testing.T) {
	const name = "input.review.object.metadata.name"
	for _, c := range []struct{ rego, libs, want string }{
		{violating(`http.send({"method": "GET", "url": ` + name + `}).status_code != 200`), "", "unsupported 12: spec.targets[0].rego: http.send asks another service"},
		{violating(`count(external_data({"keys": [` + name + `]}).errors) > 0`), "", "unsupported 12: spec.targets[0].rego: external_data asks"},
		{violating("true\n" + `json.unmarshal(` + name + `).a`), "", "unsupported 13: spec.targets[0].rego: json.unmarshal can be compiled only for constants"},
		{violating(`data.lib.util.odd`), "\nodd { crypto.md5(" + name + `) == "a" }`, "unsupported 18: spec.targets[0].libs[0]: crypto.md5 has no counterpart"},
		{violating(`glob.match(` + name + `, [], "a")`), "", "unsupported 12: spec.targets[0].rego: glob.match can be compiled only where its pattern"},
		{violating(`data.inventory.namespace[_][_][_][_].spec.a`), "", "unsupported 12: spec.targets[0].rego: data.inventory is read for objects of any kind"},
		{violating(`data.lib.util.a with data.lib.util.b as 1`), "a { b == 1 }\nb := 2", "unsupported 12: spec.targets[0].rego: `with` can be compiled only for input"},
		{violating(`count(net.cidr_expand(` + name + `) - {"a"}) > 0`), "", "unsupported 12: spec.targets[0].rego: net.cidr_expand has no counterpart"},
		{violating(`n := ` + name + `; sprintf("%5s", [n]) == "a"; sprintf("%5s", [lower(n)]) != "a"`), "", "unsupported 12: spec.targets[0].rego: sprintf cannot"},
		{violating(`x > 1`), "", "invalid 12: spec.targets[0].rego: bad Rego: var x is unsafe"},
		{violating(`1 +`), "", "invalid 13: spec.targets[0].rego: bad Rego: unexpected }"},
		{`deny { true }`, "", "invalid 9: spec.targets[0].rego: the Rego has no rule named violation"},
		{doubling(40), "", "unsupported 9: spec.targets[0].rego: the "},
	} {
		if got := frontendtest.Summary(frontendtest.Load(t, written(c.rego, c.libs, ""))); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q in it", got, c.want)
		}
	}
}

func TestWhatNoVerdictNeedsIsNotRefused(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: c, image: i}]}}`
	for want, rego := range map[string]string{
		"web is …": `violation[{"msg": sprintf("%v is %08s", [n, n])}] { n := input.review.object.metadata.name }`,
		"no":       violating(`true`) + "\n" + violating(`input.parameters.remote; http.send({"method": "GET", "url": "x"})`),
	} {
		found := frontendtest.Judge(t, frontendtest.Checker(t, frontendtest.Load(t, written(rego, "", ""))), frontendtest.Request{Object: pod})
		if found.Verdict != eval.Deny || len(found.Findings) != 1 || found.Findings[0].Message != want {
			t.Errorf("got %+v, want one finding that says %q", found, want)
		}
	}
}

const twoContainers = `{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [
	{name: a, image: good, ports: [{containerPort: 1}, {containerPort: 2}], env: [{name: DEBUG, value: "0"}, {name: DEBUG, value: "1"}]},
	{name: b, image: bad}]}}`

func TestEachViolationIsAFindingWithItsPath(t *testing.T) {
	checker := frontendtest.Checker(t, frontendtest.Load(t, written(`violation[{"msg": msg}] {
		c := input.review.object.spec.containers[_]
		msg := sprintf("%v opens %v", [c.name, c.ports[_].containerPort]) }`, "", "")))
	var got []string
	for _, f := range frontendtest.Judge(t, checker, frontendtest.Request{Object: twoContainers}).Findings {
		got = append(got, f.Path+": "+f.Message)
	}
	if want := []string{"spec.containers[0]: a opens 1", "spec.containers[0]: a opens 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Gatekeeper refuses a request on which a rule has two values. To take the first would let the second pass unseen.
func TestTwoValuesAreAnError(t *testing.T) {
	for _, rego := range []string{
		"image := input.review.object.spec.containers[_].image\n" + violating(`image != "good"`),
		"level(p) = 1 { p.metadata.name == \"web\" }\nlevel(p) = 2 { p.metadata.namespace == \"shop\" }\n" + violating(`level(input.review.object) == 2`),
		violating(`env := {e.name: e.value | e := input.review.object.spec.containers[0].env[_]}; env.DEBUG == "1"`),
	} {
		found := frontendtest.Judge(t, frontendtest.Checker(t, frontendtest.Load(t, written(rego, "", ""))), frontendtest.Request{Object: twoContainers})
		if found.Verdict != eval.Deny || !strings.Contains(found.Findings[0].Message, "has more than one value") {
			t.Errorf("got %+v for %s", found, rego)
		}
	}
}

func TestADeletionShowsTheOldObjectAsTheObject(t *testing.T) {
	text := written(violating(`input.review.operation == "DELETE"; input.review.object.metadata.name == input.review.oldObject.metadata.name`), "", "")
	checker := frontendtest.Checker(t, frontendtest.Load(t, strings.Replace(text, "# Line 9 has the key.", `operations: ["*"]`, 1)))
	requests := []frontendtest.Request{{Name: "create", Object: twoContainers}, {Name: "delete", Old: twoContainers}}
	if got := frontendtest.Violators(t, checker, requests); got != "delete" {
		t.Errorf("got %q", got)
	}
}

func TestARuleForDeletionsThatAreNotJudgedIsNoted(t *testing.T) {
	for operator, want := range map[string]string{"==": "differs", "!=": "exact"} {
		set := frontendtest.Load(t, written(violating(`input.review.operation `+operator+` "DELETE"; input.review.object.spec.hostPID`), "", ""))
		if got := frontendtest.Summary(set); !strings.Contains(got, want) {
			t.Errorf("got %q for %s, want %q in it", got, operator, want)
		}
	}
}

func TestAnEphemeralContainerIsJudgedOnItsSubresource(t *testing.T) {
	checker := frontendtest.Checker(t, frontendtest.Load(t, written(allContainers+violating(`containers[_].image == "debug"`), "", "")))
	debugged := strings.Replace(twoContainers, "spec: {", "spec: {ephemeralContainers: [{name: d, image: debug}], ", 1)
	requests := []frontendtest.Request{{Name: "plain", Object: twoContainers}, {Name: "debug", Object: debugged, Old: twoContainers, Resource: "pods/ephemeralcontainers"}}
	if got := frontendtest.Violators(t, checker, requests); got != "debug" {
		t.Errorf("got %q", got)
	}
}

// In a custom kind a quantity may be a number, which in a Pod it never is.
func TestAnExpandedTemplateIsAPod(t *testing.T) {
	checker := frontendtest.Checker(t, frontendtest.Load(t, written(violating(`input.review.kind.kind == "Pod"
		not endswith(input.review.object.spec.containers[0].resources.limits.cpu, "m")
		input.review.object.spec.containers[0].resources.limits.cpu > 2`), "", "")+`---
{apiVersion: expansion.gatekeeper.sh/v1beta1, kind: ExpansionTemplate, metadata: {name: e}, spec: {templateSource: spec.template,
  applyTo: [{groups: [example.com], versions: [v1], kinds: [Rollout]}], generatedGVK: {version: v1, kind: Pod}}}`))
	var requests []frontendtest.Request
	for _, cpu := range []string{"1", "3", "100m"} {
		requests = append(requests, frontendtest.Request{Name: cpu, Object: `{apiVersion: example.com/v1, kind: Rollout, metadata: {name: r, namespace: shop},
			spec: {template: {spec: {containers: [{name: c, image: i, resources: {limits: {cpu: ` + cpu + `}}}]}}}}`})
	}
	if got := frontendtest.Violators(t, checker, requests); got != "3" {
		t.Errorf("got %q", got)
	}
}

func TestALongListOfParametersStaysALoop(t *testing.T) {
	var repos []any
	for i := range 3000 {
		repos = append(repos, fmt.Sprintf("r%d/", i))
	}
	p := policy{kinds: widgets, parameters: object{"repos": repos}, modules: []string{"package p\n" +
		violating(`not any([startswith(input.review.object.spec.image, r) | r := input.parameters.repos[_]])`)}}
	o, checker := mustCompile(t, p, convert.Options{})
	var n tally
	for _, image := range []string{"r0/a", "r2999/a", "r3000/a"} {
		n.agree(t, o, checker, widget(object{"image": image}), nil)
	}
	if n.violating != 1 {
		t.Errorf("%d of the images violate", n.violating)
	}
}

func service(namespace, name, app string) object {
	return object{"apiVersion": "v1", "kind": "Service", "metadata": object{"namespace": namespace, "name": name},
		"spec": object{"selector": object{"app": app, "tier": "web"}, "ports": []any{object{"port": int64(80)}}}}
}

func TestTheInventoryIsLookedUp(t *testing.T) {
	stored := []object{
		service("shop", "a", "x"), service("shop", "b", "y"), service("lab", "a", "x"), service("lab", "c", "z"),
		{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": "shop", "labels": object{"app": "x"}}},
		{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": "lab"}},
		{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": object{"name": "x"}, "provisioner": "p"},
		{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": object{"name": "y"}, "provisioner": "q"},
	}
	const prelude = `package p
		own := input.review.object.metadata.namespace
		app := input.review.object.spec.selector.app
		flat(s) = concat(",", sort([concat(":", [k, v]) | v := s.spec.selector[k]]))
		`
	for body, want := range map[string]string{
		`r := data.inventory.cluster.v1.Namespace[own].metadata.labels.app; r == app`:                               "",
		`data.inventory.namespace[own].v1.Service[r].spec.selector.app == app`:                                      "core/v1/Service",
		`flat(data.inventory.namespace[ns][_]["Service"][name]) == flat(input.review.object); r := [ns, name]`:      "core/v1/Service Cluster",
		`data.inventory.namespace[r][_][input.review.kind.kind][_].spec.selector.app == app`:                        "core/v1/Service Cluster",
		`data.inventory.namespace.lab.v1.Service[r].spec.selector.app == app`:                                       "core/v1/Service lab",
		`here := data.inventory.namespace[own]; r := count(here.v1.Service); r > 1`:                                 "core/v1/Service",
		`not object.get(data.inventory.cluster["storage.k8s.io/v1"].StorageClass, app, false); r := app`:            "storage.k8s.io/v1/StorageClass Cluster",
		`r := {name | data.inventory.cluster["storage.k8s.io/v1"].StorageClass[name].provisioner}; not r[app]`:      "storage.k8s.io/v1/StorageClass Cluster",
		`data.inventory.cluster.v1.Namespace[r].metadata.labels.app == app`:                                         "core/v1/Namespace Cluster",
		`not data.inventory.namespace[own]["policy/v1"].PodDisruptionBudget; app == "x"; r := "there is no budget"`: "policy/v1/PodDisruptionBudget",
	} {
		t.Run(body, func(t *testing.T) {
			p := policy{inventory: stored, kinds: []any{object{"apiGroups": []any{""}, "kinds": []any{"Service"}}},
				modules: []string{prelude + `violation[{"msg": msg}] { ` + body + `; msg := sprintf("%v", [r]) }`}}
			o, checker := mustCompile(t, p, convert.Options{})
			var got []string
			for _, l := range checker.Set().Bylaws[0].Spec.Lookups {
				got = append(got, strings.TrimSpace(l.Kind+" "+string(l.Scope)+l.Namespace))
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("the lookups are %q, want %q", got, want)
			}
			var n tally
			r := rand.New(rand.NewPCG(1, 1))
			for range 30 {
				if !n.agree(t, o, checker, service(pick(r, []string{"shop", "lab", "empty"}), "new", pick(r, []string{"x", "y", "z", "w"})), nil) {
					return
				}
			}
			if n.violating == 0 || n.violating == n.compared {
				t.Errorf("%d of %d requests violate", n.violating, n.compared)
			}
		})
	}
}

func TestAnyKindMeansTheSyncedOnes(t *testing.T) {
	set := frontendtest.Load(t, written(violating(`data.inventory.namespace[_][_][_][_].metadata.name == input.review.name`), "", "")+`---
{apiVersion: syncset.gatekeeper.sh/v1alpha1, kind: SyncSet, metadata: {name: s}, spec: {gvks: [{version: v1, kind: Service}, {version: v1, kind: Node}]}}`)
	if frontendtest.Checker(t, set); len(set.Bylaws[0].Spec.Lookups) != 1 || set.Bylaws[0].Spec.Lookups[0].Kind != "core/v1/Service" {
		t.Errorf("the lookups are %+v", set.Bylaws[0].Spec.Lookups)
	}
}

// A shared library finds the pod in any workload, and so makes every value a choice.
func TestALibraryThatFindsThePodOfAnyWorkload(t *testing.T) {
	const lib = `package lib.pods
		default reviewed = false
		reviewed { has(input, "review"); has(input.review, "object") }
		has(o, key) { not object.get(o, key, "none") == "none" }
		subject = input.review.object { reviewed }
		subject = input { not reviewed }
		kind = lower(subject.kind)
		default pod = false
		pod = subject.spec.template { ["deployment", "statefulset", "job"][_] == kind }
		pod = subject { kind == "pod" }
		pod = subject.spec.jobTemplate.spec.template { kind == "cronjob" }
		containers[c] { keys := {"containers", "initContainers"}; all := [x | keys[k]; x := pod.spec[k][_]]; c := all[_] }
		say(text) = {"msg": sprintf("%s/%s: %s", [subject.kind, subject.metadata.name, text])}`
	p := policy{
		kinds: []any{object{"apiGroups": []any{"", "apps", "batch"}, "kinds": []any{"Pod", "Deployment", "CronJob"}}},
		modules: []string{`package p
		import data.lib.pods
		violation[pods.say(sprintf("%s has the tag %s", [c.name, tag]))] { c := pods.containers[_]; [_, tag] := split(c.image, ":"); tag == "latest" }
		violation[v] { names := [c.name | pods.containers[c]; not c.resources.limits.cpu]; count(names) > 1; v := pods.say(concat(", ", names)) }`, lib},
	}
	const spec = `{"containers": [{"name": "b", "image": "i:latest"}, {"name": "c", "image": "i:1", "resources": {"limits": {"cpu": "1"}}}], "initContainers": [{"name": "a", "image": "i"}]}`
	s := sample{policy: p}
	for _, text := range []string{
		`"apiVersion": "v1", "kind": "Pod", "spec": ` + spec,
		`"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": ` + spec + `}}`,
		`"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"spec": ` + spec + `}}}}`,
	} {
		s.examples = append(s.examples, fromJSON[object](`{"metadata": {"name": "web", "namespace": "shop"}, `+text+`}`))
	}
	var n tally
	if n.onVariations(t, s, rand.New(rand.NewPCG(1, 2)), 40, false, true); n.violating == 0 {
		t.Error("nothing violates")
	}
}

func TestWhatIsConvertedCompilesAgain(t *testing.T) {
	for _, s := range some(samples(t), 4) {
		conversion := frontend.Convert(s.objects(t), nil, frontend.Options{}, frontendtest.Now)
		var printed []object
		for _, o := range conversion.Objects {
			printed = append(printed, fromJSON[object](toJSON(o)))
		}
		if len(printed) == 0 {
			t.Fatalf("%s gives no bylaw: %v", s.name, conversion.Diagnostics)
		}
		checker := frontendtest.Checker(t, frontend.Load(documents(t, printed...), documents(t, s.inventory...), frontend.Options{}))
		o, err := s.oracle()
		if err != nil {
			t.Fatal(err)
		}
		for _, example := range s.examples {
			if created := admitted(example); created != nil {
				new(tally).agree(t, o, checker, created, nil)
			}
		}
	}
}
