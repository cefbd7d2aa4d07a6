package attach_test

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
	"github.com/bylaw-dev/bylaw/internal/testcluster/gatewaytest"
)

func TestVendorsPolicies(t *testing.T) {
	c, _ := start(t, endless)
	scenarios(t, c, map[string]func(*fixture){
		"kinds of different shapes need no code, even when installed later":   twoShapes,
		"missing and stale status is never attested, and gets grace":          staleStatus,
		"an edit that the kind refuses closes and leaves the last copy":       brokenEdit,
		"withdrawing either side detaches":                                    withdrawal,
		"a vendor's own policy that is labelled critical closes its route":    labelledCritical,
		"the label on a kind that is no policy gets a warning":                criticalOnAnotherKind,
		"a rule with no spare filter slot and no backend is reported":         noSpareSlot,
		"a GRPCRoute closes too":                                              grpcRoute,
		"the owner's server-side apply meets no conflict after a closure":     appliesAfterClosure,
		"an object with the name of a copy is never overwritten":              nameTaken,
		"a namespace passes an offer down its tree":                           inheritsCopies,
		"a revoked right closes a route that needs a write, until it is back": revokedRight,
		"a deleted CRD closes the route until it is back":                     deletedKind,
	})
}

const throttleOffer = `
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: SECURITY, name: limits}
spec:
  policy: {apiVersion: GROUP/v1beta2, kind: Throttle, spec: {defaults: {rates: [{limit: 10, per: 1s}]}}}
  to: {kinds: [HTTPRoute], namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: SHOP}}}
`

func twoShapes(f *fixture) {
	throttle := gatewaytest.Vendor{
		Kind: f.auth.Kind, Plural: "throttling", Class: "inherited", Legacy: true,
		Fields: "defaults: {type: object, x-kubernetes-preserve-unknown-fields: true}",
	}
	throttle.Kind.Kind, throttle.Kind.Version = "Throttle", "v1beta2"
	f.publish(sso(issuer))
	f.apply(f.owner, throttleOffer)
	f.accepted("limits", offer.ReasonKindNotInstalled)
	f.apply(f.tenant, route("web", "critical, SECURITY.attach.bylaw.dev/limits: critical"))
	f.closed("web", true)
	f.attests("limits", 1, 0, offer.ReasonKindNotInstalled)

	f.admin.Apply(f, throttle.CRD())
	f.attests("limits", 1, 0, offer.ReasonMissingRights)
	f.admin.Apply(f, throttle.Grant())
	target := map[string]any{"group": offer.GatewayGroup, "kind": "HTTPRoute", "name": "web"}
	f.must(differ[any](map[string]any{"issuer": issuer, "leeway": int64(30), "targetRefs": []any{target}},
		f.policies(f.auth, f.shop, 1)[0].Object["spec"]))
	f.must(differ[any](map[string]any{"defaults": map[string]any{"rates": []any{map[string]any{"limit": int64(10), "per": "1s"}}}, "targetRef": target},
		f.policies(throttle, f.shop, 1)[0].Object["spec"]))

	// A copy that nobody has answered for does not reopen the route.
	f.attests("limits", 1, 0, offer.ReasonNoStatus)
	f.closed("web", true)
	f.answer(f.auth, 1, "Accepted")
	f.answer(throttle, 1, "Accepted")
	f.attests("sso", 1, 1)
	f.attests("limits", 1, 1)
	f.closed("web", false)
}

func staleStatus(f *fixture) {
	f.publish(sso(issuer))
	f.apply(f.tenant, route("web", "critical"))
	f.attests("sso", 1, 0, offer.ReasonNoStatus)
	f.answer(f.auth, 1, "Accepted")
	f.attests("sso", 1, 1)

	f.apply(f.owner, sso("https://new.example.com"))
	f.attests("sso", 1, 0, offer.ReasonStaleStatus)
	f.answer(f.auth, 1, "Accepted")
	f.attests("sso", 1, 1)
	f.neverClosed("web")
}

// attached brings a route with a critical label to where its offer is in force.
func (f *fixture) attached(text string) *unstructured.Unstructured {
	f.Helper()
	f.publish(text)
	f.apply(f.tenant, route("web", "critical"))
	f.answer(f.auth, 1, "Accepted")
	f.attests("sso", 1, 1)
	return &f.policies(f.auth, f.shop, 1)[0]
}

func brokenEdit(f *fixture) {
	good := f.attached(sso(issuer))
	for edit, cause := range map[string]string{
		sso("http://plain.example.com"):                        "should match",
		strings.Replace(sso(issuer), "issuer:", "isssuer:", 1): "isssuer",
	} {
		f.apply(f.owner, edit)
		if message := f.attests("sso", 1, 0, offer.ReasonCopyFailed).NotEnforced[0].Message; !strings.Contains(message, cause) {
			f.Errorf("want %q in %q", cause, message)
		}
		f.closed("web", true)
		f.must(differ(*good, f.policies(f.auth, f.shop, 1)[0]))
	}
	f.apply(f.owner, sso(issuer))
	f.closed("web", false)
}

func revokedRight(f *fixture) {
	f.attached(sso(issuer))
	f.admin.Delete(f, f.auth.Grant())
	f.admin.AsServiceAccount(f, v1alpha1.SystemNamespace, v1alpha1.ControllerName).
		AwaitRight(f, authorizationv1.ResourceAttributes{Verb: "update", Group: f.auth.Kind.Group, Resource: f.auth.Plural}, false)
	f.apply(f.owner, sso("https://new.example.com"))
	f.accepted("sso", offer.ReasonMissingRights)
	f.attests("sso", 1, 0, offer.ReasonMissingRights)
	f.closed("web", true)

	f.admin.Apply(f, f.auth.Grant())
	f.attests("sso", 1, 0, offer.ReasonStaleStatus)
	f.answer(f.auth, 1, "Accepted")
	f.attests("sso", 1, 1)
	f.closed("web", false)
}

func deletedKind(f *fixture) {
	f.attached(sso(issuer))
	f.admin.Delete(f, f.auth.CRD())
	f.attests("sso", 1, 0, offer.ReasonKindNotInstalled)
	f.closed("web", true)

	f.admin.Apply(f, f.auth.CRD())
	f.answer(f.auth, 1, "Accepted")
	f.attests("sso", 1, 1)
	f.closed("web", false)
}

func withdrawal(f *fixture) {
	f.publish(sso(issuer, "critical: true"))
	f.apply(f.tenant, route("web", "critical")+"---"+route("blog", "optional")+"---"+route("old", "optional")+"---"+route("gone", "optional"))
	f.answer(f.auth, 4, "Invalid")
	f.closed("blog", true)
	f.answer(f.auth, 4, "Accepted")
	f.attests("sso", 4, 4)

	f.must(f.patch(f.tenant, f.object(route("old", "")), detach))
	f.must(f.tenant.Client.Delete(f.Context(), f.object(route("gone", ""))))
	f.policies(f.auth, f.shop, 2)
	f.attests("sso", 2, 2)
	f.told("old", "PolicyDetached", "sso")

	// The route that asked for a critical policy is not left open without it.
	f.apply(f.owner, strings.Replace(sso(issuer, "critical: true"), "[SHOP]", "[elsewhere]", 1))
	f.policies(f.auth, f.shop, 0)
	f.attests("sso", 0, 0, offer.ReasonNoConsent, offer.ReasonNoConsent)
	f.closed("web", true)
	f.closed("blog", false)
	f.must(f.patch(f.tenant, f.object(route("web", "")), `{"metadata": {"annotations": {"note": "an old label blocks no update"}}}`))

	f.apply(f.owner, sso(issuer))
	f.answer(f.auth, 2, "Accepted")
	f.closed("web", false)
	f.owner.Delete(f, f.names.Replace(sso(issuer)))
	f.policies(f.auth, f.shop, 0)
	f.closed("web", true)
	f.told("web", "PolicyNotEnforced", offer.ReasonOfferNotFound)
}

const ownPolicy = `
apiVersion: GROUP/v1
kind: AuthPolicy
metadata: {namespace: SHOP, name: own, labels: {bylaw.dev/critical: "true"}}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: web}]
`

// unlabelled returns a vendor's CRD without Gateway API's label, as Istio and Envoy Gateway ship theirs.
func unlabelled(vendor gatewaytest.Vendor) string {
	return strings.Replace(vendor.CRD(), offer.LabelPolicy, "example.com/unrelated", 1)
}

func withoutTargets(vendor gatewaytest.Vendor) string {
	return strings.ReplaceAll(unlabelled(vendor), "targetRefs", "subjects")
}

func criticalOnAnotherKind(f *fixture) {
	f.admin.Apply(f, withoutTargets(f.auth))
	f.eventually(func() error {
		warnings, err := f.tenant.DryRun(f, f.object(strings.Replace(ownPolicy, "targetRefs", "subjects", 1)))
		if !strings.Contains(fmt.Sprint(warnings), "bylaw.dev/critical has no effect on a AuthPolicy") {
			return fmt.Errorf("want a warning that the kind is not watched, got %v, %w", warnings, err)
		}
		return nil
	})
}

func labelledCritical(f *fixture) {
	f.admin.Apply(f, unlabelled(f.auth))
	f.eventually(func() error {
		warnings, err := f.tenant.DryRun(f, f.object(ownPolicy))
		if !strings.Contains(fmt.Sprint(warnings), "kubectl create clusterrole bylaw-attach-"+f.auth.Resource()) {
			return fmt.Errorf("want a warning that the controller cannot see the policy, got %v, %w", warnings, err)
		}
		return nil
	})
	f.admin.Apply(f, f.auth.Grant())
	f.apply(f.tenant, route("web", "")+"---"+ownPolicy)
	f.answer(f.auth, 1, "Conflicted")
	f.closed("web", true)
	f.refuses(f.try(f.tenant, route("web", "")), "the route is closed until policy:AuthPolicy.GROUP/own")
	f.answer(f.auth, 1, "Accepted")
	f.closed("web", false)
	f.answer(f.auth, 1, "Invalid")
	f.closed("web", true)
	f.must(f.patch(f.tenant, f.object(ownPolicy), `{"metadata": {"labels": {"bylaw.dev/critical": null}}}`))
	f.closed("web", false)
}

func noSpareSlot(f *fixture) {
	f.publish(sso(issuer))
	filters := strings.Repeat("{type: ExtensionRef, extensionRef: {group: example.com, kind: Filter, name: f}},", 16)
	f.apply(f.tenant, strings.Replace(route("web", "critical"), "filters: []\n    backendRefs: [{name: web, port: 80}]", "filters: ["+filters+"]", 1))
	f.answer(f.auth, 1, "Invalid")
	f.closed("web", true)
	status := f.attests("sso", 1, 0, "Invalid")
	if unmet := status.NotEnforced[0]; status.Closed != 0 || unmet.Closed || !strings.Contains(unmet.Message, "cannot be closed: spec.rules[1]") {
		f.Errorf("want a route that cannot be closed, got %+v", status)
	}
}

func grpcRoute(f *fixture) {
	const grpc = `
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {namespace: SHOP, name: api, labels: {SECURITY.attach.bylaw.dev/sso: critical}}
spec:
  rules: [{backendRefs: [{name: web, port: 80}]}]
`
	f.publish(strings.Replace(sso(issuer), "HTTPRoute", "GRPCRoute", 1))
	f.apply(f.tenant, grpc)
	before := f.get(grpc).Object["spec"]
	f.answer(f.auth, 1, "Invalid")
	f.status("sso", func(status v1alpha1.PolicyOfferStatus) error { return differ(1, status.Closed) })
	f.refuses(f.try(f.tenant, grpc), "the route is closed")
	f.answer(f.auth, 1, "Accepted")
	f.eventually(func() error { return differ(before, f.get(grpc).Object["spec"]) })
}

func appliesAfterClosure(f *fixture) {
	f.attached(sso(issuer))
	f.answer(f.auth, 1, "Invalid")
	f.closed("web", true)
	f.answer(f.auth, 1, "Accepted")
	f.closed("web", false)
	edited := f.object(strings.Replace(route("web", "critical"), "/empty", "/edited", 1))
	f.eventually(func() error {
		return f.tenant.Client.Apply(f.Context(), client.ApplyConfigurationFromUnstructured(edited), client.FieldOwner("test"))
	})
}

func nameTaken(f *fixture) {
	f.publish(sso(issuer))
	squatter := f.object(strings.Replace(ownPolicy, `"true"`, `"false"`, 1))
	squatter.SetName(offer.CopyName(client.ObjectKey{Namespace: f.security, Name: "sso"},
		offer.Ref{GroupKind: offer.HTTPRouteKind, Namespace: f.shop, Name: "web"}))
	f.must(f.tenant.Client.Create(f.Context(), squatter))
	f.answer(f.auth, 1, "Accepted")
	f.apply(f.tenant, route("web", "critical"))
	f.attests("sso", 1, 0, offer.ReasonCopyFailed)
	f.must(differ(squatter.Object["spec"], f.policies(f.auth, f.shop, 1)[0].Object["spec"]))

	f.must(f.tenant.Client.Delete(f.Context(), squatter))
	f.attests("sso", 1, 0, offer.ReasonNoStatus)
}

const (
	shopNamespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: SHOP}\n"
	devAnchor     = "apiVersion: hnc.x-k8s.io/v1alpha2\nkind: SubnamespaceAnchor\nmetadata: {namespace: SHOP, name: SHOP-dev}\n"
)

func inheritsCopies(f *fixture) {
	f.publish(strings.Replace(sso(issuer), "gateway.networking.k8s.io/HTTPRoute", "Namespace", 1))
	f.must(f.patch(f.admin.User, f.object(shopNamespace), `{"metadata": {"labels": {"SECURITY.attach.bylaw.dev/sso": "optional"}}}`))
	f.answer(f.auth, 1, "Accepted")
	f.attests("sso", 1, 1)

	f.apply(f.tenant, devAnchor)
	inherited := f.policies(f.auth, f.shop+"-dev", 1)[0]
	f.must(differ([]offer.PolicyTarget{{Ref: offer.Ref{GroupKind: offer.NamespaceKind, Name: f.shop + "-dev"}}}, offer.PolicyTargets(&inherited)))
	f.attests("sso", 2, 1, offer.ReasonNoStatus)

	f.must(f.patch(f.admin.User, f.object(shopNamespace), detach))
	f.policies(f.auth, f.shop+"-dev", 0)
	f.attests("sso", 0, 0)
}

func TestSilenceClosesAfterTheGracePeriod(t *testing.T) {
	c, _ := start(t, "1s")
	scenarios(t, c, map[string]func(*fixture){
		"for an offer": func(f *fixture) {
			f.publish(sso(issuer))
			f.apply(f.tenant, route("web", "critical")+"---"+route("blog", "optional"))
			f.closed("web", true)
			f.told("blog", "PolicyNotEnforced", offer.ReasonNoStatus)
			f.neverClosed("blog")
			f.answer(f.auth, 2, "Accepted")
			f.closed("web", false)
			f.apply(f.owner, sso("https://new.example.com"))
			f.closed("web", true)
		},
		"for a vendor's own policy": func(f *fixture) {
			f.install(f.auth)
			f.apply(f.tenant, route("web", "")+"---"+ownPolicy)
			f.closed("web", true)
			f.tenant.Delete(f, f.names.Replace(ownPolicy))
			f.closed("web", false)
		},
	})
}

func TestARestartDisturbsNothingAndCatchesUp(t *testing.T) {
	c, controller := start(t, "0s")
	f := newFixture(t, c, "restart")
	f.publish(sso(issuer))
	f.apply(f.tenant, route("web", "critical")+"---"+route("old", "optional"))
	f.answer(f.auth, 2, "Accepted")
	f.attests("sso", 2, 2)
	web := f.closed("web", false)
	before := f.policies(f.auth, f.shop, 2)

	controller.Kill()
	f.must(f.patch(f.tenant, f.object(route("old", "")), detach))
	// Consent holds with no controller, either way.
	f.refuses(f.try(f.tenant, route("new", "critical, SECURITY.attach.bylaw.dev/other: critical")), "no PolicyOffer")
	f.must(f.try(f.tenant, route("new", "critical")))
	f.tenant.Delete(f, f.names.Replace(route("new", "")))

	controller.Start(t)
	f.attests("sso", 1, 1)
	f.must(differ(before[1:], f.policies(f.auth, f.shop, 1)))
	f.must(differ(web.GetGeneration(), f.closed("web", false).GetGeneration()))

	f.must(c.Client.Delete(f.Context(), f.object(shopNamespace)))
	f.eventually(func() error {
		return testcluster.Refusal(c.Client.Get(f.Context(), client.ObjectKey{Name: f.shop}, f.object(shopNamespace)), "not found")
	})
	f.attests("sso", 0, 0)
}
