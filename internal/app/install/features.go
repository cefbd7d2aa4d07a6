// Package install says what bylaw needs in a cluster, feature by feature, and puts it there or takes it away.
package install

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// The names of the features.
const (
	Enforce   = "enforce"
	Audit     = "audit"
	Hierarchy = "hierarchy"
	Attach    = "attach"
	Generate  = "generate"
)

// feature is a part of bylaw that an installation can leave out. Its roles, and whatever else it
// needs, are in manifests/NAME.yaml and manifests/NAME-*.yaml. A CRD in those files belongs to another
// project: it is added where it is absent, and never changed or removed.
type feature struct {
	name string
	// needs names a feature that this one cannot do without.
	needs string
	// crds names those of bylaw's own CRDs that it serves.
	crds   []string
	guards func(Settings, *schema.Catalog) guard.Set
	// cleanup runs during removal, once the controller has lost its rights and before any CRD goes.
	// It tells the user what it does on progress.
	cleanup func(ctx context.Context, c client.Client, progress io.Writer) error
}

var features = []feature{
	{
		name:   Enforce,
		crds:   []string{"clusterbylaws.bylaw.dev", "bylaws.bylaw.dev", "bylawexceptions.bylaw.dev"},
		guards: func(_ Settings, catalog *schema.Catalog) guard.Set { return guard.Enforce(catalog) },
	},

	{
		name:    Audit,
		needs:   Enforce,
		cleanup: deleteReports,
	},

	{
		name: Hierarchy,
		crds: []string{"hierarchyconfigurations.hnc.x-k8s.io", "hncconfigurations.hnc.x-k8s.io", "subnamespaceanchors.hnc.x-k8s.io"},
		guards: func(s Settings, _ *schema.Catalog) guard.Set {
			scope, err := s.Tree.Scope()
			utilruntime.Must(err) // Validate has seen to that.
			return guard.Tree(scope)
		},
		cleanup: releaseTrees,
	},

	{
		name:    Attach,
		needs:   Enforce,
		crds:    []string{"policyoffers.bylaw.dev"},
		guards:  func(_ Settings, catalog *schema.Catalog) guard.Set { return guard.Attach(catalog) },
		cleanup: nameClosedRoutes,
	},

	{
		name:    Generate,
		needs:   Enforce,
		guards:  func(Settings, *schema.Catalog) guard.Set { return guard.Generate() },
		cleanup: deleteRecords,
	},
}

// Features returns the names of all features.
func Features() []string {
	names := make([]string, len(features))
	for i, f := range features {
		names[i] = f.name
	}
	return names
}

// Has reports whether a feature is chosen.
func (s Settings) Has(feature string) bool { return slices.Contains(s.Features, feature) }

func (s Settings) chosen() []feature {
	return slices.DeleteFunc(slices.Clone(features), func(f feature) bool { return !s.Has(f.name) })
}

func (s Settings) leftOut() []feature {
	return slices.DeleteFunc(slices.Clone(features), func(f feature) bool { return s.Has(f.name) })
}

func (s Settings) checkFeatures() error {
	all := strings.Join(Features(), ", ")
	if len(s.Features) == 0 {
		return fmt.Errorf("--features is empty; choose among %s", all)
	}
	for _, name := range s.Features {
		if !slices.Contains(Features(), name) {
			return fmt.Errorf("--features: there is no feature %q; choose among %s", name, all)
		}
	}
	for _, f := range s.chosen() {
		if f.needs != "" && !s.Has(f.needs) {
			return fmt.Errorf("--features: %s needs %s as well", f.name, f.needs)
		}
	}
	return nil
}

// Guards returns the guards of the chosen features, for a cluster with the kinds of the catalog.
func (s Settings) Guards(catalog *schema.Catalog) guard.Set {
	var all guard.Set
	for _, f := range s.chosen() {
		if f.guards != nil {
			all = guard.Join(all, f.guards(s, catalog))
		}
	}
	return all
}
