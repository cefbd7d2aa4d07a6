package v1alpha1

// What bylaw adds to the labels and annotations of HNC's namespaces.
const (
	// LabelSelfService, with the value "true", lets tenants create subnamespaces in a namespace and below it.
	LabelSelfService = "tree.bylaw.dev/self-service"
	// LabelSubnamespace is "true" on each subnamespace, so that a policy can be bound to them.
	LabelSubnamespace = "tree.bylaw.dev/subnamespace"
	// AnnotationSelectedAs on a subnamespace holds the labels of its parent, and of the namespaces that
	// the parent is in turn a subnamespace of, as ",KEY=VALUE,KEY=VALUE,". A bylaw that selects
	// namespaces by one of those labels governs the subnamespace too.
	AnnotationSelectedAs = "tree.bylaw.dev/selected-as"
)
