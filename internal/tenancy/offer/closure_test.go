package offer

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestClosure(t *testing.T) {
	const grace = 15 * time.Second
	now := time.Unix(1000, 0)
	since := func(revision string, ago time.Duration) Waits { return Waits{attachesSSO: {revision, now.Add(-ago)}} }
	for name, test := range map[string]struct {
		state            State
		optional, closed bool
		before           Waits

		closes, unmet bool
		recheck       time.Duration
	}{
		"in force":                             {state: Enforced},
		"recovered":                            {state: Enforced, closed: true},
		"a rejection gets no grace":            {state: Rejected, closes: true, unmet: true},
		"a new attachment gets grace":          {state: Pending, recheck: grace},
		"grace runs on":                        {state: Pending, before: since("now", 10*time.Second), recheck: 5 * time.Second},
		"grace ends":                           {state: Pending, before: since("now", grace), closes: true, unmet: true},
		"an edit gets grace anew":              {state: Pending, before: since("earlier", time.Hour), recheck: grace},
		"an edit does not reopen":              {state: Pending, closed: true, before: since("earlier", time.Hour), closes: true, unmet: true},
		"a restart does not reopen":            {state: Pending, closed: true, closes: true, unmet: true},
		"an optional one is only told of":      {state: Rejected, optional: true, unmet: true},
		"an optional one is told of after all": {state: Pending, optional: true, before: since("now", grace), unmet: true},
	} {
		t.Run(name, func(t *testing.T) {
			web := object(t, route("web", ""))
			if test.closed {
				web = WithClosure(web, attachesSSO+HoldWhileCritical)
			}
			a := Attachment{Offer: sso, Critical: !test.optional, Verdict: Verdict{State: test.state}, Revision: "now", hold: attachesSSO}
			got := newWorld(t).Closure(targetOf(web), []Attachment{a}, test.before, now, grace)
			same(t, []any{test.closes, test.unmet, test.recheck}, []any{got.ClosedBy == attachesSSO, len(got.Unmet) == 1, got.Recheck})
		})
	}
}

func TestARouteStaysClosedForAPolicyThatCannotBeSeen(t *testing.T) {
	const held = "policy:AuthPolicy.example.com/own"
	w, web := newWorld(t), targetOf(WithClosure(object(t, route("web", "")), held))
	same(t, "", w.Closure(web, nil, nil, time.Time{}, 0).ClosedBy)
	w.Unreadable[schema.GroupKind{Group: "example.com", Kind: "AuthPolicy"}] = Verdict{}
	same(t, held, w.Closure(web, nil, nil, time.Time{}, 0).ClosedBy)
}
