package compile

import (
	"fmt"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// checkReach warns of matches that select less or more than their author can have meant.
// Such a bylaw is proven to be enforced, and refuses nothing.
func (m *model) checkReach(views []*view) {
	judgesTemplates := false
	for _, v := range views {
		if v.template != nil {
			judgesTemplates = true
		} else if cause, remedy := m.whyUnreached(v); cause != "" {
			m.warnf("never-matches", specPath.Key("match"), "%s", cause).remedy = remedy
		}
	}
	for _, s := range selectorsOf(m.matches()...) {
		m.checkNamespaces(s, "namespaces", s.Namespaces)
		m.checkNamespaces(s, "subtrees", s.Subtrees)
		if judgesTemplates && s.relaxes && len(s.Names) > 0 && len(s.kinds) == 0 && !slices.ContainsFunc(s.Names, expr.IsGlob) {
			m.warnf("name-of-workload", s.at.Key("names"), "a workload of that name is exempt, but not its Pods, whose names are longer").remedy =
				"use objectSelector, or add kinds: [Pod] if a Pod is meant"
		}
	}
	for _, each := range m.matches() {
		if each.relaxes && each.isEmpty() && (len(each.anyOf) == 0 || slices.ContainsFunc(each.anyOf, selector.isEmpty)) {
			m.warnf("empty-match", each.at, "an empty match selects every request")
		}
	}
}

// isEmpty reports whether a selector demands nothing. An empty list is the same as none.
func (s selector) isEmpty() bool {
	return len(s.kinds)+len(s.Operations)+len(s.Names)+len(s.Namespaces)+len(s.Subtrees)+
		len(s.namespaceLabels)+len(s.objectLabels)+len(s.conditions) == 0
}

var wildcardsAsLetters = strings.NewReplacer("*", "a", "?", "a")

func (m *model) checkNamespaces(s selector, field string, patterns []string) {
	for i, pattern := range patterns {
		if notAName(wildcardsAsLetters.Replace(pattern)) {
			m.warnf("never-matches", s.at.Key(field).Index(i), "no namespace can be called %q", pattern).remedy =
				"give each its own entry, in lower case; only * and ? are wildcards"
		}
	}
}

// whyUnreached returns why no request is for a view, or nothing.
func (m *model) whyUnreached(v *view) (cause, remedy string) {
	if len(v.kinds) == 0 {
		gvk := runtimeschema.GroupVersionKind{Group: v.Group, Version: v.Version, Kind: v.Kind}
		if served, ok := m.catalog.Successor(gvk); ok && v.Group != wildcard {
			return fmt.Sprintf("Kubernetes serves %s as %s", v.Kind, served.GroupVersion()), "write the kind alone"
		}
		return "", ""
	}
	kind := v.kinds[0]
	var subresources []string
	for _, s := range m.catalog.Subresources(kind) {
		subresources = append(subresources, s.Name)
	}
	switch possible := schema.Operations(v.Subresource); {
	case kind.Exempt():
		return "the API server shows " + kind.Resource + " to no policy", "restrict them with RBAC"
	case kind.BuiltIn && !slices.Contains(append(subresources, "", wildcard), v.Subresource):
		return fmt.Sprintf("%s have no subresource %q", kind.Resource, v.Subresource), fmt.Sprint("theirs are ", subresources)
	case len(intersect(possible, v.operations)) == 0:
		return fmt.Sprintf("no request for %s is one of %s", v.path(), v.operations), fmt.Sprintf("add %s to the operations", possible[0])
	case expr.IsBool(v.hasNamespace(), false) && len(m.match.Namespaces)+len(m.match.Subtrees) > 0:
		return kind.Resource + " are in no namespace", "match them in a bylaw without namespaces and subtrees"
	}
	return "", ""
}
