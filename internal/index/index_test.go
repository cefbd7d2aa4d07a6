package index

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

var (
	hosts  = Source{Group: "example.com", Resource: "hosts"}
	byHost = Table{Source: hosts, Key: &Column{Path: fieldpath.Of("host")}, Unique: true, Row: &Shape{Form: Record, Fields: map[string]*Shape{
		"metadata": {Form: Record, Fields: map[string]*Shape{"namespace": {Form: Text}, "name": {Form: Text}}},
	}}}
)

func holding(namespace, name, host string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": namespace, "name": name}, "host": host}}
}

// finder returns a function that searches a snapshot as a policy would, for the names of the objects and the cost.
func finder(t *testing.T, table Table, s Snapshot) func(namespace, host string) (string, uint64) {
	table.Unique = false // Rows then asks what the table lacks.
	reader := Reader{Table: table, Data: expr.Template("params.data"), Requester: expr.Template("object.ns"), Share: func(_ string, e expr.Expr) expr.Expr { return e }}
	names := expr.Template(`_0.map(o, string(o.metadata.name)).join(",")`, reader.Rows(expr.Template("object.ns"), expr.Template("object.host")))
	checker := expr.NewChecker(expr.OldestVersion)
	checked, err := checker.Check(expr.Print(names))
	if err != nil {
		t.Fatal(err)
	}
	program, err := checker.Env().Program(checked)
	if err != nil {
		t.Fatal(err)
	}
	params := s.Param().Object
	return func(namespace, host string) (string, uint64) {
		found, details, err := program.Eval(map[string]any{"params": params, "object": map[string]any{"ns": namespace, "host": host}})
		if err != nil {
			return err.Error(), 0
		}
		return found.Value().(string), *details.ActualCost()
	}
}

func TestALargeIndexFitsAndIsCheapToSearch(t *testing.T) {
	const count = 20_000
	host := func(i int) string { return fmt.Sprintf("service-%d.apps.example.com", i) }
	x := New(Plan{Tables: []Table{byHost}})
	for i := range count {
		x.Put(hosts, holding(fmt.Sprint("team-", i%200), fmt.Sprint("ingress-", i), host(i)))
	}
	s := x.Snapshot(time.Time{})
	if s.Problems != nil || s.Objects != count || len(s.ConfigMap.Data) > 2*mostBuckets {
		t.Fatalf("got %d objects in %d keys and %d bytes, and %v", s.Objects, len(s.ConfigMap.Data), s.Bytes, s.Problems)
	}
	find := finder(t, byHost, s)
	for i := 0; i < count; i += 37 {
		if got, cost := find("", host(i)); got != fmt.Sprint("ingress-", i) || cost > 10_000 {
			t.Fatalf("%s: got %q at a cost of %d", host(i), got, cost)
		}
	}
	for _, absent := range []string{"", "a", "zz.zz", host(count), "service-1", "apps.example.com"} {
		if got, _ := find("", absent); got != "" {
			t.Errorf("%q: got %q", absent, got)
		}
	}
}

func TestAFullIndexFailsOnlyWhereItMust(t *testing.T) {
	byNamespace, oneList := byHost, byHost
	byNamespace.ByNamespace, oneList.Key = true, nil
	for table, wantInShop := range map[*Table]string{&byNamespace: "web", &byHost: "web", &oneList: "the index of hosts.example.com is unavailable"} {
		x := New(Plan{Tables: []Table{*table}})
		x.Put(hosts, holding("shop", "web", "a"))
		for i := range 5000 {
			x.Put(hosts, holding("greedy", fmt.Sprint(strings.Repeat("n", 240), i), fmt.Sprint(i)))
		}
		s := x.Snapshot(time.Time{})
		if len(s.Problems) != 1 || s.Problems[0].Reason != ReasonFull || s.Bytes > MaxBytes {
			t.Errorf("got %d bytes and %v", s.Bytes, s.Problems)
		}
		find := finder(t, *table, s)
		if got, _ := find("shop", "a"); !strings.Contains(got, wantInShop) {
			t.Errorf("in shop got %q, want %q", got, wantInShop)
		}
		if got, _ := find("greedy", "new"); !strings.Contains(got, "see the status") {
			t.Errorf("in greedy got %q, want an error", got)
		}
	}
}

func TestAFullIndexNeverMissesAValueAndRarelyDoubtsAFreeOne(t *testing.T) {
	const count = 40_000
	host := func(i int) string { return fmt.Sprintf("service-%d.apps.example.com", i) }
	odd := []string{"", ".", "żółć.例え", "a|b", "\"\\ ~", strings.Repeat("|", 2*longestKey), strings.Repeat("é", 2*longestKey), "shared"}
	x := New(Plan{Tables: []Table{byHost}})
	x.Put(hosts, holding("shop", "web", "shared"))
	for i := range count {
		x.Put(hosts, holding("greedy", fmt.Sprint("ingress-", i), host(2*i)))
	}
	for i, value := range odd {
		x.Put(hosts, holding("greedy", fmt.Sprint("odd-", i), value))
	}
	s := x.Snapshot(time.Time{})
	if len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Message, "1 namespaces, the largest being greedy") {
		t.Fatalf("got %v", s.Problems)
	}
	find, doubted := finder(t, byHost, s), 0
	for i := 0; i < count; i += 40 {
		odd = append(odd, host(2*i))
		if got, cost := find("shop", host(2*i+1)); got != "" || cost > 10_000 {
			doubted++
		}
	}
	for _, held := range odd {
		if got, _ := find("shop", held); !strings.Contains(got, "may lack this value") {
			t.Errorf("%q: got %q, want an error", held, got)
		}
	}
	if doubted > 1 {
		t.Errorf("%d of 1,000 free values fail or are costly", doubted)
	}
}

func TestTheLargestShareGoesFirstWhicheverTableHasIt(t *testing.T) {
	others, long := byHost, strings.Repeat("n", 240)
	others.Resource = "others"
	x := New(Plan{Tables: []Table{byHost, others}})
	for i := range 2400 {
		x.Put(hosts, holding(fmt.Sprint("team-", i%10), fmt.Sprint(long, i), fmt.Sprint(i)))
	}
	for i := range 1800 {
		x.Put(others.Source, holding("greedy", fmt.Sprint(long, i), fmt.Sprint(i)))
	}
	if s := x.Snapshot(time.Time{}); len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Message, "others.example.com of 1 namespaces") {
		t.Errorf("got %v", s.Problems)
	}
}

func TestOnlyAChangeToWhatIsKeptCounts(t *testing.T) {
	x, web := New(Plan{Tables: []Table{byHost}}), holding("shop", "web", "a")
	x.Put(hosts, web)
	if web.SetLabels(map[string]string{"app": "web"}); x.Put(hosts, web) {
		t.Error("a label changed an index of hosts")
	}
	if !x.Put(hosts, holding("blog", "web", "a")) || len(x.Snapshot(time.Time{}).Duplicates) != 1 {
		t.Errorf("got the duplicates %v, want one", x.Snapshot(time.Time{}).Duplicates)
	}
	if !x.Delete(hosts, types.NamespacedName{Namespace: "shop", Name: "web"}) || x.Snapshot(time.Time{}).Duplicates != nil {
		t.Errorf("after the deletion got the duplicates %v", x.Snapshot(time.Time{}).Duplicates)
	}
}

func TestASecretsDataNeverGetsIn(t *testing.T) {
	secrets := Source{Resource: "secrets"}
	whole := &Shape{Form: Any, Elem: &Shape{Form: Any, Elem: &Shape{Form: Any, Elem: &Shape{Form: Scalar}}}}
	x, secret := New(Plan{Tables: []Table{{Source: secrets, Row: whole}}}), holding("shop", "login", "public")
	secret.Object["data"], secret.Object["stringData"] = map[string]any{"a": "hidden"}, map[string]any{"a": "hidden"}
	secret.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: "hidden"})
	x.Put(secrets, secret)
	if text := fmt.Sprint(x.Snapshot(time.Time{}).ConfigMap.Data); strings.Contains(text, "hidden") || !strings.Contains(text, "public") {
		t.Errorf("got %s", text)
	}
}
