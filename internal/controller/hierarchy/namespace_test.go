package hierarchy_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestPlacement(t *testing.T) {
	w := start(t)
	w.run("a move takes an admin of the new parent, and of the old root", moveAuthorization)
	w.run("a move brings the labels, copies and bylaws of the new ancestors", moveEffects)
	w.run("the garbage collector takes no namespace out of its tree", collectedHierarchy)
	w.run("a long cycle halts its members and keeps their labels", cycles)
	w.run("a tenant changes nothing on a namespace but managed keys", tenantEdits)
	w.run("not even a cluster's admin forges tree labels or marks", adminEdits)
	w.run("a cluster's admin can replace a root, whose Bylaws hold throughout", replacedNamespace)
	w.run("an external root hands down its own hierarchy", externalRoot)
	w.run("annotations that are too large do not hold up the tree labels", bloatedAnnotations)
}

func moveAuthorization(w world) {
	w.grow("org", "org>org-team", "org-team>org-a", "org-a>org-b", "org-team/org-sub", "org-own", "org-foreign")
	tenant := w.tenant("tom", "admin", "org-team", "org-own")
	for _, inheritor := range []string{"org-b", "org-sub"} {
		w.eventually(func() error { return tenant.get(hierarchyOf(inheritor)) })
	}
	const rootAdmin = "takes an admin of the root"

	w.refused(tenant.setParent("org-team", ""), rootAdmin)
	w.refused(tenant.setParent("org-team", "org-own"), rootAdmin)
	w.refused(tenant.setParent("org-b", "org-sub"), rootAdmin)
	w.refused(tenant.delete(hierarchyOf("org-b")), rootAdmin)
	w.refused(tenant.Client.DeleteAllOf(w.Context(), hierarchyOf(""), client.InNamespace("org-b")), rootAdmin)
	w.refused(tenant.delete(hierarchyOf("org-sub")), rootAdmin)
	w.refused(tenant.setParent("org-b", "org"), "an admin of the new parent")
	w.refused(tenant.setParent("org-own", "org-foreign"), "an admin of the new parent")
	w.refused(w.setParent("org-sub", "org"), "subnamespaces never move")
	w.refused(w.setParent("org-sub", ""), "subnamespaces never move")
	w.refused(w.setParent("org-b", "kube-system"), "kube-system is excluded")
	w.refused(w.setParent("kube-system", "org"), "kube-system is excluded")
	w.refused(w.create(&hnc.HierarchyConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: "org-own", Name: "other"}}), "named hierarchy")

	w.must(tenant.setParent("org-b", "org-team"))
	w.must(tenant.setParent("org-own", "org-team"))
	w.refused(tenant.setParent("org-foreign", "org-team"), "forbidden")
	w.awaitAncestors("org-own", "org-team", "org")

	w.must(w.delete(hierarchyOf("org-sub")))
	await(w, hierarchyOf("org-sub"), "its parent", func(h *hnc.HierarchyConfiguration) bool { return h.Spec.Parent == "org-team" })
	w.must(w.delete(hierarchyOf("org-b")))
	w.awaitAncestors("org-b")
}

func TestAMoveThatIsUnderWayCannotBeUndoneFromBelow(t *testing.T) {
	w := start(t)
	w.grow("slow", "slow-team", "slow-held")
	tenant := w.tenant("sam", "admin", "slow-team", "slow-held")
	w.controller.Kill()

	w.must(w.setParent("slow-team", "slow"))
	w.refused(tenant.setParent("slow-team", ""), "the last move is not done yet")
	w.refused(tenant.delete(hierarchyOf("slow-team")), "the last move is not done yet")

	held := hierarchyOf("slow-held")
	held.Finalizers = []string{"example.com/later"}
	w.must(tenant.create(held))
	w.must(tenant.delete(held))
	w.refused(w.setParent("slow-held", "slow"), "is being deleted")
}

func moveEffects(w world) {
	w.grow("from", "to", "from>moved", "moved/moved-a")
	for _, parent := range []string{"from", "to"} {
		w.must(w.create(role(parent, parent)))
		w.banLabel(parent)
	}
	w.awaitCopy(role("moved-a", "from"), "from")
	w.refused(w.tryBanned("moved-a", "from"), "banned by from")

	w.must(w.setParent("moved", "to"))
	w.awaitAncestors("moved-a", "moved", "to")
	w.awaitCopy(role("moved-a", "to"), "to")
	w.awaitGone(role("moved-a", "from"))
	// Admission reads the new labels from a cache.
	w.eventually(func() error { return testcluster.Refusal(w.tryBanned("moved-a", "to"), "banned by to") })
	w.must(w.tryBanned("moved-a", "from"))
	w.eventually(func() error { return w.delete(namespace("from")) })
	w.comesToRefuse(namespace("to"), "moved")
}

func collectedHierarchy(w world) {
	w.grow("gc", "gc>gc-a")
	collector := world{w.T, w.cluster.As(w, "system:serviceaccount:kube-system:generic-garbage-collector"), w.cluster, w.controller}
	w.refused(collector.delete(hierarchyOf("gc-a")), "does not leave its tree")
}

func cycles(w world) {
	w.grow("ring", "ring>ring-a", "ring-a>ring-b", "ring-b/ring-c")
	w.must(w.create(role("ring", "kept")))
	w.awaitCopy(role("ring-c", "kept"), "ring")
	w.refused(w.setParent("ring", "ring"), "its own ancestor")
	w.comesToRefuse(namespace("ring"), "ring-a")
	w.eventually(func() error {
		return testcluster.Refusal(w.patch(hierarchyOf("ring"), `{"spec": {"parent": "ring-a"}}`, client.DryRunAll), "its own ancestor")
	})

	w.must(w.setParent("ring", "ring-b"))
	w.awaitReasons("ring", hnc.ReasonInCycle)
	w.awaitReasons("ring-c", hnc.ReasonAncestorHalted)
	await(w, configuration(), "a count", func(c *hnc.HNCConfiguration) bool { return hasCondition(c, hnc.ConditionHalted, "ring-c") })
	w.must(w.create(anchor("ring-c", "ring-d")))
	w.awaitAnchor("ring-c", "ring-d", hnc.AnchorMissing, "halted")
	w.awaitAncestors("ring")
	w.awaitAncestors("ring-c", "ring-b", "ring-a", "ring")
	w.must(w.get(role("ring-c", "kept")))

	w.must(w.setParent("ring", ""))
	w.awaitReasons("ring-c")
	w.awaitAnchor("ring-c", "ring-d", hnc.AnchorOk)
}

func tenantEdits(w world) {
	w.grow("edit", "edit/edit-a")
	w.must(w.patch(anchor("edit", "edit-a"), `{"spec": {"labels": [{"key": "env", "value": "prod"}]}}`))
	await(w, namespace("edit-a"), "env", func(n *corev1.Namespace) bool { return n.Labels["env"] == "prod" })
	// Within its namespace, cluster-admin covers the Namespace itself and all its subresources.
	parentAdmin, owner := w.tenant("paula", "admin", "edit"), w.tenant("otto", "cluster-admin", "edit-a")

	for patch, text := range map[string]string{
		`{"labels": {"edit.tree.hnc.x-k8s.io/depth": null}}`:                                   "tree-namespace/",
		`{"labels": {"other.tree.hnc.x-k8s.io/depth": "2"}}`:                                   "tree-namespace/",
		`{"labels": {"hnc.x-k8s.io/included-namespace": null}}`:                                "tree-namespace/",
		`{"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}`:                     "--managed-namespace-label",
		`{"labels": {"environment": "test"}}`:                                                  "--managed-namespace-label",
		`{"labels": {"env": "test"}}`:                                                          "the tree sets this",
		`{"labels": {"security.attach.bylaw.dev/sso": "optional"}}`:                            "admins of its parent",
		`{"annotations": {"hnc.x-k8s.io/subnamespace-of": null}}`:                              "--managed-namespace-annotation",
		`{"annotations": {"hnc.x-k8s.io/managed-by": "me"}}`:                                   "tree-namespace/",
		`{"annotations": {"tree.bylaw.dev/root": "edit-a"}}`:                                   "tree-namespace/",
		`{"finalizers": ["example.com/stay"]}`:                                                 "other-fields",
		`{"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "1"}]}`: "other-fields",
	} {
		raw := client.RawPatch(types.MergePatchType, []byte(`{"metadata": `+patch+`}`))
		w.refused(owner.Client.Patch(w.Context(), namespace("edit-a"), raw), text)
		w.refused(owner.Client.Status().Patch(w.Context(), namespace("edit-a"), raw), text)
	}
	for _, change := range []func(*corev1.Namespace){
		func(n *corev1.Namespace) { delete(n.Labels, hnc.TreeLabel("edit")) },
		func(n *corev1.Namespace) { n.Spec.Finalizers = nil },
	} {
		w.eventually(func() error {
			current := namespace("edit-a")
			w.must(w.get(current))
			change(current)
			return testcluster.Refusal(owner.Client.SubResource("finalize").Update(w.Context(), current), "tree-namespace/")
		})
	}

	w.eventually(func() error {
		_, err := parentAdmin.Kubectl(w, "", "label", "ns", "edit-a", "tier=web", "security.attach.bylaw.dev/sso=optional")
		return err
	})
	w.must(parentAdmin.patch(namespace("edit-a"), `{"metadata": {"annotations": {"example.com/note": "hello"}}}`))
	w.must(w.patch(anchor("edit", "edit-a"), `{"spec": {"labels": null}}`))
	await(w, namespace("edit-a"), "the tenant's keys alone", func(n *corev1.Namespace) bool {
		return n.Labels["env"] == "" && n.Labels["tier"] == "web" && n.Annotations["example.com/note"] == "hello"
	})
}

func adminEdits(w world) {
	w.grow("forge", "forge/forge-a", "forge-other")
	edit := func(name, metadata string) error { return w.patch(namespace(name), `{"metadata": `+metadata+`}`) }
	w.refused(edit("forge-a", `{"labels": {"forge.tree.hnc.x-k8s.io/depth": null}}`), "tree labels follow")
	w.refused(edit("forge-a", `{"labels": {"hnc.x-k8s.io/included-namespace": "false"}}`), "included-label")
	w.refused(edit("kube-system", `{"labels": {"hnc.x-k8s.io/included-namespace": "true"}}`), "included-label")
	w.refused(edit("forge", `{"annotations": {"tree.bylaw.dev/deletion-blocked": null}}`), "only the controller")
	w.refused(edit("forge-a", `{"annotations": {"hnc.x-k8s.io/subnamespace-of": "forge-other"}}`), "never move")
	w.refused(edit("forge-a", `{"annotations": {"hnc.x-k8s.io/managed-by": "other"}}`), "only a root")
	w.must(edit("forge-a", `{"labels": {"anything": "else"}}`))

	w.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: creator}
rules: [{apiGroups: [""], resources: [namespaces], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: creator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: creator}
subjects: [{kind: User, name: creator}]`)
	creator := w.tenant("creator", "")
	w.eventually(func() error { return creator.create(namespace("forge-plain")) })
	intruder := namespace("forge-intruder")
	intruder.Annotations = map[string]string{hnc.AnnotationSubnamespaceOf: "forge"}
	w.refused(creator.create(intruder), "only an admin of its parent")
	intruder.Annotations, intruder.Labels = map[string]string{hnc.AnnotationManagedBy: "me"}, map[string]string{hnc.TreeLabel("forge"): "1"}
	w.refused(creator.create(intruder), "tree labels follow")
}

func externalRoot(w world) {
	root := namespace("ext")
	root.Annotations = map[string]string{hnc.AnnotationManagedBy: "configsync"}
	root.Labels = map[string]string{hnc.TreeLabel("ext-folder"): "1", "env": "prod"}
	w.must(w.create(root))
	w.grow("ext>ext-a", "ext-a/ext-b", "ext-other")
	w.awaitAncestors("ext-b", "ext-a", "ext", "ext-folder")
	await(w, namespace("ext-b"), "env", func(n *corev1.Namespace) bool { return n.Labels["env"] == "prod" })
	w.refused(w.setParent("ext", "ext-other"), "managed by configsync")

	tenant := w.tenant("eve", "admin", "ext")
	w.eventually(func() error { return tenant.setParent("ext-a", "") })
	w.awaitAncestors("ext-b", "ext-a")
}

func bloatedAnnotations(w world) {
	w.grow("bloat", "bloat-a")
	huge := hierarchyOf("bloat-a")
	huge.Spec = hnc.HierarchyConfigurationSpec{Parent: "bloat", Annotations: []hnc.KeyValue{{Key: "example.com/huge", Value: strings.Repeat("x", 300<<10)}}}
	w.must(w.create(huge))
	w.awaitAncestors("bloat-a", "bloat")
	w.must(w.create(role("bloat", "inherited")))
	w.awaitCopy(role("bloat-a", "inherited"), "bloat")
	w.must(w.delete(namespace("bloat-a")))
}

func replacedNamespace(w world) {
	w.grow("swap", "swap-parent", "swap-parent>swap-child")
	w.banLabel("swap")
	replace := func(name string) error {
		_, err := w.Kubectl(w, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+", labels: {team: a}}}", "replace", "-f", "-")
		return err
	}
	w.must(replace("swap"))
	w.refused(w.tryBanned("swap", "swap"), "banned by swap")
	w.awaitParent("swap", "")
	w.eventually(func() error { return testcluster.Refusal(replace("swap-child"), "tree-namespace/") })
}
