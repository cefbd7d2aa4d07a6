package guard

import (
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// Tree returns the guards of namespace trees, which do what HNC's webhooks did. A guard sees only
// the request, its namespace and the authorizer; the controller's marks tell it the rest.
func Tree(scope *tree.Scope) Set {
	values := map[string]any{
		"controller":  v1alpha1.ControllerUser,
		"account":     map[string]string{"namespace": v1alpha1.SystemNamespace, "name": v1alpha1.ControllerName},
		"excluded":    scope.Excluded,
		"included":    scope.Included.String(),
		"selfService": map[string]any{"everywhere": scope.OpenEverywhere, "systemNames": tree.SystemNames, "maxDepth": tree.MaxDepth},
		"managed": map[string]string{
			"labels":      scope.Labels.Pattern.String(),
			"annotations": scope.Annotations.Pattern.String(),
			"never":       tree.ReservedKeys,
		},
	}
	return Join(load("tree-namespaces.yaml", values), load("tree-kinds.yaml", values), load("tree-copies.yaml", values))
}
