package compile_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const openCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// server is an API server that enforces the compiler's output with nothing else running.
type server struct {
	*testcluster.Cluster
	version expr.Version
}

func TestOnRealServers(t *testing.T) {
	for version, release := range map[expr.Version]string{expr.DefaultVersion: "", expr.OldestVersion: testcluster.Oldest} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			s := server{testcluster.Start(t, testcluster.Options{Version: release, NoControllerManager: true}), version}
			for _, kind := range []string{"Widget", "Gadget"} {
				s.Apply(t, fmt.Sprintf(openCRD, kind, strings.ToLower(kind)))
			}
			for name, namespace := range namespaces {
				s.Namespace(t, name, nil)
				s.ApplyObjects(t, namespace)
			}
			for i, each := range scenarios(t) {
				t.Run(each.Name, func(t *testing.T) { s.run(t, each, i) })
			}
			t.Run("an ephemeral container is judged when it is added", s.subresources)
			t.Run("a subresource is judged by the rules on what it changes", s.detours)
			t.Run("an exception ends on time with no controller", s.clock)
			t.Run("the nulls of a server-side apply are absent values", s.appliedNulls)
			t.Run("a stored exemption keeps its empty and null lists", s.emptyLists)
			t.Run("an error names its rule", s.namedError)
			t.Run("fused rules admit a large ConfigMap", s.largeConfigMap)
			t.Run("a long refusal ends with a count", s.longRefusal)
			t.Run("a Secret decides and stays secret", s.secret)
			t.Run("parameters stay fresh when their last policy goes and returns", s.freshParams)
			t.Run("parameters do not hold up writes after a restart", s.restart)
		})
	}
}

// enforce applies policies until the test ends, and waits for them. Keepers stay.
func (s server) enforce(t *testing.T, policies []compile.Policy) {
	t.Helper()
	for _, p := range policies {
		s.ApplyObjects(t, p.VAP)
		for _, binding := range p.Bindings {
			s.ApplyObjects(t, binding)
		}
	}
	t.Cleanup(func() { s.prune(t) })
	s.WaitForPolicies(t)
}

func (s server) prune(t *testing.T) {
	generated := client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}
	must(t, s.Client.DeleteAllOf(context.Background(), &admissionv1.ValidatingAdmissionPolicyBinding{}, generated))
	must(t, s.Client.DeleteAllOf(context.Background(), &admissionv1.ValidatingAdmissionPolicy{}, generated))
}

func (s server) enforceSpec(t *testing.T, spec string) {
	t.Helper()
	s.enforce(t, mustCompile(t, compile.Options{Version: s.version}, bylaw(t, "p", spec)))
}

func (s server) run(t *testing.T, each scenario, number int) {
	name := func(i int) string { return fmt.Sprintf("s%d-%d", number, i) }
	stored := make([]*unstructured.Unstructured, len(each.Cases))
	for i, c := range each.Cases {
		if stored[i] = c.object(t, c.Old, name(i)); stored[i] != nil {
			// The policies of the scenario before may take a moment to go.
			testcluster.Eventually(t, func() error { return s.Client.Create(t.Context(), stored[i]) })
		}
	}
	if each.ConfigMap != nil {
		testcluster.Eventually(t, func() error {
			return s.Client.Patch(t.Context(), each.params(), client.Apply, client.FieldOwner("test")) //nolint:staticcheck // The object is typed.
		})
	}
	s.enforce(t, each.compile(t, compile.Options{Version: s.version}))
	for i, c := range each.Cases {
		warnings, err := testcluster.Warnings(t.Context(), func(ctx context.Context) error {
			return s.dryRun(ctx, c.object(t, c.New, name(i)), stored[i])
		})
		var refusals []string
		if err != nil {
			refusals = append(refusals, err.Error())
		}
		if err := c.checkAnswer(refusals, warnings); err != nil {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func (s server) dryRun(ctx context.Context, object, stored *unstructured.Unstructured) error {
	switch {
	case stored == nil:
		return s.Client.Create(ctx, object, client.DryRunAll)
	case object == nil:
		return s.Client.Delete(ctx, stored, client.DryRunAll)
	case object.GetKind() != "Pod":
		object.SetResourceVersion(stored.GetResourceVersion())
		return s.Client.Update(ctx, object, client.DryRunAll)
	}
	// Admission has added to the Pod's spec what an update may not take away.
	updated := stored.DeepCopy()
	updated.SetLabels(object.GetLabels())
	updated.SetFinalizers(object.GetFinalizers())
	if deadline, set := object.Object["spec"].(map[string]any)["activeDeadlineSeconds"]; set {
		updated.Object["spec"].(map[string]any)["activeDeadlineSeconds"] = deadline
	}
	return s.Client.Update(ctx, updated, client.DryRunAll)
}

func pod(name string, containers ...corev1.Container) *corev1.Pod {
	p := &corev1.Pod{Spec: corev1.PodSpec{Containers: containers}}
	p.Namespace, p.Name = "default", name
	return p
}

func containers(n int, image string) []corev1.Container {
	list := make([]corev1.Container, n)
	for i := range list {
		list[i] = corev1.Container{Name: fmt.Sprintf("c%d", i), Image: image}
	}
	return list
}

func (s server) subresources(t *testing.T) {
	target := pod("debugged", containers(1, "old")...)
	testcluster.Eventually(t, func() error { return s.Client.Create(t.Context(), target) })
	s.enforceSpec(t, `{match: {kinds: [Pod]}, rules: [{name: image, field: "containers[*].image", enum: [good]}]}`)
	patch := func(subresource, text string) error {
		return s.Client.SubResource(subresource).Patch(t.Context(), target.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, []byte(text)), client.DryRunAll)
	}
	must(t, patch("ephemeralcontainers", `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "good"}]}}`))
	must(t, testcluster.Refusal(patch("ephemeralcontainers", `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "old"}]}}`),
		"p/image: spec.ephemeralContainers[0].image: must be good, not old"))
}

func (s server) appliedNulls(t *testing.T) {
	const widget = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: applied, %s}, spec: {size: 9}}`
	testcluster.Eventually(t, func() error { return s.TryApply(t, fmt.Sprintf(widget, "labels: {a: b}, finalizers: [example.com/a]")) })
	s.enforceSpec(t, `{existing: Deny, match: {kinds: [example.com/Widget], objectSelector: {matchExpressions: [{key: c, operator: DoesNotExist}]}},
		rules: [{name: size, field: spec.size, maximum: 1}, {name: labels, field: "metadata.labels[*]", maxLength: 1}]}`)
	s.Apply(t, fmt.Sprintf(widget, "labels: {a: b}"))
	must(t, testcluster.Refusal(s.TryApply(t, fmt.Sprintf(widget, "")), "denied request: p/size: spec.size: must be at most 1, not 9"))
}

func (s server) emptyLists(t *testing.T) {
	crd, err := os.ReadFile("../../api/crds/bylaw.dev_clusterbylaws.yaml")
	must(t, err)
	s.Apply(t, string(crd))
	testcluster.Eventually(t, func() error {
		return s.TryApply(t, `{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, `+
			podRule("field: spec.hostname, required: true")+`, exclude: [{kinds: [Pod], namespaces: []}, {kinds: [Pod], namespaces: null}]}}`)
	})
	var stored v1alpha1.ClusterBylaw
	must(t, s.Client.Get(t.Context(), client.ObjectKey{Name: "p"}, &stored))
	s.enforce(t, mustCompile(t, compile.Options{Version: s.version}, compile.Bylaw{Name: "p", Spec: stored.Spec}))
	_, err = s.DryRun(t, pod("p", containers(1, "image")...))
	must(t, testcluster.Refusal(err, "p/r: spec.hostname: is required"))
}

func (s server) namedError(t *testing.T) {
	s.enforceSpec(t, "{"+onPods+"rules: ["+repeat(fastPathRules, "{name: r#, field: 'containers[*].image', pattern: '.|#'}", ", ")+
		`, {name: my-rule, require: "object.spec.hostname != 'a'"}]}`)
	_, err := s.DryRun(t, pod("p", containers(1, "image")...))
	if must(t, testcluster.Refusal(err, "p/my-rule", "no such key: hostname")); len(err.Error()) > 500 {
		t.Errorf("the refusal quotes too much: %v", err)
	}
}

func (s server) largeConfigMap(t *testing.T) {
	s.enforceSpec(t, "{match: {kinds: [ConfigMap], names: [large]}, rules: ["+
		repeat(20, `{name: r#, field: "data[*]", require: "!self.matches('(password|secret|token)-#-[A-Z]+-[0-9]+')"}`, ", ")+"]}")
	large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "large"}, Data: map[string]string{"a": strings.Repeat("-", 300_000)}}
	_, err := s.DryRun(t, large)
	must(t, err)
	large.Data["b"] = "token-19-A-1"
	_, err = s.DryRun(t, large)
	must(t, testcluster.Refusal(err, "p/r19: data.b"))
}

func (s server) longRefusal(t *testing.T) {
	s.enforceSpec(t, `{match: {kinds: [Pod]}, rules: [{name: image, field: "containers[*].image", enum: [good]}]}`)
	for _, image := range []string{"plain", strings.Repeat("長", 30)} {
		_, err := s.DryRun(t, pod("long", containers(300, image)...))
		must(t, testcluster.Refusal(err, "spec.containers[0].image"))
		must(t, testcluster.Refusal(err, fmt.Sprintf("; and %d more", 300-strings.Count(err.Error(), "p/image"))))
	}
	_, err := s.DryRun(t, pod("long", containers(2, strings.Repeat("x", 6000))...))
	must(t, testcluster.Refusal(err, "spec.containers[0].image: must be good, not xxx", "x… and 1 more"))
}

func (s server) secret(t *testing.T) {
	s.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: params}, stringData: {image: good}}`)
	s.enforceSpec(t, `{match: {kinds: [Pod]}, params: {secret: {namespace: default, name: params}},
		rules: [{name: image, field: "containers[*].image", require: self == params.image}]}`)
	const encoded = "Z29vZA=="
	_, err := s.DryRun(t, pod("secret", containers(1, encoded)...))
	must(t, err)
	_, err = s.DryRun(t, pod("secret", containers(1, "bad")...))
	if must(t, testcluster.Refusal(err, "p/image")); strings.Contains(err.Error(), encoded) {
		t.Errorf("the refusal reveals the Secret: %v", err)
	}
}

const limitByReference = `{match: {kinds: [Pod]}, params: {configMap: {namespace: default, name: limit, delivery: Reference}},
	rules: [{name: few, field: spec.containers, require: size(self) <= int(params.limit)}]}`

// freshParams is kubernetes 130887.
func (s server) freshParams(t *testing.T) {
	s.Apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: limit}, data: {limit: "2"}}`)
	s.enforceSpec(t, limitByReference)
	_, err := s.DryRun(t, pod("four", containers(4, "image")...))
	must(t, testcluster.Refusal(err, "p/few"))

	s.prune(t)
	s.WaitForPolicies(t)
	s.Apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: limit}, data: {limit: "5"}}`)
	s.enforceSpec(t, limitByReference)
	_, err = s.DryRun(t, pod("four", containers(4, "image")...))
	must(t, err)
}

// restart is gatekeeper 4530.
func (s server) restart(t *testing.T) {
	const lease = `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}, spec: {holderIdentity: %s}}`
	s.Apply(t, fmt.Sprintf(lease, "a"))
	s.Apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: limit}, data: {limit: "2"}}`)
	s.enforceSpec(t, limitByReference)
	s.APIServers[0].Restart(t)
	s.Apply(t, fmt.Sprintf(lease, "b"))
	_, err := s.DryRun(t, pod("four", containers(4, "image")...))
	must(t, testcluster.Refusal(err, "p/few"))
}
