package compile_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// failer is what the helpers need of a test, so that property tests can use them too.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// bylaw reads a spec whose action is Enforce unless it says otherwise. The key may hold a namespace.
func bylaw(t testing.TB, key, spec string) compile.Bylaw {
	t.Helper()
	b := compile.Bylaw{Name: key, Spec: v1alpha1.BylawSpec{Action: v1alpha1.Enforce}}
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		b.Namespace, b.Name = namespace, name
	}
	must(t, yaml.UnmarshalStrict([]byte(spec), &b.Spec))
	return b
}

func mustCompile(t failer, options compile.Options, bylaws ...compile.Bylaw) []compile.Policy {
	t.Helper()
	options.Catalog, options.Now = cmp.Or(options.Catalog, schema.BuiltIn()), now
	output, diagnostics := compile.Compile(bylaws, options)
	if diagnostics.Has(diag.Error) {
		t.Fatalf("the bylaws do not compile: %v", diagnostics)
	}
	return output.Policies
}

// namespaces holds two trees: shop with its subnamespace shop-dev, and legacy with legacy-dev.
var namespaces = map[string]*corev1.Namespace{
	"default":    namespace("default", "", nil),
	"shop":       namespace("shop", "", map[string]string{"stage": "production"}),
	"shop-dev":   namespace("shop-dev", "shop", nil),
	"legacy":     namespace("legacy", "", nil),
	"legacy-dev": namespace("legacy-dev", "legacy", nil),
}

func namespace(name, parent string, labels map[string]string) *corev1.Namespace {
	n := eval.BareNamespace(name)
	n.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}
	for key, value := range labels {
		n.Labels[key] = value
	}
	if parent != "" {
		n.Labels[hnc.TreeLabel(parent)], n.Labels[hnc.TreeLabel(name)] = "1", "0"
		n.Annotations = map[string]string{hnc.AnnotationSubnamespaceOf: parent}
	}
	return n
}

// kindOf returns a built-in kind, or else one of example.com that the compiler does not know.
func kindOf(name string) schema.Kind {
	kinds := schema.BuiltIn().Kinds()
	if i := slices.IndexFunc(kinds, func(k schema.Kind) bool { return k.Kind == name }); i >= 0 {
		return kinds[i]
	}
	gvk := runtimeschema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: name}
	return schema.Kind{GroupVersionKind: gvk, Resource: strings.ToLower(name) + "s", Namespaced: true}
}

// write is a request in shorthand. An object without a kind is a Pod, and gets what a Pod must have.
type write struct {
	Namespace string `json:"namespace"`
	// In names the kind that holds the Pod as its template: Deployment or CronJob.
	In  string                `json:"in"`
	Old *runtime.RawExtension `json:"old"`
	New *runtime.RawExtension `json:"new"`
}

func (w write) object(t failer, short *runtime.RawExtension, name string) *unstructured.Unstructured {
	if short == nil {
		return nil
	}
	object := &unstructured.Unstructured{}
	must(t, json.Unmarshal(short.Raw, &object.Object))
	name = cmp.Or(object.GetName(), name)
	if object.GetKind() == "" {
		object = inController(t, completePod(t, object), w.In)
	}
	kind := kindOf(object.GetKind())
	object.SetGroupVersionKind(kind.GroupVersionKind)
	object.SetName(name)
	if kind.Namespaced {
		object.SetNamespace(cmp.Or(w.Namespace, "default"))
	}
	return object
}

func completePod(t failer, pod *unstructured.Unstructured) *unstructured.Unstructured {
	containers, _, _ := unstructured.NestedSlice(pod.Object, "spec", "containers")
	if containers == nil {
		containers = []any{map[string]any{"name": "main"}}
	}
	for _, container := range containers {
		if fields := container.(map[string]any); fields["image"] == nil {
			fields["image"] = "image"
		}
	}
	must(t, unstructured.SetNestedSlice(pod.Object, containers, "spec", "containers"))
	pod.SetKind("Pod")
	return pod
}

func inController(t failer, pod *unstructured.Unstructured, kind string) *unstructured.Unstructured {
	if kind == "" {
		return pod
	}
	delete(pod.Object, "kind")
	pod.SetName("")
	must(t, unstructured.SetNestedField(pod.Object, "a", "metadata", "labels", "app"))
	spec := map[string]any{"selector": map[string]any{"matchLabels": map[string]any{"app": "a"}}, "template": pod.Object}
	if kind == "CronJob" {
		must(t, unstructured.SetNestedField(pod.Object, "Never", "spec", "restartPolicy"))
		spec = map[string]any{"schedule": "@daily", "jobTemplate": map[string]any{"spec": map[string]any{"template": pod.Object}}}
	}
	return &unstructured.Unstructured{Object: map[string]any{"kind": kind, "spec": spec}}
}

// request returns the write as validating admission sees it.
func (w write) request(t failer) eval.Request {
	object, old := w.object(t, w.New, "x"), w.object(t, w.Old, "x")
	request := eval.Request{Kind: kindOf(cmp.Or(object, old).GetKind()), Namespace: namespaces[cmp.Or(object, old).GetNamespace()]}
	if object != nil {
		var faults []schema.Fault
		if request.Object, faults = schema.BuiltIn().Admit(object, old); len(faults) > 0 {
			t.Fatalf("the object is not valid: %v", faults)
		}
	}
	if old != nil {
		request.OldObject = schema.BuiltIn().Stored(old)
	}
	return request
}

// describe words findings as the scenarios do.
func describe(findings []eval.Finding) []string {
	var lines []string
	for _, f := range findings {
		f.Owner = ""
		line := strings.ReplaceAll(f.String(), "\n", " ")
		switch {
		case f.Result == eval.Error && f.Verdict() == eval.Deny:
			line = "error " + f.ID()
		case f.Result == eval.Error:
			line = "ignored " + f.ID()
		case f.Action != v1alpha1.Enforce:
			line = fmt.Sprintf("%s %s", f.Action, line)
		}
		lines = append(lines, line)
	}
	return lines
}
