package check

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval/generate"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Generated is what one generate entry calls for, once an object is stored.
type Generated struct {
	// Policy is the name to report.
	Policy string
	generate.Result
}

// placeholderUID stands for the UID that an API server would give an object. A test has to write its own.
const placeholderUID = "00000000-0000-0000-0000-000000000000"

// generation holds the generators of a checker, and the objects that they copy and look up.
type generation struct {
	generators []*generate.Generator
	objects    map[schema.Kind][]*unstructured.Unstructured
	namespaces map[string]*corev1.Namespace
}

func (g *generation) Namespace(name string) *corev1.Namespace { return g.namespaces[name] }

func (g *generation) List(kind schema.Kind, namespace string) ([]*unstructured.Unstructured, error) {
	return slices.DeleteFunc(slices.Clone(g.objects[kind]), func(o *unstructured.Unstructured) bool { return namespace != "" && o.GetNamespace() != namespace }), nil
}

func (c *Checker) loadGenerators(compiled []*admission.Generator, others Others) (diagnostics diag.List) {
	c.generation = generation{objects: map[schema.Kind][]*unstructured.Unstructured{}, namespaces: c.namespaces}
	for _, each := range compiled {
		g, err := generate.New(each, c.set.Catalog, c.set.Options.Version)
		if err != nil {
			diagnostics = append(diagnostics, diag.Diagnostic{ID: "invalid-generate", Severity: diag.Error, Policy: each.Bylaw, Message: err.Error()})
			continue
		}
		c.generation.generators = append(c.generation.generators, g)
		for _, listing := range each.Listings() {
			source := index.Source{Group: listing.Kind.Group, Kind: listing.Kind.Kind, Resource: listing.Kind.Resource}
			files := slices.Concat(c.set.Context, others.Old, selectFrom(others.Manifests, []index.Source{source}))
			objects, _ := c.objectsOf(source, files, Others{}, map[Key]diag.Position{}) // Only a live cluster can fail.
			slices.Reverse(objects)
			seen := map[replica.Ref]bool{}
			c.generation.objects[listing.Kind] = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) (replaced bool) {
				replaced, seen[replica.RefOf(o)] = seen[replica.RefOf(o)], true
				return replaced
			})
		}
	}
	return diagnostics
}

// Generates reports whether any policy has a generate entry.
func (c *Checker) Generates() bool { return len(c.generation.generators) > 0 }

// generate returns what the controller would make for an object, given as it was written and as admission left it.
func (c *Checker) generate(kind schema.Kind, written, admitted *unstructured.Unstructured) (all []Generated) {
	var trigger *unstructured.Unstructured
	for _, g := range c.generation.generators {
		if admitted == nil || !slices.ContainsFunc(g.Triggers, func(k schema.Kind) bool { return isKind(k, kind.GroupVersionKind) }) {
			continue
		}
		if trigger == nil {
			trigger = c.set.Catalog.Stored(admitted).DeepCopy()
			if trigger.SetUID(written.GetUID()); !c.set.Options.AsWritten {
				trigger.SetUID(cmp.Or(written.GetUID(), placeholderUID))
			}
			if status, found := written.Object["status"]; found {
				trigger.Object["status"] = status
			}
		}
		for _, result := range g.Wanted(kind, trigger, &c.generation) {
			all = append(all, Generated{g.Policy, result})
		}
	}
	return all
}

// isKind allows for a wanted kind without a CRD, of which the group may be open, or only the plural known.
func isKind(wanted schema.Kind, actual runtimeschema.GroupVersionKind) bool {
	plural, _ := meta.UnsafeGuessKindToResource(actual)
	return (wanted.Group == actual.Group || wanted.Group == policy.Wildcard) && (wanted.Kind == actual.Kind || wanted.Kind == plural.Resource)
}
