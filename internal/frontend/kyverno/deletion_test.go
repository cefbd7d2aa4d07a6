package kyverno_test

import "testing"

func TestARuleThatNamesNoOperationLetsTheDeletionOfAnOlderViolatorEnd(t *testing.T) {
	const namespaceController = "system:serviceaccount:kube-system:namespace-controller"
	rule := "validate: {" + denies("{{request.object.spec.hostIPC || `false`}}", "Equals", "true") + "}"
	violator, evicted := pod("", "hostIPC: true, "+oneContainer), pod("deletionTimestamp: '2030-01-01T00:00:00Z'", "hostIPC: true, "+oneContainer)
	expect(t, judge(t, policy("", onPods+rule), ""),
		request{old: violator, want: "deny"},
		request{old: evicted, want: "allow"},
		request{old: violator, user: namespaceController, want: "allow"})
	expect(t, judge(t, policy("", "match: {any: [{resources: {kinds: [Pod], operations: [DELETE]}}]}, "+rule), ""),
		request{old: evicted, want: "allow"},
		request{old: violator, user: namespaceController, want: "deny"})
}
