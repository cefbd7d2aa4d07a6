// Package upgrade_test has today's install and controller take over what an earlier release stored.
//
// To record the fixture with another release:
//
//	go test ./test/upgrade -record=/path/to/bylaw
package upgrade_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

func object(kind, namespace, name, rest string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: %s, name: %s}, %s}", kind, namespace, name, rest)
}

func pod(namespace, image, more string) string {
	return object("Pod", namespace, "new", "spec: {containers: [{name: web, image: "+image+"}], "+more+"}")
}

// requests maps each object to the rule that must refuse it, or to nothing if it must be admitted.
// Each violator breaks one rule alone.
var requests = map[string]string{
	pod("shop", "registry.example.com/web", ""):                                                             "",
	pod("security", "nginx", ""):                                                                            "",
	object("ConfigMap", "billing", "new", "data: {owner: tina}"):                                            "",
	object("ServiceAccount", "acme", "guest", ""):                                                           "",
	pod("shop", "nginx", ""):                                                                                "registry/approved",
	pod("shop", "registry.example.com/web", "hostPID: true"):                                                "host/processes",
	object("ServiceAccount", "acme", "root", ""):                                                            "accounts/name",
	object("ConfigMap", "acme", "new", ""):                                                                  "owner/named",
	object("ConfigMap", "shop", "new", ""):                                                                  "owner/named",
	object("ConfigMap", "billing", "new", "data: {owner: a, card: b}"):                                      "edited/no-cards",
	object("ServiceAccount", "billing", "guest", ""):                                                        "named/no-guests",
	"{apiVersion: v1, kind: Namespace, metadata: {name: new, labels: {acme.tree.hnc.x-k8s.io/depth: '1'}}}": "tree-namespace/",
}

// stream sends the requests over and over until it is stopped, and fails the test on any wrong verdict.
func stream(t *testing.T, c *testcluster.Cluster) (stop func()) {
	objects := map[string]client.Object{}
	for text := range requests {
		objects[text] = testcluster.Objects(t, text)[0]
	}
	rounds, wrong := 0, map[string]error{}
	send := func(context.Context) {
		for text, rule := range requests {
			err := c.Client.Create(context.Background(), objects[text].DeepCopyObject().(client.Object), client.DryRunAll)
			if rule != "" {
				err = testcluster.Refusal(err, rule)
			}
			if err != nil {
				wrong[text] = err
			}
		}
		rounds++
	}
	// The first round shows that the fixture is in force.
	testcluster.Eventually(t, func() error {
		clear(wrong)
		if send(t.Context()); len(wrong) > 0 {
			return fmt.Errorf("before the upgrade: %v", wrong)
		}
		return nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	sender.Go(func() { wait.UntilWithContext(ctx, send, 50*time.Millisecond) })
	stop = sync.OnceFunc(func() {
		cancel()
		sender.Wait()
		t.Logf("%d rounds of %d requests", rounds, len(requests))
		for text, err := range wrong {
			t.Errorf("%s: %v", text, err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func TestAnUpgradeOpensNoGapAndLosesNothing(t *testing.T) {
	if *recordWith != "" {
		t.Run("record", func(t *testing.T) { record(t, *recordWith) })
	}
	c := newCluster(t)
	restored := restore(t, c)
	stop := stream(t, c)

	controllertest.Install(t, c)
	controllertest.Start(t, c)
	awaitTakeOver(t, c)
	stop()

	for _, old := range restored {
		keeps(t, c, old)
	}
	awaitOutput(t, c, "hostNetwrk", "get clusterbylaw host -o jsonpath={.status}")
	opensTheTree(t, c)
	reopensTheRoute(t, c)
}

// awaitTakeOver waits until today's controller has rewritten the policies. The stored statuses say
// Proven from the start, so it edits each bylaw in a way that changes no verdict.
func awaitTakeOver(t *testing.T, c *testcluster.Cluster) {
	keys := []string{"registry", "accounts", "acme/owner"}
	for _, key := range keys {
		described := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"description": "upgraded"}}`))
		testcluster.Must(t, c.Client.Patch(t.Context(), controllertest.Bylaw(key), described))
	}
	controllertest.AwaitEnforced(t, c, keys...)
	testcluster.Eventually(t, func() error {
		var bindings admissionv1.ValidatingAdmissionPolicyBindingList
		if err := c.Client.List(t.Context(), &bindings); err != nil {
			return err
		}
		for _, binding := range bindings.Items {
			if strings.Contains(binding.Name, "-next-") {
				return fmt.Errorf("%s still stands in for another binding", binding.Name)
			}
		}
		return nil
	})
	c.WaitForPolicies(t)
}

// keeps fails unless an object of a user's, or a copy of one, is still the same object with the same contents.
func keeps(t *testing.T, c *testcluster.Cluster, old *unstructured.Unstructured) {
	if home := old.GetNamespace(); home == v1alpha1.SystemNamespace || home == "" && !slices.Contains([]string{"Namespace", "ClusterBylaw", "HNCConfiguration"}, old.GetKind()) {
		return
	}
	now := old.DeepCopy()
	testcluster.Must(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(old), now))
	unstructured.RemoveNestedField(now.Object, "spec", "description")
	essence := func(o *unstructured.Unstructured) []any {
		parts := []any{o.GetUID(), o.GetDeletionTimestamp(), o.Object["data"], o.Object["subjects"]}
		for key := range old.GetLabels() {
			parts = append(parts, o.GetLabels()[key] == old.GetLabels()[key])
		}
		if o.GetKind() == "HTTPRoute" {
			return parts // It is closed more firmly now.
		}
		return append(parts, o.Object["spec"])
	}
	if diff := cmp.Diff(essence(old), essence(now)); diff != "" && old.GetName() != v1alpha1.SystemNamespace {
		t.Errorf("%s %s/%s (-before +after):\n%s", old.GetKind(), old.GetNamespace(), old.GetName(), diff)
	}
}

// opensTheTree expects self-service where there were children, and governed subnamespaces.
func opensTheTree(t *testing.T, c *testcluster.Cluster) {
	create := func(user *testcluster.User, text string) error {
		_, err := user.DryRun(t, testcluster.Objects(t, text)[0])
		return err
	}
	tenant := c.As(t, "tina")
	const anchor = "{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: %s, name: new}}"
	testcluster.Eventually(t, func() error {
		return testcluster.Refusal(create(tenant, fmt.Sprintf(anchor, "security")), "is not open")
	})
	for _, parent := range []string{"acme", "shop", "billing"} {
		testcluster.Eventually(t, func() error { return create(tenant, fmt.Sprintf(anchor, parent)) })
	}
	testcluster.Eventually(t, func() error {
		return testcluster.Refusal(create(c.User, object("ServiceAccount", "shop", "root", "")), "accounts/name")
	})
}

func reopensTheRoute(t *testing.T, c *testcluster.Cluster) {
	awaitOutput(t, c, "ClosedService UnmetCriticalPolicy", "-n shop get httproute web -o jsonpath={.spec.rules[0]['backendRefs','filters']..kind}")
	awaitOutput(t, c, "1", "-n security get offer sso -o jsonpath={.status.closed}")
	answer(t, c, "Accepted")
	awaitOutput(t, c, `[{"backendRefs":[{"group":"","kind":"Service","name":"web","port":80,"weight":1}],"matches":[{"path":{"type":"PathPrefix","value":"/"}}]}]`,
		"-n shop get httproute web -o jsonpath={.spec.rules}")
}
