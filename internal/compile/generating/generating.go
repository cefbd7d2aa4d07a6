// Package generating checks and compiles a bylaw's generate entries.
package generating

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

var generatePath = policy.SpecPath.Key("generate")

type compiler struct {
	*policy.Policy
	*diag.Collector
	result *admission.Generator
}

// Compile returns the generator of a policy, or nil if it has no generate entries.
func Compile(p *policy.Policy, f *diag.Collector) *admission.Generator {
	switch {
	case len(p.Spec.Generate) == 0:
		return nil
	case p.Tenant:
		f.Errorf("tenant-limit", generatePath, "a Bylaw cannot generate objects").Remedy = "use a ClusterBylaw, or let the objects propagate down your tree"
		return nil
	case p.Spec.Params != nil && p.Values == nil:
		f.Errorf("invalid-generate", policy.SpecPath.Key("params"), "a bylaw that generates takes no parameters by reference").Remedy = "read the object through a lookup"
	}
	c := &compiler{p, f, &admission.Generator{Bylaw: p.Name, Policy: p.ReportAs, Params: p.Values}}
	c.result.Triggers, c.result.Exempt, c.result.Selection = c.triggers(), c.exempt(), c.selection()
	for i, entry := range p.Spec.Generate {
		c.result.Entries = append(c.result.Entries, c.entry(generatePath.Index(i), entry))
	}
	return c.result
}

// triggers returns the kinds whose stored objects the bylaw looks at.
func (c *compiler) triggers() []schema.Kind {
	at := policy.SpecPath.Key("match")
	if len(policy.Intersect(c.Operations, []admissionv1.OperationType{admissionv1.Create, admissionv1.Update})) == 0 {
		c.Errorf("invalid-generate", at.Key("operations"), "objects are generated for stored objects, and %s leaves none", c.Operations)
	}
	var kinds []schema.Kind
	for _, target := range c.Match.AllTargets() {
		if kind := c.kindOf(at, target); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// kindOf returns the preferred version of a target, which must be one kind of stored object.
func (c *compiler) kindOf(at fieldpath.Path, target policy.Target) schema.Kind {
	if target.Subresource != "" || target.Kind == "" && (target.Resource == policy.Wildcard || target.Group == policy.Wildcard) {
		c.Errorf("invalid-generate", at, "%s is not one kind of stored object", target).Remedy = "name each kind, without wildcards and subresources"
	}
	if known := target.Known(c.Catalog); len(known) > 0 {
		return known[0]
	}
	version := strings.Trim(target.Version, policy.Wildcard)
	return schema.Kind{GroupVersionKind: runtimeschema.GroupVersionKind{Group: target.Group, Version: version, Kind: cmp.Or(target.Kind, target.Resource)}, Namespaced: true}
}

// exempt returns the system namespaces that the match does not name. A default-deny policy or a
// quota in one of them would stop the cluster, or bylaw.
func (c *compiler) exempt() []string {
	if c.Spec.ControlPlane == v1alpha1.ControlPlaneJudge {
		return nil
	}
	return slices.DeleteFunc([]string{metav1.NamespaceSystem, v1alpha1.SystemNamespace}, func(namespace string) bool {
		return slices.ContainsFunc(policy.SelectorsOf(c.Match), func(s policy.Selector) bool {
			return slices.Contains(s.Namespaces, namespace) || slices.Contains(s.Names, namespace)
		})
	})
}

// selection returns the bylaw that tells which entries apply to a stored object, and with which action.
func (c *compiler) selection() v1alpha1.BylawSpec {
	spec := v1alpha1.BylawSpec{
		Action: c.Spec.Action, ActionOverrides: c.Spec.ActionOverrides, Match: c.Spec.Match, Exclude: c.Spec.Exclude,
		PodControllers: v1alpha1.PodControllersNone, ControlPlane: v1alpha1.ControlPlaneJudge,
	}
	spec.Match.Operations = []admissionv1.OperationType{admissionv1.Create}
	spec.Match.AnyOf = slices.Clone(spec.Match.AnyOf)
	for i := range spec.Match.AnyOf {
		spec.Match.AnyOf[i].Operations = nil
	}
	if len(c.Values) > 0 {
		raw, _ := json.Marshal(c.Values) // They were read from JSON.
		spec.Params = &v1alpha1.Params{Values: &runtime.RawExtension{Raw: raw}}
	}
	var conditions []expr.Expr
	for _, e := range c.Expressions() {
		if e.Role == policy.RoleCondition {
			conditions = append(conditions, *e.Tree)
			c.checkCondition(e.At, *e.Tree)
		}
	}
	for i, v := range c.Variables {
		if c.reaches(expr.List(conditions...), v.Name) {
			spec.Variables = append(spec.Variables, c.Spec.Variables[i])
		}
	}
	var names []string
	for _, entry := range c.Spec.Generate {
		names, spec.Rules = append(names, entry.Name), append(spec.Rules, v1alpha1.Rule{Name: entry.Name, Require: "object == null"})
	}
	for i, exception := range c.Spec.Exceptions {
		disabled := slices.DeleteFunc(slices.Clone(exception.Rules), func(name string) bool { return !slices.Contains(names, name) })
		if !c.Expired[i] && (len(disabled) > 0 || len(exception.Rules) == 0) {
			spec.Exceptions = append(spec.Exceptions, v1alpha1.Exception{Name: exception.Name, Rules: disabled, Match: exception.Match})
		}
	}
	return spec
}

func (c *compiler) checkCondition(at fieldpath.Path, condition expr.Expr) {
	if c.Reads(condition, policy.NameLookups, policy.NameNow) {
		c.Errorf("invalid-generate", at, "the match of a bylaw that generates can read neither lookups nor now").Remedy = "test a lookup in the entry's `when`"
	}
	if len(c.Rules) > 0 && at.HasPrefix(policy.SpecPath.Key("exclude")) {
		return // It exempts some users from the rules, and no stored object.
	}
	c.checkStored(at, condition)
	for _, v := range c.Variables {
		if c.reaches(condition, v.Name) {
			c.checkStored(at, v.Expr)
		}
	}
}

// checkStored refuses what only a request has.
func (c *compiler) checkStored(at fieldpath.Path, e expr.Expr) {
	if slices.Contains(fieldsOf(e, policy.NameRequest), "userInfo") || expr.Reads(e, policy.NameAuthorizer) {
		c.Errorf("invalid-generate", at, "objects are generated from stored objects, which do not say who wrote them").Remedy =
			"let another bylaw `set` the user's name in an annotation, and read that"
	}
}

// reaches reports whether an expression reads a variable of the bylaw, itself or through others.
func (c *compiler) reaches(e expr.Expr, name string) bool {
	read := fieldsOf(e, policy.NameVariables)
	for _, v := range slices.Backward(c.Variables) {
		if slices.Contains(read, v.Name) {
			read = append(read, fieldsOf(v.Expr, policy.NameVariables)...)
		}
	}
	return slices.Contains(read, name)
}

// fieldsOf returns the NAME of each root.NAME in an expression.
func fieldsOf(e expr.Expr, root string) []string {
	var names []string
	for _, chain := range expr.Chains(expr.Reserve(e, root), root) {
		if len(chain.Steps) > 0 {
			names = append(names, chain.Steps[0].Key)
		}
	}
	return names
}
