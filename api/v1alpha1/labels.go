package v1alpha1

// Labels and annotations that bylaw reads and writes.
const (
	// LabelParams marks a ConfigMap or Secret as parameters, with ParamsCluster or ParamsNamespace.
	LabelParams = "bylaw.dev/params"
	// ParamsCluster offers the object to ClusterBylaws.
	ParamsCluster = "cluster"
	// ParamsNamespace offers the object to the Bylaws beside it.
	ParamsNamespace = "namespace"

	// LabelManagedBy, with the value ManagedBy, marks all that the compiler generates.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// ManagedBy is the value of LabelManagedBy.
	ManagedBy = "bylaw"
	// LabelAction holds the action of a generated policy or binding.
	LabelAction = "bylaw.dev/action"
	// AnnotationSources lists, with commas, the bylaws whose rules a generated object holds:
	// NAME for a ClusterBylaw, NAMESPACE/NAME for a Bylaw, and */NAME on a policy that tenants share.
	AnnotationSources = "bylaw.dev/sources"

	// AnnotationReportAs on a bylaw replaces its name in violations. A converted policy that
	// needs several bylaws keeps its one name this way.
	AnnotationReportAs = "bylaw.dev/report-as"
)
