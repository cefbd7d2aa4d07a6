package lower

import (
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// controlPlane writes the tests for the requests by which the cluster runs itself. None of them can
// fail, and each is false where it cannot apply to the view.
type controlPlane struct {
	*policy.Policy
	view *view.View
}

func requestNamespace() expr.Expr { return expr.Template("request.?namespace.orValue('')") }

func requestUser() expr.Expr { return expr.Template("request.userInfo.?username.orValue('')") }

func (c controlPlane) exempt() bool { return c.Spec.ControlPlane != v1alpha1.ControlPlaneJudge }

// isWildcard reports whether the author named no kind, and so has not thought of the control plane's own.
func (c controlPlane) isWildcard() bool {
	return c.view.Resource == policy.Wildcard && c.view.Kind == ""
}

// writes tests for what the control plane writes, and for anything in bylaw's namespace.
func (c controlPlane) writes() expr.Expr {
	switch {
	case !c.exempt():
		return expr.False
	case c.view.Detour != nil && c.view.Detour.ByControlPlane:
		return expr.Or(c.inBylawSystem(), isIdentity(func(controlplane.Identity) bool { return true }))
	case c.isWildcard():
		return expr.Or(c.inBylawSystem(), c.isSignal(), c.repairsBylaw(), c.forOwnEnds())
	}
	return expr.Or(c.inBylawSystem(), c.inKubeSystem())
}

// sparesBylawSystem reports whether the bylaw leaves bylaw's own namespace alone.
func (c controlPlane) sparesBylawSystem() bool {
	return c.exempt() && !slices.ContainsFunc(policy.SelectorsOf(c.Match), func(s policy.Selector) bool {
		names := slices.Concat(s.Namespaces, s.Subtrees)
		if c.view.Kind == "Namespace" {
			names = append(names, s.Names...)
		}
		for _, requirement := range s.NamespaceLabels {
			if requirement.Key() == corev1.LabelMetadataName && requirement.Matches(labels.Set{corev1.LabelMetadataName: v1alpha1.SystemNamespace}) {
				names = append(names, requirement.ValuesUnsorted()...)
			}
		}
		return slices.Contains(names, v1alpha1.SystemNamespace)
	})
}

func (c controlPlane) inBylawSystem() expr.Expr {
	if !c.sparesBylawSystem() || expr.IsBool(c.view.HasNamespace(), false) {
		return expr.False
	}
	name := expr.If(c.view.IsNamespace(), expr.Template("request.?name.orValue('')"), requestNamespace())
	return expr.OneOf(name, v1alpha1.SystemNamespace)
}

// inKubeSystem tests for the identities that write the view's resource. Pods and built-in workloads share
// one test, so that they can share a policy.
func (c controlPlane) inKubeSystem() expr.Expr {
	resources := []string{schema.GroupResource{Group: c.view.Group, Resource: c.view.Resource}.String()}
	if c.view.IsWorkload() || c.view.IsPod() {
		resources = []string{"pods", "replicasets.apps", "jobs.batch", "replicationcontrollers"}
	}
	signal := slices.Contains([]string{"events", "events.events.k8s.io", "leases.coordination.k8s.io"}, resources[0])
	writers := isIdentity(func(identity controlplane.Identity) bool {
		return signal || slices.ContainsFunc(resources, func(resource string) bool { return slices.Contains(identity.Writes, resource) })
	})
	if expr.IsBool(writers, false) || c.view.Detour != nil {
		return expr.False
	}
	return expr.And(expr.OneOf(requestNamespace(), metav1.NamespaceSystem), writers)
}

func (c controlPlane) isSignal() expr.Expr { return c.isAmong(controlplane.Signals...) }

// repairsBylaw tests for the edit or removal of a ClusterBylaw, and for the controller's own objects.
func (c controlPlane) repairsBylaw() expr.Expr {
	own := v1alpha1.GroupVersion.Group
	edits := expr.And(c.isAmong(schema.GroupResource{Group: own, Resource: "clusterbylaws"}), expr.Not(c.operationIs(admissionv1.Create)))
	return expr.Or(edits, expr.And(expr.OneOf(requestUser(), v1alpha1.ControllerUser), c.isAmong(
		schema.GroupResource{Group: own, Resource: policy.Wildcard},
		schema.GroupResource{Group: hnc.GroupVersion.Group, Resource: policy.Wildcard},
		schema.GroupResource{Group: "openreports.io", Resource: policy.Wildcard},
		schema.GroupResource{Group: "rbac.authorization.k8s.io", Resource: "clusterroles"},
		schema.GroupResource{Group: "rbac.authorization.k8s.io", Resource: "clusterrolebindings"},
	)))
}

// forOwnEnds tests for all that the control plane does, but for what a user has asked of it outside kube-system.
func (c controlPlane) forOwnEnds() expr.Expr {
	asked := expr.And(c.operationIs(admissionv1.Create), c.isSubresource(""), c.isAmong(controlplane.Templated...))
	asked = expr.And(expr.Or(asked, c.isSubresource("scale")), expr.Not(expr.OneOf(requestNamespace(), metav1.NamespaceSystem)))
	if c.wroteDelete() {
		asked = expr.Or(asked, expr.And(c.operationIs(admissionv1.Delete), deletes(controlplane.Dependents)))
	}
	return expr.And(isIdentity(func(controlplane.Identity) bool { return true }), expr.Not(asked))
}

// cleansUp tests for the deletions that the cluster cannot do without.
func (c controlPlane) cleansUp() expr.Expr {
	if !c.exempt() || !slices.Contains(c.view.Operations, admissionv1.Delete) {
		return expr.False
	}
	collects := expr.And(c.isAmong(schema.GroupResource{Resource: "pods"}, schema.GroupResource{Resource: "nodes"}), deletes(controlplane.Pods))
	if c.Tenant || !c.wroteDelete() {
		collects = expr.Or(collects, deletes(controlplane.Dependents))
	}
	if c.isWildcard() && !c.wroteDelete() {
		collects = expr.Or(collects, c.isAmong(schema.GroupResource{Resource: "namespaces"}))
	}
	underWay := expr.Template("oldObject.?metadata.?deletionTimestamp.orValue(null) != null")
	return expr.And(c.operationIs(admissionv1.Delete), expr.Or(underWay, collects))
}

func (c controlPlane) wroteDelete() bool {
	return slices.ContainsFunc(policy.SelectorsOf(c.Match), func(s policy.Selector) bool { return slices.Contains(s.Operations, admissionv1.Delete) })
}

// operationIs is decided at run time even for a view with one operation, since it may share a policy with others.
func (c controlPlane) operationIs(operation admissionv1.OperationType) expr.Expr {
	if !slices.Contains(c.view.Operations, operation) {
		return expr.False
	}
	return policy.OperationIs(policy.AllOperations, operation)
}

func (c controlPlane) isSubresource(name string) expr.Expr {
	if known := c.view.Targets()[0].Subresource; known != policy.Wildcard {
		return expr.Bool(known == name)
	}
	return expr.OneOf(expr.Template("request.?subResource.orValue('')"), name)
}

// isAmong tests for some resources, with any of their subresources.
func (c controlPlane) isAmong(resources ...schema.GroupResource) expr.Expr {
	if c.view.Template != nil {
		return expr.False
	}
	targets := make([]policy.Target, len(resources))
	for i, r := range resources {
		targets[i] = policy.Target{Group: r.Group, Version: policy.Wildcard, Resource: r.Resource, Subresource: policy.Wildcard}
	}
	return c.view.IsAmong(targets, true)
}

func deletes(what controlplane.Deletes) expr.Expr {
	return isIdentity(func(identity controlplane.Identity) bool { return identity.Deletes == what })
}

// isIdentity tests whether the user is one of those that pass a test. One pattern is far shorter than their names.
func isIdentity(test func(controlplane.Identity) bool) expr.Expr {
	var names, accounts []string
	for _, user := range controlplane.Users(test) {
		if account, isAccount := strings.CutPrefix(user, controlplane.AccountPrefix); isAccount {
			accounts = append(accounts, regexp.QuoteMeta(account))
		} else if names = append(names, regexp.QuoteMeta(user)); user == controlplane.NodePrefix {
			names[len(names)-1] += ".+"
		}
	}
	if len(accounts) > 0 {
		names = append(names, controlplane.AccountPrefix+"("+strings.Join(accounts, "|")+")")
	}
	if len(names) == 0 {
		return expr.False
	}
	return expr.Method(requestUser(), "matches", expr.String("^("+strings.Join(names, "|")+")$"))
}
