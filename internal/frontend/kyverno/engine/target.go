package engine

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// kindSelector is an entry of `kinds`. Each part is a glob.
type kindSelector struct{ group, version, Kind, Subresource string }

// Names of kinds.
const (
	wildcard = "*"
	KindPod  = "Pod"
)

// parseKind reads an entry of `kinds`, or rejects it.
func parseKind(text string) kindSelector {
	kind, ok := settings.ParseKind(text)
	if !ok {
		symbolic.Reject("invalid-match", "%q is not [[group/]version/]Kind[/subresource]", text)
	}
	return kindSelector{kind.Group, kind.Version, kind.Kind, kind.Subresource}
}

// covers tests whether a request for the target is one for the selector.
func (k kindSelector) covers(t kindSelector) expr.Expr {
	part := func(wanted, known, field string) expr.Expr {
		if !expr.IsGlob(known) || wanted == known {
			return expr.Bool(expr.MatchesGlob(known, wanted))
		}
		return expr.Glob(expr.Template(field), wanted)
	}
	return expr.And(part(k.group, t.group, "request.kind.group"), part(k.version, t.version, "request.kind.version"),
		part(k.Kind, t.Kind, "request.kind.kind"), part(k.Subresource, t.Subresource, `request.?subResource.orValue("")`))
}

// Target is a set of resources whose requests have one type.
type Target struct {
	kindSelector
	// Written is the entry of `kinds` that it comes from.
	Written string
	// Selector holds its kinds or resources, and the conditions that make up for what those cannot say.
	Selector   v1alpha1.Selector
	operations []admissionv1.OperationType
	Typ        symbolic.Type
	// BuiltIn is set if typ comes from the schema of a built-in kind, and custom if the kind is not built in.
	BuiltIn, Custom bool
	// Schemas holds those of the kind's versions that are known.
	Schemas []*schema.Type
	// Namespaced is false if that is not known.
	Namespaced bool
	// Controllers holds the kinds whose pod templates a target that is Pod also stands for.
	Controllers []string
}

// Has reports whether requests for the target can have an operation.
func (t *Target) Has(operation admissionv1.OperationType) bool {
	return slices.Contains(t.operations, operation)
}

// IsPod reports whether the target is Pods themselves.
func (t *Target) IsPod() bool { return t.BuiltIn && t.Kind == KindPod && t.Subresource == "" }

// Targets resolves an entry of `kinds`. Kyverno takes a kind without a group to be in every group.
// That holds here for the groups that are known to have it, and for any group if none is.
func (t *Translator) Targets(written string) []*Target {
	k := parseKind(written)
	var targets []*Target
	if !expr.IsGlob(k.Kind) {
		for _, kind := range t.Catalog.Kinds() {
			seen := slices.ContainsFunc(targets, func(other *Target) bool { return other.group == kind.Group })
			if kind.Kind != k.Kind || !expr.MatchesGlob(kind.Group, k.group) || !expr.MatchesGlob(kind.Version, k.version) || seen {
				continue
			}
			targets = append(targets, t.knownTarget(k, kind))
		}
	}
	if len(targets) == 0 {
		targets = []*Target{t.unknownTarget(k)}
	}
	for _, target := range targets {
		target.Written = written
		if _, err := policy.Targets(target.Selector, t.Catalog); err != nil {
			symbolic.Reject("invalid-match", "%v", err)
		}
	}
	return targets
}

func (t *Translator) knownTarget(k kindSelector, kind schema.Kind) *Target {
	found := &Target{kindSelector: k, operations: schema.Operations(k.Subresource), Typ: customType, Custom: !kind.BuiltIn}
	found.group = kind.Group
	if expr.IsGlob(k.version) {
		found.version = wildcard
	}
	group := cmp.Or(kind.Group, "core")
	versions := 0
	for _, other := range t.Catalog.Kinds() {
		if other.Kind == kind.Kind && other.BuiltIn {
			versions++
		}
		if other.GroupKind() == kind.GroupKind() && expr.MatchesGlob(other.Version, k.version) {
			found.Schemas = append(found.Schemas, t.Catalog.Type(other))
		}
	}
	switch {
	case k.Subresource != "":
		found.Selector.Resources = []string{group + "/" + found.version + "/" + kind.Resource + "/" + k.Subresource}
		i := slices.IndexFunc(t.Catalog.Subresources(kind), func(s schema.Subresource) bool { return s.Name == k.Subresource })
		if i < 0 {
			return found
		}
		kind.GroupVersionKind = t.Catalog.Subresources(kind)[i].Kind
	case kind.BuiltIn && versions == 1:
		found.Selector.Kinds, found.version = []string{kind.Kind}, kind.Version
	default:
		found.Selector.Kinds = []string{strings.Replace(group+"/"+found.version+"/"+kind.Kind, "/*/", "/", 1)}
	}
	if !kind.BuiltIn && k.Subresource == "" {
		found.Typ = crdType(found.Schemas, t.nullIn(kind))
	}
	if typ := t.Catalog.Type(kind); kind.BuiltIn && typ != nil && (versions == 1 || !expr.IsGlob(found.version) || k.Subresource != "") {
		found.Typ, found.BuiltIn = objectType(typ, kind.Group), true
	}
	found.Namespaced = kind.BuiltIn && kind.Namespaced
	return found
}

// nullIn returns Null if the CRD of a kind lets any field be null, and otherwise no kind: the API server then drops each null.
func (t *Translator) nullIn(kind schema.Kind) symbolic.Kind {
	for _, o := range t.Context {
		if o.GetKind() == "CustomResourceDefinition" && o.GetName() == kind.Resource+"."+kind.Group && !Mentions(o.Object, `"nullable":true`) {
			return 0
		}
	}
	return symbolic.Null
}

func (t *Translator) unknownTarget(k kindSelector) *Target {
	found := &Target{kindSelector: k, operations: schema.Operations(k.Subresource), Typ: customType, Custom: true}
	wide := k
	for _, part := range []*string{&wide.group, &wide.version, &wide.Kind, &wide.Subresource} {
		if expr.IsGlob(*part) {
			*part = wildcard
		}
	}
	prefix := cmp.Or(wide.group, "core") + "/" + wide.version + "/"
	if k.Subresource == "" {
		found.Selector.Kinds = []string{strings.Replace(strings.Replace(prefix+wide.Kind, "/*/", "/", 1), "*/*", wildcard, 1)}
		if wide.version != wildcard {
			found.Selector.Kinds = []string{prefix + wide.Kind}
		}
	} else {
		if k.Subresource != strings.ToLower(k.Subresource) {
			symbolic.Reject("invalid-match", "Kyverno reads %s as the kind and %s as its subresource; write group/version/Kind, with * for any version", k.Kind, k.Subresource)
		}
		if k.Kind != wildcard && k.Subresource != "status" {
			symbolic.Refuse("unknown-kind", "a request for %s/%s does not say which kind it is for; give the CRD of %s with --with", k.Kind, k.Subresource, k.Kind)
		}
		found.Selector.Resources, wide.Kind = []string{prefix + "*/" + wide.Subresource}, wildcard
	}
	if test := k.covers(wide); !expr.IsBool(test, true) {
		found.Selector.Conditions = []v1alpha1.Condition{{Expression: t.Trees.Print(test)}}
	}
	return found
}
