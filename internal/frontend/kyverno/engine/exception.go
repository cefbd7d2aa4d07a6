package engine

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Exception is a PolicyException.
type Exception struct {
	exceptionSpec
	At convert.Source
	// Expires is nil unless Kyverno would delete the exception.
	Expires     *metav1.Time
	differences []string
	faults      diag.List
}

func (e *Exception) match() MatchSpec { return MatchSpec{Any: e.Match.Any, All: e.Match.All} }

func (t *Translator) readExceptions(result *convert.Result, objects []*manifest.Object) {
	for _, object := range result.Distinct(objects, KindException) {
		spec, ok := convert.Decode[exceptionSpec](result, object)
		e := &Exception{exceptionSpec: spec, At: convert.At(object)}
		if !ok || !t.Settings.Takes(result, t.Input, object, e.staysIn(t.NamespaceOf(object))) {
			continue
		}
		e.Expires, e.differences, e.faults = settings.Expiry(object, t.Now)
		if e.Expires != nil && len(e.PodSecurity) > 0 {
			e.faults = append(e.faults, e.At.Key("spec", "podSecurity").Diagnostic(diag.Unsupported, "unsupported-clock",
				"the controls that an exception lifts become part of the rule, which cannot expire", "remove the time to live, and the exception when its time comes"))
		}
		e.faults = append(e.faults, e.match().check(e.At.Key("spec", "match"))...)
		t.Exceptions = append(t.Exceptions, e)
	}
}

// staysIn reports whether the exception can disable a rule only within a namespace.
func (e *Exception) staysIn(namespace string) bool {
	ownPolicies := true
	for _, entry := range e.Exceptions {
		ownPolicies = ownPolicies && strings.HasPrefix(entry.PolicyName, namespace+"/")
	}
	return ownPolicies || !slices.ContainsFunc(e.match().Alternatives(), func(set []Filter) bool {
		return !slices.ContainsFunc(set, func(f Filter) bool {
			return slices.Equal(slices.Compact(slices.Clone(f.Resources.Namespaces)), []string{namespace})
		})
	})
}

// Account records what the policies have made of the exception.
func (e *Exception) Account(result *convert.Result, policies []*Policy) {
	faults, used := e.faults, false
	for _, p := range policies {
		faults, used = convert.Union(faults, p.unusable[e]...), used || p.Used[e]
	}
	switch {
	case len(faults) > 0:
		result.Refused(e.At, "", faults...)
	case used:
		result.Converted(e.At, "", e.differences...)
	default:
		result.Skipped(e.At, "", "the exception lifts no rule of the policies that were converted with it")
	}
}

// names reports whether the exception is for a rule of a policy.
func (e *Exception) names(p *Policy, rule string) bool {
	key := strings.TrimPrefix(p.Namespace+"/"+p.At.Object.GetName(), "/")
	for _, entry := range e.Exceptions {
		if entry.PolicyName == key && expr.MatchesGlob(rule, entry.RuleNames...) {
			return true
		}
	}
	return false
}

// ExceptionMatch is an exception as it applies to a view.
type ExceptionMatch struct {
	*Exception
	Alternatives []Requirements
}

// MatchingExceptions returns the exceptions that a request of the view may match. One that cannot be
// translated is refused, and the rule stands without it.
func (v View) MatchingExceptions(s Scope) []ExceptionMatch {
	var exceptions []ExceptionMatch
	for _, e := range v.Exceptions {
		named := func(kind string) bool { return e.names(v.Policy, v.nameFor(kind)) }
		if e.faults != nil || v.unusable[e] != nil || !named(v.Target.Kind) && !slices.ContainsFunc(v.Target.Controllers, named) {
			continue
		}
		found := ExceptionMatch{Exception: e}
		if fault := symbolic.Catch(func() { found.Alternatives = s.waysToMatch(e, named) }); fault != nil {
			v.unusable[e] = diag.List{diagnose(e.At.Key("spec"), fault)}
		} else if len(found.Alternatives) > 0 {
			exceptions = append(exceptions, found)
		}
	}
	return exceptions
}

// waysToMatch returns the ways to match an exception. Kyverno does not look at its operations.
func (s Scope) waysToMatch(e *Exception, named func(kind string) bool) []Requirements {
	if s.SpelledOut {
		// An exception reads the controller itself, whose spec is not a Pod's.
		outer := *s.Target
		outer.Typ = customType
		s.Target, s.SpelledOut = &outer, false
	}
	c := condition.Translate(s.Variables(), e.At.Path.Key("spec", "conditions"), e.Conditions)
	var alternatives []Requirements
	add := func(set []Filter, conditions expr.Expr) {
		var all Requirements
		for _, f := range set {
			if s.Target.Kind == "Namespace" {
				f.Resources.NamespaceSelector = nil
			}
			all = append(all.and(s.isAmong(f.Resources.Kinds, named, false), v1alpha1.Selector{}), s.Requirements(f)...)
		}
		if all = all.and(conditions, v1alpha1.Selector{}); !all.never() {
			alternatives = append(alternatives, all)
		}
	}
	for _, set := range e.match().Alternatives() {
		add(set, simplify.Simplify(expr.And(simplify.Not(c.Fails), c.Holds)))
		if owned, ok := ownedReplicaSets(set); ok && slices.Contains(s.Target.Controllers, "Deployment") {
			add(owned, expr.True)
		}
	}
	return alternatives
}

// ownedReplicaSets returns the filters for the ReplicaSets of the Deployments that some filters name.
// Kyverno's chart leaves ReplicaSets out, so no exception bothers to name them. Their Pods are still judged.
func ownedReplicaSets(set []Filter) ([]Filter, bool) {
	owned := make([]Filter, len(set))
	for i, f := range set {
		isDeployment := func(kind string) bool { return expr.MatchesGlob("Deployment", parseKind(kind).Kind) }
		if len(f.Resources.Kinds) > 0 && !slices.ContainsFunc(f.Resources.Kinds, isDeployment) {
			return nil, false
		}
		own := &owned[i].Resources
		own.Kinds, own.Namespaces, own.NamespaceSelector = []string{"ReplicaSet"}, f.Resources.Namespaces, f.Resources.NamespaceSelector
		for _, name := range append(slices.Clip(f.Resources.Names), f.Resources.Name) {
			if strings.HasSuffix(name, wildcard) {
				own.Names = append(own.Names, name)
			} else if name != "" {
				own.Names = append(own.Names, name+"-*")
			}
		}
	}
	kinds := leadingKinds(set)
	return owned, len(kinds) > 0 && !slices.ContainsFunc(kinds, func(kind string) bool { return expr.MatchesGlob("ReplicaSet", parseKind(kind).Kind) })
}

func (v View) exception(e ExceptionMatch) v1alpha1.Exception {
	v.Used[e.Exception] = true
	annotations := e.At.Object.GetAnnotations()
	result := v1alpha1.Exception{Name: e.At.Object.GetName(), Reason: strings.TrimSpace(annotations["policies.kyverno.io/description"]), Rules: []string{v.Name}}
	result.Expires = e.Expires
	for _, alternative := range e.Alternatives {
		if len(alternative) == 0 {
			result.Match = convert.Where("true")
			return result
		}
		result.Match.AnyOf = append(result.Match.AnyOf, v.exemption(alternative).Selector)
	}
	if len(e.Alternatives) == 1 {
		result.Match = v1alpha1.Match{Selector: result.Match.AnyOf[0]}
	}
	return result
}

// TemplatesSuffice reports whether `podControllers` shows a rule and its exceptions what Kyverno does.
// An exception or a webhook's condition reads the controller itself, and not its template.
func (v View) TemplatesSuffice(rule expr.Expr, exceptions []ExceptionMatch) bool {
	for _, e := range exceptions {
		for _, d := range slices.Concat(e.Alternatives...) {
			if d.field.Names == nil && expr.Reads(d.test, NameObject, NameOldObject) {
				return false
			}
		}
	}
	return !v.ReadsController && seesOnlyTemplate(rule) && !slices.ContainsFunc(v.webhook.Conditions, func(c v1alpha1.Condition) bool {
		tree, err := v.Trees.Parse(c.Expression)
		return err != nil || expr.Reads(tree, NameObject, NameOldObject)
	})
}
