package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BylawException asks that a bylaw's rules be lifted for some requests in its own namespace.
// It has no effect until someone who may update that bylaw approves it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Bylaw,type=string,JSONPath=`.spec.bylaw`
// +kubebuilder:printcolumn:name=Expires,type=string,JSONPath=`.spec.expires`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type BylawException struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BylawExceptionSpec `json:"spec"`
	// Approval is written by `bylaw exception approve`.
	Approval *Approval `json:"approval,omitempty"`
}

// BylawExceptionList is a list of BylawExceptions.
//
// +kubebuilder:object:root=true
type BylawExceptionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []BylawException `json:"items"`
}

// BylawExceptionSpec is the request.
type BylawExceptionSpec struct {
	// Bylaw is NAME for a ClusterBylaw, and NAMESPACE/NAME for a Bylaw. It cannot change, since it decides who may approve.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([-a-z0-9]+/)?[-.a-z0-9]+$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the bylaw cannot change; make another request"
	Bylaw string `json:"bylaw"`
	// Rules names the rules to lift. Empty means all.
	Rules []string `json:"rules,omitempty"`
	// Match narrows the request to some objects. It never reaches beyond the namespace.
	Match *Match `json:"match,omitempty"`
	// Reason tells the approver why it is needed.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason"`
	// Expires is the moment from which it no longer applies.
	Expires *metav1.Time `json:"expires,omitempty"`
}

// Approval agrees to one text of a request.
type Approval struct {
	// Digest stands for the namespace, the name and the spec. An edit of the spec voids the approval.
	Digest string `json:"digest"`
	// By names the approver, for the record.
	By string `json:"by,omitempty"`
}
