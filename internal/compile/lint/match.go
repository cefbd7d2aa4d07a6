package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

var matchPath = policy.SpecPath.Key("match")

// kinds finds the kinds and resources for which no request can come.
func (l *linter) kinds() {
	for _, v := range l.views {
		if cause, remedy := l.whyUnreached(v); cause != "" {
			l.Errorf("never-matches", matchPath, "%s", cause).Remedy = remedy
		}
	}
	for _, s := range policy.SelectorsOf(l.Matches()...) {
		for _, target := range s.Targets {
			if cause, remedy := l.whyUnserved(target); cause != "" {
				l.Errorf("never-matches", s.At, "%s", cause).Remedy = remedy
			}
		}
	}
	for _, v := range l.views {
		if cause, _ := l.whyUnserved(v.Target); cause == "" && v.Resource == policy.Wildcard && v.Kind != "" && !l.Offline && len(l.Rules) > 0 {
			l.Warnf("unknown-kind", matchPath, "the kind %s is not known, so its policy is bound to %s", v.Kind, v.Target).Remedy =
				"give its CRD to narrow that"
		}
	}
}

// whyUnreached returns why no request is for the view of a known kind, or nothing.
func (l *linter) whyUnreached(v *view.View) (cause, remedy string) {
	if len(v.Kinds) == 0 || v.Template != nil || !slices.Contains(l.Match.AllTargets(), v.Target) {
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

// whyUnserved returns why a target that the catalog lacks must be a mistake, or nothing. It may
// well be of a CRD that is not installed yet, but the group of a CRD has a dot.
func (l *linter) whyUnserved(t policy.Target) (cause, remedy string) {
	gvk := runtimeschema.GroupVersionKind{Group: t.Group, Version: t.Version, Kind: t.Kind}
	if t.Group == policy.Wildcard || len(t.Known(l.Catalog)) > 0 || schema.IsBuiltIn(gvk, l.Version.Minor()) {
		return "", ""
	}
	name, group := cmp.Or(t.Kind, t.Resource), cmp.Or(t.Group, "core")
	meant, found := l.meant(t)
	switch {
	case found && t.Kind != "":
		remedy = fmt.Sprintf("did you mean %s/%s?", cmp.Or(meant.Group, "core"), meant.Kind)
	case found && name == policy.Wildcard:
		remedy = fmt.Sprintf("did you mean %s?", meant.Group)
	case found:
		remedy = fmt.Sprintf("did you mean %s/%s?", cmp.Or(meant.Group, "core"), meant.Resource)
	case strings.Contains(t.Group, "."):
		return "", ""
	}
	switch {
	case found && meant.Group == t.Group && meant.Kind == t.Kind:
		return fmt.Sprintf("Kubernetes serves %s as %s", t.Kind, meant.GroupVersion()), "leave the version out"
	case name != policy.Wildcard:
		return fmt.Sprintf("the API group %s has no %s", group, name), remedy
	case slices.ContainsFunc(l.Catalog.Kinds(), func(k schema.Kind) bool { return k.Group == t.Group }):
		return "", ""
	}
	return "there is no API group " + group, remedy
}

// meant returns the known kind for which a target is a slip.
func (l *linter) meant(t policy.Target) (schema.Kind, bool) {
	name := cmp.Or(t.Kind, t.Resource)
	// A kind of the same group is the likeliest.
	sameGroup := slices.DeleteFunc(slices.Clone(l.Catalog.Kinds()), func(k schema.Kind) bool { return k.Group != t.Group })
	for _, k := range append(sameGroup, l.Catalog.Kinds()...) {
		known := k.Resource
		if t.Kind != "" {
			known = k.Kind
		}
		switch {
		case k.Group == t.Group && k.BuiltIn && name == known, // The version is at fault.
			k.Group == t.Group && (diag.IsSlip(name, known) || t.Kind == "" && strings.EqualFold(name, k.Kind)),
			diag.IsSlip(t.Group, k.Group) && (name == known || name == policy.Wildcard),
			k.BuiltIn && name == known && (!strings.Contains(t.Group, ".") || l.isBuiltInGroup(t.Group)):
			return k, true
		}
	}
	return schema.Kind{}, false
}

func (l *linter) isBuiltInGroup(group string) bool {
	return slices.ContainsFunc(l.Catalog.Kinds(), func(k schema.Kind) bool { return k.BuiltIn && k.Group == group })
}

var wildcardsAsLetters = strings.NewReplacer("*", "a", "?", "a")

// namespaces finds the names and globs that fit no namespace.
func (l *linter) namespaces() {
	for _, s := range policy.SelectorsOf(l.Matches()...) {
		check := func(field string, patterns []string) {
			for i, pattern := range patterns {
				if policy.NotANamespace(wildcardsAsLetters.Replace(pattern)) {
					l.Errorf("never-matches", s.At.Key(field).Index(i), "no namespace can be called %q", pattern).Remedy =
						"give each its own entry, in lower case; only * and ? are wildcards"
				}
			}
		}
		check("namespaces", s.Namespaces)
		check("subtrees", s.Subtrees)
	}
}

// exemptions finds the matches that relax more or less than their author can have meant.
func (l *linter) exemptions() {
	for _, m := range l.Matches() {
		if m.Relaxes && !m.SelectsNothing() && m.IsEmpty() && (len(m.AnyOf) == 0 || slices.ContainsFunc(m.AnyOf, policy.Selector.IsEmpty)) {
			l.Errorf("empty-match", m.At, "an empty match selects every request").Remedy = "say what it is for, or remove it"
		} else if m.Relaxes && !m.SelectsNothing() {
			for _, s := range policy.SelectorsOf(m) {
				l.exemption(s)
			}
		}
	}
}

func (l *linter) exemption(s policy.Selector) {
	if s.NamespaceSelector != nil && len(s.NamespaceLabels) == 0 || s.ObjectSelector != nil && len(s.ObjectLabels) == 0 {
		l.Errorf("empty-match", s.At, "an empty label selector selects everything").Remedy = "give it a label, or remove it"
	}
	judgesTemplates := slices.ContainsFunc(l.views, func(v *view.View) bool { return v.Template != nil })
	if judgesTemplates && len(s.Names) > 0 && len(s.Targets) == 0 && !slices.ContainsFunc(s.Names, expr.IsGlob) {
		l.Warnf("name-of-workload", s.At.Key("names"), "a workload of that name is exempt, but not its Pods, whose names are longer").Remedy =
			"use objectSelector, or add kinds: [Pod] if a Pod is meant"
	}
}
