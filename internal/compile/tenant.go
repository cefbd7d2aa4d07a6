package compile

import (
	"slices"
	"sync"

	"github.com/google/cel-go/common/ast"
	rbacv1 "k8s.io/api/rbac/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// housekeepers are the users whom no Bylaw may obstruct.
var housekeepers = []string{
	v1alpha1.ControllerUser,
	"system:serviceaccount:kube-system:generic-garbage-collector",
	"system:serviceaccount:kube-system:namespace-controller",
	// Their name where the controller manager runs without --use-service-account-credentials.
	"system:kube-controller-manager",
}

// isHousekeeping also covers the end of a deletion that is under way, such as the kubelet's of a Pod.
var isHousekeeping = sync.OnceValue(func() *variable {
	return newVariable("isHousekeeping", expr.Template(`request.userInfo.?username.orValue("") in _0 &&
	(request.userInfo.username != "system:kube-controller-manager" || request.operation == "DELETE") ||
	request.operation == "DELETE" && has(oldObject.?metadata.deletionTimestamp)`, expr.Strings(housekeepers...))).infallible(aTest)
})

// tenantOperations bounds one expression of a Bylaw. The time to type-check one grows with the
// square of its operators, in the controller and in every API server.
const tenantOperations = 300

func operationsIn(e expr.Expr) (count int) {
	for node := range expr.Nodes(e) {
		if node.Kind() == ast.CallKind {
			count++
		}
	}
	return count
}

// checkTenant keeps a Bylaw away from what its author must neither read nor block.
func (m *model) checkTenant(views []*view) {
	if m.Spec.FinalizerRemoval == v1alpha1.FinalizerRemovalJudge {
		m.errorf("tenant-limit", specPath.Key("finalizerRemoval"), "a Bylaw may not hold up the removal of finalizers")
	}
	for _, v := range views {
		at := specPath.Key("match")
		if v.template != nil {
			at = specPath.Key("podTemplates")
		}
		if what := v.closedToTenants(); what != "" {
			m.errorf("tenant-limit", at, "a Bylaw may not match %s", what).remedy = "use a ClusterBylaw"
		}
	}
}

func (v *view) closedToTenants() string {
	switch {
	case v.Group == wildcard || v.Subresource == wildcard || v.Resource == wildcard && v.Kind == "":
		return "by wildcard"
	case v.Resource == wildcard && (v.Group == "" || v.Group == "policy"):
		return "the unknown built-in kind " + v.Kind
	case len(v.kinds) > 0 && !v.kinds[0].Namespaced:
		return v.Resource + ", which are not in a namespace"
	case slices.Contains([]string{rbacv1.GroupName, v1alpha1.GroupVersion.Group, hnc.GroupVersion.Group}, v.Group):
		return "the kinds of " + v.Group
	case v.Group == "" && slices.Contains([]string{"secrets", "resourcequotas", "bindings"}, v.Resource),
		slices.Contains([]string{"status", "eviction", "binding"}, v.Subresource):
		return v.path()
	}
	return ""
}
