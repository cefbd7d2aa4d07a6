package tree

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// What confines a namespace must confine its subnamespaces too, since its tenants make those.

const (
	podSecurityPrefix = "pod-security.kubernetes.io/"
	// noLabels is MarkPodSecurity on a subnamespace whose parents have no such labels.
	noLabels = "none"
	// maxSelectedAs leaves most of a namespace's room for annotations to others.
	maxSelectedAs = 32 << 10
)

// IsTreeLabel reports whether a key is that of a tree label.
func IsTreeLabel(key string) bool { return strings.HasSuffix(key, hnc.LabelTreeSuffix) }

// Confines reports whether a label or annotation of a namespace bears on which rules govern it.
func Confines(key string) bool {
	return IsTreeLabel(key) || strings.HasPrefix(key, podSecurityPrefix) ||
		key == v1alpha1.LabelSubnamespace || key == v1alpha1.AnnotationSelectedAs || key == MarkPodSecurity
}

// parentsOf returns the parent of a subnamespace, and so on up to the first ordinary namespace.
// That one comes first. The namespace must not be halted.
func (f *Forest) parentsOf(namespace *corev1.Namespace) (parents []*corev1.Namespace) {
	for parent := f.namespaces[SubnamespaceOf(namespace)]; parent != nil; parent = f.namespaces[SubnamespaceOf(parent)] {
		parents = append(parents, parent)
	}
	slices.Reverse(parents)
	return parents
}

// markParents lets admission see the labels by which bylaws select the parents of a subnamespace.
// The highest parent's come first, so that no tenant below it can crowd them out.
func markParents(namespace *corev1.Namespace, parents []*corev1.Namespace) {
	if len(parents) == 0 {
		delete(namespace.Labels, v1alpha1.LabelSubnamespace)
		mark(namespace, v1alpha1.AnnotationSelectedAs, "")
		return
	}
	list := ","
	add := func(key, value string) {
		if entry := key + "=" + value + ","; len(list)+len(entry) <= maxSelectedAs && !strings.Contains(list, ","+entry) {
			list += entry
		}
	}
	for _, parent := range parents {
		add(corev1.LabelMetadataName, parent.Name)
		for _, key := range slices.Sorted(maps.Keys(parent.Labels)) {
			if !reservedKeys().MatchString(key) {
				add(key, parent.Labels[key])
			}
		}
	}
	namespace.Labels[v1alpha1.LabelSubnamespace] = "true"
	mark(namespace, v1alpha1.AnnotationSelectedAs, list)
}

// inheritPodSecurity returns the Pod Security labels that a subnamespace should take from its parents,
// and removes those that they no longer have. A value that someone else has given it stays.
//
// Only a subnamespace that was born with those labels follows them. One from HNC, say, may run Pods
// that its parent's level would refuse.
func inheritPodSecurity(namespace *corev1.Namespace, parents []*corev1.Namespace) labels.Set {
	recorded, follows := namespace.Annotations[MarkPodSecurity]
	if !follows || len(parents) == 0 {
		mark(namespace, MarkPodSecurity, "")
		return nil
	}
	// What does not parse, such as noLabels, is empty.
	taken, _ := labels.ConvertSelectorToLabelsMap(recorded)
	maps.DeleteFunc(namespace.Labels, func(key, value string) bool {
		return strings.HasPrefix(key, podSecurityPrefix) && taken.Has(key) && taken[key] == value
	})
	inherited := labels.Set{}
	for _, parent := range parents {
		for key, value := range parent.Labels {
			if _, own := namespace.Labels[key]; !own && strings.HasPrefix(key, podSecurityPrefix) {
				inherited[key] = value
			}
		}
	}
	if mark(namespace, MarkPodSecurity, noLabels); len(inherited) > 0 {
		mark(namespace, MarkPodSecurity, inherited.String())
	}
	return inherited
}
