package admission

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// gatekeeperKinds are those that Gatekeeper watches whether or not they are used.
var gatekeeperKinds = []struct {
	group, kind, plural string
	scope               apiextensionsv1.ResourceScope
}{
	{"templates", "ConstraintTemplate", "constrainttemplates", apiextensionsv1.ClusterScoped},
	{"config", "Config", "configs", apiextensionsv1.NamespaceScoped},
	{"connection", "Connection", "connections", apiextensionsv1.NamespaceScoped},
	{"syncset", "SyncSet", "syncsets", apiextensionsv1.ClusterScoped},
	{"status", "ConfigPodStatus", "configpodstatuses", apiextensionsv1.NamespaceScoped},
	{"status", "ConnectionPodStatus", "connectionpodstatuses", apiextensionsv1.NamespaceScoped},
	{"status", "ConstraintPodStatus", "constraintpodstatuses", apiextensionsv1.NamespaceScoped},
	{"status", "ConstraintTemplatePodStatus", "constrainttemplatepodstatuses", apiextensionsv1.NamespaceScoped},
	{"status", "ExpansionTemplatePodStatus", "expansiontemplatepodstatuses", apiextensionsv1.NamespaceScoped},
	{"status", "MutatorPodStatus", "mutatorpodstatuses", apiextensionsv1.NamespaceScoped},
	{"status", "ProviderPodStatus", "providerpodstatuses", apiextensionsv1.NamespaceScoped},
}

// defineGatekeeperKinds serves those kinds, with no schema.
func (m *meter) defineGatekeeperKinds() {
	for _, k := range gatekeeperKinds {
		crd := apiextensionsv1.CustomResourceDefinition{
			TypeMeta:   metav1.TypeMeta{APIVersion: frontend.CRDKind.GroupVersion().String(), Kind: frontend.CRDKind.Kind},
			ObjectMeta: metav1.ObjectMeta{Name: k.plural + "." + k.group + ".gatekeeper.sh"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: k.group + ".gatekeeper.sh", Scope: k.scope, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: k.kind, Plural: k.plural},
			},
		}
		for _, name := range []string{"v1", "v1beta1", "v1alpha1"} {
			version := apiextensionsv1.CustomResourceDefinitionVersion{
				Name: name, Served: true, Storage: name == "v1",
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)},
				},
			}
			if k.group != "status" {
				version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
			}
			crd.Spec.Versions = append(crd.Spec.Versions, version)
		}
		text, err := yaml.Marshal(crd)
		testcluster.Must(m.b, err)
		m.Apply(m.b, string(text))
	}
}

// startGatekeeper runs Gatekeeper's webhook on loopback, with its audit and its own admission
// policies off. It returns the process, and the configuration that sends Pods to it.
func (m *meter) startGatekeeper(program string) (*testcluster.Process, *admissionv1.ValidatingWebhookConfiguration) {
	m.Namespace(m.b, "gatekeeper-system", nil)
	m.defineGatekeeperKinds()
	folder, address := m.b.TempDir(), testcluster.FreeAddress(m.b)
	host, port, err := net.SplitHostPort(address)
	testcluster.Must(m.b, err)
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	testcluster.Must(m.b, err)
	testcluster.Must(m.b, os.WriteFile(filepath.Join(folder, "tls.crt"), certificate, 0o600))
	testcluster.Must(m.b, os.WriteFile(filepath.Join(folder, "tls.key"), key, 0o600))
	// Its default for metrics listens on every interface, and it cannot do without any.
	metrics := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	m.b.Cleanup(metrics.Close)

	process := &testcluster.Process{Path: program, Log: filepath.Join(folder, "log"), Args: []string{
		"--kubeconfig=" + m.Kubeconfig, "--debug-use-fake-pod", "--log-level=WARNING",
		"--operation=webhook", "--operation=status", "--operation=generate",
		"--host=" + host, "--port=" + port, "--health-addr=" + testcluster.FreeAddress(m.b), "--cert-dir=" + folder, "--disable-cert-rotation",
		"--metrics-backend=opentelemetry", "--otlp-endpoint=" + metrics.Listener.Addr().String(), "--otlp-metric-interval=1h",
		"--default-create-vap-for-templates=false", "--default-create-vap-binding-for-constraints=false",
		"--enable-external-data=false", "--enable-generator-resource-expansion=false",
	}}
	process.Launch(m.b)
	m.b.Cleanup(func() {
		if process.Kill(); m.b.Failed() {
			m.b.Log(process.Tail())
		}
	})
	return process, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "gatekeeper"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "validation.gatekeeper.sh", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{URL: ptr.To("https://" + address + "/v1/admit"), CABundle: certificate},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}
}

// loadConstraints gives Gatekeeper the policies of some suites, and waits until it says that it enforces each.
func (m *meter) loadConstraints(suites []suite) {
	for i, s := range suites {
		objects, _ := manifest.Read([]string{filepath.Join(s.folder, frontend.SuitePolicy)}, nil)
		for _, o := range objects {
			if !strings.HasPrefix(o.GetAPIVersion(), "constraints.") {
				m.ApplyObjects(m.b, o.Unstructured)
				continue
			}
			// As in passedBy.
			o.SetName(fmt.Sprintf("%s-%d", o.GetName(), i))
			unstructured.RemoveNestedField(o.Object, "spec", "match", "namespaceSelector")
			testcluster.Eventually(m.b, func() error { return m.Client.Create(m.b.Context(), o.DeepCopy()) })
			testcluster.Eventually(m.b, func() error { return m.isEnforced(o.DeepCopy()) })
		}
	}
}

func (m *meter) isEnforced(constraint *unstructured.Unstructured) error {
	if err := m.Client.Get(m.b.Context(), client.ObjectKeyFromObject(constraint), constraint); err != nil {
		return err
	}
	pods, _, _ := unstructured.NestedSlice(constraint.Object, "status", "byPod")
	for _, pod := range pods {
		if status, _ := pod.(map[string]any); status["enforced"] == true {
			return nil
		}
	}
	return fmt.Errorf("%s is not enforced: %v", constraint.GetName(), pods)
}

// BenchmarkGatekeeper sets the same constraints, converted and fused, beside Gatekeeper's webhook.
// It needs Gatekeeper's manager on the PATH, under the name gatekeeper.
func BenchmarkGatekeeper(b *testing.B) {
	program, err := exec.LookPath("gatekeeper")
	if err != nil {
		b.Skip(err)
	}
	good, bad := realPods(b)
	suites := passedBy(b, good, "gatekeeper")
	m := newMeter(b, good)
	fused, gatekeeper := m.contender(fmt.Sprint(len(suites), " constraints fused"), "fused", good, bad), m.contender("Gatekeeper", "webhook", good, bad)
	m.enforce(fused.confine(compiled(b, bylawsOf(suites), compile.Options{})))

	process, webhook := m.startGatekeeper(program)
	m.loadConstraints(suites)
	webhook.Webhooks[0].NamespaceSelector = gatekeeper.namespace
	m.ApplyObjects(b, webhook)
	testcluster.Eventually(b, func() error {
		_, err := m.DryRun(b, gatekeeper.refused.pod)
		return testcluster.Refusal(err, "denied the request")
	})
	added := m.race(good, fused, gatekeeper)
	b.ReportMetric(added.passing, "passing/gatekeeper")
	b.ReportMetric(added.refused, "refused/gatekeeper")
	b.ReportMetric(float64(process.Usage(b).Resident)/(1<<20), "gatekeeper-MiB")
}
