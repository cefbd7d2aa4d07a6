// Package parse turns a bylaw into a policy.Policy. It finds the faults that show without the
// schemas of the matched kinds.
package parse

import (
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type parser struct {
	*policy.Policy
	*diag.Collector
	checker   *expr.Checker
	optionals expr.Optionals
	// locals holds the names that the change in hand gives to its items.
	locals []string
	// work is that of the expressions so far.
	work int
}

// oneOf checks an enumerated field, which may be empty.
func oneOf[T ~string](f *diag.Collector, at fieldpath.Path, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	f.Errorf("invalid-value", at, "%q is not one of %s", value, strings.Join(names, ", "))
}

// uniqueName checks the name of a list entry against those seen before it.
func (p *parser) uniqueName(at fieldpath.Path, name string, seen map[string]bool) {
	switch {
	case name == "":
		p.Errorf("missing-field", at, "a name is required")
	case seen[name]:
		p.Errorf("duplicate-name", at.Key("name"), "the name %q is used twice", name)
	}
	seen[name] = true
}

// Parse returns the typed form of a bylaw. After a fault it goes on with a stand-in, so that
// the other faults are found too.
func Parse(in policy.Input, checker *expr.Checker, f *diag.Collector) *policy.Policy {
	checker.Reset()
	p := &parser{Policy: &policy.Policy{Input: in}, Collector: f, checker: checker, optionals: expr.Optionals{}}
	if p.isTooLarge() {
		return p.Policy
	}
	p.checkSettings()
	p.parseLookups()
	p.parseVariables()
	p.Match = p.parseMatch(policy.SpecPath.Key("match"), p.Spec.Match, false)
	p.Operations = policy.Operations(p.Spec.Match.Operations, admissionv1.Create, admissionv1.Update)
	if len(p.Match.AllTargets()) == 0 && len(p.Spec.Match.Kinds)+len(p.Spec.Match.Resources) == 0 {
		f.Errorf("missing-field", policy.SpecPath.Key("match"), "the match needs kinds or resources").Remedy = `to match every kind, write kinds: ["*"]`
	}
	for i, exclude := range p.Spec.Exclude {
		p.Excludes = append(p.Excludes, p.parseMatch(policy.SpecPath.Key("exclude").Index(i), exclude, true))
	}
	p.parseOverrides()

	if len(p.Spec.Rules)+len(p.Spec.Generate) == 0 {
		f.Errorf("missing-field", policy.SpecPath.Key("rules"), "a bylaw needs at least one rule, or a generate entry")
	}
	ruleNames := map[string]bool{}
	for i, r := range p.Spec.Rules {
		at := policy.SpecPath.Key("rules").Index(i)
		p.uniqueName(at, r.Name, ruleNames)
		p.Rules = append(p.Rules, p.parseRule(at, r))
	}
	for i, entry := range p.Spec.Generate {
		p.uniqueName(policy.SpecPath.Key("generate").Index(i), entry.Name, ruleNames)
	}
	p.parseExceptions(ruleNames)
	return p.Policy
}

func (p *parser) checkSettings() {
	p.checkAction(policy.SpecPath, p.Spec.Action)
	oneOf(p.Collector, policy.SpecPath.Key("onError"), p.Spec.OnError, v1alpha1.OnErrorDeny, v1alpha1.OnErrorAllow)
	oneOf(p.Collector, policy.SpecPath.Key("lint"), p.Spec.Lint, v1alpha1.LintError, v1alpha1.LintWarn)
	oneOf(p.Collector, policy.SpecPath.Key("existing"), p.Spec.Existing, v1alpha1.ExistingAllow, v1alpha1.ExistingAllowRule, v1alpha1.ExistingDeny)
	oneOf(p.Collector, policy.SpecPath.Key("finalizerRemoval"), p.Spec.FinalizerRemoval, v1alpha1.FinalizerRemovalAllow, v1alpha1.FinalizerRemovalJudge)
	oneOf(p.Collector, policy.SpecPath.Key("indirectChanges"), p.Spec.IndirectChanges, v1alpha1.IndirectChangesJudge, v1alpha1.IndirectChangesAllow)
	oneOf(p.Collector, policy.SpecPath.Key("controlPlane"), p.Spec.ControlPlane, v1alpha1.ControlPlaneExempt, v1alpha1.ControlPlaneJudge)
	oneOf(p.Collector, policy.SpecPath.Key("podControllers"), p.Spec.PodControllers,
		v1alpha1.PodControllersAuto, v1alpha1.PodControllersNone, v1alpha1.PodControllersDiscover)
}

func (p *parser) checkAction(parent fieldpath.Path, action v1alpha1.Action) {
	if action == "" {
		p.Errorf("missing-field", parent.Key("action"), "an action is required").Remedy = "choose Enforce, Warn or Audit"
	}
	oneOf(p.Collector, parent.Key("action"), action, policy.Actions...)
}

func (p *parser) parseVariables() {
	seen := map[string]bool{}
	for i, v := range p.Spec.Variables {
		at := policy.SpecPath.Key("variables").Index(i)
		p.uniqueName(at, v.Name, seen)
		if v.Name != "" && !expr.IsField(v.Name) {
			p.Errorf("invalid-value", at.Key("name"), "%q is not a CEL identifier", v.Name)
		}
		tree, t := p.parseCEL(at.Key("expression"), v.Expression, false)
		if p.Variable(v.Name) == nil {
			p.Variables = append(p.Variables, &policy.Variable{Name: v.Name, At: at, Expr: tree, Type: t})
			p.checker.Declare(v.Name, t)
			p.optionals.Declare(v.Name, tree)
		}
	}
}

func (p *parser) parseOverrides() {
	for i, override := range p.Spec.ActionOverrides {
		at := policy.SpecPath.Key("actionOverrides").Index(i)
		p.checkAction(at, override.Action)
		stricter := func(other v1alpha1.Action) bool {
			return slices.Index(policy.Actions, other) < slices.Index(policy.Actions, override.Action)
		}
		relaxes := stricter(p.Spec.Action) ||
			slices.ContainsFunc(p.Spec.ActionOverrides[i+1:], func(later v1alpha1.ActionOverride) bool { return stricter(later.Action) })
		p.Overrides = append(p.Overrides, p.parseMatch(at.Key("match"), override.Match, relaxes))
	}
}

func (p *parser) parseExceptions(ruleNames map[string]bool) {
	seen := map[string]bool{}
	for i, exception := range p.Spec.Exceptions {
		at := policy.SpecPath.Key("exceptions").Index(i)
		p.uniqueName(at, exception.Name, seen)
		for j, name := range exception.Rules {
			if !ruleNames[name] {
				p.Errorf("unknown-rule", at.Key("rules").Index(j), "the bylaw has no rule %q", name).Remedy =
					diag.Suggest(name, slices.Sorted(maps.Keys(ruleNames)))
			}
		}
		p.Exceptions = append(p.Exceptions, p.parseMatch(at.Key("match"), exception.Match, true))
	}
}
