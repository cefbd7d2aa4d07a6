package enforce_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const (
	accepted = v1alpha1.ConditionAccepted
	enforced = v1alpha1.ConditionEnforced
)

func TestEveryServerEnforcesAnEditTheMomentItsStatusSaysSo(t *testing.T) {
	f := prepare(t)
	second := f.AddAPIServer(t)
	f.start("--api-server="+f.APIServers[0].URL, "--api-server="+second.URL)
	other := *f
	other.Cluster = &testcluster.Cluster{User: f.Via(t, second)}

	// Edits take turns among the ways a change can travel: in place, to a new policy, and to a tenant's.
	key := "limit"
	for edit, n := 0, testcluster.Size(9, 100); edit < n; edit++ {
		if edit == n*2/3 {
			f.remove(key)
			key = "NAMESPACE/limit"
		}
		limit, spec := 1+edit*7%10, ""
		if edit%3 == 2 {
			spec = "onError: Allow, "
		}
		f.applyAndWatch(key, spec+atMost(limit))
		if err := errors.Join(other.limitIs(limit), f.limitIs(limit)); err != nil {
			t.Fatalf("edit %d: %v", edit, err)
		}
	}
	f.await(key, enforced, "Proven", "2 API servers")

	second.Kill()
	f.apply(f.bylaw(key, atMost(20)))
	f.await(key, enforced, "ProofFailed", second.URL)
	second.Start(t)
	f.await(key, enforced, "Proven", "2 API servers")
}

// applyAndWatch returns the moment that a watch shows the edit enforced, which a poll would miss.
func (f *fixture) applyAndWatch(key, spec string) {
	f.t.Helper()
	f.apply(f.bylaw(key, spec))
	bylaw := controllertest.Bylaw(f.text(key))
	f.must(f.Client.Get(f.t.Context(), client.ObjectKeyFromObject(bylaw), bylaw))
	ctx, cancel := context.WithTimeout(f.t.Context(), testcluster.Patience)
	defer cancel()
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": bylaw.GetAPIVersion(), "kind": bylaw.GetKind() + "List"}}
	changes, err := f.Client.Watch(ctx, list, client.InNamespace(bylaw.GetNamespace()), client.MatchingFields{"metadata.name": bylaw.GetName()})
	f.must(err)
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if now, ok := change.Object.(*unstructured.Unstructured); ok {
			condition := meta.FindStatusCondition(enforce.StatusOf(now).Conditions, enforced)
			if condition != nil && condition.Status == metav1.ConditionTrue && condition.ObservedGeneration == bylaw.GetGeneration() {
				return
			}
		}
	}
	f.t.Fatalf("%s was not enforced in time", key)
}

// Reported as gatekeeper 4441.
func TestARemovedBylawLeavesNothingBehindAndSparesOthersPolicies(t *testing.T) {
	f := setUp(t)
	const compiled = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: bylaw-enforce-by-hand, labels: {app.kubernetes.io/managed-by: bylaw}}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [things], operations: [CREATE]}]}
  validations: [{expression: "true"}]
`
	f.apply(compiled)
	t.Cleanup(func() { f.Delete(t, compiled) })
	f.apply(f.bylaw("NAMESPACE/limit", atMost(2)) + "---" + f.bylaw("limit", atMost(2)))
	f.kubectl("wait", "--for=condition=Enforced", "--timeout=2m", "-n", f.namespace, "clusterbylaw/limit", "bylaw/limit")
	f.must(f.limitIs(2))
	if got := strings.Fields(f.kubectl("get", "clusterbylaw", "limit", "--no-headers")); !cmp.Equal(got[:5], []string{"limit", "Enforce", "True", "True", "Proven"}) {
		t.Errorf("kubectl get prints %q", got)
	}

	f.remove("limit")
	f.remove("NAMESPACE/limit")
	f.awaitGenerated(0)
	f.eventually(func() error { return f.submit(3) })
	f.kubectl("get", "validatingadmissionpolicy", "bylaw-enforce-by-hand")
}

func TestABrokenEditLeavesTheLastGoodVersionInForceThroughARestart(t *testing.T) {
	f := setUp(t)
	f.enforce("limit", atMost(2))
	f.apply(f.bylaw("limit", broken) + "---" + f.bylaw("never-good", broken))
	f.await("limit", accepted, "Invalid", "spec.rules[0].require", "bad CEL")
	f.await("limit", enforced, "LastGoodEnforced", "generation 1")
	f.await("never-good", enforced, "NotAccepted")
	f.must(f.limitIs(2))

	// With its policies gone too, only the record can bring the old version back.
	f.controller.Kill()
	f.kubectl("delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-l", "bylaw.dev/part=bylaws")
	f.controller.Start(t)
	f.enforce("neighbour", atMost(5))
	f.must(f.limitIs(2))

	// A bylaw that is made again under the same name has no past.
	f.controller.Kill()
	f.remove("limit")
	f.apply(f.bylaw("limit", broken))
	f.controller.Start(t)
	f.await("limit", enforced, "NotAccepted")
	f.eventually(func() error { return f.limitIs(5) })
}

func TestAValueThatCannotBeDecodedHarmsOnlyItsOwnBylaw(t *testing.T) {
	f := setUp(t)
	f.apply(f.bylaw("NAMESPACE/odd-condition", "exclude: [{conditions: [5]}], "+atMost(1)))
	f.apply(f.bylaw("NAMESPACE/odd-time", `exceptions: [{name: e, expires: "2030-01-01t00:00:00z", match: {names: [x]}}], `+atMost(1)))
	f.enforce("limit", atMost(2))
	f.await("NAMESPACE/odd-condition", accepted, "Invalid")
	f.await("NAMESPACE/odd-time", accepted, "Invalid")
	f.must(f.limitIs(2))
}

// Reported as kyverno 17474.
func TestAnExceptionEndsByItself(t *testing.T) {
	f := setUp(t)
	until := func(end time.Time) string {
		return fmt.Sprintf("exceptions: [{name: move, expires: %q, match: {namespaces: [NAMESPACE]}}], %s", end.Format(time.RFC3339), atMost(2))
	}
	f.enforce("limit", until(time.Now().Add(-24*time.Hour)))
	f.must(f.limitIs(2))

	end := time.Now().Add(8 * time.Second).Truncate(time.Second)
	f.enforce("limit", until(end))
	f.eventually(func() error {
		err := f.submit(3)
		if err != nil && time.Now().Before(end) {
			t.Fatalf("refused before the exception ended: %v", err)
		}
		return testcluster.Refusal(err, "at most 2 keys")
	})
}

func TestARestartWritesNothingAndAnEditOnlyWhatHoldsItsRules(t *testing.T) {
	f := setUp(t)
	f.apply(strings.Replace(f.bylaw("services", "rules: [{name: kind, field: spec.type, enum: [ClusterIP]}]"), "ConfigMap", "Service", 1))
	f.apply(f.bylaw("NAMESPACE/limit", atMost(9)))
	f.enforce("limit", atMost(2))
	controllertest.AwaitEnforced(t, f.Cluster, "services", f.text("NAMESPACE/limit"))
	f.awaitGenerated(10)
	state := func() map[string]string {
		all := f.generated()
		all["statuses"] = f.kubectl("get", "clusterbylaws,bylaws", "-A", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
		return all
	}
	before := state()

	f.controller.Restart(t)
	f.metric(`bylaw_bylaws{reason="Proven"}`, 3)
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("the restart wrote (-before +after):\n%s", diff)
	}
	f.enforce("limit", atMost(3))
	if got := f.metric(`bylaw_policy_writes_total{verb="put"}`, 1); got != 1 {
		t.Errorf("the restart and the edit wrote %v policies and bindings; want 1", got)
	}
}

func TestABylawOnEverythingCannotStopTheControllerFromTakingItBack(t *testing.T) {
	f := setUp(t, "--leader-elect")
	const everything = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: everything}
spec:
  action: Enforce
  existing: Deny
  controlPlane: Judge
  match: {resources: ["*", "*/*"], operations: ["*"]}
  rules: [{name: nothing, require: "false"}]
`
	f.apply(everything)
	f.await("everything", enforced, "Proven")
	f.must(testcluster.Refusal(f.Client.Delete(t.Context(), controllertest.Bylaw("everything")), "everything/nothing"))

	// These are the steps of docs/operations.md.
	f.kubectl("annotate", "validatingadmissionpolicy", "bylaw-sentinel", "bylaw.dev/paused=true")
	if condition := f.await("everything", enforced, "Paused"); condition.Status != metav1.ConditionUnknown {
		t.Errorf("while paused, Enforced is %s; want Unknown", condition.Status)
	}
	f.kubectl("delete", "validatingadmissionpolicybindings", "-l", "bylaw.dev/part=bylaws")
	f.eventually(func() error { return f.Client.Delete(t.Context(), controllertest.Bylaw("everything")) })
	f.kubectl("annotate", "validatingadmissionpolicy", "bylaw-sentinel", "bylaw.dev/paused-")

	f.enforce("limit", atMost(2))
	f.must(f.limitIs(2))
	f.awaitGenerated(3)
	if status := f.controller.Stop(t); status != 0 {
		t.Errorf("exit status = %d; want 0", status)
	}
}

func TestABylawThatRefusesEverythingLeavesTheClusterRunningAndCanBeRemoved(t *testing.T) {
	f := setUp(t, "--leader-elect")
	f.apply(`{apiVersion: v1, kind: Pod, metadata: {namespace: NAMESPACE, name: old}, spec: {containers: [{name: web, image: nginx}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: NAMESPACE, name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: everything}
spec:
  action: Enforce
  existing: Deny
  match: {resources: ["*", "*/*"], operations: ["*"]}
  rules: [{name: nothing, require: "false"}]
`)
	f.await("everything", enforced, "Proven")
	f.must(testcluster.Refusal(f.submit(0), "everything/nothing"))

	lease := "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-node-lease, name: NAMESPACE}, spec: {holderIdentity: %s}}"
	f.apply(fmt.Sprintf(lease, "a"))
	f.apply(fmt.Sprintf(lease, "b"))

	pods := func() string { return f.kubectl("get", "pods", "-n", v1alpha1.SystemNamespace, "-o", "name") }
	f.eventually(func() error { return wantLines(pods(), 2) })
	f.kubectl("delete", "pods", "--all", "-n", v1alpha1.SystemNamespace)
	f.eventually(func() error { return wantLines(pods(), 2) })

	f.kubectl("delete", "namespace", f.namespace, "--timeout=2m")
	f.remove("everything")
	f.awaitGenerated(0)
	f.WaitForPolicies(t)
}

func wantLines(text string, want int) error {
	if got := len(strings.Fields(text)); got != want {
		return fmt.Errorf("want %d lines, got %q", want, text)
	}
	return nil
}

func TestAStoredBylawThatOnlyThisReleaseRejectsStaysInForce(t *testing.T) {
	f := prepare(t)
	f.apply(f.bylaw("limit", `rules: [{name: size, field: data, maxItems: 2}, {name: typo, require: "!has(object.imutable)"}]`))
	f.kubectl("patch", "clusterbylaw", "limit", "--subresource=status", "--type=merge", "-p", `{"status": {"conditions": [{"type": "Accepted",
		"status": "True", "reason": "Compiled", "message": "", "observedGeneration": 1, "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`)
	f.apply(f.bylaw("NAMESPACE/no-values", "rules: [{name: r, field: data.a, enum: []}]"))
	f.start()
	f.await("NAMESPACE/no-values", accepted, "Invalid")
	f.await("limit", accepted, "Invalid", "imutable")
	f.await("limit", enforced, "LastGoodEnforced")
	f.must(f.limitIs(2))

	f.controller.Restart(t)
	f.enforce("neighbour", atMost(5))
	f.must(f.limitIs(2))
}
