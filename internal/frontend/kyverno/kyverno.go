// Package kyverno turns Kyverno's ClusterPolicy and Policy, and the PolicyExceptions for them, into bylaws.
// Package engine holds what all rules share, and each type of rule has a package and a row in ruleTypes.
package kyverno

import (
	"slices"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/lookup"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// Reads reports whether a kind is for Translate.
func Reads(kind runtimeschema.GroupVersionKind) bool {
	return kind.Group == "kyverno.io" && kind.Kind != lookup.GlobalKind
}

// otherKinds says what Kyverno's remaining kinds are for, by the id of the refusal and in words.
var otherKinds = map[string][2]string{
	"CleanupPolicy":        {"unsupported-deletion", "deleting objects"},
	"ClusterCleanupPolicy": {"unsupported-deletion", "deleting objects"},
	"UpdateRequest":        {"unsupported-generation", "generating objects"},
}

// Translate turns the policies of the input into bylaws.
func Translate(in convert.Input) convert.Result {
	var result convert.Result
	in.Lookups = &convert.Lookups{}
	known := []string{engine.KindClusterPolicy, engine.KindPolicy, engine.KindException}
	for _, object := range in.Policies {
		if why, ok := otherKinds[object.GetKind()]; ok {
			result.RefuseKind(object, why[0], why[1])
		} else if !slices.Contains(known, object.GetKind()) {
			result.RefuseUnknownKind(object, known)
		}
	}
	supplied := slices.DeleteFunc(slices.Clone(in.Context), func(o *manifest.Object) bool { return !Reads(o.GroupVersionKind()) })
	t := engine.NewTranslator(in, ruleTypes, lookup.Load, &result, slices.Concat(in.Policies, supplied))
	objects, names := slices.Concat(result.Distinct(in.Policies, engine.KindClusterPolicy), result.Distinct(in.Policies, engine.KindPolicy)), convert.Names{}
	for _, object := range objects {
		names[object.GetName()] = true // A policy's own name is never given to a part of another.
	}
	policies := parallel.Map(objects, t.Translate)
	for _, p := range policies {
		p.Account(assemble(p, names))
		result.Append(p.Result)
	}
	in.Lookups.Declare(result.Bylaws)
	t.Settings.Apply(&result, in.Catalog)
	for _, e := range t.Exceptions {
		e.Account(&result, policies)
	}
	return result
}
