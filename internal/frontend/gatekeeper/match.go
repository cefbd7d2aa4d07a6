package gatekeeper

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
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

// namePattern matches the names whose only wildcards are at their ends, and so mean the same to bylaw.
var namePattern = regexp.MustCompile(`^\*?[^*?]*\*?$`)

func (m match) check(at convert.Source) diag.List {
	return slices.Concat(
		convert.OneOf(at.Key("scope"), cmp.Or(m.Scope, wildcard), wildcard, admissionv1.ClusterScope, admissionv1.NamespacedScope),
		convert.OneOf(at.Key("source"), cmp.Or(m.Source, sourceAll), sourceAll, sourceOriginal, sourceGenerated),
		convert.CheckSelector(at.Key("labelSelector"), m.LabelSelector),
		convert.CheckSelector(at.Key("namespaceSelector"), m.NamespaceSelector),
		checkKinds(at.Key("kinds"), m.Kinds),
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
	convert.Narrow(&d.Spec.Match, m.NamespaceSelector, m.LabelSelector)
	condition := func(name string, test expr.Expr) {
		selector.Conditions = append(selector.Conditions, v1alpha1.Condition{Name: name, Expression: d.Trees.Print(test)})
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
