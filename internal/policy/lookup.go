package policy

import (
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Lookup is a parsed v1alpha1.Lookup.
type Lookup struct {
	v1alpha1.Lookup
	At fieldpath.Path
	// Target is one resource, or one kind if the catalog lacks it.
	Target Target
	// Labels is the selector as text.
	Labels string
	// CEL holds the namespace and the object's name. One that was not given is "".
	CEL struct{ Namespace, ObjectName expr.Expr }
}

// The names of other objects and of the clock.
const (
	NameLookups = "lookups"
	NameNow     = "now"
)

// The lookup stage reads the index and the request under names that no author can write, so that a
// rule still shows what its author made it read. Partial evaluation puts the real names in their place.
const (
	NameIndex        = "@index"
	NameIndexRequest = "@request"
)
