package admission

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// realPods returns the Pod of the corpus's shop front end, and the same Pod with too many rights.
func realPods(b *testing.B) (good, bad *corev1.Pod) {
	objects, faults := manifest.Read([]string{testcluster.Corpus(b, "workloads/microservices-demo/kubernetes-manifests.yaml")}, nil)
	i := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.GetKind() == "Deployment" && o.GetName() == "frontend" })
	var deployment appsv1.Deployment
	if i < 0 || len(objects[i].Decode(&deployment)) > 0 {
		b.Fatalf("the corpus has no Deployment frontend: %v", faults)
	}
	good = &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	good.APIVersion, good.Kind, good.Namespace, good.Name = "v1", "Pod", "shop", "frontend"
	// The ServiceAccount admission plugin would add a volume that the offline choice of policies does not see.
	good.Spec.ServiceAccountName, good.Spec.AutomountServiceAccountToken = "default", ptr.To(false)
	bad = good.DeepCopy()
	bad.Spec.HostPID, bad.Spec.Containers[0].SecurityContext = true, &corev1.SecurityContext{Privileged: ptr.To(true)}
	return good, bad
}

// suite is a corpus policy.
type suite struct {
	folder string
	bylaws []compile.Bylaw
}

// passedBy returns the policies of some families that judge Pods and pass this one.
func passedBy(b *testing.B, pod *corev1.Pod, families ...string) []suite {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	testcluster.Must(b, err)
	request := eval.Request{}
	request.Kind, _ = schema.BuiltIn().Lookup(pod.GroupVersionKind())
	request.Object, _ = schema.BuiltIn().Admit(&unstructured.Unstructured{Object: fields}, nil)

	var suites []suite
	for _, family := range families {
		files, err := filepath.Glob(filepath.Join(testcluster.Corpus(b, family), "*", frontend.SuitePolicy))
		testcluster.Must(b, err)
		for _, file := range files {
			objects, _ := manifest.Read([]string{file}, nil)
			set := frontend.Load(objects, nil, frontend.Options{Action: v1alpha1.Enforce, TranslateNative: true})
			output, faults := compile.Compile(set.Bylaws, compile.Options{Catalog: schema.BuiltIn(), Offline: true})
			judge := eval.New(output.Policies, eval.Context{Catalog: schema.BuiltIn()})
			// Nothing keeps an index here.
			if faults = append(faults, set.Diagnostics...); faults.Has(diag.Error) || faults.Has(diag.Unsupported) || len(output.Indexes) > 0 {
				continue
			}
			if !judge.Matches(request) || len(judge.Judge(request).Findings) > 0 {
				continue
			}
			for i := range set.Bylaws {
				// Suites reuse names, and confine themselves to the namespaces of their tests.
				set.Bylaws[i].Name = fmt.Sprintf("%s-%d", set.Bylaws[i].Name, len(suites))
				set.Bylaws[i].Spec.Match.NamespaceSelector = nil
			}
			suites = append(suites, suite{filepath.Dir(file), set.Bylaws})
		}
	}
	return suites
}

func bylawsOf(suites []suite) []compile.Bylaw {
	var bylaws []compile.Bylaw
	for _, s := range suites {
		bylaws = append(bylaws, s.bylaws...)
	}
	slices.SortFunc(bylaws, func(a, b compile.Bylaw) int { return cmp.Compare(a.Name, b.Name) })
	return bylaws
}

// BenchmarkClassic measures Kyverno's classic policies: the size of their output, a create with them against
// one with no policy, and what they add when fused against when separate.
func BenchmarkClassic(b *testing.B) {
	good, bad := realPods(b)
	suites := passedBy(b, good, "kyverno-classic")
	name, policies := fmt.Sprint(len(suites)), compiled(b, bylawsOf(suites), compile.Options{})
	size := 0
	for _, object := range (compile.Output{Policies: policies}).Objects() {
		text, err := yaml.Marshal(object)
		testcluster.Must(b, err)
		size += len(text)
	}
	b.ReportMetric(float64(size)/1000, "kB")

	// Here the separate output is not loaded, since its many bindings slow down the Pod that meets no policy.
	m := newMeter(b, good)
	alone := m.contender(name+" fused, alone", "alone", good, bad)
	m.enforce(alone.confine(policies))
	timed := m.timeInTurns(probe{good, false}, alone.passing)
	m.base = timed[0]
	m.record("no policy", timed[0])
	m.record(alone.name, timed[1])
	b.ReportMetric(timed[1].median/timed[0].median, "fused/none")
	m.clear()

	m.compare(name, bylawsOf(suites), good, bad)
}

// BenchmarkCorpus sets fused output beside one policy per bylaw, on public policies.
func BenchmarkCorpus(b *testing.B) {
	good, bad := realPods(b)
	suites := passedBy(b, good, "kyverno-classic", "kyverno-cel", "gatekeeper")
	newMeter(b, good).compare(fmt.Sprint(len(suites)), bylawsOf(suites), good, bad)
}
