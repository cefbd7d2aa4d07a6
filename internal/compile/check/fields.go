package check

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// fields finds the rules that suit none of the views, and the keywords that do not suit their field.
func (c *checker) fields(views []*view.View) {
	if len(views) == 0 {
		return
	}
	for _, r := range c.Rules {
		if r.Mutates() || r.Field != "" && r.Path == nil {
			continue // The rule has a check of its own, or its path does not parse.
		}
		var nearest *view.Miss
		found := false
		for _, v := range views {
			way, missed := v.Access(r.Path)
			if missed != nil {
				nearest = view.Nearer(nearest, missed)
				continue
			}
			found = true
			keyword.CheckType(r, way.Leaf, c.Collector)
			c.checkPairing(r, way)
			c.checkDepth(r, way)
		}
		if !found {
			c.Errorf("unknown-path", r.At.Key("field"), "no matched kind has %s: %s", r.Field, nearest.Cause).Remedy = nearest.Remedy
		}
		if r.PodSecurity != nil && !slices.ContainsFunc(views, (*view.View).SeesPod) {
			c.Errorf("invalid-rule", r.At.Key("podSecurity"), "podSecurity needs a match on Pod")
		}
	}
}

// checkPairing refuses a rule on transitions below a list whose old and new items cannot be paired.
func (c *checker) checkPairing(r *policy.Rule, way view.FieldAccess) {
	if !r.Immutable && !expr.Reads(expr.List(r.CEL.When, r.CEL.Require), policy.NameOldSelf) {
		return
	}
	for _, l := range way.Loops {
		if l.Of.Shape() == schema.List && len(l.Keys()) == 0 {
			c.Errorf("invalid-rule", r.At.Key("field"), "the items of %s have no key, so an old one cannot be paired with a new one", l.Steps).Remedy =
				"put the rule on the list"
		}
	}
}

// checkDepth refuses a field with so many [*] that its CEL would grow out of bounds.
func (c *checker) checkDepth(r *policy.Rule, way view.FieldAccess) {
	most := cost.DepthFor(c.Tenant)
	unknown := slices.DeleteFunc(slices.Clone(way.Loops), func(l view.Loop) bool { return l.Of.Shape() != schema.Any })
	if len(way.Loops) > most.Loops || len(unknown) > most.UnknownLoops {
		c.Exceeds(c.Collector, r.At.Key("field"), "supply the CRD, or go over the inner lists in CEL, with all()",
			"a field may hold at most %d [*], and %d where the schema is not known", most.Loops, most.UnknownLoops)
	}
}
