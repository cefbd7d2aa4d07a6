package generate_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

// world is one scenario. Its bylaw has its name, and matches the namespaces with that name in the label `scenario`.
type world struct {
	*testing.T
	*testcluster.Cluster
	name string
}

func install(t *testing.T) *testcluster.Cluster {
	c := testcluster.Shared(t, testcluster.Options{APIServerFlags: testcluster.MutationFlags})
	controllertest.Install(t, c, "--features=enforce,audit,generate")
	return c
}

func (w world) must(err error) { w.Helper(); testcluster.Must(w, err) }

func (w world) namespace(suffix string) string {
	w.Helper()
	w.Namespace(w, w.name+"-"+suffix, map[string]string{"scenario": w.name})
	return w.name + "-" + suffix
}

// bylaw applies the scenario's bylaw on its Namespaces, and waits for the reason of the condition Generated.
func (w world) bylaw(action, entries, reason string) metav1.Condition {
	w.Helper()
	return w.bylawOn("action: "+action+", match: {kinds: [Namespace], objectSelector: {matchLabels: {scenario: "+w.name+"}}}", entries, reason)
}

func (w world) bylawOn(fields, entries, reason string) metav1.Condition {
	w.Helper()
	w.Apply(w, fmt.Sprintf("{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: %s}, spec: {%s, generate: [%s]}}", w.name, fields, entries))
	return w.await(reason)
}

func (w world) await(reason string) metav1.Condition {
	w.Helper()
	return controllertest.Await(w, w.Cluster, w.name, v1alpha1.ConditionGenerated, reason)
}

func (w world) awaitCounts(want ...v1alpha1.GeneratedStatus) {
	w.Helper()
	testcluster.Eventually(w, func() error {
		var bylaw v1alpha1.ClusterBylaw
		if err := w.Client.Get(w.Context(), client.ObjectKey{Name: w.name}, &bylaw); err != nil || slices.Equal(bylaw.Status.Generated, want) {
			return err
		}
		return fmt.Errorf("the counts are %+v; want %+v", bylaw.Status.Generated, want)
	})
}

// entry makes a ConfigMap of its own name, whose key `value` holds the value.
func entry(name, value, more string) string {
	return fmt.Sprintf("{name: %s, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {value: %q}}, %s}", name, value, more)
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

const absent = "absent"

// holds returns "STATE KEY=VALUE…" for a ConfigMap, where the state is its label as a generated object.
func (w world) holds(namespace, name string) string {
	w.Helper()
	object := configMap(namespace, name)
	if err := w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), object); err != nil {
		w.must(client.IgnoreNotFound(err))
		return absent
	}
	return strings.TrimSpace(object.Labels[v1alpha1.LabelGenerated] + " " + strings.Trim(fmt.Sprint(object.Data), "map[]"))
}

func (w world) awaitHolds(namespace, name, want string) {
	w.Helper()
	testcluster.Eventually(w, func() error {
		if got := w.holds(namespace, name); got != want {
			return fmt.Errorf("%s/%s is %q; want %q", namespace, name, got, want)
		}
		return nil
	})
}

func (w world) expect(namespace, name, want string) {
	w.Helper()
	if got := w.holds(namespace, name); got != want {
		w.Errorf("%s/%s is %q; want %q", namespace, name, got, want)
	}
}

func (w world) patch(user *testcluster.User, object client.Object, patch string) error {
	return user.Client.Patch(w.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch)))
}

func (w world) tenant(namespace string) *testcluster.User {
	w.Helper()
	w.Apply(w, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %s, name: tenant},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}, subjects: [{kind: User, name: %[1]s}]}`, namespace))
	tenant := w.As(w, namespace)
	tenant.AwaitRight(w, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "delete", Resource: "configmaps"}, true)
	return tenant
}

func TestGeneration(t *testing.T) {
	c := install(t)
	controllertest.Start(t, c)
	for name, scenario := range map[string]func(world){
		"synced": syncedObjectsAreGuardedAndRestored, "once": unsyncedObjectsAreMadeOnce, "conflict": ownObjectsStay, "copy": copiesFollowTheirSource,
		"prune": objectsStayUnlessPruned, "audit": auditOnlyReports, "steer": triggersCannotSteer, "loop": loopsStop,
		"adopt": oldTriggersKeepWhatTheyHave, "rights": rightsAreForKindsInUse, "workload": workloadsSettle,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(world{t, c, name})
		})
	}
}

func syncedObjectsAreGuardedAndRestored(w world) {
	old := w.namespace("old")
	w.bylaw("Enforce", entry("settings", "for ${object.metadata.name}", ""), "Generated")
	controllertest.AwaitEnforced(w, w.Cluster, w.name)
	young := w.namespace("young")
	w.expect(old, "settings", "synced value:for synced-old")
	w.awaitHolds(young, "settings", "synced value:for synced-young")
	w.awaitCounts(v1alpha1.GeneratedStatus{Name: "settings", Made: 2})

	tenant, made := w.tenant(old), configMap(old, "settings")
	for _, err := range []error{
		w.patch(tenant, made, `{"data":{"value":"mine"}}`), tenant.Client.Delete(w.Context(), made),
		w.patch(tenant, made, `{"metadata":{"labels":{"bylaw.dev/generated":null}}}`),
		w.patch(tenant, made, `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"gone","uid":"1"}]}}`),
	} {
		w.must(testcluster.Refusal(err, "the ClusterBylaw synced generates this object"))
	}
	// Under another name the marks mean nothing, and under its own a tenant cannot set them.
	w.must(w.Client.Get(w.Context(), client.ObjectKeyFromObject(made), made))
	borrowed := configMap(old, "borrowed")
	borrowed.Labels, borrowed.Annotations = made.Labels, made.Annotations
	w.must(tenant.Client.Create(w.Context(), borrowed))
	w.must(testcluster.Refusal(w.patch(tenant, borrowed, `{"metadata":{"annotations":{"bylaw.dev/generated-as":"ConfigMap/synced-old/borrowed"}}}`), "only the controller marks"))
	w.must(tenant.Client.Delete(w.Context(), borrowed))

	w.must(w.patch(w.User, made, `{"data":{"value":"edited","more":"added"}}`))
	w.awaitHolds(old, "settings", "synced value:for synced-old")
	w.must(w.Client.Delete(w.Context(), made))
	w.awaitHolds(old, "settings", "synced value:for synced-old")

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: young}}
	w.must(w.Client.Delete(w.Context(), namespace))
	testcluster.Eventually(w, func() error {
		return testcluster.Refusal(w.Client.Get(w.Context(), client.ObjectKeyFromObject(namespace), namespace), "not found")
	})
	w.awaitCounts(v1alpha1.GeneratedStatus{Name: "settings", Made: 1})
}

func unsyncedObjectsAreMadeOnce(w world) {
	namespace := w.namespace("a")
	w.bylaw("Enforce", entry("edited", "1", "sync: false")+", "+entry("deleted", "1", "sync: false"), "Generated")
	tenant := w.tenant(namespace)
	w.must(w.patch(tenant, configMap(namespace, "edited"), `{"data":{"value":"mine"}}`))
	w.must(tenant.Client.Delete(w.Context(), configMap(namespace, "deleted")))
	w.bylaw("Enforce", entry("edited", "2", "sync: false")+", "+entry("deleted", "2", "sync: false")+", "+entry("later", "2", "sync: false"), "Generated")
	w.expect(namespace, "edited", "unsynced value:mine")
	w.expect(namespace, "deleted", absent)
	w.expect(namespace, "later", "unsynced value:2")
}

func ownObjectsStay(w world) {
	namespace := w.namespace("a")
	own := configMap(namespace, "settings")
	own.Data = map[string]string{"value": "mine"}
	w.must(w.Client.Create(w.Context(), own))
	if got := w.bylaw("Enforce", entry("settings", "ours", "prune: true"), "Conflict").Message; !strings.Contains(got, "ConfigMap conflict-a/settings exists") {
		w.Errorf("the condition says %q", got)
	}
	w.awaitCounts(v1alpha1.GeneratedStatus{Name: "settings", Conflicts: 1})
	controllertest.AwaitEnforced(w, w.Cluster, w.name)
	w.expect(namespace, "settings", "value:mine")

	w.must(w.Client.Delete(w.Context(), own))
	w.awaitHolds(namespace, "settings", "synced value:ours")
	w.await("Generated")
}

func copiesFollowTheirSource(w world) {
	namespace := w.namespace("a")
	w.Namespace(w, "copy-source", nil)
	entries := `{name: one, prune: true, copy: {kind: ConfigMap, namespace: copy-source, name: one, to: {name: renamed}}},
		{name: many, copy: {kind: ConfigMap, namespace: copy-source, selector: {matchLabels: {shared: "true"}}}}`
	if got := w.bylaw("Enforce", entries, "Failed").Message; !strings.Contains(got, "ConfigMap copy-source/one, does not exist") {
		w.Errorf("the condition says %q", got)
	}
	w.Apply(w, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: copy-source, name: one}, immutable: true, data: {value: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: copy-source, name: two, labels: {shared: "true"}}, data: {value: "1"}}`)
	w.awaitHolds(namespace, "renamed", "synced value:1")
	w.awaitHolds(namespace, "two", "synced value:1")
	w.must(w.patch(w.User, configMap("copy-source", "two"), `{"data":{"value":"2"}}`))
	w.awaitHolds(namespace, "two", "synced value:2")

	w.must(w.Client.Delete(w.Context(), configMap("copy-source", "one")))
	w.must(w.Client.Delete(w.Context(), configMap("copy-source", "two")))
	w.awaitHolds(namespace, "renamed", absent)
	w.awaitHolds(namespace, "two", "unsynced value:2")
}

func objectsStayUnlessPruned(w world) {
	kept, narrowed := w.namespace("kept"), w.namespace("narrowed")
	entries := entry("left", "1", "") + ", " + entry("pruned", "1", "prune: true") + ", " + entry("orphan", "1", "prune: true, orphan: true")
	w.bylaw("Enforce", entries, "Generated")
	w.must(w.patch(w.User, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: narrowed}}, `{"metadata":{"labels":{"scenario":null}}}`))
	w.awaitHolds(narrowed, "left", "unsynced value:1")
	w.awaitHolds(narrowed, "pruned", absent)
	w.awaitHolds(narrowed, "orphan", absent)

	// An edit that does not compile deletes nothing.
	w.Apply(w, `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: prune}, spec: {action: Enforce, match: {kinds: [Namespace]}, generate: [{name: broken}]}}`)
	controllertest.Await(w, w.Cluster, w.name, v1alpha1.ConditionEnforced, "LastGoodEnforced")
	w.expect(kept, "pruned", "synced value:1")

	w.must(w.Client.Delete(w.Context(), controllertest.Bylaw(w.name)))
	w.awaitHolds(kept, "pruned", absent)
	w.awaitHolds(kept, "left", "unsynced value:1")
	w.awaitHolds(kept, "orphan", "unsynced value:1")

	w.bylaw("Enforce", entry("left", "2", ""), "Generated")
	w.expect(kept, "left", "synced value:2")
}

func auditOnlyReports(w world) {
	namespace := w.namespace("a")
	w.bylaw("Audit", entry("settings", "1", ""), "Missing")
	w.awaitCounts(v1alpha1.GeneratedStatus{Name: "settings", Missing: 1})
	w.expect(namespace, "settings", absent)
	reported := func(want bool) func() error {
		return func() error {
			reports, err := w.Kubectl(w, "", "get", "clusterreports.openreports.io", "-o", "json")
			if err == nil && strings.Contains(reports, "ConfigMap audit-a/settings is missing") != want {
				err = fmt.Errorf("that a report tells of the missing object is not %t: %s", want, reports)
			}
			return err
		}
	}
	testcluster.Eventually(w, reported(true))
	w.bylaw("Enforce", entry("settings", "1", ""), "Generated")
	testcluster.Eventually(w, reported(false))

	var out bytes.Buffer
	cli.Run(w.Context(), []string{"bylaw", "explain", "configmap/settings", "-n", namespace, "--kubeconfig", w.Kubeconfig}, nil, &out, &out)
	if !strings.Contains(out.String(), "generated by audit/settings for Namespace audit-a") {
		w.Errorf("explain says\n%s", &out)
	}
}

func triggersCannotSteer(w world) {
	home, victim, allowed := w.namespace("home"), w.namespace("victim"), w.namespace("shared")
	for name, to := range map[string]string{"own": home, "listed": allowed, "foreign": victim} {
		w.Apply(w, fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: %s, labels: {to: %s, bylaw.dev/params: cluster}}}", home, name, to))
	}
	condition := w.bylawOn("action: Enforce, match: {kinds: [ServiceAccount], namespaces: ["+home+"], objectSelector: {matchExpressions: [{key: to, operator: Exists}]}}",
		`{name: sent, namespaces: ["*-shared"], object: {apiVersion: v1, kind: ConfigMap,
			metadata: {name: "${object.metadata.name}", namespace: "${object.metadata.labels.to}", labels: "${object.metadata.labels}"}}}`, "Failed")
	if !strings.Contains(condition.Message, `the namespace "steer-victim", which is not the trigger's own`) {
		w.Errorf("the condition says %q", condition.Message)
	}
	w.expect(allowed, "listed", "synced")
	w.expect(victim, "foreign", absent)
	own := configMap(home, "own")
	w.must(w.Client.Get(w.Context(), client.ObjectKeyFromObject(own), own))
	if own.Labels["to"] != home || own.Labels[v1alpha1.LabelParams] != "" {
		w.Errorf("the labels are %v; want the trigger's, without bylaw's own", own.Labels)
	}
}

func loopsStop(w world) {
	namespace := w.namespace("a")
	w.Apply(w, `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: loop-back}, spec: {action: Enforce,
		match: {kinds: [ServiceAccount], namespaces: [loop-a], names: ["seed*"]},
		generate: [{name: back, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}x"}}}]}}`)
	w.must(w.Client.Create(w.Context(), configMap(namespace, "seed")))
	condition := w.bylawOn(`action: Enforce, match: {kinds: [ConfigMap], namespaces: [loop-a], names: ["seed*"]}`,
		`{name: forth, object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${object.metadata.name}"}}}`, "Loop")
	if !strings.Contains(condition.Message, "loop/forth → loop-back/back → loop/forth") {
		w.Errorf("the condition says %q", condition.Message)
	}
	w.expect(namespace, "seedx", "synced")
	w.expect(namespace, "seedxx", absent)
}

func oldTriggersKeepWhatTheyHave(w world) {
	bare, served := w.namespace("bare"), w.namespace("served")
	theirs := configMap(served, "settings")
	theirs.Labels, theirs.Data = map[string]string{"maker": "other"}, map[string]string{"value": "0"}
	w.must(w.Client.Create(w.Context(), theirs))
	uid := theirs.UID
	w.bylaw("Enforce", entry("settings", "1", "triggers: Created, adopt: {maker: other}"), "Generated")
	w.awaitHolds(w.namespace("young"), "settings", "synced value:1")
	w.expect(bare, "settings", absent)
	w.expect(served, "settings", "synced value:1")
	adopted := configMap(served, "settings")
	w.must(w.Client.Get(w.Context(), client.ObjectKeyFromObject(adopted), adopted))
	if adopted.UID != uid || adopted.Labels["maker"] != "" {
		w.Errorf("the adopted object is %+v; want the same one, without its maker's label", adopted.ObjectMeta)
	}
	w.must(w.Client.Delete(w.Context(), adopted))
	w.awaitHolds(served, "settings", "synced value:1")
}

func rightsAreForKindsInUse(w world) {
	namespace := w.namespace("a")
	controller := w.AsServiceAccount(w, v1alpha1.SystemNamespace, v1alpha1.ControllerName)
	bind := func(role string) authorizationv1.ResourceAttributes {
		return authorizationv1.ResourceAttributes{Verb: "bind", Group: rbacv1.GroupName, Resource: "clusterroles", Name: role}
	}
	controller.AwaitRight(w, bind("edit"), false)
	w.bylaw("Enforce", `{name: team, prune: true, object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: Group, name: "${object.metadata.name}"}]}}`, "Generated")
	member, edit := w.As(w, "member", namespace), authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "pods"}
	member.AwaitRight(w, edit, true)
	controller.AwaitRight(w, bind("cluster-admin"), false)

	w.must(w.Client.Delete(w.Context(), controllertest.Bylaw(w.name)))
	member.AwaitRight(w, edit, false)
	controller.AwaitRight(w, bind("edit"), false)
}

// The Deployment's controller writes to it, and its Pods are triggers.
func workloadsSettle(w world) {
	namespace := w.namespace("a")
	w.Apply(w, "{apiVersion: v1, kind: Pod, metadata: {namespace: workload-a, name: seed}, spec: {containers: [{name: a, image: a}]}}")
	w.bylawOn("action: Enforce, match: {kinds: [Pod], namespaces: [workload-a]}", `{name: helper, object: {apiVersion: apps/v1, kind: Deployment,
		metadata: {name: "${object.metadata.name}-helper"},
		spec: {selector: {matchLabels: {app: helper}}, template: {metadata: {labels: {app: helper}}, spec: {containers: [{name: a, image: a}]}}}}}`, "Loop")
	// The Deployment's controller may write the revision only after its Pod has been made.
	testcluster.Eventually(w, func() error {
		out, err := w.Kubectl(w, "", "get", "deployments", "-n", namespace, "-o", `jsonpath={.items[*].metadata.name} {.items[*].metadata.annotations.deployment\.kubernetes\.io/revision}`)
		if err != nil || out == "seed-helper 1" {
			return err
		}
		return fmt.Errorf("the Deployments and their revisions are %q", out)
	})
}
