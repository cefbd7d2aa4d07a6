package corpus

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// bare leaves the verdict to the policies: no other plugin changes a case, or refuses one for naming what is not there.
var bare = testcluster.Options{NoControllerManager: true, APIServerFlags: []string{
	"--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass,DefaultTolerationSeconds,DefaultStorageClass,DefaultIngressClass,PodSecurity",
}}

// sample returns every nth suite of each family, or all under BYLAW_FULL.
func sample(all []suite, n int) []suite {
	if testcluster.Full() {
		return all
	}
	seen := map[string]int{}
	return slices.DeleteFunc(all, func(s suite) bool {
		seen[s.Family]++
		return seen[s.Family]%n != 1
	})
}

func (s suite) compile(t *testing.T, flags ...string) string {
	t.Helper()
	return string(bylaw(t, fine, slices.Concat([]string{"compile", "-p", s.policy()}, s.context(), flags)...))
}

func TestTheServerAcceptsWhatIsCompiled(t *testing.T) {
	all := slices.DeleteFunc(suites(t), func(s suite) bool { return s.obstacles() != nil })
	accepts := func(t *testing.T, cluster *testcluster.Cluster, suites []suite, flags ...string) {
		for _, s := range suites {
			t.Run(s.name(), func(t *testing.T) {
				for _, object := range testcluster.Objects(t, s.compile(t, append(flags, "--now", "2027-01-01T00:00:00Z")...)) {
					if _, err := cluster.DryRun(t, object); err != nil && object.GetNamespace() == "" {
						t.Error(err)
					}
				}
			})
		}
	}
	t.Run(testcluster.Oldest, func(t *testing.T) {
		oldest := bare
		oldest.Version = testcluster.Oldest
		accepts(t, testcluster.Start(t, oldest), sample(slices.Clone(all), 8), "--kube-version", testcluster.Oldest)
	})
	t.Run(testcluster.Newest, func(t *testing.T) { accepts(t, testcluster.Shared(t, bare), all) })
}

func TestTheServerGivesEachCaseItsVerdict(t *testing.T) {
	testable := slices.DeleteFunc(suites(t), func(s suite) bool { return len(s.builtIn(t, frontend.SuiteAllow, frontend.SuiteDeny)) == 0 })
	cluster := testcluster.Shared(t, bare)
	for _, s := range sample(testable, 20) {
		t.Run(s.name(), func(t *testing.T) {
			cases, policies := s.builtIn(t, frontend.SuiteAllow, frontend.SuiteDeny), s.compile(t, "--action", "Enforce")
			s.prepareNamespaces(t, cluster, cases)
			t.Cleanup(func() { cluster.Delete(t, policies) })
			cluster.Apply(t, policies)
			cluster.WaitForPolicies(t)
			for _, object := range cases {
				_, err := cluster.DryRun(t, object.Unstructured)
				refused := err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '")
				switch {
				// A clash of names is found only after admission.
				case err != nil && !refused && !apierrors.IsAlreadyExists(err):
					t.Errorf("%s: %v", object.Position(), err)
				case refused != (filepath.Base(object.File) == frontend.SuiteDeny):
					t.Errorf("%s: the server's answer is %v", object.Position(), err)
				}
			}
			t.Logf("%d cases", len(cases))
		})
	}
}

// builtIn returns the objects of built-in kinds in some of the suite's files, each in its namespace.
func (s suite) builtIn(t *testing.T, names ...string) []*manifest.Object {
	t.Helper()
	return slices.DeleteFunc(s.objects(t, names...), func(o *manifest.Object) bool {
		kind, known := schema.BuiltIn().Lookup(o.GroupVersionKind())
		if o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault)); !kind.Namespaced {
			o.SetNamespace("")
		}
		return !known
	})
}

// prepareNamespaces gives the namespaces of the cases the labels of the suite's context, and no others.
func (s suite) prepareNamespaces(t *testing.T, cluster *testcluster.Cluster, cases []*manifest.Object) {
	t.Helper()
	labels := map[string]map[string]string{}
	for _, object := range cases {
		labels[object.GetNamespace()] = nil
	}
	delete(labels, "")
	for _, object := range s.builtIn(t, frontend.SuiteContext) {
		if object.GetKind() == "Namespace" {
			labels[object.GetName()] = object.GetLabels()
		}
	}
	for name := range labels {
		// The policies of the suite before may linger for a moment, and refuse it.
		testcluster.Eventually(t, func() error {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
			_, err := controllerutil.CreateOrUpdate(t.Context(), cluster.Client, namespace, func() error {
				namespace.Labels = labels[name]
				return nil
			})
			return err
		})
	}
}
