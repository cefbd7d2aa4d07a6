package crd_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/crd"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// changes holds values on both sides of every rule in testdata/rules.yaml. A null removes the field.
const changes = `
apiVersion: v1
kind: Changes
metadata.labels: [null, {owner: ana}, {owner: "1"}]
metadata.finalizers: [null]
spec: [null, {}]
spec.replicas: [null, 0, 1, 3, 7, 8]
spec.limit: [null, 2, 5, 20]
spec.ratio: [null, 0, 0.4, 0.5, 1, 2, 2.5, 2.6, 3]
spec.tier: [null, db, web, x, xy, a]
spec.class: [null, a, b, c]
spec.namespace: [null, a, default, other]
spec.max-age: [null, 5, 50]
spec.note: [null, abc, abcd]
spec.timeout: [null, 1h, 60m]
spec.memory: [null, 1024, 1Gi, 1025Mi]
spec.settings: [null, {}, {a: ""}, {a: "", b: x}, {mode: fast}, {mode: slow}, {mode: slow, a: x}, {a: x, b: x, c: x}]
spec.extra: [null, {size: 3}, {size: 4}]
spec.tags: [null, [], [a, b], [b, a], [c], [c, a]]
spec.source: [null, {}, {type: None}, {type: Git}, {type: Git, git: {}}, {type: Git, git: {url: a}}, {type: OCI, oci: {}},
  {type: OCI, git: {url: a}}, {oci: {}}, {type: None, oci: {}}]
spec.ports: [null, [], [{name: a}], [{name: a, protocol: UDP}], [{name: a, number: 0}], [{name: a, number: 80}], [{name: a, number: 443}],
  [{name: a, number: 80, protocol: ICMP}], [{name: b, number: 1}, {name: a, number: 80, protocol: ICMP}], [{name: b, number: 1}, {name: a, number: 0}]]
spec.steps: [null, [{name: a, weight: 100}], [{name: a, weight: 101}], [{name: a, weight: 101}, {name: b}], [{name: a}, {name: a}]]
status: [{replicas: -1}]
`

type generator struct {
	*rand.Rand
	values map[string]any
	fields []string
	valid  *unstructured.Unstructured
}

func newGenerator(t *testing.T) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 2)), values: parse(t, changes)[0].Object}
	for field := range g.values {
		if field != "apiVersion" && field != "kind" {
			g.fields = append(g.fields, field)
		}
	}
	slices.Sort(g.fields)
	g.valid = parse(t, `{apiVersion: example.com/v1, kind: App, metadata: {name: app, namespace: default, finalizers: [example.com/hold]},
  spec: {replicas: 3, limit: 5, class: a, source: {type: None}, ports: [{name: a, number: 80}]}}`)[0].Unstructured
	return g
}

// singles returns the valid object with each single change.
func (g *generator) singles() (objects []*unstructured.Unstructured) {
	for _, field := range g.fields {
		for _, value := range g.values[field].([]any) {
			objects = append(objects, changed(g.valid, field, value))
		}
	}
	return objects
}

func (g *generator) change(object *unstructured.Unstructured, field string) *unstructured.Unstructured {
	if field == "" {
		field = g.fields[g.IntN(len(g.fields))]
	}
	values := g.values[field].([]any)
	return changed(object, field, values[g.IntN(len(values))])
}

func changed(object *unstructured.Unstructured, field string, value any) *unstructured.Unstructured {
	object = object.DeepCopy()
	if keys := strings.Split(field, "."); value == nil {
		unstructured.RemoveNestedField(object.Object, keys...)
	} else if err := unstructured.SetNestedField(object.Object, value, keys...); err != nil {
		panic(err)
	}
	return object
}

// arm is one way of enforcing the rules, with a group of its own on the server.
type arm struct {
	group      string
	placements []crd.Placement
	checker    *check.Checker
}

func (a *arm) own(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetAPIVersion(a.group + "/v1")
	return object
}

// enforce installs the rules by a strategy, or else all in admission. The checker is given what a user would give it.
func (a *arm) enforce(t *testing.T, definition, rules string, strategy crd.Strategy) {
	rules = strings.Replace(rules, "example.com", a.group, 1)
	bylaws, options := load(t, definition+"---\n"+rules)
	options.Prefix = strings.TrimSuffix(a.group, ".example.com")
	var result crd.Result
	var diagnostics diag.List
	input := definition + "---\n" + rules
	if strategy == "" {
		result.Admission, diagnostics = compile.Compile(bylaws, options)
	} else {
		result, diagnostics = crd.Place(parse(t, definition), bylaws, strategy, options)
		input = written(t, result)
	}
	checker, faults := check.New(frontend.Load(parse(t, input), nil, frontend.Options{}), time.Time{})
	if diagnostics = append(diagnostics, faults...); diagnostics.Has(diag.Error) {
		t.Fatal(diagnostics)
	}
	a.checker, a.placements = checker, result.Placements
	server(t).Apply(t, written(t, result))
}

// judge sends a create or an update to the server and to the checker, which must agree.
func (a *arm) judge(t *testing.T, old, object *unstructured.Unstructured) check.Object {
	request, api := check.Request{Object: a.own(object)}, server(t).Client
	var err error
	if old == nil {
		err = api.Create(t.Context(), a.own(object), client.DryRunAll)
	} else {
		request.Old = a.own(old)
		testcluster.Must(t, api.Get(t.Context(), client.ObjectKeyFromObject(old), request.Old))
		request.Object.SetResourceVersion(request.Old.GetResourceVersion())
		err = api.Update(t.Context(), request.Object.DeepCopy(), client.DryRunAll)
	}
	judged := a.checker.Judge(request)
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) || (err != nil) != (judged.Verdict == eval.Deny) {
		t.Errorf("%s: the server says %v, and check %v\nold %v\nnew %v", a.group, err, judged.Findings, old, object)
	}
	return judged
}

var anyIndex = regexp.MustCompile(`\[[0-9]+\]`)

// reported reports whether a difference in the given direction was announced for the rule of a finding.
func (a *arm) reported(finding check.Finding, stricter bool) bool {
	path := anyIndex.ReplaceAllString(finding.Path, "[*]")
	return slices.ContainsFunc(a.placements, func(p crd.Placement) bool {
		named := finding.ID() == p.Rule || strings.Contains(finding.Message, p.Rule+": ")
		byKeyword := finding.Policy == check.SchemaPolicy && !strings.Contains(finding.Message, "app/") && p.Form != "CEL" && p.At.String() == path
		required := finding.Message == "Required value" && (p.Form == "required" && strings.HasPrefix(path, p.At.String()) || p.Form == "CEL" && p.At.String() == path)
		return (named || byKeyword || required) && slices.ContainsFunc(p.Differences, func(d crd.Difference) bool { return d.Stricter == stricter })
	})
}

// compare returns whether the arm's verdict differs from the reference, and fails the test unless that was reported.
func (a *arm) compare(t *testing.T, old, object *unstructured.Unstructured, reference check.Object) bool {
	judged := a.judge(t, old, object)
	if judged.Verdict == reference.Verdict {
		return false
	}
	for _, finding := range slices.Concat(judged.Findings, reference.Findings) {
		if old == nil || !a.reported(finding, judged.Verdict == eval.Deny) && !strings.Contains(finding.Message, "were not checked") {
			t.Errorf("%s says %s, unlike admission, for %s\nold %v\nnew %v", a.group, judged.Verdict, finding.Finding, old, object)
		}
	}
	return true
}

func TestTheStrategiesAndCheckAgreeOnARealServer(t *testing.T) {
	for _, existing := range []string{"Allow", "Deny"} {
		t.Run("existing "+existing, func(t *testing.T) { compareStrategies(t, existing) })
	}
}

func compareStrategies(t *testing.T, existing string) {
	g := newGenerator(t)
	arms, olds := setUp(t, g, existing)
	rounds := 1
	if testcluster.Full() {
		rounds = 20
	}
	creates := append(g.singles(), changed(g.valid, "metadata.name", "a-very-long-name"))
	for range 100 * rounds {
		creates = append(creates, g.change(g.change(g.valid, ""), ""))
	}
	refused, different := 0, 0
	for _, object := range creates {
		denied, _ := judgeAll(t, arms, nil, object)
		refused += denied
	}
	for range rounds {
		for _, old := range olds {
			// The old object's own change is the likeliest to meet a rule.
			for _, field := range []string{"", old.GetAnnotations()["changed"], "metadata.finalizers"}[:2+g.IntN(2)] {
				_, differing := judgeAll(t, arms, old, g.change(old, field))
				different += differing
			}
		}
	}
	t.Logf("%d creates, of which %d were refused; updates of %d objects, of which %d got different verdicts", len(creates), refused, len(olds), different)
	if refused < len(creates)/5 || refused > len(creates)*4/5 || different == 0 {
		t.Error("the generated requests are too one-sided to show anything")
	}
}

// judgeAll sends a request through every arm. Each result is 1 or 0, for counting.
func judgeAll(t *testing.T, arms []*arm, old, object *unstructured.Unstructured) (denied, differing int) {
	reference := arms[0].judge(t, old, object)
	for _, a := range arms[1:] {
		if a.compare(t, old, object, reference) {
			differing = 1
		}
	}
	if reference.Verdict == eval.Deny {
		denied = 1
	}
	return denied, differing
}

// setUp stores objects under each arm while there are no rules, and then adds the rules. The first arm is the reference.
func setUp(t *testing.T, g *generator, existing string) (arms []*arm, olds []*unstructured.Unstructured) {
	for _, field := range g.fields {
		for _, value := range g.values[field].([]any) {
			old := changed(g.valid, field, value)
			old.SetName(fmt.Sprint("old-", len(olds)))
			old.SetAnnotations(map[string]string{"changed": field})
			olds = append(olds, old)
		}
	}
	cluster := server(t)
	rules := strings.Replace(file(t, "testdata/rules.yaml"), "  action: Enforce\n", "  action: Enforce\n  existing: "+existing+"\n", 1)
	for _, strategy := range append([]crd.Strategy{""}, crd.Strategies...) {
		a := &arm{group: strings.ToLower(existing) + string(strategy) + ".example.com"}
		definition := strings.ReplaceAll(file(t, "testdata/crd.yaml"), "example.com", a.group)
		cluster.Apply(t, definition)
		for _, old := range olds {
			testcluster.Must(t, cluster.Client.Create(t.Context(), a.own(old)))
		}
		a.enforce(t, definition, rules, strategy)
		arms = append(arms, a)
	}
	cluster.WaitForPolicies(t)
	for _, a := range arms {
		testcluster.Eventually(t, func() error {
			_, refusal := cluster.DryRun(t, a.own(changed(g.valid, "spec.class", "c")))
			return testcluster.Refusal(refusal, "spec.class")
		})
	}
	return arms, olds
}
