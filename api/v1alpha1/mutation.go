package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Edit says how the values at a field are changed. It holds one of Default, Set, Add, Merge and Remove.
// A value is any JSON. In its strings ${CEL} is substituted, and a string that is only ${CEL} takes the
// type of the expression. Missing parents are created.
type Edit struct {
	// ForEach repeats the change for each item of a list. Each loop runs inside the one before it.
	ForEach []Loop `json:"forEach,omitempty"`
	// As names the items that each [*] in the field stands for, from the left. Expressions read
	// the item as NAME, and its index or key as NAMEIndex.
	As []string `json:"as,omitempty"`
	// Default is the value to write if the field is absent.
	Default *apiextensionsv1.JSON `json:"default,omitempty"`
	// Set is the value to write, whatever the field holds.
	Set *apiextensionsv1.JSON `json:"set,omitempty"`
	// Add is an item, or a list of items, to put in the list at the field. An item is left out if
	// the list has one with the same merge key, or in a list without merge keys an equal one.
	Add *apiextensionsv1.JSON `json:"add,omitempty"`
	// Merge is a part of an object to merge in: maps by key, and lists by merge key. Other values
	// are replaced, and null removes one.
	Merge *apiextensionsv1.JSON `json:"merge,omitempty"`
	// Remove deletes the field, or with a final [*] its items.
	Remove bool `json:"remove,omitempty"`
	// Position is where Add and Merge put new items in a list. The default is Last.
	Position Position `json:"position,omitempty"`
}

// Loop runs over a list. Expressions read the item as NAME, and its index as NAMEIndex.
type Loop struct {
	Name string `json:"name"`
	// In is CEL that gives the list.
	In string `json:"in"`
}

// Position is where new items go in a list.
//
// +kubebuilder:validation:Enum=First;Last
type Position string

// The values of Position.
const (
	PositionFirst Position = "First"
	PositionLast  Position = "Last"
)

// Change is one of several changes that a rule makes together.
type Change struct {
	// Field is a path, as in a rule.
	Field string `json:"field,omitempty"`
	// When is CEL that makes this change conditional. It may read `self`.
	When string `json:"when,omitempty"`

	Edit `json:",inline"`
}

// Writes reports whether the edit holds any of Default, Set, Add, Merge and Remove.
func (e Edit) Writes() bool {
	return e.Default != nil || e.Set != nil || e.Add != nil || e.Merge != nil || e.Remove
}

// Mutates reports whether the rule changes objects. Such a rule makes no demands.
func (r Rule) Mutates() bool { return r.Writes() || len(r.Changes) > 0 || r.JSONPatch != "" }
