package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Lookup names other objects of the cluster. Expressions read them as lookups.NAME, a list in order
// of namespace and name. On an update the list holds the stored version of the request's own object.
type Lookup struct {
	// Name is a CEL identifier, unique in the bylaw.
	Name string `json:"name"`
	// Kind holds a built-in Kind, group/Kind or group/version/Kind.
	Kind string `json:"kind,omitempty"`
	// Resource stands instead of Kind, and holds [group/[version/]]plural.
	Resource string `json:"resource,omitempty"`
	// Scope is where to look. The default is Namespace, the request's own. It has no effect on a kind without namespaces.
	Scope LookupScope `json:"scope,omitempty"`
	// Namespace names the one namespace to look in, instead of the request's. ${CEL} is substituted.
	Namespace string `json:"namespace,omitempty"`
	// ObjectName keeps only the objects of this name. ${CEL} is substituted.
	ObjectName string `json:"objectName,omitempty"`
	// Selector keeps only the objects with these labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Optional gives an empty list on a cluster that does not have the kind. Otherwise that is an error.
	Optional bool `json:"optional,omitempty"`
}

// LookupScope is how far a lookup, or the demand that a value be unique, reaches.
//
// +kubebuilder:validation:Enum=Namespace;Cluster
type LookupScope string

// The values of LookupScope.
const (
	// ScopeNamespace is the namespace of the request.
	ScopeNamespace LookupScope = "Namespace"
	// ScopeCluster is every namespace.
	ScopeCluster LookupScope = "Cluster"
)

// IndexStatus describes the index: the ConfigMap in which the API server finds what a bylaw looks up.
type IndexStatus struct {
	// ConfigMap is the name of the index in the controller's namespace.
	ConfigMap string `json:"configMap"`
	// Objects is the number of objects that it describes.
	Objects int64 `json:"objects"`
	// Bytes is its size. It holds at most 1 MiB.
	Bytes int64 `json:"bytes"`
	// ObservedAt is when the controller last knew the index to be current. It advances about once a minute.
	ObservedAt metav1.Time `json:"observedAt"`
	// Duplicates is the number of objects that hold a value which must be unique and which an older object holds too.
	Duplicates int64 `json:"duplicates,omitempty"`
}

// LabelIndex marks a ConfigMap as the index of a ClusterBylaw.
const LabelIndex = "bylaw.dev/index"
