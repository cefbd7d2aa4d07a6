package guard

import (
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// Attach returns the guards of offers, of their copies and of closed routes. The checks of consent
// depend on the offers, and so come from package offer.
func Attach(catalog *schema.Catalog) Set {
	ownGroups := sets.New(v1alpha1.GroupVersion.Group, hnc.GroupVersion.Group)
	irregular := map[string]string{}
	policyKinds := sets.New[string]()
	for _, kind := range catalog.Kinds() {
		if (offer.Kind{Kind: kind, CRD: catalog.CRD(kind)}).IsPolicy() {
			policyKinds.Insert(kind.Group + "/" + kind.Kind)
		}
		if kind.BuiltIn {
			ownGroups.Insert(kind.Group)
		} else if kind.Namespaced && kind.Resource != offer.RegularResource(kind.GroupKind()).Resource {
			irregular[kind.Group+"/"+kind.Kind] = kind.Resource
		}
	}
	offeredBylaws := v1alpha1.Match{Selector: v1alpha1.Selector{
		Resources:  []string{"bylaw.dev/policyoffers"},
		Conditions: []v1alpha1.Condition{{Expression: "object.spec.policy.apiVersion.startsWith('bylaw.dev/')"}},
	}}
	return Join(
		load("attach.yaml", map[string]any{
			"ownGroups":    sets.List(ownGroups),
			"irregular":    irregular,
			"policyKinds":  sets.List(policyKinds),
			"targetFields": offer.TargetFields,

			"controller": v1alpha1.ControllerUser,
			"collectors": []string{
				"system:serviceaccount:kube-system:generic-garbage-collector",
				"system:serviceaccount:kube-system:namespace-controller",
				"system:kube-controller-manager",
			},
			"copyLabels":      []string{v1alpha1.LabelOfferNamespace, v1alpha1.LabelOfferName},
			"copyAnnotations": []string{v1alpha1.AnnotationOfferHash, v1alpha1.AnnotationWrittenGeneration},

			"byPolicy":      offer.HoldByPolicy,
			"whileCritical": offer.HoldWhileCritical,
			"closedGroup":   offer.ClosedGroup,
			"filterGroup":   offer.FilterGroup,
			"filterKind":    offer.FilterKind,
		}),
		AuthorReads("offer-author", offeredBylaws, catalog, "spec", "policy", "spec"),
	)
}
