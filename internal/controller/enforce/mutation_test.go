package enforce_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const stamp = `rules: [{name: stamp, field: data.stamp, set: %s}]`

// stamped tests what the API server makes of a new ConfigMap.
func (f *fixture) stamped(want string) error {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "sized"}}
	if err := f.Client.Create(f.t.Context(), object, client.DryRunAll); err != nil {
		return err
	}
	if got := object.Data["stamp"]; got != want {
		return fmt.Errorf("the stamp is %q, want %q", got, want)
	}
	return nil
}

func TestAMutationIsProvenRepairedAndUninstalled(t *testing.T) {
	f := alone(t, testcluster.Options{APIServerFlags: testcluster.MutationFlags}, "--features=enforce")
	f.start()
	// Enforced=True is proof, so nothing else is waited for.
	for _, value := range []string{"first", "second"} {
		f.enforce("stamp", fmt.Sprintf(stamp, value))
		f.must(f.stamped(value))
	}

	ours := "--selector=" + v1alpha1.LabelPart + "=" + v1alpha1.PartBylaws
	name := strings.TrimSpace(f.kubectl("get", "mutatingadmissionpolicybindings", ours, "--output=name"))
	f.kubectl("delete", name, "--wait=false")
	f.kubectl("wait", "--for=create", "--timeout=2m", name)
	f.eventually(func() error { return f.stamped("second") })

	f.kubectl("get", "mutatingadmissionpolicy", "bylaw-keeper-configmap")
	f.must(install.Uninstall(t.Context(), f.Client, install.Removal{}, io.Discard))
	f.eventually(func() error { return f.stamped("") })
	if left := strings.Fields(f.kubectl("get", "mutatingadmissionpolicies", "--output=name")); len(left) != 1 || !strings.HasSuffix(left[0], "/bylaw-keeper-configmap") {
		t.Errorf("only the keeper should be left, got %q", left)
	}
}

func TestWithoutMutatingPoliciesTheStatusNamesTheFlags(t *testing.T) {
	f := setUp(t)
	f.apply(f.bylaw("stamp", fmt.Sprintf(stamp, "first")))
	f.enforce("limit", atMost(2))
	f.await("stamp", v1alpha1.ConditionAccepted, "Invalid", testcluster.MutationFlags...)
}
