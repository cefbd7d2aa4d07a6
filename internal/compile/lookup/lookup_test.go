package lookup_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// readings are ways to read the lookup `all`, each with the tables that it must get.
var readings = []struct{ require, tables string }{
	{`size(lookups.all) > 5`, "all"},
	{`lookups.all.exists(o, o.metadata.name == object.spec.word)`, "by metadata.name"},
	{`lookups.all.exists(o, o.spec.rules.exists(r, r.host == object.spec.word))`, "by spec.rules[*].host"},
	{`lookups.all.all(o, o.spec.rules.all(r, r.host != object.spec.word))`, "by spec.rules[*].host"},
	{`lookups.all.exists(o, o.spec.rules.exists(r, object.spec.words.exists(w, w == r.host)))`, "by spec.rules[*].host"},
	{`lookups.all.exists(o, o.spec.rules.exists(r, r.host in object.spec.words))`, "by spec.rules[*].host"},
	{`object.spec.words.all(w, !lookups.all.exists(o, w in o.spec.rules.map(r, r.host)))`, "all"},
	{`object.spec.word in lookups.all.map(o, o.metadata.name)`, "by metadata.name"},
	{`object.spec.word in variables.names`, "by metadata.name"},
	{`variables.names[?0].orValue("") == object.spec.word`, "all"},
	{`lookups.all.exists(o, has(object.spec.maybe) && o.metadata.name == object.spec.maybe)`, "by metadata.name"},
	{`size(lookups.all.filter(o, has(object.spec.maybe) && o.metadata.name == object.spec.maybe)) == 1`, "by metadata.name"},
	{`lookups.all.exists_one(o, o.spec.?ingressClassName.orValue("a") == object.spec.word)`, "by spec.ingressClassName"},
	{`lookups.all.exists(o, (has(o.spec.ingressClassName) ? o.spec.ingressClassName : "a") == object.spec.word)`, "by spec.ingressClassName"},
	{`lookups.all.exists(o, o.spec.?ingressClassName == object.spec.?maybe)`, "all"},
	{`lookups.all.exists(o, o.metadata.name == object.spec.word || o.spec.?ingressClassName.orValue("") == "b")`, "by metadata.name, where spec.ingressClassName"},
	{`lookups.all.exists(o, o.metadata.name == object.spec.word || size(o.spec.rules) > 2)`, "all"},
	{`lookups.all.exists(o, o.spec.rules.exists(r, r.host.startsWith("*") && r.host.endsWith(object.spec.word)))`, "where spec.rules[*].host"},
	{`size(lookups.all.filter(o, o.metadata.name in ["a", "b.c"])) > 1`, "where metadata.name"},
	{`lookups.all.exists(o, o.spec.defaultBackend.service.port.number == object.spec.number)`, "by spec.defaultBackend.service.port.number"},
	{`lookups.all.exists(o, object.spec.word in o.metadata.annotations)`, "by metadata.annotations[*]"},
	{`lookups.all.exists(o, "a" in o.metadata.annotations && o.metadata.name > object.spec.word)`, "where metadata.annotations[*]"},
	{`lookups.all.exists(o, o.metadata.annotations == object.spec.pairs)`, "all"},
	{`lookups.all.exists(o, o.metadata.annotations.all(k, object.spec.pairs[?k] == optional.of(o.metadata.annotations[k])))`, "all"},
	{`lookups.all.exists(o, o.metadata.annotations[?object.spec.word].orValue("") == "a")`, "all"},
	{`lookups.all.exists(o, o.spec.rules == object.spec.rules)`, "all"},
	{`lookups.all.map(o, {"n": dyn(o.metadata.name), "r": dyn(o.spec.rules)}).exists(p, size(p.r) > 1 && p.n > object.spec.word)`, "all"},
	{`lookups.all.exists(o, [o.metadata.namespace, o.metadata.name] == [dyn("a"), object.spec.word])`, "all"},
	{`lookups.all.filter(o, o.spec.rules.exists(r, r.host == object.spec.word)).map(o, o.metadata.name).join(",").startsWith("a")`, "by spec.rules[*].host"},
	{`lookups.all.exists(o, o.metadata.name == object.spec.word && lookups.all.exists(p, p.metadata.namespace != o.metadata.namespace && p.metadata.name == o.metadata.name))`, "by metadata.name"},
}

// words holds what could upset the index: its separators, dots, wildcards and wide characters.
var (
	names = []string{"a", "b", "b.c", "a.b.c"}
	words = append([]string{"", "*.b", "|", "|0", "a|1b", "|A|a", "é.ü", "80"}, names...)
)

func pick(r *rand.Rand, from []string) string { return from[r.IntN(len(from))] }

func some(r *rand.Rand, item func() any) []any {
	items := []any{item()}
	for range r.IntN(3) {
		items = append(items, item())
	}
	return items
}

func pairs(r *rand.Rand) map[string]any {
	return map[string]any{pick(r, names[:2]): pick(r, words[2:]), "b": pick(r, names[:2])}
}

func rules(r *rand.Rand) []any {
	return some(r, func() any { return map[string]any{"host": pick(r, words[1:])} })
}

// cluster returns objects of a kind that have the fields of an Ingress, in the order of a lookup.
func cluster(r *rand.Rand, apiVersion, kind string) (objects []any) {
	for _, namespace := range names[:2] {
		for _, name := range slices.Sorted(slices.Values(names)) {
			spec := map[string]any{
				"rules":          rules(r),
				"defaultBackend": map[string]any{"service": map[string]any{"name": "s", "port": map[string]any{"number": 80 + r.Int64N(9)}}},
			}
			if r.IntN(2) == 0 {
				spec["ingressClassName"] = pick(r, words)
			}
			if r.IntN(3) > 0 {
				metadata := map[string]any{"namespace": namespace, "name": name, "annotations": pairs(r)}
				objects = append(objects, map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": spec})
			}
		}
	}
	return objects
}

func question(r *rand.Rand) map[string]any {
	spec := map[string]any{
		"word": pick(r, words), "words": some(r, func() any { return pick(r, words) }), "number": 80 + r.Int64N(9), "pairs": pairs(r), "rules": rules(r)[:1],
	}
	if r.IntN(2) == 0 {
		spec["maybe"] = pick(r, words)
	}
	return map[string]any{"apiVersion": "example.com/v1", "kind": "Question", "metadata": map[string]any{"name": "q"}, "spec": spec}
}

var questions = schema.Kind{GroupVersionKind: runtimeschema.FromAPIVersionAndKind("example.com/v1", "Question"), Resource: "questions"}

const namesVariable = "lookups.all.map(o, o.metadata.name)"

func policyFor(t *testing.T, kind string, requires ...string) []*manifest.Object {
	text := fmt.Sprintf(`{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, match: {kinds: [example.com/Question]},
  lookups: [{name: all, kind: %s, scope: Cluster}], variables: [{name: names, expression: %q}], rules: [`, kind, namesVariable)
	for i, require := range requires {
		quoted, _ := json.Marshal(require)
		text += fmt.Sprintf("{name: r%d, require: %s, message: broken},", i, quoted)
	}
	return frontendtest.Objects(t, "---\n"+text+"]}}")
}

func describe(tables []index.Table) string {
	var all []string
	for _, t := range tables {
		switch {
		case t.Key != nil:
			all = append(all, "by "+t.Key.Path.String())
		case t.Where != nil:
			all = append(all, "where "+t.Where.Path.String())
		default:
			all = append(all, "all")
		}
	}
	return strings.Join(all, ", ")
}

func TestEachReadingGetsItsKeyAndIsAcceptedByTheServer(t *testing.T) {
	for _, c := range readings {
		for _, version := range []expr.Version{expr.OldestVersion, expr.NewestVersion} {
			set := frontend.Load(policyFor(t, "Ingress", c.require), nil, frontend.Options{Options: convert.Options{Version: version}})
			output, diagnostics := set.Compile(compile.Options{})
			if len(output.Indexes) != 1 {
				t.Errorf("%s for %s: %v", c.require, version, diagnostics)
			} else if got := describe(output.Indexes[0].Tables); got != c.tables {
				t.Errorf("%s: got the tables %q, want %q", c.require, got, c.tables)
			}
		}
	}
}

// The oracle is CEL itself, given the whole objects.
func TestTheIndexGivesWhatTheObjectsWould(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind string
		version          expr.Version
	}{
		{"networking.k8s.io/v1", "Ingress", expr.DefaultVersion},
		{"networking.k8s.io/v1", "Ingress", expr.OldestVersion},
		{"example.com/v1", "Schemaless", expr.DefaultVersion},
	} {
		for i, reading := range readings {
			t.Run(fmt.Sprint(c.kind, c.version, "-", i), func(t *testing.T) {
				t.Parallel()
				compareWithCEL(t, reading.require, c.apiVersion, c.kind, c.version)
			})
		}
	}
}

func compareWithCEL(t *testing.T, require, apiVersion, kind string, version expr.Version) {
	checker := expr.NewChecker(version, "lookups")
	checked, err := checker.Check(strings.ReplaceAll(require, "variables.names", namesVariable))
	testcluster.Must(t, err)
	oracle, err := checker.Env().Program(checked)
	testcluster.Must(t, err)
	set := frontend.Load(policyFor(t, apiVersion+"/"+kind, require), nil, frontend.Options{Options: convert.Options{Version: version}})
	output, diagnostics := set.Compile(compile.Options{Offline: true})
	if len(output.Indexes) != 1 {
		t.Fatal(diagnostics)
	}
	param, seen := &unstructured.Unstructured{}, map[eval.Verdict]bool{}
	judge := eval.New(output.Policies, eval.Context{Catalog: set.Catalog, Version: version, Params: []*unstructured.Unstructured{param}})
	for seed := range uint64(testcluster.Size(10, 200)) {
		r := rand.New(rand.NewPCG(seed, 1))
		objects, x := cluster(r, apiVersion, kind), index.New(output.Indexes[0].Plan)
		for _, o := range objects {
			x.Put(x.Plan.Tables[0].Source, &unstructured.Unstructured{Object: o.(map[string]any)})
		}
		*param = *x.Snapshot(frontendtest.Now).Param()
		for range 8 {
			object := question(r)
			holds, _, err := oracle.Eval(map[string]any{"object": object, "lookups": map[string]any{"all": objects}})
			testcluster.Must(t, err)
			got := judge.Judge(eval.Request{Kind: questions, Object: &unstructured.Unstructured{Object: object}})
			if seen[eval.Decide(got.Findings)] = true; (len(got.Findings) == 0) != holds.Value() || len(got.Findings) > 0 && got.Findings[0].Result != eval.Fail {
				t.Fatalf("seed %d: %s is %v of %v, but the findings are %v", seed, require, holds, object["spec"], got.Findings)
			}
		}
	}
	if len(seen) < 2 {
		t.Errorf("%s has only the verdicts %v, and so tests little", require, seen)
	}
}
