package v1alpha1

// Where the controller runs, and as whom.
const (
	// SystemNamespace holds the controller and its records.
	SystemNamespace = "bylaw-system"
	// ControllerName names the controller's ServiceAccount, Deployment, Lease and field manager.
	ControllerName = "bylaw"
	// ControllerUser is the user name of the controller's requests.
	ControllerUser = "system:serviceaccount:" + SystemNamespace + ":" + ControllerName
	// SentinelName names the admission policy by which the controller gets proof, and which takes AnnotationPaused.
	SentinelName = "bylaw-sentinel"
)

// Labels and annotations of an installation.
const (
	// LabelFeature on an installed object names the feature that it belongs to.
	LabelFeature = "bylaw.dev/feature"
	// LabelPart marks the admission policies and bindings that the controller keeps, and says what
	// they are for. What `bylaw compile` prints lacks it, so the controller leaves that alone.
	LabelPart = "bylaw.dev/part"
	// PartBylaws holds the rules of ClusterBylaws and Bylaws.
	PartBylaws = "bylaws"
	// PartOffers holds the rules that follow from PolicyOffers.
	PartOffers = "offers"
	// PartReservations keeps tenants from the names of namespaces for which a bylaw is relaxed.
	PartReservations = "reservations"
	// PartAncestors keeps tenants from the names of ancestors that do not exist.
	PartAncestors = "ancestors"
	// PartGuards protects bylaw's own objects and labels.
	PartGuards = "guards"
	// PartGenerate marks the ConfigMap in which the controller records what a bylaw has generated.
	PartGenerate = "generate"
	// PartProof shows the controller what an API server has loaded.
	PartProof = "proof"

	// AnnotationPaused, when "true" on the sentinel policy, stops the controller from writing admission
	// policies. No policy can refuse that edit, so it is the way out of a lock-out.
	AnnotationPaused = "bylaw.dev/paused"
)
