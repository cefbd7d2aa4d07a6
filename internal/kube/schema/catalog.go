// Package schema knows the kinds of a cluster: their names, scopes, fields and defaults.
package schema

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kind is one served version of a kind.
type Kind struct {
	runtimeschema.GroupVersionKind
	// Resource is the plural that names the kind in URLs and admission rules.
	Resource   string
	Namespaced bool
	// BuiltIn is false for a kind that a CRD defines.
	BuiltIn bool
}

// Subresource is an endpoint below an object, such as the scale of a Deployment.
type Subresource struct {
	Name string
	// Kind is that of the object which a request to the subresource carries.
	Kind runtimeschema.GroupVersionKind
}

// Catalog is a set of kinds. It never changes once it is made, and is safe for concurrent use.
type Catalog struct {
	kinds   []Kind
	entries map[runtimeschema.GroupVersionKind]*entry
}

type entry struct {
	Kind
	subresources []Subresource
	// custom is nil for a built-in kind.
	custom *customKind
}

// builtInTable is the discovery of kube-apiserver 1.34, which TestKindsAreTheServers writes.
// A line holds API version, kind, resource and scope. Subresources follow their resource.
//
//go:embed kinds.txt
var builtInTable string

// BuiltIn returns the kinds that an API server serves by default.
func BuiltIn() *Catalog { return builtIn() }

var builtIn = sync.OnceValue(func() *Catalog {
	catalog := &Catalog{entries: map[runtimeschema.GroupVersionKind]*entry{}}
	var last *entry
	for line := range strings.Lines(builtInTable) {
		column := strings.Fields(line)
		gvk := runtimeschema.FromAPIVersionAndKind(column[0], column[1])
		if _, name, found := strings.Cut(column[2], "/"); found {
			last.subresources = append(last.subresources, Subresource{Name: name, Kind: gvk})
			continue
		}
		last = &entry{Kind: Kind{GroupVersionKind: gvk, Resource: column[2], Namespaced: column[3] == "Namespaced", BuiltIn: true}}
		catalog.add(last)
	}
	return catalog
})

func (c *Catalog) add(e *entry) {
	c.kinds = append(c.kinds, e.Kind)
	c.entries[e.GroupVersionKind] = e
}

// WithCRDs returns a catalog that also holds the served versions of the CRDs, which must not change
// afterwards. A CRD replaces an earlier one for its kind, but never a built-in kind.
// The order of the CRDs has no other effect.
func (c *Catalog) WithCRDs(crds ...*apiextensionsv1.CustomResourceDefinition) *Catalog {
	wider := &Catalog{kinds: slices.Clone(c.kinds), entries: maps.Clone(c.entries)}
	for _, crd := range crds {
		wider.removeCustom(runtimeschema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind})
		for i := range crd.Spec.Versions {
			if e := customEntry(crd, &crd.Spec.Versions[i]); crd.Spec.Versions[i].Served && wider.entries[e.GroupVersionKind] == nil {
				wider.add(e)
			}
		}
	}
	slices.SortFunc(wider.kinds[len(builtIn().kinds):], func(a, b Kind) int {
		if order := strings.Compare(a.Group+"/"+a.Kind, b.Group+"/"+b.Kind); order != 0 {
			return order
		}
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	return wider
}

func (c *Catalog) removeCustom(groupKind runtimeschema.GroupKind) {
	c.kinds = slices.DeleteFunc(c.kinds, func(kind Kind) bool {
		if kind.BuiltIn || kind.GroupKind() != groupKind {
			return false
		}
		delete(c.entries, kind.GroupVersionKind)
		return true
	})
}

// Kinds returns every served version of every kind, in a fixed order: the core group, the other
// built-in groups, then CRDs, each kind with its preferred version first. Do not change the result.
func (c *Catalog) Kinds() []Kind { return c.kinds }

// Lookup finds one version of a kind.
func (c *Catalog) Lookup(gvk runtimeschema.GroupVersionKind) (Kind, bool) {
	if e := c.entries[gvk]; e != nil {
		return e.Kind, true
	}
	return Kind{}, false
}

// Successor returns the built-in kind that an unknown one must be a removed version of, or a slip
// for. The group of a CRD has a dot.
func (c *Catalog) Successor(gvk runtimeschema.GroupVersionKind) (Kind, bool) {
	for _, kind := range c.kinds {
		if kind.BuiltIn && kind.Kind == gvk.Kind && (kind.Group == gvk.Group || !strings.Contains(gvk.Group, ".")) {
			return kind, true
		}
	}
	return Kind{}, false
}

// Subresources returns the subresources of a kind, by name. Do not change the result.
func (c *Catalog) Subresources(kind Kind) []Subresource {
	if e := c.entries[kind.GroupVersionKind]; e != nil {
		return e.subresources
	}
	return nil
}

// CRD returns the definition of a custom kind, or nil. Do not change the result.
func (c *Catalog) CRD(kind Kind) *apiextensionsv1.CustomResourceDefinition {
	if e := c.entries[kind.GroupVersionKind]; e != nil && e.custom != nil {
		return e.custom.crd
	}
	return nil
}

// Type returns the type of a kind's objects, or nil if it is unknown. It reads only the group,
// version and kind, and also knows the kinds that only subresources carry, such as Scale.
func (c *Catalog) Type(kind Kind) *Type {
	if e := c.entries[kind.GroupVersionKind]; e != nil && e.custom != nil {
		return e.custom.root
	}
	if object := newBuiltIn(kind.GroupVersionKind); object != nil {
		return TypeOf(object)
	}
	return nil
}

// IsBuiltIn reports whether Kubernetes 1.minor defines a kind, perhaps in an API that is off by
// default and that the catalog therefore lacks. The version may be "*".
func IsBuiltIn(gvk runtimeschema.GroupVersionKind, minor int) bool {
	return slices.ContainsFunc(scheme.Scheme.PrioritizedVersionsForGroup(gvk.Group), func(version runtimeschema.GroupVersion) bool {
		object := newBuiltIn(version.WithKind(gvk.Kind))
		removed := removedIn(object)
		return (gvk.Version == "*" || gvk.Version == version.Version) && object != nil && (removed == 0 || removed > minor)
	})
}
