package offer

import (
	"fmt"
	"strings"
	"testing"
)

func TestAttested(t *testing.T) {
	condition := func(kind, status, reason string, generation int) string {
		return fmt.Sprintf(`{type: %s, status: "%s", reason: %s, observedGeneration: %d}`, kind, status, reason, generation)
	}
	accepted := condition("Accepted", "True", "Accepted", 2)
	on := func(gateway string, conditions ...string) string {
		return fmt.Sprintf("{ancestorRef: {name: %s}, conditions: [%s]}", gateway, strings.Join(conditions, ", "))
	}
	ancestors := func(all ...string) string { return "ancestors: [" + strings.Join(all, ", ") + "]" }
	// The route hangs from a and b, which serve it, and from c, which does not.
	target := targetOf(object(t, `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: shop, name: web}
spec: {parentRefs: [{name: a}, {name: b, sectionName: https}, {name: c}]}
status:
  parents:
  - {parentRef: {name: a}, conditions: [{type: Accepted, status: "True"}]}
  - {parentRef: {name: b}, conditions: [{type: Accepted, status: "True"}]}
  - {parentRef: {name: c}, conditions: [{type: Accepted, status: "False", reason: NotAllowedByListeners}]}
  - {parentRef: {name: former}, conditions: [{type: Accepted, status: "True"}]}
`))
	for name, test := range map[string]struct {
		status string
		state  State
		reason string
	}{
		"no status":                      {"", Pending, ReasonNoStatus},
		"no ancestors":                   {ancestors(), Pending, ReasonNoStatus},
		"an ancestor without conditions": {ancestors(on("a", accepted), on("b")), Pending, ReasonNoStatus},
		"a status of another shape":      {"ancestors: fine", Pending, ReasonNoStatus},
		"every ancestor accepts":         {ancestors(on("a", accepted), on("b", accepted)), Enforced, ReasonEnforced},
		"a serving Gateway is silent":    {ancestors(on("a", accepted)), Pending, ReasonNoStatus},
		"ancestors that are no Gateways": {ancestors(on("web, kind: HTTPRoute", accepted)), Enforced, ReasonEnforced},
		"one ancestor is behind":         {ancestors(on("a", accepted), on("b", condition("Accepted", "True", "Accepted", 1))), Pending, ReasonStaleStatus},
		"one rejects, one is silent":     {ancestors(on("a"), on("b", condition("Accepted", "False", "Conflicted", 2))), Rejected, "Conflicted"},
		"an old rejection":               {ancestors(on("a", condition("Accepted", "False", "Invalid", 1))), Pending, ReasonStaleStatus},
		"undecided":                      {ancestors(on("a", condition("Accepted", "Unknown", "Pending", 2))), Pending, ReasonNoStatus},
		"not programmed":                 {ancestors(on("a", accepted, condition("Programmed", "False", "Overridden", 2))), Rejected, "Overridden"},
		"not programmed yet":             {ancestors(on("a", accepted, condition("Programmed", "False", "Reconciling", 2))), Pending, ReasonPending},
		"not programmed before":          {ancestors(on("a", accepted, condition("Programmed", "False", "Invalid", 1))), Pending, ReasonStaleStatus},
		"plain conditions":               {"conditions: [" + accepted + "]", Enforced, ReasonEnforced},
		"no generation":                  {`conditions: [{type: Accepted, status: "True"}]`, Pending, ReasonStaleStatus},
		"the generation of the status":   {`observedGeneration: 2, conditions: [{type: Accepted, status: "True"}]`, Enforced, ReasonEnforced},
		"a reason that is no word":       {"conditions: [" + condition("Accepted", "False", "it broke", 2) + "]", Rejected, ReasonRejected},
		"both forms, at odds": {
			ancestors(on("a", accepted), on("b", accepted)) + ", conditions: [" + condition("Accepted", "False", "Invalid", 2) + "]", Rejected, "Invalid",
		},
	} {
		t.Run(name, func(t *testing.T) {
			policy := object(t, "apiVersion: example.com/v1\nkind: AuthPolicy\nmetadata: {namespace: shop, name: sso, generation: 2}\nstatus: {"+test.status+"}")
			if got := Attested(policy, target); got.State != test.state || got.Reason != test.reason {
				t.Errorf("got %+v, want state %d for %s", got, test.state, test.reason)
			}
		})
	}
}
