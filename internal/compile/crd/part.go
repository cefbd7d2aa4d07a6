package crd

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// demands names what a rule can demand, in the order in which it is placed.
var demands = slices.Concat([]string{"required", "enum"},
	slices.DeleteFunc(keyword.Names(), func(name string) bool { return name == "enum" }),
	[]string{"require", "immutable", "podSecurity"})

// remove takes a demand out of a rule.
func remove(rule *v1alpha1.Rule, demand string) {
	reflect.ValueOf(rule).Elem().FieldByName(strings.ToUpper(demand[:1]) + demand[1:]).SetZero()
}

// keeping returns the rule with only the demands that pass a test, and whether it has any.
func keeping(rule v1alpha1.Rule, keep func(demand string) bool) (v1alpha1.Rule, bool) {
	bare := rule
	for _, demand := range demands {
		if remove(&bare, demand); !keep(demand) {
			remove(&rule, demand)
		}
	}
	return rule, !reflect.DeepEqual(rule, bare)
}

// part is one demand of one rule: the unit that is placed.
type part struct {
	compile.UnfoldedRule
	demand string
	// rule is the rule with this demand alone, and index its place in the bylaw.
	rule  v1alpha1.Rule
	index int
	bylaw *bylaw
	// guard says whether the rule applies to the object at all. When is left with what reads the value.
	guard expr.Expr
	// outcomes has an entry for each version that the bylaw names.
	outcomes []*outcome
}

type bylaw struct {
	compile.Bylaw
	compile.Unfolded
	parts []*part
}

func takeApart(source compile.Bylaw, options compile.Options) *bylaw {
	b := &bylaw{Bylaw: source, Unfolded: compile.Unfold(source, options)}
	for i, whole := range source.Spec.Rules {
		for _, demand := range demands {
			rule, given := keeping(whole, func(name string) bool { return name == demand })
			if !given {
				continue
			}
			p := &part{UnfoldedRule: b.Rules[i], demand: demand, rule: rule, index: i, bylaw: b, guard: b.Conditions}
			if !expr.Reads(p.When, policy.NameSelf, policy.NameOldSelf) {
				p.guard, p.When = expr.And(p.guard, p.When), expr.True
			}
			if p.demand == "required" {
				p.When = expr.True // There is no value for it to read.
			}
			if p.demand != "require" {
				p.Require = expr.True
			}
			b.parts = append(b.parts, p)
		}
	}
	return b
}

func (p *part) reads(names ...string) bool {
	return expr.Reads(expr.List(p.guard, p.When, p.Require), names...)
}

func (p *part) isTransition() bool { return p.demand == "immutable" || p.reads(policy.NameOldSelf) }

// isTarget reports whether a target is the main resource of the version.
func (v *version) isTarget(target policy.Target) bool {
	spec := &v.crd.typed.Spec
	return target.Group == spec.Group && target.Resource == spec.Names.Plural && target.Subresource == "" &&
		(target.Version == "*" || target.Version == v.Name)
}

// outsideSchemas says what expressions may read that a schema cannot.
var outsideSchemas = []struct{ name, why string }{
	{"request", "it reads the request, such as who sent it"},
	{"lookups", "it looks at other objects"},
	{"now", "it reads the clock"},
	{"authorizer", "it asks the authorizer"},
	{"namespaceObject", "it reads the namespace"},
	{"params", "its parameters come by reference"},
	{"variables", "it is too long with its variables written out"},
	{"oldObject", "it reads oldObject, where a schema has only oldSelf"},
}

// whyNoSchema returns why no schema can hold the part, or "".
func (p *part) whyNoSchema() string {
	spec := &p.bylaw.Spec
	selecting := spec.Match
	selecting.Kinds, selecting.Resources, selecting.Operations, selecting.Conditions = nil, nil, nil, nil
	exception := slices.IndexFunc(spec.Exceptions, func(e v1alpha1.Exception) bool { return len(e.Rules) == 0 || slices.Contains(e.Rules, p.rule.Name) })
	switch {
	case spec.Action != v1alpha1.Enforce:
		return fmt.Sprintf("its action is %s, and a schema can only refuse", spec.Action)
	case len(spec.ActionOverrides) > 0:
		return "its action has overrides"
	case p.bylaw.Namespace != "":
		return "a Bylaw governs only some namespaces"
	case !reflect.ValueOf(selecting).IsZero():
		return "its match selects by name, namespace or label"
	case len(spec.Exclude) > 0:
		return "its bylaw excludes some requests"
	case exception >= 0:
		return "it has the exception " + spec.Exceptions[exception].Name
	case !slices.Contains(p.bylaw.Operations, admissionv1.Update), !slices.Contains(p.bylaw.Operations, admissionv1.Create) && !p.isTransition():
		return "a schema judges both creates and updates, and its match does not"
	case p.demand == "podSecurity":
		return "it is about Pods"
	case p.demand == "unique":
		return "it looks at other objects"
	}
	for _, outside := range outsideSchemas {
		if p.reads(outside.name) {
			return outside.why
		}
	}
	return ""
}
