package mutation

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const podSpec = `{restartPolicy: %s, containers: [{name: a, image: "a:1"}]}`

var workloads = map[string]string{
	"Pod":        "{apiVersion: v1, kind: Pod, metadata: {name: older}, spec: " + fmt.Sprintf(podSpec, "Never") + "}",
	"Job":        "{apiVersion: batch/v1, kind: Job, metadata: {name: older}, spec: {template: {spec: " + fmt.Sprintf(podSpec, "Never") + "}}}",
	"Deployment": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: older}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: " + fmt.Sprintf(podSpec, "Always") + "}}}",
}

func workload(t *testing.T, kind, namespace, label string) *unstructured.Unstructured {
	object := labelled(t, frontendtest.Object(t, workloads[kind]), label)
	object.SetNamespace(namespace)
	return object
}

func hasHostname(t *testing.T, object *unstructured.Unstructured) bool {
	return strings.Contains(asJSON(t, object.Object["spec"]), "hostname")
}

const setsHostname = `action: Enforce, rules: [{name: r, field: spec.hostname, set: h}]`

func TestAnOlderObjectCanChangeItsLabelsAndDropItsFinalizer(t *testing.T) {
	c := server(t)
	everyKind := `---
{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: all}, spec: {action: Enforce, existing: Deny, finalizerRemoval: Judge,
 match: {resources: ["*/*"], conditions: ["request.kind.kind == 'Pod'"]}, rules: [{name: r, jsonPatch: '[JSONPatch{op: "add", path: "/spec/hostname", value: "h"}]'}]}}
`
	labels := []string{install(t, c, setOf(t, onPods("pods", setsHostname))), install(t, c, setOf(t, everyKind))}
	c.WaitForMutations(t)
	for _, label := range labels {
		c.Namespace(t, label, nil)
		for kind := range workloads {
			object := workload(t, kind, label, "not-yet")
			object.SetFinalizers([]string{"example.com/hold"})
			testcluster.Must(t, c.Client.Create(t.Context(), object))
			edit := func(patch string) {
				testcluster.Must(t, c.Client.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
				if hasHostname(t, object) {
					t.Errorf("%s changed the spec of an older %s", patch, kind)
				}
			}
			edit(fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, selector, label))
			edit(`{"metadata": {"finalizers": null}}`)
		}
		fresh := workload(t, "Pod", label, label)
		fresh.SetName("newer")
		if testcluster.Must(t, c.Client.Create(t.Context(), fresh)); !hasHostname(t, fresh) {
			t.Errorf("the policies of %s change no new Pod either", label)
		}
	}

	deployment := workload(t, "Deployment", labels[0], labels[0])
	testcluster.Must(t, c.Client.Patch(t.Context(), deployment, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"template": {"spec": {"subdomain": "s"}}}}`))))
	if !hasHostname(t, deployment) {
		t.Error("an edit of the template is not changed")
	}
}

func TestWhatTheControlPlaneWritesIsNotChanged(t *testing.T) {
	c := server(t)
	label := install(t, c, setOf(t, onPods("pods", setsHostname)))
	c.Namespace(t, v1alpha1.SystemNamespace, nil)
	c.WaitForMutations(t)
	controller := c.As(t, "system:serviceaccount:kube-system:replicaset-controller", "system:masters")
	for _, test := range []struct {
		user      *testcluster.User
		namespace string
		changed   bool
	}{{controller, "kube-system", false}, {controller, "default", true}, {c.User, "kube-system", true}, {c.User, v1alpha1.SystemNamespace, false}} {
		pod := workload(t, "Pod", test.namespace, label)
		if testcluster.Must(t, test.user.Client.Create(t.Context(), pod, client.DryRunAll)); hasHostname(t, pod) != test.changed {
			t.Errorf("a Pod in %s by a controller (%t): changed should be %t", test.namespace, test.user == controller, test.changed)
		}
	}
}

func TestAFailingRuleBlocksNothingUnderWarnOrAudit(t *testing.T) {
	c := server(t)
	const rules = `rules: [{name: bad, field: spec.subdomain, set: "${object.metadata.annotations.missing}"}, {name: good, field: "containers[*].tty", set: true}]`
	labels := map[string]string{}
	for _, action := range []string{"Enforce", "Warn", "Audit"} {
		labels[action] = install(t, c, setOf(t, onPods("p", "action: "+action+", "+rules)))
	}
	c.WaitForMutations(t)
	c.WaitForPolicies(t)
	for action, label := range labels {
		pod := workload(t, "Pod", "default", label)
		warnings, err := c.DryRun(t, pod)
		if (err != nil) != (action == "Enforce") {
			t.Errorf("under %s the answer is %v", action, err)
		}
		warned := slices.ContainsFunc(warnings, func(w string) bool {
			return strings.Contains(w, "p/good: spec.containers[0].tty: would be set to true")
		})
		if warned != (action == "Warn") {
			t.Errorf("under %s the warnings are %q", action, warnings)
		}
		if stored, _ := created(t, c, pod, label); strings.Contains(stored, "tty") {
			t.Errorf("under %s the Pod is changed", action)
		}
	}
}
