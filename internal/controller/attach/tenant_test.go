package attach_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

func TestNoTenantCan(t *testing.T) {
	c, _ := start(t, endless)
	scenarios(t, c, map[string]func(*fixture){
		"attach without consent":                         attachWithoutConsent,
		"name a subnamespace into consent":               nameIntoConsent,
		"edit, attest, delete or forge a copy":           tamperWithCopy,
		"reopen a closed route but by detaching":         reopen,
		"leave out or drop a required offer":             dropRequired,
		"close or block someone else's route":            harmAnother,
		"get an object created that they could not make": borrowRights,
	})
}

func attachWithoutConsent(f *fixture) {
	f.publish(strings.Replace(sso(issuer), "[SHOP]", "[SECURITY]", 1))
	const noConsent = "no PolicyOffer behind the label SECURITY.attach.bylaw.dev/sso consents to a HTTPRoute in SHOP"
	f.refuses(f.try(f.tenant, route("web", "critical")), noConsent)
	f.refuses(f.try(f.tenant, route("web", "Critical")), "must be critical or optional")
	f.eventually(func() error {
		warnings, err := f.tenant.DryRun(f, f.object(route("web", "optional")))
		f.must(err)
		return differ(true, strings.Contains(fmt.Sprint(warnings), f.names.Replace(noConsent)))
	})

	// The controller checks again what admission only warned about.
	f.apply(f.tenant, route("web", "optional"))
	f.must(differ(1, f.attests("sso", 0, 0, offer.ReasonNoConsent).Refused))
	f.policies(f.auth, f.shop, 0)
	f.refuses(f.try(f.tenant, route("web", "critical")), noConsent)

	const service = "apiVersion: v1\nkind: Service\nspec: {ports: [{port: 80}]}\n" +
		"metadata: {namespace: SECURITY, name: web, labels: {SECURITY.attach.bylaw.dev/sso: critical}}"
	f.refuses(f.try(f.owner, service), "consents to a Service in SECURITY")
}

func nameIntoConsent(f *fixture) {
	f.publish(strings.Replace(sso(issuer), "[SHOP]", `[SHOP-dev, "SHOP*"]`, 1))
	f.apply(f.owner, strings.NewReplacer("name: sso", "name: waf", "namespaces: [SHOP]", "subtrees: [SHOP-dev]").Replace(sso(issuer)))
	f.accepted("waf", offer.ReasonAccepted)

	// The offers keep nobody from the name.
	f.apply(f.tenant, devAnchor)
	inDev := func(text string) string { return strings.Replace(text, "namespace: SHOP", "namespace: SHOP-dev", 1) }
	f.apply(f.tenant, inDev(route("web", "")))
	f.refuses(f.try(f.tenant, inDev(route("web", "critical"))), "no PolicyOffer")
	f.must(f.try(f.tenant, route("web", "critical")))
	f.apply(f.tenant, inDev(route("web", "optional, SECURITY.attach.bylaw.dev/waf: optional")))
	for _, status := range []v1alpha1.PolicyOfferStatus{f.attests("sso", 1, 0, offer.ReasonNoStatus, offer.ReasonNoConsent), f.attests("waf", 0, 0, offer.ReasonNoConsent)} {
		f.must(differ([]string{f.shop + "-dev"}, status.Unclaimed))
	}
	f.refuses(f.try(f.tenant, inDev(route("web", "optional, SECURITY.attach.bylaw.dev/waf: critical"))), "no PolicyOffer")

	// A name that is listed while a subnamespace has it means that one.
	f.apply(f.owner, strings.NewReplacer("name: sso", "name: late", "[SHOP]", "[SHOP-dev]").Replace(sso(issuer)))
	f.accepted("late", offer.ReasonAccepted)
	f.must(f.dryRun(f.tenant, inDev(strings.Replace(route("other", "critical"), "/sso", "/late", 1))))

	f.apply(f.owner, strings.Replace(sso(issuer), "namespaces: [SHOP]", "subtrees: [SHOP]", 1))
	f.apply(f.tenant, inDev(route("web", "critical")))
	f.policies(f.auth, f.shop+"-dev", 1)
}

func tamperWithCopy(f *fixture) {
	f.attached(sso(issuer))
	f.answer(f.auth, 1, "Invalid")
	copied := &f.policies(f.auth, f.shop, 1)[0]
	for _, patch := range []string{
		`{"spec": {"issuer": "https://evil.example.com"}}`,
		`{"metadata": {"labels": {"bylaw.dev/offer-namespace": null}}}`,
		`{"metadata": {"labels": {"bylaw.dev/offer-namespace": "SHOP"}}}`,
		`{"metadata": {"annotations": {"bylaw.dev/offer-hash": "0"}}}`,
		`{"metadata": {"ownerReferences": null}}`,
		`{"metadata": {"finalizers": ["example.com/forever"]}}`,
	} {
		f.refuses(f.patch(f.tenant, copied, patch), "this is a copy of")
	}
	f.refuses(f.auth.Answer(f.Context(), f.tenant.Client, copied, "Accepted"), "this is a copy of")
	f.refuses(f.tenant.Client.Delete(f.Context(), copied), "remove the attach label")
	f.refuses(f.tenant.Client.DeleteAllOf(f.Context(), copied.DeepCopy(), client.InNamespace(f.shop)), "remove the attach label")

	forged := strings.Replace(ownPolicy, `bylaw.dev/critical: "true"`, "bylaw.dev/offer-namespace: SECURITY", 1)
	f.refuses(f.try(f.tenant, forged), "only the controller sets the label")
	f.apply(f.tenant, ownPolicy)
	f.refuses(f.try(f.tenant, forged), "only the controller sets the label")

	// The vendor may keep its own books on a copy, but not change it.
	vendor := f.admin.As(f, "vendor")
	f.must(f.patch(vendor, copied, `{"metadata": {"annotations": {"example.com/seen": "yes"}}}`))
	f.refuses(f.patch(vendor, copied, `{"spec": {"leeway": 1}}`), "edit the offer instead")
}

func reopen(f *fixture) {
	f.publish(sso(issuer, "critical: true"))
	f.apply(f.owner, strings.Replace(sso(issuer), "name: sso", "name: waf", 1))
	f.accepted("waf", offer.ReasonAccepted)
	const waf = ", SECURITY.attach.bylaw.dev/waf: critical"
	f.apply(f.tenant, route("web", "critical"+waf))
	f.answer(f.auth, 2, "Invalid")
	for _, name := range []string{"sso", "waf"} {
		f.status(name, func(status v1alpha1.PolicyOfferStatus) error { return differ(1, status.Closed) })
	}
	web := f.closed("web", true)

	for _, patch := range []string{
		`[{"op": "remove", "path": "/spec/rules/0/filters"}]`,
		`[{"op": "replace", "path": "/spec/rules/0/filters/0/extensionRef/kind", "value": "Middleware"}]`,
		`[{"op": "add", "path": "/spec/rules/-", "value": {"backendRefs": [{"name": "web", "port": 80}]}}]`,
		`[{"op": "replace", "path": "/spec/rules/0/backendRefs", "value": [{"name": "web", "port": 80}]}]`,
		`[{"op": "add", "path": "/spec/rules/0/filters/-", "value": {"type": "RequestMirror", "requestMirror": {"backendRef": {"name": "web", "port": 80}}}}]`,
		`{"spec": {"rules": null}}`,
		`{"metadata": {"annotations": null}}`,
	} {
		f.refuses(f.patch(f.tenant, web, patch), "the route is closed")
	}
	f.refuses(f.try(f.tenant, route("web", "critical"+waf)), "the route is closed")
	// One detachment of two is not enough, nor is making optional what its offer makes critical.
	f.refuses(f.try(f.tenant, route("web", "critical")), "the route is closed until SECURITY.attach.bylaw.dev/sso is")
	f.refuses(f.try(f.tenant, route("web", "optional")), "the route is closed")

	f.must(f.patch(f.tenant, web, `[{"op": "replace", "path": "/spec/rules/1/matches/0/path/value", "value": "/edited"}]`))
	f.must(f.try(f.tenant, route("web", "")))
	f.policies(f.auth, f.shop, 0)
	f.eventually(func() error { return differ(0, len(f.closed("web", false).GetAnnotations())) })
}

func dropRequired(f *fixture) {
	f.apply(f.tenant, route("old", ""))
	f.install(f.auth)
	f.apply(f.admin.User, sso(issuer, "required: true", "critical: true"))
	f.accepted("sso", offer.ReasonAccepted)
	const required = "must attach the PolicyOffer SECURITY/sso"
	f.refuses(f.try(f.tenant, route("web", "")), required)
	f.must(f.try(f.tenant, route("web", "optional")))
	f.answer(f.auth, 1, "Invalid")
	web := f.closed("web", true)
	f.refuses(f.patch(f.tenant, web, detach), required)
	f.refuses(f.try(f.tenant, route("web", "")), required)

	// A route that predates the offer is reported, and its spec is frozen until it attaches.
	f.must(differ(1, f.attests("sso", 1, 0, "Invalid", offer.ReasonNotAttached).Missing))
	old := f.object(route("old", ""))
	f.must(f.patch(f.tenant, old, `{"metadata": {"annotations": {"note": "still here"}}}`))
	f.refuses(f.patch(f.tenant, old, `{"spec": {"hostnames": ["new.test"]}}`), required)
	f.must(f.tenant.Client.Delete(f.Context(), old))
	f.attests("sso", 1, 0, "Invalid")
	f.must(f.try(f.owner, strings.Replace(route("elsewhere", ""), "namespace: SHOP", "namespace: SECURITY", 1)))
}

// In harmAnother, the owner of offers is the tenant who means harm.
func harmAnother(f *fixture) {
	f.apply(f.tenant, route("web", ""))
	f.publish(sso(issuer, "critical: true"))
	required := func(to string) string {
		return strings.Replace(sso(issuer, "required: true", "critical: true"), "namespaces: [SHOP]", to, 1)
	}
	for _, to := range []string{"namespaces: [SHOP]", "namespaces: [SECURITY, SHOP]", `namespaces: ["SECURITY*"]`, "subtrees: [SHOP]", "namespaceSelector: {}"} {
		f.refuses(f.try(f.owner, required(to)), "needs the right to create ClusterBylaws")
	}
	for _, field := range offer.TargetFields {
		f.refuses(f.try(f.owner, strings.Replace(sso(issuer), "{issuer:", "{"+field+": [], issuer:", 1)), "targets attach an offered policy themselves")
	}

	// Confined to its own subtree, a requirement binds nobody else, whichever namespaces it lists.
	f.apply(f.owner, required("subtrees: [SECURITY], namespaces: [SECURITY, SHOP]"))
	f.accepted("sso", offer.ReasonAccepted)
	own := strings.Replace(route("web", ""), "namespace: SHOP", "namespace: SECURITY", 1)
	f.refuses(f.try(f.owner, own), "must attach")
	f.must(f.try(f.tenant, route("second", "")))
	f.apply(f.owner, strings.Replace(required("subtrees: [SECURITY]"), "gateway.networking.k8s.io/HTTPRoute", "RoleBinding", 1))
	if message := f.accepted("sso", offer.ReasonInvalid); !strings.Contains(message, "may not match") {
		f.Errorf("want a tenant's limit, got %q", message)
	}

	// A critical policy closes its own namespace's route, and not the one that it names in another.
	f.apply(f.owner, strings.Replace(route("web", "optional"), "namespace: SHOP", "namespace: SECURITY", 1))
	f.apply(f.owner, strings.NewReplacer("namespace: SHOP", "namespace: SECURITY",
		"name: web}", "name: web}, {group: gateway.networking.k8s.io, kind: HTTPRoute, name: web, namespace: SHOP}").Replace(ownPolicy))
	f.must(f.auth.Answer(f.Context(), f.owner.Client, &f.policies(f.auth, f.security, 1)[0], "Invalid"))
	f.eventually(func() error { return differ(2, f.get(own).GetGeneration()) })
	f.neverClosed("web")
}

func borrowRights(f *fixture) {
	offering := func(policy string) string {
		return "apiVersion: bylaw.dev/v1alpha1\nkind: PolicyOffer\nmetadata: {namespace: SECURITY, name: sso}\n" +
			"spec: {policy: " + policy + ", to: {namespaces: [SHOP]}}\n"
	}
	// The controller has rights on this kind, and the author has none.
	foreign := f.auth
	foreign.Kind.Group = "foreign." + f.auth.Kind.Group
	f.install(foreign)
	f.refuses(f.try(f.owner, offering("{apiVersion: foreign.GROUP/v1, kind: AuthPolicy}")), "may create the offered kind")
	for _, policy := range []string{
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}",
		"{apiVersion: v1, kind: ConfigMap}",
		"{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw}",
	} {
		f.refuses(f.try(f.admin.User, offering(policy)), "an offer holds a Bylaw, or a vendor's policy kind")
	}

	// A right on one resource of a group is no right on another.
	decoy := foreign
	decoy.Kind.Kind, decoy.Plural = "Decoy", "decoys"
	f.admin.Apply(f, decoy.CRD())
	f.apply(f.admin.User, fmt.Sprintf(strings.NewReplacer("name: gateway", "name: decoy", `resources: ["*"]`, "resources: [decoys]").Replace(tenantRoles),
		f.security, foreign.Kind.Group))
	f.apply(f.owner, offering("{apiVersion: foreign.GROUP/v1, kind: AuthPolicy, resource: decoys}"))
	f.accepted("sso", offer.ReasonInvalid)
	f.apply(f.tenant, route("web", "optional"))
	f.attests("sso", 1, 0, offer.ReasonInvalid)
	f.policies(foreign, f.shop, 0)

	// Nor is a kind copied that is no policy, though both the author and the controller may create it.
	f.admin.Apply(f, withoutTargets(f.auth)+"---"+f.auth.Grant())
	f.apply(f.owner, offering("{apiVersion: GROUP/v1, kind: AuthPolicy}"))
	f.attests("sso", 1, 0, offer.ReasonNotAPolicyKind)
	f.policies(f.auth, f.shop, 0)
}
