package admission

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var tenants = flag.Int("tenants", 1000, "the namespaces with a Bylaw each")

func TestMain(m *testing.M) { controllertest.Main(m) }

// BenchmarkTenants measures what the Bylaws of many tenants add to a Pod of none of them: as the
// controller enforces equal ones, with a binding for each, and if they all differ.
func BenchmarkTenants(b *testing.B) {
	good, bad := pods(b)
	bad.Namespace = "tenant-0"
	m := newMeter(b, good)
	m.Namespace(b, bad.Namespace, map[string]string{hnc.TreeLabel(bad.Namespace): "0"})
	options := compile.Options{InTree: sets.New[string]()}
	tenant := func(i, rule int) compile.Bylaw {
		bylaw := bylawOf(b, rule)
		bylaw.Namespace, bylaw.Spec.PodControllers = fmt.Sprint("tenant-", i), v1alpha1.PodControllersNone
		options.InTree.Insert(bylaw.Namespace)
		return bylaw
	}
	equal, different := make([]compile.Bylaw, *tenants), make([]compile.Bylaw, *tenants)
	for i := range *tenants {
		equal[i], different[i] = tenant(i, 0), tenant(i, i*len(shapes))
	}
	m.under("different Bylaws", compiled(b, different, options), good, bad)
	apart := m.under("equal Bylaws, a binding each", compiled(b, equal, options), good, bad)

	controllertest.Install(b, m.Cluster, "--features=enforce")
	keys := make([]string, len(equal))
	var group errgroup.Group
	group.SetLimit(8)
	for i, bylaw := range equal {
		keys[i] = bylaw.Key()
		group.Go(func() error {
			return errors.Join(
				client.IgnoreAlreadyExists(m.Client.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: bylaw.Namespace}})),
				m.Client.Create(b.Context(), &v1alpha1.Bylaw{ObjectMeta: metav1.ObjectMeta{Namespace: bylaw.Namespace, Name: bylaw.Name}, Spec: bylaw.Spec}))
		})
	}
	testcluster.Must(b, group.Wait())
	m.timeInTurns(probe{good, false}) // The server is still busy with those.
	m.base = m.timeInTurns(probe{good, false})[0]
	m.record("installed, no policy", m.base)
	controller := controllertest.Start(b, m.Cluster, "-v=0")
	controllertest.AwaitEnforced(b, m.Cluster, keys...)
	controller.Kill()
	added := m.under("equal Bylaws, by the controller", nil, good, bad)
	b.ReportMetric(added, "added-ms")
	b.ReportMetric(added/apart, "controller/apart")
	b.ReportMetric(0, "ns/op")
}
