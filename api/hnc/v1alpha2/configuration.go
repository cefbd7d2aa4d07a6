package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConfigurationName is the name of the one HNCConfiguration that a cluster may hold.
const ConfigurationName = "config"

// HNCConfiguration says which resources are copied from a namespace to its descendants.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
type HNCConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec HNCConfigurationSpec `json:"spec,omitzero"`
	// +optional
	Status HNCConfigurationStatus `json:"status,omitzero"`
}

// HNCConfigurationList is a list of HNCConfigurations.
//
// +kubebuilder:object:root=true
type HNCConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HNCConfiguration `json:"items"`
}

// HNCConfigurationSpec lists the resources to propagate.
type HNCConfigurationSpec struct {
	// Resources leaves out Roles and RoleBindings, which always propagate.
	Resources []ResourceSpec `json:"resources,omitempty"`
}

// ResourceSpec gives a namespaced resource its mode.
type ResourceSpec struct {
	// Group is empty for the core group.
	Group string `json:"group,omitempty"`
	// Resource is the plural, such as secrets.
	Resource string `json:"resource"`
	// Mode defaults to Propagate.
	Mode Mode `json:"mode,omitempty"`
}

// Mode says what happens to the objects of a resource.
//
// +kubebuilder:validation:Enum=Propagate;AllowPropagate;Remove;Ignore
type Mode string

// The modes.
const (
	// ModePropagate copies each object, unless its annotations say otherwise.
	ModePropagate Mode = "Propagate"
	// ModeAllowPropagate copies only the objects whose annotations ask for it.
	ModeAllowPropagate Mode = "AllowPropagate"
	// ModeRemove deletes all copies.
	ModeRemove Mode = "Remove"
	// ModeIgnore leaves the copies as they are, and no longer guards them.
	ModeIgnore Mode = "Ignore"
)

// HNCConfigurationStatus says what is propagated.
type HNCConfigurationStatus struct {
	// Resources includes Roles and RoleBindings.
	Resources []ResourceStatus `json:"resources,omitempty"`
	// Conditions holds what is wrong, and is empty when nothing is. A type may appear more than once.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ResourceStatus describes the propagation of one resource.
type ResourceStatus struct {
	Group    string `json:"group"`
	Version  string `json:"version"`
	Resource string `json:"resource"`
	Mode     Mode   `json:"mode,omitempty"`
	// NumPropagatedObjects counts the copies. It is absent under Ignore.
	NumPropagatedObjects *int `json:"numPropagatedObjects,omitempty"`
	// NumSourceObjects counts the objects that are not copies. It is absent under Ignore and Remove.
	NumSourceObjects *int `json:"numSourceObjects,omitempty"`
}

// ConditionNamespace on an HNCConfiguration counts the namespaces that have a condition. Its
// reason is the type of theirs.
const ConditionNamespace = "NamespaceCondition"

// The reasons for ConditionBadConfiguration on an HNCConfiguration.
const (
	ReasonResourceNotFound       = "ResourceNotFound"
	ReasonResourceNotNamespaced  = "ResourceNotNamespaced"
	ReasonMultipleConfigurations = "MultipleConfigurationsForType"
	// ReasonResourceNotSupported means that the resource cannot be watched and written, or is one of bylaw's own.
	ReasonResourceNotSupported = "ResourceNotSupported"
)
