package enforce_test

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// tenant returns an admin of the test's namespace.
func (f *fixture) tenant() *testcluster.User {
	f.kubectl("create", "rolebinding", "admin", "-n", f.namespace, "--clusterrole=admin", "--user=alice")
	alice := f.As(f.t, "alice")
	alice.AwaitRight(f.t, authorizationv1.ResourceAttributes{Verb: "create", Group: "bylaw.dev", Resource: "bylaws", Namespace: f.namespace}, true)
	return alice
}

// child makes a namespace that the tree's labels put below the test's.
func (f *fixture) child() string {
	name := f.namespace + "-child"
	f.Namespace(f.t, name, map[string]string{hnc.TreeLabel(f.namespace): "1", hnc.TreeLabel(name): "0"})
	return name
}

func TestABylawGovernsItsSubtreeAndCannotLoosenOrLeaveIt(t *testing.T) {
	f := setUp(t)
	alice, child, outside := f.tenant(), f.child(), f.namespace+"-outside"
	f.Namespace(t, outside, nil)
	f.enforce("limit", atMost(4))
	submit := func(namespace string, keys int) error {
		configMap := f.sized(keys)
		configMap.Namespace = namespace
		return f.Client.Create(t.Context(), configMap, client.DryRunAll)
	}

	// Its match names the outside namespace as well, and it borrows the ClusterBylaw's name.
	alice.Apply(t, f.bylaw("NAMESPACE/limit", atMost(2)))
	controllertest.AwaitEnforced(t, f.Cluster, f.text("NAMESPACE/limit"))
	f.must(f.limitIs(2))
	f.must(testcluster.Refusal(submit(child, 3), "at most 2 keys"))
	f.must(submit(outside, 3))

	alice.Apply(t, f.bylaw("NAMESPACE/limit", atMost(9)))
	controllertest.AwaitEnforced(t, f.Cluster, f.text("NAMESPACE/limit"))
	f.must(f.limitIs(4))
	f.must(testcluster.Refusal(alice.TryApply(t, f.bylaw("limit", atMost(9))), "forbidden"))
}

func TestEachLimitOnTenantsRefusesTheirBylawByName(t *testing.T) {
	f := setUp(t)
	alice := f.tenant()
	// With every right in her namespace, she gets past the guard of authors and meets the compiler.
	f.kubectl("create", "rolebinding", "all", "-n", f.namespace, "--clusterrole=cluster-admin", "--user=alice")
	f.kubectl("create", "rolebinding", "alice", "-n", "default", "--clusterrole=view", "--user=alice")
	const rule = `, rules: [{name: r, require: "false"}]`
	tests := []struct{ spec, want string }{
		{`match: {kinds: [Pod]}, rules: [{name: r, require: "authorizer.path('/').check('get').allowed()"}]`, "authorizer"},
		{`match: {kinds: ["*"]}` + rule, "wildcard"},
		{`match: {resources: ["pods/*"]}` + rule, "wildcard"},
		{`match: {kinds: [Secret]}` + rule, "secrets"},
		{`match: {kinds: [RoleBinding]}` + rule, "rbac.authorization.k8s.io"},
		{`match: {kinds: [ResourceQuota]}` + rule, "resourcequotas"},
		{`match: {resources: [pods/eviction]}` + rule, "pods/eviction"},
		{`match: {resources: [pods/binding]}` + rule, "pods/binding"},
		{`match: {resources: [pods/status]}` + rule, "pods/status"},
		{`match: {kinds: [bylaw.dev/Bylaw]}` + rule, "bylaw.dev"},
		{`match: {kinds: [hnc.x-k8s.io/SubnamespaceAnchor]}` + rule, "hnc.x-k8s.io"},
		{`match: {kinds: [Namespace]}` + rule, "not in a namespace"},
		{`match: {kinds: [Pod]}, finalizerRemoval: Judge` + rule, "finalizers"},
		{`match: {kinds: [Pod]}, params: {configMap: {namespace: default, name: x}}` + rule, "its own namespace"},
		{`match: {kinds: [Pod]}, params: {configMap: {name: limits, delivery: Reference}}` + rule, "by reference"},
		{`match: {kinds: [Pod]}, params: {secret: {namespace: NAMESPACE, name: x}}` + rule, "by reference"},
	}
	alice.Apply(t, f.text(parameters("namespace", "{}")))
	for i, test := range tests {
		alice.Apply(t, f.text(fmt.Sprintf(
			"{apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, metadata: {namespace: NAMESPACE, name: try-%d}, spec: {action: Enforce, %s}}", i, test.spec)))
	}
	for i, test := range tests {
		f.await(fmt.Sprint("NAMESPACE/try-", i), accepted, "Invalid", test.want)
	}
	f.awaitGenerated(0)
}

func TestABylawCannotHoldUpGarbageCollection(t *testing.T) {
	f := setUp(t)
	f.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: NAMESPACE, name: owner}}")
	uid := f.kubectl("get", "serviceaccount", "owner", "-n", f.namespace, "-o", "jsonpath={.metadata.uid}")
	f.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAMESPACE, name: sized,
  ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: owner, uid: ` + uid + `}]}}`)
	f.apply(strings.Replace(f.bylaw("NAMESPACE/keep", `rules: [{name: forever, require: "false"}]`), "kinds:", "operations: [DELETE], kinds:", 1))
	f.await("NAMESPACE/keep", enforced, "Proven")
	f.must(testcluster.Refusal(f.Client.Delete(t.Context(), f.sized(0)), "keep/forever"))

	f.kubectl("delete", "serviceaccount", "owner", "-n", f.namespace)
	f.kubectl("wait", "--for=delete", "--timeout=2m", "configmap/sized", "-n", f.namespace)
}

func TestATreeHoldsOnlySoManyBylawsAndWhatIsInForceKeepsItsPlace(t *testing.T) {
	f := setUp(t, "--max-bylaws-per-tree=2", "--max-bylaw-bytes-per-tree=2000")
	child := f.child()
	f.enforce(child+"/one", atMost(4))
	f.enforce(child+"/two", atMost(4))
	f.apply(f.bylaw(child+"/three", atMost(4)))
	f.await(child+"/three", accepted, "OverCap", "the tree of NAMESPACE may hold 2 Bylaws")

	// The child has filled the tree, and its parent still has room.
	f.apply(f.bylaw("NAMESPACE/first", atMost(3)))
	f.enforce("NAMESPACE/second", atMost(4))
	f.await("NAMESPACE/first", enforced, "Proven")
	f.await(child+"/two", enforced, "Proven")
	f.apply(f.bylaw("NAMESPACE/a-third", atMost(1)))
	f.await("NAMESPACE/a-third", accepted, "OverCap", "the tree of NAMESPACE may hold 2 Bylaws")

	f.apply(f.bylaw("NAMESPACE/first", "description: "+strings.Repeat("x", 2000)+", "+atMost(2)))
	f.await("NAMESPACE/first", accepted, "OverCap", "2000 bytes")
	f.await("NAMESPACE/first", enforced, "LastGoodEnforced")
	f.must(f.limitIs(3))

	f.remove("NAMESPACE/second")
	f.await("NAMESPACE/a-third", enforced, "Proven")
	f.must(f.limitIs(1))
}

func TestTenantsWithEqualBylawsShareAPolicyAndPartWithoutHarm(t *testing.T) {
	f := setUp(t)
	other := *f
	other.namespace += "-other"
	f.Namespace(t, other.namespace, nil)
	f.apply(f.bylaw(other.namespace+"/limit", atMost(2)))
	f.enforce("NAMESPACE/limit", atMost(2))
	f.awaitGenerated(1 + 2*3) // One policy, and for each tenant two bindings and a record.

	f.enforce("NAMESPACE/limit", atMost(3))
	f.must(f.limitIs(3))
	f.must(other.limitIs(2))
	f.awaitGenerated(2 + 2*3)
}

func TestABylawNeedsOneBindingOnceItsNamespaceHasAParentAndHoldsMeanwhile(t *testing.T) {
	f := alone(t, testcluster.Options{}, "--features=enforce,hierarchy")
	f.Namespace(t, "mall", nil)
	f.start("--features=enforce")
	f.enforce("NAMESPACE/limit", atMost(2))
	f.awaitGenerated(4)
	f.apply("{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: NAMESPACE, name: hierarchy}, spec: {parent: mall}}")

	stop := f.stream(f.sized(3))
	f.controller.Kill()
	f.start()
	f.awaitGenerated(3 + 2) // Its match names namespaces, so their subnamespaces get a policy and a binding too.
	f.WaitForPolicies(t)
	stop()
	f.await("NAMESPACE/limit", enforced, "Proven")
}
