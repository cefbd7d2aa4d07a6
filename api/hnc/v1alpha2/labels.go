package v1alpha2

// Labels and annotations of namespaces.
const (
	// LabelTreeSuffix follows the name of a namespace in the label that the namespace and each of
	// its descendants carry. The value is the distance: 0 on the namespace itself, 1 on a child.
	LabelTreeSuffix = ".tree.hnc.x-k8s.io/depth"
	// LabelIncluded is "true" on each namespace that may take part in a tree.
	LabelIncluded = "hnc.x-k8s.io/included-namespace"
	// AnnotationSubnamespaceOf makes a namespace a subnamespace, and names its parent.
	AnnotationSubnamespaceOf = "hnc.x-k8s.io/subnamespace-of"
	// AnnotationManagedBy names another system that places a root in a hierarchy of its own,
	// and so writes that root's tree labels.
	AnnotationManagedBy = "hnc.x-k8s.io/managed-by"
)

// TreeLabel returns the label that a namespace and its descendants carry.
func TreeLabel(namespace string) string {
	return namespace + LabelTreeSuffix
}

// Labels and annotations of propagated objects.
const (
	// LabelInheritedFrom makes an object a copy, and names the namespace of its source.
	LabelInheritedFrom = "hnc.x-k8s.io/inherited-from"
	// AnnotationSelect on a source holds a label selector for the namespaces that get a copy.
	AnnotationSelect = "propagate.hnc.x-k8s.io/select"
	// AnnotationTreeSelect on a source lists subtrees: at most one that gets copies, and any
	// number, each after a !, that do not.
	AnnotationTreeSelect = "propagate.hnc.x-k8s.io/treeSelect"
	// AnnotationNone, when true, keeps a source in its namespace.
	AnnotationNone = "propagate.hnc.x-k8s.io/none"
	// AnnotationAll, when true, propagates a source whose resource has the mode AllowPropagate.
	AnnotationAll = "propagate.hnc.x-k8s.io/all"
)

// Finalizers.
const (
	// FinalizerAnchor keeps an anchor until its subnamespace is gone.
	FinalizerAnchor = "hnc.x-k8s.io"
	// FinalizerHierarchy keeps a HierarchyConfiguration until the cascade that it allows is over.
	FinalizerHierarchy = "hnc.x-k8s.io/hasSubnamespace"
)
