package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ClusterBylaw is a policy for the whole cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Action,type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Active,type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].reason`
// +kubebuilder:printcolumn:name=Violations,type=integer,JSONPath=`.status.violations`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterBylaw struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BylawSpec `json:"spec"`
	// +optional
	Status BylawStatus `json:"status,omitzero"`
}

// ClusterBylawList is a list of ClusterBylaws.
//
// +kubebuilder:object:root=true
type ClusterBylawList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterBylaw `json:"items"`
}

// Bylaw is a policy for the namespace that holds it and that namespace's descendants.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Action,type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Active,type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].reason`
// +kubebuilder:printcolumn:name=Violations,type=integer,JSONPath=`.status.violations`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Bylaw struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BylawSpec `json:"spec"`
	// +optional
	Status BylawStatus `json:"status,omitzero"`
}

// BylawList is a list of Bylaws.
//
// +kubebuilder:object:root=true
type BylawList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Bylaw `json:"items"`
}

// BylawSpec says which requests a policy judges, by which rules, and what a violation leads to.
type BylawSpec struct {
	// Description says what the policy is for.
	Description string `json:"description,omitempty"`
	Guidance    `json:",inline"`
	// Action is what a violation leads to.
	Action Action `json:"action"`
	// ActionOverrides stage a roll-out. The first entry that matches replaces Action.
	ActionOverrides []ActionOverride `json:"actionOverrides,omitempty"`
	// OnError decides a request that an Enforce rule cannot be evaluated on. The default is Deny.
	OnError OnError `json:"onError,omitempty"`
	// Match selects the requests to judge. It needs kinds or resources.
	Match Match `json:"match"`
	// Exclude exempts a request that any entry matches.
	Exclude []Match `json:"exclude,omitempty"`
	// PodControllers says whose pod templates the rules on Pods also judge. The default is Auto.
	PodControllers PodControllers `json:"podControllers,omitempty"`
	// PodTemplates names further kinds that carry a pod template.
	PodTemplates []PodTemplate `json:"podTemplates,omitempty"`
	// Existing decides an update that keeps an old violation. The default is Allow.
	Existing Existing `json:"existing,omitempty"`
	// FinalizerRemoval decides an update that only removes finalizers. The default is Allow.
	FinalizerRemoval FinalizerRemoval `json:"finalizerRemoval,omitempty"`
	// IndirectChanges decides a change of a field through a subresource, such as that of spec.replicas
	// through scale. The default is Judge.
	IndirectChanges IndirectChanges `json:"indirectChanges,omitempty"`
	// ControlPlane decides the requests by which the cluster runs itself. The default is Exempt.
	ControlPlane ControlPlane `json:"controlPlane,omitempty"`
	// Lint decides a bylaw with a part that can never match, never refuse or never be evaluated. The default is Error.
	Lint Lint `json:"lint,omitempty"`
	// Params is what expressions see as `params`.
	Params *Params `json:"params,omitempty"`
	// Lookups name other objects, which expressions read as lookups.NAME. Only a ClusterBylaw may have them.
	Lookups []Lookup `json:"lookups,omitempty"`
	// Variables are named expressions, evaluated on first use. Each may use those before it.
	Variables []Variable `json:"variables,omitempty"`
	// Rules must all hold. A bylaw has rules, generate entries or both.
	Rules []Rule `json:"rules,omitempty"`
	// Generate makes objects for the stored objects that the bylaw matches. Only a ClusterBylaw may.
	// +kubebuilder:validation:MaxItems=32
	Generate []Generate `json:"generate,omitempty"`
	// Exceptions lift rules for some requests.
	Exceptions []Exception `json:"exceptions,omitempty"`
}

// Action is what a violation leads to.
//
// +kubebuilder:validation:Enum=Enforce;Warn;Audit
type Action string

// The actions, from the strictest down.
const (
	// Enforce refuses the request.
	Enforce Action = "Enforce"
	// Warn admits the request, tells the client and reports.
	Warn Action = "Warn"
	// Audit only reports.
	Audit Action = "Audit"
)

// ActionOverride gives some requests another action.
type ActionOverride struct {
	Action Action `json:"action"`
	Match  Match  `json:"match"`
}

// OnError decides a request that an Enforce rule cannot be evaluated on.
//
// +kubebuilder:validation:Enum=Deny;Allow
type OnError string

// The values of OnError.
const (
	OnErrorDeny  OnError = "Deny"
	OnErrorAllow OnError = "Allow"
)

// PodControllers says whose pod templates the rules on Pods also judge.
//
// +kubebuilder:validation:Enum=Auto;None;Discover
type PodControllers string

// The values of PodControllers.
const (
	// PodControllersAuto judges the templates of the built-in workload kinds.
	PodControllersAuto PodControllers = "Auto"
	// PodControllersNone judges Pods, and no templates but those in PodTemplates.
	PodControllersNone PodControllers = "None"
	// PodControllersDiscover adds to Auto every known CRD that embeds a pod template.
	PodControllersDiscover PodControllers = "Discover"
)

// PodTemplate locates the pod template in a kind.
type PodTemplate struct {
	// Kind is spelt as in a match.
	Kind string `json:"kind"`
	// Path leads to the template, such as spec.template.
	Path string `json:"path"`
}

// Existing decides an update that keeps an old violation.
//
// +kubebuilder:validation:Enum=Allow;AllowRule;Deny
type Existing string

// The values of Existing.
const (
	// ExistingAllow forgives each value that was there and broke the rule before.
	ExistingAllow Existing = "Allow"
	// ExistingAllowRule forgives a whole rule if the old object broke it anywhere, as Kyverno does.
	ExistingAllowRule Existing = "AllowRule"
	// ExistingDeny forgives nothing.
	ExistingDeny Existing = "Deny"
)

// FinalizerRemoval decides an update that only removes finalizers.
//
// +kubebuilder:validation:Enum=Allow;Judge
type FinalizerRemoval string

// The values of FinalizerRemoval.
const (
	// FinalizerRemovalAllow admits the update, so that no rule can wedge a deletion.
	FinalizerRemovalAllow FinalizerRemoval = "Allow"
	// FinalizerRemovalJudge treats it as any other update. Only a ClusterBylaw may ask for this.
	FinalizerRemovalJudge FinalizerRemoval = "Judge"
)

// IndirectChanges decides a change of a field through the subresources scale, resize, status, finalize,
// approval and binding.
//
// +kubebuilder:validation:Enum=Judge;Allow
type IndirectChanges string

// The values of IndirectChanges.
const (
	// IndirectChangesJudge applies the rules that read the field.
	IndirectChangesJudge IndirectChanges = "Judge"
	// IndirectChangesAllow judges a subresource only where the match names it, as other engines do.
	IndirectChangesAllow IndirectChanges = "Allow"
)

// ControlPlane decides the requests by which the cluster runs itself.
//
// +kubebuilder:validation:Enum=Exempt;Judge
type ControlPlane string

// The values of ControlPlane.
const (
	// ControlPlaneExempt admits them, so that no rule can stop the cluster or keep bylaw from being repaired.
	ControlPlaneExempt ControlPlane = "Exempt"
	// ControlPlaneJudge treats them as any other request. Only a ClusterBylaw may ask for this.
	ControlPlaneJudge ControlPlane = "Judge"
)

// Lint decides a bylaw with a part that can never match, never refuse or never be evaluated.
//
// +kubebuilder:validation:Enum=Error;Warn
type Lint string

// The values of Lint.
const (
	// LintError does not accept the bylaw.
	LintError Lint = "Error"
	// LintWarn accepts it as it is, with warnings. A converted policy says so if its source needs it.
	LintWarn Lint = "Warn"
)

// Params is what expressions see as `params`. Values may stand beside a ConfigMap that is
// compiled in, as defaults for its keys; a reference stands alone.
type Params struct {
	// Values is a map that is compiled in.
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`
	// ConfigMap supplies its keys.
	ConfigMap *ConfigMapParams `json:"configMap,omitempty"`
	// Secret supplies its keys by reference, in base64. They may not reach a message.
	Secret *SecretParams `json:"secret,omitempty"`
}

// ConfigMapParams names the ConfigMap that holds a bylaw's parameters.
type ConfigMapParams struct {
	// Namespace defaults to that of a Bylaw, which may name no other.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Delivery is how the keys reach the API server. The default is Compiled.
	Delivery Delivery `json:"delivery,omitempty"`
}

// Delivery is how the keys of a ConfigMap reach the API server.
//
// +kubebuilder:validation:Enum=Compiled;Reference
type Delivery string

// The values of Delivery.
const (
	// DeliveryCompiled writes the keys into the policy. A key x.yaml or x.json becomes the structured params.x.
	DeliveryCompiled Delivery = "Compiled"
	// DeliveryReference lets the API server read the ConfigMap itself. Keys are plain strings.
	DeliveryReference Delivery = "Reference"
)

// SecretParams names the Secret that holds a ClusterBylaw's parameters.
type SecretParams struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Variable is a CEL expression that others read as variables.NAME.
type Variable struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
}

// Exception lifts rules for some requests. It lives in the policy, so only the policy's owner grants it.
type Exception struct {
	Name string `json:"name"`
	// Reason says why it was granted.
	Reason string `json:"reason,omitempty"`
	// Expires is the moment from which it no longer applies.
	Expires *metav1.Time `json:"expires,omitempty"`
	// Rules names the rules to lift. Empty means all.
	Rules []string `json:"rules,omitempty"`
	Match Match    `json:"match"`
}

// BylawStatus says whether a policy compiles and whether it is in force.
type BylawStatus struct {
	// Conditions holds Accepted and Enforced.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Generated counts the objects of each generate entry.
	// +listType=atomic
	Generated []GeneratedStatus `json:"generated,omitempty"`
	// Index is set for a bylaw that looks at other objects or at the clock.
	Index *IndexStatus `json:"index,omitempty"`
	// Violations counts the stored objects that break the policy. It is absent until reports have counted them.
	Violations *int32 `json:"violations,omitempty"`
}

// The condition types of a bylaw.
const (
	// ConditionAccepted is true when the current generation compiles.
	ConditionAccepted = "Accepted"
	// ConditionEnforced is true once the API servers have shown that they enforce the current generation.
	ConditionEnforced = "Enforced"
)
