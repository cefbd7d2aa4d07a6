// Package controller measures the controller and what it leaves in an API server. Run each benchmark once:
//
//	go test ./bench/controller -run '^$' -bench . -benchtime 1x
package controller

import (
	"flag"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var (
	crds    = flag.Int("crds", 500, "the CRDs that the API server restarts with")
	tenants = flag.Int("tenants", 1000, "the namespaces with a Bylaw each")
	edits   = flag.Int("edits", 10, "the edits of each kind to time")
)

func TestMain(m *testing.M) { controllertest.Main(m) }

// installed returns a cluster with bylaw. Nothing here needs the controller manager, which would take CPU.
func installed(b *testing.B, flags ...string) *testcluster.Cluster {
	c := testcluster.Start(b, testcluster.Options{NoControllerManager: true})
	controllertest.Install(b, c, flags...)
	return c
}

// createMany creates the objects of n YAML texts, several texts at a time.
func createMany(b *testing.B, c *testcluster.Cluster, n int, text func(i int) string) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		batch := testcluster.Objects(b, text(i))
		group.Go(func() error {
			for _, object := range batch {
				if err := c.Client.Create(b.Context(), object); client.IgnoreAlreadyExists(err) != nil {
					return err
				}
			}
			return nil
		})
	}
	testcluster.Must(b, group.Wait())
}

// replicas returns a bylaw that limits the replicas of Deployments, with further fields for its spec.
func replicas(key string, most int, more string) string {
	bylaw := controllertest.Bylaw(key)
	return fmt.Sprintf(`{apiVersion: bylaw.dev/v1alpha1, kind: %s, metadata: {namespace: %q, name: %s},
  spec: {action: Enforce, match: {kinds: [Deployment]}, rules: [{name: replicas, field: spec.replicas, maximum: %d}], %s}}`,
		bylaw.GetKind(), bylaw.GetNamespace(), bylaw.GetName(), most, more)
}

const mebibyte = 1 << 20
