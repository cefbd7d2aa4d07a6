package attach_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/testcluster/gatewaytest"
)

func TestOnARealGateway(t *testing.T) {
	c, _ := start(t, endless)
	url := gatewaytest.StartTraefik(t, c)
	scenarios(t, c, map[string]func(*fixture){
		"an unmet critical policy fails requests until it recovers, and an optional one never does": func(f *fixture) { closesTraffic(f, url) },
		"Traefik accepts an offered BackendTLSPolicy, and the offer attests it":                     func(f *fixture) { attestsBackendTLS(f, url) },
	})
}

// responds sends one request through the gateway to each rule of a route.
func (f *fixture) responds(url, name string, want int) error {
	for _, path := range []string{"/", "/empty", "/header"} {
		request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, url+path, nil)
		if err != nil {
			return err
		}
		request.Host = name + "." + f.shop + ".test"
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode != want {
			return fmt.Errorf("GET %s%s gave %d, want %d", request.Host, path, response.StatusCode, want)
		}
	}
	return nil
}

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })

func closesTraffic(f *fixture, url string) {
	backend := httptest.NewServer(hello)
	defer backend.Close()
	f.admin.Apply(f, gatewaytest.Backend(f.shop, "web", backend.Listener.Addr()))
	f.publish(sso(issuer))
	f.apply(f.tenant, route("checkout", "critical")+"---"+route("blog", "optional"))
	before := f.get(route("checkout", ""))
	f.answer(f.auth, 2, "Accepted")
	f.attests("sso", 2, 2)
	f.eventually(func() error { return f.responds(url, "blog", http.StatusOK) })
	checkout := func(want int) {
		f.Helper()
		f.eventually(func() error {
			f.must(f.responds(url, "blog", http.StatusOK))
			return f.responds(url, "checkout", want)
		})
	}
	checkout(http.StatusOK)

	f.answer(f.auth, 2, "Invalid")
	checkout(http.StatusInternalServerError)
	f.status("sso", func(status v1alpha1.PolicyOfferStatus) error {
		return differ([]int32{2, 0, 1}, []int32{status.Attached, status.Enforced, status.Closed})
	})
	f.told("checkout", "RouteClosed", "sso")

	// A gateway that skips the filter sees no more than this route has.
	skipped := f.object(route("skipped", ""))
	rules, _, _ := unstructured.NestedSlice(f.closed("checkout", true).Object, "spec", "rules")
	for _, rule := range rules {
		delete(rule.(map[string]any), "filters")
	}
	f.apply(f.tenant, route("skipped", ""))
	f.eventually(func() error { return f.responds(url, "skipped", http.StatusOK) })
	f.must(unstructured.SetNestedSlice(skipped.Object, rules, "spec", "rules"))
	f.tenant.ApplyObjects(f, skipped)
	f.eventually(func() error { return f.responds(url, "skipped", http.StatusInternalServerError) })
	f.told("blog", "PolicyNotEnforced", "is optional and not in force (Invalid)")

	f.answer(f.auth, 2, "Accepted")
	checkout(http.StatusOK)
	after := f.closed("checkout", false)
	f.must(differ(before.Object["spec"], after.Object["spec"]))
	f.must(differ(before.GetAnnotations(), after.GetAnnotations()))
	f.told("checkout", "RouteReopened", "")
	f.neverClosed("blog")
}

const backendTLS = `
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: SECURITY, name: tls}
spec:
  policy:
    apiVersion: gateway.networking.k8s.io/v1
    kind: BackendTLSPolicy
    spec:
      validation: {hostname: example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: %s}]}
  to: {kinds: [Service], namespaces: [SHOP]}
`

func attestsBackendTLS(f *fixture, url string) {
	backend := httptest.NewUnstartedServer(hello)
	backend.Config.ErrorLog = log.New(io.Discard, "", 0)
	backend.StartTLS()
	defer backend.Close()
	service := gatewaytest.Backend(f.shop, "web", backend.Listener.Addr())
	f.admin.Apply(f, service)
	f.admin.ApplyObjects(f, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.shop, Name: "authority"},
		Data:       map[string]string{"ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backend.Certificate().Raw}))},
	})
	f.apply(f.tenant, route("web", ""))
	// This is how a TLS server answers plain HTTP.
	f.eventually(func() error { return f.responds(url, "web", http.StatusBadRequest) })

	f.apply(f.owner, fmt.Sprintf(backendTLS, "authority"))
	_, commands, _ := strings.Cut(f.accepted("tls", offer.ReasonMissingRights), "with: ")
	for command := range strings.SplitSeq(commands, " && ") {
		_, err := f.admin.Kubectl(f, "", strings.Fields(strings.TrimPrefix(command, "kubectl "))...)
		f.must(err)
	}
	f.accepted("tls", offer.ReasonAccepted)

	f.must(f.patch(f.tenant, f.object(service), `{"metadata": {"labels": {"SECURITY.attach.bylaw.dev/tls": "critical"}}}`))
	f.attests("tls", 1, 1)
	f.eventually(func() error { return f.responds(url, "web", http.StatusOK) })
	f.told("web", "PolicyEnforced", "traefik.io/gateway-controller")

	f.apply(f.owner, fmt.Sprintf(backendTLS, "absent"))
	unmet := f.attests("tls", 1, 0, "NoValidCACertificate").NotEnforced[0]
	if !strings.Contains(unmet.Message, "the Service cannot be closed") || unmet.Closed || !unmet.Critical {
		f.Errorf("want a critical target that cannot be closed, got %+v", unmet)
	}
}
