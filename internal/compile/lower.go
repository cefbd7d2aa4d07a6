package compile

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// lowered is a bylaw as units, ready to be fused with others.
type lowered struct {
	faults
	placements []placement
}

// placement says that a unit judges a target.
type placement struct {
	target Target
	unit   *unit
}

// lower turns a bylaw into units: one for each rule, action and distinct view.
func lower(j *job, checker *expr.Checker) *lowered {
	result := &lowered{}
	m := parse(j, checker, &result.faults)
	views := m.views()
	if j.Tenant {
		m.checkTenant(views)
	}
	m.checkFields(views)
	if result.failed() {
		return result
	}
	m.checkReach(views)
	m.checkReads(views)

	variables, units := pool{}, map[string][]*unit{}
	for _, v := range views {
		key := m.distinguish(v)
		if _, done := units[key]; !done {
			units[key] = newSide(m, v, variables).units()
		}
		for _, subresource := range append([]string{v.Subresource}, v.subresources...) {
			target := v.resources()
			target.Subresource = subresource
			for _, u := range units[key] {
				result.placements = append(result.placements, placement{target, u})
			}
		}
		if v.Resource == wildcard && v.Kind != "" && !j.offline {
			m.warnf("unknown-kind", specPath.Key("match"), "the kind %s is not known, so its policy is bound to %s", v.Kind, v.Target).remedy =
				"give its CRD to narrow that"
		}
	}
	return result
}

// distinguish returns a key that is equal for views whose units would be.
func (m *model) distinguish(v *view) string {
	tests := []expr.Expr{v.hasKind(), v.isNamespace(), v.hasNamespace(), expr.Bool(v.builtIn())}
	for i, each := range m.matches() {
		for _, sel := range selectorsOf(each) {
			tests = append(tests, v.isAmong(sel.kinds, i == 0))
		}
	}
	subject := v.String()
	if v.template != nil {
		subject = v.template.String()
	}
	return digestOf(subject, expr.Print(expr.List(tests...)))
}

// checkFields finds the rules that suit none of the views, and the keywords that do not suit their field.
func (m *model) checkFields(views []*view) {
	if len(views) == 0 {
		return
	}
	for _, r := range m.rules {
		if r.Field != "" && r.field == nil {
			continue // The path does not parse.
		}
		var nearest *miss
		found := false
		for _, v := range views {
			way, missed := v.route(r.field)
			if missed != nil {
				nearest = nearer(nearest, missed)
				continue
			}
			found = true
			m.demands(r, way.leaf, false)
			m.checkPairing(r, way)
			m.checkSense(r, way)
		}
		if !found {
			m.errorf("unknown-path", r.at.Key("field"), "no matched kind has %s: %s", r.Field, nearest.cause).remedy = nearest.remedy
		}
		if r.PodSecurity != nil && !slices.ContainsFunc(views, (*view).seesPod) {
			m.errorf("invalid-rule", r.at.Key("podSecurity"), "podSecurity needs a match on Pod")
		}
	}
}

// checkPairing refuses a rule on transitions below a list whose old and new items cannot be paired.
func (m *model) checkPairing(r *rule, way route) {
	if !r.Immutable && !expr.Reads(expr.List(r.when, r.require), nameOldSelf) {
		return
	}
	for _, l := range way.loops {
		if l.of.Shape() == schema.List && len(l.keys()) == 0 {
			m.errorf("invalid-rule", r.at.Key("field"), "the items of %s have no key, so an old one cannot be paired with a new one", l.steps).remedy =
				"put the rule on the list"
		}
	}
}

// units returns the units of all rules in the side's view.
func (s *side) units() []*unit {
	var units []*unit
	for _, r := range s.rules {
		walks := s.walks(r)
		if len(walks) == 0 {
			continue
		}
		body := s.body(r, walks)
		for _, action := range actions {
			if applies := expr.And(s.takes(action), s.judges(r)); !expr.IsBool(applies, false) {
				units = append(units, s.unit(r, action, applies, body))
			}
		}
	}
	return units
}

// judges tests whether a rule applies, whatever the action.
func (s *side) judges(r *rule) expr.Expr {
	test := expr.And(s.governs(), expr.Not(s.excepted(r)))
	if r.whenIsPerValue() {
		return test
	}
	return expr.And(test, s.bind(onWholeObject(r.when)))
}

// walks returns a rule's clauses on their routes. It returns none where the view lacks the field.
func (s *side) walks(r *rule) []walk {
	way, missed := s.view.route(r.field)
	if missed != nil || r.PodSecurity != nil && !s.view.seesPod() || s.view.template != nil && len(r.field) > 0 && r.field[0].Key == "status" {
		return nil
	}
	judgedBefore := expr.False
	if s.forgives(r) {
		judgedBefore = expr.And(s.isUpdate(), s.old.judges(r))
	}
	var walks []walk
	for _, c := range s.clauses(r, s.demands(r, way.leaf, s.view.covers(secretTarget))) {
		if way, missed := s.view.route(c.path); missed == nil {
			walks = append(walks, walk{c, way.enter(s), judgedBefore})
		}
	}
	return walks
}

var secretTarget = Target{Version: wildcard, Resource: "secrets", Kind: "Secret"}

// forgives reports whether an update may keep a violation of the rule.
func (s *side) forgives(r *rule) bool {
	if s.old == nil || s.Spec.Existing == v1alpha1.ExistingDeny || s.reads(r.when, nameOldObject, nameOldSelf) {
		return false
	}
	// A rule that is about the request, and not the object, would be forgiven on every update.
	tests := expr.List(r.when, r.require)
	aboutObject := r.Field != "" || r.Union != nil || r.PodSecurity != nil || s.reads(tests, nameObject, nameSelf)
	aboutRequest := s.reads(tests, nameRequest, nameAuthorizer) || !slices.Contains(s.view.operations, admissionv1.Create)
	return aboutObject || !aboutRequest || s.Spec.Existing == v1alpha1.ExistingAllowRule
}

// body returns what a rule demands of a request that it applies to.
func (s *side) body(r *rule, walks []walk) body {
	asWhole := s.Spec.Existing == v1alpha1.ExistingAllowRule
	spared := expr.False
	if asWhole && s.forgives(r) {
		spared = s.spared(r, walks)
	}

	project := s.view.project
	var strict, holds, text []expr.Expr
	var clauses []Clause
	for _, w := range walks {
		pardoned := expr.False
		if asWhole && w.pardon != never {
			w, pardoned = w.strictly(), spared
		}
		passes := w.passes()
		test := w.everywhere(passes)
		if expr.IsBool(w.judgedBefore, false) {
			strict = append(strict, test)
		} else {
			strict = append(strict, w.strictly().test())
		}
		test = orElse(test, pardoned)
		holds = append(holds, test)
		if w.name != "" {
			pardoned = test // It is a variable, and saves the search for violations.
		}
		lines, data := w.violations(passes, s.title(r))
		text = append(text, expr.If(pardoned, expr.String(""), lines))
		clauses = append(clauses, Clause{Holds: project(pardoned), Violations: project(data)})
	}
	return body{project(expr.And(strict...)), project(expr.And(holds...)), project(expr.Concat(text...)), clauses}
}

// spared tests whether an update replaces an object that broke the rule anywhere.
func (s *side) spared(r *rule, walks []walk) expr.Expr {
	heldBefore := expr.True
	for _, w := range walks {
		if w.pardon != never {
			heldBefore = expr.And(heldBefore, w.onOld().test())
		}
	}
	broken := s.share(s.old.hint(r.Name, "broken"), expr.Not(heldBefore))
	return s.share(s.hint(r.Name, "spared"), expr.And(walks[0].judgedBefore, broken))
}
