package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Others says where lookups find objects, beside the context of the set. Of two objects with
// one name, the live one gives way to the context, that to an old one, and that to a manifest.
type Others struct {
	// Live, unless nil, lists a cluster's objects.
	Live      func(index.Source) ([]*manifest.Object, error)
	Old       []*manifest.Object
	Manifests *manifest.Input
}

// Indexes returns the ConfigMaps of some indexes, as they would be in a cluster that holds the set's context.
func Indexes(set *frontend.Set, indexes []admission.Index, now time.Time) (configMaps []*corev1.ConfigMap, diagnostics diag.List) {
	snapshots, diagnostics := (&Checker{set: set}).buildIndexes(indexes, now, Others{})
	for _, s := range snapshots {
		configMaps = append(configMaps, s.ConfigMap)
	}
	return configMaps, diagnostics
}

// claim is a value of a field that a bylaw wants unique. The namespace is empty if it must be unique in the cluster.
type claim struct{ bylaw, kind, field, namespace, value string }

// holder is an object with a claim.
type holder struct {
	Key
	diag.Position
}

func (c *Checker) buildIndexes(indexes []admission.Index, now time.Time, others Others) (snapshots []index.Snapshot, diagnostics diag.List) {
	var sources []index.Source
	for _, x := range indexes {
		sources = append(sources, x.Sources()...)
	}
	files := slices.Concat(c.set.Context, others.Old, selectFrom(others.Manifests, sources))
	positions, found := map[Key]diag.Position{}, map[index.Source][]*unstructured.Unstructured{}
	for _, source := range sources {
		if _, done := found[source]; !done {
			var faults diag.List
			found[source], faults = c.objectsOf(source, files, others, positions)
			diagnostics = append(diagnostics, faults...)
		}
	}
	c.holders = map[claim][]holder{}
	for _, planned := range indexes {
		diagnostics = append(diagnostics, unsupplied(planned, found, others)...)
		x := index.Build(planned.Plan, func(source index.Source) []*unstructured.Unstructured { return found[source] })
		s := x.Snapshot(now)
		for _, problem := range s.Problems {
			diagnostics = append(diagnostics, diag.Diagnostic{ID: "index-full", Severity: diag.Warning, Policy: planned.Bylaws[0], Message: problem.Message})
		}
		snapshots = append(snapshots, s)
		c.noteHolders(planned.Bylaws, x.Claims(), positions)
	}
	return snapshots, diagnostics
}

// AssumedNoObjects is the id of the warning that a looked-up kind was not supplied.
const AssumedNoObjects = "assumed-no-objects"

// unsupplied warns of the lookups that find nothing only because nobody supplied an object of their kind.
func unsupplied(x admission.Index, found map[index.Source][]*unstructured.Unstructured, others Others) diag.List {
	var kinds []string
	for _, t := range x.Tables {
		if others.Live == nil && !t.Unique && len(found[t.Source]) == 0 && !slices.Contains(kinds, t.String()) {
			kinds = append(kinds, t.String())
		}
	}
	if kinds == nil {
		return nil
	}
	return diag.List{{
		ID: AssumedNoObjects, Severity: diag.Warning, Policy: x.Bylaws[0],
		Message: "the policy looks up " + strings.Join(kinds, " and ") + ", of which the cluster is taken to have none",
		Remedy:  "supply them with --with, or in a suite in " + frontend.SuiteContext,
	}}
}

func selectFrom(manifests *manifest.Input, sources []index.Source) (objects []*manifest.Object) {
	if manifests == nil || len(sources) == 0 {
		return nil
	}
	// What cannot be read is reported when the manifests are judged.
	manifest.Map(manifests, func(o *manifest.Object) *manifest.Object {
		if !slices.ContainsFunc(sources, func(s index.Source) bool { return s.Holds(o.GroupVersionKind().GroupKind()) }) {
			return nil
		}
		return &manifest.Object{Unstructured: o.Unstructured, File: o.File, Line: o.Line}
	}, func(o *manifest.Object) {
		if o != nil {
			objects = append(objects, o)
		}
	})
	return objects
}

// objectsOf returns the objects of a source as an API server would store them, and notes where each was written.
func (c *Checker) objectsOf(source index.Source, files []*manifest.Object, others Others, positions map[Key]diag.Position) (objects []*unstructured.Unstructured, diagnostics diag.List) {
	if others.Live != nil {
		live, err := others.Live(source)
		if err != nil {
			return nil, diag.List{{ID: "unreadable", Severity: diag.Error, Message: "a policy looks up " + source.String() + ": " + err.Error()}}
		}
		for _, o := range live {
			objects = append(objects, o.Unstructured)
		}
	}
	for _, o := range files {
		// One with only a generateName could not be told from the request that creates it.
		if source.Holds(o.GroupVersionKind().GroupKind()) && o.GetName() != "" {
			kind, _ := c.kindOf(o.Unstructured)
			objects = append(objects, c.set.Catalog.Stored(c.place(o.Unstructured, kind)))
			positions[c.Key(o.Unstructured)] = o.Position()
		}
	}
	return objects, nil
}

func (c *Checker) noteHolders(bylaws []string, claims []index.Claim, positions map[Key]diag.Position) {
	for _, each := range claims {
		for _, o := range each.Holders {
			key := Key{Namespace: o.Namespace, Name: o.Name}
			key.Group, key.Kind = each.Table.Group, each.Table.Kind
			at := claim{kind: key.String(), field: each.Table.Key.Path.String(), value: each.Value}
			if each.Table.ByNamespace {
				at.namespace = o.Namespace
			}
			for _, at.bylaw = range bylaws {
				c.holders[at] = append(c.holders[at], holder{key, positions[key]})
			}
		}
	}
}

// nameHolders adds to each finding of a `unique` rule who else holds the value. The API server
// does not say that, since its client may be a tenant. Here the user has supplied those objects.
func (c *Checker) nameHolders(findings []eval.Finding, object *unstructured.Unstructured) {
	const mostNamed = 3
	if object == nil || len(c.holders) == 0 {
		return
	}
	own := c.Key(object)
	for i, f := range findings {
		path, err := fieldpath.Parse(f.Path)
		field, isUnique := c.uniqueField(f)
		if values := (index.Column{Path: path}).Values(object.Object); err == nil && isUnique && len(values) == 1 {
			at := claim{bylaw: f.Bylaw, kind: own.String(), field: field, value: values[0]}
			holders := c.holders[at]
			if at.namespace = own.Namespace; holders == nil {
				holders = c.holders[at]
			}
			var names []string
			for _, h := range holders {
				if h.Key != own && len(names) < mostNamed {
					names = append(names, h.String())
				}
			}
			if names != nil {
				findings[i].Message += " (also in " + strings.Join(names, ", ") + ")"
			}
		}
	}
}

func (h holder) String() string {
	title := Object{Kind: h.Kind, Namespace: h.Namespace, Name: h.Name}.Title()
	if h.File == "" {
		return title
	}
	return fmt.Sprintf("%s at %s", title, h.Position)
}

// uniqueField returns the field of the rule that a finding breaks, if that wants it unique.
func (c *Checker) uniqueField(f eval.Finding) (field string, isUnique bool) {
	for _, b := range c.set.Bylaws {
		for _, rule := range b.Spec.Rules {
			if b.Key() == f.Bylaw && rule.Name == f.Rule && rule.Unique != "" && f.Result == eval.Fail {
				path, err := fieldpath.Parse(rule.Field)
				return path.String(), err == nil
			}
		}
	}
	return "", false
}
