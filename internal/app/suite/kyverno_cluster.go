package suite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/lookup"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// readMocks returns what a Kyverno test says the cluster would answer, as the objects that the translator looks for.
func (s *Suite) readMocks(at convert.Source, test kyvernoTest) (objects []*manifest.Object) {
	add := func(at convert.Source, kind string, name any, spec map[string]any) {
		objects = append(objects, madeAt(at, map[string]any{
			"apiVersion": "cli.kyverno.io/v1alpha1", "kind": kind, "metadata": map[string]any{"name": name}, "spec": spec,
		}))
	}
	for i, response := range test.APICallResponses {
		add(at.Key("apiCallResponses").Index(i), lookup.MockedCallKind, fmt.Sprint("response-", i), response)
	}
	for i, entry := range test.GlobalContextEntries {
		at, spec := at.Key("globalContextEntries").Index(i), maps.Clone(entry)
		if spec[lookup.MockedData] == nil && spec != nil {
			resources, _ := entry["resources"].([]any)
			files, _, _ := unstructured.NestedStringSlice(entry, "resourceFiles")
			for _, o := range s.readBeside(at.Key("resourceFiles"), files...) {
				resources = append(resources, o.Object)
			}
			spec[lookup.MockedData] = slices.Concat([]any{}, resources)
		}
		add(at, lookup.GlobalKind, entry["name"], spec)
	}
	return objects
}

// bindingsOf returns role bindings that give a user the roles which a Kyverno test says it has.
func bindingsOf(at convert.Source, user string, roles, clusterRoles []string) (bindings []*manifest.Object) {
	bind := func(kind, namespace, role string) {
		bindings = append(bindings, madeAt(at, map[string]any{
			"apiVersion": rbacv1.SchemeGroupVersion.String(), "kind": kind + "Binding",
			"metadata": map[string]any{"namespace": namespace, "name": fmt.Sprint("userinfo-", len(bindings))},
			"roleRef":  map[string]any{"apiGroup": rbacv1.GroupName, "kind": kind, "name": role},
			"subjects": []any{map[string]any{"kind": rbacv1.UserKind, "name": user}},
		}))
	}
	for _, role := range roles {
		if namespace, name, ok := strings.Cut(role, ":"); ok {
			bind("Role", namespace, name)
		}
	}
	for _, role := range clusterRoles {
		bind("ClusterRole", "", role)
	}
	return bindings
}
