package podsecurity

import (
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
)

var (
	self   = expr.Ident("self")
	object = expr.Ident("object")
)

// The parts of a Pod that demands are made of.
var (
	eachContainer = fieldpath.Of("containers").Each()
	podSpec       = fieldpath.Of("spec")
	eachVolume    = fieldpath.Of("spec", "volumes").Each()
	eachSysctl    = fieldpath.Of("spec", "securityContext", "sysctls").Each()
	annotations   = fieldpath.Of("metadata", "annotations")
)

// demand is a Check before exclusions are applied.
type demand struct {
	id string
	// on leads to the values that are `self`.
	on fieldpath.Path
	// at is the dotted path from self to the place to report.
	at string
	// fields are the restricted fields below self, by which an exclusion is narrowed.
	fields []string
	// inherited marks a demand on containers that the Pod can meet for them, so that disabling
	// the control for the Pod disables it too.
	inherited bool
	// holds is given the exclusions that are narrowed to one of the fields.
	holds   func(exemptions) expr.Expr
	message expr.Expr
}

func (d demand) onContainers() bool { return slices.Equal(d.on, eachContainer) }

// checks returns no check if the demand is disabled altogether, and one for each list of
// containers if an exclusion tells the lists apart.
func (d demand) checks(title string, exclusions []exclusion) []Check {
	exclusions = slices.DeleteFunc(slices.Clone(exclusions), func(e exclusion) bool { return e.control != title || !e.reaches(d) })
	variants := []demand{d}
	if slices.ContainsFunc(exclusions, func(e exclusion) bool { return e.list != "" }) {
		variants = nil
		for _, list := range pod.ContainerLists {
			variant := d
			variant.id, variant.on = d.id+"_"+list, podSpec.Key(list).Each()
			variants = append(variants, variant)
		}
	}
	var checks []Check
	for _, variant := range variants {
		whole, narrowed := exemptionsOn(variant.on, exclusions)
		if holds := expr.Or(d.holds(narrowed), whole); !expr.IsBool(holds, true) {
			message := expr.Concat(d.message, expr.String(" ("+title+")"))
			checks = append(checks, Check{ID: variant.id, Field: variant.on, At: fieldpath.Of(keys(d.at)...), Holds: holds, Message: message})
		}
	}
	return checks
}

// unless returns the demand, with an exemption for the Pods of which the condition is true.
func (d demand) unless(exempt expr.Expr) demand {
	holds := d.holds
	d.holds = func(x exemptions) expr.Expr { return expr.Or(holds(x), exempt) }
	return d
}

// onPodToo returns a demand on containers, and the same one on the Pod's own spec.
func (d demand) onPodToo() []demand {
	pod := d
	pod.id, pod.on = d.id+"_pod", podSpec
	return []demand{pod, d}
}

// forbid demands that a field does not have one value. Unset is what an absent field counts as.
func forbid(id string, on fieldpath.Path, field string, bad, unset expr.Expr) demand {
	text := expr.Print(bad)
	return demand{
		id: id, on: on, at: field, fields: []string{field},
		holds: func(x exemptions) expr.Expr {
			return expr.Or(expr.Not(expr.Equal(value(field, unset), bad)), x.of(field).cover(expr.String(text)))
		},
		message: expr.String("must not be " + text),
	}
}

// limit demands that a field is absent or one of some strings.
func limit(id string, on fieldpath.Path, field string, allowed ...string) demand {
	return demand{
		id: id, on: on, at: field, fields: []string{field},
		holds:   func(x exemptions) expr.Expr { return within(x, field, allowed...) },
		message: expr.Concat(expr.String("must be "+alternatives(allowed)+", not "), value(field, expr.String(""))),
	}
}

// inherit demands that a container sets a field, or that its Pod does. It leaves the value to another demand.
func inherit(id, field, wanted string) demand {
	return demand{
		id: id, on: eachContainer, at: field, fields: []string{field}, inherited: true,
		holds: func(x exemptions) expr.Expr {
			return expr.Or(has(field), expr.Has(object, keys("spec."+field)...), x.of(field).coverAbsence())
		},
		message: expr.String("must be set to " + wanted + ", here or for the whole Pod"),
	}
}

// within tests that a field is absent, one of some strings, or exempt.
func within(x exemptions, field string, allowed ...string) expr.Expr {
	found := value(field, expr.String(allowed[0]))
	return expr.Or(expr.OneOf(found, allowed...), x.of(field).cover(found))
}

// all tests each item of a list or key of a map.
func all(over expr.Expr, name string, test expr.Expr) expr.Expr {
	if expr.IsBool(test, true) {
		return test
	}
	return expr.Loop(over, "all", name, test)
}

func value(field string, unset expr.Expr) expr.Expr {
	return expr.OrValue(expr.Optional(self, keys(field)...), unset)
}

func has(field string) expr.Expr { return expr.Has(self, keys(field)...) }

func keys(dotted string) []string {
	return strings.FieldsFunc(dotted, func(r rune) bool { return r == '.' })
}

// alternatives returns "a, b or c", leaving out the empty string.
func alternatives(words []string) string {
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" })
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
