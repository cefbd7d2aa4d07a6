// Package lower turns the rules of a policy into units: plain CEL on a request, one for each
// rule, action and view. Its ObjectBuilder writes the tests of matches for any back end.
package lower

import (
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/compile/partial"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Lower returns the units of a policy, each with the resources that it judges.
func Lower(p *policy.Policy, views []*view.View, checker *expr.Checker, f *diag.Collector) []Placement {
	var work *budget
	if p.Tenant {
		work = &budget{}
	}
	placements := place(p, views, checker, work)
	switch {
	case !work.isSpent():
		return placements
	case p.Exceeds(f, policy.SpecPath, "split it into several, or give it fewer rules, kinds or [*]", "the Bylaw compiles to too much CEL"):
		return nil
	}
	return place(p, views, checker, nil)
}

// place stops once the budget is spent.
func place(p *policy.Policy, views []*view.View, checker *expr.Checker, work *budget) []Placement {
	l := lowering{partial.New(p, checker), maps.Clone(anyPodVariables()), work, map[viewKey][]*Unit{}}
	var validating, mutating []*policy.Rule
	for _, r := range p.Rules {
		if r.Mutates() {
			mutating = append(mutating, r)
		} else {
			validating = append(validating, r)
		}
	}
	var placements []Placement
	for _, v := range slices.Concat(views, view.Detours(p, views)) {
		// A patch names the real path of what it changes, so a mutation cannot be written for any pod.
		units := slices.Concat(l.units(v.OfAnyPod(), validating), l.units(v, mutating))
		for _, target := range v.Targets() {
			for _, u := range units {
				if u.Mutation == nil {
					placements = append(placements, Placement{target, u})
				} else if target.Subresource == v.Subresource {
					placements = append(placements, Placement{withoutWildSubresources(target), u})
				}
			}
		}
	}
	return placements
}

// lowering is the work on one policy.
type lowering struct {
	*partial.Evaluator
	variables pool.Pool
	work      *budget
	done      map[viewKey][]*Unit
}

// units returns the units of some rules in a view. Views whose units would be equal get the same ones.
func (l lowering) units(v *view.View, rules []*policy.Rule) []*Unit {
	if len(rules) == 0 {
		return nil
	}
	key := distinguish(l.Policy, v, rules[0].Mutates())
	if _, done := l.done[key]; !done {
		l.done[key] = NewObjectBuilder(l.Evaluator, v, l.variables).allUnits(rules, l.work)
	}
	units := l.done[key]
	if v.AnyPod && v.Template == nil && v.Detour == nil && !slices.ContainsFunc(units, (*Unit).readsPodAlone) {
		l.done[viewKey{anyTemplate, key.match}] = units
	}
	return units
}

// Placement says that a unit judges a target.
type Placement struct {
	Target policy.Target
	Unit   *Unit
}

// viewKey is equal for views whose units would be. It holds what they look at, and a digest of what they make of the match.
type viewKey struct{ subject, match string }

const anyTemplate = "any template"

func distinguish(p *policy.Policy, v *view.View, mutates bool) viewKey {
	tests := []expr.Expr{v.HasKind(), v.IsNamespace(), v.HasNamespace(), expr.Bool(v.BuiltIn())}
	for i, each := range p.Matches() {
		for _, sel := range policy.SelectorsOf(each) {
			tests = append(tests, v.IsAmong(sel.Targets, i == 0))
		}
	}
	subject := v.String()
	switch {
	case v.Template != nil && v.AnyPod:
		subject = anyTemplate
	case v.Template != nil:
		subject = v.Template.String()
	case v.Detour != nil:
		subject += "/" + v.Detour.Subresource
	}
	if mutates {
		tests = append(tests, v.MayChange())
	}
	return viewKey{subject, digest.OfValues(v.Operations, expr.Print(expr.List(tests...)))}
}

// units returns the units of some rules in the builder's view.
func (b *ObjectBuilder) units(rules []*policy.Rule, appliesAs func(*policy.Rule, v1alpha1.Action) expr.Expr) []*Unit {
	var units []*Unit
	for _, r := range rules {
		if !b.budget.startRule() {
			break
		}
		if b.view.Detour != nil && !slices.Contains(b.view.Detour.Rules, r) {
			continue
		}
		if r.Mutates() {
			units = append(units, b.mutationUnits(r)...)
			continue
		}
		walks := b.walks(r)
		if len(walks) == 0 {
			continue
		}
		body := b.body(r, walks)
		b.budget.spend(body.Lines)
		for _, action := range policy.Actions {
			if applies := appliesAs(r, action); !expr.IsBool(applies, false) {
				units = append(units, b.unit(r, action, applies, body))
			}
		}
	}
	return units
}

// applies tests whether a rule applies with an action.
func (b *ObjectBuilder) applies(r *policy.Rule, action v1alpha1.Action) expr.Expr {
	return expr.And(b.Takes(action), b.Judges(r))
}

// Judges tests whether a rule applies, whatever the action.
func (b *ObjectBuilder) Judges(r *policy.Rule) expr.Expr {
	test := expr.And(b.Governs(), expr.Not(b.excepted(r)))
	if r.WhenIsPerValue() {
		return test
	}
	return expr.And(test, b.Bind(policy.OnWholeObject(r.CEL.When)))
}

// walks returns a rule's clauses with the way to their fields. It returns none where the view lacks the field.
func (b *ObjectBuilder) walks(r *policy.Rule) []walk {
	way, missed := b.view.Access(r.Path)
	if missed != nil || r.PodSecurity != nil && !b.view.SeesPod() || b.view.Template != nil && len(r.Path) > 0 && r.Path[0].Key == "status" {
		return nil
	}
	judgedBefore := expr.False
	if b.forgives(r) {
		judgedBefore = expr.And(b.isUpdate(), b.old.Judges(r))
	}
	var walks []walk
	for _, c := range keyword.Clauses(b.Policy, r, way.Leaf, b.view.Covers(policy.Secrets)) {
		if way, missed := b.view.Access(c.Path); missed == nil {
			walks = append(walks, walk{c, b.enter(way), judgedBefore})
		}
	}
	return walks
}

// forgives reports whether an update may keep a violation of the rule.
func (b *ObjectBuilder) forgives(r *policy.Rule) bool {
	if b.old == nil || b.Spec.Existing == v1alpha1.ExistingDeny || b.Reads(r.CEL.When, policy.NameOldObject, policy.NameOldSelf) {
		return false
	}
	// A rule that is about the request, and not the object, would be forgiven on every update.
	tests := expr.List(r.CEL.When, r.CEL.Require)
	aboutObject := r.Field != "" || r.Union != nil || r.PodSecurity != nil || b.Reads(tests, policy.NameObject, policy.NameSelf)
	aboutRequest := b.Reads(tests, policy.NameRequest, policy.NameAuthorizer, policy.NameNow) ||
		b.Reads(expr.List(b.Match.Tests...), policy.NameNow) || !slices.Contains(b.view.Operations, admissionv1.Create)
	return aboutObject || !aboutRequest || b.Spec.Existing == v1alpha1.ExistingAllowRule
}

// body returns what a rule demands of a request that it applies to.
func (b *ObjectBuilder) body(r *policy.Rule, walks []walk) body {
	asWhole := b.Spec.Existing == v1alpha1.ExistingAllowRule
	spared := expr.False
	if asWhole && b.forgives(r) {
		spared = b.brokeBefore(r, walks)
	}

	project := b.view.Project
	var strict, holds, text []expr.Expr
	var clauses []admission.Clause
	for _, w := range walks {
		ratcheted := expr.False
		if asWhole && w.Ratchet != keyword.Never {
			w, ratcheted = w.strictly(), spared
		}
		passes := w.passes()
		test := w.everywhere(passes)
		if expr.IsBool(w.judgedBefore, false) {
			strict = append(strict, test)
		} else {
			strict = append(strict, w.strictly().test())
		}
		test = orElse(test, ratcheted)
		holds = append(holds, test)
		silent := ratcheted
		switch {
		case len(walks) == 1:
			silent = expr.False // Violations are listed only for a rule that is broken.
		case w.Name != "" || len(w.Loops) == 0:
			silent = test // It is a variable or a single test, and saves the search for violations.
		}
		lines, data := w.violations(passes, b.Title(r), b.Help(r))
		text = append(text, expr.If(silent, expr.String(""), lines))
		unordered := slices.ContainsFunc(w.Loops, func(l view.Loop) bool { return l.Of.Shape() != schema.List })
		clauses = append(clauses, admission.Clause{Holds: project(silent), Violations: project(data), Unordered: unordered})
	}
	return body{project(expr.And(strict...)), project(expr.And(holds...)), project(expr.Concat(text...)), clauses}
}

// brokeBefore tests whether an update replaces an object that broke the rule anywhere.
func (b *ObjectBuilder) brokeBefore(r *policy.Rule, walks []walk) expr.Expr {
	heldBefore := expr.True
	for _, w := range walks {
		if w.Ratchet != keyword.Never {
			heldBefore = expr.And(heldBefore, w.onOld().test())
		}
	}
	broken := b.Share(b.old.Hint(r.Name, "broken"), expr.Not(heldBefore))
	return b.Share(b.Hint(r.Name, "spared"), expr.And(walks[0].judgedBefore, broken))
}

// String prints a placement for people to read, with the shared expressions that it reads.
func (p Placement) String() string {
	u := p.Unit
	variables := maps.Clone(u.Variables)
	maps.Copy(variables, PodVariables(p.Target))
	d := pool.NewDeclarations(variables)
	applies, holds := d.Print(u.Applies), d.Print(u.Holds)
	text := fmt.Sprintf("%s/%s: %s %v %s\n", u.Source.Policy, u.Source.Rule, u.Action, u.Operations, p.Target)
	for _, v := range d.List {
		text += fmt.Sprintf("  variable %s: %s\n", v.Name, v.Expression)
	}
	return text + fmt.Sprintf("  applies: %s\n  holds: %s\n", applies, holds)
}
