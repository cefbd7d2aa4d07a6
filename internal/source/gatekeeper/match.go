package gatekeeper

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/schema"
	"github.com/bylaw-dev/bylaw/internal/source/convert"
)

const wildcard = "*"

type match struct {
	Kinds              []kinds               `json:"kinds"`
	Scope              admissionv1.ScopeType `json:"scope"`
	Name               string                `json:"name"`
	Namespaces         []string              `json:"namespaces"`
	ExcludedNamespaces []string              `json:"excludedNamespaces"`
	LabelSelector      *metav1.LabelSelector `json:"labelSelector"`
	NamespaceSelector  *metav1.LabelSelector `json:"namespaceSelector"`
	// Source tells objects as they were sent from those that an ExpansionTemplate makes.
	Source string `json:"source"`
}

type kinds struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
}

// namePattern matches the names whose only wildcards are at their ends, and so mean the same to bylaw.
var namePattern = regexp.MustCompile(`^\*?[^*?]*\*?$`)

func (m match) check(at convert.Source) diag.List {
	return slices.Concat(
		convert.OneOf(at.Key("scope"), cmp.Or(m.Scope, wildcard), wildcard, admissionv1.ClusterScope, admissionv1.NamespacedScope),
		convert.OneOf(at.Key("source"), cmp.Or(m.Source, sourceAll), sourceAll, sourceOriginal, sourceGenerated),
		convert.CheckSelector(at.Key("labelSelector"), m.LabelSelector),
		convert.CheckSelector(at.Key("namespaceSelector"), m.NamespaceSelector),
		checkNames(at.Key("name"), m.Name),
		checkNames(at.Key("namespaces"), m.Namespaces...),
		checkNames(at.Key("excludedNamespaces"), m.ExcludedNamespaces...),
	)
}

func checkNames(at convert.Source, names ...string) (faults diag.List) {
	for _, name := range names {
		if !namePattern.MatchString(name) {
			faults = append(faults, at.Diagnostic(diag.Error, "invalid-match", fmt.Sprintf("%q may have a * only at its start and its end", name), ""))
		}
	}
	return faults
}

// carriers are the subresources whose requests hold an object of one kind.
type carriers struct {
	group, kind string
	resources   []string
}

// subresources are those that Gatekeeper's webhook is registered for.
var subresources = []carriers{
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

func (m match) targets(catalog *schema.Catalog, connects bool) targets {
	entries := m.Kinds
	if len(entries) == 0 {
		entries = []kinds{{}}
	}
	var found targets
	for _, entry := range entries {
		for _, group := range orWildcard(entry.APIGroups) {
			for _, kind := range orWildcard(entry.Kinds) {
				found.add(group, kind, m.Scope, catalog, connects)
			}
		}
	}
	return found
}

func (t *targets) add(group, kind string, scope admissionv1.ScopeType, catalog *schema.Catalog, connects bool) {
	put := func(list *[]string, entries ...string) {
		for _, entry := range entries {
			if !slices.Contains(*list, entry) {
				*list = append(*list, entry)
			}
		}
	}
	if group == wildcard && kind == "Pod" {
		group = "" // As everywhere in a bylaw.
	}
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
	builtInGroup, knownKind := false, slices.ContainsFunc(subresources, func(c carriers) bool { return c.kind == kind })
	for _, k := range catalog.Kinds() {
		if k.Group == group && k.Kind == kind {
			return false
		}
		builtInGroup, knownKind = builtInGroup || k.BuiltIn && k.Group == group, knownKind || k.Kind == kind
	}
	return builtInGroup && knownKind
}

// apply sets the match and exclusions of a bylaw. It returns false if nothing can match.
func (m match) apply(d *convert.Draft, at convert.Source, found targets, operations []admissionv1.OperationType) bool {
	if len(operations) == 0 {
		operations = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}
	}
	var alternatives []v1alpha1.Selector
	if found.resources != nil {
		alternatives = append(alternatives, v1alpha1.Selector{Resources: found.resources, Operations: operations})
	}
	if found.kinds != nil {
		alternatives = append(alternatives, v1alpha1.Selector{Kinds: found.kinds, Operations: operations})
	}
	d.Origins.Add(fieldpath.Of("spec", "match"), at)
	d.Spec.Match = convert.AnyOf(alternatives)
	selector := &d.Spec.Match.Selector
	if convert.Selects(m.LabelSelector) {
		selector.ObjectSelector = m.LabelSelector
	}
	if convert.Selects(m.NamespaceSelector) {
		selector.NamespaceSelector = m.NamespaceSelector
	}
	condition := func(name string, test expr.Expr) {
		selector.Conditions = append(selector.Conditions, v1alpha1.Condition{Name: name, Expression: convert.Print(test)})
	}
	if found.open && m.Scope != "" && m.Scope != wildcard {
		condition("scope", convert.ScopeTest(m.Scope))
	}
	// Where the API server makes up the name, the prefix that it was given is a prefix of it too.
	if m.Name != "" {
		selector.Names = []string{m.Name}
	}
	// An object outside all namespaces passes Gatekeeper's list of namespaces.
	if len(m.Namespaces) > 0 && (found.open || found.cluster) && m.Scope != admissionv1.NamespacedScope {
		namespace := expr.Template(`request.namespace`)
		condition("namespaces", expr.Or(expr.Template(`!has(request.namespace)`), expr.Glob(namespace, m.Namespaces...)))
	} else {
		selector.Namespaces = m.Namespaces
	}
	if len(m.ExcludedNamespaces) > 0 {
		d.Spec.Exclude = append(d.Spec.Exclude, convert.InNamespaces(m.ExcludedNamespaces))
	}
	return alternatives != nil
}
