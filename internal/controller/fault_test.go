package controller_test

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

// change asks something of every feature, in a namespace of its own. The Pod is older than the rule that it breaks.
const change = `
{apiVersion: v1, kind: Namespace, metadata: {name: NS}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: NS, name: old}, spec: {containers: [{name: web, image: nginx}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: NS, name: inherited}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: NS, name: web, labels: {NS.attach.bylaw.dev/headless: optional}}, spec: {clusterIP: None}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: NS, name: NS-child}}
---
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: NS, name: headless}
spec:
  policy:
    apiVersion: bylaw.dev/v1alpha1
    kind: Bylaw
    spec: {action: Enforce, match: {kinds: [Service]}, rules: [{name: address, field: spec.clusterIP, enum: [None]}]}
---
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: NS, name: images}
spec: {action: Enforce, match: {kinds: [Pod]}, rules: [{name: registry, field: "containers[*].image", pattern: ^example}]}
`

// installation is a cluster with all features installed.
type installation struct {
	*testcluster.Cluster
	t *testing.T
}

func (in installation) begin(namespace string) {
	in.t.Helper()
	testcluster.Eventually(in.t, func() error { return in.TryApply(in.t, strings.ReplaceAll(change, "NS", namespace)) })
}

// await waits until kubectl prints a text.
func (in installation) await(want, command string) {
	in.t.Helper()
	testcluster.Eventually(in.t, func() error {
		got, err := in.Kubectl(in.t, "", strings.Fields(command)...)
		if err == nil && got != want {
			err = fmt.Errorf("kubectl %s prints %q; want %q", command, got, want)
		}
		return err
	})
}

// finishes waits for each status, and holds it to its word at once.
func (in installation) finishes(namespace string) {
	t := in.t
	t.Helper()
	refuses := func(text, rule string) {
		t.Helper()
		_, err := in.DryRun(t, testcluster.Objects(t, strings.ReplaceAll(text, "NS", namespace))[0])
		testcluster.Must(t, testcluster.Refusal(err, rule))
	}
	in.await("Ok", "get subnamespaceanchor "+namespace+"-child -o jsonpath={.status.status} -n "+namespace)
	testcluster.Must(t, in.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace + "-child", Name: "inherited"}, &rbacv1.Role{}))

	controllertest.AwaitEnforced(t, in.Cluster, namespace+"/images")
	refuses("{apiVersion: v1, kind: Pod, metadata: {namespace: NS-child, name: new}, spec: {containers: [{name: web, image: nginx}]}}", "images/registry")

	in.await("1", "get policyoffer headless -o jsonpath={.status.enforced} -n "+namespace)
	refuses("{apiVersion: v1, kind: Service, metadata: {namespace: NS, name: new, labels: {NS.attach.bylaw.dev/headless: optional}}, spec: {ports: [{port: 80}]}}", "headless/address")

	in.await("old", "get reports.openreports.io -o jsonpath={.items[*].scope.name} -n "+namespace)

	// Each watch comes back from a fault in its own time, and an anchor vouches only for the sources that were seen.
	in.Apply(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: "+namespace+", name: later}}")
	in.await("later", "get role later -o jsonpath={.metadata.name} -n "+namespace+"-child")
}

// The tests of each feature have more on its own faults. This one has them all in one process, as they are deployed.
func TestEveryFeatureFinishesAChangeThatAFaultInterrupts(t *testing.T) {
	in := installation{testcluster.Start(t, testcluster.Options{NoControllerManager: true}), t}
	controllertest.Install(t, in.Cluster)
	leader := controllertest.Start(t, in.Cluster, "--leader-elect")
	in.begin("calm")
	in.finishes("calm")
	standby := controllertest.Start(t, in.Cluster, "--leader-elect")

	in.begin("failover")
	leader.Kill()
	in.finishes("failover")

	in.begin("etcd")
	in.Etcd.Restart(t)
	in.finishes("etcd")

	in.begin("server")
	in.APIServers[0].Restart(t)
	in.finishes("server")

	_, err := in.Kubectl(t, "", "delete", "crd", "--all", "--timeout=2m")
	testcluster.Must(t, err)
	controllertest.Install(t, in.Cluster)
	in.begin("crds")
	in.finishes("crds")

	// Nothing may be left to wait for a controller that no longer keeps trees.
	in.Apply(t, "{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: crds, name: hierarchy}, spec: {allowCascadingDeletion: true}}")
	const finalizers = "get subnamespaceanchors,hierarchyconfigurations,namespaces -A -o jsonpath={.items[*].metadata.finalizers[*]}"
	in.await(hnc.FinalizerAnchor+" "+hnc.FinalizerHierarchy, finalizers)
	standby.Stop(t)
	in.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: newborn, finalizers: ["+tree.FinalizerNewborn+", example.com/other]}}")
	controllertest.Install(t, in.Cluster, "--features=enforce")
	in.await("example.com/other", finalizers)
	in.await("", "get namespaces -o jsonpath={.items[*].metadata.deletionTimestamp}")
}
