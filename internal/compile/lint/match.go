package lint

import (
	"fmt"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// matches warns of matches that select less or more than their author can have meant.
// Such a bylaw is proven to be enforced, and refuses nothing.
func (l *linter) matches(views []*view.View) {
	judgesTemplates := false
	for _, v := range views {
		if v.Template != nil {
			judgesTemplates = true
		} else if cause, remedy := l.whyUnreached(v); cause != "" {
			l.Warnf("never-matches", policy.SpecPath.Key("match"), "%s", cause).Remedy = remedy
		}
	}
	for _, s := range policy.SelectorsOf(l.Matches()...) {
		l.checkNamespaces(s, "namespaces", s.Namespaces)
		l.checkNamespaces(s, "subtrees", s.Subtrees)
		if judgesTemplates && s.Relaxes && len(s.Names) > 0 && len(s.Targets) == 0 && !slices.ContainsFunc(s.Names, expr.IsGlob) {
			l.Warnf("name-of-workload", s.At.Key("names"), "a workload of that name is exempt, but not its Pods, whose names are longer").Remedy =
				"use objectSelector, or add kinds: [Pod] if a Pod is meant"
		}
	}
	for _, each := range l.Matches() {
		if each.Relaxes && each.IsEmpty() && (len(each.AnyOf) == 0 || slices.ContainsFunc(each.AnyOf, policy.Selector.IsEmpty)) {
			l.Warnf("empty-match", each.At, "an empty match selects every request")
		}
	}
}

var wildcardsAsLetters = strings.NewReplacer("*", "a", "?", "a")

func (l *linter) checkNamespaces(s policy.Selector, field string, patterns []string) {
	for i, pattern := range patterns {
		if policy.NotANamespace(wildcardsAsLetters.Replace(pattern)) {
			l.Warnf("never-matches", s.At.Key(field).Index(i), "no namespace can be called %q", pattern).Remedy =
				"give each its own entry, in lower case; only * and ? are wildcards"
		}
	}
}

// whyUnreached returns why no request is for a view, or nothing.
func (l *linter) whyUnreached(v *view.View) (cause, remedy string) {
	if len(v.Kinds) == 0 {
		gvk := runtimeschema.GroupVersionKind{Group: v.Group, Version: v.Version, Kind: v.Kind}
		if served, ok := l.Catalog.Successor(gvk); ok && v.Group != policy.Wildcard {
			return fmt.Sprintf("Kubernetes serves %s as %s", v.Kind, served.GroupVersion()), "write the kind alone"
		}
		return "", ""
	}
	kind := v.Kinds[0]
	var subresources []string
	for _, s := range l.Catalog.Subresources(kind) {
		subresources = append(subresources, s.Name)
	}
	switch possible := schema.Operations(v.Subresource); {
	case kind.Exempt():
		return "the API server shows " + kind.Resource + " to no policy", "restrict them with RBAC"
	case kind.BuiltIn && !slices.Contains(append(subresources, "", policy.Wildcard), v.Subresource):
		return fmt.Sprintf("%s have no subresource %q", kind.Resource, v.Subresource), fmt.Sprint("theirs are ", subresources)
	case len(policy.Intersect(possible, v.Operations)) == 0:
		return fmt.Sprintf("no request for %s is one of %s", v.Path(), v.Operations), fmt.Sprintf("add %s to the operations", possible[0])
	case expr.IsBool(v.HasNamespace(), false) && len(l.Match.Namespaces)+len(l.Match.Subtrees) > 0:
		return kind.Resource + " are in no namespace", "match them in a bylaw without namespaces and subtrees"
	}
	return "", ""
}

// unknownKinds warns of a kind that the API server must look for among all the requests of its group.
func (l *linter) unknownKinds(views []*view.View) {
	for _, v := range views {
		if v.Resource == policy.Wildcard && v.Kind != "" && !l.Offline {
			l.Warnf("unknown-kind", policy.SpecPath.Key("match"), "the kind %s is not known, so its policy is bound to %s", v.Kind, v.Target).Remedy =
				"give its CRD to narrow that"
		}
	}
}
