package controlplane_test

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// The roles that an API server makes for Kubernetes' controllers say who they are and what they write.
func TestTheTableAgreesWithTheRolesOfARealServer(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	var bindings rbacv1.ClusterRoleBindingList
	testcluster.Must(t, c.Client.List(t.Context(), &bindings))
	controllers := 0
	for _, binding := range bindings.Items {
		if !strings.HasPrefix(binding.Name, "system:controller:") {
			continue
		}
		controllers++
		user := controlplane.AccountPrefix + binding.Subjects[0].Name
		i := slices.IndexFunc(controlplane.Identities, func(identity controlplane.Identity) bool { return identity.User == user })
		if i < 0 {
			t.Errorf("the table lacks %s", user)
			continue
		}
		for _, resource := range written(t, c, binding.RoleRef.Name) {
			if !slices.Contains(controlplane.Identities[i].Writes, resource) {
				t.Errorf("the table does not say that %s writes %s", user, resource)
			}
		}
	}
	if controllers < 30 {
		t.Errorf("the server has roles for only %d controllers", controllers)
	}
}

// written returns the namespaced resources that a role may create or update by name, Events aside.
func written(t *testing.T, c *testcluster.Cluster, name string) (resources []string) {
	var role rbacv1.ClusterRole
	testcluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: name}, &role))
	for _, rule := range role.Rules {
		if !slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == "create" || verb == "update" || verb == "patch" }) {
			continue
		}
		for _, group := range rule.APIGroups {
			for _, plural := range rule.Resources {
				resource := schema.GroupResource{Group: group, Resource: plural}
				kind, err := c.Client.RESTMapper().KindFor(resource.WithVersion("v1"))
				if err != nil || kind.Group != group || plural == "events" {
					continue // It is a subresource, a wildcard, or not served.
				}
				if mapping, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind()); err == nil && mapping.Scope.Name() == "namespace" {
					resources = append(resources, resource.String())
				}
			}
		}
	}
	return resources
}
