package audit

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// kinds holds the kinds that reports may read.
type kinds map[runtimeschema.GroupKind]*ownership.Kind

// unread are the kinds that reports neither judge nor follow as owners: Secrets, and what reporting itself writes.
var unread = []runtimeschema.GroupKind{
	{Kind: "Secret"}, {Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}, reportKind.GroupKind(), clusterReportKind.GroupKind(),
}

// readableKinds returns the kinds of a catalog that the cluster stores, less the unread ones.
func readableKinds(cluster *live.Cluster, catalog *schema.Catalog) (kinds, error) {
	stored, err := cluster.StoredKinds(catalog)
	readable := kinds{}
	for _, kind := range stored {
		if !slices.Contains(unread, kind.GroupKind()) {
			readable[kind.GroupKind()] = ownership.NewKind(kind, catalog)
		}
	}
	return readable, err
}

// rules is the policies in force, ready to judge live objects. It never changes once it is made.
type rules struct {
	evaluator *eval.Evaluator
	catalog   *schema.Catalog
	kinds     kinds
	// judged holds the kinds that some policy matches.
	judged   []*ownership.Kind
	bindings []binding
	// indexes holds, for a kind, a digest of the indexes that its verdicts depend on.
	indexes map[runtimeschema.GroupKind]string
	// everywhere holds the kinds that are judged in any namespace that is not exempt.
	everywhere kindSet
	// version names the bindings, and guidance holds that of each rule by the ID of its findings.
	version  string
	guidance map[string]v1alpha1.Guidance
}

// binding is what tells whether a change of policy reaches a namespace.
type binding struct {
	namespaces labels.Selector
	kinds      kindSet
	tenant     bool
	digest     string
}

// newRules takes the options that the policies were compiled with.
func newRules(policies []compile.Policy, options compile.Options, readable kinds, indexes []*unstructured.Unstructured) (*rules, error) {
	r := &rules{catalog: options.Catalog, kinds: readable}
	matched := map[string]kindSet{}
	for _, p := range policies {
		bindings, err := bindingsOf(p, options.ConfigMaps)
		if err != nil {
			return nil, err
		}
		for i := range bindings {
			bindings[i].kinds = r.kindsOf(p, options, matched)
			r.version = digest.Of([]byte(r.version + bindings[i].digest))
		}
		r.bindings = append(r.bindings, bindings...)
	}
	r.everywhere = r.governedIn(anyNamespace)

	var params []*unstructured.Unstructured
	for i := range options.ConfigMaps {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&options.ConfigMaps[i])
		if err != nil {
			return nil, err
		}
		param := &unstructured.Unstructured{Object: content}
		param.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		params = append(params, param)
	}
	r.evaluator = eval.New(policies, eval.Context{Catalog: options.Catalog, Version: options.Version, Params: append(params, indexes...)})
	r.noteIndexes(policies, options, indexes)
	for _, kind := range readable {
		if r.evaluator.MatchesKind(kind.Kind) {
			r.judged = append(r.judged, kind)
		}
	}
	return r, nil
}

// noteIndexes sees to it that a change of an index has only the kinds judged again whose policies read it.
func (r *rules) noteIndexes(policies []compile.Policy, options compile.Options, indexes []*unstructured.Unstructured) {
	r.indexes = map[runtimeschema.GroupKind]string{}
	for _, index := range indexes {
		readers := slices.DeleteFunc(slices.Clone(policies), func(p compile.Policy) bool {
			return p.Bindings[0].Spec.ParamRef == nil || p.Bindings[0].Spec.ParamRef.Name != index.GetName()
		})
		evaluator, contents := eval.New(readers, eval.Context{Catalog: options.Catalog, Version: options.Version}), digest.OfJSON(index.Object["data"])
		for name, kind := range r.kinds {
			if evaluator.MatchesKind(kind.Kind) {
				r.indexes[name] += contents
			}
		}
	}
}

// needs reports whether a feed is still of use. One that serves only to find owners is cheap, and
// stays for as long as anything is judged. Of a feed in one namespace, the survey of that has the last word.
func (r *rules) needs(f *feed) bool {
	kind := r.kinds[f.kind.GroupKind()]
	switch {
	case len(r.judged) == 0 || !reflect.DeepEqual(kind, f.kind):
		return false
	case !f.whole || f.namespace != "":
		return true
	}
	return slices.Contains(r.judged, kind) && (!kind.Namespaced || f.only != nil || r.everywhere.Has(kind.GroupKind()))
}

func bindingsOf(p compile.Policy, configMaps []corev1.ConfigMap) ([]binding, error) {
	policy := digest.OfJSON(p.VAP.Spec)
	bindings := make([]binding, len(p.Bindings))
	for i, source := range p.Bindings {
		owner, ref := source.Labels[admission.LabelOwner], source.Spec.ParamRef
		var params map[string]string
		if found := slices.IndexFunc(configMaps, func(c corev1.ConfigMap) bool {
			return ref != nil && c.Namespace == ref.Namespace && c.Name == ref.Name
		}); found >= 0 {
			params = configMaps[found].Data
		}
		b := binding{tenant: owner != "", namespaces: labels.Everything()}
		if match := source.Spec.MatchResources; match != nil {
			var err error
			if b.namespaces, err = metav1.LabelSelectorAsSelector(cmp.Or(match.NamespaceSelector, &metav1.LabelSelector{})); err != nil {
				return nil, err
			}
		}
		if constraint := p.VAP.Spec.MatchConstraints.NamespaceSelector; constraint != nil {
			selector, err := metav1.LabelSelectorAsSelector(constraint)
			if err != nil {
				return nil, err
			}
			requirements, _ := selector.Requirements()
			b.namespaces = b.namespaces.Add(requirements...)
		}
		b.digest = digest.OfJSON([]any{policy, owner, params, source.Spec.MatchResources, source.Spec.ValidationActions})
		bindings[i] = b
	}
	return bindings, nil
}

// versionFor names all that the verdicts in a namespace depend on besides their objects, so that
// one tenant's edit does not have every Pod in the cluster judged again. A nil namespace stands
// for the cluster-scoped objects.
func (r *rules) versionFor(namespace *corev1.Namespace) string {
	var parts []byte
	for _, b := range r.bindings {
		if namespace == nil && !b.tenant || namespace != nil && b.namespaces.Matches(labels.Set(namespace.Labels)) {
			parts = append(parts, b.digest...)
		}
	}
	if namespace != nil {
		parts = append(parts, namespace.ResourceVersion...)
	}
	return digest.Of(parts)
}
