// Package schema knows the kinds of a cluster: their names, scopes, fields and defaults.
package schema

import (
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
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

// Catalog is a set of kinds. It never changes once it is made, and is safe for concurrent use.
type Catalog struct {
	kinds []Kind
}

// Kinds returns every served version of every kind, in a fixed order: the core group, the other
// built-in groups, then CRDs, each kind with its preferred version first. Do not change the result.
func (c *Catalog) Kinds() []Kind { return c.kinds }
