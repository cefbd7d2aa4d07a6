package offer

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/eval"
)

func TestFaults(t *testing.T) {
	kinds := []string{
		crd("example.com", "Plain", "plains", "", "targetRef"),
		crd("example.com", "OptedOut", "optedouts", "false", "targetRefs"),
		crd("example.com", "Throttle", "throttling", "INHERITED", "targetRef"),
		crd("example.com", "Quota", "quotae", "Direct", "targetRefs"),
		crd("example.com", "Decoy", "quotas", "Direct", "targetRefs"),
		strings.Replace(crd("example.com", "Global", "globals", "Direct", "targetRefs"), "Namespaced", "Cluster", 1),
	}
	vendor := func(fields string) string { return "policy: {apiVersion: example.com/v1, " + fields + "}" }
	for name, test := range map[string]struct{ spec, reason, message string }{
		"a vendor's kind":                     {spec: authPolicy},
		"a Bylaw":                             {spec: ownerBylaw},
		"no spec":                             {spec: vendor("kind: AuthPolicy")},
		"an irregular plural":                 {spec: vendor("kind: Throttle")},
		"a stated plural":                     {spec: vendor("kind: Quota, resource: quotae")},
		"a regular plural of another kind":    {vendor("kind: Quota"), ReasonInvalid, "the plural of Quota is quotae"},
		"a wrong plural":                      {vendor("kind: AuthPolicy, resource: plains"), ReasonInvalid, "is authpolicies"},
		"an absent kind":                      {vendor("kind: Absent"), ReasonKindNotInstalled, "Absent.example.com"},
		"an absent version":                   {"policy: {apiVersion: example.com/v2, kind: AuthPolicy}", ReasonKindNotInstalled, "its version is v1"},
		"a kind whose label says false":       {vendor("kind: OptedOut"), ReasonNotAPolicyKind, LabelPolicy},
		"a targetRef of another shape":        {vendor("kind: Plain"), ReasonNotAPolicyKind, LabelPolicy},
		"a cluster-scoped kind":               {vendor("kind: Global"), ReasonNotAPolicyKind, "namespaced"},
		"a built-in kind":                     {"policy: {apiVersion: v1, kind: ConfigMap}", ReasonNotAPolicyKind, "ConfigMap"},
		"targets of its own":                  {vendor("kind: AuthPolicy, spec: {targetSelectors: []}"), ReasonInvalid, "spec.policy.spec.targetSelectors"},
		"a misspelt field in a Bylaw":         {strings.Replace(ownerBylaw, "required", "requierd", 1), ReasonInvalid, "rules[0].requierd"},
		"a Bylaw that would quote its params": {strings.Replace(ownerBylaw, "action:", "params: {configMap: {name: x}}, action:", 1), ReasonInvalid, "only values"},
		"an unknown target":                   {authPolicy + ", to: {kinds: [Service, Deploymnt]}", ReasonInvalid, "spec.to.kinds[1]"},
		"Secrets as targets":                  {authPolicy + ", to: {kinds: [Secret]}", ReasonInvalid, "never reads Secrets"},
		"Nodes as targets":                    {authPolicy + ", to: {kinds: [Node]}", ReasonInvalid, "not namespaced"},
		"a bad selector":                      {authPolicy + ", to: {namespaceSelector: {matchExpressions: [{key: a, operator: in}]}}", ReasonInvalid, "namespaceSelector"},
	} {
		t.Run(name, func(t *testing.T) {
			var got Verdict
			if fault := newWorld(t, append([]string{offering(test.spec)}, kinds...)...).Offers[sso].Fault; fault != nil {
				got = *fault
			}
			if got.Reason != test.reason || !strings.Contains(got.Message, test.message) {
				t.Errorf("got %+v, want %s with %q", got, test.reason, test.message)
			}
		})
	}
}

func TestTheOffersInTheManualAreSound(t *testing.T) {
	page, err := os.ReadFile("../../../docs/attachment.md")
	if err != nil {
		t.Fatal(err)
	}
	documents := []string{crd("auth.example.com", "AuthPolicy", "authpolicies", "Direct", "targetRefs")}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		documents = append(documents, string(block[1]))
	}
	w := newWorld(t, documents...)
	same(t, 2, len(w.Offers))
	for _, o := range w.Offers {
		same(t, nil, o.Fault)
	}
	same(t, eval.Allow, admission(t, w)(object(t, route("web", attachesSSO+": critical")), nil))
}
