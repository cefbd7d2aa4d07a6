package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HierarchyName is the name of the one HierarchyConfiguration that a namespace may hold.
const HierarchyName = "hierarchy"

// HierarchyConfiguration places the namespace that holds it in a tree. Whoever may update it is
// an admin of that namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Parent,type=string,JSONPath=`.spec.parent`
// +kubebuilder:printcolumn:name=Cascade,type=boolean,JSONPath=`.spec.allowCascadingDeletion`
// +kubebuilder:printcolumn:name=Problem,type=string,JSONPath=`.status.conditions[0].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type HierarchyConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec HierarchyConfigurationSpec `json:"spec,omitzero"`
	// +optional
	Status HierarchyConfigurationStatus `json:"status,omitzero"`
}

// HierarchyConfigurationList is a list of HierarchyConfigurations.
//
// +kubebuilder:object:root=true
type HierarchyConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HierarchyConfiguration `json:"items"`
}

// HierarchyConfigurationSpec says where a namespace stands. In a subnamespace the parent, the
// labels and the annotations follow the anchor.
type HierarchyConfigurationSpec struct {
	// Parent is empty for a root.
	Parent string `json:"parent,omitempty"`
	// AllowCascadingDeletion lets this namespace, or any below it, be deleted together with its subnamespaces.
	AllowCascadingDeletion bool `json:"allowCascadingDeletion,omitempty"`
	// Labels are set on this namespace and its descendants, unless an ancestor sets the same key.
	// They may hold only keys that the installation lists as managed.
	Labels []KeyValue `json:"labels,omitempty"`
	// Annotations are set as Labels are.
	Annotations []KeyValue `json:"annotations,omitempty"`
}

// KeyValue is a label or an annotation.
type KeyValue struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// HierarchyConfigurationStatus describes a namespace's place in its tree.
type HierarchyConfigurationStatus struct {
	// Children names the namespaces directly below, in order.
	Children []string `json:"children,omitempty"`
	// Conditions holds what is wrong, and is empty when nothing is. A type may appear more than once.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The condition types of a HierarchyConfiguration.
const (
	// ConditionHalted means that the namespace keeps its labels and its copies as they are.
	ConditionHalted = "ActivitiesHalted"
	// ConditionBadConfiguration means that something was asked for and is not done.
	ConditionBadConfiguration = "BadConfiguration"
)

// The reasons for ConditionHalted.
const (
	ReasonParentMissing  = "ParentMissing"
	ReasonInCycle        = "InCycle"
	ReasonIllegalParent  = "IllegalParent"
	ReasonAncestorHalted = "AncestorHaltActivities"
)

// The reasons for ConditionBadConfiguration on a HierarchyConfiguration.
const (
	ReasonAnchorMissing            = "SubnamespaceAnchorMissing"
	ReasonIllegalManagedLabel      = "IllegalManagedLabel"
	ReasonIllegalManagedAnnotation = "IllegalManagedAnnotation"
	// ReasonObjectConflict means that an object of the namespace's own has the name of one that it would inherit.
	ReasonObjectConflict = "ObjectConflict"
	// ReasonWriteFailed means that some of its copies, or the roles that open it to its anchor's holders, are not as they should be.
	ReasonWriteFailed = "WriteFailed"
)

// The reasons of events about propagation.
const (
	// EventCannotPropagate is on a source.
	EventCannotPropagate = "CannotPropagateObject"
	// EventCannotUpdate is on a copy.
	EventCannotUpdate = "CannotUpdateObject"
	// EventCannotParseSelector is on a source.
	EventCannotParseSelector = "CannotParseSelector"
)
