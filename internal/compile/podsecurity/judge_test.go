package podsecurity_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// evaluator compiles a standard for the oldest supported Kubernetes.
func evaluator(t *testing.T, catalog *schema.Catalog, spec v1alpha1.PodSecurity, controllers v1alpha1.PodControllers) *eval.Evaluator {
	t.Helper()
	output, diagnostics := compile.Compile([]compile.Bylaw{{Name: "pod-security", Spec: v1alpha1.BylawSpec{
		Action:         v1alpha1.Enforce,
		Match:          v1alpha1.Match{Selector: v1alpha1.Selector{Kinds: []string{"Pod"}}},
		PodControllers: controllers,
		Rules:          []v1alpha1.Rule{{Name: spec.Level, PodSecurity: &spec}},
	}}}, compile.Options{Catalog: catalog, Version: expr.OldestVersion, Offline: true})
	if len(diagnostics) > 0 {
		t.Fatal(diagnostics)
	}
	return eval.New(output.Policies, eval.Context{Catalog: catalog, Version: expr.OldestVersion})
}

// violations returns "path: message" for each finding. A rule that errors ends the test.
func violations(t *testing.T, e *eval.Evaluator, catalog *schema.Catalog, object *unstructured.Unstructured) (found []string) {
	t.Helper()
	object.SetNamespace("default")
	kind, _ := catalog.Lookup(object.GroupVersionKind())
	for _, finding := range e.Judge(eval.Request{Kind: kind, Object: object}).Findings {
		if finding.Result != eval.Fail {
			t.Fatalf("%s, on %v", finding, object)
		}
		found = append(found, finding.Path+": "+finding.Message)
	}
	return found
}

func toUnstructured(t *testing.T, pod *corev1.Pod) *unstructured.Unstructured {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		t.Fatal(err)
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	return object
}

// judge returns a function that lists how a Pod breaks a standard.
func judge(t *testing.T, spec v1alpha1.PodSecurity) func(*corev1.Pod) []string {
	t.Helper()
	e := evaluator(t, schema.BuiltIn(), spec, v1alpha1.PodControllersNone)
	return func(pod *corev1.Pod) []string { return violations(t, e, schema.BuiltIn(), toUnstructured(t, pod)) }
}

func TestATemplateGetsTheVerdictOfItsPod(t *testing.T) {
	catalog := schema.BuiltIn()
	for _, version := range []string{"v1.18", "v1.34"} {
		e := evaluator(t, catalog, v1alpha1.PodSecurity{Level: "restricted", Version: version}, v1alpha1.PodControllersAuto)
		for _, path := range glob(t, fixtureRoot(t), "restricted", version, "*", "*.yaml") {
			pod := toUnstructured(t, readPod(t, path))
			template := map[string]any{"spec": pod.Object["spec"]}
			if annotations, ok, _ := unstructured.NestedMap(pod.Object, "metadata", "annotations"); ok {
				template["metadata"] = map[string]any{"annotations": annotations}
			}
			cronJob := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "batch/v1", "kind": "CronJob"}}
			if err := unstructured.SetNestedMap(cronJob.Object, template, "spec", "jobTemplate", "spec", "template"); err != nil {
				t.Fatal(err)
			}
			var want []string
			for _, violation := range violations(t, e, catalog, pod) {
				want = append(want, "spec.jobTemplate.spec.template."+violation)
			}
			if diff := cmp.Diff(want, violations(t, e, catalog, cronJob)); diff != "" {
				t.Errorf("%s: %s", path, diff)
			}
		}
	}
}
