package explain

import (
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// shortNames are kubectl's for the built-in kinds that policies are mostly about.
var shortNames = map[string]string{
	"cj": "cronjobs", "cm": "configmaps", "deploy": "deployments", "ds": "daemonsets", "hpa": "horizontalpodautoscalers",
	"ing": "ingresses", "netpol": "networkpolicies", "ns": "namespaces", "pdb": "poddisruptionbudgets", "po": "pods",
	"pvc": "persistentvolumeclaims", "rs": "replicasets", "sa": "serviceaccounts", "sts": "statefulsets", "svc": "services",
}

// Find returns the objects of a name whose kind is spelt as kubectl would take it.
func (in *inventory) Find(kind, name string) []offer.Ref {
	spelling := runtimeschema.ParseGroupResource(strings.ToLower(kind))
	var found []offer.Ref
	for _, s := range in.sorted() {
		names := []string{strings.ToLower(s.ref.Kind), s.kind.Resource}
		if crd := in.set.Catalog.CRD(s.kind); crd != nil {
			names = append(names, crd.Spec.Names.ShortNames...)
		}
		named := slices.Contains(names, spelling.Resource) || shortNames[spelling.Resource] == s.kind.Resource
		if named && s.ref.Name == name && strings.HasPrefix(s.ref.Group, strings.TrimPrefix(spelling.Group, s.kind.Version+".")) {
			found = append(found, s.ref)
		}
	}
	return found
}
