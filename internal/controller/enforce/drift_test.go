package enforce_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// spareKeeper stands in for the keeper, since a reload that found none would freeze the parameters of later tests.
func (f *fixture) spareKeeper() {
	spare := validating.Keeper("ConfigMap")
	spare.VAP.ObjectMeta = metav1.ObjectMeta{Name: "spare-keeper"}
	spare.Bindings[0].ObjectMeta, spare.Bindings[0].Spec.PolicyName = spare.VAP.ObjectMeta, spare.VAP.Name
	f.ApplyObjects(f.t, spare.VAP, spare.Bindings[0])
	f.t.Cleanup(func() { f.must(f.Client.Delete(context.Background(), spare.Bindings[0])) })
}

func TestDriftIsRepairedAndReported(t *testing.T) {
	f := setUp(t)
	f.spareKeeper()
	f.enforce("limit", atMost(2))
	f.awaitGenerated(3)
	policy := strings.TrimSpace(f.kubectl("get", "validatingadmissionpolicies", "-l", "bylaw.dev/part=bylaws", "-o", "jsonpath={.items[0].metadata.name}"))
	drifts := map[string]float64{}
	for _, tamper := range []struct {
		change string
		args   []string
	}{
		{"edited", []string{"patch", "validatingadmissionpolicy", policy, "-p", `{"spec":{"matchConditions":[{"name":"never","expression":"false"}]}}`}},
		{"edited", []string{"patch", "validatingadmissionpolicybinding", policy, "-p", `{"spec":{"validationActions":["Audit"]}}`}},
		{"edited", []string{"label", "validatingadmissionpolicy", policy, "bylaw.dev/part-"}},
		{"deleted", []string{"delete", "validatingadmissionpolicy", policy, "--wait=false"}},
		{"deleted", []string{"delete", "validatingadmissionpolicybinding", policy, "--wait=false"}},
	} {
		rounds := f.metric("bylaw_proof_round_seconds_count", 0)
		f.kubectl(tamper.args...)
		drifts[tamper.change]++
		f.metric(fmt.Sprintf("bylaw_drift_repairs_total{change=%q}", tamper.change), drifts[tamper.change])
		f.metric("bylaw_proof_round_seconds_count", rounds+2)
		f.await("limit", enforced, "Proven")
		f.must(f.limitIs(2))
		f.awaitGenerated(3)
	}
	f.kubectl("delete", "validatingadmissionpolicybindings", "-l", "bylaw.dev/keeper", "--wait=false")
	f.kubectl("wait", "--for=create", "validatingadmissionpolicybinding/bylaw-keeper-configmap", "--timeout=2m")
	f.WaitForPolicies(t)
	if got := f.metric(`bylaw_drift_repairs_total{change="edited"}`, 0); got != drifts["edited"] {
		t.Errorf("counted %v edits; want %v", got, drifts["edited"])
	}
	f.AwaitEvent(t, "default", client.MatchingFields{"reason": "DriftRepaired", "involvedObject.name": policy}, "was deleted")
}

func TestAllBindingsComeBackAtOnceAndTheStatusIsTrueMeanwhile(t *testing.T) {
	f := alone(t, testcluster.Options{}, "--features=enforce")
	f.start()
	f.apply(f.bylaw("NAMESPACE/own", atMost(2)))
	f.enforce("limit", atMost(4))
	bindings := func() string {
		return f.kubectl("get", "validatingadmissionpolicybindings", "-l", "bylaw.dev/part,bylaw.dev/part!=proof", "-o", "name")
	}
	f.await("NAMESPACE/own", enforced, "Proven")
	all := bindings()

	// The later deletions take the sentinel from under a round of proof, which must not be waited out.
	for range 3 {
		f.kubectl("delete", "validatingadmissionpolicybindings", "--all", "--wait=false")
		f.eventually(func() error {
			if got := bindings(); got != all {
				return fmt.Errorf("want the bindings\n%s\ngot\n%s", all, got)
			}
			return nil
		})
	}
	f.enforce("limit", atMost(5))
	if failed := f.metric("bylaw_proof_failures_total", 0); failed > 0 && strings.Contains(f.controller.Tail(), "has not loaded") {
		t.Errorf("%v rounds ran out of time", failed)
	}

	restore := controllertest.Revoke(t, f.Cluster, "bylaw-enforce",
		authorizationv1.ResourceAttributes{Verb: "create", Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicybindings"})
	f.kubectl("delete", "validatingadmissionpolicybindings", "--all", "--wait=false")
	f.await("limit", enforced, "WriteFailed")
	f.await("NAMESPACE/own", enforced, "WriteFailed")
	restore()
	f.await("NAMESPACE/own", enforced, "Proven")
	f.must(f.limitIs(2))
}

func TestTheControllerConvergesOnWhatARestoredEtcdHolds(t *testing.T) {
	f := alone(t, testcluster.Options{}, "--features=enforce")
	f.start()
	f.enforce("limit", atMost(2))
	data, snapshot := strings.TrimPrefix(f.Etcd.Args[0], "--data-dir="), filepath.Join(t.TempDir(), "snapshot")
	offline := func(work func()) {
		f.APIServers[0].Kill()
		f.Etcd.Stop(t)
		work()
		f.Etcd.Start(t)
		f.APIServers[0].Start(t)
	}
	offline(func() { f.must(os.CopyFS(snapshot, os.DirFS(data))) })

	f.remove("limit")
	f.enforce("later", atMost(9))
	for i := range 200 {
		f.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAMESPACE, name: filler}, data: {n%d: x}}", i))
	}
	offline(func() {
		f.must(os.RemoveAll(data))
		f.must(os.CopyFS(data, os.DirFS(snapshot)))
	})

	stop := f.stream(f.sized(5))
	f.must(f.limitIs(2))
	f.enforce("limit", atMost(3))
	f.must(f.limitIs(3))
	f.awaitGenerated(3)
	stop()
}

func TestTheStatusNamesAnOlderCopyThatWasAppliedByHand(t *testing.T) {
	f := setUp(t)
	var written v1alpha1.ClusterBylaw
	f.enforce("limit", atMost(2))
	f.must(f.Client.Get(t.Context(), client.ObjectKey{Name: "limit"}, &written))
	output, _ := compile.Compile([]compile.Bylaw{{Name: "limit", Spec: written.Spec}}, compile.Options{Catalog: schema.BuiltIn(), Version: expr.OldestVersion})
	older := output.Policies[0]
	f.ApplyObjects(t, older.VAP, older.Bindings[0])

	f.apply(strings.Replace(f.bylaw("limit", atMost(2)), "Enforce", "Warn", 1))
	f.await("limit", enforced, "Proven", "`bylaw compile`", "ValidatingAdmissionPolicyBinding "+older.Bindings[0].Name)
	f.must(f.limitIs(2))

	f.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", older.VAP.Name)
	f.eventually(func() error {
		if message := f.await("limit", enforced, "Proven").Message; message != "proven on 1 API server" {
			return fmt.Errorf("the status still says %q", message)
		}
		return nil
	})
}

func TestAMutatingPolicyThatNoBylawAsksForIsCollected(t *testing.T) {
	f := alone(t, testcluster.Options{APIServerFlags: testcluster.MutationFlags}, "--features=enforce")
	f.apply(`
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: left, labels: {bylaw.dev/part: bylaws}}
spec:
  reinvocationPolicy: Never
  matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [things], operations: [CREATE]}]}
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: "remove", path: "/spec"}]'}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: left, labels: {bylaw.dev/part: bylaws}}
spec: {policyName: left}
`)
	f.start()
	// The policy goes only after a round of proof, for which the mutating sentinel must have answered.
	f.kubectl("wait", "--for=delete", "--timeout=2m", "mutatingadmissionpolicy/left", "mutatingadmissionpolicybinding/left")
	f.kubectl("get", "mutatingadmissionpolicy", "bylaw-sentinel-mutating")
	f.enforce("limit", atMost(2))
}
