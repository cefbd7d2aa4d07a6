package enforce_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// stream keeps sending violators. The function that it returns ends that, and fails the test if one was
// admitted or none was refused. A request that fails, as when the server is away, admits nothing.
func (f *fixture) stream(violators ...client.Object) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var sender sync.WaitGroup
	var refused, admitted int
	sender.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			for _, violator := range violators {
				switch err := f.Client.Create(ctx, violator.DeepCopyObject().(client.Object), client.DryRunAll); {
				case err == nil:
					admitted++
				case apierrors.IsInvalid(err) && strings.Contains(err.Error(), "denied request"):
					refused++
				}
			}
		}, 20*time.Millisecond)
	})
	return func() {
		f.t.Helper()
		cancel()
		sender.Wait()
		if f.t.Logf("%d violators were refused", refused); admitted > 0 || refused == 0 {
			f.t.Errorf("%d violators were admitted", admitted)
		}
	}
}

func TestNoViolatorIsAdmittedWhileBylawsChangeAndTheControllerIsKilled(t *testing.T) {
	f := setUp(t)
	random := rand.New(rand.NewPCG(4, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	// Every form of these two refuses its violator, and each change of form moves the rule to another policy.
	// A neighbour on one kind only makes the kinds part, and merge again when it goes.
	write := func(key, kinds, spec string) {
		f.apply(strings.Replace(f.bylaw(key, spec), "[ConfigMap]", kinds, 1))
	}
	forbid := func(label string) string {
		return fmt.Sprintf(`%s rules: [{name: r%d, require: "!has(object.metadata.labels) || !has(object.metadata.labels.%s)"}]`,
			pick("", "onError: Allow,", "existing: Deny,"), random.IntN(3), label)
	}
	const both = "[ConfigMap, ServiceAccount]"
	write("steady", both, forbid("cluster"))
	write("NAMESPACE/steady", both, forbid("tenant"))
	controllertest.AwaitEnforced(t, f.Cluster, "steady", f.text("NAMESPACE/steady"))

	var violators []client.Object
	for _, label := range []string{"cluster", "tenant"} {
		metadata := metav1.ObjectMeta{Namespace: f.namespace, Name: "sized", Labels: map[string]string{label: "x"}}
		violators = append(violators, &corev1.ConfigMap{ObjectMeta: metadata}, &corev1.ServiceAccount{ObjectMeta: metadata})
	}
	stop := f.stream(violators...)
	for range testcluster.Size(40, 400) {
		owner, label := "", "cluster"
		if random.IntN(2) == 0 {
			owner, label = "NAMESPACE/", "tenant"
		}
		neighbour := owner + pick("a", "z")
		switch random.IntN(8) {
		case 0, 1:
			write(owner+"steady", both, forbid(label))
		case 2:
			write(pick(neighbour, owner+"steady"), both, broken)
		case 3, 4:
			write(neighbour, pick("[ConfigMap]", "[ServiceAccount]", both), forbid("other"))
		case 5, 6:
			f.Delete(t, f.bylaw(neighbour, broken))
		case 7:
			f.controller.Restart(t)
		}
		<-time.After(time.Duration(random.IntN(1200)) * time.Millisecond) // This chooses the next moment, and waits for nothing.
	}
	write("steady", both, forbid("cluster"))
	write("NAMESPACE/steady", both, forbid("tenant"))
	controllertest.AwaitEnforced(t, f.Cluster, "steady", f.text("NAMESPACE/steady"))
	f.eventually(func() error {
		for name := range f.generated() {
			if strings.Contains(name, "-next-") {
				return fmt.Errorf("the bridge %s remains", name)
			}
		}
		return nil
	})
	stop()
}

// Reported as gatekeeper 4530.
func TestWithNoControllerRulesHoldAndOrdinaryWritesPassThroughARestart(t *testing.T) {
	f := setUp(t)
	f.apply(parameters("cluster", `{most: "2", registry: "registry.example.com/"}`) + `---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: images}
spec:
  action: Enforce
  match: {kinds: [Pod], namespaces: [NAMESPACE]}
  params: {configMap: {namespace: NAMESPACE, name: limits, delivery: Reference}}
  rules: [{name: registry, field: "containers[*].image", require: self.startsWith(params.registry)}]
`)
	f.enforce("limit", limitFrom("Compiled", "int(params.most)"))
	f.await("images", enforced, "Proven")
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "heartbeat"}}
	f.must(f.Client.Create(t.Context(), lease))

	f.controller.Kill()
	f.APIServers[0].Restart(t)
	lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now()}
	f.must(f.Client.Update(t.Context(), lease))
	f.must(f.limitIs(2))
	pod := func(image string) error {
		return f.TryApply(t, f.text("{apiVersion: v1, kind: Pod, metadata: {namespace: NAMESPACE, name: web}, spec: {containers: [{name: web, image: "+image+"}]}}"))
	}
	f.must(testcluster.Refusal(pod("nginx"), "images/registry"))
	f.must(pod("registry.example.com/nginx"))
}

func TestAStandbyTakesOverFromALeaderThatIsKilledInTheMiddleOfAChange(t *testing.T) {
	f := setUp(t, "--leader-elect")
	f.enforce("limit", atMost(2))
	first := f.controller
	health := testcluster.FreeAddress(t)
	f.start("--leader-elect", "--health-address="+health)
	f.eventually(func() error {
		_, ready := testcluster.Get("http://" + health + "/readyz")
		_, alive := testcluster.Get("http://" + health + "/healthz")
		return errors.Join(ready, alive)
	})
	if rounds := f.metric("bylaw_proof_round_seconds_count", 0); rounds > 0 {
		t.Errorf("the standby made %v rounds of proof", rounds)
	}

	stop := f.stream(f.sized(9))
	f.apply(f.bylaw("limit", "onError: Allow, "+atMost(3)))
	f.await("limit", accepted, "Compiled")
	first.Kill()
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(3))
	stop()
	f.controller.Stop(t)
	if holder := f.kubectl("get", "lease", "bylaw", "-n", "bylaw-system", "-o", "jsonpath={.spec.holderIdentity}"); holder != "" {
		t.Errorf("after a clean stop the lease is still held, by %s", holder)
	}
}

func TestAChangeIsFinishedAfterTheControlPlaneRestartsInTheMiddleOfIt(t *testing.T) {
	f := setUp(t, "--leader-elect")
	f.enforce("limit", atMost(2))
	stop := f.stream(f.sized(9))

	f.apply(f.bylaw("limit", "onError: Allow, "+atMost(3)))
	f.await("limit", accepted, "Compiled")
	f.Etcd.Restart(t)
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(3))

	// This outage lasts until the controller has lost its lease.
	f.apply(f.bylaw("limit", atMost(4)))
	f.await("limit", accepted, "Compiled")
	f.APIServers[0].Kill()
	f.eventually(func() error {
		if !strings.Contains(f.controller.Tail(), "starting afresh") {
			return errors.New("the controller has not given up its lease")
		}
		return nil
	})
	f.APIServers[0].Start(t)
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(4))
	stop()
	f.awaitGenerated(3)
	f.controller.Stop(t)
}

func TestARevokedRightShowsInTheStatusUntilItIsRestored(t *testing.T) {
	f := setUp(t)
	f.apply(f.bylaw("neighbour", atMost(5)))
	f.enforce("limit", atMost(2))
	restore := controllertest.Revoke(t, f.Cluster, "bylaw-enforce",
		authorizationv1.ResourceAttributes{Verb: "patch", Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicies"})
	f.apply(f.bylaw("limit", atMost(3)))
	f.await("limit", enforced, "WriteFailed", "forbidden", "validatingadmissionpolicies")
	f.await("neighbour", enforced, "Proven")
	f.must(f.limitIs(2))

	restore()
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(3))
}

func TestARuleHoldsWhileTheCRDOfItsKindComesChangesAndGoes(t *testing.T) {
	f := setUp(t)
	f.apply(`
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: widgets}
spec:
  action: Enforce
  match: {kinds: [example.com/Widget]}
  rules: [{name: size, field: spec.size, required: true, maximum: 3}]
`)
	f.await("widgets", enforced, "Proven")
	refused := func(spec string) {
		t.Helper()
		f.must(testcluster.Refusal(f.TryApply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: "+spec+"}"), "widgets/size"))
	}
	widgets := testcluster.CRD{Kind: "Widget", Plural: "widgets", Properties: "spec: {type: object, properties: {size: {type: integer}}}"}.YAML()
	f.apply(widgets)
	refused("{size: 4}")

	f.apply(strings.Replace(widgets, "size:", "width:", 1))
	f.await("widgets", accepted, "Invalid", "spec.rules[0].field")
	f.await("widgets", enforced, "LastGoodEnforced")
	f.WaitForPolicies(t)
	refused("{}")

	f.kubectl("delete", "crd", "widgets.example.com")
	f.await("widgets", enforced, "Proven")
	f.apply(widgets)
	refused("{size: 4}")
	f.kubectl("delete", "crd", "widgets.example.com")
}

func TestTheControllerGoesOnAfterItsOwnCRDIsDeletedAndInstalledAgain(t *testing.T) {
	f := setUp(t)
	f.apply(f.bylaw("NAMESPACE/limit", atMost(2)))
	f.enforce("limit", atMost(4))
	f.kubectl("delete", "crd", "bylaws.bylaw.dev")
	f.eventually(func() error { return f.limitIs(4) })
	f.enforce("limit", atMost(5))

	controllertest.Install(t, f.Cluster, "--features=enforce")
	f.enforce("NAMESPACE/limit", atMost(3))
	f.must(f.limitIs(3))
}

func TestTheOldestSupportedKubernetesGivesProofToo(t *testing.T) {
	f := alone(t, testcluster.Options{Version: testcluster.Oldest})
	f.start()
	f.apply(parameters("cluster", `{most: "3"}`))
	f.enforce("limit", byReference)
	f.must(f.limitIs(3))
	f.enforce("NAMESPACE/limit", atMost(2))
	f.must(f.limitIs(2))
	f.apply(f.bylaw("newer", `rules: [{name: r, require: "object.data.all(k, v, k != v)"}]`))
	f.await("newer", accepted, "Invalid", "1.30")
	if edits := f.metric(`bylaw_drift_repairs_total{change="edited"}`, 0); edits > 0 {
		t.Errorf("the controller took %v of the server's defaults for drift", edits)
	}
}
