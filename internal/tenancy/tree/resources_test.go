package tree

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

func TestResolve(t *testing.T) {
	writable := func(name string) metav1.APIResource {
		return metav1.APIResource{Name: name, Namespaced: true, Verbs: PropagationVerbs}
	}
	served := []*metav1.APIResourceList{
		{GroupVersion: "a.example/v1", APIResources: []metav1.APIResource{writable("secrets"), writable("widgets"), writable("twins")}},
		{GroupVersion: "b.example/v2", APIResources: []metav1.APIResource{writable("twins")}},
		{GroupVersion: "v1", APIResources: []metav1.APIResource{writable("secrets"), {Name: "nodes"}, {Name: "bindings", Namespaced: true}}},
		{GroupVersion: "rbac.authorization.k8s.io/v1", APIResources: []metav1.APIResource{writable("roles")}},
		{GroupVersion: "bylaw.dev/v1alpha1", APIResources: []metav1.APIResource{writable("bylaws")}},
	}
	for spec, want := range map[hnc.ResourceSpec]string{
		{Resource: "secrets"}:                   "secrets Propagate",
		{Resource: "widgets", Mode: "Remove"}:   "widgets.a.example Remove",
		{Resource: "twins", Group: "b.example"}: "twins.b.example Propagate",
		{Resource: "twins"}:                     hnc.ReasonResourceNotFound,
		{Resource: "*", Group: "*"}:             hnc.ReasonResourceNotFound,
		{Resource: "nodes"}:                     hnc.ReasonResourceNotNamespaced,
		{Resource: "roles", Mode: "Ignore"}:     hnc.ReasonMultipleConfigurations,
		{Resource: "bindings"}:                  hnc.ReasonResourceNotSupported,
		{Resource: "bylaws"}:                    hnc.ReasonResourceNotSupported,
	} {
		resources, conditions := Resolve([]hnc.ResourceSpec{spec}, served)
		var have string
		for _, resource := range resources[2:] {
			have += resource.GroupResource().String() + " " + string(resource.Mode)
		}
		for _, condition := range conditions {
			have += condition.Reason
		}
		if have != want {
			t.Errorf("%+v: have %q, want %q", spec, have, want)
		}
	}
}
