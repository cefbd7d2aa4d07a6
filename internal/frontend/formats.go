package frontend

import (
	"slices"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/gatekeeper"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/celpolicy"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// format is one engine's way to write policy.
type format struct {
	reads func(runtimeschema.GroupVersionKind) bool
	load  func(*Set, []*manifest.Object)
}

// formats lists what Load understands. An object belongs to the first format that reads its kind.
var formats = []format{
	{isBylaw, (*Set).loadBylaws},
	{isNative, (*Set).loadNative},
	{gatekeeper.Reads, translated("gatekeeper", gatekeeper.Translate)},
	{celpolicy.Reads, translated("validatingpolicy", celpolicy.Translate)},
	{kyverno.Reads, translated("kyverno", kyverno.Translate)},
}

func formatOf(kind runtimeschema.GroupVersionKind) int {
	return slices.IndexFunc(formats, func(f format) bool { return f.reads(kind) })
}

// translated loads a format through its translator. Policies of different formats may share a name,
// as they may in a cluster. The bylaw of the later one then has the prefix before it.
func translated(prefix string, translate func(convert.Input) convert.Result) func(*Set, []*manifest.Object) {
	return func(s *Set, policies []*manifest.Object) {
		result := translate(convert.Input{
			Policies: policies, Context: s.Context, Catalog: s.Catalog, Namespace: s.Options.Namespace, Options: s.Options.Options, Trees: &expr.Trees{},
		})
		keepMeaning(result.Bylaws)
		result.AvoidNames(s.Bylaws, prefix)
		s.Append(result)
	}
}

// Judges reports whether an object can refuse others: a policy can, and so can a CRD.
func Judges(o *manifest.Object) bool {
	return formatOf(o.GroupVersionKind()) >= 0 && !isRequest(o) || o.GroupVersionKind() == CRDKind
}
