package crd

import (
	"fmt"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Difference is a sort of update that a schema judges otherwise than the bylaw does in admission.
type Difference struct {
	// Stricter is true if the schema refuses what admission would allow, and false for the reverse.
	Stricter bool
	Text     string
}

type differences []Difference

func (d *differences) refuses(format string, args ...any) {
	*d = append(*d, Difference{Stricter: true, Text: "the schema refuses " + fmt.Sprintf(format, args...)})
}

func (d *differences) allows(format string, args ...any) {
	*d = append(*d, Difference{Text: "the schema allows " + fmt.Sprintf(format, args...)})
}

// differences compares a part that the schema holds with the same part in admission.
func (o *outcome) differences() []Difference {
	var found differences
	if o.part.isTransition() {
		o.compareTransitions(&found)
	} else {
		o.compareRatcheting(&found)
	}
	touches := func(path fieldpath.Path) bool {
		fields := o.plan.reads
		if o.plan.form != "CEL" {
			fields = []fieldpath.Path{o.part.Field}
		}
		return slices.ContainsFunc(fields, func(field fieldpath.Path) bool { return field.HasPrefix(path) || path.HasPrefix(field) })
	}
	if subresources := o.version.Subresources; subresources != nil {
		if subresources.Status != nil && touches(fieldpath.Of("status")) {
			found.refuses("a violation that is written to the status subresource")
		}
		if subresources.Scale != nil {
			if replicas, err := fieldpath.Parse(subresources.Scale.SpecReplicasPath); err == nil && touches(replicas) {
				found.refuses("a violation that is written to the scale subresource")
			}
		}
	}
	return found
}

// compareRatcheting compares `existing` with the schema's ratcheting, which allows whatever fails in a value that is unchanged.
func (o *outcome) compareRatcheting(found *differences) {
	p, existing := o.part, o.part.bylaw.Spec.Existing
	// The API server pairs no items of a list without keys, so the whole list must be unchanged.
	unit := o.plan.at
	for n := unit; n.parent != nil; n = n.parent {
		if n.parent.shape() == schema.List && n.parent.text("x-kubernetes-list-type") != "map" {
			unit = n.parent
		}
	}
	if len(o.plan.madeRequired) > 0 {
		for _, e := range o.plan.madeRequired {
			found.refuses("a change to an old object that lacks %s, which is now required", e.at.Key(e.value.(string)))
		}
		found.allows("an old object that lacks a newly required field, while that field's parent is unchanged")
	}
	switch {
	case existing == v1alpha1.ExistingDeny:
		found.allows("an old violation while %s is unchanged, in spite of existing: Deny", unit)
		if unit.parent == nil {
			found.refuses("the removal of a finalizer from an object with an old violation")
		}
		return
	case existing == v1alpha1.ExistingAllowRule || len(p.Field) == 0 || !slices.Equal(unit.path, p.Field):
		found.refuses("an old violation once anything in %s changes", unit)
	case p.isSplit():
		found.refuses("a change that adds a violation of one part of the rule to that of another")
	}
	if len(p.Field) > 0 && len(unit.path) > len(p.Field) {
		found.allows("an old violation while %s is unchanged, whatever else in %s changes", unit, p.Field)
	}
	for n := range o.leaf.all() {
		if len(p.Field) > 0 && p.demand != "required" && n.text("x-kubernetes-list-type") == "map" {
			found.allows("an old violation when only the order of %s changes", n)
			break
		}
	}
}

// isSplit reports whether a sibling that reads beyond the field was forgiven together with the part, and no longer is.
func (p *part) isSplit() bool {
	return slices.ContainsFunc(p.bylaw.parts, func(other *part) bool {
		return other != p && other.index == p.index && !other.isTransition() && other.reads(policy.NameObject)
	})
}

func (o *outcome) compareTransitions(found *differences) {
	if o.part.demand != "immutable" {
		found.refuses("the removal of a finalizer, or a write of the status, if the rule fails on a value that stays the same")
	} else if why := o.leaf.seenOtherwise(compared); why != "" {
		found.allows("some changes, since %s", why)
	}
	// The rule sank through these fields because they are always there, which they need not have been in stored objects.
	for n := o.plan.at; o.part.demand == "immutable" && n.parent != nil && n.alwaysPresent(); n = n.parent {
		if before, _ := o.version.original.follow(n.path); !before.alwaysPresent() {
			found.allows("an old object that lacks %s, which is now required, to gain it", n)
		}
	}
}
