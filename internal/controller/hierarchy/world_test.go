package hierarchy_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

var installFlags = []string{
	"--features=enforce,hierarchy", "--excluded-namespace=outside", "--nopropagation-label=cattle.io/creator=norman",
	"--managed-namespace-label=env|tier", `--managed-namespace-annotation=example\.com/.*`, "--unpropagated-annotation=private",
}

var installed sync.Once

// world is the package's cluster as one test sees it, acting as one user.
type world struct {
	*testing.T
	*testcluster.User
	cluster    *testcluster.Cluster
	controller *testcluster.Process
}

// start returns the cluster with bylaw installed, and runs the controller until the test ends.
func start(t *testing.T) world {
	cluster := testcluster.Shared(t, testcluster.Options{})
	installed.Do(func() { controllertest.Install(t, cluster, installFlags...) })
	return world{t, cluster.User, cluster, controllertest.Start(t, cluster)}
}

// run starts a subtest beside the others. They wait for namespaces to go much longer than they work.
func (w world) run(name string, test func(w world)) {
	w.Run(name, func(t *testing.T) {
		t.Parallel()
		test(world{t, w.User, w.cluster, w.controller})
	})
}

func (w world) must(err error) {
	w.Helper()
	testcluster.Must(w, err)
}

func (w world) eventually(check func() error) {
	w.Helper()
	testcluster.Eventually(w, check)
}

func (w world) refused(err error, texts ...string) {
	w.Helper()
	w.must(testcluster.Refusal(err, texts...))
}

// comesToRefuse waits until the deletion of an object is refused.
func (w world) comesToRefuse(object client.Object, texts ...string) {
	w.Helper()
	w.eventually(func() error {
		return testcluster.Refusal(w.Client.Delete(w.Context(), object, client.DryRunAll), texts...)
	})
}

func (w world) create(object client.Object) error { return w.Client.Create(w.Context(), object) }
func (w world) delete(object client.Object) error { return w.Client.Delete(w.Context(), object) }

func (w world) get(object client.Object) error {
	return w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), object)
}

func (w world) patch(object client.Object, patch string, options ...client.PatchOption) error {
	return w.Client.Patch(w.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch)), options...)
}

func (w world) apply(format string, args ...any) {
	w.Helper()
	w.Apply(w, fmt.Sprintf(format, args...))
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func anchor(parent, name string) *hnc.SubnamespaceAnchor {
	return &hnc.SubnamespaceAnchor{ObjectMeta: metav1.ObjectMeta{Namespace: parent, Name: name}}
}

func hierarchyOf(name string) *hnc.HierarchyConfiguration {
	return &hnc.HierarchyConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: hnc.HierarchyName}}
}

func role(namespace, name string) *rbacv1.Role {
	return &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func binding(namespace, name, clusterRole string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}},
	}
}

// grow makes namespaces and waits for each. "a" is a root, "a/b" a subnamespace of a, and "a>c" its ordinary child.
func (w world) grow(paths ...string) {
	w.Helper()
	for _, path := range paths {
		if parent, name, ok := strings.Cut(path, "/"); ok {
			w.must(w.create(anchor(parent, name)))
			w.awaitAnchor(parent, name, hnc.AnchorOk)
		} else if parent, name, ok := strings.Cut(path, ">"); ok {
			w.must(w.create(namespace(name)))
			// The guard cannot judge a request until the API server's cache has the namespace.
			w.eventually(func() error { return w.setParent(name, parent) })
			w.awaitParent(name, parent)
		} else {
			w.must(w.create(namespace(path)))
			w.awaitParent(path, "")
		}
	}
}

// open opens namespaces for self-service, and waits until admission knows.
func (w world) open(names ...string) {
	w.Helper()
	for _, name := range names {
		w.bylaw(0, "tree open "+name)
		tenant := w.tenant("opener-of-"+name, "edit", name)
		w.eventually(func() error { return tenant.tryAnchor(name, name+"-probe") })
		w.must(w.delete(binding(name, "opener-of-"+name, "")))
	}
}

func (w world) tryAnchor(parent, name string) error {
	return w.Client.Create(w.Context(), anchor(parent, name), client.DryRunAll)
}

// configure merges into the spec of a hierarchy object, which it makes if need be.
func (w world) configure(name string, spec hnc.HierarchyConfigurationSpec, patch string) error {
	hierarchy := hierarchyOf(name)
	err := w.patch(hierarchy, `{"spec": `+patch+`}`)
	if apierrors.IsNotFound(err) {
		hierarchy.Spec = spec
		if err = w.create(hierarchy); apierrors.IsAlreadyExists(err) {
			return w.configure(name, spec, patch)
		}
	}
	return err
}

func (w world) setParent(name, parent string) error {
	return w.configure(name, hnc.HierarchyConfigurationSpec{Parent: parent}, fmt.Sprintf(`{"parent": %q}`, parent))
}

func (w world) allowCascade(name string, allow bool) error {
	return w.configure(name, hnc.HierarchyConfigurationSpec{AllowCascadingDeletion: allow}, fmt.Sprintf(`{"allowCascadingDeletion": %t}`, allow))
}

// propagate makes the HNCConfiguration list resources, each as RESOURCE[.GROUP]=MODE.
func (w world) propagate(resources ...string) {
	w.Helper()
	var entries []string
	for _, resource := range resources {
		name, mode, _ := strings.Cut(resource, "=")
		name, group, _ := strings.Cut(name, ".")
		entries = append(entries, fmt.Sprintf("{group: %q, resource: %s, mode: %s}", group, name, mode))
	}
	w.apply("{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [%s]}}", strings.Join(entries, ", "))
}

// tenant returns a user who has a ClusterRole in some namespaces, and no other rights.
func (w world) tenant(name, clusterRole string, namespaces ...string) world {
	w.Helper()
	tenant := world{w.T, w.cluster.As(w, name), w.cluster, w.controller}
	for _, namespace := range namespaces {
		w.must(w.create(binding(namespace, name, clusterRole)))
		w.eventually(func() error {
			return tenant.Client.List(w.Context(), &hnc.SubnamespaceAnchorList{}, client.InNamespace(namespace))
		})
	}
	return tenant
}

// await polls an object until a check of it passes.
func await[T client.Object](w world, object T, wanted string, check func(T) bool) T {
	w.Helper()
	var current T
	w.eventually(func() error {
		current = object.DeepCopyObject().(T)
		if err := w.get(current); err != nil {
			return err
		}
		if !check(current) {
			return fmt.Errorf("want %s, have %+v", wanted, current)
		}
		return nil
	})
	return current
}

func (w world) awaitAnchor(parent, name string, state hnc.AnchorState, texts ...string) {
	w.Helper()
	await(w, anchor(parent, name), fmt.Sprint(state, texts), func(a *hnc.SubnamespaceAnchor) bool {
		return a.Status.State == state && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(a.Status.Message, text) })
	})
}

func (w world) awaitParent(name, parent string) {
	w.Helper()
	await(w, namespace(name), "the parent "+parent, func(n *corev1.Namespace) bool {
		return n.Labels[hnc.TreeLabel(name)] == "0" && append(tree.Ancestors(n.Labels), "")[0] == parent
	})
}

func (w world) awaitAncestors(name string, ancestors ...string) {
	w.Helper()
	await(w, namespace(name), fmt.Sprint("the ancestors ", ancestors), func(n *corev1.Namespace) bool {
		return slices.Equal(tree.Ancestors(n.Labels), ancestors)
	})
}

// awaitReasons waits until the conditions of a namespace have just these reasons.
func (w world) awaitReasons(name string, reasons ...string) {
	w.Helper()
	await(w, hierarchyOf(name), fmt.Sprint(reasons), func(h *hnc.HierarchyConfiguration) bool {
		return slices.EqualFunc(h.Status.Conditions, reasons, func(c metav1.Condition, reason string) bool { return c.Reason == reason })
	})
}

func (w world) awaitCopy(object client.Object, from string) client.Object {
	w.Helper()
	return await(w, object, "a copy from "+from, func(o client.Object) bool { return o.GetLabels()[hnc.LabelInheritedFrom] == from })
}

func (w world) awaitGone(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		w.eventually(func() error {
			if err := w.get(object); !apierrors.IsNotFound(err) {
				return fmt.Errorf("want it gone, have %+v (%w)", object, err)
			}
			return nil
		})
	}
}

func (w world) absent(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		if err := w.get(object); !apierrors.IsNotFound(err) {
			w.Fatalf("want no %T %s, have %+v (%v)", object, client.ObjectKeyFromObject(object), object, err)
		}
	}
}

// alive fails unless the namespaces exist and are not being deleted.
func (w world) alive(names ...string) {
	w.Helper()
	for _, name := range names {
		current := namespace(name)
		if err := w.get(current); err != nil || current.DeletionTimestamp != nil {
			w.Fatalf("the namespace %s was deleted (%v)", name, err)
		}
	}
}

// awaitEnforced waits for the proof of bylaws, given as NAME or NAMESPACE/NAME.
func (w world) awaitEnforced(keys ...string) {
	w.Helper()
	controllertest.AwaitEnforced(w, w.cluster, keys...)
}

// banLabel puts in force a Bylaw that refuses ConfigMaps with the label of its own namespace's name.
func (w world) banLabel(namespace string) {
	w.Helper()
	w.apply(`
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: %[1]s, name: ban}
spec:
  action: Enforce
  match: {kinds: [ConfigMap]}
  rules: [{name: label, field: 'metadata.labels["%[1]s"]', require: "false", message: banned by %[1]s}]`, namespace)
	w.awaitEnforced(namespace + "/ban")
}

// tryBanned asks to create a ConfigMap that the bylaw of banLabel in a namespace refuses.
func (w world) tryBanned(in, by string) error {
	object := configMap(in, "banned")
	object.Labels = map[string]string{by: "yes"}
	return w.Client.Create(w.Context(), object, client.DryRunAll)
}

// withoutGuards does what a cluster from before the guards might have seen. The controller's own
// user is exempt from the guards of anchors and namespace labels, so it acts as that.
func (w world) withoutGuards() world {
	return world{w.T, w.cluster.As(w, "system:serviceaccount:bylaw-system:bylaw", "system:masters"), w.cluster, w.controller}
}
