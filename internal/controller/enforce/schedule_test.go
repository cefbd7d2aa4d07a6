package enforce

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

var catalog = schema.BuiltIn()

// jobOf returns the job of a namespace with one Bylaw, whose rule depends on the edit.
func jobOf(namespace string, edit int) *job {
	c := newCandidate(v1alpha1.PartBylaws, compile.Bylaw{Namespace: namespace, Name: "images", Spec: v1alpha1.BylawSpec{
		Action: v1alpha1.Enforce, Match: v1alpha1.Match{Selector: v1alpha1.Selector{Kinds: []string{"Pod"}}},
		Rules: []v1alpha1.Rule{{Name: "registry", Field: "containers[*].image", Pattern: fmt.Sprint("^", edit)}},
	}})
	c.seal()
	tree, _, _ := strings.Cut(namespace, "-")
	options := compile.Options{Catalog: catalog, Version: expr.OldestVersion, Now: time.Now()}
	return (&job{owner: owner{v1alpha1.PartBylaws, namespace}, tree: tree, options: options, candidates: []*candidate{c}}).seal()
}

// slowFor returns a schedule on the test's own clock, on which the tree "slow" takes that long to compile.
func slowFor(took time.Duration, runs *atomic.Int64) schedule {
	return newSchedule(follow.NewSignal(), func(_ *compiler, j *job) *result {
		if runs.Add(1); j.tree == "slow" {
			time.Sleep(took)
		}
		return j.start()
	})
}

func TestNoOwnerWaitsForTheCompilationsOfAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int64
		s := slowFor(time.Hour, &runs)
		var jobs []*job
		for i := range 100 {
			jobs = append(jobs, jobOf(fmt.Sprint("slow-", i), 1))
		}
		s.submit(t.Context(), v1alpha1.PartBylaws, jobs, false)
		shop := jobOf("shop", 1)
		s.submit(t.Context(), v1alpha1.PartBylaws, append(jobs, shop), false)
		time.Sleep(perTree * quick)
		if s.collect(); len(s.latest(shop.owner).candidates) != 1 {
			t.Error("shop is still waiting")
		}
		if got := runs.Load(); got != perTree+1 {
			t.Errorf("%d compilations have begun; want %d of the one tree, and that of shop", got, perTree)
		}
		time.Sleep(100 * time.Hour)
	})
}

func TestOnlyWhatChangedIsCompiledAndABusyTenantGetsATenthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const took, period = 2 * time.Second, 10 * time.Minute
		var runs atomic.Int64
		s, edit := slowFor(took, &runs), 0
		pass := func() time.Time {
			s.collect()
			return s.submit(t.Context(), v1alpha1.PartBylaws, []*job{jobOf("shop", 1), jobOf("slow", edit)}, false)
		}
		for end := time.Now().Add(period); time.Now().Before(end); edit++ {
			pass()
			time.Sleep(time.Second)
		}
		if got, fair := runs.Load(), int64(period/took/restFactor); got > fair+3 || got < fair-3 {
			t.Errorf("%d edits took %d compilations; want about %d", edit, got, fair)
		}

		// The last edit is not lost.
		time.Sleep(took)
		time.Sleep(time.Until(pass()))
		pass()
		time.Sleep(took + time.Second)
		last := jobOf("slow", edit)
		if again := pass(); !again.IsZero() || s.latest(last.owner).candidates[0].hash != last.candidates[0].hash {
			t.Errorf("the last edit is not compiled; the next turn is at %v", again)
		}
	})
}

func TestAPanicRefusesTheBylawsOfOneOwnerAndKeepsItsPolicies(t *testing.T) {
	j := jobOf("shop", 2)
	j.candidates[0].lastGood = jobOf("shop", 1).candidates[0].version
	next := intent{goal: rollout.NewGoal(), waiting: map[id]*candidate{}}
	next.take(j, j.safely(func(j *job) *result {
		return parallel.Map([]*job{j}, func(*job) *result { panic("index out of range") })[0]
	}))
	c := next.candidates[0]
	if got := c.acceptance(); got.Reason != reasonInvalid || !strings.Contains(got.Message, "index out of range") {
		t.Errorf("Accepted = %+v", got)
	}
	if c.inForce != c.lastGood || !next.goal.Held.Has(c.id()) {
		t.Error("the last good version is not kept")
	}
}

func TestABylawIsEnforcedOnlyOnceEachContributorIsReadyForItsVersion(t *testing.T) {
	c := jobOf("shop", 1).start().candidates[0]
	c.indexName = "index"
	indexer := Contributor{Condition: "Indexed", Indexes: true}
	other := Contributor{Condition: "Other", Concerns: func(*v1alpha1.BylawSpec) bool { return true }}
	for name, test := range map[string]struct {
		from    Contributor
		finding Finding
		reason  string
		early   bool
	}{
		"a finding on another version": {other, Finding{Version: "older", Ready: true}, rollout.Pending, false},
		"a finding that is not ready":  {other, Finding{Version: c.hash}, reasonNotReady, false},
		"a finding that is ready":      {other, Finding{Version: c.hash, Ready: true}, rollout.Proven, false},
		"a finding on another index":   {indexer, Finding{Index: "older", Ready: true}, rollout.Pending, true},
		"an index that is not written": {indexer, Finding{Index: "index", Unwritten: true}, reasonNotReady, true},
		"an index that is not ready":   {indexer, Finding{Index: "index"}, reasonNotReady, false},
	} {
		all := findings{{test.from, map[string]Finding{"shop/images": test.finding}}}
		reason, early := all.qualify(c, rollout.State{Reason: rollout.Proven}).Reason, all.early([]*candidate{c}).Has(c.id())
		if reason != test.reason || early != test.early {
			t.Errorf("%s: the reason is %s, and early is %t; want %s and %t", name, reason, early, test.reason, test.early)
		}
	}
}
