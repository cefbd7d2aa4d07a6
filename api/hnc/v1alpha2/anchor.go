package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SubnamespaceAnchor asks for a subnamespace of its own name, below the namespace that holds it.
// Deleting either the anchor or the subnamespace deletes both.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=subns
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type SubnamespaceAnchor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec SubnamespaceAnchorSpec `json:"spec,omitzero"`
	// +optional
	Status SubnamespaceAnchorStatus `json:"status,omitzero"`
}

// SubnamespaceAnchorList is a list of SubnamespaceAnchors.
//
// +kubebuilder:object:root=true
type SubnamespaceAnchorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SubnamespaceAnchor `json:"items"`
}

// SubnamespaceAnchorSpec holds what the subnamespace and its descendants are to carry.
type SubnamespaceAnchorSpec struct {
	// Labels may hold only keys that the installation lists as managed.
	Labels []KeyValue `json:"labels,omitempty"`
	// Annotations may hold only keys that the installation lists as managed.
	Annotations []KeyValue `json:"annotations,omitempty"`
}

// SubnamespaceAnchorStatus says what became of an anchor.
type SubnamespaceAnchorStatus struct {
	// State is Missing, Ok, Conflict or Forbidden.
	State AnchorState `json:"status,omitempty"`
	// Message says what is wrong, or what the anchor waits for.
	Message string `json:"message,omitempty"`
	// DeletionBlocked says why a request to delete the anchor would be refused, if it would.
	DeletionBlocked string `json:"deletionBlocked,omitempty"`
	// AwaitsCascade is true if nothing but allowCascadingDeletion is lacking for that request, and
	// admission reads that field itself.
	AwaitsCascade bool `json:"awaitsCascade,omitempty"`
}

// AnchorState says whether an anchor has its subnamespace.
type AnchorState string

// The states of an anchor.
const (
	// AnchorMissing means that the subnamespace is not ready yet.
	AnchorMissing AnchorState = "Missing"
	// AnchorOk means that the subnamespace has been made, and can be used.
	AnchorOk AnchorState = "Ok"
	// AnchorConflict means that the name belongs to another namespace, which the anchor never affects.
	AnchorConflict AnchorState = "Conflict"
	// AnchorForbidden means that no subnamespace may have this name, or this parent.
	AnchorForbidden AnchorState = "Forbidden"
)
