package kyverno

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

// scope is what the variables at one place in a rule can read.
type scope struct {
	view
	names map[string]symbolic.Value
	loads []load
	// element is what a pattern is matched against in place of the object, where it is not null.
	element symbolic.Value
	// depth counts the loops around the place.
	depth int
	// byOperation is set if the rule's context has read the operation or the old object.
	byOperation bool
}

// load is a context entry that may fail. Kyverno loads it once a query mentions its name.
type load struct {
	mention *regexp.Regexp
	fails   expr.Expr
}

// scope returns that of the rule itself.
func (v view) scope() scope {
	before := v.operationReads
	s := scope{view: v, element: symbolic.Nil}.withContext(v.at.Path.Key("context"), v.Context)
	s.byOperation = v.operationReads != before
	return s
}

func (s scope) with(name string, value symbolic.Value) scope {
	names := map[string]symbolic.Value{}
	maps.Copy(names, s.names)
	names[name], s.names = value, names
	return s
}

func (s scope) context() jmespath.Context {
	return jmespath.Context{
		Root: symbolic.Record("the context", func(name string) (symbolic.Value, expr.Expr) {
			if value, ok := s.names[name]; ok {
				return value, expr.True
			}
			return s.builtInVariable(name)
		}),
		Load: func(query string) expr.Expr {
			if strings.Contains(query, "images") && strings.Contains(query, "jsonPointer") {
				symbolic.Refuse("unsupported-variable", "the jsonPointer of an image is not translated")
			}
			fails := expr.False
			for _, l := range s.loads {
				if !expr.IsBool(l.fails, false) && l.mention.MatchString(query) {
					fails = expr.Or(fails, l.fails)
				}
			}
			return fails
		},
		Respell:  s.respell,
		Deleting: s.operation == admissionv1.Delete,
		Differs:  func(difference string) { s.differs("%s", difference) },
	}
}

func (s scope) withContext(at fieldpath.Path, entries []contextEntry) scope {
	for i, entry := range entries {
		result := symbolic.At(at.Index(i), func() jmespath.Result {
			if entry.ConfigMap != nil {
				return s.configMap(entry)
			}
			return s.variable(entry)
		})
		s = s.with(entry.Name, result.Value)
		mention := regexp.MustCompile(`(^|[^.0-9A-Za-z])` + regexp.QuoteMeta(strings.ToValidUTF8(entry.Name, "")) + `\b`)
		s.loads = append(slices.Clip(s.loads), load{mention, simplify.Simplify(symbolic.Bounded(result.Fails))})
	}
	return s
}

// variable returns the value of a context variable. It is an error for that to be null.
func (s scope) variable(entry contextEntry) jmespath.Result {
	spec, context := entry.Variable, s.context()
	fallback, given := context.Substitute(spec.Default), context.Substitute(spec.Value)
	value, fails := fallback.Value, expr.Or(fallback.Fails, given.Fails)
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
	}
	return jmespath.Result{Value: value.Only(symbolic.NotNull), Fails: expr.Or(fails, value.Is(symbolic.Null))}
}

// configMap makes a ConfigMap the parameters of the bylaw. It stays a reference, so that edits
// take effect at once, as they do in Kyverno.
func (s scope) configMap(entry contextEntry) jmespath.Result {
	constant := func(written string) string {
		value, ok := s.context().Substitute(written).ConstantText()
		if !ok {
			symbolic.Refuse("unsupported-lookup", "the configMap of the context entry %s is chosen by the request, which is a lookup; "+
				"a bylaw takes its parameters from one ConfigMap", entry.Name)
		}
		return value
	}
	name, namespace := constant(entry.ConfigMap.Name), cmp.Or(constant(entry.ConfigMap.Namespace), s.namespace, "default")
	reference := v1alpha1.ConfigMapParams{Namespace: namespace, Name: name, Delivery: v1alpha1.DeliveryReference}
	switch {
	case name == "":
		symbolic.Reject("missing-field", "the configMap needs a name")
	case s.namespace != "" && namespace != s.namespace:
		symbolic.Reject("invalid-value", "a Policy may read only a ConfigMap in its own namespace")
	case s.params != nil && *s.params.ConfigMap != reference:
		symbolic.Refuse("unsupported-lookup", "the rule reads a second configMap, and a bylaw takes its parameters from one; merge the two")
	}
	s.params = &v1alpha1.Params{ConfigMap: &reference}
	s.differs("the ConfigMap %s/%s is the bylaw's parameters: it must exist before any request that the rule matches, and needs the label %s=%s",
		namespace, name, v1alpha1.LabelParams, v1alpha1.ParamsCluster)
	return jmespath.Result{Fails: expr.False, Value: symbolic.Record("the ConfigMap "+entry.Name, func(key string) (symbolic.Value, expr.Expr) {
		if key == "metadata" {
			symbolic.Refuse("unsupported-variable", "only the data of the ConfigMap %s can be read", entry.Name)
		}
		return symbolic.Of(expr.Ident("params"), mapOf(text, symbolic.Plain)), expr.Bool(key == "data")
	})}
}
