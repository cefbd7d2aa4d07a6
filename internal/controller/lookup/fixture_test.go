package lookup_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

// fixture is a cluster with bylaw installed and running, and the namespaces shop and blog.
type fixture struct {
	*testcluster.Cluster
	controller *testcluster.Process
	metrics    string
}

func setUp(t *testing.T, options testcluster.Options, features string) *fixture {
	t.Parallel()
	options.NoControllerManager = true
	f := &fixture{Cluster: testcluster.Start(t, options), metrics: testcluster.FreeAddress(t)}
	controllertest.Install(t, f.Cluster, "--features="+features)
	f.Namespace(t, "shop", nil)
	f.Namespace(t, "blog", nil)
	f.controller = controllertest.Start(t, f.Cluster, "--metrics-address="+f.metrics)
	return f
}

func bylaw(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: %s}, spec: {action: Enforce, %s}}\n", name, spec)
}

var uniqueHosts = bylaw("hosts", `match: {kinds: [Ingress]}, rules: [{name: unique, field: "spec.rules[*].host", unique: Cluster}]`)

func ingress(namespace, name, host string) string {
	return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: %s, name: %s}, spec: {rules: [{host: %s}]}}\n", namespace, name, host)
}

// await waits until a dry run of the object is refused with a text, or for "" admitted.
func (f *fixture) await(t *testing.T, object, refusal string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		_, err := f.DryRun(t, testcluster.Objects(t, object)[0])
		if refusal == "" {
			return err
		}
		return testcluster.Refusal(err, refusal)
	})
}

// awaitStatus waits until the index of a bylaw passes a test.
func (f *fixture) awaitStatus(t *testing.T, name string, test func(v1alpha1.IndexStatus) bool) (status v1alpha1.IndexStatus) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		object := controllertest.Bylaw(name)
		if err := f.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		found := enforce.StatusOf(object).Index
		if found == nil || !test(*found) {
			return fmt.Errorf("the index of %s is %+v", name, found)
		}
		status = *found
		return nil
	})
	return status
}
