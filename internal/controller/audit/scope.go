package audit

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

type kindSet = sets.Set[runtimeschema.GroupKind]

// anyNamespace holds the labels of a namespace that no policy names or selects in particular.
var anyNamespace = labels.Set{corev1.LabelMetadataName: "-"}

// kindsOf returns the readable kinds that a policy matches. Known holds the answers for equal resource rules.
func (r *rules) kindsOf(p compile.Policy, options compile.Options, known map[string]kindSet) kindSet {
	key := digest.OfJSON(p.VAP.Spec.MatchConstraints.ResourceRules)
	if known[key] == nil {
		known[key] = kindSet{}
		p.Bindings = []*admissionv1.ValidatingAdmissionPolicyBinding{{}}
		evaluator := eval.New([]compile.Policy{p}, eval.Context{Catalog: options.Catalog, Version: options.Version})
		for name, kind := range r.kinds {
			if evaluator.MatchesKind(kind.Kind) {
				known[key].Insert(name)
			}
		}
	}
	return known[key]
}

// governedIn returns the kinds that some policy may judge in a namespace with these labels.
func (r *rules) governedIn(namespace labels.Set) kindSet {
	governed := kindSet{}
	for _, b := range r.bindings {
		if b.namespaces.Matches(namespace) {
			for kind := range b.kinds {
				governed.Insert(kind)
			}
		}
	}
	return governed
}
