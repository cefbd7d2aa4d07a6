package enforce_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

// fixture is a cluster, with bylaw installed, a namespace for one test, and no bylaws.
type fixture struct {
	*testcluster.Cluster
	t          *testing.T
	namespace  string
	controller *testcluster.Process
	metrics    string
}

var namespaces atomic.Int64

// prepare starts no controller. Tests mostly wait, so they run in parallel, each with a cluster to itself.
func prepare(t *testing.T) *fixture {
	t.Parallel()
	c, isNew := testcluster.Borrow(t, testcluster.Options{})
	if isNew {
		controllertest.Install(t, c, "--features=enforce")
	}
	f := &fixture{Cluster: c, t: t, namespace: fmt.Sprint("test-", namespaces.Add(1))}
	c.Namespace(t, f.namespace, nil)
	t.Cleanup(func() {
		bylaws, err := enforce.List(context.Background(), c.Client)
		testcluster.Must(t, err)
		for i := range bylaws {
			testcluster.Must(t, client.IgnoreNotFound(c.Client.Delete(context.Background(), &bylaws[i])))
		}
	})
	return f
}

// alone is prepare for a test that needs a cluster of another kind, or wrecks it.
func alone(t *testing.T, options testcluster.Options, installFlags ...string) *fixture {
	t.Parallel()
	options.NoControllerManager = true
	f := &fixture{Cluster: testcluster.Start(t, options), t: t, namespace: "shop"}
	controllertest.Install(t, f.Cluster, installFlags...)
	f.Namespace(t, f.namespace, nil)
	return f
}

func setUp(t *testing.T, flags ...string) *fixture {
	f := prepare(t)
	f.start(flags...)
	return f
}

func (f *fixture) start(flags ...string) {
	f.metrics = testcluster.FreeAddress(f.t)
	f.controller = controllertest.Start(f.t, f.Cluster, append(flags, "--metrics-address="+f.metrics)...)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	testcluster.Must(f.t, err)
}

func (f *fixture) eventually(check func() error) {
	f.t.Helper()
	testcluster.Eventually(f.t, check)
}

// text replaces NAMESPACE with the test's.
func (f *fixture) text(text string) string { return strings.ReplaceAll(text, "NAMESPACE", f.namespace) }

func (f *fixture) apply(text string) {
	f.t.Helper()
	f.Apply(f.t, f.text(text))
}

func (f *fixture) kubectl(args ...string) string {
	f.t.Helper()
	out, err := f.Kubectl(f.t, "", args...)
	f.must(err)
	return out
}

// bylaw returns a bylaw on the ConfigMaps of the test's namespace, given its key and the rest of its spec.
func (f *fixture) bylaw(key, spec string) string {
	object := controllertest.Bylaw(f.text(key))
	return f.text(fmt.Sprintf(`
apiVersion: bylaw.dev/v1alpha1
kind: %s
metadata: {namespace: %q, name: %q}
spec: {action: Enforce, match: {kinds: [ConfigMap], namespaces: ["NAMESPACE*"], names: ["sized*"]}, %s}
`, object.GetKind(), object.GetNamespace(), object.GetName(), spec))
}

// atMost is the spec of a bylaw that limits the keys of a ConfigMap.
func atMost(n int) string {
	return fmt.Sprintf("rules: [{name: size, field: data, maxItems: %d, message: at most %[1]d keys}]", n)
}

const broken = `rules: [{name: size, require: "size(object.data) <"}]`

// enforce applies a bylaw and waits for the proof.
func (f *fixture) enforce(key, spec string) {
	f.t.Helper()
	f.apply(f.bylaw(key, spec))
	controllertest.AwaitEnforced(f.t, f.Cluster, f.text(key))
}

func (f *fixture) remove(key string) {
	f.t.Helper()
	f.must(f.Client.Delete(f.t.Context(), controllertest.Bylaw(f.text(key))))
}

// await waits for a condition to have the reason, and checks that its message holds the texts.
func (f *fixture) await(key, condition, reason string, texts ...string) metav1.Condition {
	f.t.Helper()
	found := controllertest.Await(f.t, f.Cluster, f.text(key), condition, reason)
	for _, text := range texts {
		if !strings.Contains(found.Message, f.text(text)) {
			f.t.Fatalf("%s of %s says %q; want %q in it", condition, key, found.Message, f.text(text))
		}
	}
	return found
}

func (f *fixture) sized(keys int) *corev1.ConfigMap {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "sized"}, Data: map[string]string{}}
	for i := range keys {
		configMap.Data[strconv.Itoa(i)] = ""
	}
	return configMap
}

// submit sends a ConfigMap with that many keys, as a dry run.
func (f *fixture) submit(keys int) error {
	return f.Client.Create(f.t.Context(), f.sized(keys), client.DryRunAll)
}

// limitIs returns nil if the API server admits n keys, and a policy refuses one more.
func (f *fixture) limitIs(n int) error {
	if err := f.submit(n); err != nil {
		return fmt.Errorf("want %d keys admitted: %w", n, err)
	}
	return testcluster.Refusal(f.submit(n+1), "/size")
}

// generated returns the UID and generation of all that the controller keeps for bylaws, by kind and name.
func (f *fixture) generated() map[string]string {
	f.t.Helper()
	found := map[string]string{}
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ControllerRevision"} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind + "List"))
		if kind == "ControllerRevision" {
			list.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind + "List"))
		}
		f.must(f.Client.List(f.t.Context(), &list, client.MatchingLabels{v1alpha1.LabelPart: v1alpha1.PartBylaws}))
		for _, item := range list.Items {
			found[kind+"/"+item.Name] = fmt.Sprint(item.UID, " ", item.Generation)
		}
	}
	return found
}

// awaitGenerated waits until the controller keeps that many objects for bylaws.
func (f *fixture) awaitGenerated(want int) {
	f.t.Helper()
	f.eventually(func() error {
		if got := f.generated(); len(got) != want {
			return fmt.Errorf("want %d generated objects, got %v", want, got)
		}
		return nil
	})
}

func (f *fixture) metric(sample string, atLeast float64) float64 {
	f.t.Helper()
	return controllertest.Metric(f.t, f.metrics, sample, atLeast)
}
