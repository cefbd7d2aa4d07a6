package release_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const chart = root + "/charts/bylaw"

// helm returns a function that runs Helm with a home of its own. With no kubeconfig it has no cluster.
func helm(t *testing.T, kubeconfig string) func(args ...string) (string, error) {
	t.Helper()
	installed, _ := filepath.Glob(filepath.Join(testcluster.Cache(), "helm-*", "bin", "helm"))
	program, err := exec.LookPath(append(installed, "helm")[0])
	if err != nil {
		t.Skip("needs helm, which `make test` installs")
	}
	home := t.TempDir()
	env := []string{"KUBECONFIG=" + kubeconfig, "HOME=" + home, "HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home}
	return func(args ...string) (string, error) { return try(".", env, program, args...) }
}

// byName parses manifests, and leaves out the two ways in which the chart is meant to differ.
func byName(t *testing.T, text string) map[string]map[string]any {
	t.Helper()
	objects, diagnostics := manifest.Parse("output", []byte(text))
	if len(diagnostics) > 0 || len(objects) == 0 {
		t.Fatalf("got %d objects: %v", len(objects), diagnostics)
	}
	named := map[string]map[string]any{}
	for _, o := range objects {
		unstructured.RemoveNestedField(o.Object, "spec", "template", "metadata", "annotations", "bylaw.dev/settings")
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "helm.sh/resource-policy")
		if len(o.GetAnnotations()) == 0 {
			o.SetAnnotations(nil)
		}
		delete(o.Object, "status")
		named[o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName()] = o.Object
	}
	return named
}

func TestTheChartHoldsWhatInstallDoes(t *testing.T) {
	t.Parallel()
	offline := helm(t, "")
	_, err := offline("lint", "--strict", chart)
	testcluster.Must(t, err)
	for _, c := range []struct{ values, flags []string }{
		{},
		{[]string{"--set=features={hierarchy}"}, []string{"--features=hierarchy"}},
		{
			[]string{"--set=features={enforce,audit}", `--set-json=settings={"max-bylaw-bytes-per-tree":2000000,"secret-params":false}`, "--set=image.repository=example.com/b,image.digest=sha256:0"},
			[]string{"--features=enforce,audit", "--max-bylaw-bytes-per-tree=2000000", "--secret-params=false", "--image=example.com/b@sha256:0"},
		},
	} {
		rendered, err := offline(append([]string{"template", "bylaw", chart}, c.values...)...)
		testcluster.Must(t, err)
		var printed, errs bytes.Buffer
		if cli.Run(t.Context(), append([]string{"bylaw", "install", "--dry-run"}, c.flags...), nil, &printed, &errs) != 0 {
			t.Fatal(&errs)
		}
		if diff := cmp.Diff(byName(t, printed.String()), byName(t, rendered)); diff != "" {
			t.Errorf("with %q the chart differs, perhaps for want of `make generate`:\n%.3000s", c.values, diff)
		}
	}
}

func TestTheChartRefusesBadValuesByName(t *testing.T) {
	t.Parallel()
	offline := helm(t, "")
	for values, want := range map[string]string{
		"features={audit}":      "audit needs enforce",
		"features={reports}":    `there is no "reports"; choose among attach, audit`,
		"settings.max-bylaws=1": `there is no "max-bylaws"; choose among`,
		"replica=1":             "replica",
		"features={hierarchy},settings.max-bylaws-per-tree=1": "settings need the feature enforce",
	} {
		_, err := offline("template", "bylaw", chart, "--set="+values)
		// The first line of the error repeats the command.
		if err == nil || !strings.Contains(strings.SplitN(err.Error(), "\n", 2)[1], want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}

// testChartOnACluster plays the kubelet: it runs the image's program with the arguments of the Deployment, and of the Job.
func testChartOnACluster(t *testing.T, packaged, program string) {
	c := testcluster.Start(t, testcluster.Options{})
	online := helm(t, c.Kubeconfig)
	release := func(args ...string) {
		t.Helper()
		_, err := online(append(args, "--namespace", v1alpha1.SystemNamespace)...)
		testcluster.Must(t, err)
	}
	kubectl := func(args string) string {
		t.Helper()
		out, err := c.Kubectl(t, "", strings.Fields(args)...)
		testcluster.Must(t, err)
		return out
	}
	const image = "--set=image.repository=registry.example.com/bylaw"
	c.Apply(t, "{apiVersion: v1, kind: Node, metadata: {name: idle}}")
	release("install", "bylaw", packaged, "--create-namespace", image)

	var deployment appsv1.Deployment
	testcluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.ControllerName}, &deployment))
	spec := deployment.Spec.Template.Spec
	if !strings.HasSuffix(spec.Containers[0].Image, ":"+version) {
		t.Errorf("the image is %s", spec.Containers[0].Image)
	}

	// It is given an administrator's credentials, and acts as its ServiceAccount by itself.
	controller := &testcluster.Process{
		Path: program, Log: filepath.Join(t.TempDir(), "controller.log"),
		Args: append(spec.Containers[0].Args, "--kubeconfig", c.Kubeconfig,
			"--metrics-address", testcluster.FreeAddress(t), "--health-address", testcluster.FreeAddress(t)),
	}
	controller.Start(t)
	t.Cleanup(func() {
		controller.Kill()
		if t.Failed() {
			t.Log(controller.Tail())
		}
	})

	policy, err := os.ReadFile(root + "/examples/library/image-tags/policy.yaml")
	testcluster.Must(t, err)
	c.Apply(t, string(policy)+tree)
	_, err = c.Kubectl(t, "", "wait", "--for=condition=Enforced", "--timeout=2m", "clusterbylaw/image-tags")
	testcluster.Must(t, err)
	refused := func() {
		t.Helper()
		_, err := c.Kubectl(t, "", "create", "deployment", "web", "--image=web:latest", "--dry-run=server")
		testcluster.Must(t, testcluster.Refusal(err, "image-tags/not-latest"))
	}
	refused()
	if level := kubectl(`get namespace bylaw-system -o jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`); level != "restricted" {
		t.Errorf("the namespace has the Pod Security level %q", level)
	}
	testcluster.Must(t, c.Client.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: "restricted"}, Spec: spec,
	}, client.DryRunAll))
	kubectl("wait -n default subnamespaceanchor/child --for=jsonpath={.metadata.finalizers[0]} --timeout=2m")

	guards := func() string {
		uids, err := c.Kubectl(t, "", "get", "validatingadmissionpolicies,validatingadmissionpolicybindings",
			"-l", v1alpha1.LabelPart+"="+v1alpha1.PartGuards+",!"+admission.LabelKeeper, "-o", "jsonpath={.items[*].metadata.uid}")
		testcluster.Must(t, err)
		return uids
	}
	before := guards()
	release("upgrade", "bylaw", packaged, image, "--set=replicas=3,priorityClassName=system-cluster-critical")
	if before == "" || guards() != before {
		t.Error("the upgrade did not keep the guards")
	}
	testcluster.Must(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(&deployment), &deployment))
	if *deployment.Spec.Replicas != 3 || deployment.Spec.Template.Spec.PriorityClassName == "" {
		t.Errorf("the upgrade left %+v", deployment.Spec)
	}

	release("rollback", "bylaw", "1")
	if guards() != before {
		t.Error("the rollback did not keep the guards")
	}

	if status := controller.Stop(t); status != 0 {
		t.Errorf("the controller stopped with the status %d", status)
	}
	uninstalled := make(chan error, 1)
	go func() {
		_, err := online("uninstall", "bylaw", "--namespace", v1alpha1.SystemNamespace)
		uninstalled <- err
	}()
	runJob(t, c, program)
	testcluster.Must(t, <-uninstalled)
	testcluster.Eventually(t, func() error {
		if left := guards(); left != "" {
			return fmt.Errorf("guards are left: %s", left)
		}
		return nil
	})
	if left := kubectl("get subnamespaceanchors,hierarchyconfigurations -A -o jsonpath={..finalizers}"); left != "" {
		t.Errorf("finalizers are left: %s", left)
	}
	c.WaitForPolicies(t)
	refused()
	kubectl("get clusterbylaw/image-tags")
}

const tree = `
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: default, name: child}}
`

// runJob runs the Pod of the chart's Job with its account, once the restricted namespace has admitted it.
func runJob(t *testing.T, c *testcluster.Cluster, program string) {
	t.Helper()
	var pods corev1.PodList
	testcluster.Eventually(t, func() error {
		if err := c.Client.List(t.Context(), &pods, client.HasLabels{batchv1.JobNameLabel}); err != nil || len(pods.Items) > 0 {
			return err
		}
		return errors.New("the Job has no Pod")
	})
	pod := &pods.Items[0]
	account := c.AsServiceAccount(t, pod.Namespace, pod.Spec.ServiceAccountName)
	testcluster.Eventually(t, func() error {
		_, err := try(".", nil, program, append(pod.Spec.Containers[0].Args, "--kubeconfig", account.Kubeconfig)...)
		return err
	})
	testcluster.Must(t, c.Client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`))))
}
