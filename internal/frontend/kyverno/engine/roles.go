package engine

import (
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// A request does not name its user's roles. Kyverno works them out from the role bindings, and so does the bylaw.

// bindsUser tests whether a binding has the request's user among its subjects.
func bindsUser(binding expr.Expr) expr.Expr {
	return expr.Template(`_0.?subjects.orValue([]).exists(subject,
		subject.kind == "Group" ? subject.name in request.userInfo.?groups.orValue([]) :
		subject.kind == "User" ? subject.name == _1 :
		_2 + subject.?namespace.orValue(_0.metadata.?namespace.orValue("")) + ":" + subject.name == _1)`,
		binding, username(), expr.String(serviceAccountPrefix))
}

func (v View) roleBindings(lookup v1alpha1.Lookup) expr.Expr {
	lookup.Name, lookup.Kind = "roleBindings", "RoleBinding"
	return v.Lookups.Read(lookup)
}

// clusterRoleBindings returns the lists of bindings through which a user has a ClusterRole for the request.
func (v View) clusterRoleBindings() []expr.Expr {
	lists := []expr.Expr{v.Lookups.Read(v1alpha1.Lookup{Name: "clusterRoleBindings", Kind: "ClusterRoleBinding"})}
	if !v.Target.BuiltIn || v.Target.Namespaced || v.Target.Kind == "Namespace" {
		lists = append(lists, v.roleBindings(v1alpha1.Lookup{}))
	}
	return lists
}

func grantsAny(bindings expr.Expr, kind string, names ...string) expr.Expr {
	binding := expr.Ident("binding")
	return expr.Loop(bindings, "exists", binding.AsIdent(), expr.And(
		expr.OneOf(expr.Select(binding, "roleRef", "name"), names...), expr.OneOf(expr.Select(binding, "roleRef", "kind"), kind), bindsUser(binding)))
}

// hasRoles tests whether the user has one of a filter's roles, and one of its clusterRoles.
func (v View) hasRoles(f Filter) expr.Expr {
	hasRole, hasClusterRole := expr.Bool(len(f.Roles) == 0), expr.Bool(len(f.ClusterRoles) == 0)
	for _, role := range f.Roles {
		if namespace, name, ok := strings.Cut(role, ":"); ok && namespace != "" {
			hasRole = expr.Or(hasRole, grantsAny(v.roleBindings(v1alpha1.Lookup{Namespace: convert.EscapeMessage(namespace)}), "Role", name))
		}
	}
	if len(f.ClusterRoles) > 0 {
		for _, bindings := range v.clusterRoleBindings() {
			hasClusterRole = expr.Or(hasClusterRole, grantsAny(bindings, "ClusterRole", f.ClusterRoles...))
		}
	}
	return expr.And(hasRole, hasClusterRole)
}

// roles returns request.roles or request.clusterRoles, and whether there are any.
func (v View) roles(key string) (symbolic.Value, expr.Expr) {
	kind, lists, name := "ClusterRole", []expr.Expr(nil), `string(_0.roleRef.name)`
	if key == "roles" {
		kind, lists, name = "Role", []expr.Expr{v.roleBindings(v1alpha1.Lookup{Scope: v1alpha1.ScopeCluster})}, `_0.metadata.namespace + ":" + _0.roleRef.name`
	} else {
		lists = v.clusterRoleBindings()
	}
	var names symbolic.Seq[symbolic.Value]
	for _, bindings := range lists {
		names = slices.Concat(names, symbolic.Over(bindings, "binding", func(binding expr.Expr) symbolic.Seq[symbolic.Value] {
			granted := expr.And(expr.OneOf(expr.Select(binding, "roleRef", "kind"), kind), bindsUser(binding))
			return symbolic.One(symbolic.Text(expr.Template(name, binding), symbolic.Plain)).If(granted)
		}))
	}
	v.Differs("request.%s is in the order of the bindings, and names a role once for each", key)
	return symbolic.NewList(names), expr.True
}
