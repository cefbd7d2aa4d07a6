package crd

import "slices"

// Strategy is a project's policy on which rules its CRDs hold.
type Strategy string

// The strategies. Each puts in the CRD all that the one before it does.
const (
	// Admission keeps only types, required and enum in the CRD.
	Admission Strategy = "admission"
	// Fields adds every rule on a single field.
	Fields Strategy = "fields"
	// Schema adds rules over several fields, unions and immutability.
	Schema Strategy = "schema"
)

// Strategies lists the strategies in order.
var Strategies = []Strategy{Admission, Fields, Schema}

// class is a sort of rule, as far as strategies tell them apart.
type class struct {
	// least is the first strategy that puts such a rule in the CRD.
	least Strategy
	text  string
}

var (
	structure     = class{Admission, "a part of the type"}
	singleField   = class{Fields, "a rule on one field"}
	severalFields = class{Schema, "a rule over several fields"}
	transition    = class{Schema, "a rule on changes"}
)

func (s Strategy) holds(c class) bool {
	return slices.Index(Strategies, s) >= slices.Index(Strategies, c.least)
}

func classOfKeyword(name string) class {
	if name == "required" || name == "enum" {
		return structure
	}
	return singleField
}
