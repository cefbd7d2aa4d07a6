package attach_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/app/explain"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const hostnames = `
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: SHOP, name: hostnames}
spec:
  action: Warn
  match: {kinds: [gateway.networking.k8s.io/HTTPRoute]}
  rules: [{name: domain, field: "spec.hostnames[*]", pattern: example}]
`

// explain returns a line for each policy or object in the report.
func (f *fixture) explain(user *testcluster.User, args string) (lines []string) {
	f.Helper()
	var stdout, stderr strings.Builder
	words := strings.Fields("bylaw explain -o json --kubeconfig " + user.Kubeconfig + " " + f.names.Replace(args))
	if status := cli.Run(f.Context(), words, nil, &stdout, &stderr); status != 0 {
		f.Fatalf("%v: exit status %d: %s", words, status, &stderr)
	}
	var report explain.Report
	f.must(json.Unmarshal([]byte(stdout.String()), &report))
	for _, r := range append(report.Policies, report.Affects...) {
		if r.Namespace != "" {
			line := fmt.Sprintf("%s/%s critical=%t enforced=%s violations=%d", r.Kind, r.Name.Name, r.Critical, r.Enforced, len(r.Violations))
			lines = append(lines, line)
		}
	}
	if len(report.ClosedBy) > 0 {
		lines = append(lines, "closed")
	}
	return lines
}

func TestExplainReadsTheCluster(t *testing.T) {
	c, _ := start(t, endless)
	f := newFixture(t, c, "explain")
	f.apply(f.tenant, hostnames)
	f.attached(sso(issuer))
	controllertest.AwaitEnforced(t, c, f.shop+"/hostnames")

	want := []string{"PolicyOffer/sso critical=true enforced=True violations=0", "Bylaw/hostnames critical=false enforced=True violations=1"}
	f.must(differ(want, f.explain(c.User, "httproute/web -n SHOP")))
	// The route's owner may read neither the offer nor the CRDs, and learns the same from the copy.
	f.must(differ(want, f.explain(f.tenant, "httproutes.gateway.networking.k8s.io web -n SHOP")))
	f.must(differ([]string{"HTTPRoute/web critical=true enforced=True violations=0"}, f.explain(c.User, "offer/sso -n SECURITY")))
	f.must(differ([]string{"HTTPRoute/web critical=false enforced=True violations=1"}, f.explain(c.User, "Bylaw/hostnames -n SHOP")))

	f.answer(f.auth, 1, "Invalid")
	f.closed("web", true)
	want = []string{"PolicyOffer/sso critical=true enforced=False violations=0", want[1], "closed"}
	f.must(differ(want, f.explain(c.User, "httproute/web -n SHOP")))
}
