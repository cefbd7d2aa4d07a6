package hierarchy_test

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// alone returns a cluster of the test's own, with nothing installed.
func alone(t *testing.T, options testcluster.Options) world {
	cluster := testcluster.Start(t, options)
	return world{T: t, User: cluster.User, cluster: cluster}
}

func definition(resource string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: resource + "." + hnc.Group}}
}

func TestRemovingBylawOrItsCRDsDeletesNoNamespace(t *testing.T) {
	w := alone(t, testcluster.Options{})
	controllertest.Install(t, w.cluster, "--features=hierarchy")
	w.controller = controllertest.Start(t, w.cluster)
	w.grow("root", "root/a", "a/b", "root>c", "c/d")
	w.must(w.allowCascade("root", true))
	w.must(w.create(binding("root", "tina", "admin")))
	intact := func() {
		t.Helper()
		w.alive("root", "a", "b", "c", "d")
		w.awaitAncestors("d", "c", "root")
		w.awaitCopy(binding("d", "tina", ""), "root")
	}
	intact()

	for _, resource := range []string{hnc.ResourceAnchors, hnc.ResourceHierarchies, hnc.ResourceConfigurations} {
		w.must(w.delete(definition(resource)))
		w.awaitGone(definition(resource))
	}
	// The controller has passed over c and d once it has labelled a namespace that came later.
	w.grow("later")
	intact()

	w.controller.Kill()
	controllertest.Install(t, w.cluster, "--features=hierarchy")
	w.must(w.setParent("c", "root"))
	w.controller.Start(t)
	w.grow("root/a", "a/b", "c/d")
	w.must(w.allowCascade("root", true))
	await(w, hierarchyOf("root"), "a finalizer", func(h *hnc.HierarchyConfiguration) bool { return len(h.Finalizers) > 0 })

	w.bylaw(0, "uninstall --purge")
	w.awaitGone(definition(hnc.ResourceAnchors), definition(hnc.ResourceHierarchies), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: tree.ResourcesRole}})
	intact()
	var grants rbacv1.ClusterRoleBindingList
	if w.must(w.Client.List(t.Context(), &grants, client.HasLabels{tree.LabelAccess})); len(grants.Items) > 0 {
		t.Errorf("%d grants are left", len(grants.Items))
	}
}

const hncTree = `
{apiVersion: v1, kind: Namespace, metadata: {name: hnc-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: legacy}}
---
apiVersion: v1
kind: Namespace
metadata: {name: org, labels: {hnc.x-k8s.io/included-namespace: "true", org.tree.hnc.x-k8s.io/depth: "0"}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: team
  labels: {hnc.x-k8s.io/included-namespace: "true", org.tree.hnc.x-k8s.io/depth: "1", team.tree.hnc.x-k8s.io/depth: "0"}
  annotations: {hnc.x-k8s.io/subnamespace-of: org}
---
apiVersion: hnc.x-k8s.io/v1alpha2
kind: HierarchyConfiguration
metadata: {namespace: org, name: hierarchy, finalizers: [hnc.x-k8s.io/hasSubnamespace]}
status: {children: [team]}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: team, name: hierarchy}, spec: {parent: org}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: org, name: team, finalizers: [hnc.x-k8s.io]}, status: {status: Ok}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: configmaps}]}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {namespace: org, name: budget}, spec: {hard: {pods: "1"}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: org, name: shared, labels: {private: x}, annotations: {propagate.hnc.x-k8s.io/all: "true"}}
data: {a: b}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: team, name: shared, labels: {hnc.x-k8s.io/inherited-from: org, app.kubernetes.io/managed-by: hnc.x-k8s.io}}
data: {a: b}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: hnc-system, name: hnc-controller-manager}
spec:
  selector: {matchLabels: {app: hnc}}
  template:
    metadata: {labels: {app: hnc}}
    spec:
      containers:
      - name: manager
        image: hnc-manager
        args: [--max-reconciles=10, --excluded-namespace=kube-system, --excluded-namespace=legacy, -unpropagated-label, private,
          "--included-namespace-regex=or|eam"]
---
# Its Service does not exist, so it refuses all that it matches.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hnc-validating-webhook-configuration}
webhooks:
- name: namespaces.hnc.x-k8s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: hnc-system, name: hnc-webhook-service}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE, DELETE]}]`

func TestInstallTakesOverFromHNC(t *testing.T) {
	// Without a controller manager, a Deployment has the status that the test gives it.
	w := alone(t, testcluster.Options{NoControllerManager: true})
	for kind, scope := range map[string]string{
		"SubnamespaceAnchor": "Namespaced", "HierarchyConfiguration": "Namespaced", "HierarchicalResourceQuota": "Namespaced", "HNCConfiguration": "Cluster",
	} {
		// HNC's CRDs have no status subresource.
		w.Apply(t, testcluster.CRD{Group: hnc.Group, Version: hnc.GroupVersion.Version, Scope: scope, Kind: kind, Plural: strings.ToLower(kind) + "s"}.YAML())
	}
	w.Apply(t, hncTree)
	manager := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "hnc-system", Name: "hnc-controller-manager"}}
	setReady := func(n int) {
		w.must(w.Client.Status().Patch(t.Context(), manager, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"replicas": 1, "readyReplicas": %d}}`, n))))
	}
	webhooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "hnc-validating-webhook-configuration"}}
	untouched := []client.Object{namespace("legacy"), anchor("org", "team"), configMap("team", "shared")}
	for _, object := range untouched {
		w.must(w.get(object))
	}

	setReady(1)
	w.bylaw(2, "install", "nothing was changed", "HierarchicalResourceQuota is not supported", "org/budget", "HNC is running")
	w.bylaw(0, "uninstall")
	setReady(0)
	w.bylaw(2, "install", "--skip-unsupported")
	w.must(w.get(webhooks))
	w.absent(namespace("bylaw-system"))

	w.bylaw(0, "install --features=hierarchy --skip-unsupported", "org/budget", "--excluded-namespace='legacy' --unpropagated-label='private'", "scaled to 0",
		"--self-service=everywhere")
	w.absent(webhooks)
	w.refused(w.setParent("team", ""), "never move")

	controllertest.Start(t, w.cluster)
	await(w, hierarchyOf("org"), "no finalizer", func(h *hnc.HierarchyConfiguration) bool { return len(h.Finalizers) == 0 })
	w.comesToRefuse(namespace("org"), "team")
	w.must(w.create(configMap("org", "later")))
	w.awaitCopy(configMap("team", "later"), "org")
	for _, old := range untouched {
		now := old.DeepCopyObject().(client.Object)
		if w.must(w.get(now)); now.GetResourceVersion() != old.GetResourceVersion() {
			t.Errorf("%T %s was written: %+v", now, now.GetName(), now)
		}
	}
	w.awaitAncestors("team", "org")
	w.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: org, name: anchors}, rules: [{apiGroups: [hnc.x-k8s.io], resources: ["*"], verbs: [create]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: org, name: anchors}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: anchors}
subjects: [{kind: User, name: tina}]`)
	tenant := w.tenant("tina", "")
	w.eventually(func() error { return tenant.tryAnchor("org", "org-new") })
	w.must(w.delete(anchor("org", "team")))
	await(w, namespace("team"), "its deletion", func(n *corev1.Namespace) bool { return n.DeletionTimestamp != nil })
}
