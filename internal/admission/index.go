package admission

import "github.com/bylaw-dev/bylaw/internal/index"

// Index is a ConfigMap that some policies read as their parameter. The compiler only plans it.
// Its contents come from a cluster's objects, or offline from files.
type Index struct {
	index.Plan
	// Bylaws holds the names of the ClusterBylaws that read it, in order.
	Bylaws []string
}
