package attach_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
	"github.com/bylaw-dev/bylaw/internal/testcluster/gatewaytest"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

var installed sync.Once

// start runs the controller on the package's cluster until the test ends.
func start(t *testing.T, closeAfter string) (*testcluster.Cluster, *testcluster.Process) {
	t.Helper()
	c := testcluster.Shared(t, testcluster.Options{})
	installed.Do(func() {
		gatewaytest.InstallCRDs(t, c)
		controllertest.Install(t, c, "--features=enforce,hierarchy,attach")
	})
	return c, controllertest.Start(t, c, "--close-after="+closeAfter)
}

// endless is a grace period that no test outlasts, so whatever closes under it got no grace.
const endless = "1h"

// fixture is a policy's owner and a route's owner, each with a namespace, and a vendor of their own.
// In the texts that it takes, SECURITY, SHOP and GROUP stand for the namespaces and the vendor's group.
type fixture struct {
	*testing.T
	admin          *testcluster.Cluster
	owner, tenant  *testcluster.User
	security, shop string
	auth           gatewaytest.Vendor
	names          *strings.Replacer
}

// tenantRoles are generous on purpose: within a namespace they cover the vendor's kinds and their status.
const tenantRoles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: admin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects: [{kind: User, name: %[1]s}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: %[1]s, name: gateway}
rules: [{apiGroups: [gateway.networking.k8s.io, %[2]s], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gateway}
subjects: [{kind: User, name: %[1]s}]
`

func newFixture(t *testing.T, c *testcluster.Cluster, name string) *fixture {
	t.Helper()
	f := &fixture{T: t, admin: c, security: name + "-security", shop: name + "-shop", auth: gatewaytest.Auth(name + ".example.com")}
	f.names = strings.NewReplacer("SECURITY", f.security, "SHOP", f.shop, "GROUP", f.auth.Kind.Group)
	for _, namespace := range []string{f.security, f.shop} {
		c.Namespace(t, namespace, map[string]string{v1alpha1.LabelSelfService: "true"})
		c.Apply(t, fmt.Sprintf(tenantRoles, namespace, f.auth.Kind.Group))
	}
	f.owner, f.tenant = c.As(t, f.security), c.As(t, f.shop)
	return f
}

// scenarios runs each scenario with a fixture of its own, side by side.
func scenarios(t *testing.T, c *testcluster.Cluster, all map[string]func(*fixture)) {
	for title, scenario := range all {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			scenario(newFixture(t, c, "t"+strings.ToLower(rand.Text()[:6])))
		})
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	testcluster.Must(f, err)
}

func (f *fixture) eventually(check func() error) {
	f.Helper()
	testcluster.Eventually(f, check)
}

func (f *fixture) install(vendor gatewaytest.Vendor) {
	f.Helper()
	f.admin.Apply(f, vendor.CRD()+"---"+vendor.Grant())
}

// apply polls, since a role or a guard that was just written takes a moment to count.
func (f *fixture) apply(user *testcluster.User, text string) {
	f.Helper()
	f.eventually(func() error { return user.TryApply(f, f.names.Replace(text)) })
}

func (f *fixture) refuses(err error, texts ...string) {
	f.Helper()
	for i := range texts {
		texts[i] = f.names.Replace(texts[i])
	}
	f.must(testcluster.Refusal(err, texts...))
}

func (f *fixture) try(user *testcluster.User, text string) error {
	return user.TryApply(f, f.names.Replace(text))
}

func (f *fixture) object(text string) *unstructured.Unstructured {
	return testcluster.Objects(f, f.names.Replace(text))[0].(*unstructured.Unstructured)
}

// get returns the stored form of the object that a text names.
func (f *fixture) get(text string) *unstructured.Unstructured {
	f.Helper()
	object := f.object(text)
	f.must(f.admin.Client.Get(f.Context(), client.ObjectKeyFromObject(object), object))
	return object
}

func (f *fixture) patch(user *testcluster.User, object *unstructured.Unstructured, patch string) error {
	kind := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	return user.Client.Patch(f.Context(), object.DeepCopy(), client.RawPatch(kind, []byte(f.names.Replace(patch))))
}

// sso returns the usual offer, with further lines of its spec.
func sso(issuer string, more ...string) string {
	return `
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: SECURITY, name: sso}
spec:
  policy: {apiVersion: GROUP/v1, kind: AuthPolicy, spec: {issuer: "` + issuer + `"}}
  to: {kinds: [gateway.networking.k8s.io/HTTPRoute], namespaces: [SHOP]}
  ` + strings.Join(more, "\n  ")
}

const issuer = "https://login.example.com"

// route returns a route that attaches sso with a label of the given value, if there is one.
func route(name, attach string) string {
	if attach != "" {
		attach = "SECURITY.attach.bylaw.dev/sso: " + attach
	}
	return fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: SHOP, name: %[1]s, labels: {%[2]s}}
spec:
  parentRefs: [{namespace: default, name: traefik}]
  hostnames: [%[1]s.SHOP.test]
  rules:
  - backendRefs: [{name: web, port: 80}]
  - matches: [{path: {value: /empty}}]
    filters: []
    backendRefs: [{name: web, port: 80}]
  - matches: [{path: {value: /header}}]
    filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: x-shop, value: "1"}]}}]
    backendRefs: [{name: web, port: 80}]
`, name, attach)
}

const detach = `{"metadata": {"labels": {"SECURITY.attach.bylaw.dev/sso": null}}}`

// status waits until the status of an offer's current generation passes a check.
func (f *fixture) status(name string, check func(v1alpha1.PolicyOfferStatus) error) (status v1alpha1.PolicyOfferStatus) {
	f.Helper()
	f.eventually(func() error {
		var stored v1alpha1.PolicyOffer
		if err := f.admin.Client.Get(f.Context(), client.ObjectKey{Namespace: f.security, Name: name}, &stored); err != nil {
			return err
		}
		if status = stored.Status; status.ObservedGeneration != stored.Generation {
			return fmt.Errorf("the status is of generation %d, not %d", status.ObservedGeneration, stored.Generation)
		}
		if err := check(status); err != nil {
			return fmt.Errorf("%w; the status is %+v", err, status)
		}
		return nil
	})
	return status
}

// accepted waits for a reason of the condition Accepted, and returns its message.
func (f *fixture) accepted(name, reason string) (message string) {
	f.Helper()
	f.status(name, func(status v1alpha1.PolicyOfferStatus) error {
		condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionAccepted)
		message = condition.Message
		return differ(reason, condition.Reason)
	})
	return message
}

// attests waits for an offer's counts, and for the reasons of the targets that it lists.
func (f *fixture) attests(name string, attached, enforced int32, reasons ...string) v1alpha1.PolicyOfferStatus {
	f.Helper()
	return f.status(name, func(status v1alpha1.PolicyOfferStatus) error {
		var listed []string
		for _, target := range status.NotEnforced {
			listed = append(listed, target.Reason)
		}
		return differ(fmt.Sprint(attached, enforced, reasons), fmt.Sprint(status.Attached, status.Enforced, listed))
	})
}

func differ[T any](want, got T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}

// publish installs the vendor's kind, and makes an offer named sso that is ready to be attached.
func (f *fixture) publish(text string) {
	f.Helper()
	f.install(f.auth)
	f.apply(f.owner, text)
	f.accepted("sso", offer.ReasonAccepted)
}

// policies waits until a namespace holds so many policies of a kind.
func (f *fixture) policies(vendor gatewaytest.Vendor, namespace string, count int) []unstructured.Unstructured {
	f.Helper()
	list := vendor.List()
	f.eventually(func() error {
		if err := f.admin.Client.List(f.Context(), list, client.InNamespace(namespace)); err != nil {
			return err
		}
		return differ(count, len(list.Items))
	})
	return list.Items
}

// answer waits for so many policies in the shop, and has their vendor answer for each.
func (f *fixture) answer(vendor gatewaytest.Vendor, count int, reason string) {
	f.Helper()
	user := f.admin.As(f, "vendor")
	for _, policy := range f.policies(vendor, f.shop, count) {
		f.eventually(func() error { return vendor.Answer(f.Context(), user.Client, &policy, reason) })
	}
}

// closed waits until a route is closed, or open, and returns it.
func (f *fixture) closed(name string, want bool) (stored *unstructured.Unstructured) {
	f.Helper()
	f.eventually(func() error {
		stored = f.get(route(name, ""))
		if strings.Contains(fmt.Sprint(stored.Object["spec"]), offer.FilterKind) != want {
			return fmt.Errorf("want closed=%t: %v", want, stored.Object)
		}
		return nil
	})
	return stored
}

// neverClosed fails if a route's spec was ever changed.
func (f *fixture) neverClosed(name string) {
	f.Helper()
	if generation := f.get(route(name, "")).GetGeneration(); generation != 1 {
		f.Errorf("the route %s is at generation %d, so it was closed", name, generation)
	}
}

// told waits for an event on an object in the shop.
func (f *fixture) told(name, reason, text string) {
	f.Helper()
	f.admin.AwaitEvent(f, f.shop, client.MatchingFields{"involvedObject.name": name, "reason": reason}, text)
}
