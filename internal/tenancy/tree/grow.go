package tree

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// The kinds that place a namespace.
var (
	AnchorKind    = hnc.GroupVersion.WithKind("SubnamespaceAnchor")
	HierarchyKind = hnc.GroupVersion.WithKind("HierarchyConfiguration")
)

// Declares reports whether an object is an anchor or a hierarchy object that Grow finds no fault with.
func Declares(object *manifest.Object) bool {
	anchors, hierarchies, faults := readDeclarations([]*manifest.Object{object}, "")
	return len(anchors)+len(hierarchies) > 0 && len(faults) == 0
}

// HasSubnamespaces reports whether some objects hold a subnamespace or the anchor of one.
func HasSubnamespaces(objects []*manifest.Object) bool {
	return slices.ContainsFunc(objects, func(o *manifest.Object) bool {
		return o.GroupVersionKind() == AnchorKind || o.GetKind() == "Namespace" && o.GetAnnotations()[hnc.AnnotationSubnamespaceOf] != ""
	})
}

// Grow does to namespaces what the controller would, given the anchors and hierarchy objects among
// some objects from files. Those that name no namespace are in home.
//
// It adds the namespaces that those objects call for, and gives each member of a tree its tree labels
// and the keys that are handed down to it. Files seldom hold a whole tree, so where nothing declares
// a parent, the tree labels that a namespace came with stand.
func Grow(namespaces map[string]*corev1.Namespace, objects []*manifest.Object, home string) diag.List {
	anchors, hierarchies, diagnostics := readDeclarations(objects, home)
	isSubnamespace := func(namespace *corev1.Namespace) bool { return SubnamespaceOf(namespace) != "" }
	if len(anchors)+len(hierarchies) == 0 && !slices.ContainsFunc(slices.Collect(maps.Values(namespaces)), isSubnamespace) {
		return diagnostics
	}
	forest := NewForest(scopeFor(anchors, hierarchies))
	for _, anchor := range anchors {
		if forest.Put(anchor); namespaces[anchor.Name] == nil && forest.forbids(anchor) == "" {
			namespaces[anchor.Name] = eval.BareNamespace(anchor.Name)
			metav1.SetMetaDataAnnotation(&namespaces[anchor.Name].ObjectMeta, hnc.AnnotationSubnamespaceOf, anchor.Namespace)
		}
	}
	for _, hierarchy := range hierarchies {
		if namespaces[hierarchy.Namespace] == nil {
			namespaces[hierarchy.Namespace] = eval.BareNamespace(hierarchy.Namespace)
		}
	}
	for _, hierarchy := range append(impliedHierarchies(namespaces), hierarchies...) {
		forest.Put(hierarchy)
	}
	for name := range namespaces {
		// An ancestor that was not supplied would otherwise halt those below it.
		for ; name != "" && forest.namespaces[name] == nil; name = forest.parents[name] {
			forest.Put(cmp.Or(namespaces[name], eval.BareNamespace(name)).DeepCopy())
		}
	}
	for name, namespace := range namespaces {
		if forest.parents[name] != "" || forest.Breadth(name) > 0 || forest.hierarchies[name] != nil {
			adopt(namespace, forest.Place(name))
		}
	}
	return diagnostics
}

func readDeclarations(objects []*manifest.Object, home string) (anchors []*hnc.SubnamespaceAnchor, hierarchies []*hnc.HierarchyConfiguration, diagnostics diag.List) {
	for _, o := range objects {
		switch o.GroupVersionKind() {
		case AnchorKind:
			anchor := &hnc.SubnamespaceAnchor{}
			diagnostics = append(diagnostics, o.Decode(anchor)...)
			anchor.Namespace, anchors = cmp.Or(anchor.Namespace, home), append(anchors, anchor)
		case HierarchyKind:
			hierarchy := &hnc.HierarchyConfiguration{}
			diagnostics = append(diagnostics, o.Decode(hierarchy)...)
			hierarchy.Namespace, hierarchies = cmp.Or(hierarchy.Namespace, home), append(hierarchies, hierarchy)
		}
	}
	return anchors, hierarchies, diagnostics
}

// scopeFor takes each declared key to be managed, since a cluster would refuse the declaration otherwise.
func scopeFor(anchors []*hnc.SubnamespaceAnchor, hierarchies []*hnc.HierarchyConfiguration) *Scope {
	var labels, annotations []hnc.KeyValue
	for _, anchor := range anchors {
		labels, annotations = append(labels, anchor.Spec.Labels...), append(annotations, anchor.Spec.Annotations...)
	}
	for _, hierarchy := range hierarchies {
		labels, annotations = append(labels, hierarchy.Spec.Labels...), append(annotations, hierarchy.Spec.Annotations...)
	}
	patterns := func(declared []hnc.KeyValue) []string {
		keys := sets.New[string]()
		for _, entry := range declared {
			keys.Insert(regexp.QuoteMeta(entry.Key))
		}
		return sets.List(keys)
	}
	scope, err := Settings{ManagedLabels: patterns(labels), ManagedAnnotations: patterns(annotations)}.Scope()
	utilruntime.Must(err) // A quoted key is a sound pattern.
	return scope
}

// impliedHierarchies returns the hierarchy objects that tree labels speak of. Of two for one namespace
// the later counts, so what a namespace says of itself comes after what others say of it.
func impliedHierarchies(namespaces map[string]*corev1.Namespace) []*hnc.HierarchyConfiguration {
	var hearsay, own []*hnc.HierarchyConfiguration
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		child := name
		for _, parent := range Ancestors(namespaces[name].Labels) {
			hierarchy := &hnc.HierarchyConfiguration{
				ObjectMeta: metav1.ObjectMeta{Namespace: child, Name: hnc.HierarchyName}, Spec: hnc.HierarchyConfigurationSpec{Parent: parent},
			}
			if child == name {
				own = append(own, hierarchy)
			} else {
				hearsay = append(hearsay, hierarchy)
			}
			child = parent
		}
	}
	return append(hearsay, own...)
}

// adopt gives a namespace the keys of its placed copy. It removes none but tree labels, and leaves the
// marks as they are, since both may come of objects that were not supplied. For the same reason, the
// labels of its parents are added to those that it came with.
func adopt(namespace, placed *corev1.Namespace) {
	maps.DeleteFunc(namespace.Labels, func(key, _ string) bool { return IsTreeLabel(key) })
	for key, value := range placed.Labels {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, key, value)
	}
	for key, value := range placed.Annotations {
		if !strings.HasPrefix(key, MarkPrefix) {
			metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, key, value)
		}
	}
	const key = v1alpha1.AnnotationSelectedAs
	if given, found := namespace.Annotations[key], placed.Annotations[key]; given != found {
		metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, key, given+found)
	}
}
