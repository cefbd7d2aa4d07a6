package bylawtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/bylawtest"
)

// Site is the Go type of the CRD in examples/crd.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SiteSpec `json:"spec"`
}

type SiteSpec struct {
	Domain   string  `json:"domain"`
	Replicas int     `json:"replicas,omitempty"`
	Source   *Source `json:"source,omitempty"`
}

type Source struct {
	Type string `json:"type"`
	// Git has a common mistake: omitempty does not omit a struct.
	Git struct{}  `json:"git,omitempty"`
	OCI *struct{} `json:"oci,omitempty"`
}

func site(spec SiteSpec) *Site { return &Site{ObjectMeta: metav1.ObjectMeta{Name: "blog"}, Spec: spec} }

func TestSite(t *testing.T) {
	server := bylawtest.New(t, "../examples/crd")
	blog := site(SiteSpec{Domain: "blog.example.com"})

	server.Create(t, blog).WantAllowed()
	server.Create(t, site(SiteSpec{Domain: "a.example.com", Replicas: 11})).WantDenied("spec.replicas")
	server.Update(t, blog, site(SiteSpec{Domain: "news.example.com"})).WantDenied("spec.domain", "is immutable")
	server.Create(t, site(SiteSpec{Domain: "example.com"})).WantDenied("site/apex")
	server.As("ana", "platform").Create(t, site(SiteSpec{Domain: "example.com"})).WantAllowed()
}

func TestGoValuesAreSerialisedAsAClientWould(t *testing.T) {
	server := bylawtest.New(t, "../examples/crd")

	// A zero with omitempty is not sent, so it gets the default. In YAML it is a zero.
	result := server.Create(t, site(SiteSpec{Domain: "a", Replicas: 0}))
	if replicas, _, _ := unstructured.NestedInt64(result.Object.Object, "spec", "replicas"); !result.Allowed || replicas != 1 {
		t.Errorf("got %d replicas and %v", replicas, result.Violations)
	}
	server.Create(t, "{apiVersion: example.com/v1, kind: Site, metadata: {name: a}, spec: {domain: a, replicas: 0}}").WantDenied("spec.replicas")

	// A zero without omitempty is sent, so it meets `required` and not minLength.
	server.Create(t, site(SiteSpec{})).WantDenied("spec.domain", "at least 1 character")
	server.Create(t, []byte("{apiVersion: example.com/v1, kind: Site, metadata: {name: a}, spec: {}}")).WantDenied("spec.domain", "Required value")

	server.Create(t, site(SiteSpec{Domain: "a", Source: &Source{Type: "OCI", OCI: &struct{}{}}})).WantDenied("git may be set only when")
	server.Create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}).WantAllowed()
}

// recorder is a test whose failures are kept.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Helper()                           {}
func (r *recorder) Errorf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }

func TestAWrongExpectationFailsTheTest(t *testing.T) {
	server := bylawtest.New(t, "../examples/crd")
	good, bad := site(SiteSpec{Domain: "a"}), site(SiteSpec{Domain: "a", Replicas: 11})
	for want, test := range map[string]func(testing.TB){
		"refused:\n  site/replicas: spec.replicas": func(t testing.TB) { server.Create(t, bad).WantAllowed() },
		"admitted, but should be refused":          func(t testing.TB) { server.Create(t, good).WantDenied() },
		`but not for ["spec.domain"]`:              func(t testing.TB) { server.Create(t, bad).WantDenied("spec.domain") },
		"no CRD serves example.com/v2 Site":        func(t testing.TB) { server.Create(t, "{apiVersion: example.com/v2, kind: Site}") },
		"do not tell its kind":                     func(t testing.TB) { server.Create(t, SiteSpec{}) },
		"does not marshal to a JSON object":        func(t testing.TB) { server.Create(t, (*Site)(nil)) },
		"want one object":                          func(t testing.TB) { server.Create(t, "a: [") },
	} {
		inner, done := &recorder{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			test(inner)
		}()
		if <-done; !strings.Contains(inner.failure, want) {
			t.Errorf("the failure is %q, want %q", inner.failure, want)
		}
	}
}

func TestLoadRefusesWhatAServerWould(t *testing.T) {
	crd, err := os.ReadFile("../examples/crd/crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		strings.Replace(string(crd), "default: 1", "default: one", 1):                         "input.yaml:28: ",
		"{apiVersion: v1, kind: Namespace, metadata: {name: a}}":                              "there is no CRD or policy",
		"{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: a}, spec: {}}": "an action is required",
	} {
		path := filepath.Join(t.TempDir(), "input.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := bylawtest.Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkCreate(b *testing.B) {
	server, blog := bylawtest.New(b, "../examples/crd"), site(SiteSpec{Domain: "blog.example.com"})
	for b.Loop() {
		server.Create(b, blog).WantAllowed()
	}
}
