package enforce

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Allocations stand for the compiler's work, since unlike time they do not depend on the machine.
func TestAnEditRecompilesAndRewritesOnlyWhatHoldsItsRules(t *testing.T) {
	const tenants = 20
	c, options := &compiler{part: v1alpha1.PartBylaws}, compile.Options{Catalog: schema.BuiltIn(), Version: expr.OldestVersion}
	edits := make([]int, tenants)
	var wanted intent
	decideAfter := func(edited int) {
		candidates := make([]*candidate, tenants)
		for i := range candidates {
			if i < edited {
				edits[i]++
			}
			candidates[i] = newCandidate(c.part, compile.Bylaw{Namespace: fmt.Sprint("tenant-", i), Name: "images", Spec: v1alpha1.BylawSpec{
				Action: v1alpha1.Enforce, Match: v1alpha1.Match{Selector: v1alpha1.Selector{Kinds: []string{"Pod"}}},
				Rules: []v1alpha1.Rule{{Name: "registry", Field: "containers[*].image", Require: fmt.Sprintf("self.startsWith('%d-%d/')", i, edits[i])}},
			}})
		}
		_, output := c.compile(candidates, func(*version) *version { return nil }, options)
		wanted = intent{units: map[string]unit{}}
		wanted.add(guard.Label(output.Policies, c.part))
	}
	all := testing.AllocsPerRun(1, func() { decideAfter(tenants) })
	one := testing.AllocsPerRun(3, func() { decideAfter(1) })
	if t.Logf("%.0f allocations after an edit of one bylaw, and %.0f after one of all", one, all); one > all/4 {
		t.Error("an edit of one bylaw compiles the others again")
	}

	w := newWorld(t, wanted)
	before := w.live().objects
	decideAfter(1)
	w.settle(t, wanted)
	rewritten := sets.New[string]()
	for _, u := range w.live().units() {
		if before[refOf(u.policy)] != u.policy || before[refOf(u.binding)] != u.binding {
			rewritten.Insert(u.binding.Labels[compile.LabelOwner])
		}
	}
	if got := sets.List(rewritten); !slices.Equal(got, []string{"tenant-0"}) {
		t.Errorf("an edit in tenant-0 rewrote the policies of %v", got)
	}
}
