package v1alpha1

import (
	"bytes"
	"encoding/json"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Match selects requests. Its fields are ANDed, and the entries of one list are ORed.
type Match struct {
	Selector `json:",inline"`

	// AnyOf holds alternatives, of which one must match as well.
	AnyOf []Selector `json:"anyOf,omitempty"`
}

// Selector is a Match without alternatives.
type Selector struct {
	// Kinds holds a built-in Kind, group/Kind or group/version/Kind.
	// The core group is named core, and any part may be *.
	Kinds []string `json:"kinds,omitempty"`
	// Resources stands instead of Kinds, and holds [group/[version/]]plural[/subresource].
	Resources []string `json:"resources,omitempty"`
	// Operations defaults to CREATE and UPDATE in spec.match, and to all elsewhere.
	// +kubebuilder:validation:items:Enum=CREATE;UPDATE;DELETE;CONNECT;"*"
	Operations []admissionv1.OperationType `json:"operations,omitempty"`
	// Names holds object names, with * and ? as wildcards.
	Names []string `json:"names,omitempty"`
	// Namespaces holds namespace names, with * and ? as wildcards. A Namespace counts as being in itself.
	Namespaces []string `json:"namespaces,omitempty"`
	// GlobsMatchSubnamespaces lets a wildcard in Namespaces relax a rule for a subnamespace,
	// although tenants choose those names. Policies converted from other engines set it.
	GlobsMatchSubnamespaces bool `json:"globsMatchSubnamespaces,omitempty"`
	// Subtrees holds namespaces that match together with their descendants.
	Subtrees []string `json:"subtrees,omitempty"`
	// NamespaceSelector selects by the labels of the namespace.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// ObjectSelector selects by the labels of the object, or of its pod template.
	ObjectSelector *metav1.LabelSelector `json:"objectSelector,omitempty"`
	// Conditions holds CEL expressions that must all be true.
	Conditions []Condition `json:"conditions,omitempty"`
}

// Condition is a CEL expression, written as a string or as {name, expression}.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Condition struct {
	Name       string `json:"-"`
	Expression string `json:"-"`
}

type namedCondition struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
}

// MarshalJSON writes a condition without a name as a string.
func (c Condition) MarshalJSON() ([]byte, error) {
	if c.Name == "" {
		return json.Marshal(c.Expression)
	}
	return json.Marshal(namedCondition(c))
}

// UnmarshalJSON reads either form.
func (c *Condition) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &c.Expression)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*namedCondition)(c))
}
