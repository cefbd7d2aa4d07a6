package check

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

var (
	anchorKind    = hnc.GroupVersion.WithKind("SubnamespaceAnchor")
	hierarchyKind = hnc.GroupVersion.WithKind("HierarchyConfiguration")
)

// growTrees does to the supplied Namespaces what the controller would: it makes one for each anchor,
// and gives the tree labels to each that has a parent. One that has its tree labels stays as it is.
func (c *Checker) growTrees() {
	parents := map[string]string{}
	for _, o := range c.set.Context {
		holder := cmp.Or(o.GetNamespace(), c.set.Options.Namespace)
		switch kind, name := o.GroupVersionKind(), o.GetName(); {
		case kind == hierarchyKind:
			parents[holder], _, _ = unstructured.NestedString(o.Object, "spec", "parent")
		case kind == anchorKind && c.namespaces[name] == nil:
			c.namespaces[name] = eval.BareNamespace(name)
			metav1.SetMetaDataAnnotation(&c.namespaces[name].ObjectMeta, hnc.AnnotationSubnamespaceOf, holder)
		}
	}
	for name, namespace := range c.namespaces {
		parents[name] = cmp.Or(namespace.Annotations[hnc.AnnotationSubnamespaceOf], parents[name])
	}
	for name, namespace := range c.namespaces {
		if parents[name] == "" {
			continue
		}
		// A label that is already there ends the walk, and so does a cycle.
		for depth, ancestor := 0, name; ancestor != "" && namespace.Labels[hnc.TreeLabel(ancestor)] == ""; depth++ {
			namespace.Labels[hnc.TreeLabel(ancestor)] = strconv.Itoa(depth)
			ancestor = parents[ancestor]
		}
	}
}
