package audit_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestReports(t *testing.T) {
	c, _ := start(t)
	run(t, c, "they follow policies, parameters and namespaces", "edits", followsEdits)
	run(t, c, "an exception that has ended hides nothing", "expiry", endedException)
	run(t, c, "a tenant's bylaw is reported in its own namespace only", "tenant", tenantsBylaw)
	run(t, c, "cluster-scoped objects are reported, and Secrets are not", "scopes", scopes)
	run(t, c, "a Deployment is reported once, until it is mended", "deployment", deploymentOnce)
	run(t, c, "a CronJob is reported for its Jobs and their Pods", "cronjob", cronJob)
	run(t, c, "a Rollout is reported by its own template or its workload's", "rollout", rollouts)
	run(t, c, "an owner whose Pods are refused is reported", "refused", refusedPods)
	run(t, c, "a rule on what only Pods have is not held against templates", "bare", podOnlyRule)
	run(t, c, "any kind can be the top, but only with the right UID", "owners", anyTop)
	run(t, c, "status, violations and explain show them", "commands", commands)
	run(t, c, "the controller may list only the kinds in use, and never Secrets", "rights", onlyTheRightsInUse)
}

func followsEdits(f *fixture) {
	params := func(tag string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NS, name: tags, labels: {bylaw.dev/params: cluster}}, data: {banned: " + tag + "}}"
	}
	spec := func(require string) string {
		return `
  action: Audit
  match: {kinds: [Pod], namespaceSelector: {matchLabels: {audited: NS}}}
  params: {configMap: {namespace: NS, name: tags, delivery: Reference}}
  rules: [{name: tag, field: "containers[*].image", require: "` + require + `", message: banned}]`
	}
	a, b := "Pod/a: "+inPod+"banned", "Pod/b: "+inPod+"banned"
	f.apply(pod("a", "app:old") + pod("b", "app:older") + "---\n" + params("old"))
	f.declare(spec("!self.endsWith(params.banned)"))
	f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {audited: NS}}}")
	f.expect(a)

	f.apply(params("older"))
	f.expect(b)

	// A broken edit leaves the last good version in force, in reports too.
	f.declare(spec("self.("))
	f.apply(pod("c", "app:older"))
	f.expect(b, "Pod/c: "+inPod+"banned")

	f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")
	f.expect()
	f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {audited: NS}}}")
	f.declare(spec("self != 'app:old'"))
	f.expect(a)

	f.Delete(f.t, f.bylaw())
	f.expect()
}

// Kyverno issue 17474.
func endedException(f *fixture) {
	f.apply(pod("ended", "a:latest") + pod("ending", "b:latest") + pod("lasting", "c:latest"))
	exception := func(name string, left time.Duration) string {
		return fmt.Sprintf("  - {name: %s, expires: %q, match: {names: [%[1]s]}}\n", name, time.Now().Add(left).Format(time.RFC3339))
	}
	declare := func(ending time.Duration) {
		f.declare("  action: Enforce" + noLatest + "  exceptions:\n" + exception("ended", -24*time.Hour) + exception("ending", ending) + exception("lasting", 24*time.Hour))
	}
	declare(time.Hour)
	f.expect("Pod/ended: " + inPod + "a:latest is unpinned")
	declare(8 * time.Second)
	f.expect("Pod/ended: "+inPod+"a:latest is unpinned", "Pod/ending: "+inPod+"b:latest is unpinned")
}

func tenantsBylaw(f *fixture) {
	neighbour := *f
	neighbour.namespace = "neighbour"
	f.Namespace(f.t, "neighbour", nil)
	neighbour.apply(pod("a", "a:latest"))
	f.apply(pod("a", "a:latest") + `---
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: NS, name: own}
spec:
  action: Warn
  match: {kinds: [Pod]}
  rules: [{name: tag, field: "containers[*].image", pattern: ':[0-9]', message: unpinned}]`)
	f.expect("Pod/a: " + inPod + "unpinned")
	if got := f.reports()[0].Results[0].Policy; got != "tenant/own" {
		f.t.Errorf("the policy is named %q", got)
	}
	// The neighbour's own violation shows that its namespace has been judged.
	neighbour.declare("  action: Audit" + noLatest)
	neighbour.expect("Pod/a: " + inPod + "a:latest is unpinned")
}

func scopes(f *fixture) {
	f.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "odd:name", labels: {audited: NS}}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: NS, name: token, labels: {audited: NS}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NS, name: plain, labels: {audited: NS}}}`)
	f.declare(`
  action: Audit
  match: {kinds: [ClusterRole, Secret, ConfigMap], objectSelector: {matchLabels: {audited: NS}}}
  rules:
  - {name: team, field: metadata.labels.team, required: true, message: is missing}
  - {name: faulty, require: "object.kind != 'ConfigMap' || object.data.size == '1'"}
  - {name: undecidable, require: "authorizer.path('/').check('get').allowed()"}`)
	cluster := *f
	cluster.namespace = ""
	cluster.expect("ClusterRole/odd:name: team: metadata.labels.team: is missing")
	f.expect("ConfigMap/plain: team: metadata.labels.team: is missing", "ConfigMap/plain: faulty: the rule cannot be evaluated: no such key: data")
	if got, want := f.reports()[0].Summary, (openreports.ReportSummary{Fail: 1, Error: 1, Skip: 1}); got != want {
		f.t.Errorf("the summary is %+v, not %+v", got, want)
	}
	f.Delete(f.t, f.bylaw())
	cluster.expect()
}

func TestARestartWritesNothingAndTamperingIsUndone(t *testing.T) {
	f := setUp(t, "restart")
	f.apply(deployment("web", "web:latest", 2) + `---
{apiVersion: openreports.io/v1alpha1, kind: Report, metadata: {namespace: NS, name: foreign}, scope: {kind: Pod, name: x}, results: [{policy: p, rule: r, message: m}]}`)
	f.awaitPods(2)
	f.declare("  action: Audit" + noLatest)
	foreign, web, late := "Pod/x: r: m", "Deployment/web: "+inTemplate+"web:latest is unpinned", "Pod/late: "+inPod+"a:latest is unpinned"
	f.expect(foreign, web)
	f.expectEvents("Deployment/web: restart/" + inTemplate + "web:latest is unpinned")
	ours := func() openreports.Report {
		reports := f.reports()
		return reports[slices.IndexFunc(reports, func(r openreports.Report) bool { return r.Scope.Name == "web" })]
	}
	before := ours()

	f.controller.Kill()
	f.apply(pod("late", "a:latest"))
	f.controller.Start(t)
	f.expect(foreign, web, late)
	f.expectEvents("Deployment/web: restart/"+inTemplate+"web:latest is unpinned", "Pod/late: restart/"+inPod+"a:latest is unpinned")
	if diff := cmp.Diff(before, ours()); diff != "" {
		t.Errorf("the restart changed a report: %s", diff)
	}

	for _, tamper := range [][]string{{"patch", "--type=merge", `--patch={"results":null}`}, {"label", "app.kubernetes.io/managed-by-"}, {"delete"}} {
		_, err := f.Kubectl(t, "", slices.Concat([]string{"-n", f.namespace, tamper[0], "report", before.Name}, tamper[1:])...)
		testcluster.Must(t, err)
		f.expect(foreign, web, late)
	}
}

func TestAKindThatCannotBeListedKeepsItsReportsAndHoldsUpNoOther(t *testing.T) {
	f := setUp(t, "unreadable")
	const limits = "---\n{apiVersion: v1, kind: LimitRange, metadata: {namespace: NS, name: web, labels: {%s}}, spec: {limits: []}}\n"
	f.apply(fmt.Sprintf(limits, ""))
	f.declare(`
  action: Audit
  match: {kinds: [LimitRange, ConfigMap], namespaces: [NS], names: [web]}
  rules: [{name: team, field: metadata.labels.team, required: true, message: is missing}]`)
	const missing = "/web: team: metadata.labels.team: is missing"
	f.expect("LimitRange" + missing)

	f.controller.Kill()
	_, err := f.Kubectl(t, "", "patch", "clusterrole", "bylaw-audit", "--type=json", `--patch=[{"op":"remove","path":"/rules/1"}]`)
	testcluster.Must(t, err)
	_, err = f.Kubectl(t, "", "patch", "clusterrole", "bylaw-audit-kinds", "--type=merge", `--patch={"rules":null}`)
	testcluster.Must(t, err)
	f.AsServiceAccount(t, "bylaw-system", "bylaw").AwaitRight(t, authorizationv1.ResourceAttributes{Verb: "list", Resource: "limitranges"}, false)
	f.apply(fmt.Sprintf(limits, "team: shop") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NS, name: web}}")
	f.controller.Start(t)
	f.expect("LimitRange"+missing, "ConfigMap"+missing)

	controllertest.Install(t, f.Cluster, features)
	f.expect("ConfigMap" + missing)
}

// Kyverno issues 2674 and 8974.
func TestReportsStayBoundedAndTotalsExactUnderChurn(t *testing.T) {
	const (
		pods, churn = 2000, 300
		mostReports = 501
	)
	f := setUp(t, "churn")
	f.declare("  action: Audit" + noLatest)
	violator := func(i int) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: fmt.Sprintf("pod-%04d", i)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:latest"}}},
		}
	}
	each := func(from, to int, do func(i int) error) {
		var group errgroup.Group
		group.SetLimit(8)
		for i := from; i < to; i++ {
			group.Go(func() error { return do(i) })
		}
		testcluster.Must(t, group.Wait())
	}
	expectTotal := func(want int) {
		testcluster.Eventually(t, func() error {
			reports, total := f.reports(), 0
			if len(reports) > mostReports {
				t.Fatalf("there are %d reports", len(reports))
			}
			for _, report := range reports {
				total += report.Summary.Fail
				if len(report.Results) != 1 {
					t.Fatalf("%s has %d results", report.Name, len(report.Results))
				}
			}
			if total != want || len(reports) != mostReports {
				return fmt.Errorf("%d reports count %d violations, not %d", len(reports), total, want)
			}
			return nil
		})
	}

	each(0, pods, func(i int) error { return f.Client.Create(t.Context(), violator(i)) })
	expectTotal(pods)
	// Of each two Pods that go, one is replaced. They are taken from those with a report and those without.
	each(0, churn, func(i int) error {
		if err := f.Client.Delete(t.Context(), violator(i*5)); err != nil || i%2 == 0 {
			return err
		}
		return f.Client.Create(t.Context(), violator(pods+i))
	})
	expectTotal(pods - churn/2)

	f.Delete(t, f.bylaw())
	f.expect()
}
