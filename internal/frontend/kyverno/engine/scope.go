package engine

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Scope is what the variables at one place in a rule can read.
type Scope struct {
	View
	names map[string]symbolic.Value
	loads []load
	// Item is what a pattern is matched against in place of the object, where it is not null.
	Item symbolic.Value
	// Depth counts the loops around the place.
	Depth int
	// Bind, if set, may give the value of a context variable a name of its own.
	Bind func(name string, value jmespath.Result) jmespath.Result
}

// load is a context entry that may fail. Kyverno loads it once a query mentions its name.
type load struct {
	mention *regexp.Regexp
	fails   expr.Expr
	// missing tests whether the error is that of an absent key.
	missing expr.Expr
}

// NewScope returns that of the rule itself.
func (v View) NewScope() Scope {
	return Scope{View: v, Item: symbolic.Nil}.WithContext(v.At.Path.Key("context"), v.Context)
}

// With returns the scope with one more name.
func (s Scope) With(name string, value symbolic.Value) Scope {
	names := map[string]symbolic.Value{}
	maps.Copy(names, s.names)
	names[name], s.names = value, names
	return s
}

// Variables returns what substitutes {{ }} variables and runs JMESPath in the scope.
func (s Scope) Variables() jmespath.Context {
	return jmespath.Context{
		Root: symbolic.Record("the context", func(name string) (symbolic.Value, expr.Expr) {
			if value, ok := s.names[name]; ok {
				return value, expr.True
			}
			return s.builtInVariable(name)
		}),
		Load: func(query string) (fails, missing expr.Expr) {
			if strings.Contains(query, "images") && (strings.Contains(query, "jsonPointer") || strings.Contains(query, "imagePullSecrets")) {
				symbolic.Refuse("unsupported-variable", "the jsonPointer and imagePullSecrets of an image are not translated")
			}
			fails, missing = expr.False, expr.False
			for _, l := range s.loads {
				if !expr.IsBool(l.fails, false) && l.mention.MatchString(query) {
					fails, missing = expr.Or(fails, l.fails), expr.Or(missing, l.missing)
				}
			}
			return fails, missing
		},
		Respell:         respell,
		InController:    s.Type.InController,
		DefaultRegistry: s.Settings.DefaultRegistry,
		Deleting:        s.Operation == admissionv1.Delete,
		Differs:         func(difference string) { s.Differs("%s", difference) },
	}
}

// WithContext returns the scope with the entries that were written at a path.
func (s Scope) WithContext(at fieldpath.Path, entries []ContextEntry) Scope {
	for i, entry := range entries {
		result := symbolic.At(at.Index(i), func() jmespath.Result {
			if given, ok := s.Values[entry.Name]; ok && entry.Variable == nil {
				return jmespath.Result{Value: symbolic.Const(given), Fails: expr.False}
			}
			if entry.readsCluster() {
				return s.load(s, entry)
			}
			if s.Bind != nil {
				return s.Bind(entry.Name, s.variable(entry))
			}
			return s.variable(entry)
		})
		s = s.With(entry.Name, result.Value)
		mention := regexp.MustCompile(`(^|[^.0-9A-Za-z])` + regexp.QuoteMeta(strings.ToValidUTF8(entry.Name, "")) + `\b`)
		s.loads = append(slices.Clip(s.loads), load{mention, simplify.Simplify(symbolic.Bounded(result.Fails)), cmp.Or(result.Missing, expr.False)})
	}
	return s
}

// variable returns the value of a context variable. It is an error for that to be null.
func (s Scope) variable(entry ContextEntry) jmespath.Result {
	spec, context := entry.Variable, s.Variables()
	fallback, given := context.Substitute(spec.Default), context.Substitute(spec.Value)
	value, fails := fallback.Value, expr.Or(fallback.Fails, given.Fails)
	missing := expr.False
	switch {
	case spec.JMESPath == "" && spec.Value != nil:
		value = given.Value
	case spec.Value != nil:
		found, unresolved := context.Search(spec.JMESPath, &given.Value)
		value, fails = symbolic.Choose(found.Fails, value, found.Value), expr.Or(unresolved, fails)
	case spec.JMESPath != "":
		found, unresolved := context.Search(spec.JMESPath, nil)
		usable := simplify.Simplify(expr.And(simplify.Not(found.Fails), found.Is(symbolic.NotNull)))
		value, fails = symbolic.Choose(usable, found.Only(symbolic.NotNull), value), expr.Or(unresolved, fails)
		missing = expr.And(expr.Bool(spec.Default == nil), found.Missing)
	}
	return jmespath.Result{Value: value.Only(symbolic.NotNull), Fails: expr.Or(fails, value.Is(symbolic.Null)), Missing: missing}
}

// AsParams makes a ConfigMap of a fixed name the parameters of the bylaw. It stays a reference, so that edits
// take effect at once, as they do in Kyverno.
func (s Scope) AsParams(entry ContextEntry) jmespath.Result {
	constant := func(written string) string {
		value, ok := s.Variables().Substitute(written).ConstantText()
		if !ok {
			symbolic.Refuse("unsupported-lookup", "the configMap of the context entry %s is chosen by the request, which is a lookup; "+
				"a bylaw takes its parameters from one ConfigMap", entry.Name)
		}
		return value
	}
	name, namespace := constant(entry.ConfigMap.Name), cmp.Or(constant(entry.ConfigMap.Namespace), s.Namespace, "default")
	reference := v1alpha1.ConfigMapParams{Namespace: namespace, Name: name, Delivery: v1alpha1.DeliveryReference}
	switch {
	case name == "":
		symbolic.Reject("missing-field", "the configMap needs a name")
	case s.Namespace != "" && namespace != s.Namespace:
		symbolic.Reject("invalid-value", "a Policy may read only a ConfigMap in its own namespace")
	case s.params != nil && *s.params.ConfigMap != reference:
		symbolic.Refuse("unsupported-lookup", "the rule reads a second configMap, and a bylaw takes its parameters from one; merge the two")
	}
	s.params = &v1alpha1.Params{ConfigMap: &reference}
	s.Differs("the ConfigMap %s/%s is the bylaw's parameters: it must exist before any request that the rule matches, and needs the label %s=%s",
		namespace, name, v1alpha1.LabelParams, v1alpha1.ParamsCluster)
	return jmespath.Result{Fails: expr.False, Value: symbolic.Record("the ConfigMap "+entry.Name, func(key string) (symbolic.Value, expr.Expr) {
		if key == "metadata" {
			symbolic.Refuse("unsupported-variable", "only the data of the ConfigMap %s can be read", entry.Name)
		}
		return symbolic.Of(expr.Ident("params"), mapOf(text, symbolic.Plain)), expr.Bool(key == "data")
	})}
}
