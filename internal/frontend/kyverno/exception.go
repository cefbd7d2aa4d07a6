package kyverno

import (
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// exception is a PolicyException.
type exception struct {
	exceptionSpec
	at     convert.Source
	faults diag.List
}

func (e *exception) match() matchSpec { return matchSpec{Any: e.Match.Any, All: e.Match.All} }

func readExceptions(result *convert.Result, objects []*manifest.Object) []*exception {
	var exceptions []*exception
	for _, object := range result.Distinct(objects, kindException) {
		if spec, ok := convert.Decode[exceptionSpec](result, object); ok {
			e := &exception{exceptionSpec: spec, at: convert.At(object)}
			e.faults = e.match().check(e.at.Key("spec", "match"))
			exceptions = append(exceptions, e)
		}
	}
	return exceptions
}

// account records what the policies have made of the exception.
func (e *exception) account(result *convert.Result, policies []*policy) {
	faults, used := e.faults, false
	for _, p := range policies {
		faults, used = union(faults, p.unusable[e]), used || p.used[e]
	}
	switch {
	case len(faults) > 0:
		result.Refused(e.at, "", faults...)
	case used:
		result.Converted(e.at, "")
	default:
		result.Skipped(e.at, "", "the exception lifts no rule of the policies that were converted with it")
	}
}

// names reports whether the exception is for a rule of a policy.
func (e *exception) names(p *policy, rule string) bool {
	key := strings.TrimPrefix(p.namespace+"/"+p.at.Object.GetName(), "/")
	for _, entry := range e.Exceptions {
		if entry.PolicyName == key && slices.ContainsFunc(entry.RuleNames, func(glob string) bool { return matchesGlob(glob, rule) }) {
			return true
		}
	}
	return false
}

// excuse is an exception as it applies to a view.
type excuse struct {
	*exception
	alternatives []demands
}

// excuses returns the exceptions that a request of the view may match. One that cannot be
// translated is refused, and the rule stands without it.
func (v view) excuses(s scope) []excuse {
	var excuses []excuse
	for _, e := range v.exceptions {
		named := func(kind string) bool { return e.names(v.policy, v.nameFor(kind)) }
		if e.faults != nil || v.unusable[e] != nil || !named(v.target.kind) && !slices.ContainsFunc(v.target.controllers, named) {
			continue
		}
		found := excuse{exception: e}
		if fault := symbolic.Catch(func() { found.alternatives = s.excused(e, named) }); fault != nil {
			v.unusable[e] = diag.List{diagnose(e.at.Key("spec"), fault)}
		} else if len(found.alternatives) > 0 {
			excuses = append(excuses, found)
		}
	}
	return excuses
}

// excused returns the ways to match an exception. Kyverno does not look at its operations.
func (s scope) excused(e *exception, named func(kind string) bool) []demands {
	if s.spelledOut {
		// An exception reads the controller itself, whose spec is not a Pod's.
		outer := *s.target
		outer.typ = customType
		s.target, s.spelledOut = &outer, false
	}
	c := condition.Translate(s.context(), e.at.Path.Key("spec", "conditions"), e.Conditions)
	var alternatives []demands
	for _, set := range e.match().alternatives() {
		var all demands
		for _, f := range set {
			if s.target.kind == "Namespace" {
				f.Resources.NamespaceSelector = nil
			}
			all = append(all.and(s.isAmong(f.Resources.Kinds, named, false), v1alpha1.Selector{}), s.demands(f)...)
		}
		if all = all.and(simplify.Simplify(expr.And(simplify.Not(c.Fails), c.Holds)), v1alpha1.Selector{}); !all.never() {
			alternatives = append(alternatives, all)
		}
	}
	return alternatives
}

func (v view) exception(e excuse) v1alpha1.Exception {
	v.used[e.exception] = true
	annotations := e.at.Object.GetAnnotations()
	result := v1alpha1.Exception{Name: e.at.Object.GetName(), Reason: strings.TrimSpace(annotations["policies.kyverno.io/description"]), Rules: []string{v.Name}}
	for _, alternative := range e.alternatives {
		if len(alternative) == 0 {
			result.Match = v1alpha1.Match{Selector: v1alpha1.Selector{Conditions: []v1alpha1.Condition{{Expression: "true"}}}}
			return result
		}
		result.Match.AnyOf = append(result.Match.AnyOf, v.relaxation(alternative).Selector)
	}
	if len(e.alternatives) == 1 {
		result.Match = v1alpha1.Match{Selector: result.Match.AnyOf[0]}
	}
	return result
}

// templatesSuffice reports whether `podControllers` shows a rule and its exceptions what Kyverno does.
// An exception or a webhook's condition reads the controller itself, and not its template.
func (v view) templatesSuffice(rule expr.Expr, excuses []excuse) bool {
	for _, e := range excuses {
		for _, d := range slices.Concat(e.alternatives...) {
			if d.field.Names == nil && expr.Reads(d.test, nameObject, nameOldObject) {
				return false
			}
		}
	}
	return !v.readsController && seesOnlyTemplate(rule) && !slices.ContainsFunc(v.webhook.Conditions, func(c v1alpha1.Condition) bool {
		tree, err := expr.Parse(c.Expression)
		return err != nil || expr.Reads(tree, nameObject, nameOldObject)
	})
}
