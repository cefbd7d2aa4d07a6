// Package crd decides where the rules of bylaws live: in the schema of a CRD, or in admission.
//
// Each rule is taken apart into its demands. For each version of a CRD, a demand becomes an OpenAPI
// keyword or a CEL rule if the strategy wants that, if the result gives the same verdict on every
// create, and if the API server would accept it. What is left is compiled as usual.
package crd

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Result is where the rules went.
type Result struct {
	// CRDs holds copies of the CRDs, in their order, with constraints added and nothing else changed.
	CRDs []*manifest.Object
	// Admission enforces the rest.
	Admission  compile.Output
	Placements []Placement
}

// Placement says where one demand of a rule went. A demand has several if versions differ, or if it is in both places.
type Placement struct {
	// Rule is "policy/rule", and Demand the key in it, such as maximum or require.
	Rule, Demand string
	// Position is that of the demand in its bylaw.
	Position diag.Position
	// Kind and Versions name the schemas that hold it. Both are empty for admission.
	Kind     string
	Versions []string
	// Form is an OpenAPI keyword or CEL, and At the field whose schema has it.
	Form string
	At   fieldpath.Path
	// Added is false if the schemas held it already.
	Added       bool
	Why         string
	Differences []Difference
}

// InSchema reports whether the placement is in a CRD.
func (p Placement) InSchema() bool { return p.Kind != "" }

// Place divides the rules of the bylaws between the CRDs and admission. The result is empty if there is an error.
func Place(crds []*manifest.Object, bylaws []compile.Bylaw, strategy Strategy, options compile.Options) (Result, diag.List) {
	definitions, diagnostics := readDefinitions(crds)
	options.Catalog = withDefinitions(options.Catalog, definitions)
	sources, faults := divide(definitions, bylaws, strategy, options)
	if diagnostics = append(diagnostics, faults...); diagnostics.Has(diag.Error) {
		return Result{}, diagnostics
	}
	var result Result
	for _, d := range definitions {
		result.CRDs, diagnostics = append(result.CRDs, d.source), append(diagnostics, d.faults()...)
	}
	var rest []compile.Bylaw
	for _, b := range sources {
		if remainder := b.remainder(); len(remainder.Spec.Rules)+len(remainder.Spec.Generate) > 0 {
			rest = append(rest, remainder)
		}
		for _, p := range b.parts {
			result.Placements = append(result.Placements, p.placements()...)
		}
	}
	result.Admission, faults = compile.Compile(rest, options)
	// The whole bylaws have had their warnings.
	diagnostics = append(diagnostics, slices.DeleteFunc(faults, func(d diag.Diagnostic) bool { return d.Severity != diag.Error })...)
	if diagnostics.Has(diag.Error) {
		return Result{}, diagnostics
	}
	return result, diagnostics
}

// divide takes the bylaws apart, and adds to the definitions the parts that belong there.
func divide(definitions []*definition, bylaws []compile.Bylaw, strategy Strategy, options compile.Options) ([]*bylaw, diag.List) {
	options.Offline = true
	_, diagnostics := compile.Compile(bylaws, options)
	if diagnostics.Has(diag.Error) {
		return nil, diagnostics
	}
	var sources []*bylaw
	for _, source := range slices.SortedFunc(slices.Values(bylaws), func(a, b compile.Bylaw) int { return strings.Compare(a.Key(), b.Key()) }) {
		sources = append(sources, takeApart(source, options))
	}
	checker := expr.NewChecker(options.Version, policy.NameSelf)
	for _, d := range definitions {
		for _, v := range d.versions {
			kind, _ := options.Catalog.Lookup(runtimeschema.GroupVersionKind{Group: d.typed.Spec.Group, Version: v.Name, Kind: d.typed.Spec.Names.Kind})
			(&fitter{version: v, strategy: strategy, checker: checker, rootType: options.Catalog.Type(kind)}).fill(outcomesIn(v, sources))
		}
	}
	return sources, diagnostics
}

// outcomesIn starts an outcome for each part whose bylaw names the version.
func outcomesIn(v *version, bylaws []*bylaw) (outcomes []*outcome) {
	for _, b := range bylaws {
		if !slices.ContainsFunc(b.Targets, v.isTarget) {
			continue
		}
		for _, p := range b.parts {
			o := &outcome{part: p, version: v}
			o.findField()
			p.outcomes, outcomes = append(p.outcomes, o), append(outcomes, o)
		}
	}
	return outcomes
}

// whyAdmission returns why admission must hold the part, or "" if the schemas do all that it would.
func (p *part) whyAdmission() string {
	if len(p.outcomes) == 0 {
		return "its match names none of the CRDs"
	}
	for _, o := range p.outcomes {
		switch {
		case o.why == "" || !o.version.Served:
		case slices.ContainsFunc(p.outcomes, func(other *outcome) bool { return other.why != o.why }):
			return fmt.Sprintf("in %s %s, %s", o.version.crd.typed.Spec.Names.Kind, o.version.Name, o.why)
		default:
			return o.why
		}
	}
	for _, target := range p.bylaw.Targets {
		i := slices.IndexFunc(p.outcomes, func(o *outcome) bool { return o.version.isTarget(target) })
		if i < 0 {
			return "it also judges " + target.String()
		}
		for _, other := range p.outcomes[i].version.crd.versions {
			if other.Served && !slices.ContainsFunc(p.outcomes, func(o *outcome) bool { return o.version == other }) {
				return fmt.Sprintf("it also judges requests through %s, once they are converted", other.Name)
			}
		}
	}
	if slices.Contains(p.bylaw.Operations, admissionv1.Delete) {
		return "it also judges deletions"
	}
	return ""
}

// remainder returns the bylaw with only the demands that admission must hold.
func (b *bylaw) remainder() compile.Bylaw {
	remainder := b.Bylaw
	remainder.Spec.Rules = nil
	for i, whole := range b.Spec.Rules {
		rule, left := keeping(whole, func(demand string) bool {
			return slices.ContainsFunc(b.parts, func(p *part) bool { return p.index == i && p.demand == demand && p.whyAdmission() != "" })
		})
		if whole.Mutates() {
			rule, left = whole, true
		}
		if left {
			remainder.Spec.Rules = append(remainder.Spec.Rules, rule)
		}
	}
	return remainder
}

// placements lists where the part went, with equal placements in versions of one kind as one.
func (p *part) placements() []Placement {
	blank := Placement{Rule: p.Title, Demand: p.demand, Position: p.bylaw.Locate.At(fieldpath.Of("spec", "rules").Index(p.index).Key(p.demand))}
	var placements []Placement
	for _, o := range p.outcomes {
		if o.plan == nil {
			continue
		}
		next := blank
		next.Kind, next.Form, next.At = o.version.crd.typed.Spec.Names.Kind, o.plan.form, o.plan.at.path
		next.Why, next.Differences, next.Added = o.plan.class.text, o.differences(), o.added
		if !o.added {
			next.Why = "the schema holds it already"
		}
		i := slices.IndexFunc(placements, func(other Placement) bool {
			other.Versions = nil
			return reflect.DeepEqual(other, next)
		})
		if i < 0 {
			i, placements = len(placements), append(placements, next)
		}
		placements[i].Versions = append(placements[i].Versions, o.version.Name)
	}
	if blank.Why = p.whyAdmission(); blank.Why != "" {
		placements = append(placements, blank)
	}
	return placements
}
