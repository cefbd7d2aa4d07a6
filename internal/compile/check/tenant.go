package check

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// tenant keeps a Bylaw away from what its author must neither read nor block.
func (c *checker) tenant(views []*view.View) {
	if !c.Tenant {
		return
	}
	if c.Spec.FinalizerRemoval == v1alpha1.FinalizerRemovalJudge {
		c.Errorf("tenant-limit", policy.SpecPath.Key("finalizerRemoval"), "a Bylaw may not hold up the removal of finalizers")
	}
	if c.Spec.ControlPlane == v1alpha1.ControlPlaneJudge {
		c.Errorf("tenant-limit", policy.SpecPath.Key("controlPlane"), "a Bylaw may not judge the control plane")
	}
	for _, v := range views {
		at := policy.SpecPath.Key("match")
		if v.Template != nil {
			at = policy.SpecPath.Key("podTemplates")
		}
		if what := closedToTenants(v); what != "" {
			c.Errorf("tenant-limit", at, "a Bylaw may not match %s", what).Remedy = "use a ClusterBylaw"
		}
	}
}

func closedToTenants(v *view.View) string {
	switch {
	case v.Group == policy.Wildcard || v.Subresource == policy.Wildcard || v.Resource == policy.Wildcard && v.Kind == "":
		return "by wildcard"
	case v.Resource == policy.Wildcard && (v.Group == "" || v.Group == "policy"):
		return "the unknown built-in kind " + v.Kind
	case len(v.Kinds) > 0 && !v.Kinds[0].Namespaced:
		return v.Resource + ", which are not in a namespace"
	case slices.Contains([]string{rbacv1.GroupName, v1alpha1.GroupVersion.Group, hnc.GroupVersion.Group}, v.Group):
		return "the kinds of " + v.Group
	case v.Group == "" && slices.Contains([]string{"secrets", "resourcequotas", "bindings"}, v.Resource),
		slices.Contains([]string{"status", "eviction", "binding"}, v.Subresource):
		return v.Path()
	}
	return ""
}
