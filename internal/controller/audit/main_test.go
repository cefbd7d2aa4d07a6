package audit_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

// fixture is a namespace of its own on the shared cluster, with a controller running.
type fixture struct {
	*testcluster.Cluster
	t          *testing.T
	namespace  string
	controller *testcluster.Process
}

// Offers are a second source of policies for reports, as in a default installation.
const features = "--features=enforce,audit,attach"

var installed sync.Once

// start runs the controller on the package's cluster until the test ends.
func start(t *testing.T) (*testcluster.Cluster, *testcluster.Process) {
	t.Helper()
	c := testcluster.Shared(t, testcluster.Options{})
	installed.Do(func() { controllertest.Install(t, c, features) })
	return c, controllertest.Start(t, c)
}

// setUp is for a test that needs the controller to itself.
func setUp(t *testing.T, namespace string) *fixture {
	t.Helper()
	c, controller := start(t)
	c.Namespace(t, namespace, nil)
	return &fixture{Cluster: c, t: t, namespace: namespace, controller: controller}
}

// run starts a scenario beside the others.
func run(t *testing.T, c *testcluster.Cluster, title, namespace string, scenario func(*fixture)) {
	t.Run(title, func(t *testing.T) {
		t.Parallel()
		c.Namespace(t, namespace, nil)
		scenario(&fixture{Cluster: c, t: t, namespace: namespace})
	})
}

// apply puts the fixture's namespace in place of NS.
func (f *fixture) apply(text string) {
	f.t.Helper()
	f.Apply(f.t, strings.ReplaceAll(text, "NS", f.namespace))
}

// declare applies a ClusterBylaw with the namespace's name until the test ends.
func (f *fixture) declare(spec string) {
	f.t.Helper()
	f.apply(f.bylaw() + "spec:\n" + spec)
	f.t.Cleanup(func() { f.Delete(f.t, f.bylaw()) })
}

func (f *fixture) bylaw() string {
	return "apiVersion: bylaw.dev/v1alpha1\nkind: ClusterBylaw\nmetadata: {name: " + f.namespace + "}\n"
}

// noLatest is the rest of a bylaw on the Pods of the fixture's namespace.
const noLatest = `
  match: {kinds: [Pod], namespaces: [NS]}
  rules:
  - {name: tag, field: "containers[*].image", require: "!self.endsWith(':latest')", message: "${self} is unpinned"}
`

func (f *fixture) awaitEnforced() {
	f.t.Helper()
	controllertest.AwaitEnforced(f.t, f.Cluster, f.namespace)
}

func (f *fixture) get(apiVersion, kind, name string) *unstructured.Unstructured {
	f.t.Helper()
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	testcluster.Must(f.t, f.Client.Get(f.t.Context(), client.ObjectKey{Namespace: f.namespace, Name: name}, object))
	return object
}

// ownedBy returns an ownerReferences field that names a live object as the controller.
func (f *fixture) ownedBy(apiVersion, kind, name string) string {
	f.t.Helper()
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]", apiVersion, kind, name, f.get(apiVersion, kind, name).GetUID())
}

// reports lists the Reports of the fixture's namespace, or the ClusterReports if it is empty.
func (f *fixture) reports() []openreports.Report {
	f.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("openreports.io/v1alpha1")
	list.SetKind("ReportList")
	if f.namespace == "" {
		list.SetKind("ClusterReportList")
	}
	testcluster.Must(f.t, f.Client.List(f.t.Context(), list, client.InNamespace(f.namespace)))
	var typed openreports.ReportList
	testcluster.Must(f.t, runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &typed))
	return typed.Items
}

// expect waits until the results are exactly these, each written "Kind/name: rule: message".
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	slices.Sort(want)
	testcluster.Eventually(f.t, func() error {
		var got []string
		for _, report := range f.reports() {
			if len(report.Results) == 0 {
				got = append(got, report.Name+" is empty")
			}
			for _, result := range report.Results {
				got = append(got, fmt.Sprintf("%s/%s: %s: %s", report.Scope.Kind, report.Scope.Name, result.Rule, result.Description))
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

// events returns "Kind/name: message" for each event about a violation.
func (f *fixture) events() (found []string) {
	f.t.Helper()
	var events corev1.EventList
	testcluster.Must(f.t, f.Client.List(f.t.Context(), &events, client.InNamespace(f.namespace), client.MatchingFields{"reason": "PolicyViolation"}))
	for _, event := range events.Items {
		found = append(found, fmt.Sprintf("%s/%s: %s", event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Message))
	}
	slices.Sort(found)
	return found
}

func (f *fixture) expectEvents(want ...string) {
	f.t.Helper()
	testcluster.Eventually(f.t, func() error {
		if diff := cmp.Diff(want, f.events()); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

func (f *fixture) awaitPods(count int) {
	f.t.Helper()
	testcluster.Eventually(f.t, func() error {
		var pods corev1.PodList
		if err := f.Client.List(f.t.Context(), &pods, client.InNamespace(f.namespace)); err != nil || len(pods.Items) == count {
			return err
		}
		return fmt.Errorf("there are %d Pods, not %d", len(pods.Items), count)
	})
}

// pod returns a Pod. Further metadata may follow its name.
func pod(name, image string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {namespace: NS, name: %s}, spec: {containers: [{name: main, image: %q}]}}\n", name, image)
}

func template(app, image string) string {
	return fmt.Sprintf("selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: %q}]}}", app, image)
}

// deployment replaces its Pods at once, since none ever becomes ready here.
func deployment(name, image string, replicas int) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: NS, name: %s}, spec: {replicas: %d, strategy: {type: Recreate}, %s}}\n",
		name, replicas, template(name, image))
}

const (
	inPod      = "tag: spec.containers[0].image: "
	inTemplate = "tag: spec.template.spec.containers[0].image: "
)
