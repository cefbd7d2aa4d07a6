package policy

import (
	"cmp"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// Bylaw is a policy to compile, whatever it was written as.
type Bylaw struct {
	// Namespace is empty for a ClusterBylaw.
	Namespace string
	Name      string
	// Annotations are those of the bylaw's metadata.
	Annotations map[string]string
	Spec        v1alpha1.BylawSpec
	// Trees holds the CEL of the Spec as a translator built it. It is nil for a bylaw that a person wrote.
	Trees *expr.Trees
	// AttachedBy, on a Bylaw, is a label key. The Bylaw then governs the objects with that label in
	// any namespace, instead of its subtree.
	AttachedBy string
	// Lenient is for a stored bylaw that an earlier release accepted. Errors that only this release
	// finds are then still reported, but as warnings, and the bylaw stays in force as it was.
	Lenient bool
	// Locate finds a field of the bylaw, such as spec.rules[0].require, in its source.
	Locate diag.Locator
}

// Key returns NAME for a ClusterBylaw and NAMESPACE/NAME for a Bylaw. Diagnostics name a policy by it.
func (b Bylaw) Key() string {
	if b.Namespace == "" {
		return b.Name
	}
	return b.Namespace + "/" + b.Name
}

// ReportedName returns the name that the bylaw's violations show.
func (b Bylaw) ReportedName() string {
	return cmp.Or(b.Annotations[v1alpha1.AnnotationReportAs], b.Name)
}
