package hierarchy_test

import (
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestDeletion(t *testing.T) {
	w := start(t)
	w.run("a tenant deletes a leaf with kubectl, by its anchor or by itself", deleteLeaves)
	w.run("a namespace with subnamespaces stays, unless a cascade is allowed", deleteWithSubnamespaces)
	w.run("a root takes its subnamespaces along if it allows that", deleteRoot)
	w.run("no cascade strands an ordinary child", deleteWithOrdinaryChildren)
	w.run("rights on an anchor carry over to its subnamespace, verb by verb", mirroredRights)
	w.run("a leaf that is deleted while it gets a child leaves no orphan", deleteDuringBirth)
}

// The inherited Role is the fault reported as kubernetes-sigs/multi-tenancy 1130.
func deleteLeaves(w world) {
	w.grow("leaf")
	w.must(w.create(role("leaf", "inherited")))
	tenant := w.tenant("lena", "edit", "leaf")
	w.grow("leaf/leaf-a", "leaf/leaf-b")
	w.awaitCopy(role("leaf-a", "inherited"), "leaf")
	w.eventually(func() error { return tenant.Client.Delete(w.Context(), namespace("leaf-b"), client.DryRunAll) })

	_, err := tenant.Kubectl(w, "", "delete", "--timeout=2m", "subns", "leaf-a", "-n", "leaf")
	w.must(err)
	w.absent(namespace("leaf-a"))
	_, err = tenant.Kubectl(w, "", "delete", "--timeout=2m", "ns", "leaf-b")
	w.must(err)
	w.awaitGone(anchor("leaf", "leaf-b"))
	w.absent(namespace("leaf-b"))
	w.must(w.delete(namespace("leaf")))
}

func deleteWithSubnamespaces(w world) {
	w.grow("deep", "deep/deep-a", "deep-a/deep-b", "deep-a/deep-c", "deep-b/deep-d")
	for _, object := range []client.Object{namespace("deep-a"), anchor("deep", "deep-a")} {
		w.comesToRefuse(object, "deep-a cannot be deleted", "deep-b, deep-c", "allowCascadingDeletion")
	}
	w.refused(w.delete(namespace("deep")), "deep-a")
	w.refused(w.Client.DeleteAllOf(w.Context(), anchor("", ""), client.InNamespace("deep")), "deep-b, deep-c")

	w.must(w.allowCascade("deep", true))
	w.eventually(func() error { return w.delete(anchor("deep", "deep-a")) })
	w.awaitGone(namespace("deep-d"), namespace("deep-c"), namespace("deep-b"), namespace("deep-a"), anchor("deep", "deep-a"))
	w.alive("deep")
}

func deleteRoot(w world) {
	w.grow("all", "all/all-a", "all-a/all-b")
	w.must(w.allowCascade("all", true))
	w.eventually(func() error { return w.delete(namespace("all")) })
	w.awaitGone(namespace("all-b"), namespace("all-a"), namespace("all"))
	w.grow("all")
	w.absent(hierarchyOf("all"))
}

func deleteWithOrdinaryChildren(w world) {
	w.grow("keep", "keep/keep-a", "keep-a/keep-b", "keep-b>keep-c")
	w.comesToRefuse(namespace("keep-b"), "keep-c", "bylaw tree move")
	w.must(w.allowCascade("keep", true))
	for _, object := range []client.Object{namespace("keep"), namespace("keep-a"), anchor("keep", "keep-a"), anchor("keep-a", "keep-b")} {
		w.comesToRefuse(object, "ordinary namespaces below it (keep-c)")
	}
	w.must(w.setParent("keep-c", "keep"))
	w.eventually(func() error { return w.delete(namespace("keep-a")) })
	w.awaitGone(namespace("keep-b"), namespace("keep-a"))
	w.alive("keep-c")
	w.awaitReasons("keep-c")
}

func mirroredRights(w world) {
	w.grow("verb", "verb/verb-a", "verb/verb-b", "verb>verb-c")
	viewer, insider, named := w.tenant("vera", "view", "verb"), w.tenant("ivan", "cluster-admin", "verb-a"), w.tenant("nora", "")
	w.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: verb, name: one}
rules: [{apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors], resourceNames: [verb-b], verbs: [get, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: verb, name: one}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one}
subjects: [{kind: User, name: nora}]`)
	remove := func(who world, name string) error {
		return who.Client.Delete(w.Context(), namespace(name), client.DryRunAll)
	}

	w.eventually(func() error {
		_, err := viewer.Kubectl(w, "", "get", "ns", "--field-selector=metadata.name=verb-a")
		return err
	})
	w.refused(remove(viewer, "verb-a"), "forbidden")
	w.refused(viewer.Client.List(w.Context(), &corev1.NamespaceList{}), "forbidden")
	w.refused(remove(insider, "verb-a"), "the right to delete its anchor")
	w.eventually(func() error { return remove(named, "verb-b") })
	w.refused(remove(named, "verb-a"), "forbidden")
	w.refused(remove(named, "verb-c"), "forbidden")
	w.refused(named.patch(namespace("verb-b"), `{"metadata": {"labels": {"env": "test"}}}`), "forbidden")

	w.must(w.delete(binding("verb", "one", "")))
	w.eventually(func() error { return testcluster.Refusal(named.get(namespace("verb-b")), "forbidden") })
}

func deleteDuringBirth(w world) {
	const rounds = 8
	w.grow("race")
	admitted := make([]bool, rounds)
	for i := range rounds {
		leaf := fmt.Sprint("race-", i)
		w.grow("race/" + leaf)
		target := []client.Object{namespace(leaf), anchor("race", leaf)}[i%2]
		var both sync.WaitGroup
		both.Go(func() { _ = w.create(anchor(leaf, leaf+"-child")) })
		both.Go(func() {
			// Each round gives the controller more of a start.
			for range i / 2 * 2 {
				_ = w.get(namespace(leaf))
			}
			admitted[i] = w.delete(target) == nil
		})
		both.Wait()
	}
	for i, deleted := range admitted {
		leaf := fmt.Sprint("race-", i)
		if deleted {
			w.awaitGone(namespace(leaf))
			w.absent(namespace(leaf + "-child"))
		} else {
			w.awaitAnchor(leaf, leaf+"-child", hnc.AnchorOk)
			w.alive(leaf)
		}
	}
	w.Logf("the deletion won: %v", admitted)
}

func TestWhatAGuardAdmitsWhileTheControllerIsDownIsCheckedAgain(t *testing.T) {
	w := start(t)
	w.grow("late", "late/late-a", "late-stray", "late/late-gone", "undo", "undo/undo-a")
	w.must(w.allowCascade("undo", true))
	w.eventually(func() error { return w.Client.Delete(w.Context(), namespace("undo"), client.DryRunAll) })
	w.controller.Kill()

	w.must(w.setParent("late-stray", "late-a"))
	w.must(w.delete(anchor("late", "late-a")))
	w.must(w.allowCascade("undo", false))
	w.must(w.delete(namespace("undo")))
	w.must(w.delete(namespace("late-gone")))
	w.awaitGone(namespace("late-gone"))
	w.controller.Start(t)

	w.awaitGone(anchor("late", "late-gone"), namespace("undo"))
	w.absent(namespace("late-gone"))
	w.awaitAnchor("late", "late-a", hnc.AnchorOk, "will be deleted when it can be", "late-stray")
	w.awaitReasons("undo-a", hnc.ReasonParentMissing, hnc.ReasonAnchorMissing)
	w.awaitAncestors("undo-a", "undo")
	w.alive("late-a", "undo-a")

	w.must(w.setParent("late-stray", "late"))
	w.awaitGone(namespace("late-a"), anchor("late", "late-a"))
}
