package tree

import (
	"strings"
	"testing"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

func TestPlanAnchor(t *testing.T) {
	type outcome struct {
		Step      Step
		Finalizer bool
		State     hnc.AnchorState
	}
	var (
		create, wait   = outcome{CreateNamespace, true, hnc.AnchorMissing}, outcome{Rest, true, hnc.AnchorMissing}
		keep, release  = outcome{Rest, true, hnc.AnchorOk}, outcome{Rest, false, hnc.AnchorOk}
		conflict       = outcome{Rest, false, hnc.AnchorConflict}
		deleteIt, goes = outcome{DeleteNamespace, true, hnc.AnchorOk}, outcome{DeleteAnchor, true, hnc.AnchorOk}
	)
	// The anchor is x in p. The marks are those of the settled forest, and do not show what comes later.
	for _, test := range []struct {
		name, settled, later string
		want                 outcome
	}{
		{"a marked parent gets its child", "p p?x", "", create},
		{"an unmarked one does not yet", "p", "p?x", wait},
		{"unless a cascade would take the child along", "p +p", "p?x", create},
		{"a halted one does not", "gone>p p?x", "", wait},
		{"nor one that is being deleted", "p p?x", "-p", wait},
		{"nor one whose anchor is", "r r/p p?x", "-r/p", wait},
		{"a name that is about to be free is waited for", "p x -x", "p?x", wait},
		{"a name that is taken is a conflict", "p x", "p?x", conflict},
		{"as is the subnamespace of another parent", "p q q/x", "p?x", conflict},
		{"a subnamespace is Ok", "p p/x", "", keep},
		{"its deletion deletes the anchor", "p p/x", "-x", goes},
		{"the anchor's deletion deletes it", "p p/x", "-p/x", deleteIt},
		{"and the anchor stays until it is gone", "p p/x", "-p/x -x", keep},
		{"a child that came late holds the deletion", "p p/x", "x/y -p/x", keep},
		{"a cascade goes on from the parent", "p p/x +p", "-p -p/x", deleteIt},
		{"without one the subnamespace is spared", "p p/x", "-p -p/x", release},
		{"its own permission does not stand in for the parent's", "p p/x +x", "-p -p/x", release},
		{"a namespace that has become ordinary is spared", "p p/x", "x -p/x", release},
	} {
		f := plant(test.settled).settle()
		for word := range strings.FieldsSeq(test.later) {
			f.sow(word)
		}
		plan := f.PlanAnchor(f.anchors["p"]["x"])
		if have := (outcome{plan.Step, plan.Finalizer, plan.Status.State}); have != test.want {
			t.Errorf("%s: have %+v, want %+v", test.name, plan, test.want)
		}
	}
}

func TestASubnamespaceThatWasDeletedDoesNotComeBack(t *testing.T) {
	f := plant("p p?x").settle()
	anchor := f.anchors["p"]["x"]
	f.Put(f.Newborn(anchor))
	f.sow("-x")
	if plan := f.PlanAnchor(anchor); plan.Step != DeleteAnchor || !f.StillNewborn("x") {
		t.Errorf("before the anchor knew of it: %+v", plan)
	}
	f.Remove(f.Namespace("x"))
	for state, want := range map[hnc.AnchorState]Step{hnc.AnchorOk: DeleteAnchor, hnc.AnchorConflict: Rest} {
		anchor.Status.State = state
		if plan := f.PlanAnchor(anchor); plan.Step != want || plan.Status.State != state {
			t.Errorf("%s: %+v", state, plan)
		}
	}
}

func TestAFullTreeStillHasRoomNearerToItsRoot(t *testing.T) {
	f := plant("r r/a r/b a/a1 a/a2 a?a3 b?b1 r?c").settle()
	f.scope = scopeOf(Settings{MaxSubnamespaces: 4})
	for name, want := range map[string]hnc.AnchorState{"a3": hnc.AnchorForbidden, "b1": hnc.AnchorForbidden, "c": hnc.AnchorMissing} {
		if plan := f.PlanAnchor(f.Claims(name)[0]); plan.Status.State != want {
			t.Errorf("%s: %+v, want %s", name, plan, want)
		}
	}
}
