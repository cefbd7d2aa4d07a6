package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Lookup returns the function that lists what a policy looks up, for check.Others.
func (c *Cluster) Lookup(ctx context.Context, catalog *schema.Catalog) func(index.Source) ([]*manifest.Object, error) {
	return func(source index.Source) ([]*manifest.Object, error) {
		for _, kind := range catalog.Kinds() {
			if !source.Holds(kind.GroupKind()) || source.Version != "" && source.Version != kind.Version {
				continue
			}
			// The kind may come from a local CRD that the cluster does not have yet.
			objects, err := c.read(ctx, kind, source.Namespace, source.Name)
			if apierrors.IsNotFound(err) {
				return nil, nil
			}
			return objects, err
		}
		if source.Optional {
			return nil, nil
		}
		return nil, fmt.Errorf("the cluster has no CRD for %s", source)
	}
}

// lookedUp returns the kinds that the ClusterBylaws among some objects look up.
func lookedUp(objects []*manifest.Object) []runtimeschema.GroupKind {
	set := frontend.Load(objects, nil, frontend.Options{})
	set.Bylaws = slices.DeleteFunc(set.Bylaws, func(b compile.Bylaw) bool {
		return len(b.Spec.Lookups) == 0 && !slices.ContainsFunc(b.Spec.Rules, func(r v1alpha1.Rule) bool { return r.Unique != "" })
	})
	output, _ := set.Compile(compile.Options{Now: time.Now(), Offline: true}) // The explanation tells the faults.
	kinds := sets.New[runtimeschema.GroupKind]()
	for _, x := range output.Indexes {
		for _, source := range x.Sources() {
			if source.Kind != "" {
				kinds.Insert(runtimeschema.GroupKind{Group: source.Group, Kind: source.Kind})
			}
		}
	}
	return kinds.UnsortedList()
}
