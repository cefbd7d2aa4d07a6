package controller

import (
	"encoding/json"
	"flag"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
	"github.com/bylaw-dev/bylaw/internal/testcluster/gatewaytest"
)

var routes = flag.Int("routes", 1000, "the most routes that attach one offer")

// BenchmarkAttach attaches one offer to a quarter, a half and all of the routes. It times each from the
// first route's creation until the offer attests them all, and then until a rejection has closed them
// all. The growth is the time per route against that of the smallest size: 1 is linear.
func BenchmarkAttach(b *testing.B) {
	c := installed(b, "--features=enforce,attach")
	gatewaytest.InstallCRDs(b, c)
	vendor := gatewaytest.Auth("example.com")
	c.Apply(b, vendor.CRD()+"---"+vendor.Grant())
	controller := controllertest.Start(b, c, "--close-after=1h", "-v=0")

	var smallest time.Duration
	runs := 0
	for _, n := range []int{*routes / 4, *routes / 2, *routes} {
		b.Run(fmt.Sprint("routes=", n), func(b *testing.B) {
			for b.Loop() {
				runs++
				run := attachment{B: b, cluster: c, vendor: vendor, namespace: fmt.Sprint("shop-", runs), routes: int32(n)}
				run.publish()
				cpu, start := controller.Usage(b).CPUSeconds, time.Now()
				run.attach()
				attached := time.Since(start)
				size := run.reject()
				if smallest == 0 {
					smallest = attached / time.Duration(n)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(attached.Seconds(), "s-to-attest")
				b.ReportMetric((time.Since(start) - attached).Seconds(), "s-to-close")
				b.ReportMetric(attached.Seconds()/float64(n)/smallest.Seconds(), "growth")
				b.ReportMetric((controller.Usage(b).CPUSeconds-cpu)*1000/float64(n), "controller-cpu-ms/route")
				b.ReportMetric(float64(size), "status-bytes")
			}
		})
	}
}

// attachment is one offer and its routes, in a namespace of their own.
type attachment struct {
	*testing.B
	cluster   *testcluster.Cluster
	vendor    gatewaytest.Vendor
	namespace string
	routes    int32
}

func (a attachment) publish() {
	a.cluster.Namespace(a, a.namespace, nil)
	a.cluster.Apply(a, fmt.Sprintf(`
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: default, name: %[1]s}
spec:
  policy: {apiVersion: example.com/v1, kind: AuthPolicy, spec: {issuer: "https://login.example.com"}}
  to: {kinds: [HTTPRoute], namespaces: [%[1]s]}
`, a.namespace))
	a.await(func(status v1alpha1.PolicyOfferStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionAccepted)
	})
}

func (a attachment) attach() {
	createMany(a.B, a.cluster, int(a.routes), func(i int) string {
		return fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: %[1]s, name: web-%[2]d, labels: {default.attach.bylaw.dev/%[1]s: critical}}
spec: {rules: [{backendRefs: [{name: web, port: 80}]}]}
`, a.namespace, i)
	})
	a.answer("Accepted")
	a.await(func(status v1alpha1.PolicyOfferStatus) bool {
		return status.Attached == a.routes && status.Enforced == a.routes && len(status.NotEnforced) == 0
	})
}

// reject returns the size of the status at its largest.
func (a attachment) reject() int {
	a.answer("Invalid")
	text, err := json.Marshal(a.await(func(status v1alpha1.PolicyOfferStatus) bool {
		return status.Attached == a.routes && status.Enforced == 0 && status.Closed == a.routes &&
			len(status.NotEnforced) == min(int(a.routes), offer.MaxListed)
	}))
	testcluster.Must(a, err)
	return len(text)
}

// answer stands in for the vendor, once all the copies are there.
func (a attachment) answer(reason string) {
	copies := a.vendor.List()
	a.await(func(status v1alpha1.PolicyOfferStatus) bool { return status.Attached == a.routes })
	testcluster.Eventually(a, func() error {
		if err := a.cluster.Client.List(a.Context(), copies, client.InNamespace(a.namespace)); err != nil || len(copies.Items) == int(a.routes) {
			return err
		}
		return fmt.Errorf("there are %d copies for %d routes", len(copies.Items), a.routes)
	})
	var group errgroup.Group
	group.SetLimit(8)
	for _, policy := range copies.Items {
		group.Go(func() error { return a.vendor.Answer(a.Context(), a.cluster.Client, &policy, reason) })
	}
	testcluster.Must(a, group.Wait())
}

func (a attachment) await(done func(v1alpha1.PolicyOfferStatus) bool) v1alpha1.PolicyOfferStatus {
	var stored v1alpha1.PolicyOffer
	testcluster.Eventually(a, func() error {
		stored = v1alpha1.PolicyOffer{}
		if err := a.cluster.Client.Get(a.Context(), client.ObjectKey{Namespace: "default", Name: a.namespace}, &stored); err != nil || done(stored.Status) {
			return err
		}
		return fmt.Errorf("the status is %+v", stored.Status)
	})
	return stored.Status
}
