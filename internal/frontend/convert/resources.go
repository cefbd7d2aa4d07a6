package convert

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

const wildcard = "*"

// resourceRule is an admission rule for one group, version and resource.
type resourceRule struct {
	group, version, resource, subresource string
	operations                            []admissionv1.OperationType
	// names and scope are empty for all.
	names []string
	scope admissionv1.ScopeType
}

// expand multiplies rules out. One that lacks any of its lists matches nothing.
func expand(rules []admissionv1.NamedRuleWithOperations) []resourceRule {
	var expanded []resourceRule
	for _, rule := range rules {
		r := resourceRule{operations: policy.Operations(rule.Operations), names: rule.ResourceNames}
		if rule.Scope != nil && *rule.Scope != admissionv1.AllScopes {
			r.scope = *rule.Scope
		}
		for _, r.group = range rule.APIGroups {
			for _, r.version = range rule.APIVersions {
				for _, resource := range rule.Resources {
					r.resource, r.subresource, _ = strings.Cut(resource, "/")
					expanded = append(expanded, r)
				}
			}
		}
	}
	return slices.DeleteFunc(expanded, func(r resourceRule) bool { return len(r.operations) == 0 || !r.possible() })
}

// possible reports whether a resource can have the rule's names. Kinds, capitals and the like match nothing.
func (r resourceRule) possible() bool {
	label := func(name string) bool { return name == wildcard || len(validation.IsDNS1123Label(name)) == 0 }
	return (r.group == "" || r.group == wildcard || r.group != "core" && len(validation.IsDNS1123Subdomain(r.group)) == 0) &&
		label(r.version) && label(r.resource) && (r.subresource == "" || label(r.subresource))
}

// usualVersion matches the versions that `resources` can tell from a plural.
var usualVersion = regexp.MustCompile(`^(\*|v[0-9]+((alpha|beta)[0-9]+)?)$`)

// intersect returns the rules for the requests that are in both lists.
func intersect(these, those []resourceRule) []resourceRule {
	var both []resourceRule
	for _, a := range these {
		for _, b := range those {
			if r, ok := a.and(b); ok {
				both = append(both, r)
			}
		}
	}
	return both
}

func (r resourceRule) and(other resourceRule) (resourceRule, bool) {
	ok := r.scope == "" || other.scope == "" || r.scope == other.scope
	narrow := func(mine *string, theirs string) {
		if *mine == wildcard {
			*mine = theirs
		}
		ok = ok && (theirs == wildcard || theirs == *mine)
	}
	narrow(&r.group, other.group)
	narrow(&r.version, other.version)
	narrow(&r.resource, other.resource)
	narrow(&r.subresource, other.subresource)
	r.operations, r.scope = policy.Intersect(r.operations, other.operations), cmp.Or(r.scope, other.scope)
	switch {
	case len(r.names) == 0:
		r.names = other.names
	case len(other.names) > 0:
		r.names = policy.Intersect(r.names, other.names)
		ok = ok && len(r.names) > 0
	}
	return r, ok && len(r.operations) > 0
}

// known returns the versions of the rule's resource that the catalog has.
func (r resourceRule) known(catalog *schema.Catalog) []schema.Kind {
	return policy.Target{Group: r.group, Version: wildcard, Resource: r.resource}.Known(catalog)
}

// spell returns the rule's entry in `resources`.
func (r resourceRule) spell(catalog *schema.Catalog) string {
	path := strings.TrimSuffix(r.resource+"/"+r.subresource, "/")
	if r.group == "" && (r.version == "v1" || r.version == wildcard) && len(r.known(catalog)) > 0 {
		return path
	}
	if !usualVersion.MatchString(r.version) {
		r.version = wildcard
	}
	return cmp.Or(r.group, "core") + "/" + r.version + "/" + path
}

// ScopeTest tests the scope of a request. A Namespace is cluster-scoped, although requests for it
// carry its name as their namespace.
func ScopeTest(scope admissionv1.ScopeType) expr.Expr {
	if scope == admissionv1.NamespacedScope {
		return expr.Template(`has(request.namespace) && (request.resource.group != "" || request.resource.resource != "namespaces")`)
	}
	return expr.Template(`!has(request.namespace) || request.resource.group == "" && request.resource.resource == "namespaces"`)
}

// selector returns all that the rule asks beyond its resource, or false if it can match nothing.
func (r resourceRule) selector(trees *expr.Trees, catalog *schema.Catalog, exact bool) (v1alpha1.Selector, bool) {
	s := v1alpha1.Selector{Operations: r.operations}
	add := func(name string, test expr.Expr) {
		s.Conditions = append(s.Conditions, v1alpha1.Condition{Name: name, Expression: trees.Print(test)})
	}
	known := r.known(catalog)
	switch {
	case r.scope == "":
	case len(known) == 0:
		add("scope", ScopeTest(r.scope))
	case known[0].Namespaced != (r.scope == admissionv1.NamespacedScope):
		return s, false
	}
	if slices.ContainsFunc(r.names, expr.IsGlob) {
		add("names", expr.OneOf(expr.Template(`request.?name.orValue("")`), r.names...))
	} else {
		s.Names = r.names
	}
	if !usualVersion.MatchString(r.version) {
		add("version", expr.OneOf(expr.Template(`request.resource.version`), r.version))
	}
	// A bylaw also gets the requests for other versions of a resource, converted.
	if exact && r.version != wildcard && (len(known) > 1 || r.resource == "events") {
		add("exact-version", expr.Template(`request.requestResource == request.resource`))
	}
	return s, true
}

// selectors returns a selector for each set of rules that differ only in their resources.
func (d *Draft) selectors(rules []resourceRule, catalog *schema.Catalog, exact bool) []v1alpha1.Selector {
	var all []v1alpha1.Selector
	for _, rule := range rules {
		s, ok := rule.selector(d.Trees, catalog, exact)
		if !ok {
			continue
		}
		i := slices.IndexFunc(all, func(other v1alpha1.Selector) bool {
			other.Resources = nil
			return reflect.DeepEqual(other, s)
		})
		if i < 0 {
			i, all = len(all), append(all, s)
		}
		all[i].Resources = Union(all[i].Resources, rule.spell(catalog))
	}
	return all
}
