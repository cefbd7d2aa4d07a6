package lookup_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestWithTheControllerDown(t *testing.T) {
	f := setUp(t, testcluster.Options{}, "enforce,audit")
	f.Apply(t, ingress("shop", "web", "a.example.com")+uniqueHosts)
	controllertest.AwaitEnforced(t, f.Cluster, "hosts")
	f.controller.Kill()

	f.await(t, ingress("blog", "other", "a.example.com"), "is taken")
	f.Apply(t, ingress("shop", "first", "b.example.com"))
	f.Apply(t, ingress("blog", "second", "b.example.com"))

	f.controller.Start(t)
	f.await(t, ingress("blog", "third", "b.example.com"), "is taken")
	f.AwaitEvent(t, "blog", client.MatchingFields{"reason": "Duplicate", "involvedObject.name": "second"}, "b.example.com is taken")
	f.awaitStatus(t, "hosts", func(s v1alpha1.IndexStatus) bool { return s.Duplicates == 1 })
	reportsAre := func(want string) func() error {
		return func() error {
			got, err := f.Kubectl(t, "", "get", "reports.openreports.io", "-A", "-o", "jsonpath={.items[*].scope.name}")
			if err == nil && strings.TrimSpace(got) != want {
				return fmt.Errorf("there are reports on %q, want %q", got, want)
			}
			return err
		}
	}
	testcluster.Eventually(t, reportsAre("second"))

	f.Delete(t, ingress("shop", "first", "b.example.com"))
	f.awaitStatus(t, "hosts", func(s v1alpha1.IndexStatus) bool { return s.Duplicates == 0 })
	testcluster.Eventually(t, reportsAre(""))
}

var (
	namespaces = []string{"shop", "blog"}
	hasBudget  = bylaw("budgets", `match: {kinds: [Deployment]}, lookups: [{name: budgets, kind: policy/PodDisruptionBudget}],
  rules: [{name: has-budget, require: "lookups.budgets.exists(b, b.spec.selector.matchLabels == object.spec.selector.matchLabels)"}]`)
)

func labelsOf(n int) string {
	return []string{"{app: a}", "{app: b}", "{app: a, tier: web}", "{tier: web}"}[n%4]
}

func budget(namespace, name string, n int) string {
	return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: %s, name: %s}, spec: {selector: {matchLabels: %s}}}\n", namespace, name, labelsOf(n))
}

func deployment(namespace string, n int) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: probe}, spec: {selector: {matchLabels: %s},
 template: {metadata: {labels: %[2]s}, spec: {containers: [{name: c, image: i}]}}}}`, namespace, labelsOf(n))
}

const hostCount = 12

func host(n int) string { return fmt.Sprintf("h%d.example.com", n%hostCount) }

// Writers change objects at once while the controller is killed and started. Each time that they
// stop, the server must come to give the verdicts that `check` gives on the objects that it holds.
// The server is the oldest supported, whose CEL reads maps in another way than the other tests' does.
func TestTheServerComesToAgreeWithCheck(t *testing.T) {
	f := setUp(t, testcluster.Options{Version: testcluster.Oldest}, "enforce")
	f.Apply(t, uniqueHosts+hasBudget)
	controllertest.AwaitEnforced(t, f.Cluster, "hosts", "budgets")
	seen := map[string]bool{}
	for seed := range uint64(testcluster.Size(3, 30)) {
		var writers sync.WaitGroup
		for writer := range uint64(3) {
			writers.Go(func() { f.churn(t, rand.New(rand.NewPCG(seed, writer)), writer) })
		}
		time.Sleep(time.Duration(rand.New(rand.NewPCG(seed, 9)).IntN(300)) * time.Millisecond) // The moment of the kill, and no wait for anything.
		f.controller.Restart(t)
		writers.Wait()

		checker := frontendtest.Checker(t, frontend.Load(frontendtest.Objects(t, uniqueHosts+hasBudget), f.objects(t), frontend.Options{}))
		for n := range hostCount {
			for _, probe := range []string{ingress(namespaces[n%2], "probe", host(n)), deployment(namespaces[n/4%2], n)} {
				judged, refusal := checker.Judge(check.Create(frontendtest.Objects(t, probe)[0])), ""
				if seen[judged.Kind+string(judged.Verdict)] = true; judged.Verdict == eval.Deny {
					refusal, _, _ = strings.Cut(judged.Findings[0].Message, " (also in")
				}
				f.await(t, probe, refusal)
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("the probes had only the verdicts %v", seen)
	}
}

func (f *fixture) churn(t *testing.T, r *rand.Rand, writer uint64) {
	for range 30 {
		namespace, name := namespaces[r.IntN(2)], fmt.Sprintf("w%d-%d", writer, r.IntN(2))
		text := ingress(namespace, name, host(r.IntN(hostCount)))
		if r.IntN(2) == 0 {
			text = budget(namespace, name, r.IntN(4))
		}
		var err error
		if r.IntN(3) == 0 {
			err = client.IgnoreNotFound(f.Client.Delete(t.Context(), testcluster.Objects(t, text)[0]))
		} else {
			err = f.TryApply(t, text)
		}
		// At no moment may the index be missing or broken.
		if err != nil && !strings.Contains(err.Error(), "is taken") {
			t.Error(err)
		}
	}
}

func (f *fixture) objects(t *testing.T) (objects []*manifest.Object) {
	for _, kind := range []schema.GroupVersionKind{{Group: "networking.k8s.io", Version: "v1", Kind: "IngressList"}, {Group: "policy", Version: "v1", Kind: "PodDisruptionBudgetList"}} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		testcluster.Must(t, f.Client.List(t.Context(), &list))
		for i := range list.Items {
			objects = append(objects, &manifest.Object{Unstructured: &list.Items[i]})
		}
	}
	return objects
}
