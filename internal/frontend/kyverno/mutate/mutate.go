// Package mutate translates Kyverno's mutate rules: patchStrategicMerge, patchesJson6902 and foreach.
//
// Each becomes one rule of a bylaw where it can, whose changes all read the object as it was before the rule.
package mutate

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Type is the row for mutate in the table of rule types.
var Type = engine.RuleType{Key: "mutate", Is: func(r engine.RuleSpec) bool { return len(r.Mutate) > 0 }, Check: check, Translate: translate}

// Body is what a mutate rule or one of its loops does. It is exported only so that it can be decoded where it is embedded.
type Body struct {
	PatchStrategicMerge any       `json:"patchStrategicMerge"`
	PatchesJSON6902     string    `json:"patchesJson6902"`
	ForEach             []forEach `json:"foreach"`
}

type forEach struct {
	Body        `json:",inline"`
	engine.Loop `json:",inline"`
	// Order keeps indexes valid while items are removed, which a bylaw sees to by itself.
	Order string `json:"order"`
}

type spec struct {
	Body                         `json:",inline"`
	Targets                      []any `json:"targets"`
	MutateExistingOnPolicyUpdate bool  `json:"mutateExistingOnPolicyUpdate"`
}

func check(r *engine.Rule) diag.List {
	var s spec
	at := r.At.Key("mutate")
	switch faults := at.Decode(r.Mutate, &s); {
	case faults != nil:
		return faults
	case len(s.Targets) > 0:
		return diag.List{at.Key("targets").Diagnostic(diag.Unsupported, "unsupported-mutation",
			"targets changes objects that already exist, and admission can change only the one in the request", "keep Kyverno for this rule")}
	}
	return checkBody(at, s.Body)
}

func checkBody(at convert.Source, b Body) (faults diag.List) {
	if b.PatchStrategicMerge == nil && b.PatchesJSON6902 == "" && len(b.ForEach) == 0 {
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "there is nothing to change", "give it patchStrategicMerge, patchesJson6902 or foreach")}
	}
	for i, loop := range b.ForEach {
		at := at.Key("foreach").Index(i)
		faults = slices.Concat(faults, engine.CheckContext(at.Key("context"), loop.Context), checkBody(at, loop.Body))
	}
	return faults
}

func translate(r *engine.Rule) {
	var s spec
	r.At.Decode(r.Mutate, &s) // check has passed it.
	r.Expand(func(v engine.View) []*engine.Variant {
		if v.Operation != admissionv1.Create && v.Operation != admissionv1.Update {
			return nil
		}
		if v.Operation == admissionv1.Update && v.Target.BuiltIn && v.Target.Subresource == "" && (v.Target.IsPod() || v.Target.Kind == "Job") {
			r.Differs("%s", convert.CreateOnly)
			if len(v.Target.Controllers) == 0 {
				return nil
			}
		}
		return variants(v, s.Body)
	})
}

func variants(v engine.View, b Body) []*engine.Variant {
	scope := v.NewScope()
	when, precondition := scope.WhenJudged(v.Matched(), v.IgnoresErrors())
	t := &translator{View: v, assumed: expr.And(when, precondition)}
	if !expr.IsBool(when, false) {
		t.body(site{Scope: scope, when: expr.True}, v.At.Path.Key("mutate"), b)
	}
	if len(t.changes) == 0 {
		return nil
	}
	spec := v.BaseSpec()
	if v.Operation == admissionv1.Update {
		spec.Existing = v1alpha1.ExistingDeny
	}
	var names []string
	spell := func(e expr.Expr) string { return v.Print(v.WithRealKind(e)) }
	for i, changes := range append(t.earlier, t.changes) {
		if names = append(names, v.Name); i > 0 {
			names[i] += fmt.Sprint("-", i+1)
		}
		spec.Rules = append(spec.Rules, convert.MutatingRule(names[i], expr.And(when, t.orFail(precondition)), changes, spell))
	}
	variant := v.Finish(spec, v.MatchingExceptions(scope))
	for i, e := range variant.Exceptions {
		if len(e.Rules) > 0 {
			variant.Exceptions[i].Rules = names
		}
	}
	return []*engine.Variant{variant}
}

// translator collects the changes of one rule in one view.
type translator struct {
	engine.View
	// assumed is what holds wherever a change is made.
	assumed expr.Expr
	changes []patch.Change
	// earlier holds the changes that must be made before those, each list as a rule of its own.
	earlier [][]patch.Change
}

func (t *translator) body(s site, at fieldpath.Path, b Body) {
	switch {
	case len(b.ForEach) > 0:
		for i, loop := range b.ForEach {
			at, before := at.Key("foreach").Index(i), len(t.changes)
			t.body(t.enter(s, at, loop.Loop), at, loop.Body)
			if i > 0 {
				t.sequence(before, len(s.loops) == 0)
			}
		}
	case b.PatchStrategicMerge != nil:
		t.strategicMerge(s, at.Key("patchStrategicMerge"), b.PatchStrategicMerge)
	default:
		t.jsonPatch(s, at.Key("patchesJson6902"), b.PatchesJSON6902)
	}
}

// sequence starts a new rule for the changes from an index on, if they set what an earlier loop has.
// That needs preconditions which the earlier loop cannot make false.
func (t *translator) sequence(from int, outermost bool) {
	earlier, later := t.changes[:from:from], t.changes[from:]
	i := slices.IndexFunc(later, func(c patch.Change) bool {
		return c.Verb == patch.Set && slices.ContainsFunc(earlier, func(other patch.Change) bool { return slices.Equal(other.Path, c.Path) })
	})
	switch {
	case i < 0:
	case outermost && !expr.Reads(t.assumed, engine.NameObject):
		t.earlier, t.changes = append(t.earlier, earlier), later
	default:
		t.Differs("each foreach reads %s as it was before the rule, and not as an earlier foreach left it", later[i].Path)
	}
}

// failure is an error, which onError then decides as Kyverno's failurePolicy would.
var failure = expr.Template(`{"": true}["a variable of the rule has no value"]`)

// orFail returns a test that is true where a given one is. Elsewhere Kyverno has an error, and so has the test, unless errors are ignored.
func (t *translator) orFail(works expr.Expr) expr.Expr {
	if t.OnError == v1alpha1.OnErrorAllow {
		return works
	}
	return expr.Or(works, failure)
}

// emit adds a change at a site. It is an error for a variable in its value to fail.
func (t *translator) emit(s site, verb patch.Verb, v value, first bool) {
	when := simplify.Simplify(s.when, t.assumed)
	if expr.IsBool(when, false) {
		return
	}
	works := simplify.Simplify(simplify.Not(expr.Or(s.fails(), v.fails)), t.assumed, when)
	c := patch.Change{Verb: verb, Path: s.path, Names: s.names, First: first, When: expr.And(when, t.orFail(works))}
	c.Value = patch.MapLeaves(v.tree, func(leaf expr.Expr) expr.Expr { return simplify.Simplify(leaf, t.assumed, when, works) })
	t.changes = append(t.changes, s.bindLoops(c))
}
