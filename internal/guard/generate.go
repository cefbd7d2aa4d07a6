package guard

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Generate returns the guard of generated objects.
func Generate() Set {
	return load("generated.yaml", map[string]any{
		"controller":   v1alpha1.ControllerUser,
		"controlPlane": controlplane.Users(func(controlplane.Identity) bool { return true }),
		"node":         controlplane.NodePrefix,
	})
}

// mostRights is how many rights a ClusterBylaw may use, unless its author has all. Each takes a call of the authorizer.
const mostRights = 20

// clusterAuthor returns the guard that lets a ClusterBylaw use only the rights that its author holds. It is
// in force even without the features that use them, since those may be turned on when the bylaw is stored already.
func clusterAuthor(catalog *schema.Catalog) Set {
	tables, positions := resourceTables(catalog, func(schema.Kind) bool { return true }), make([]any, 5*mostRights)
	for i := range positions {
		positions[i] = int64(i)
	}
	tables["most"], tables["positions"] = int64(mostRights), positions
	set := load("author-cluster.yaml", nil)
	spec := &set.Native[0].VAP.Spec
	spec.Variables = slices.Insert(spec.Variables, 0, admissionv1.Variable{Name: "tables", Expression: expr.Print(expr.Dyn(expr.Literal(tables)))})
	for i := range mostRights {
		position := expr.Int(int64(i))
		right := expr.Template("variables.rights[_0]", position)
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: expr.Print(expr.Template(`size(variables.distinct) <= _0 ||
				authorizer.group(_1.group).resource(_1.resource).namespace(_1['in']).name(_1.name).check(_1.verb).allowed()`, position, right)),
			MessageExpression: expr.Print(expr.Template(`size(variables.distinct) <= _0 ? '' : 'a ClusterBylaw may use only rights that its author holds, and you may not ' +
				_1.verb + ' ' + _1.resource + (_1.name == '' ? '' : ' ' + _1.name) + (_1['in'] == '' ? ' cluster-wide' : ' in ' + _1['in'])`, position, right)),
		})
	}
	return set
}
