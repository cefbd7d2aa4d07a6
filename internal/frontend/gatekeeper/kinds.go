package gatekeeper

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// kinds is an entry of a match's kinds. It stands for each of its kinds in each of its groups.
type kinds struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
}

// canBeGroup is false of core and v1, which are names for the core group only to a bylaw.
func canBeGroup(name string) bool {
	return name == "" || name == wildcard || name != "core" && name != "v1" && validation.IsDNS1123Subdomain(name) == nil
}

var kindName = regexp.MustCompile(`^(\*|[A-Z][A-Za-z0-9-]*)$`)

// checkKinds warns of the names that no request has, which Gatekeeper takes in silence.
func checkKinds(at convert.Source, entries []kinds) (warnings diag.List) {
	warn := func(at convert.Source, names []string, possible func(string) bool, remedy string) {
		for i, name := range names {
			if !possible(name) {
				warnings = append(warnings, at.Index(i).Diagnostic(diag.Warning, "empty-rule", fmt.Sprintf("%q matches no request", name), remedy))
			}
		}
	}
	for i, entry := range entries {
		warn(at.Index(i).Key("apiGroups"), entry.APIGroups, canBeGroup, `write a group without its version, and "" for the core group`)
		warn(at.Index(i).Key("kinds"), entry.Kinds, kindName.MatchString, "write a kind as objects do, such as Pod")
	}
	return warnings
}

// subresourceKind is a kind, and the subresources whose requests hold an object of it.
type subresourceKind struct {
	group, kind string
	resources   []string
}

// subresources are those that Gatekeeper's webhook is registered for.
var subresources = []subresourceKind{
	{"", "Pod", []string{"pods/ephemeralcontainers", "pods/resize"}},
	{"", "Service", []string{"services/status"}},
	{"", "Binding", []string{"pods/binding"}},
	{"policy", "Eviction", []string{"pods/eviction"}},
	{"autoscaling", "Scale", []string{"apps/deployments/scale", "apps/replicasets/scale", "apps/statefulsets/scale", "replicationcontrollers/scale"}},
	{"", "PodExecOptions", []string{"pods/exec"}},
	{"", "PodAttachOptions", []string{"pods/attach"}},
	{"", "PodPortForwardOptions", []string{"pods/portforward"}},
	{"", "PodProxyOptions", []string{"pods/proxy"}},
	{"", "ServiceProxyOptions", []string{"services/proxy"}},
	{"", "NodeProxyOptions", []string{"nodes/proxy"}},
}

// targets is the resources of a match, and the kinds whose resources are not known.
type targets struct {
	resources, kinds []string
	// open is true if the scope of some target is not known.
	open bool
	// cluster is true if some target is known to lie outside all namespaces.
	cluster bool
}

func orWildcard(list []string) []string {
	if len(list) == 0 || slices.Contains(list, wildcard) {
		return []string{wildcard}
	}
	return list
}

// groupKinds multiplies out the groups and kinds of a match. Either part may be a wildcard.
func (m match) groupKinds() (all []runtimeschema.GroupKind) {
	if len(m.Kinds) == 0 {
		m.Kinds = []kinds{{}}
	}
	for _, entry := range m.Kinds {
		for _, group := range orWildcard(entry.APIGroups) {
			for _, kind := range orWildcard(entry.Kinds) {
				k := runtimeschema.GroupKind{Group: group, Kind: kind}
				if group == wildcard && kind == "Pod" {
					k.Group = "" // As everywhere in a bylaw.
				}
				all = append(all, k)
			}
		}
	}
	return all
}

func (m match) targets(catalog *schema.Catalog, connects bool) (found targets) {
	for _, k := range m.groupKinds() {
		if canBeGroup(k.Group) && kindName.MatchString(k.Kind) {
			found.add(k.Group, k.Kind, m.Scope, catalog, connects)
		}
	}
	return found
}

func (t *targets) add(group, kind string, scope admissionv1.ScopeType, catalog *schema.Catalog, connects bool) {
	put := func(list *[]string, entries ...string) { *list = convert.Union(*list, entries...) }
	is := func(pattern, name string) bool { return pattern == wildcard || pattern == name }
	known := slices.IndexFunc(catalog.Kinds(), func(k schema.Kind) bool { return k.Group == group && k.Kind == kind })
	switch {
	case known >= 0:
		k := catalog.Kinds()[known]
		if scope == admissionv1.ClusterScope && k.Namespaced || scope == admissionv1.NamespacedScope && !k.Namespaced {
			return
		}
		t.cluster = t.cluster || !k.Namespaced && k.Kind != "Namespace"
		put(&t.resources, strings.TrimPrefix(group+"/"+k.Resource, "/"))
	case kind == wildcard:
		t.open = true
		put(&t.resources, cmp.Or(group, "core")+"/*/*")
	case isStray(catalog, group, kind):
	default:
		t.open = true
		put(&t.kinds, cmp.Or(group, "core")+"/"+kind)
	}
	for _, s := range subresources {
		if is(group, s.group) && is(kind, s.kind) && (connects || !strings.HasSuffix(s.kind, "Options")) {
			t.open = t.open || scope == admissionv1.ClusterScope
			put(&t.resources, s.resources...)
		}
	}
}

// isStray reports whether a known kind is paired with a built-in group that has no resource for
// it. A list of groups and a list of kinds multiply out to many such pairs.
func isStray(catalog *schema.Catalog, group, kind string) bool {
	builtInGroup, knownKind := false, slices.ContainsFunc(subresources, func(c subresourceKind) bool { return c.kind == kind })
	for _, k := range catalog.Kinds() {
		if k.Group == group && k.Kind == kind {
			return false
		}
		builtInGroup, knownKind = builtInGroup || k.BuiltIn && k.Group == group, knownKind || k.Kind == kind
	}
	return builtInGroup && knownKind
}
