// Package mutation holds the tests of mutation from end to end: from a policy in any format to the
// object that the evaluator gives, and the one that a real API server does.
package mutation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// server is without the plugins that add to a Pod what no offline run can know of.
func server(t *testing.T) *testcluster.Cluster {
	return testcluster.Shared(t, testcluster.Options{NoControllerManager: true, APIServerFlags: append(slices.Clone(testcluster.MutationFlags),
		"--disable-admission-plugins=ServiceAccount,DefaultTolerationSeconds,RuntimeClass")})
}

func load(policies, with []*manifest.Object) *frontend.Set {
	return frontend.Load(policies, with, frontend.Options{Options: convert.Options{AsWritten: true}})
}

func checkerOf(t *testing.T, set *frontend.Set) *check.Checker {
	t.Helper()
	checker, diagnostics := check.New(set, time.Now())
	if diagnostics.Has(diag.Error) || diagnostics.Has(diag.Unsupported) {
		t.Fatal(diagnostics)
	}
	return checker
}

// selector is the label by which an object asks for one set of policies, so that all sets can share a server.
const selector = "test.bylaw.dev/policies"

var serial atomic.Int64

// install loads a set's policies for the objects with the label that it returns.
func install(t *testing.T, c *testcluster.Cluster, set *frontend.Set) (label string) {
	t.Helper()
	label = fmt.Sprint("set-", serial.Add(1))
	output, diagnostics := set.Compile(compile.Options{Prefix: label, Now: time.Now()})
	if diagnostics.Has(diag.Error) {
		t.Fatal(diagnostics)
	}
	confined := &admissionv1.MatchResources{ObjectSelector: metav1.SetAsLabelSelector(map[string]string{selector: label})}
	for _, p := range output.Mutating {
		p.Binding.Spec.MatchResources = confined
		c.ApplyObjects(t, p.MAP, p.Binding)
	}
	for _, p := range output.Policies {
		p.Bindings[0].Spec.MatchResources = confined
		c.ApplyObjects(t, p.VAP, p.Bindings[0])
	}
	return label
}

// labelled returns a copy of an object that asks for a set of policies.
func labelled(t *testing.T, object *unstructured.Unstructured, label string) *unstructured.Unstructured {
	object = object.DeepCopy()
	if labels, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "labels"); labels == nil {
		object.SetLabels(nil)
	}
	testcluster.Must(t, unstructured.SetNestedField(object.Object, label, "metadata", "labels", selector))
	return object
}

// created returns what the server would store, without what differs from one request to the next.
func created(t *testing.T, c *testcluster.Cluster, object *unstructured.Unstructured, label string) (string, error) {
	object = labelled(t, object, label)
	if namespaced, err := c.Client.IsObjectNamespaced(object); err == nil && namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if err := c.Client.Create(t.Context(), object, client.DryRunAll); err != nil {
		return "", err
	}
	object.SetManagedFields(nil)
	object.SetCreationTimestamp(metav1.Time{})
	text, err := json.MarshalIndent(object, "", " ")
	return strings.NewReplacer(string(object.GetUID()), "UID", label, "LABEL").Replace(string(text)), err
}

// agree tests that the server makes of an object what it makes, with no policy, of the offline
// result. It reports whether that is a valid object, without which there is nothing to compare.
func agree(t *testing.T, c *testcluster.Cluster, object, offline *unstructured.Unstructured, label string) (valid bool) {
	t.Helper()
	want, err := created(t, c, offline, "unchanged")
	if err != nil {
		t.Logf("the server takes no %s %s: %v", object.GetKind(), object.GetName(), err)
		return false
	}
	var got string
	// A server fails mutations of a new custom kind until it has read its schema.
	testcluster.Eventually(t, func() error {
		if got, err = created(t, c, object, label); err != nil && strings.Contains(err.Error(), "There can be a delay") {
			return err
		}
		return nil
	})
	if err != nil {
		t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s %s (-offline +server):\n%s", object.GetKind(), object.GetName(), diff)
	}
	return true
}

// looseCRD returns a CRD that takes any object of a kind.
func looseCRD(group, version, kind, plural string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group, version, kind, plural)
}
