package convert

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Confine limits a finished bylaw to one namespace, without its descendants, and says how it then
// differs. It becomes a Bylaw there, unless it needs what no tenant may have: then it stays a
// ClusterBylaw, with the namespace in its name.
func (d *Draft) Confine(namespace string, catalog *schema.Catalog, options Options) (differences []string) {
	d.Spec.Match.Namespaces = []string{namespace}
	tenant := d.Bylaw
	tenant.Namespace, tenant.Spec.FinalizerRemoval = namespace, ""
	_, diagnostics := compile.Compile([]compile.Bylaw{tenant}, compile.Options{Catalog: catalog, Version: options.Version, Offline: true})
	if i := slices.IndexFunc(diagnostics, func(d diag.Diagnostic) bool { return d.ID == "tenant-limit" }); i >= 0 {
		d.Rename(Names{}.Take(namespace + "." + d.Name))
		return []string{"it is a ClusterBylaw for the namespace " + namespace + ", since " + diagnostics[i].Message}
	}
	d.Bylaw = tenant
	return []string{"a Bylaw never holds up the removal of a finalizer, garbage collection or the deletion of its namespace"}
}
