package kyverno

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// check returns all the faults of a rule that show without translating it.
func (r *rule) check() diag.List {
	var faults diag.List
	refuse := func(given bool, at convert.Source, id, why, remedy string) {
		if given {
			faults = append(faults, at.Diagnostic(diag.Unsupported, id, why, remedy))
		}
	}
	const keep = "keep Kyverno for this rule"
	refuse(len(r.Mutate) > 0, r.at.Key("mutate"), "unsupported-mutation", "mutate changes objects, which a ValidatingAdmissionPolicy cannot do", keep)
	refuse(len(r.Generate) > 0, r.at.Key("generate"), "unsupported-generation", "generate creates objects, which a ValidatingAdmissionPolicy cannot do", keep)
	refuse(len(r.VerifyImages) > 0, r.at.Key("verifyImages"), "unsupported-signature",
		"verifyImages fetches image signatures from a registry, which the API server cannot do", keep)
	if faults != nil {
		return faults
	}
	if r.Name == "" || slices.ContainsFunc(r.earlier, func(other *rule) bool { return other.Name == r.Name }) {
		faults = append(faults, r.at.Key("name").Diagnostic(diag.Error, "invalid-value", "each rule needs a name of its own", ""))
	}
	v, at := r.Validate, r.at.Key("validate")
	if v == nil {
		return append(faults, r.at.Diagnostic(diag.Error, "missing-field", "the rule has no validate, mutate, generate or verifyImages", ""))
	}
	refuse(v.Manifests != nil, at.Key("manifests"), "unsupported-signature", "manifests verifies a signature, which the API server's CEL cannot do", keep)
	refuse(len(v.Assert) > 0, at.Key("assert"), "unsupported-assert", "assert trees are not translated", "write the rule with pattern, deny or cel")
	if v.Manifests == nil && len(v.Assert) == 0 && v.PodSecurity == nil && v.CEL == nil {
		faults = append(faults, v.check(at)...)
	}
	if len(r.Match.kinds()) == 0 {
		faults = append(faults, r.at.Key("match").Diagnostic(diag.Error, "invalid-match", "the match names no kind", ""))
	}
	return slices.Concat(faults, checkContext(r.at.Key("context"), r.Context), r.Match.check(r.at.Key("match")), r.Exclude.check(r.at.Key("exclude")),
		checkActions(at, "failureAction", v.FailureAction, v.FailureActionOverrides))
}

func (c Check) check(at convert.Source) diag.List {
	if c.Pattern == nil && c.AnyPattern == nil && c.Deny == nil && len(c.ForEach) == 0 {
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "there is nothing to check", "give it pattern, anyPattern, deny or foreach")}
	}
	var faults diag.List
	for i, loop := range c.ForEach {
		at := at.Key("foreach").Index(i)
		faults = slices.Concat(faults, checkContext(at.Key("context"), loop.Context), loop.check(at))
	}
	return faults
}

func checkContext(at convert.Source, entries []contextEntry) diag.List {
	var faults diag.List
	for i, entry := range entries {
		refuse := func(key, id, why string) {
			faults = append(faults, at.Index(i).Key(key).Diagnostic(diag.Unsupported, id,
				"the context entry "+entry.Name+" is "+why+", which the API server cannot do during admission", ""))
		}
		switch {
		case entry.APICall != nil:
			refuse("apiCall", "unsupported-lookup", "an apiCall, and so looks up other objects or calls a service")
		case entry.GlobalReference != nil:
			refuse("globalReference", "unsupported-lookup", "a globalReference, and so looks up other objects or calls a service")
		case entry.ImageRegistry != nil:
			refuse("imageRegistry", "unsupported-registry", "an imageRegistry, and so asks a registry about an image")
		case entry.Name == "" || entry.Variable == nil && entry.ConfigMap == nil:
			faults = append(faults, at.Index(i).Diagnostic(diag.Error, "missing-field", "a context entry needs a name and a source, such as variable", ""))
		}
	}
	return faults
}

func (m matchSpec) check(at convert.Source) diag.List {
	faults := m.Filter.check(at)
	for i, f := range m.Any {
		faults = append(faults, f.check(at.Key("any").Index(i))...)
	}
	for i, f := range m.All {
		faults = append(faults, f.check(at.Key("all").Index(i))...)
	}
	if len(m.Any) > 0 && len(m.All) > 0 {
		faults = append(faults, at.Diagnostic(diag.Error, "invalid-match", "a match may have any or all, and not both", ""))
	}
	return faults
}

func (f Filter) check(at convert.Source) diag.List {
	var faults diag.List
	for _, roles := range []struct {
		key   string
		names []string
	}{{"roles", f.Roles}, {"clusterRoles", f.ClusterRoles}} {
		if len(roles.names) > 0 {
			faults = append(faults, at.Key(roles.key).Diagnostic(diag.Unsupported, "unsupported-lookup",
				"matching on the user's "+roles.key+" needs a lookup of role bindings, which the API server cannot do during admission",
				"match on the user's groups with subjects, or ask the authorizer in a bylaw's conditions"))
		}
	}
	for i, subject := range f.Subjects {
		faults = append(faults, convert.OneOf(at.Key("subjects").Index(i).Key("kind"), subject.Kind, "User", "Group", "ServiceAccount")...)
	}
	at = at.Key("resources")
	for i, operation := range f.Resources.Operations {
		faults = append(faults, convert.OneOf(at.Key("operations").Index(i), operation, allOperations...)...)
	}
	return slices.Concat(faults,
		checkSelector(at.Key("selector"), f.Resources.Selector), checkSelector(at.Key("namespaceSelector"), f.Resources.NamespaceSelector))
}

func checkSelector(at convert.Source, selector *metav1.LabelSelector) diag.List {
	exact, _ := splitSelector(selector)
	return convert.CheckSelector(at, exact)
}
