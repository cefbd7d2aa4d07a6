package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// check returns all the faults of a rule that show without translating it.
func (r *Rule) check() diag.List {
	var faults diag.List
	if r.Name == "" || slices.ContainsFunc(r.earlier, func(other *Rule) bool { return other.Name == r.Name }) {
		faults = append(faults, r.At.Key("name").Diagnostic(diag.Error, "invalid-value", "each rule needs a name of its own", ""))
	}
	switch {
	case r.Type == nil:
		return append(faults, r.At.Diagnostic(diag.Error, "missing-field", "the rule has no validate, mutate, generate or verifyImages", ""))
	case r.Type.Check == nil:
		return faults
	}
	faults = append(faults, r.Type.Check(r)...)
	if len(r.Match.kinds()) == 0 {
		faults = append(faults, r.At.Key("match").Diagnostic(diag.Error, "invalid-match", "the match names no kind", ""))
	}
	return slices.Concat(faults, CheckContext(r.At.Key("context"), r.Context), r.Match.check(r.At.Key("match")), r.Exclude.check(r.At.Key("exclude")))
}

// CheckContext returns the faults of context entries, and refuses those that cannot be translated.
func CheckContext(at convert.Source, entries []ContextEntry) diag.List {
	var faults diag.List
	for i, entry := range entries {
		refuse := func(key, id, why string) {
			faults = append(faults, at.Index(i).Key(key).Diagnostic(diag.Unsupported, id,
				"the context entry "+entry.Name+" is "+why+", which the API server cannot do during admission", ""))
		}
		switch {
		case entry.Name != "" && entry.readsCluster():
		case entry.ImageRegistry != nil:
			refuse("imageRegistry", "unsupported-registry", "an imageRegistry, and so asks a registry about an image")
		case entry.Name == "" || entry.Variable == nil:
			faults = append(faults, at.Index(i).Diagnostic(diag.Error, "missing-field", "a context entry needs a name and a source, such as variable", ""))
		}
	}
	return faults
}

func (m MatchSpec) check(at convert.Source) diag.List {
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
	for i, subject := range f.Subjects {
		faults = append(faults, convert.OneOf(at.Key("subjects").Index(i).Key("kind"), subject.Kind, "User", "Group", "ServiceAccount")...)
	}
	at = at.Key("resources")
	for i, operation := range f.Resources.Operations {
		faults = append(faults, convert.OneOf(at.Key("operations").Index(i), operation, policy.AllOperations...)...)
	}
	return slices.Concat(faults,
		checkSelector(at.Key("selector"), f.Resources.Selector), checkSelector(at.Key("namespaceSelector"), f.Resources.NamespaceSelector))
}

func checkSelector(at convert.Source, selector *metav1.LabelSelector) diag.List {
	exact, _ := splitSelector(selector)
	return convert.CheckSelector(at, exact)
}
