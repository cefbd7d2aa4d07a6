package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// Rule is a demand on the values at one path, or a change to them. Every keyword that it holds must be met.
type Rule struct {
	// Name is unique in the bylaw, and appears in every violation.
	Name string `json:"name"`
	// Description says what the rule is for.
	Description string `json:"description,omitempty"`
	Guidance    `json:",inline"`
	// Field is a path, with [*] over lists and maps and ["a.b/c"] for odd keys. Each value found is `self`.
	// On pods a leading containers[*] covers ordinary, init and ephemeral containers.
	// Without it the rule is on the whole object.
	Field string `json:"field,omitempty"`
	// When is CEL that makes the rule conditional. It may read `self`.
	When string `json:"when,omitempty"`
	// Required makes an absent value a violation. Otherwise an absent value passes.
	Required bool `json:"required,omitempty"`
	// Require is CEL that must be true.
	Require string `json:"require,omitempty"`
	// Minimum is the least value: a number, or a quantity such as 128Mi.
	Minimum *apiextensionsv1.JSON `json:"minimum,omitempty"`
	// Maximum is the greatest value: a number, or a quantity such as 4Gi.
	Maximum *apiextensionsv1.JSON `json:"maximum,omitempty"`
	// MinLength is the least number of characters.
	MinLength *int64 `json:"minLength,omitempty"`
	// MaxLength is the greatest number of characters.
	MaxLength *int64 `json:"maxLength,omitempty"`
	// MinItems is the least number of entries in a list or map.
	MinItems *int64 `json:"minItems,omitempty"`
	// MaxItems is the greatest number of entries in a list or map.
	MaxItems *int64 `json:"maxItems,omitempty"`
	// Pattern is an RE2 expression that must match somewhere in the value.
	Pattern string `json:"pattern,omitempty"`
	// Enum lists the allowed values.
	// +optional
	Enum []apiextensionsv1.JSON `json:"enum,omitzero"`
	// Immutable refuses an update that changes, sets or removes the value.
	Immutable bool `json:"immutable,omitempty"`
	// Unique refuses a value that another object of the same kind has at Field, in the Namespace or in the Cluster.
	Unique LookupScope `json:"unique,omitempty"`
	// Union demands that the value holds the member that its discriminator names, and no other.
	Union *Union `json:"union,omitempty"`
	// PodSecurity applies a Pod Security Standard.
	PodSecurity *PodSecurity `json:"podSecurity,omitempty"`

	// Edit changes the values at Field. Only a ClusterBylaw may change objects.
	Edit `json:",inline"`
	// Changes stands instead of Field and Edit. All of them read the object as it was before the rule.
	Changes []Change `json:"changes,omitempty"`
	// JSONPatch is CEL that gives a list of JSONPatch, as in a MutatingAdmissionPolicy. It stands
	// instead of Field and Edit, and is neither checked against the schema nor made idempotent.
	JSONPatch string `json:"jsonPatch,omitempty"`

	// Message explains a violation. ${CEL} is substituted, and $${ stands for ${.
	Message string `json:"message,omitempty"`
}

// Union is a discriminated union.
type Union struct {
	// Discriminator is the field whose value chooses the member.
	Discriminator string `json:"discriminator"`
	// Members maps each value of the discriminator to the field that it needs.
	Members map[string]string `json:"members"`
}

// PodSecurity is a Pod Security Standard.
type PodSecurity struct {
	// +kubebuilder:validation:Enum=baseline;restricted
	Level string `json:"level"`
	// Version is a Kubernetes minor version such as v1.34. The default is latest.
	Version string `json:"version,omitempty"`
	// Exclude lifts single controls.
	Exclude []PodSecurityExclusion `json:"exclude,omitempty"`
}

// PodSecurityExclusion lifts a control of a Pod Security Standard, or a part of one.
type PodSecurityExclusion struct {
	// Control is the control's title in the standard, such as Capabilities.
	Control string `json:"control"`
	// Images chooses the containers, with * and ? as wildcards. Without it, pod-level fields are lifted.
	Images []string `json:"images,omitempty"`
	// Field narrows the exclusion to one restricted field of the control.
	Field string `json:"field,omitempty"`
	// Values narrows it to these values of Field, with * and ? as wildcards.
	Values []string `json:"values,omitempty"`
}
