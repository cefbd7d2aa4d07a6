package hierarchy_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestSubnamespaces(t *testing.T) {
	w := start(t)
	w.run("one is ready for its tenant when its anchor is Ok", readyWhenOk)
	w.run("an ancestor's bylaw judges its first request", governedFromBirth)
	w.run("an anchor never affects a namespace that is not its own", conflictingAnchor)
	w.run("an anchor that can have no namespace is refused", impossibleAnchors)
	w.run("an invalid anchor from before the guards can be deleted", oldInvalidAnchor)
	w.run("one without an anchor has a condition until it gets one", missingAnchor)
	w.run("managed keys flow down, and the highest ancestor wins", managedKeys)
	w.run("a tenant cannot take a name for which a bylaw is relaxed", reservedNames)
	w.run("a tenant cannot take the name of a missing parent", awaitedName)
	w.run("a policy that refuses the namespace shows on the anchor", refusedNamespace)
}

func readyWhenOk(w world) {
	w.grow("ready")
	w.open("ready")
	tenant := w.tenant("rita", "admin", "ready")
	w.must(tenant.create(anchor("ready", "ready-a")))
	tenant.awaitAnchor("ready", "ready-a", hnc.AnchorOk)

	w.must(w.get(binding("ready-a", "rita", "")))
	hierarchy := hierarchyOf("ready-a")
	if w.must(w.get(hierarchy)); hierarchy.Spec.Parent != "ready" {
		w.Errorf("its parent is %q", hierarchy.Spec.Parent)
	}
	w.eventually(func() error { return tenant.create(anchor("ready-a", "ready-b")) })
	await(tenant, namespace("ready-b"), "tree labels and no finalizer", func(n *corev1.Namespace) bool {
		return n.Labels["ready.tree.hnc.x-k8s.io/depth"] == "2" && n.Labels[hnc.LabelIncluded] == "true" && len(n.Finalizers) == 0
	})
	await(w, hierarchyOf("ready"), "one child", func(h *hnc.HierarchyConfiguration) bool { return fmt.Sprint(h.Status.Children) == "[ready-a]" })
}

func governedFromBirth(w world) {
	w.grow("born", "born/born-0")
	w.banLabel("born")
	for i := 1; i <= 10; i++ {
		name := fmt.Sprint("born-", i)
		w.must(w.create(anchor(fmt.Sprint("born-", i/2), name)))
		var err error
		for err = w.tryBanned(name, "born"); testcluster.Refusal(err, "not found") == nil; {
			err = w.tryBanned(name, "born")
		}
		w.refused(err, "banned by born")
	}
	w.must(w.tryBanned("default", "born"))
}

func conflictingAnchor(w world) {
	w.grow("clash", "clash-taken", "clash-other", "clash-other/clash-sub")
	w.open("clash")
	tenant := w.tenant("carl", "admin", "clash")
	for _, name := range []string{"clash-taken", "clash-sub"} {
		w.must(tenant.create(anchor("clash", name)))
		w.awaitAnchor("clash", name, hnc.AnchorConflict)
		w.refused(tenant.get(namespace(name)), "forbidden")
	}
	w.must(tenant.delete(anchor("clash", "clash-sub")))
	w.awaitGone(anchor("clash", "clash-sub"))
	w.alive("clash-sub")

	w.must(w.delete(namespace("clash-taken")))
	w.awaitAnchor("clash", "clash-taken", hnc.AnchorConflict, "is gone")
	w.absent(namespace("clash-taken"))

	owner := w.tenant("cleo", "cluster-admin", "clash")
	reset := client.RawPatch(types.MergePatchType, []byte(`{"status": null}`))
	w.refused(owner.Client.Status().Patch(w.Context(), anchor("clash", "clash-taken"), reset), "only the controller writes the status")
}

func impossibleAnchors(w world) {
	w.grow("never", "never/never-a")
	w.refused(w.create(anchor("never", "with.dot")), "no dots")
	w.refused(w.create(anchor("never", strings.Repeat("a", 64))), "at most 63")
	w.refused(w.create(anchor("never", "outside")), "the namespace outside is excluded")
	w.refused(w.create(anchor("kube-system", "never-b")), "the namespace kube-system is excluded")
	w.refused(w.create(anchor("never-a", "never")), "or of one above it")
	labelled := anchor("never", "never-c")
	labelled.Spec.Labels = []hnc.KeyValue{{Key: "pod-security.kubernetes.io/enforce", Value: "privileged"}}
	w.refused(w.create(labelled), "pod-security.kubernetes.io/enforce is not a managed label")
	labelled.Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "not a value"}}
	w.refused(w.create(labelled), "spec.labels[0].value")
}

// Reported as kubernetes-sigs/hierarchical-namespaces 230.
func oldInvalidAnchor(w world) {
	w.grow("old")
	for _, name := range []string{"old.invalid", "old-valid"} {
		old := anchor("old", name)
		old.Finalizers = []string{hnc.FinalizerAnchor}
		old.Spec.Labels = []hnc.KeyValue{{Key: "unmanaged", Value: "not a value"}}
		w.must(w.withoutGuards().create(old))
	}
	w.awaitAnchor("old", "old.invalid", hnc.AnchorForbidden, "not a valid name")
	w.awaitReasons("old-valid", hnc.ReasonIllegalManagedLabel)
	for _, name := range []string{"old.invalid", "old-valid"} {
		w.must(w.patch(anchor("old", name), `{"metadata": {"labels": {"touched": "yes"}}}`))
		w.must(w.delete(anchor("old", name)))
	}
	w.awaitGone(anchor("old", "old.invalid"), anchor("old", "old-valid"), namespace("old-valid"))
}

func missingAnchor(w world) {
	w.grow("adopt", "adopt>adopt-a")
	w.must(w.patch(namespace("adopt-a"), `{"metadata": {"annotations": {"hnc.x-k8s.io/subnamespace-of": "adopt"}}}`))
	w.awaitReasons("adopt-a", hnc.ReasonAnchorMissing)
	w.grow("adopt/adopt-a")
	w.awaitReasons("adopt-a")

	// Without the annotation it is an ordinary child again, which the anchor does not take along.
	w.must(w.patch(namespace("adopt-a"), `{"metadata": {"annotations": {"hnc.x-k8s.io/subnamespace-of": null}}}`))
	w.must(w.delete(anchor("adopt", "adopt-a")))
	w.awaitGone(anchor("adopt", "adopt-a"))
	w.alive("adopt-a")
	w.awaitAncestors("adopt-a", "adopt")
	w.eventually(func() error {
		var grants rbacv1.ClusterRoleBindingList
		if err := w.Client.List(w.Context(), &grants, client.MatchingLabels{tree.LabelAccess: "adopt-a"}); err != nil || len(grants.Items) > 0 {
			return fmt.Errorf("grants are left: %v (%w)", grants.Items, err)
		}
		return nil
	})
}

func managedKeys(w world) {
	w.grow("keys")
	w.must(w.create(&hnc.HierarchyConfiguration{ObjectMeta: hierarchyOf("keys").ObjectMeta, Spec: hnc.HierarchyConfigurationSpec{
		Labels: []hnc.KeyValue{{Key: "env", Value: "prod"}}, Annotations: []hnc.KeyValue{{Key: "example.com/owner", Value: "a b"}},
	}}))
	child := anchor("keys", "keys-a")
	child.Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "test"}, {Key: "tier", Value: "web"}}
	w.must(w.create(child))
	w.awaitAnchor("keys", "keys-a", hnc.AnchorOk)
	w.grow("keys-a/keys-b")
	has := func(wanted string) {
		w.Helper()
		await(w, namespace("keys-b"), wanted, func(n *corev1.Namespace) bool {
			return fmt.Sprintf("%s,%s,%s", n.Labels["env"], n.Labels["tier"], n.Annotations["example.com/owner"]) == wanted
		})
	}
	has("prod,web,a b")
	w.must(w.patch(hierarchyOf("keys"), `{"spec": {"labels": null, "annotations": null}}`))
	has("test,web,")
	w.must(w.patch(child, `{"spec": {"labels": null}}`))
	has(",,")
}

func reservedNames(w world) {
	w.grow("names", "names-elsewhere")
	w.open("names", "names-elsewhere")
	w.grow("names/names-team")
	owner, tenant := w.tenant("olga", "admin", "names"), w.tenant("nick", "admin", "names-team", "names-elsewhere")
	const policy = `
apiVersion: bylaw.dev/v1alpha1
kind: %s
metadata: {name: spare, namespace: %q}
spec:
  action: Enforce
  match: {kinds: [ConfigMap], names: [spare]}
  exclude: [{namespaces: [%[3]s-excluded, "%[3]s-glob-*"]}, {namespaces: ["%[3]s-translated-*"], globsMatchSubnamespaces: true}]
  actionOverrides: [{action: Warn, match: {subtrees: [%[3]s-overridden]}}]
  exceptions: [{name: one, match: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[3]s-excepted}}}}]
  rules: [{name: never, require: "false"}]`
	w.apply(policy, "ClusterBylaw", "", "wide")
	w.apply(policy, "Bylaw", "names", "local")
	w.awaitEnforced("spare", "names/spare")

	try := world.tryAnchor
	for parent, name := range map[string]string{"names-elsewhere": "wide-excluded", "names-team": "local-excluded"} {
		w.eventually(func() error { return testcluster.Refusal(try(tenant, parent, name), "is relaxed") })
	}
	for _, suffix := range []string{"-excluded", "-overridden", "-excepted", "-translated-1"} {
		w.refused(try(tenant, "names-elsewhere", "wide"+suffix), "the bylaw spare is relaxed")
		w.refused(try(owner, "names", "wide"+suffix), "the bylaw spare is relaxed")
		w.must(try(w, "names", "wide"+suffix))
		w.refused(try(tenant, "names-team", "local"+suffix), "the bylaw names/spare is relaxed")
		w.must(try(tenant, "names-elsewhere", "local"+suffix))
		w.must(try(owner, "names-team", "local"+suffix))
	}
	w.must(tenant.create(anchor("names-elsewhere", "wide-glob-1")))
	w.awaitAnchor("names-elsewhere", "wide-glob-1", hnc.AnchorOk)
	w.refused(w.create(configMap("wide-glob-1", "spare")), "spare/never")

	// A name brings nothing where the parent is exempt by the same glob.
	w.grow("names-elsewhere/wide-translated-a")
	w.eventually(func() error { return try(tenant, "wide-translated-a", "wide-translated-b") })

	w.grow("names-elsewhere/wide-overridden", "wide-overridden/names-deep")
	w.must(w.create(configMap("names-deep", "spare")))
}

func awaitedName(w world) {
	w.grow("await", "await-orphan")
	w.open("await")
	tenant := w.tenant("abe", "admin", "await")
	w.must(w.setParent("await-orphan", "await-parent"))
	w.awaitReasons("await-orphan", hnc.ReasonParentMissing)
	w.eventually(func() error {
		return testcluster.Refusal(tenant.Client.Create(w.Context(), anchor("await", "await-parent"), client.DryRunAll), "an ancestor of this name")
	})
	w.grow("await/await-parent")
	w.awaitReasons("await-orphan")
	w.awaitAncestors("await-orphan", "await-parent", "await")
}

func refusedNamespace(w world) {
	w.grow("picky")
	w.apply(`
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: picky}
spec:
  action: Enforce
  match: {kinds: [Namespace], names: [picky-a]}
  rules: [{name: env, field: metadata.labels.env, required: true}]`)
	w.awaitEnforced("picky")
	w.must(w.create(anchor("picky", "picky-a")))
	w.awaitAnchor("picky", "picky-a", hnc.AnchorMissing, "picky/env")
	w.must(w.patch(anchor("picky", "picky-a"), `{"spec": {"labels": [{"key": "env", "value": "test"}]}}`))
	w.awaitAnchor("picky", "picky-a", hnc.AnchorOk)
}
