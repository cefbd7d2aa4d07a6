package gatekeeper

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/gatekeeper/mutator"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type mutatorSpec struct {
	ApplyTo    []applyTo          `json:"applyTo"`
	Match      match              `json:"match"`
	Location   string             `json:"location"`
	Parameters mutator.Parameters `json:"parameters"`
}

type applyTo struct {
	Groups     []string                    `json:"groups"`
	Versions   []string                    `json:"versions"`
	Kinds      []string                    `json:"kinds"`
	Operations []admissionv1.OperationType `json:"operations"`
}

// mutation is a mutator whose changes are known.
type mutation struct {
	mutatorSpec
	object  *manifest.Object
	changes []patch.Change
}

// translateMutators makes a bylaw of each mutator. Their names start with the kind, so that they apply in Gatekeeper's order.
func (t *translator) translateMutators(objects []*manifest.Object) {
	var all []mutation
	for _, object := range objects {
		if m, ok := t.readMutator(object); ok {
			all = append(all, m)
		}
	}
	for _, m := range all {
		var differences []string
		if i := slices.IndexFunc(all, m.missesItemsOf); i >= 0 {
			differences = append(differences, "it runs once, before "+all[i].object.GetName()+" adds its item; Gatekeeper repeats its mutators until nothing changes")
		}
		t.emitMutator(m, differences)
	}
}

func (t *translator) readMutator(object *manifest.Object) (m mutation, ok bool) {
	subject, kind := convert.At(object), object.GetKind()
	if !slices.Contains(mutator.Kinds, kind) {
		t.RefuseUnknownKind(object, mutator.Kinds)
		return m, false
	}
	if m.mutatorSpec, ok = convert.Decode[mutatorSpec](&t.Result, object); !ok {
		return m, false
	}
	changes, faults := mutator.Changes(subject.Key("spec"), kind, m.Location, m.Parameters)
	if len(m.ApplyTo) == 0 && kind != mutator.AssignMetadata {
		faults = append(faults, subject.Key("spec", "applyTo").Diagnostic(diag.Error, "missing-field", "applyTo is required", ""))
	}
	remarks := m.Match.check(subject.Key("spec", "match"))
	if t.Report(remarks...); faults != nil || remarks.Has(diag.Error) {
		t.Refused(subject, "", append(faults, slices.DeleteFunc(remarks, func(d diag.Diagnostic) bool { return d.Severity != diag.Error })...)...)
		return m, false
	}
	m.object, m.changes = object, changes
	return m, true
}

func (m mutation) name() string {
	return strings.ToLower(m.object.GetKind() + "-" + m.object.GetName())
}

// missesItemsOf reports whether a later mutator adds an item to a list whose items this one changes.
func (m mutation) missesItemsOf(other mutation) bool {
	return m.name() < other.name() && slices.ContainsFunc(other.changes, func(added patch.Change) bool {
		return added.Verb == patch.Add && slices.ContainsFunc(m.changes, func(c patch.Change) bool { return c.Path.HasPrefix(added.Path.Each()) })
	})
}

func (t *translator) emitMutator(m mutation, differences []string) {
	subject, kept := convert.At(m.object), false
	entries := m.ApplyTo
	if m.object.GetKind() == mutator.AssignMetadata {
		entries = []applyTo{{}}
	}
	for _, entry := range entries {
		d := convert.NewDraft(t.Input, subject, m.name())
		found, operations := m.targets(entry, t.Catalog), entry.operations()
		if len(m.changes) == 0 || m.Match.Source == sourceGenerated || len(operations) == 0 || !m.Match.apply(d, subject.Key("spec", "match"), found, operations) {
			continue
		}
		d.Rename(t.names.Take(m.name()))
		d.Spec.Action, differences = v1alpha1.Enforce, append(differences, d.ForMutation(t.Catalog)...)
		d.Spec.Rules = []v1alpha1.Rule{convert.MutatingRule(strings.ToLower(m.object.GetKind()), expr.True, slices.Clone(m.changes), t.Trees.Print)}
		d.Origins.Add(fieldpath.Of("spec", "rules").Index(0), subject.Key("spec", "location"))
		if test := entry.versionTest(t.Catalog); !expr.IsBool(test, true) {
			d.Spec.Match.Conditions = append(d.Spec.Match.Conditions, v1alpha1.Condition{Name: "version", Expression: t.Trees.Print(test)})
		}
		if len(t.unmutated) > 0 {
			d.Spec.Exclude = append(d.Spec.Exclude, convert.InNamespaces(t.unmutated))
		}
		t.Keep(d)
		kept = true
	}
	if kept {
		t.Converted(subject, "", differences...)
	} else {
		t.Skipped(subject, "", "the mutator changes no request")
	}
}

// targets returns the kinds that are both in an entry of applyTo and in the match.
func (m mutation) targets(entry applyTo, catalog *schema.Catalog) targets {
	narrowed := m.Match
	if len(entry.Kinds) > 0 {
		narrowed.Kinds = nil
		for _, group := range entry.Groups {
			for _, kind := range entry.Kinds {
				if len(m.Match.Kinds) == 0 || slices.ContainsFunc(m.Match.Kinds, func(k kinds) bool { return isAmong(group, k.APIGroups) && isAmong(kind, k.Kinds) }) {
					narrowed.Kinds = append(narrowed.Kinds, kinds{[]string{group}, []string{kind}})
				}
			}
		}
		if len(narrowed.Kinds) == 0 {
			return targets{}
		}
	}
	// Only through their subresource can ephemeral containers be added, and nothing else can be changed there.
	found := narrowed.targets(catalog, false)
	found.resources = slices.DeleteFunc(found.resources, func(resource string) bool {
		return slices.ContainsFunc(subresources, func(c subresourceKind) bool { return slices.Contains(c.resources, resource) }) &&
			(resource != "pods/ephemeralcontainers" || !strings.HasPrefix(m.Location, "spec.ephemeralContainers"))
	})
	if len(found.resources) == 0 {
		found.resources = nil
	}
	return found
}

func isAmong(name string, list []string) bool {
	list = orWildcard(list)
	return list[0] == wildcard || slices.Contains(list, name)
}

func (a applyTo) operations() []admissionv1.OperationType {
	writes := []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}
	return policy.Intersect(writes, policy.Operations(a.Operations, writes...))
}

// versionTest tests for the entry's versions, unless they are all that its kinds are known to have.
func (a applyTo) versionTest(catalog *schema.Catalog) expr.Expr {
	known, others := map[string]bool{}, false
	for _, k := range catalog.Kinds() {
		if slices.Contains(a.Groups, k.Group) && slices.Contains(a.Kinds, k.Kind) {
			known[k.Kind], others = true, cmp.Or(others, !slices.Contains(a.Versions, k.Version))
		}
	}
	if len(known) == len(a.Kinds) && !others {
		return expr.True
	}
	return expr.OneOf(expr.Template("request.requestKind.version"), a.Versions...)
}
