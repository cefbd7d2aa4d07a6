package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PolicyOffer publishes a policy. The owner of a route, workload or namespace attaches it with the
// label NAMESPACE.attach.bylaw.dev/NAME on that object.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=offer;offers
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is part of a label key, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.spec.policy.kind`
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Attached,type=integer,JSONPath=`.status.attached`
// +kubebuilder:printcolumn:name=Enforced,type=integer,JSONPath=`.status.enforced`
// +kubebuilder:printcolumn:name=Closed,type=integer,JSONPath=`.status.closed`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type PolicyOffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PolicyOfferSpec `json:"spec"`
	// +optional
	Status PolicyOfferStatus `json:"status,omitzero"`
}

// PolicyOfferList is a list of PolicyOffers.
//
// +kubebuilder:object:root=true
type PolicyOfferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PolicyOffer `json:"items"`
}

// PolicyOfferSpec says what is offered, to whom, and on which terms.
//
// +kubebuilder:validation:XValidation:rule="!has(self.required) || !self.required || has(self.to) && has(self.to.kinds) && size(self.to.kinds) > 0",message="a required offer must list to.kinds"
type PolicyOfferSpec struct {
	// Description says what the policy is for.
	Description string `json:"description,omitempty"`
	// Policy is what an attachment puts in force.
	Policy OfferedPolicy `json:"policy"`
	// To says which objects may attach the policy.
	// +optional
	To Consent `json:"to,omitzero"`
	// Critical makes every attachment critical, whatever its label says.
	Critical bool `json:"critical,omitempty"`
	// Required refuses an object in To unless it attaches this offer.
	Required bool `json:"required,omitempty"`
}

// OfferedPolicy is a Bylaw, or a policy of any namespaced kind whose CRD has spec.targetRefs or the
// label gateway.networking.k8s.io/policy.
type OfferedPolicy struct {
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$`
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Kind string `json:"kind"`
	// Resource is the plural of Kind, by which the author's right to create it is checked.
	// It is needed only for an irregular plural, in an offer that is made before its kind is installed.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z][-a-z0-9]*$`
	Resource string `json:"resource,omitempty"`
	// Spec is the spec of the policy, without its targetRefs.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *runtime.RawExtension `json:"spec,omitempty"`
}

// Consent selects the objects that may attach an offer. Its fields are ANDed, and the entries of one
// list are ORed. If it selects no namespaces in any way, it means the subtree of the offer's namespace.
type Consent struct {
	// Kinds holds a built-in Kind, group/Kind or group/version/Kind, without wildcards.
	// The default is routes, Gateways, Services, workloads and Namespaces, and the kinds that an offered Bylaw matches.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^([a-z0-9][-a-z0-9.]*/){0,2}[A-Za-z][-A-Za-z0-9]*$`
	Kinds []string `json:"kinds,omitempty"`
	// Namespaces holds namespace names, with * and ? as wildcards. A wildcard never matches a
	// subnamespace, since tenants choose those names. A Namespace counts as being in itself.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:Pattern=`^[-a-z0-9*?]{1,63}$`
	Namespaces []string `json:"namespaces,omitempty"`
	// Subtrees holds namespaces that match together with their descendants.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	Subtrees []string `json:"subtrees,omitempty"`
	// NamespaceSelector selects by the labels of the namespace. {} selects every namespace.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// PolicyOfferStatus attests where an offer is in force.
type PolicyOfferStatus struct {
	// ObservedGeneration is the generation that the counts are about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Attached counts the targets that attach the offer with its consent.
	// +optional
	Attached int32 `json:"attached"`
	// Enforced counts the attached targets on which the current generation is in force.
	// +optional
	Enforced int32 `json:"enforced"`
	// Closed counts the routes that are closed for want of this policy.
	// +optional
	Closed int32 `json:"closed"`
	// Missing counts the objects that a required offer covers and that do not attach it.
	Missing int32 `json:"missing,omitempty"`
	// Refused counts the objects that carry the label without the offer's consent.
	Refused int32 `json:"refused,omitempty"`
	// NotEnforced lists the first targets on which the policy is not in force: attached ones,
	// then missing ones, then refused ones.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	NotEnforced []UnmetTarget `json:"notEnforced,omitempty"`
	// Unclaimed holds the names in spec.to that were free at some time while they were listed.
	// A subnamespace that takes one gains no consent by it, unless its parent is listed too.
	// +listType=atomic
	Unclaimed []string `json:"unclaimed,omitempty"`
	// Conditions holds Accepted and Enforced.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// UnmetTarget is an object on which an offered policy is not in force.
type UnmetTarget struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Reason is one word that says why.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Critical is true if either side made the attachment critical.
	Critical bool `json:"critical,omitempty"`
	// Closed is true if the target is a route that fails all requests meanwhile.
	Closed bool `json:"closed,omitempty"`
}

// Labels and annotations of attachment.
const (
	// AttachDomain follows the offer's namespace in the key of an attach label, and its name follows that.
	AttachDomain = ".attach.bylaw.dev/"
	// AttachCritical, as the value of an attach label, closes the route while the policy is not in force.
	AttachCritical = "critical"
	// AttachOptional, as the value of an attach label, only warns, unless the offer is critical.
	AttachOptional = "optional"

	// LabelCritical, with the value "true", makes a vendor's policy critical for the routes that it targets.
	LabelCritical = "bylaw.dev/critical"
	// LabelOfferNamespace marks a copy of an offered policy, and holds the namespace of the offer.
	LabelOfferNamespace = "bylaw.dev/offer-namespace"
	// LabelOfferName on a copy holds the name of the offer.
	LabelOfferName = "bylaw.dev/offer-name"
	// AnnotationOfferHash on a copy identifies the spec that the controller wrote.
	AnnotationOfferHash = "bylaw.dev/offer-hash"
	// AnnotationWrittenGeneration on a copy is its generation after that write. A later one is someone else's edit.
	AnnotationWrittenGeneration = "bylaw.dev/written-generation"
	// AnnotationClosedBy on a route lists, with commas, the critical attachments that keep it closed.
	AnnotationClosedBy = "bylaw.dev/closed-by"
)
