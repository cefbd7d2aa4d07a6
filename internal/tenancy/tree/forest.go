// Package tree makes the decisions about namespace trees: where a namespace stands, what it carries
// and inherits, who may reach it, and when it may be made or deleted. It reads objects and returns
// values; the hierarchy controller acts on them.
package tree

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// Forest indexes namespaces, their hierarchy objects and anchors. It holds nothing that they do not
// say, and never changes them. Any number of goroutines may read it while none calls Put or Remove.
type Forest struct {
	scope       *Scope
	namespaces  map[string]*corev1.Namespace
	hierarchies map[string]*hnc.HierarchyConfiguration
	// anchors is by namespace and then name; claims is by name and then namespace.
	anchors, claims table[*hnc.SubnamespaceAnchor]
	parents         map[string]string
	children        table[*corev1.Namespace]
}

// NewForest returns a forest without namespaces.
func NewForest(scope *Scope) *Forest {
	return &Forest{
		scope:       scope,
		namespaces:  map[string]*corev1.Namespace{},
		hierarchies: map[string]*hnc.HierarchyConfiguration{},
		anchors:     table[*hnc.SubnamespaceAnchor]{},
		claims:      table[*hnc.SubnamespaceAnchor]{},
		parents:     map[string]string{},
		children:    table[*corev1.Namespace]{},
	}
}

// Put adds or replaces a Namespace, a HierarchyConfiguration or a SubnamespaceAnchor.
func (f *Forest) Put(object metav1.Object) {
	switch object := object.(type) {
	case *corev1.Namespace:
		f.namespaces[object.Name] = object
		f.link(object.Name)
	case *hnc.HierarchyConfiguration:
		if object.Name == hnc.HierarchyName {
			f.hierarchies[object.Namespace] = object
			f.link(object.Namespace)
		}
	case *hnc.SubnamespaceAnchor:
		f.anchors.put(object.Namespace, object.Name, object)
		f.claims.put(object.Name, object.Namespace, object)
	}
}

// PutAll puts each item of a list.
func (f *Forest) PutAll(list runtime.Object) error {
	return meta.EachListItem(list, func(item runtime.Object) error {
		f.Put(item.(metav1.Object))
		return nil
	})
}

// Remove undoes Put.
func (f *Forest) Remove(object metav1.Object) {
	switch object := object.(type) {
	case *corev1.Namespace:
		delete(f.namespaces, object.Name)
		f.link(object.Name)
	case *hnc.HierarchyConfiguration:
		if object.Name == hnc.HierarchyName {
			delete(f.hierarchies, object.Namespace)
			f.link(object.Namespace)
		}
	case *hnc.SubnamespaceAnchor:
		f.anchors.remove(object.Namespace, object.Name)
		f.claims.remove(object.Name, object.Namespace)
	}
}

func (f *Forest) link(name string) {
	f.children.remove(f.parents[name], name)
	delete(f.parents, name)
	if parent := f.declaredParent(name); parent != "" {
		f.parents[name] = parent
		f.children.put(parent, name, f.namespaces[name])
	}
}

func (f *Forest) declaredParent(name string) string {
	namespace, hierarchy := f.namespaces[name], f.hierarchies[name]
	switch {
	case namespace == nil || !f.scope.Includes(name) || IsExternal(namespace):
		return ""
	case SubnamespaceOf(namespace) != "":
		return SubnamespaceOf(namespace)
	case hierarchy != nil:
		return hierarchy.Spec.Parent
	case terminating(namespace):
		// Its hierarchy object went with its other contents, which is no reason to leave the tree.
		if ancestors := Ancestors(namespace.Labels); len(ancestors) > 0 {
			return ancestors[0]
		}
	}
	return ""
}

// Namespace returns a namespace, or nil.
func (f *Forest) Namespace(name string) *corev1.Namespace { return f.namespaces[name] }

// Hierarchy returns the hierarchy object of a namespace, or nil.
func (f *Forest) Hierarchy(name string) *hnc.HierarchyConfiguration { return f.hierarchies[name] }

// Names returns the name of every namespace, in no order.
func (f *Forest) Names() []string { return slices.Collect(maps.Keys(f.namespaces)) }

// Claims returns the anchors that have a name, wherever they are, oldest first.
func (f *Forest) Claims(name string) []*hnc.SubnamespaceAnchor {
	return slices.SortedFunc(maps.Values(f.claims[name]), func(a, b *hnc.SubnamespaceAnchor) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace))
	})
}

// Anchor returns the anchor of a subnamespace. It is nil for any other namespace, and for a
// subnamespace that has lost its anchor.
func (f *Forest) Anchor(name string) *hnc.SubnamespaceAnchor {
	if namespace := f.namespaces[name]; namespace != nil {
		return f.anchors[SubnamespaceOf(namespace)][name]
	}
	return nil
}

// Breadth counts the children of a namespace or its anchors, whichever are more.
func (f *Forest) Breadth(name string) int { return max(len(f.children[name]), len(f.anchors[name])) }

// Anchored returns the names of the anchors in a namespace, in no order.
func (f *Forest) Anchored(name string) []string { return slices.Collect(maps.Keys(f.anchors[name])) }

// Descendants returns the namespaces below one, nearest first.
func (f *Forest) Descendants(name string) []string {
	found, seen := []string{name}, sets.New(name)
	for i := 0; i < len(found); i++ {
		for child := range f.children[found[i]] {
			if !seen.Has(child) {
				seen.Insert(child)
				found = append(found, child)
			}
		}
	}
	return found[1:]
}

// SubnamespaceOf returns the parent of a subnamespace, and nothing for any other namespace.
func SubnamespaceOf(namespace *corev1.Namespace) string {
	if IsExternal(namespace) {
		return ""
	}
	return namespace.Annotations[hnc.AnnotationSubnamespaceOf]
}

// IsExternal reports whether another system places a namespace, which is then a root here.
func IsExternal(namespace *corev1.Namespace) bool {
	manager := namespace.Annotations[hnc.AnnotationManagedBy]
	return manager != "" && manager != hnc.Group
}

// terminating reports whether an object's deletion has begun.
func terminating(object metav1.Object) bool { return object.GetDeletionTimestamp() != nil }

// table is a map with two keys, which keeps no empty rows.
type table[V any] map[string]map[string]V

func (t table[V]) put(row, column string, value V) {
	if t[row] == nil {
		t[row] = map[string]V{}
	}
	t[row][column] = value
}

func (t table[V]) remove(row, column string) {
	delete(t[row], column)
	if len(t[row]) == 0 {
		delete(t, row)
	}
}
