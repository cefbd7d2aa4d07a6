package settings

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Apply makes the bylaws of a result leave out the requests that Kyverno does. Each gets only the
// exclusions that can matter to it. One that is left with nothing to judge is dropped.
func (s Settings) Apply(result *convert.Result, catalog *schema.Catalog) {
	var kept, dropped []compile.Bylaw
	for _, b := range result.Bylaws {
		if s.narrow(&b.Spec, b.Trees, catalog) {
			kept = append(kept, b)
		} else {
			dropped = append(dropped, b)
		}
	}
	result.Bylaws = kept
	for i, o := range result.Outcomes {
		switch outcome := &result.Outcomes[i]; {
		case !slices.ContainsFunc(kept, o.IsIn) && slices.ContainsFunc(dropped, o.IsIn):
			outcome.Status, outcome.Notes = convert.Inactive, []string{"Kyverno's resourceFilters leave out all that the rule matches"}
			result.Report(diag.Diagnostic{ID: "inactive-policy", Severity: diag.Warning, Position: o.Position, Policy: o.Policy, Message: outcome.Notes[0]})
		case slices.ContainsFunc(kept, o.IsIn) && len(s.Excluded.Roles)+len(s.Included.Roles) > 0:
			outcome.Status = convert.Differs
			outcome.Notes = append(outcome.Notes, "Kyverno's excludeRoles and excludeClusterRoles are not followed, since a request does not name its user's roles")
		}
	}
}

// narrow adds the exclusions to a spec, and reports whether it still matches anything.
func (s Settings) narrow(spec *v1alpha1.BylawSpec, trees *expr.Trees, catalog *schema.Catalog) bool {
	r := coverageOf(spec, catalog)
	named := s.namedIn(*spec)
	filters := slices.DeleteFunc(slices.Clone(s.Filters), func(f Filter) bool { return !r.meets(f) || named(f.Namespace) })
	if r.isWithin(filters) {
		return false
	}
	var namespaces []string
	for _, f := range filters {
		if f.Kind.Kind == wildcard && f.Name == wildcard && f.Namespace != "" && r.kindTest(f.Kind) == nil {
			namespaces = append(namespaces, f.Namespace)
		}
	}
	excludes := slices.Clip(spec.Exclude)
	if own := slices.DeleteFunc(slices.Clone(namespaces), r.excludesNamespace); len(own) > 0 {
		excludes = append(excludes, convert.InNamespaces(own))
	}
	for _, f := range filters {
		if !slices.Contains(namespaces, f.Namespace) {
			excludes = append(excludes, r.exclusion(f, trees))
		}
	}
	// Objects are generated for what is stored, whoever wrote it.
	if test := s.isExcludedUser(named); len(spec.Rules) > 0 && !expr.IsBool(test, false) {
		excludes = append(excludes, v1alpha1.Match{Selector: v1alpha1.Selector{Conditions: conditions(trees, test)}})
	}
	spec.Exclude = excludes
	s.Webhook.narrow(&spec.Match, namespaces, r)
	return true
}

// namedIn returns a test for the namespaces and groups that stay in, though the chart leaves them out:
// without a ConfigMap, those that a spec asks for by name, in its match or its rules.
func (s Settings) namedIn(spec v1alpha1.BylawSpec) func(name string) bool {
	data, _ := json.Marshal(v1alpha1.BylawSpec{Match: spec.Match, Variables: spec.Variables, Rules: spec.Rules}) // It is made of JSON.
	written := strings.ReplaceAll(string(data), `"name":"`, "")
	return func(name string) bool {
		return s.ConfigMap == nil && (strings.Contains(written, `"`+name+`"`) || strings.Contains(written, `"`+name+`\"`) || strings.Contains(written, "'"+name+"'"))
	}
}

func (s Settings) isExcludedUser(named func(string) bool) expr.Expr {
	excluded := s.Excluded
	excluded.Groups = slices.DeleteFunc(slices.Clone(excluded.Groups), named)
	return expr.And(excluded.Test(), expr.Not(s.Included.Test()))
}

// Test tests whether a request's user has one of the names or is in one of the groups.
func (u Users) Test() expr.Expr {
	groups, inGroup := expr.Template("request.userInfo.?groups.orValue([])"), expr.False
	if len(u.Groups) == 1 && !expr.IsGlob(u.Groups[0]) {
		inGroup = expr.Call(operators.In, expr.String(u.Groups[0]), groups)
	} else if len(u.Groups) > 0 {
		inGroup = expr.Loop(groups, operators.Exists, "group", expr.Glob(expr.Ident("group"), u.Groups...))
	}
	return expr.Or(expr.Glob(expr.Template(`request.userInfo.?username.orValue("")`), u.Names...), inGroup)
}

func conditions(trees *expr.Trees, test expr.Expr) []v1alpha1.Condition {
	if test == nil || expr.IsBool(test, true) {
		return nil
	}
	return []v1alpha1.Condition{{Expression: trees.Print(test)}}
}

// narrow adds what the webhook asks to a match, but for the namespaces that are excluded already.
func (w Webhook) narrow(match *v1alpha1.Match, excluded []string, r coverage) {
	if selector := w.NamespaceSelector.DeepCopy(); selector != nil && r.inNamespaces() {
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			return e.Key == corev1.LabelMetadataName && e.Operator == metav1.LabelSelectorOpNotIn &&
				!slices.ContainsFunc(e.Values, func(name string) bool { return r.mayBeIn(name) && !slices.Contains(excluded, name) })
		})
		convert.Narrow(match, selector, nil)
	}
	convert.Narrow(match, nil, w.ObjectSelector, convert.Conditions(w.MatchConditions)...)
}
