package upgrade_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
	"github.com/bylaw-dev/bylaw/internal/testcluster/gatewaytest"
)

var recordWith = flag.String("record", "", "the `binary` of an earlier release, with which to make the fixture anew")

// fixture was recorded with the release 8c0d170.
const fixture = "testdata/stored.json.gz"

var vendor = gatewaytest.Auth("auth.example.com")

// storedKinds has owners before what they own, and last the policies that would refuse to restore the rest.
var storedKinds = []string{
	"apiextensions.k8s.io/v1 CustomResourceDefinition", "v1 Namespace", "v1 ServiceAccount", "v1 ConfigMap", "v1 Secret",
	"rbac.authorization.k8s.io/v1 ClusterRole", "rbac.authorization.k8s.io/v1 ClusterRoleBinding",
	"rbac.authorization.k8s.io/v1 Role", "rbac.authorization.k8s.io/v1 RoleBinding", "apps/v1 Deployment",
	"hnc.x-k8s.io/v1alpha2 HNCConfiguration", "hnc.x-k8s.io/v1alpha2 HierarchyConfiguration", "hnc.x-k8s.io/v1alpha2 SubnamespaceAnchor",
	"bylaw.dev/v1alpha1 ClusterBylaw", "bylaw.dev/v1alpha1 Bylaw", "bylaw.dev/v1alpha1 PolicyOffer", "apps/v1 ControllerRevision",
	"gateway.networking.k8s.io/v1 HTTPRoute", "auth.example.com/v1 AuthPolicy",
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding",
}

// newCluster has what was there before bylaw.
func newCluster(t *testing.T) *testcluster.Cluster {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	gatewaytest.InstallCRDs(t, c)
	c.Apply(t, vendor.CRD()+"---"+vendor.Grant())
	return c
}

func listAll(t *testing.T, c *testcluster.Cluster) (all []unstructured.Unstructured) {
	for _, kind := range storedKinds {
		version, name, _ := strings.Cut(kind, " ")
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": name + "List"}}
		if _, err := c.Client.RESTMapper().RESTMapping(list.GroupVersionKind().GroupVersion().WithKind(name).GroupKind()); err == nil {
			testcluster.Must(t, c.Client.List(t.Context(), list))
		}
		all = append(all, list.Items...)
	}
	return all
}

// record runs an earlier release on the input, and writes all that it adds to a cluster into the fixture.
func record(t *testing.T, program string) {
	c := newCluster(t)
	before := sets.New[types.UID]()
	for _, object := range listAll(t, c) {
		before.Insert(object.GetUID())
	}
	if output, err := exec.CommandContext(t.Context(), program, "install", "--kubeconfig", c.Kubeconfig).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	account := c.AsServiceAccount(t, v1alpha1.SystemNamespace, v1alpha1.ControllerName)
	controller := &testcluster.Process{
		Path: program, Args: []string{"controller", "--leader-elect=false", "--kubeconfig", account.Kubeconfig}, Log: filepath.Join(t.TempDir(), "log"),
	}
	controller.Start(t)
	defer controller.Kill()

	applied, err := os.ReadFile("testdata/applied.yaml")
	testcluster.Must(t, err)
	for document := range strings.SplitSeq(string(applied), "\n---\n") {
		testcluster.Eventually(t, func() error { return c.TryApply(t, document) })
	}
	controllertest.AwaitEnforced(t, c, "registry", "accounts", "host", "acme/owner", "billing/edited")
	broken := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"rules": [{"name": "no-cards", "require": "!has("}]}}`))
	testcluster.Must(t, c.Client.Patch(t.Context(), controllertest.Bylaw("billing/edited"), broken))
	controllertest.Await(t, c, "billing/edited", v1alpha1.ConditionEnforced, "LastGoodEnforced")
	answer(t, c, "Invalid")
	awaitOutput(t, c, "1", "-n security get offer sso -o jsonpath={.status.closed}")
	awaitOutput(t, c, "1", "-n security get offer named -o jsonpath={.status.enforced}")
	awaitOutput(t, c, "acme", `-n shop get secret shared -o jsonpath={.metadata.labels.hnc\.x-k8s\.io/inherited-from}`)
	controller.Kill()

	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	for _, object := range listAll(t, c) {
		if !before.Has(object.GetUID()) && !strings.HasPrefix(object.GetNamespace(), "kube-") {
			testcluster.Must(t, json.NewEncoder(zipped).Encode(object.Object))
		}
	}
	testcluster.Must(t, zipped.Close())
	testcluster.Must(t, os.WriteFile(fixture, file.Bytes(), 0o644))
}

// restore creates the objects of the fixture, with their status and field managers, and returns them as they now are.
func restore(t *testing.T, c *testcluster.Cluster) (restored []*unstructured.Unstructured) {
	file, err := os.Open(fixture)
	testcluster.Must(t, err)
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	testcluster.Must(t, err)
	// Owner references and the controller's records hold UIDs, which a server chooses anew.
	var uids []string
	for decoder := json.NewDecoder(zipped); decoder.More(); {
		var text json.RawMessage
		testcluster.Must(t, decoder.Decode(&text))
		stored := &unstructured.Unstructured{}
		testcluster.Must(t, stored.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(string(text)))))
		object := stored.DeepCopy()
		object.SetResourceVersion("")
		object.SetUID("")
		// A kind is served a moment after its CRD is stored.
		testcluster.Eventually(t, func() error { return c.Client.Create(t.Context(), object) })
		if group := object.GroupVersionKind().Group; stored.Object["status"] != nil && slices.Contains([]string{"bylaw.dev", "hnc.x-k8s.io", vendor.Kind.Group}, group) {
			object.Object["status"] = stored.Object["status"]
			testcluster.Must(t, c.Client.Status().Update(t.Context(), object))
		}
		uids, restored = append(uids, string(stored.GetUID()), string(object.GetUID())), append(restored, object)
	}
	c.WaitForPolicies(t)
	return restored
}

// answer has the vendor answer for the one copy of its policy.
func answer(t *testing.T, c *testcluster.Cluster, reason string) {
	testcluster.Eventually(t, func() error {
		copies := vendor.List()
		if err := c.Client.List(t.Context(), copies); err != nil || len(copies.Items) != 1 {
			return fmt.Errorf("want one copy, have %d (%w)", len(copies.Items), err)
		}
		return vendor.Answer(t.Context(), c.Client, &copies.Items[0], reason)
	})
}

// awaitOutput repeats a kubectl command until its output holds a text.
func awaitOutput(t *testing.T, c *testcluster.Cluster, want, command string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if output, err := c.Kubectl(t, "", strings.Fields(command)...); err != nil || !strings.Contains(output, want) {
			return fmt.Errorf("kubectl %s: want %q, have %q (%w)", command, want, output, err)
		}
		return nil
	})
}
