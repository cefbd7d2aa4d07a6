package v1alpha1

import (
	"bytes"
	"encoding/json"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Match selects requests. Its fields are ANDed, and the entries of one list are ORed.
// Where a match relaxes a rule, as an exclude or an exception does, a list that is empty or null selects nothing.
type Match struct {
	Selector `json:",inline"`

	// AnyOf holds alternatives, of which one must match as well.
	// +optional
	// +nullable
	AnyOf []Selector `json:"anyOf,omitzero"`
}

// UnmarshalJSON reads a null as an empty list or selector. A template that has no values to put
// in leaves a null, and reading that as no field at all would widen an exemption.
func (m *Match) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	if err := utiljson.Unmarshal(data, &fields); err != nil {
		return err
	}
	alternatives, _ := fields["anyOf"].([]any)
	for _, each := range append(alternatives, fields) {
		selector, _ := each.(map[string]any)
		for name, value := range selector {
			switch {
			case value != nil, name == "globsMatchSubnamespaces":
			case strings.HasSuffix(name, "Selector"):
				selector[name] = map[string]any{}
			default:
				selector[name] = []any{}
			}
		}
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	type plain Match
	return utiljson.Unmarshal(data, (*plain)(m))
}

// Selector is a Match without alternatives.
type Selector struct {
	// Kinds holds a built-in Kind, group/Kind or group/version/Kind.
	// The core group is named core, and any part may be *.
	// +optional
	// +nullable
	Kinds []string `json:"kinds,omitzero"`
	// Resources stands instead of Kinds, and holds [group/[version/]]plural[/subresource].
	// +optional
	// +nullable
	Resources []string `json:"resources,omitzero"`
	// Operations defaults to CREATE and UPDATE in spec.match, and to all elsewhere.
	// +kubebuilder:validation:items:Enum=CREATE;UPDATE;DELETE;CONNECT;"*"
	// +optional
	// +nullable
	Operations []admissionv1.OperationType `json:"operations,omitzero"`
	// Names holds object names, with * and ? as wildcards.
	// +optional
	// +nullable
	Names []string `json:"names,omitzero"`
	// Namespaces holds namespace names, with * and ? as wildcards. A Namespace counts as being in itself.
	// +optional
	// +nullable
	Namespaces []string `json:"namespaces,omitzero"`
	// GlobsMatchSubnamespaces lets a wildcard in Namespaces relax a rule for a subnamespace,
	// although tenants choose those names. Policies converted from other engines set it.
	GlobsMatchSubnamespaces bool `json:"globsMatchSubnamespaces,omitempty"`
	// Subtrees holds namespaces that match together with their descendants.
	// +optional
	// +nullable
	Subtrees []string `json:"subtrees,omitzero"`
	// NamespaceSelector selects by the labels of the namespace.
	// +nullable
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// ObjectSelector selects by the labels of the object, or of its pod template.
	// +nullable
	ObjectSelector *metav1.LabelSelector `json:"objectSelector,omitempty"`
	// Conditions holds CEL expressions that must all be true.
	// +optional
	// +nullable
	Conditions []Condition `json:"conditions,omitzero"`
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
