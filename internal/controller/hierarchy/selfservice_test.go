package hierarchy_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestSelfService(t *testing.T) {
	w := start(t)
	w.run("a tenant creates subnamespaces only below what was opened", openAndClose)
	w.run("a tenant takes no system's name, and goes only so deep", boundedAnchors)
	w.run("a subnamespace has its parent's Pod Security from its first request", inheritedPodSecurity)
	w.run("a bylaw that selects a namespace governs its subnamespaces", inheritedMatches)
	w.run("a tenant cannot move a namespace out of a bylaw's reach", escapingMoves)
}

func (w world) comesTo(request func() error, texts ...string) {
	w.Helper()
	w.eventually(func() error { return testcluster.Refusal(request(), texts...) })
}

func openAndClose(w world) {
	w.grow("door", "door/door-a", "door>door-b")
	tenant := w.tenant("dora", "cluster-admin", "door")
	parents := []string{"door", "door-a", "door-b"}
	closed := func() {
		w.Helper()
		for _, parent := range parents {
			w.comesTo(func() error { return tenant.tryAnchor(parent, "door-new") }, "`bylaw tree open "+parent+"`")
		}
	}
	closed()
	tenant.bylaw(1, "tree open door")
	closed()

	w.bylaw(0, "tree open door")
	for _, parent := range parents {
		w.eventually(func() error { return tenant.tryAnchor(parent, "door-new") })
	}
	w.must(w.patch(namespace("door"), `{"metadata": {"labels": {"tree.bylaw.dev/self-service": null}}}`))
	closed()
}

func boundedAnchors(w world) {
	w.grow("bound")
	w.open("bound")
	tenant := w.tenant("bob", "edit", "bound")
	for _, name := range []string{"kube-x", "cert-manager", "istio-system"} {
		w.refused(tenant.tryAnchor("bound", name), name+" is a name for the namespaces of Kubernetes")
		w.must(w.tryAnchor("bound", name))
	}
	parent := "bound"
	for depth := 1; depth <= tree.MaxDepth; depth++ {
		w.grow(fmt.Sprintf("%s>bound-%d", parent, depth))
		parent = fmt.Sprint("bound-", depth)
	}
	w.eventually(func() error { return tenant.tryAnchor(fmt.Sprint("bound-", tree.MaxDepth-1), "bound-new") })
	w.comesTo(func() error { return tenant.tryAnchor(parent, "bound-new") }, "at most 10 ancestors")
}

func inheritedPodSecurity(w world) {
	const enforce = "pod-security.kubernetes.io/enforce"
	w.cluster.Namespace(w, "psa", map[string]string{enforce: "baseline"})
	w.open("psa")
	tenant := w.tenant("pia", "edit", "psa")
	w.must(tenant.create(anchor("psa", "psa-a")))
	if born := await(w, namespace("psa-a"), "itself", func(*corev1.Namespace) bool { return true }); born.Labels[enforce] != "baseline" {
		w.Fatalf("it was born with the labels %v", born.Labels)
	}
	w.comesTo(func() error {
		return tenant.TryApply(w, `{apiVersion: v1, kind: Pod, metadata: {namespace: psa-a, name: root},
  spec: {containers: [{name: root, image: root, securityContext: {privileged: true}}]}}`)
	}, `violates PodSecurity "baseline`)

	w.must(w.patch(namespace("psa"), `{"metadata": {"labels": {"`+enforce+`": "restricted"}}}`))
	await(w, namespace("psa-a"), "its parent's level", func(n *corev1.Namespace) bool { return n.Labels[enforce] == "restricted" })
}

// refuseNamed puts in force a ClusterBylaw that refuses the ConfigMaps with its own name.
func (w world) refuseNamed(name, match, more string) {
	w.Helper()
	w.apply(`{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: %[1]s}, spec: {
  action: Enforce, match: {kinds: [ConfigMap], names: [%[1]s], %[2]s}, rules: [{name: never, require: "false"}], %[3]s}}`, name, match, more)
}

func inheritedMatches(w world) {
	w.cluster.Namespace(w, "pick", map[string]string{"pick": "yes"})
	w.grow("unpicked", "unpicked/unpicked-a", "pick>ordinary")
	bylaws := map[string][2]string{
		"by-name":      {"namespaces: [pick]"},
		"by-glob":      {`namespaces: ["pi?k"]`},
		"by-label":     {`namespaceSelector: {matchLabels: {pick: "yes"}}`},
		"by-exclusion": {"", "exclude: [{namespaceSelector: {matchExpressions: [{key: pick, operator: DoesNotExist}]}}]"},
	}
	for name, texts := range bylaws {
		w.refuseNamed(name, texts[0], texts[1])
	}
	for name := range bylaws {
		w.awaitEnforced(name)
	}
	w.grow("pick/picked-a", "picked-a/picked-b")
	try := func(namespace, name string) error {
		return w.Client.Create(w.Context(), configMap(namespace, name), client.DryRunAll)
	}
	for name := range bylaws {
		for _, governed := range []string{"pick", "picked-a", "picked-b"} {
			w.refused(try(governed, name), name+"/never")
		}
		for _, free := range []string{"unpicked", "unpicked-a", "ordinary"} {
			w.must(try(free, name))
		}
	}
	w.must(w.patch(namespace("unpicked"), `{"metadata": {"labels": {"pick": "yes"}}}`))
	w.comesTo(func() error { return try("unpicked-a", "by-label") }, "by-label/never")
}

func escapingMoves(w world) {
	w.grow("lab", "lab/lab-a", "lab>lab-b", "vault", "vault>vault-a", "vault>vault-b", "vault-b>vault-c", "shop", "yard")
	w.refuseNamed("but-the-lab", "", "exclude: [{subtrees: [lab, lab-east, lab-north, lab-west]}]")
	w.refuseNamed("in-the-vault", "subtrees: [vault]", "")
	tenant := w.tenant("moe", "admin", "lab", "vault", "shop", "yard")
	w.must(w.create(hierarchyOf("shop")))
	try := func(who world, name, parent string) error {
		return who.patch(hierarchyOf(name), `{"spec": {"parent": "`+parent+`"}}`, client.DryRunAll)
	}
	for _, parent := range []string{"lab", "lab-a", "lab-b"} {
		w.comesTo(func() error { return try(tenant, "shop", parent) }, "into a subtree for which the bylaw but-the-lab is relaxed")
		w.must(try(w, "shop", parent))
	}
	// A subnamespace is no way in, however new.
	w.grow("lab-a/lab-c")
	if try(tenant, "shop", "lab-c") == nil {
		w.Error("the move below a new subnamespace was admitted")
	}
	for _, parent := range []string{"", "yard"} {
		w.comesTo(func() error { return try(tenant, "vault-a", parent) }, "out of a subtree that the bylaw in-the-vault selects")
	}
	w.refused(tenant.Client.Delete(w.Context(), hierarchyOf("vault-a"), client.DryRunAll), "out of a subtree")

	for name, parent := range map[string]string{"shop": "yard", "lab-b": "lab-a", "lab": "yard", "vault-a": "vault-b", "vault-c": "vault", "vault": "yard"} {
		w.eventually(func() error { return try(tenant, name, parent) })
	}
}

// It changes the HNCConfiguration, and so runs by itself.
func TestOpeningSaysWhatIsNotInherited(t *testing.T) {
	w := start(t)
	w.propagate()
	w.grow("fence")
	w.apply(`
{apiVersion: v1, kind: LimitRange, metadata: {namespace: fence, name: sizes}, spec: {limits: [{type: Container, max: {cpu: "1"}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: fence, name: budget}, spec: {hard: {pods: "1"}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: fence, name: deny}, spec: {podSelector: {}}}`)
	said := w.bylaw(0, "tree open fence")
	for _, object := range []string{"ResourceQuota budget", "LimitRange sizes", "NetworkPolicy deny"} {
		if !strings.Contains(said, object+" is not inherited") {
			t.Errorf("nothing about %s in:\n%s", object, said)
		}
	}
	_, command, _ := strings.Cut(said, "  kubectl ")
	_, err := w.Kubectl(t, "", strings.Fields(strings.ReplaceAll(command, "'", ""))...)
	w.must(err)
	if said = w.bylaw(0, "tree open fence"); strings.Contains(said, "not inherited") || strings.Contains(said, "kubectl") {
		t.Errorf("after its own command, it says:\n%s", said)
	}
	w.must(w.create(anchor("fence", "fence-a")))
	w.awaitAnchor("fence", "fence-a", hnc.AnchorOk)
	w.awaitCopy(&corev1.ResourceQuota{ObjectMeta: configMap("fence-a", "budget").ObjectMeta}, "fence")
	w.propagate()
}
