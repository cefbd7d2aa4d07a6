package hierarchy_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func configuration() *hnc.HNCConfiguration {
	return &hnc.HNCConfiguration{ObjectMeta: metav1.ObjectMeta{Name: hnc.ConfigurationName}}
}

func hasCondition(c *hnc.HNCConfiguration, reason, text string) bool {
	return slices.ContainsFunc(c.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == reason && strings.Contains(c.Message, text) })
}

func secret(namespace, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (w world) awaitEvent(namespace, reason, text string) {
	w.Helper()
	w.AwaitEvent(w, namespace, client.MatchingFields{"reason": reason}, text)
}

func TestPropagation(t *testing.T) {
	w := start(t)
	w.propagate("configmaps=Propagate")
	w.run("copies follow their source", copiesFollow)
	w.run("copies are guarded", copiesAreGuarded)
	w.run("an object that is no copy is never overwritten", ownObjectsStay)
	w.run("annotations choose where a source goes", exceptionAnnotations)
	w.run("copies carry no tracking metadata", noTracking)
	w.run("a copy that a bylaw refuses is reported, and the old one stays", refusedCopy)
}

func copiesFollow(w world) {
	w.grow("flow", "flow/flow-a", "flow-a>flow-b")
	w.must(w.create(binding("flow", "root", "cluster-admin")))
	w.awaitCopy(binding("flow-b", "root", ""), "flow")
	source := configMap("flow", "settings")
	for _, value := range []string{"one", "two", "three"} {
		// The second version is immutable, so the third takes a new source and new copies.
		w.must(client.IgnoreNotFound(w.delete(source)))
		source = configMap("flow", "settings")
		source.Data, source.Immutable = map[string]string{"key": value}, new(value == "two")
		w.must(w.create(source))
		await(w, configMap("flow-b", "settings"), value, func(c *corev1.ConfigMap) bool { return c.Data["key"] == value })
	}
	w.must(w.patch(source, `{"data": {"key": null}}`))
	await(w, configMap("flow-b", "settings"), "no data", func(c *corev1.ConfigMap) bool { return len(c.Data) == 0 })
	w.must(w.withoutGuards().delete(binding("flow-b", "root", "")))
	w.awaitCopy(binding("flow-b", "root", ""), "flow")
	w.must(w.delete(source))
	w.awaitGone(configMap("flow-a", "settings"), configMap("flow-b", "settings"))
}

func copiesAreGuarded(w world) {
	w.grow("guard", "guard/guard-a")
	w.must(w.create(role("guard", "one")))
	w.must(w.create(configMap("guard", "one")))
	for _, copied := range []client.Object{role("guard-a", "one"), configMap("guard-a", "one")} {
		w.awaitCopy(copied, "guard")
		w.refused(w.delete(copied), "delete or annotate its source, in the namespace guard")
		w.refused(w.Client.DeleteAllOf(w.Context(), copied, client.InNamespace("guard-a")), "inherited")
		w.refused(w.patch(copied, `{"metadata": {"annotations": {"a": "b"}}}`), "inherited")
		w.refused(w.patch(copied, `{"metadata": {"labels": {"hnc.x-k8s.io/inherited-from": null}}}`), "tree-copy/")
		w.must(w.patch(copied, `{}`))
	}
	w.refused(w.patch(configMap("guard-a", "one"), `{"data": {"a": "b"}}`), "change its source, in the namespace guard")
	w.refused(w.patch(role("guard-a", "one"), `{"metadata": {"finalizers": ["example.com/stay"]}}`), "inherited")
	w.must(w.patch(configMap("guard-a", "one"), `{"metadata": {"finalizers": ["example.com/stay"]}}`))

	inherited := map[string]string{hnc.LabelInheritedFrom: "guard"}
	forged := configMap("guard-a", "forged")
	forged.Labels = inherited
	w.refused(w.create(forged), "only the controller")
	w.refused(w.patch(role("guard", "one"), `{"metadata": {"labels": {"hnc.x-k8s.io/inherited-from": "x"}}}`), "only the controller")
	w.must(w.create(&corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "guard-a", Name: "not-propagated", Labels: inherited},
		Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}},
	}))
}

func ownObjectsStay(w world) {
	w.grow("own", "own/own-a", "own-a/own-b")
	own := configMap("own-a", "same")
	w.must(w.create(own))
	w.awaitCopy(configMap("own-b", "same"), "own-a")
	w.must(w.create(configMap("own", "same")))
	w.awaitCopy(configMap("own-b", "same"), "own")
	w.awaitReasons("own-a", hnc.ReasonObjectConflict)
	await(w, own, "no change", func(c *corev1.ConfigMap) bool { return c.ResourceVersion == own.ResourceVersion })

	w.must(w.delete(own))
	w.awaitCopy(configMap("own-a", "same"), "own")
	w.awaitReasons("own-a")
}

func exceptionAnnotations(w world) {
	w.grow("pick", "pick/pick-a", "pick/pick-b", "pick-b/pick-c")
	w.must(w.create(configMap("pick", "some")))
	for _, step := range []struct{ annotations, holders string }{
		{`{}`, "pick-a pick-b pick-c"},
		{`{"treeSelect": "!pick-b"}`, "pick-a"},
		{`{"treeSelect": "pick-b"}`, "pick-b pick-c"},
		{`{"treeSelect": null, "select": "pick.tree.hnc.x-k8s.io/depth=1"}`, "pick-a pick-b"},
		{`{"select": "a b c"}`, ""},
		{`{"select": null, "all": "true"}`, "pick-a pick-b pick-c"},
		{`{"all": null, "none": "true"}`, ""},
	} {
		prefix := strings.NewReplacer(`{"`, `{"propagate.hnc.x-k8s.io/`, `, "`, `, "propagate.hnc.x-k8s.io/`)
		w.must(w.patch(configMap("pick", "some"), `{"metadata": {"annotations": `+prefix.Replace(step.annotations)+`}}`))
		for _, name := range []string{"pick-a", "pick-b", "pick-c"} {
			if strings.Contains(step.holders, name) {
				w.awaitCopy(configMap(name, "some"), "pick")
			} else {
				w.awaitGone(configMap(name, "some"))
			}
		}
	}
	w.awaitEvent("pick", hnc.EventCannotParseSelector, hnc.AnnotationSelect)
}

// Reported as kubernetes-sigs/hierarchical-namespaces 321.
func noTracking(w world) {
	w.grow("track")
	w.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: track
  name: track-a
  labels: {app.kubernetes.io/instance: app, kustomize.toolkit.fluxcd.io/name: app, team: a}
  annotations: {argocd.argoproj.io/tracking-id: "app:/Role:track/track-a", private: x, note: kept}
---
apiVersion: hnc.x-k8s.io/v1alpha2
kind: SubnamespaceAnchor
metadata:
  namespace: track
  name: track-a
  labels: {app.kubernetes.io/instance: app}
  annotations: {argocd.argoproj.io/tracking-id: "app:/SubnamespaceAnchor:track/track-a"}`)
	copied := w.awaitCopy(role("track-a", "track-a"), "track")
	labels := map[string]string{"team": "a", hnc.LabelInheritedFrom: "track", "app.kubernetes.io/managed-by": hnc.Group}
	if !maps.Equal(copied.GetLabels(), labels) || !maps.Equal(copied.GetAnnotations(), map[string]string{"note": "kept"}) {
		w.Errorf("the copy has %v and %v", copied.GetLabels(), copied.GetAnnotations())
	}
	child := namespace("track-a")
	if w.must(w.get(child)); strings.Contains(fmt.Sprint(child.Labels, child.Annotations), "app") {
		w.Errorf("the subnamespace has %v and %v", child.Labels, child.Annotations)
	}
}

func refusedCopy(w world) {
	w.grow("deny", "deny/deny-a")
	w.must(w.create(configMap("deny", "one")))
	before := w.awaitCopy(configMap("deny-a", "one"), "deny")
	w.apply(`
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: deny-a}
spec:
  action: Enforce
  match: {kinds: [ConfigMap], namespaces: [deny-a], names: [one]}
  rules: [{name: empty, field: data, maxItems: 0}]`)
	w.awaitEnforced("deny-a")
	w.must(w.patch(configMap("deny", "one"), `{"data": {"a": "b"}}`))
	w.awaitEvent("deny", hnc.EventCannotPropagate, `destination namespace "deny-a"`)
	w.awaitEvent("deny-a", hnc.EventCannotUpdate, "deny-a/empty")
	await(w, configMap("deny-a", "one"), "the old copy", func(c *corev1.ConfigMap) bool { return c.UID == before.GetUID() })
	w.awaitReasons("deny-a", hnc.ReasonWriteFailed)
	w.must(w.delete(configMap("deny", "one")))
	w.awaitReasons("deny-a")
}

func TestModes(t *testing.T) {
	w := start(t)
	w.grow("mode", "mode/mode-a")
	asked, helm, rancher, held := secret("mode", "asked"), secret("mode", "helm"), secret("mode", "rancher"), secret("mode", "held")
	asked.Annotations, helm.Type = map[string]string{hnc.AnnotationAll: "true"}, "helm.sh/release.v1"
	rancher.Labels, held.Finalizers = map[string]string{"cattle.io/creator": "norman"}, []string{"example.com/stay"}
	for _, source := range []client.Object{asked, helm, rancher, held, secret("mode", "plain")} {
		w.must(w.create(source))
	}
	account := w.cluster.AsServiceAccount(t, "bylaw-system", "bylaw")
	readsNoSecrets := func() error {
		return testcluster.Refusal(account.Client.List(t.Context(), &corev1.SecretList{}), "forbidden")
	}
	w.eventually(readsNoSecrets)

	w.propagate("secrets=Propagate")
	w.awaitCopy(secret("mode-a", "plain"), "mode")
	w.absent(secret("mode-a", "helm"), secret("mode-a", "rancher"), secret("mode-a", "held"))
	await(w, configuration(), "counts", func(c *hnc.HNCConfiguration) bool {
		last := c.Status.Resources[len(c.Status.Resources)-1]
		return last.Resource == "secrets" && last.NumSourceObjects != nil && *last.NumSourceObjects == 5 && *last.NumPropagatedObjects == 2
	})

	w.propagate("secrets=AllowPropagate")
	w.awaitGone(secret("mode-a", "plain"))
	w.must(w.get(secret("mode-a", "asked")))

	w.propagate("secrets=Ignore")
	w.eventually(readsNoSecrets)
	w.must(w.patch(secret("mode-a", "asked"), `{"stringData": {"now": "mine"}}`))

	w.propagate("secrets=Remove")
	w.awaitGone(secret("mode-a", "asked"))
	w.must(w.get(secret("mode", "asked")))

	edit := func(resources string) error {
		return w.patch(configuration(), `{"spec": {"resources": [`+resources+`]}}`)
	}
	w.refused(edit(`{"group": "rbac.authorization.k8s.io", "resource": "roles", "mode": "Ignore"}`), "always propagate")
	w.refused(edit(`{"resource": "secrets"}, {"resource": "secrets", "mode": "Ignore"}`), "more than once")
	w.refused(w.create(&hnc.HNCConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "other"}}), "named config")
	w.propagate()
}

func TestACustomResourcePropagatesWhileItIsServed(t *testing.T) {
	w := start(t)
	w.grow("custom", "custom/custom-a")
	w.propagate("widgets.example.com=Propagate", "nodes=Propagate")
	await(w, configuration(), "two faults", func(c *hnc.HNCConfiguration) bool {
		return hasCondition(c, hnc.ReasonResourceNotFound, "widgets") && hasCondition(c, hnc.ReasonResourceNotNamespaced, "nodes")
	})
	widgets := testcluster.CRD{Kind: "Widget", Plural: "widgets", Status: true}.YAML()
	w.Apply(t, widgets)
	copied := testcluster.Objects(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: custom-a, name: one}}")[0].(*unstructured.Unstructured)
	for _, size := range []int64{9007199254740993, 2} {
		w.apply("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: custom, name: one}, spec: {size: %d}}", size)
		copied = await(w, copied, fmt.Sprint(size), func(u *unstructured.Unstructured) bool {
			actual, _, _ := unstructured.NestedInt64(u.Object, "spec", "size")
			return actual == size
		})
	}
	w.refused(w.patch(copied, `{"spec": {"size": 3}}`), "inherited")
	copied.Object["status"] = map[string]any{"ready": true}
	w.must(w.Client.Status().Update(t.Context(), copied))

	w.Delete(t, widgets)
	w.awaitGone(testcluster.Objects(t, widgets)...)
	await(w, configuration(), "a fault", func(c *hnc.HNCConfiguration) bool { return hasCondition(c, hnc.ReasonResourceNotFound, "widgets") })
	w.Apply(t, widgets)
	w.eventually(func() error {
		return w.TryApply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: custom, name: one}}")
	})
	w.awaitCopy(copied, "custom")
	w.propagate()
}

// Reported as kubernetes-sigs/hierarchical-namespaces 228 and kubernetes-sigs/multi-tenancy 798.
func TestARestartKeepsCopiesAndCatchesUp(t *testing.T) {
	w := start(t)
	w.propagate("networkpolicies.networking.k8s.io=Propagate")
	w.grow("again", "again/again-a", "again-a>again-b")
	policy := func(namespace string) *networkingv1.NetworkPolicy {
		return &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "deny"}}
	}
	w.must(w.create(policy("again")))
	w.must(w.create(binding("again", "team", "admin")))
	before := []client.Object{w.awaitCopy(policy("again-a"), "again"), w.awaitCopy(policy("again-b"), "again")}

	for _, clusterRole := range []string{"edit", "view"} {
		w.awaitCopy(binding("again-b", "team", ""), "again")
		w.controller.Kill()
		w.must(w.delete(binding("again", "team", "")))
		w.must(w.create(binding("again", "team", clusterRole)))
		w.controller.Start(t)
		for _, name := range []string{"again-a", "again-b"} {
			await(w, binding(name, "team", ""), clusterRole, func(b *rbacv1.RoleBinding) bool { return b.RoleRef.Name == clusterRole })
		}
	}
	for _, old := range before {
		if now := w.awaitCopy(policy(old.GetNamespace()), "again"); now.GetResourceVersion() != old.GetResourceVersion() {
			t.Errorf("the NetworkPolicy in %s was written: %v", old.GetNamespace(), now)
		}
	}
	w.propagate()
}

func TestARevokedRightShowsInTheStatusUntilItIsRestored(t *testing.T) {
	w := start(t)
	w.grow("revoke")
	tenant := w.tenant("remy", "admin", "revoke")
	revoke := func(group, resource string) (restore func()) {
		return controllertest.Revoke(t, w.cluster, "bylaw-hierarchy", authorizationv1.ResourceAttributes{Verb: "create", Group: group, Resource: resource})
	}
	restoreBindings, restoreNamespaces := revoke(rbacv1.GroupName, "clusterrolebindings"), revoke("", "namespaces")
	w.must(w.create(anchor("revoke", "revoke-a")))
	w.awaitAnchor("revoke", "revoke-a", hnc.AnchorMissing, "forbidden")

	restoreNamespaces()
	w.awaitAnchor("revoke", "revoke-a", hnc.AnchorOk)
	hierarchy := hierarchyOf("revoke-a")
	w.must(w.get(hierarchy))
	if said := fmt.Sprint(hierarchy.Status.Conditions); !strings.Contains(said, "the roles for") {
		t.Errorf("the anchor is Ok, and the conditions do not name what is missing: %s", said)
	}
	w.awaitEvent("default", "CannotGrantAccess", "forbidden")

	restoreBindings()
	w.awaitReasons("revoke-a")
	w.eventually(func() error { return tenant.get(namespace("revoke-a")) })
}
