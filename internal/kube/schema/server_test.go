package schema_test

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// server returns an API server without mutating admission, which Admit leaves aside.
func server(t *testing.T) *testcluster.Cluster {
	t.Helper()
	return testcluster.Shared(t, testcluster.Options{NoControllerManager: true, APIServerFlags: []string{
		"--disable-admission-plugins=ServiceAccount,DefaultTolerationSeconds,Priority,StorageObjectInUseProtection," +
			"TaintNodesByCondition,RuntimeClass,PodSecurity",
	}})
}

func read(t testing.TB, paths ...string) []*manifest.Object {
	t.Helper()
	objects, diagnostics := manifest.Read(paths, nil)
	if diagnostics.Has(diag.Error) || len(objects) == 0 {
		t.Fatalf("reading %v gave %d objects and %v", paths, len(objects), diagnostics)
	}
	return objects
}

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	objects, diagnostics := manifest.Parse("test.yaml", []byte(text))
	if len(diagnostics) > 0 || len(objects) != 1 {
		t.Fatalf("parsing gave %d objects and %v", len(objects), diagnostics)
	}
	return objects[0].Unstructured
}

// witness is a webhook on loopback that records what validating admission is shown.
// A response will not do for that, since it is defaulted a second time.
type witness struct {
	last atomic.Pointer[unstructured.Unstructured]
}

func startWitness(t *testing.T, cluster *testcluster.Cluster) *witness {
	t.Helper()
	w := &witness{}
	listener := httptest.NewTLSServer(w)
	t.Cleanup(listener.Close)
	hook := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "witness"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "witness.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNone), FailurePolicy: new(registrationv1.Ignore),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &listener.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*"}},
			}},
			MatchConditions: []registrationv1.MatchCondition{{Name: "dry-run", Expression: "has(request.dryRun) && request.dryRun"}},
		}},
	}
	testcluster.Must(t, cluster.Client.Create(t.Context(), hook))
	t.Cleanup(func() {
		cluster.Delete(t, "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: witness}}")
	})
	testcluster.Eventually(t, func() error {
		_, err := cluster.DryRun(t, parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, namespace: default}}"))
		if w.last.Load() == nil {
			return errors.Join(err, errors.New("the webhook has not been called"))
		}
		return nil
	})
	return w
}

func (w *witness) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	object := &unstructured.Unstructured{}
	err := json.NewDecoder(request.Body).Decode(&review)
	if err == nil {
		err = object.UnmarshalJSON(review.Request.Object.Raw)
	}
	if err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	w.last.Store(object)
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	_ = json.NewEncoder(response).Encode(review)
}

// create returns what admission is shown of a dry run. No webhook is called for the kinds that configure admission.
func (w *witness) create(t *testing.T, cluster *testcluster.Cluster, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	w.last.Store(nil)
	sent := object.DeepCopy()
	err := cluster.Client.Create(t.Context(), sent, client.DryRunAll, client.FieldValidation("Strict"))
	switch seen := w.last.Load(); {
	case seen != nil:
		return seen, nil
	case err == nil && object.GroupVersionKind().Group != registrationv1.GroupName:
		return nil, fmt.Errorf("the webhook was not called for %s", object.GetKind())
	default:
		return sent, err
	}
}
