package enforce_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestTheSurveyBelievesOnlyWhatIsCurrentAndShowsWhatAUserMayRead(t *testing.T) {
	f := setUp(t)
	alice := f.tenant()
	survey := func(user *testcluster.User) string {
		status, notes, err := enforce.Survey(t.Context(), user.Client, "", f.namespace)
		f.must(err)
		var text strings.Builder
		f.must(report.Enforcement(&text, report.Style{}, status))
		// The width of the columns depends on the namespace's name.
		return strings.Join(strings.Fields(strings.Join(notes, "\n")+"\n"+text.String()), " ")
	}
	expect := func(user *testcluster.User, want ...string) {
		t.Helper()
		f.eventually(func() error {
			if diff := cmp.Diff(f.text(strings.Join(want, " ")), survey(user)); diff != "" {
				return fmt.Errorf("survey (-want +got):\n%s", diff)
			}
			return nil
		})
	}
	const header, noLeader = "BYLAW ACTION STATE DETAIL", "No controller holds the lease. What was loaded stays enforced, but edits wait."

	f.apply(f.bylaw("edited", atMost(1)) + "---" + f.bylaw("twice", "rules: [{name: r, required: true, field: data}, {name: r, required: true, field: data}]"))
	f.enforce("NAMESPACE/own", atMost(2))
	f.await("edited", enforced, "Proven")
	fault := f.await("twice", accepted, "Invalid", "spec.rules[1].name").Message
	expect(alice,
		"You may not list ClusterBylaws, so they are left out.",
		"You may not list the Bylaws of all namespaces, so these are the ones in NAMESPACE.",
		header, "NAMESPACE/own Enforce Enforced proven on 1 API server", "1 of 1 enforced")

	f.controller.Kill()
	f.apply(f.bylaw("edited", atMost(3)))
	f.kubectl("delete", "validatingadmissionpolicybindings", "-l", "bylaw.dev/owner="+f.namespace)
	expect(f.User, noLeader, header,
		"edited Enforce Pending no controller has looked at generation 2 yet",
		"twice Enforce NotAccepted no version of this bylaw has been accepted, so nothing is enforced", fault,
		"NAMESPACE/own Enforce Drifted it was proven, but its admission policies or their bindings are gone",
		"0 of 3 enforced")
}
