package mutation

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/app/suite"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// refused holds the folders of Kyverno's library that do not convert, with a part of the reason.
var refused = map[string]string{
	"openshift--inject-infrastructurename": "reads back as an object",
	"other--dns-policy-and-dns-config":     "parse_yaml()",
}

// stale holds the folders whose suite tests nothing, in Kyverno either: it names a rule that the policy lacks.
var stale = []string{"istio--add-ambient-mode-namespace"}

// folder is a public policy, with the objects of its tests.
type folder struct {
	path              string
	policies, objects []*manifest.Object
	namespaces        []*manifest.Object
	suites            []suite.Suite
}

func readLibrary(t *testing.T, name string) (folders []folder) {
	root := testcluster.Upstream(t, name)
	entries, err := os.ReadDir(root)
	testcluster.Must(t, err)
	for _, entry := range entries {
		f := folder{path: filepath.Join(root, entry.Name())}
		own, _ := manifest.Read([]string{f.path}, nil)
		steps, _ := manifest.Read([]string{filepath.Join(f.path, ".chainsaw-test")}, nil)
		f.policies = slices.DeleteFunc(slices.Clone(own), func(o *manifest.Object) bool { return !frontend.Judges(o) })
		f.objects = slices.DeleteFunc(slices.Concat(own, steps), func(o *manifest.Object) bool { return frontend.Judges(o) || o.GetKind() == "Test" })
		f.namespaces = slices.DeleteFunc(steps, func(o *manifest.Object) bool { return o.GetKind() != "Namespace" })
		f.suites, _ = suite.Find([]string{f.path})
		for _, s := range f.suites {
			for _, c := range slices.DeleteFunc(slices.Clone(s.Cases), func(c suite.Case) bool { return c.Request.Object == nil }) {
				f.objects = append(f.objects, &manifest.Object{Unstructured: c.Request.Object})
			}
			f.namespaces = append(f.namespaces, slices.DeleteFunc(slices.Clone(s.With), func(o *manifest.Object) bool { return o.GetKind() != "Namespace" })...)
		}
		folders = append(folders, f)
	}
	return folders
}

func TestKyvernosLibraryConvertsAndPassesItsSuites(t *testing.T) {
	for _, f := range readLibrary(t, "kyverno-mutate") {
		name := filepath.Base(f.path)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faults := frontend.Convert(f.policies, nil, frontend.Options{}, time.Now()).Diagnostics
			i := slices.IndexFunc(faults, func(d diag.Diagnostic) bool { return d.Severity != diag.Warning })
			if reason, isRefused := refused[name]; isRefused != (i >= 0) || isRefused && !strings.Contains(faults[i].Message, reason) {
				t.Fatalf("refused: want %t, got %v", isRefused, faults)
			}
			for _, s := range f.suites {
				if result := s.Run(suite.Options{Now: time.Now()}); i < 0 && (result.Status == suite.Passed) == slices.Contains(stale, name) {
					t.Errorf("the suite gives %+v", result)
				}
			}
		})
	}
}

func TestTheLibrariesOnAServer(t *testing.T) {
	c := server(t)
	folders := slices.DeleteFunc(slices.Concat(readLibrary(t, "kyverno-mutate"), readLibrary(t, "gatekeeper-mutation")), func(f folder) bool {
		_, isRefused := refused[filepath.Base(f.path)]
		return isRefused
	})
	c.Apply(t, looseCRD("config.kio.kasten.io", "v1alpha1", "Policy", "policies"))
	labels := make([]string, len(folders))
	for i, f := range folders {
		labels[i] = install(t, c, load(f.policies, nil))
	}
	c.WaitForMutations(t)
	for i, f := range folders {
		t.Run(filepath.Base(f.path), func(t *testing.T) {
			checker, changed := checkerOf(t, load(f.policies, f.createNamespaces(t, c))), 0
			for _, o := range f.objects {
				object := labelled(t, o.Unstructured, labels[i])
				if judged := checker.Judge(check.Request{Object: object}); agree(t, c, object, judged.Mutated, labels[i]) && len(judged.Patch) > 0 {
					changed++
				}
			}
			if changed == 0 && len(f.objects) > 0 {
				t.Error("no object shows a change on the server")
			}
		})
	}
}

// createNamespaces gives the server the namespaces of the folder's objects, and returns them as it has them.
func (f folder) createNamespaces(t *testing.T, c *testcluster.Cluster) (stored []*manifest.Object) {
	for _, o := range f.objects {
		name, labels := cmp.Or(o.GetNamespace(), "default"), map[string]string(nil)
		if i := slices.IndexFunc(f.namespaces, func(n *manifest.Object) bool { return n.GetName() == name }); i >= 0 {
			labels = f.namespaces[i].GetLabels()
		}
		var namespace corev1.Namespace
		if o.GetKind() == "Namespace" {
			continue
		} else if c.Client.Get(t.Context(), client.ObjectKey{Name: name}, &namespace) != nil || labels != nil {
			c.Namespace(t, name, labels)
			testcluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: name}, &namespace))
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&namespace)
		testcluster.Must(t, err)
		object := &unstructured.Unstructured{Object: fields}
		object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
		stored = append(stored, &manifest.Object{Unstructured: object})
	}
	return stored
}
