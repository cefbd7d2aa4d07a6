package tree

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

func TestGrantsMirrorTheRightsOnTheAnchor(t *testing.T) {
	rights := NewRights()
	for name, rule := range map[string]rbacv1.PolicyRule{
		"everything": {APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}},
		"viewer":     {APIGroups: []string{hnc.Group}, Resources: []string{"*"}, Verbs: []string{"get", "list"}},
		"pods":       {APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"*"}},
	} {
		meta := metav1.ObjectMeta{Name: name}
		rights.Put(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}})
		rights.Put(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Name: name}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: name}}})
	}
	roles, bindings := shelf{}, shelf{}
	const head = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {namespace: p, name: %s}, "
	for _, name := range []string{"x", "other"} {
		roles.add(t, head+"kind: Role, rules: [{apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors], resourceNames: [%[1]s], verbs: [delete]}]}", name)
		bindings.add(t, head+"kind: RoleBinding, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}", name)
	}
	bindings.add(t, head+"kind: RoleBinding, roleRef: {kind: ClusterRole, name: everything}, subjects: [{kind: ServiceAccount, name: ci}]}", "ci")
	bindings.add(t, head+"kind: RoleBinding, roleRef: {kind: Role, name: everything}, subjects: [{kind: User, name: dangling}]}", "dangling")

	grants, err := rights.Grants(plant("p p/x").Namespace("x"), roles.in, bindings.in)
	if err != nil {
		t.Fatal(err)
	}
	var have []string
	for _, grant := range grants {
		have = append(have, fmt.Sprint(grant.Role.Rules[0].Verbs, grant.Role.Rules[0].ResourceNames, grant.Binding.Subjects))
	}
	want := []string{
		"[delete] [x] [{User  x }]",
		"[delete get patch update list watch] [x] [{ServiceAccount  ci p}]",
		"[get list watch] [x] [{Group  viewer }]",
	}
	if diff := cmp.Diff(want, have); diff != "" {
		t.Error(diff)
	}
}
