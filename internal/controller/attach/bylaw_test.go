package attach_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestOfferedBylaws(t *testing.T) {
	c, _ := start(t, endless)
	scenarios(t, c, map[string]func(*fixture){
		"govern a labelled object from its first request":   governsObject,
		"govern a labelled namespace and its descendants":   governsSubtree,
		"keep their last good version through a bad edit":   survivesBrokenEdit,
		"are not attested on a kind that they do not match": doesNotMatch,
	})
}

func imagesOffer(kinds, require string) string {
	return fmt.Sprintf(`
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: SECURITY, name: sso}
spec:
  policy:
    apiVersion: bylaw.dev/v1alpha1
    kind: Bylaw
    spec:
      action: Enforce
      existing: Deny
      match: {kinds: [Pod]}
      rules: [{name: registry, field: "containers[*].image", require: %q, message: not approved}]
  to: {kinds: [%s], namespaces: [SHOP]}
`, require, kinds)
}

const approved = "self.startsWith('registry.example.com/')"

func deployment(namespace, image, labels string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: web, labels: {%s}}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: %s}]}
`, namespace, labels, image)
}

const (
	critical  = "SECURITY.attach.bylaw.dev/sso: critical"
	violation = "registry: spec.template.spec.containers[0].image: not approved"
)

func (f *fixture) dryRun(user *testcluster.User, text string) error {
	_, err := user.DryRun(f, f.object(text))
	return err
}

func governsObject(f *fixture) {
	f.apply(f.owner, imagesOffer("Deployment", approved))
	f.accepted("sso", offer.ReasonAccepted)
	f.refuses(f.try(f.tenant, deployment("SHOP", "nginx", critical)), violation)
	f.must(f.dryRun(f.tenant, deployment("SHOP", "nginx", "")))
	// A label without consent attaches nothing.
	f.must(f.dryRun(f.owner, deployment("SECURITY", "nginx", "SECURITY.attach.bylaw.dev/sso: optional")))

	f.must(f.try(f.tenant, deployment("SHOP", "registry.example.com/web", critical)))
	f.attests("sso", 1, 1)
	f.refuses(f.try(f.tenant, deployment("SHOP", "nginx", critical)), violation)
	f.must(f.try(f.tenant, deployment("SHOP", "nginx", "")))
	f.attests("sso", 0, 0)
}

func governsSubtree(f *fixture) {
	f.apply(f.owner, imagesOffer("Namespace", approved))
	f.accepted("sso", offer.ReasonAccepted)
	f.apply(f.tenant, devAnchor)
	f.eventually(func() error { return f.dryRun(f.tenant, deployment("SHOP-dev", "nginx", "")) })
	f.must(f.patch(f.admin.User, f.object(shopNamespace), `{"metadata": {"labels": {"SECURITY.attach.bylaw.dev/sso": "critical"}}}`))
	f.attests("sso", 2, 2)
	f.refuses(f.dryRun(f.tenant, deployment("SHOP", "nginx", "")), "SECURITY/sso", violation)
	f.refuses(f.dryRun(f.tenant, deployment("SHOP-dev", "nginx", "")), violation)
	f.must(f.dryRun(f.owner, deployment("SECURITY", "nginx", "")))

	f.owner.Delete(f, f.names.Replace(imagesOffer("", "")))
	f.eventually(func() error { return f.dryRun(f.tenant, deployment("SHOP-dev", "nginx", "")) })
}

func survivesBrokenEdit(f *fixture) {
	good := imagesOffer("Deployment", approved)
	f.apply(f.owner, good)
	f.apply(f.tenant, deployment("SHOP", "registry.example.com/web", critical))
	f.attests("sso", 1, 1)
	for edit, cause := range map[string]string{
		imagesOffer("Deployment", "self.startsWith("):     "bad CEL",
		strings.Replace(good, "existing:", "exsting:", 1): "exsting",
		imagesOffer("Deploymint", approved):               "Deploymint",
	} {
		f.apply(f.owner, edit)
		if message := f.accepted("sso", offer.ReasonInvalid); !strings.Contains(message, cause) {
			f.Errorf("want %q in %q", cause, message)
		}
		f.admin.WaitForPolicies(f)
		f.refuses(f.try(f.tenant, deployment("SHOP", "nginx", critical)), violation)
	}
}

func doesNotMatch(f *fixture) {
	f.apply(f.owner, imagesOffer("HTTPRoute", approved))
	f.apply(f.tenant, route("web", "critical"))
	f.attests("sso", 1, 0, offer.ReasonKindNotMatched)
	f.closed("web", true)
}
