package tree

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Marks are annotations on a namespace that tell the guards what they cannot look up.
// Only the controller writes them. Lists are separated by commas.
const (
	// MarkPrefix starts the key of every mark.
	MarkPrefix = "tree.bylaw.dev/"
	// MarkDeletionBlocked says why the namespace may not be deleted.
	MarkDeletionBlocked = MarkPrefix + "deletion-blocked"
	// MarkChildren lists the first of its children, none of which can become its parent.
	MarkChildren = MarkPrefix + "children"
	// MarkLabels lists the managed labels that the tree sets on it.
	MarkLabels = MarkPrefix + "labels"
	// MarkAnnotations lists the managed annotations that the tree sets on it.
	MarkAnnotations = MarkPrefix + "annotations"
	// MarkRoot names its root, where the tree labels go on into an external hierarchy.
	MarkRoot = MarkPrefix + "root"
	// MarkSelfService is SelfServiceInherited below an open namespace, and else SelfServiceOwn on one that has children.
	MarkSelfService = MarkPrefix + "self-service-by"
	// MarkPodSecurity holds the Pod Security labels that a subnamespace last took from its parent.
	MarkPodSecurity = MarkPrefix + "pod-security"
)

// FinalizerNewborn keeps a new subnamespace until its anchor says that it was made. Without it, a
// subnamespace that is deleted at once would look like one that is still to be made.
const FinalizerNewborn = "tree.bylaw.dev/newborn"

// Place returns a copy of a namespace with the labels and marks that its place in the tree gives it.
// A halted namespace keeps the tree labels and managed keys that it has, and one that is being
// deleted keeps everything.
func (f *Forest) Place(name string) *corev1.Namespace {
	namespace := f.namespaces[name].DeepCopy()
	switch {
	case terminating(namespace):
	case !f.scope.Includes(name):
		delete(namespace.Labels, hnc.LabelIncluded)
		delete(namespace.Labels, v1alpha1.LabelSubnamespace)
		maps.DeleteFunc(namespace.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, MarkPrefix) })
	default:
		if f.awaitsOpening(name) {
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, v1alpha1.LabelSelfService, "true")
		}
		f.place(namespace, f.Lineage(name), f.declared(name))
		subnamespaces, others := f.dependants(name)
		children := slices.Sorted(slices.Values(append(subnamespaces, others...)))
		mark(namespace, MarkChildren, strings.Join(children[:min(len(children), maxNamed)], ","))
		mark(namespace, MarkDeletionBlocked, f.DeletionBlocked(name))
	}
	return namespace
}

// Newborn returns the subnamespace that an anchor asks for. It has its tree labels from the start,
// so that inherited bylaws judge its first request.
func (f *Forest) Newborn(anchor *hnc.SubnamespaceAnchor) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        anchor.Name,
		Annotations: map[string]string{hnc.AnnotationSubnamespaceOf: anchor.Namespace, MarkPodSecurity: noLabels},
		Finalizers:  []string{FinalizerNewborn},
	}}
	lineage := f.Lineage(anchor.Namespace)
	lineage.Names = slices.Insert(lineage.Names, 0, anchor.Name)
	f.place(namespace, lineage, anchor.Spec)
	return namespace
}

// place writes what a namespace has from its ancestors, and from its own declaration.
func (f *Forest) place(namespace *corev1.Namespace, lineage Lineage, own hnc.SubnamespaceAnchorSpec) {
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, hnc.LabelIncluded, "true")
	namespace.Labels[hnc.TreeLabel(namespace.Name)] = "0"
	f.markSelfService(namespace, lineage)
	if lineage.Halt != nil {
		return
	}
	labels, annotations := map[string]string{}, map[string]string{}
	for depth, name := range lineage.Names {
		if depth > 0 {
			own = f.declared(name)
		}
		// The later entry wins, and so the higher ancestor.
		maps.Copy(labels, f.scope.legalLabels(own.Labels).values)
		maps.Copy(annotations, f.scope.legalAnnotations(own.Annotations).values)
	}
	root, externalRoot := f.namespaces[lineage.Root()], ""
	if !IsExternal(namespace) {
		maps.DeleteFunc(namespace.Labels, func(key, _ string) bool { return IsTreeLabel(key) })
		if IsExternal(root) {
			externalRoot = root.Name
			for name, depth := range depths(root.Labels) {
				namespace.Labels[hnc.TreeLabel(name)] = strconv.Itoa(depth + len(lineage.Names) - 1)
			}
			copyManaged(labels, root.Labels, f.scope.Labels)
			copyManaged(annotations, root.Annotations, f.scope.Annotations)
		}
	}
	for depth, name := range lineage.Names {
		namespace.Labels[hnc.TreeLabel(name)] = strconv.Itoa(depth)
	}
	mark(namespace, MarkRoot, externalRoot)
	parents := f.parentsOf(namespace)
	markParents(namespace, parents)
	maps.Copy(labels, inheritPodSecurity(namespace, parents))
	replaceManaged(namespace, namespace.Labels, labels, f.scope.Labels, MarkLabels)
	replaceManaged(namespace, namespace.Annotations, annotations, f.scope.Annotations, MarkAnnotations)
}

// declared returns the labels and annotations that a namespace hands down.
func (f *Forest) declared(name string) hnc.SubnamespaceAnchorSpec {
	if anchor := f.Anchor(name); anchor != nil {
		return anchor.Spec
	}
	if hierarchy := f.hierarchies[name]; hierarchy != nil {
		return hnc.SubnamespaceAnchorSpec{Labels: hierarchy.Spec.Labels, Annotations: hierarchy.Spec.Annotations}
	}
	return hnc.SubnamespaceAnchorSpec{}
}

func copyManaged(to, from map[string]string, managed Keys) {
	for key, value := range from {
		if managed.Has(key) {
			to[key] = value
		}
	}
}

// replaceManaged puts the wanted keys in place of those that the mark lists, and lists them in turn.
// A managed key that someone set on the namespace itself is left alone.
func replaceManaged(namespace *corev1.Namespace, actual, wanted map[string]string, managed Keys, markKey string) {
	for key := range strings.SplitSeq(namespace.Annotations[markKey], ",") {
		if managed.Has(key) {
			delete(actual, key)
		}
	}
	maps.Copy(actual, wanted)
	mark(namespace, markKey, strings.Join(slices.Sorted(maps.Keys(wanted)), ","))
}

// mark sets a mark, or removes it if the value is empty. It leaves a map of annotations either way.
func mark(namespace *corev1.Namespace, key, value string) {
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, key, value)
	if value == "" {
		delete(namespace.Annotations, key)
	}
}

// checkedKeys is declared keys, split into those that can be set and what is wrong with the others.
type checkedKeys struct {
	values map[string]string
	faults []string
}

func (s *Scope) legalLabels(declared []hnc.KeyValue) checkedKeys {
	return checkKeys(declared, s.Labels, flagManagedLabel, content.IsLabelValue)
}

func (s *Scope) legalAnnotations(declared []hnc.KeyValue) checkedKeys {
	return checkKeys(declared, s.Annotations, flagManagedAnnotation, func(string) []string { return nil })
}

func checkKeys(declared []hnc.KeyValue, managed Keys, flag string, checkValue func(string) []string) checkedKeys {
	result := checkedKeys{values: map[string]string{}}
	for _, entry := range declared {
		faults := append(content.IsLabelKey(entry.Key), checkValue(entry.Value)...)
		switch {
		case !managed.Has(entry.Key):
			result.faults = append(result.faults, fmt.Sprintf("%q is not listed by --%s", entry.Key, flag))
		case len(faults) > 0:
			result.faults = append(result.faults, fmt.Sprintf("%q is not valid: %s", entry.Key, faults[0]))
		default:
			result.values[entry.Key] = entry.Value
		}
	}
	return result
}
