// Package tree measures how the controller scales with the size of a tree. Run it once:
//
//	go test ./bench/tree -run '^$' -bench . -benchtime 1x
package tree

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var namespaces = flag.Int("namespaces", 1000, "the subnamespaces of the large tree; the small one has a tenth")

func TestMain(m *testing.M) { controllertest.Main(m) }

// Each subnamespace inherits these objects five times. The binding gives it a ClusterRole and binding too.
const inherited = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: root, name: team-%[1]d}
rules: [{apiGroups: ["", apps, hnc.x-k8s.io], resources: [pods, deployments, subnamespaceanchors], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: root, name: team-%[1]d}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team-%[1]d}
subjects: [{kind: Group, name: team-%[1]d}]`

type cost struct{ seconds, cpuSeconds, mebibytes, restartWrites float64 }

// BenchmarkTree grows a small and a large tree, each in a cluster of its own. All subnamespaces have
// one parent, which is the worst case for whatever a parent keeps about its children.
func BenchmarkTree(b *testing.B) {
	var costs []cost
	for _, size := range []int{*namespaces / 10, *namespaces} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := grow(b, size)
			costs = append(costs, c)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(c.seconds, "s")
			b.ReportMetric(c.cpuSeconds, "controller-cpu-s")
			b.ReportMetric(c.mebibytes, "peak-MiB")
			b.ReportMetric(c.restartWrites, "restart-writes")
			if small := costs[0]; len(costs) > 1 {
				b.ReportMetric(c.seconds/small.seconds, "time-ratio")
				b.ReportMetric(c.cpuSeconds/small.cpuSeconds, "cpu-ratio")
				b.ReportMetric(c.mebibytes/small.mebibytes, "memory-ratio")
			}
		})
	}
}

func grow(b *testing.B, size int) (measured cost) {
	c := testcluster.Start(b, testcluster.Options{NoControllerManager: true})
	controllertest.Install(b, c, fmt.Sprint("--max-subnamespaces-per-tree=", size))
	c.Apply(b, "{apiVersion: v1, kind: Namespace, metadata: {name: root}}")
	for i := range 5 {
		c.Apply(b, fmt.Sprintf(inherited, i))
	}
	controller := controllertest.Start(b, c)
	testcluster.Eventually(b, func() error {
		return c.Client.Get(b.Context(), client.ObjectKey{Name: hnc.ConfigurationName}, &hnc.HNCConfiguration{})
	})

	anchors, err := c.Client.Watch(b.Context(), &hnc.SubnamespaceAnchorList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	testcluster.Must(b, err)
	defer anchors.Stop()
	idle, began := controller.Usage(b), time.Now()
	var requests errgroup.Group
	requests.Go(func() error {
		for i := range size {
			anchor := &hnc.SubnamespaceAnchor{ObjectMeta: metav1.ObjectMeta{Namespace: "root", Name: fmt.Sprint("sub-", i)}}
			if err := c.Client.Create(b.Context(), anchor); err != nil {
				anchors.Stop()
				return err
			}
		}
		return nil
	})
	ready := sets.New[string]()
	for event := range anchors.ResultChan() {
		if anchor, ok := event.Object.(*hnc.SubnamespaceAnchor); ok && anchor.Status.State == hnc.AnchorOk && len(ready.Insert(anchor.Name)) == size {
			break
		}
	}
	testcluster.Must(b, requests.Wait())
	if len(ready) < size {
		b.Fatalf("the watch ended after %d subnamespaces", len(ready))
	}
	measured.seconds = time.Since(began).Seconds()

	testcluster.Eventually(b, func() error { return settled(b, c, size) })
	usage := controller.Usage(b)
	controller.Kill()
	measured.cpuSeconds = usage.CPUSeconds - idle.CPUSeconds
	peak, writes := restart(b, c, size)
	measured.mebibytes, measured.restartWrites = float64(max(usage.PeakResident, peak))/(1<<20), writes
	return measured
}

// settled checks that every copy is there, and that the controller has nothing left to write.
func settled(b *testing.B, c *testcluster.Cluster, size int) error {
	var configuration hnc.HNCConfiguration
	var root hnc.HierarchyConfiguration
	var all corev1.NamespaceList
	var bindings rbacv1.ClusterRoleBindingList
	testcluster.Must(b, c.Client.Get(b.Context(), client.ObjectKey{Name: hnc.ConfigurationName}, &configuration))
	testcluster.Must(b, client.IgnoreNotFound(c.Client.Get(b.Context(), client.ObjectKey{Namespace: "root", Name: hnc.HierarchyName}, &root)))
	copies := 0
	for _, resource := range configuration.Status.Resources {
		copies += *resource.NumPropagatedObjects
	}
	if copies != 10*size || len(root.Status.Children) != size {
		return fmt.Errorf("there are %d copies and %d children", copies, len(root.Status.Children))
	}
	testcluster.Must(b, c.Client.List(b.Context(), &all))
	testcluster.Must(b, c.Client.List(b.Context(), &bindings, client.HasLabels{tree.LabelAccess}))
	if len(bindings.Items) != size || slices.ContainsFunc(all.Items, func(n corev1.Namespace) bool { return len(n.Finalizers) > 0 }) {
		return fmt.Errorf("there are %d grants, or a namespace is still new", len(bindings.Items))
	}
	return nil
}

// restart counts the requests other than reads that a new controller sends until it has passed over
// every namespace. It runs the trees alone, since a new controller renews its proof of the bylaws.
// One request is always there: the SelfSubjectReview with which it starts, and which stores nothing.
func restart(b *testing.B, c *testcluster.Cluster, size int) (peak uint64, writes float64) {
	address := testcluster.FreeAddress(b)
	controller := controllertest.Start(b, c, "--features=hierarchy", "--metrics-address="+address)
	testcluster.Eventually(b, func() error {
		metrics, err := testcluster.Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		writes = sum(metrics, `rest_client_requests_total\{.*method="(?:POST|PUT|PATCH|DELETE)"`)
		passes := sum(metrics, `controller_runtime_reconcile_total\{controller="hierarchy",`)
		if passes < float64(size) || sum(metrics, `(?:workqueue_depth|controller_runtime_active_workers)\{controller="hierarchy"`) > 0 {
			return fmt.Errorf("still at work after %v passes", passes)
		}
		if sum(metrics, `rest_client_requests_total\{.*method="GET"`) == 0 {
			return errors.New("no request is counted, so no write would be")
		}
		return nil
	})
	return controller.Usage(b).PeakResident, writes
}

// sum adds up the samples whose names and labels start with a pattern.
func sum(metrics, pattern string) (total float64) {
	for _, sample := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		value, _ := strconv.ParseFloat(sample[1], 64) // The exposition format holds only numbers there.
		total += value
	}
	return total
}
