package audit_test

import (
	"fmt"
	"os"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func deploymentOnce(f *fixture) {
	f.apply(deployment("web", "web:latest", 3) + deployment("fine", "fine:1", 1))
	f.awaitPods(4)
	f.declare("  action: Enforce" + noLatest)
	f.expect("Deployment/web: " + inTemplate + "web:latest is unpinned")
	f.expectEvents("Deployment/web: deployment/" + inTemplate + "web:latest is unpinned")

	uid, report := f.get("apps/v1", "Deployment", "web").GetUID(), f.reports()[0]
	want := openreports.Report{
		ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: uid}}},
		Source:     "bylaw",
		Scope:      &corev1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "deployment", Name: "web", UID: uid},
		Summary:    openreports.ReportSummary{Fail: 1},
		Results: []openreports.ReportResult{{
			Source: "bylaw", Policy: "deployment", Rule: "tag", Result: "fail", Scored: true,
			Description: "spec.template.spec.containers[0].image: web:latest is unpinned",
			Properties:  map[string]string{"action": "Enforce", "path": "spec.template.spec.containers[0].image"},
		}},
	}
	report.ObjectMeta = metav1.ObjectMeta{OwnerReferences: report.OwnerReferences}
	if diff := cmp.Diff(want, report, cmpopts.IgnoreFields(want, "TypeMeta", "Configuration"), cmpopts.IgnoreTypes(metav1.Timestamp{})); diff != "" {
		f.t.Error(diff)
	}

	// The old ReplicaSet stays, with the old template.
	f.apply(deployment("web", "web:2", 3))
	f.expect()
}

func cronJob(f *fixture) {
	const job = `{template: {spec: {restartPolicy: Never, containers: [{name: main, image: "backup:latest"}]}}}`
	f.apply(`{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: NS, name: backup}, spec: {schedule: "@yearly", suspend: true, jobTemplate: {spec: ` + job + `}}}`)
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {namespace: NS, name: backup-1, ` + f.ownedBy("batch/v1", "CronJob", "backup") + `}, spec: ` + job + `}`)
	f.awaitPods(1)
	f.declare("  action: Warn" + noLatest)
	f.expect("CronJob/backup: tag: spec.jobTemplate.spec.template.spec.containers[0].image: backup:latest is unpinned")

	f.Delete(f.t, "{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: cronjob, name: backup}}")
	f.expect()
}

func rollouts(f *fixture) {
	crd, err := os.ReadFile(testcluster.Corpus(f.t, "workloads/argo-rollouts/crds/rollout-crd.yaml"))
	testcluster.Must(f.t, err)
	f.declare("  action: Audit" + noLatest)
	f.awaitEnforced()

	// The kind comes after the policy. No Argo controller runs, so the test makes the ReplicaSet.
	f.Apply(f.t, string(crd))
	const rollout = "---\n{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {namespace: NS, name: %s}, spec: {%s}}\n"
	f.apply(fmt.Sprintf(rollout, "canary", template("canary", "canary:latest")))
	f.apply("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: NS, name: canary-1, " + f.ownedBy("argoproj.io/v1alpha1", "Rollout", "canary") +
		"}, spec: {replicas: 2, " + template("canary", "canary:latest") + "}}")
	f.apply(deployment("source", "source:1", 0) + fmt.Sprintf(rollout, "borrower", "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: source}"))
	f.awaitPods(2)
	canary := "Rollout/canary: " + inTemplate + "canary:latest is unpinned"
	f.expect(canary)

	f.apply(deployment("source", "source:latest", 0))
	f.expect(canary, "Rollout/borrower: "+inTemplate+"source:latest is unpinned", "Deployment/source: "+inTemplate+"source:latest is unpinned")
	f.apply(deployment("source", "source:2", 0))
	f.expect(canary)
}

func refusedPods(f *fixture) {
	f.declare("  action: Enforce\n  podControllers: None" + noLatest)
	f.awaitEnforced()
	f.apply(deployment("web", "web:latest", 2))
	f.expect("Deployment/web: " + inTemplate + "web:latest is unpinned")
	f.expectEvents("Deployment/web: refused/" + inTemplate + "web:latest is unpinned")
	f.awaitPods(0)
}

func podOnlyRule(f *fixture) {
	f.apply(deployment("web", "web:1", 1) + pod("bare", "web:1"))
	f.awaitPods(2)
	f.declare(`
  action: Audit
  podControllers: None
  match: {kinds: [Pod], namespaces: [NS]}
  rules: [{name: owned, require: has(object.metadata.ownerReferences), message: nothing would restart it}]`)
	f.expect("Pod/bare: owned: nothing would restart it")
}

func anyTop(f *fixture) {
	f.apply(testcluster.CRD{Kind: "Database", Plural: "databases"}.YAML() + `---
{apiVersion: example.com/v1, kind: Database, metadata: {namespace: NS, name: orders}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: NS, name: token}}`)
	database := f.ownedBy("example.com/v1", "Database", "orders")
	f.apply(pod("orders-0, "+database, "db:latest") + pod("orders-1, "+database, "db:latest") +
		pod("of-a-secret, "+f.ownedBy("v1", "Secret", "token"), "a:latest") +
		// The finalizer keeps it from the garbage collector, which checks the UID too.
		pod("forged, finalizers: [example.com/keep], ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: orders, uid: made-up}]", "b:latest"))
	f.declare("  action: Audit" + noLatest)
	f.expect("Database/orders: "+inPod+"db:latest is unpinned", "Pod/of-a-secret: "+inPod+"a:latest is unpinned", "Pod/forged: "+inPod+"b:latest is unpinned")
	for _, report := range f.reports() {
		if got := report.Results[0].Properties["object"]; report.Scope.Kind == "Database" && got != "Pod/orders-0" {
			f.t.Errorf("the violation is said to be in %q", got)
		}
	}
}
