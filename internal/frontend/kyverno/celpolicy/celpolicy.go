// Package celpolicy turns the CEL policies of Kyverno, in the group policies.kyverno.io, into bylaws.
package celpolicy

import (
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// The kinds. Each kind of policy has a second form, with the prefix namespaced.
const (
	kindValidating = "ValidatingPolicy"
	kindMutating   = "MutatingPolicy"
	kindGenerating = "GeneratingPolicy"
	kindException  = "PolicyException"
	namespaced     = "Namespaced"
)

// otherKinds holds the kinds that no bylaw can stand for. Each has a Namespaced form too.
var otherKinds = map[string]struct{ id, purpose string }{
	"ImageValidatingPolicy": {"unsupported-signature", "verifying image signatures in a registry"},
	"DeletingPolicy":        {"unsupported-deletion", "deleting objects by the clock"},
}

// Reads reports whether Translate takes objects of the kind, in whatever version.
func Reads(kind runtimeschema.GroupVersionKind) bool { return kind.Group == "policies.kyverno.io" }

// translator holds what the policies share. Nothing changes it while they are translated.
type translator struct {
	convert.Input
	settings   settings.Settings
	lowerer    *convert.Lowerer
	exceptions []*exception
}

// home returns the namespace of a namespaced policy. It is empty for any other.
func (t *translator) home(policy *manifest.Object) string {
	if strings.HasPrefix(policy.GetKind(), namespaced) {
		return t.NamespaceOf(policy)
	}
	return ""
}

// Translate turns validating policies into bylaws, with the exceptions that name them.
func Translate(in convert.Input) convert.Result {
	var result convert.Result
	in.Lookups = &convert.Lookups{}
	t := &translator{Input: in, lowerer: convert.NewLowerer(in.Version)}
	var faults diag.List
	t.settings, faults = settings.Of(in)
	result.Report(faults...)
	for _, object := range result.Distinct(in.Policies, kindException) {
		t.readException(&result, object)
	}
	objects, names := result.Distinct(in.Policies, kindValidating), convert.Names{}
	for _, object := range objects {
		names[object.GetName()] = true
	}
	objects = append(objects, result.Distinct(in.Policies, namespaced+kindValidating)...)
	for _, p := range parallel.Map(objects, t.translate) {
		for _, part := range p.forControllers {
			part.draft.Rename(names.Take(part.draft.Name + part.suffix))
			p.finish(part.draft, part.body)
		}
		result.Append(p.Result)
	}
	mutating := slices.Concat(result.Distinct(in.Policies, kindMutating), result.Distinct(in.Policies, namespaced+kindMutating))
	for _, p := range parallel.Map(mutating, t.translateMutating) {
		p.AvoidNames(result.Bylaws, "mutatingpolicy")
		result.Append(p.Result)
	}
	objects = append(objects, mutating...)
	for _, object := range slices.Concat(result.Distinct(in.Policies, kindGenerating), result.Distinct(in.Policies, namespaced+kindGenerating)) {
		generating := t.translateGenerating(object)
		generating.AvoidNames(result.Bylaws, "generatingpolicy")
		result.Append(generating)
		objects = append(objects, object)
	}
	in.Lookups.Declare(result.Bylaws)
	t.settings.Apply(&result, in.Catalog)
	for _, e := range t.exceptions {
		if slices.ContainsFunc(objects, e.names) {
			result.Converted(e.at, "", e.differences...)
		} else {
			result.Skipped(e.at, "", "the exception names none of the validating policies that were given")
		}
	}
	known := []string{kindValidating, namespaced + kindValidating, kindMutating, namespaced + kindMutating, kindGenerating, namespaced + kindGenerating, kindException}
	for _, object := range in.Policies {
		if other, ok := otherKinds[strings.TrimPrefix(object.GetKind(), namespaced)]; ok {
			result.RefuseKind(object, other.id, other.purpose)
		} else if !slices.Contains(known, object.GetKind()) {
			result.RefuseUnknownKind(object, known)
		}
	}
	return result
}
