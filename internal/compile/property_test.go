package compile_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// generator draws bylaws and requests from small sets, so that they often meet.
type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// rarely returns one of the options one time in n, and else nothing.
func (g generator) rarely(n int, options ...string) string {
	if g.IntN(n) > 0 {
		return ""
	}
	return g.pick(options...)
}

func (g generator) match() string {
	return "{" + g.pick(`namespaces: [shop]`, `namespaces: ["leg*"]`, `subtrees: [shop]`, `kinds: [Deployment]`, `operations: [UPDATE]`,
		`objectSelector: {matchLabels: {team: a}}`, `namespaceSelector: {matchLabels: {stage: production}}`,
		`conditions: ["has(object.spec.hostname)"]`, `conditions: ["object.metadata.labels.team == 'b'"]`) + "}"
}

// rule returns the fields of a rule. Some fail to evaluate on some objects.
func (g generator) rule() string {
	return g.pick(
		`field: "containers[*].image", pattern: "^(good|fine)"`,
		`field: "containers[*].image", require: "self != params.banned", message: "${self} is banned"`,
		`field: "containers[*].image", immutable: true`,
		`field: "containers[*].image", require: "size(self) >= size(oldSelf)"`,
		`field: "containers[*].env[*].value", require: "int(self) < 9"`,
		`field: "containers[*].env[*].value", maxLength: 1, message: "${int(self)} is long"`,
		`field: "containers[*]", require: "size(self.?env.orValue([])) < 3"`,
		`field: metadata.labels.team, enum: [a, b]`,
		`field: metadata.labels.team, required: true`,
		`field: "metadata.labels[*]", maxLength: 1`,
		`field: spec.hostname, required: true, when: "variables.team == 'c'"`,
		`require: "variables.team != 'c' || size(object.spec.containers) == 1"`,
		`require: "object.metadata.labels.team != 'c'", when: "has(object.spec.hostname)"`,
		`require: "['b'].all(pod, object.spec.containers.all(containers, containers.name != pod))"`,
		`require: "object.kind == 'Pod' && !has(object.status.podIP) && has(object.spec.hostname)"`,
		`require: "request.operation == 'UPDATE' || size(object.spec.containers.filter(c, c.image == 'bad').map(c, c.workingDir)) == 0"`,
		`require: "request.operation == 'UPDATE' || object.spec.containers.map(c, int(c.env[0].value) > 9, c.name).size() == 0"`,
		`require: "namespaceObject.metadata.name != 'legacy' || variables.team == 'a'"`,
	)
}

func (g generator) spec() string {
	rules := make([]string, 1+g.IntN(5))
	for i := range rules {
		rules[i] = fmt.Sprintf("{name: r%d, %s}", i, g.rule())
	}
	return fmt.Sprintf(`{action: %s, match: {kinds: [Pod], %s}, rules: [%s], params: {values: {banned: %s}},
		variables: [{name: team, expression: "object.metadata.?labels.team.orValue('')"}], %s}`,
		g.pick("Enforce", "Enforce", "Enforce", "Enforce", "Warn", "Audit"),
		g.rarely(3, `operations: [CREATE]`, `namespaces: [shop, default]`, "anyOf: ["+g.match()+", "+g.match()+"]"),
		strings.Join(rules, ", "), g.pick("bad", "fine"),
		g.rarely(6, "onError: Allow, ")+g.rarely(3, "existing: Deny, ", "existing: AllowRule, ")+g.rarely(6, "podControllers: None, ")+
			g.rarely(6, "finalizerRemoval: Judge, ")+g.rarely(4, "exclude: ["+g.match()+"], ")+
			g.rarely(5, "actionOverrides: [{action: "+g.pick("Enforce", "Warn")+", match: "+g.match()+"}], ")+
			g.rarely(5, "exceptions: [{name: e, rules: [r0], match: "+g.match()+"}], "))
}

type fields = map[string]any

func (g generator) pod(t *testing.T) *runtime.RawExtension {
	mostly := func(usual string, others ...string) string { return cmp.Or(g.rarely(7, others...), usual) }
	var containers []fields
	for _, name := range []string{"a", "b"}[:1+g.IntN(2)] {
		var env []fields
		for _, variable := range []string{"x", "y", "z"}[:g.IntN(3)+g.IntN(8)/7] {
			env = append(env, fields{"name": variable, "value": mostly("1", "22", "word")})
		}
		containers = append(containers, fields{"name": name, "image": mostly("good", "bad", "fine", "good2"), "env": env})
	}
	metadata := fields{}
	if team := mostly("a", "b", "c", "long", "none"); team != "none" {
		metadata["labels"] = fields{"team": team}
	}
	data, err := json.Marshal(fields{"metadata": metadata, "spec": fields{"containers": containers, "hostname": g.pick("", "host")}})
	must(t, err)
	return &runtime.RawExtension{Raw: data}
}

func (g generator) write(t *testing.T) write {
	w := write{Namespace: g.pick("default", "shop", "shop-dev", "legacy"), In: g.pick("", "Deployment", "CronJob"), New: g.pod(t)}
	switch g.IntN(4) {
	case 0:
		w.Old = g.pod(t)
	case 1:
		w.Old = w.New
	}
	return w
}

// judges holds all that must agree about some bylaws.
type judges struct {
	fused, separate, fewer, padded *eval.Evaluator
	fusedServer, separateServers   *evaltest.Oracle
}

const added = "p0"

func newJudges(t *testing.T, bylaws []compile.Bylaw) (j judges, gated bool) {
	context := eval.Context{Catalog: schema.BuiltIn()}
	j.fused = eval.New(mustCompile(t, compile.Options{Offline: true}, bylaws...), context)
	j.separate = eval.New(mustCompile(t, compile.Options{Offline: true, Separate: true}, bylaws...), context)
	j.fewer = eval.New(mustCompile(t, compile.Options{Offline: true}, bylaws[1:]...), context)
	padded := slices.Clone(bylaws)
	for i := range padded {
		padded[i].Spec.Match.Conditions = []v1alpha1.Condition{{Expression: "request.operation != ''"}}
	}
	j.padded = eval.New(mustCompile(t, compile.Options{Offline: true}, padded...), context)
	fused := mustCompile(t, compile.Options{}, bylaws...)
	var err error
	j.fusedServer, err = evaltest.New(fused, context)
	must(t, err)
	j.separateServers, err = evaltest.New(mustCompile(t, compile.Options{Offline: true, Separate: true}, bylaws...), context)
	must(t, err)
	return j, slices.ContainsFunc(fused, hasFastPath)
}

func (j judges) agree(request eval.Request) (eval.Result, error) {
	result := j.fused.Judge(request)
	sorted := func(findings []eval.Finding) []string { return slices.Sorted(slices.Values(describe(findings))) }
	if diff := gocmp.Diff(sorted(j.separate.Judge(request).Findings), sorted(result.Findings)); diff != "" {
		return result, fmt.Errorf("findings differ (-separate +fused):\n%s", diff)
	}
	if diff := gocmp.Diff(sorted(result.Findings), sorted(j.padded.Judge(request).Findings)); diff != "" {
		return result, fmt.Errorf("a condition that is always true changed the findings (-without +with):\n%s", diff)
	}
	others := slices.DeleteFunc(slices.Clone(result.Findings), func(f eval.Finding) bool { return f.Bylaw == added })
	if diff := gocmp.Diff(sorted(j.fewer.Judge(request).Findings), sorted(others)); diff != "" {
		return result, fmt.Errorf("adding %s changed the findings of others (-before +after):\n%s", added, diff)
	}
	for name, oracle := range map[string]*evaltest.Oracle{"fused": j.fusedServer, "separate": j.separateServers} {
		if answer := oracle.Judge(request); answer.Verdict != evaltest.Audible(result) {
			return result, fmt.Errorf("the validator's answer under %s output is %+v, and the evaluator found %q", name, answer, result.Findings)
		}
	}
	return result, nil
}

func TestFusionChangesNoVerdict(t *testing.T) {
	seeds := uint64(10)
	if testcluster.Full() {
		seeds = 200
	}
	seen := map[string]bool{}
	for seed := range seeds {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		bylaws, specs := make([]compile.Bylaw, 2+g.IntN(7)), ""
		for i := range bylaws {
			spec := g.spec()
			bylaws[i], specs = bylaw(t, fmt.Sprintf("p%d", i), spec), specs+spec+"\n"
		}
		j, gated := newJudges(t, bylaws)
		for range 60 {
			w := g.write(t)
			result, err := j.agree(w.request(t))
			if err != nil {
				text, _ := json.Marshal(w)
				t.Fatalf("seed %d: %v\nrequest: %s\nbylaws:\n%s", seed, err, text, specs)
			}
			seen[fmt.Sprint(result.Verdict, gated)] = true
			for _, finding := range result.Findings {
				seen[fmt.Sprint(finding.Result, gated)] = true
			}
		}
	}
	for _, outcome := range []string{string(eval.Allow), string(eval.Warn), string(eval.Deny), string(eval.Error)} {
		for _, gated := range []bool{false, true} {
			if !seen[fmt.Sprint(outcome, gated)] {
				t.Errorf("the generator never led to %s with gated=%t", outcome, gated)
			}
		}
	}
}
