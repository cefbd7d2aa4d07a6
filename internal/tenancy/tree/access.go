package tree

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// LabelAccess marks the cluster-scoped objects that the controller keeps for one namespace, and names it.
// Most are the ClusterRoles and bindings that open a subnamespace to those who hold its anchor.
const LabelAccess = "tree.bylaw.dev/access-to"

// mirroredVerbs are the verbs that carry over from an anchor to its subnamespace.
var mirroredVerbs = []string{"get", "update", "patch", "delete"}

// Rights indexes the ClusterRoles and bindings that bear on anchors. It is shared as a Forest is.
type Rights struct {
	rules map[string][]rbacv1.PolicyRule
	// subjects is by role and then by binding.
	subjects table[[]rbacv1.Subject]
}

// NewRights returns an empty index.
func NewRights() *Rights {
	return &Rights{rules: map[string][]rbacv1.PolicyRule{}, subjects: table[[]rbacv1.Subject]{}}
}

// Put adds a ClusterRole or a ClusterRoleBinding, and reports whether it bears on anchors.
func (r *Rights) Put(object metav1.Object) bool {
	switch object := object.(type) {
	case *rbacv1.ClusterRole:
		if slices.ContainsFunc(object.Rules, func(rule rbacv1.PolicyRule) bool { return covers(rule, hnc.Group, hnc.ResourceAnchors) }) {
			r.rules[object.Name] = object.Rules
			return true
		}
	case *rbacv1.ClusterRoleBinding:
		r.subjects.put(object.RoleRef.Name, object.Name, object.Subjects)
		return r.rules[object.RoleRef.Name] != nil
	}
	return false
}

// Remove undoes Put, and reports the same.
func (r *Rights) Remove(object metav1.Object) bool {
	switch object := object.(type) {
	case *rbacv1.ClusterRole:
		defer delete(r.rules, object.Name)
		return r.rules[object.Name] != nil
	case *rbacv1.ClusterRoleBinding:
		r.subjects.remove(object.RoleRef.Name, object.Name)
		return r.rules[object.RoleRef.Name] != nil
	}
	return false
}

// Granted reports whether a namespace is to be opened to those who hold its anchor.
func (f *Forest) Granted(name string) bool {
	anchor := f.Anchor(name)
	return anchor != nil && f.forbids(anchor) == ""
}

// Grant is a ClusterRole for one namespace, with the binding of the same name.
type Grant struct {
	Role    *rbacv1.ClusterRole
	Binding *rbacv1.ClusterRoleBinding
}

// Grants lets each subject do to a subnamespace what RBAC lets it do to the anchor. There is one
// grant for each set of verbs. It takes a ClusterRole, since a Role cannot grant the list and watch
// that kubectl needs to wait for a deletion.
func (r *Rights) Grants(namespace *corev1.Namespace, roles, roleBindings Objects) ([]Grant, error) {
	held := holders{}
	for role, rules := range r.rules {
		// Whoever has the verb on all namespaces by the same role needs no grant.
		verbs := verbsOn(rules, hnc.Group, hnc.ResourceAnchors, namespace.Name).Difference(verbsOn(rules, "", "namespaces", namespace.Name))
		for _, subjects := range r.subjects[role] {
			held.add(subjects, "", verbs)
		}
	}
	parent := SubnamespaceOf(namespace)
	local := map[string][]rbacv1.PolicyRule{}
	for _, object := range roles(parent) {
		var role rbacv1.Role
		if err := json.Unmarshal(object.content, &role); err != nil {
			return nil, err
		}
		local[role.Name] = role.Rules
	}
	for _, object := range roleBindings(parent) {
		var binding rbacv1.RoleBinding
		if err := json.Unmarshal(object.content, &binding); err != nil {
			return nil, err
		}
		rules := r.rules[binding.RoleRef.Name]
		if binding.RoleRef.Kind == "Role" {
			rules = local[binding.RoleRef.Name]
		}
		held.add(binding.Subjects, parent, verbsOn(rules, hnc.Group, hnc.ResourceAnchors, namespace.Name))
	}
	return held.grants(namespace), nil
}

// holders maps subjects to their verbs.
type holders map[rbacv1.Subject]sets.Set[string]

func (h holders) add(subjects []rbacv1.Subject, namespace string, verbs sets.Set[string]) {
	if len(verbs) == 0 {
		return
	}
	for _, subject := range subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			subject.Namespace = cmp.Or(subject.Namespace, namespace)
		}
		h[subject] = verbs.Union(h[subject])
	}
}

func (h holders) grants(namespace *corev1.Namespace) []Grant {
	byVerbs := map[string][]rbacv1.Subject{}
	for subject, verbs := range h {
		key := strings.Join(sets.List(verbs), "-")
		byVerbs[key] = append(byVerbs[key], subject)
	}
	var grants []Grant
	for _, key := range slices.Sorted(maps.Keys(byVerbs)) {
		verbs, subjects := strings.Split(key, "-"), byVerbs[key]
		if slices.Contains(verbs, "get") {
			verbs = append(verbs, "list", "watch")
		}
		slices.SortFunc(subjects, func(a, b rbacv1.Subject) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		grants = append(grants, newGrant(namespace, "bylaw:subnamespace:"+namespace.Name+":"+key, subjects, rbacv1.PolicyRule{
			APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: []string{namespace.Name}, Verbs: verbs,
		}))
	}
	return grants
}

func newGrant(namespace *corev1.Namespace, name string, subjects []rbacv1.Subject, rule rbacv1.PolicyRule) Grant {
	return Grant{
		Role: &rbacv1.ClusterRole{ObjectMeta: keptFor(namespace, name), Rules: []rbacv1.PolicyRule{rule}},
		Binding: &rbacv1.ClusterRoleBinding{
			ObjectMeta: keptFor(namespace, name), Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		},
	}
}

// keptFor returns the metadata of a cluster-scoped object that goes with a namespace.
func keptFor(namespace *corev1.Namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{LabelAccess: namespace.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}},
	}
}

// verbsOn returns those of the mirrored verbs that some rules allow on an object.
func verbsOn(rules []rbacv1.PolicyRule, group, resource, name string) sets.Set[string] {
	verbs := sets.New[string]()
	for _, rule := range rules {
		if !covers(rule, group, resource) || len(rule.ResourceNames) > 0 && !slices.Contains(rule.ResourceNames, name) {
			continue
		}
		for _, verb := range mirroredVerbs {
			if lists(rule.Verbs, verb) {
				verbs.Insert(verb)
			}
		}
	}
	return verbs
}

func covers(rule rbacv1.PolicyRule, group, resource string) bool {
	return lists(rule.APIGroups, group) && lists(rule.Resources, resource)
}

func lists(entries []string, entry string) bool {
	return slices.Contains(entries, entry) || slices.Contains(entries, "*")
}
