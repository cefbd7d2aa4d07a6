// Package celpolicy turns the CEL policies of Kyverno, in the group policies.kyverno.io, into bylaws.
package celpolicy

import (
	"fmt"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/manifest"
	"github.com/bylaw-dev/bylaw/internal/source/convert"
)

const (
	kindPolicy     = "ValidatingPolicy"
	kindNamespaced = "NamespacedValidatingPolicy"
	kindException  = "PolicyException"
)

// otherKinds holds the kinds that no bylaw can stand for. Each has a Namespaced form too.
var otherKinds = map[string]struct{ id, purpose string }{
	"MutatingPolicy":        {"unsupported-mutation", "mutation"},
	"GeneratingPolicy":      {"unsupported-generation", "generating resources"},
	"ImageValidatingPolicy": {"unsupported-signature", "verifying image signatures in a registry"},
	"DeletingPolicy":        {"unsupported-deletion", "deleting objects by the clock"},
}

// Reads reports whether Translate takes objects of the kind, in whatever version.
func Reads(kind runtimeschema.GroupVersionKind) bool { return kind.Group == "policies.kyverno.io" }

type translator struct {
	convert.Input
	convert.Result
	lowerer    *convert.Lowerer
	names      convert.Names
	exceptions []*exception
}

// Translate turns validating policies into bylaws, with the exceptions that name them.
func Translate(in convert.Input) convert.Result {
	t := &translator{Input: in, lowerer: convert.NewLowerer(in.Version), names: convert.Names{}}
	for _, object := range t.Distinct(in.Policies, kindException) {
		t.readException(object)
	}
	policies := t.Distinct(in.Policies, kindPolicy)
	for _, object := range policies {
		t.names[object.GetName()] = true
	}
	for _, object := range slices.Concat(policies, t.Distinct(in.Policies, kindNamespaced)) {
		t.translate(object)
	}
	for _, e := range t.exceptions {
		t.accountException(e)
	}
	for _, object := range in.Policies {
		t.refuseOther(object)
	}
	return t.Result
}

func (t *translator) refuseOther(object *manifest.Object) {
	kind, at := object.GetKind(), convert.At(object)
	if other, ok := otherKinds[strings.TrimPrefix(kind, "Namespaced")]; ok {
		t.RefuseKind(object, other.id, other.purpose)
	} else if known := []string{kindPolicy, kindNamespaced, kindException}; !slices.Contains(known, kind) {
		t.Refused(at, "", at.Key("kind").Diagnostic(diag.Error, "unknown-kind",
			fmt.Sprintf("policies.kyverno.io has no kind %s", kind), diag.Suggest(kind, known)))
	}
}
