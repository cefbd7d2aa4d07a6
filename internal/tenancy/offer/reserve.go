package offer

import (
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// listed returns the names by which the offer gives consent, and which a tenant could yet take.
func (o *Offer) listed() []string {
	to := o.Spec.To
	names := tree.Listed(v1alpha1.Selector{Namespaces: to.Namespaces, Subtrees: to.Subtrees, NamespaceSelector: to.NamespaceSelector})
	return slices.DeleteFunc(names, func(name string) bool { return name == o.Namespace })
}

func (s *shard) reservationName() string { return "attach:names" + s.suffix }

// reservedNames keeps tenants from gaining consent by making a subnamespace under a name that an offer
// lists. A confined offer gives no consent outside its subtree, and so reserves nothing there.
func (s *shard) reservedNames() []compile.Bylaw {
	// The names are grouped by the namespace of their offers, so that they take no more room than the shard's terms.
	anywhere, below := map[string][]string{}, map[string][]string{}
	for _, o := range s.offers {
		table := anywhere
		if o.isConfined() {
			table = below
		}
		if names := o.listed(); len(names) > 0 {
			table[o.Namespace] = append(table[o.Namespace], names...)
		}
	}
	if len(anywhere)+len(below) == 0 {
		return nil
	}
	return []compile.Bylaw{{Name: s.reservationName(), Annotations: reportAs("attach-consent"), Spec: v1alpha1.BylawSpec{
		Action: v1alpha1.Enforce,
		Match: v1alpha1.Match{Selector: v1alpha1.Selector{
			Resources:  []string{resourceName(hnc.Group, hnc.ResourceAnchors)},
			Operations: []admissionv1.OperationType{admissionv1.Create},
		}},
		Variables: []v1alpha1.Variable{
			variable("anywhere", namesByOwner(anywhere)),
			variable("below", namesByOwner(below)),
			variable("owners", expr.Template(
				"variables.anywhere.filter(owner, object.metadata.name in variables.anywhere[owner]) + "+
					"variables.below.filter(owner, object.metadata.name in variables.below[owner] && "+
					"(owner == request.namespace || string(owner) + _0 in namespaceObject.metadata.?labels.orValue({})))",
				expr.String(hnc.LabelTreeSuffix))),
			// A name that offers in several namespaces list has no one owner, and needs a cluster-wide right.
			{Name: "owner", Expression: "variables.owners.all(owner, owner == variables.owners[0]) ? string(variables.owners[0]) : ''"},
		},
		Rules: []v1alpha1.Rule{{
			Name: "reserved-name",
			When: "size(variables.owners) > 0",
			Require: "authorizer.group('').resource('namespaces').check('create').allowed() || " +
				"authorizer.group('bylaw.dev').resource('policyoffers').namespace(variables.owner).check('update').allowed()",
			Message: "a PolicyOffer gives its consent to the name ${object.metadata.name}, so only that offer's owner or a cluster administrator may take it",
		}},
	}}}
}

func namesByOwner(table map[string][]string) expr.Expr {
	var entries []expr.Entry
	for _, owner := range slices.Sorted(maps.Keys(table)) {
		entries = append(entries, expr.Entry{Key: owner, Value: expr.Strings(table[owner]...)})
	}
	return expr.Map(entries...)
}
