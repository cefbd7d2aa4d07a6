// Package reports_test measures the controller's memory and writes while it keeps reports:
//
//	go test ./bench/reports -bench . -benchtime 1x -objects 10000
package reports_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var objects = flag.Int("objects", 10_000, "how many Pods, or how many ConfigMaps and as many Secrets")

func TestMain(m *testing.M) { controllertest.Main(m) }

const (
	mebibyte = 1 << 20
	// There are 100 rules, of which each Pod of every second ReplicaSet breaks 3 in each of 2 containers.
	bylaws, rulesEach = 10, 10
	violationsEach    = 3 * 2
	podsEach          = 20
	namespaces        = 20
	// quiet is how long the controller is watched while nothing changes.
	quiet = 15 * time.Second
)

// BenchmarkPods gives the controller's peak memory with 100 rules, and its writes once the reports are complete.
func BenchmarkPods(b *testing.B) {
	c := install(b)
	sets := *objects / podsEach
	create(b, sets, func(i int) error { return createSet(b, c, i) })
	declare(b, c)

	start := time.Now()
	controller := controllertest.Start(b, c)
	awaitViolations(b, c, (sets+1)/2*violationsEach)
	b.ReportMetric(time.Since(start).Seconds(), "s-to-report")
	awaitEnforced(b, c)

	before, usage := c.Writes(b), controller.Usage(b)
	time.Sleep(quiet)
	after := controller.Usage(b)
	b.ReportMetric(c.Writes(b)-before, "idle-writes")
	b.ReportMetric((after.CPUSeconds-usage.CPUSeconds)/quiet.Seconds(), "idle-cores")
	b.ReportMetric(float64(after.PeakResident)/mebibyte, "peak-MiB")
	b.ReportMetric(float64(after.Program)/mebibyte, "program-MiB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkUnlabelled gives the memory of a controller that starts beside many ConfigMaps and
// Secrets of 4 KiB, and of one that starts without.
func BenchmarkUnlabelled(b *testing.B) {
	c := install(b)
	declare(b, c)
	peak := func(set int) float64 {
		testcluster.Must(b, createSet(b, c, 2*set))
		controller := controllertest.Start(b, c)
		defer controller.Kill()
		awaitViolations(b, c, (set+1)*violationsEach)
		awaitEnforced(b, c)
		return float64(controller.Usage(b).PeakResident) / mebibyte
	}
	peak(0) // Only the first start has admission policies to write.
	without := peak(1)
	filler := map[string]string{"filler": strings.Repeat("x", 4<<10)}
	create(b, *objects, func(i int) error {
		meta := metav1.ObjectMeta{Namespace: namespace(i), Name: fmt.Sprint("unrelated-", i)}
		return errors.Join(
			c.Client.Create(b.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: filler}),
			c.Client.Create(b.Context(), &corev1.Secret{ObjectMeta: meta, StringData: filler}))
	})
	with := peak(2)
	b.ReportMetric(without, "MiB-without")
	b.ReportMetric(with, "MiB-with")
	b.ReportMetric(with/without, "ratio")
	b.ReportMetric(0, "ns/op")
}

// install installs every feature. With no controller-manager, nothing but bylaw writes.
func install(b *testing.B) *testcluster.Cluster {
	c := testcluster.Start(b, testcluster.Options{NoControllerManager: true})
	controllertest.Install(b, c)
	for i := range namespaces {
		c.Namespace(b, namespace(i), nil)
	}
	return c
}

func namespace(i int) string { return fmt.Sprint("team-", i%namespaces) }

func create(b *testing.B, count int, one func(i int) error) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return one(i) })
	}
	testcluster.Must(b, group.Wait())
}

// createSet makes a ReplicaSet and its Pods. One with an even number breaks some rules.
func createSet(b *testing.B, c *testcluster.Cluster, i int) error {
	name := fmt.Sprint("app-", i)
	labels := map[string]string{"app.kubernetes.io/name": name, "team": namespace(i)}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
	for _, role := range []string{"main", "proxy"} {
		container := corev1.Container{
			Name: role, Image: fmt.Sprintf("registry.example.com/%s/%s:%s", name, role, []string{"latest", "1.0"}[i%2]),
			Ports:          []corev1.ContainerPort{{Name: role, ContainerPort: 8080}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/ready"}}}},
			Resources:      corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("256Mi")}},
		}
		for n := range 10 {
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: rand.Text()})
		}
		template.Spec.Containers = append(template.Spec.Containers, container)
	}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace(i), Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(podsEach)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}
	err := c.Client.Create(b.Context(), set)
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	for n := 0; n < podsEach && err == nil; n++ {
		pod := template.DeepCopy()
		pod.Namespace, pod.GenerateName, pod.OwnerReferences = set.Namespace, name+"-", owners
		err = c.Client.Create(b.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	}
	return err
}

// declare applies the bylaws. No two rules are equal, so the compiler cannot merge any.
func declare(b *testing.B, c *testcluster.Cluster) {
	shapes := []string{
		`field: "containers[*].image", require: "!self.startsWith('banned-%d/')"`,
		`field: "containers[*].resources.limits.memory", required: true, maximum: 1%dGi`,
		`field: metadata.labels.team, required: true, maxLength: 1%d`,
		`field: "containers[*].ports[*].containerPort", minimum: %d`,
		`field: "containers[*]", require: "!self.env.exists(e, e.name == 'PASSWORD_%d')"`,
	}
	for i := range bylaws {
		text := fmt.Sprintf("apiVersion: bylaw.dev/v1alpha1\nkind: ClusterBylaw\nmetadata: {name: policy-%d}\n"+
			"spec:\n  action: Audit\n  match: {kinds: [Pod], namespaces: [team-*]}\n  rules:\n", i)
		for r := range rulesEach {
			shape := shapes[r%len(shapes)]
			if r == 0 && i < violationsEach/2 {
				shape = `field: "containers[*].image", require: "!self.endsWith(':latest') && size(self) > %d"`
			}
			text += fmt.Sprintf("  - {name: rule-%d, %s}\n", r, fmt.Sprintf(shape, i*rulesEach+r+1))
		}
		c.Apply(b, text)
	}
}

func awaitEnforced(b *testing.B, c *testcluster.Cluster) {
	_, err := c.Kubectl(b, "", "wait", "--for=condition=Enforced", "--timeout=2m", "clusterbylaws", "--all")
	testcluster.Must(b, err)
}

// awaitViolations polls slowly, since a list of all reports takes CPU from the controller.
func awaitViolations(b *testing.B, c *testcluster.Cluster, want int) {
	total := 0
	err := wait.PollUntilContextTimeout(b.Context(), 2*time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		reports := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "openreports.io/v1alpha1", "kind": "ReportList"}}
		err := c.Client.List(ctx, reports)
		total = 0
		for _, report := range reports.Items {
			failed, _, _ := unstructured.NestedInt64(report.Object, "summary", "fail")
			total += int(failed)
		}
		return total == want, err
	})
	if err != nil {
		b.Fatalf("the reports count %d violations, not %d: %v", total, want, err)
	}
}
