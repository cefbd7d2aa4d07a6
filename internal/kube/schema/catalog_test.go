package schema_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var update = flag.Bool("update", false, "write kinds.txt from the server's discovery")

func TestKindsAreTheServers(t *testing.T) {
	client, err := discovery.NewDiscoveryClientForConfig(server(t).Config)
	testcluster.Must(t, err)
	groups, resources, _, err := client.GroupsAndMaybeResources()
	testcluster.Must(t, err)
	var table strings.Builder
	for _, group := range groups.Groups {
		if strings.HasSuffix(group.Name, "example.com") || strings.HasPrefix(group.Name, "gateway.") {
			continue // Other tests install CRDs in these groups.
		}
		for _, version := range group.Versions {
			served := runtimeschema.GroupVersion{Group: group.Name, Version: version.Version}
			list := resources[served].APIResources
			slices.SortFunc(list, func(a, b metav1.APIResource) int { return strings.Compare(a.Name, b.Name) })
			for _, resource := range list {
				carried, scope := served, "Cluster"
				if resource.Version != "" {
					carried = runtimeschema.GroupVersion{Group: resource.Group, Version: resource.Version}
				}
				if resource.Namespaced {
					scope = "Namespaced"
				}
				fmt.Fprintln(&table, carried, resource.Kind, resource.Name, scope)
			}
		}
	}
	if *update {
		testcluster.Must(t, os.WriteFile("kinds.txt", []byte(table.String()), 0o644))
	}
	written, err := os.ReadFile("kinds.txt")
	testcluster.Must(t, err)
	if diff := cmp.Diff(table.String(), string(written)); diff != "" {
		t.Errorf("kinds.txt is stale; run this test with -update (-server +file):\n%s", diff)
	}
}

func lookup(t testing.TB, catalog *schema.Catalog, apiVersion, name string) schema.Kind {
	t.Helper()
	kind, found := catalog.Lookup(runtimeschema.FromAPIVersionAndKind(apiVersion, name))
	if !found {
		t.Fatalf("%s %s is not in the catalog", apiVersion, name)
	}
	return kind
}

func readCRDs(t testing.TB, paths ...string) (crds []*apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	for _, object := range manifest.Open(paths, nil).Select("CustomResourceDefinition") {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if diagnostics := object.Decode(crd); diagnostics != nil {
			t.Fatal(diagnostics)
		}
		crds = append(crds, crd)
	}
	if len(crds) == 0 {
		t.Fatalf("%v holds no CRD", paths)
	}
	return crds
}

func TestBuiltInKindsHaveNamesScopesAndSubresources(t *testing.T) {
	catalog := schema.BuiltIn()
	deployment := lookup(t, catalog, "apps/v1", "Deployment")
	if deployment.Resource != "deployments" || !deployment.Namespaced || !deployment.BuiltIn || lookup(t, catalog, "v1", "Node").Namespaced {
		t.Errorf("Deployment is %+v, or Node is namespaced", deployment)
	}
	want := []schema.Subresource{
		{Name: "scale", Kind: runtimeschema.FromAPIVersionAndKind("autoscaling/v1", "Scale")},
		{Name: "status", Kind: deployment.GroupVersionKind},
	}
	if diff := cmp.Diff(want, catalog.Subresources(deployment)); diff != "" {
		t.Error(diff)
	}
	for _, kind := range catalog.Kinds() {
		if catalog.Type(kind) == nil {
			t.Errorf("%s has no type", kind.GroupVersionKind)
		}
	}
}

func TestWithCRDs(t *testing.T) {
	named := func(group, kind string, versions ...string) *apiextensionsv1.CustomResourceDefinition {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		crd.Spec.Group, crd.Spec.Names.Kind = group, kind
		for _, version := range versions {
			crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: version, Served: version != "v0"})
		}
		return crd
	}
	builtIn := len(schema.BuiltIn().Kinds())
	catalog := schema.BuiltIn().
		WithCRDs(named("b.io", "B", "v1beta1", "v0", "v1"), named("a.io", "A", "v1")).
		WithCRDs(named("a.io", "A", "v2"), named("apps", "Deployment", "v1"))
	var got []string
	for _, kind := range catalog.Kinds()[builtIn:] {
		got = append(got, kind.GroupVersion().String())
	}
	if diff := cmp.Diff([]string{"a.io/v2", "b.io/v1", "b.io/v1beta1"}, got); diff != "" {
		t.Error(diff)
	}
	if _, found := catalog.Lookup(runtimeschema.FromAPIVersionAndKind("a.io/v1", "A")); found {
		t.Error("a version of the replaced CRD is still there")
	}
	if !lookup(t, catalog, "apps/v1", "Deployment").BuiltIn || len(schema.BuiltIn().Kinds()) != builtIn {
		t.Error("the built-in kinds changed")
	}
}
