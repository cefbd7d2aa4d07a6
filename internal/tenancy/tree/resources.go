package tree

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Resource is a resource that the API server serves, with its mode.
type Resource struct {
	schema.GroupVersionResource
	Kind string
	Mode hnc.Mode
}

// The resources that always propagate. A Role comes before the bindings that may refer to it.
var (
	Roles        = Resource{rbacv1.SchemeGroupVersion.WithResource("roles"), "Role", hnc.ModePropagate}
	RoleBindings = Resource{rbacv1.SchemeGroupVersion.WithResource("rolebindings"), "RoleBinding", hnc.ModePropagate}
)

// PropagationVerbs are what the controller does to a resource that it propagates.
var PropagationVerbs = []string{"get", "list", "watch", "create", "update", "delete"}

// ResourcesRole names the ClusterRole in which the controller keeps its rights on the configured resources.
const ResourcesRole = "bylaw-hierarchy-resources"

// VerbPropagate is a verb that no request has. The controller holds it on the resources whose copies
// are guarded, which lets a guard learn them from the authorizer.
const VerbPropagate = "propagate"

// Resolve finds the configured resources among those that the API server prefers. It returns them
// after Roles and RoleBindings, and a condition for each entry that cannot be used.
func Resolve(configured []hnc.ResourceSpec, served []*metav1.APIResourceList) ([]Resource, []metav1.Condition) {
	resources := []Resource{Roles, RoleBindings}
	var conditions []metav1.Condition
	for _, spec := range configured {
		name := schema.GroupResource{Group: spec.Group, Resource: spec.Resource}
		bad := func(reason, fault string) {
			conditions = append(conditions, Condition(hnc.ConditionBadConfiguration, reason, fmt.Sprintf("%q %s", name, fault)))
		}
		found, ok := find(name, served)
		resource := Resource{
			GroupVersionResource: schema.GroupVersionResource{Group: found.Group, Version: found.Version, Resource: found.Name},
			Kind:                 found.Kind, Mode: cmp.Or(spec.Mode, hnc.ModePropagate),
		}
		switch {
		case !ok:
			bad(hnc.ReasonResourceNotFound, "is not served; give a plural and its group, as `kubectl api-resources` lists them")
		case !found.Namespaced:
			bad(hnc.ReasonResourceNotNamespaced, "is not namespaced")
		case slices.ContainsFunc(resources, func(r Resource) bool { return r.GroupResource() == resource.GroupResource() }):
			bad(hnc.ReasonMultipleConfigurations, "has a mode already, which stays")
		case found.Group == hnc.Group || found.Group == v1alpha1.GroupVersion.Group:
			bad(hnc.ReasonResourceNotSupported, "reaches descendants without being copied")
		case !sets.New(found.Verbs...).HasAll(PropagationVerbs...):
			bad(hnc.ReasonResourceNotSupported, "cannot be watched and written")
		default:
			resources = append(resources, resource)
		}
	}
	return resources, conditions
}

// find looks a resource up. A name without a group is sought in the core group, and then in the others.
func find(name schema.GroupResource, served []*metav1.APIResourceList) (metav1.APIResource, bool) {
	var elsewhere []metav1.APIResource
	for _, list := range served {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, resource := range list.APIResources {
			resource.Group, resource.Version = version.Group, version.Version
			switch {
			case resource.Name != name.Resource:
			case resource.Group == name.Group:
				return resource, true
			case name.Group == "":
				elsewhere = append(elsewhere, resource)
			}
		}
	}
	if len(elsewhere) != 1 {
		return metav1.APIResource{}, false
	}
	return elsewhere[0], true
}

// PropagationRules returns the rights that the controller needs for some resources.
func PropagationRules(resources ...Resource) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, resource := range resources {
		if resource.Mode == hnc.ModeIgnore {
			continue
		}
		verbs := slices.Clone(PropagationVerbs)
		if resource.Mode != hnc.ModeRemove {
			verbs = append(verbs, VerbPropagate)
		}
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: verbs})
	}
	return rules
}
