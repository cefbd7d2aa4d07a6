package tree

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// The values of MarkSelfService.
const (
	// SelfServiceInherited means that an ancestor is open, and so the namespace is.
	SelfServiceInherited = "ancestor"
	// SelfServiceOwn means that its own label decides.
	SelfServiceOwn = "label"
)

// SystemNames matches the names that Kubernetes and common add-ons use. Other software trusts such a
// namespace, or is installed into it if it exists, so a tenant may not give one to a subnamespace.
const SystemNames = `^((kube|openshift|gke)-.*|.*-system|default|openshift|argocd|cert-manager|cilium|external-dns|external-secrets|` +
	`ingress-nginx|karpenter|kubernetes-dashboard|kyverno|linkerd|rook-ceph|tigera-operator|traefik|velero)$`

// isOpened reports whether a namespace itself has been opened for self-service.
func (f *Forest) isOpened(name string) bool {
	namespace := f.namespaces[name]
	return namespace != nil && (namespace.Labels[v1alpha1.LabelSelfService] == "true" || f.awaitsOpening(name))
}

// awaitsOpening reports whether a root got its children under a release that had self-service everywhere.
// Such a release listed them in one mark, and never wrote the other.
func (f *Forest) awaitsOpening(name string) bool {
	namespace := f.namespaces[name]
	_, decided := namespace.Labels[v1alpha1.LabelSelfService]
	return !decided && f.parents[name] == "" && namespace.Annotations[MarkChildren] != "" && namespace.Annotations[MarkSelfService] == ""
}

func (f *Forest) markSelfService(namespace *corev1.Namespace, lineage Lineage) {
	switch {
	case slices.ContainsFunc(lineage.Names[1:], f.isOpened):
		mark(namespace, MarkSelfService, SelfServiceInherited)
	case f.Breadth(namespace.Name) > 0:
		mark(namespace, MarkSelfService, SelfServiceOwn)
	default:
		mark(namespace, MarkSelfService, "")
	}
}
