package guard

import (
	"cmp"
	"fmt"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// MostKinds is how many kinds a Bylaw may match, unless its author may read everything in its
// namespace. Each takes a call of the authorizer, which costs a thirtieth of a policy's budget.
const MostKinds = 12

// Enforce returns the guards of bylaws, their parameters and the controller's rights, and the keeper.
func Enforce(catalog *schema.Catalog) Set {
	bylaws := v1alpha1.Match{Selector: v1alpha1.Selector{Resources: []string{"bylaw.dev/bylaws"}}}
	return Join(
		load("params.yaml", map[string]any{"controller": v1alpha1.ControllerUser}),
		load("index.yaml", map[string]any{"controller": v1alpha1.ControllerUser}),
		load("rights.yaml", map[string]any{"controller": v1alpha1.ControllerUser}),
		AuthorReads("bylaw-author", bylaws, catalog, "spec"),
		load("approval.yaml", nil),
		clusterAuthor(catalog),
		Set{Native: []compile.Policy{validating.Keeper("ConfigMap")}},
	)
}

// AuthorReads returns a guard that lets a Bylaw match only the kinds that its author may read, since
// its messages can quote them. The match selects the objects that hold the spec of a Bylaw, and the
// keys lead to that spec.
func AuthorReads(name string, match v1alpha1.Match, catalog *schema.Catalog, keys ...string) Set {
	set := load("author.yaml", resourceTables(catalog, func(kind schema.Kind) bool { return kind.Namespaced }))
	guard := &set.Bylaws[0]
	guard.Name, guard.Spec.Match = name, match
	// An empty map stands in for a spec that is absent.
	guard.Spec.Variables[0].Expression = expr.Print(expr.OrValue(expr.Optional(expr.Ident("object"), keys...), expr.Map()))

	// One expression can afford only two calls of the authorizer, so each kind gets a rule.
	for i := range MostKinds {
		resource := expr.Template("variables.resources[_0]", expr.Int(int64(i)))
		guard.Spec.Rules = append(guard.Spec.Rules, v1alpha1.Rule{
			Name: fmt.Sprintf("kind-%d", i+1),
			Require: expr.Print(expr.Template(
				"size(variables.resources) <= _0 || _1.plural == '' || authorizer.group(_1.group).resource(_1.plural).namespace(request.namespace).check('get').allowed()",
				expr.Int(int64(i)), resource)),
			Message: fmt.Sprintf("messages can quote what a Bylaw matches, so its author needs the right to get each kind in the namespace, "+
				"and you lack it for number %d of its kinds, pod templates and resources", i+1),
		})
	}
	return set
}

// resourceTables returns what the guard needs to resolve kinds as the compiler does.
func resourceTables(catalog *schema.Catalog, wanted func(schema.Kind) bool) map[string]any {
	groups, irregular := map[string]any{}, map[string]any{}
	for _, kind := range catalog.Kinds() {
		if _, taken := groups[kind.Resource]; kind.BuiltIn && wanted(kind) && !taken {
			groups[kind.Kind], groups[kind.Resource] = cmp.Or(kind.Group, "core"), cmp.Or(kind.Group, "core")
		}
		if wanted(kind) && kind.Resource != offer.RegularResource(kind.GroupKind()).Resource {
			irregular[cmp.Or(kind.Group, "core")+"/"+kind.Kind] = kind.Resource
		}
	}
	return map[string]any{"groups": groups, "irregular": irregular, "most": MostKinds}
}
