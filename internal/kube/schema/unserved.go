package schema

import (
	"fmt"
	"slices"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Unserved returns a fault if the catalog lacks a kind, and no API server of Kubernetes 1.minor can have it:
// the group is built in, and the kind is misspelt, in the wrong group, or in a version that is gone.
// Any other unknown kind may be that of a CRD which was not supplied, or of an API which is off by default.
func (c *Catalog) Unserved(gvk runtimeschema.GroupVersionKind, minor int) []Fault {
	if _, known := c.Lookup(gvk); known {
		return nil
	}
	message := fmt.Sprintf("%s has no kind %q", gvk.GroupVersion(), gvk.Kind)
	if object := newBuiltIn(gvk); object != nil {
		removed := removedIn(object)
		if removed == 0 || removed > minor {
			return nil
		}
		message = fmt.Sprintf("%s %s was removed in Kubernetes 1.%d", gvk.GroupVersion(), gvk.Kind, removed)
	}
	var names []string
	for _, kind := range BuiltIn().kinds {
		if kind.Group == gvk.Group {
			names = append(names, kind.Kind)
		}
	}
	served, moved := c.Successor(gvk)
	if !moved && (names != nil || gvk.Group == retiredGroup) {
		served, moved = BuiltIn().named(gvk.Kind)
	}
	switch remedy := diag.Suggest(gvk.Kind, names); {
	case moved:
		return []Fault{{Path: fieldpath.Of("apiVersion"), Message: fmt.Sprintf("%s; write apiVersion: %s", message, served.GroupVersion())}}
	case remedy != "":
		message += "; " + remedy
	case names == nil && gvk.Group != retiredGroup:
		return nil
	}
	return []Fault{{Path: fieldpath.Of("kind"), Message: message}}
}

// retiredGroup is the one built-in group of which nothing is served any more.
const retiredGroup = "extensions"

// removedIn returns the first minor version of Kubernetes that lacks a built-in object's API, or 0.
func removedIn(object any) (minor int) {
	if prerelease, ok := object.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
		_, minor = prerelease.APILifecycleRemoved()
	}
	return minor
}

// named returns the preferred version of the first kind that has a name.
func (c *Catalog) named(name string) (Kind, bool) {
	if i := slices.IndexFunc(c.kinds, func(kind Kind) bool { return kind.Kind == name }); i >= 0 {
		return c.kinds[i], true
	}
	return Kind{}, false
}
