package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/digest"
)

type (
	policy  = admissionv1.ValidatingAdmissionPolicy
	binding = admissionv1.ValidatingAdmissionPolicyBinding
)

// layout gives the contents of policies by slot, as "RESOURCE,… BYLAW.RULE …".
type layout map[string]string

// goal names policies as the compiler does: by slot, or for a tenant by contents.
func (l layout) goal(tenant bool) *Goal {
	wanted := NewGoal()
	for slot, text := range l {
		words := strings.Fields(text)
		p := &policy{Spec: admissionv1.ValidatingAdmissionPolicySpec{MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: []admissionv1.NamedRuleWithOperations{resources("example.com", strings.Split(words[0], ",")...)},
		}}}
		var bylaws []string
		for _, rule := range words[1:] {
			p.Spec.Validations = append(p.Spec.Validations, admissionv1.Validation{Expression: rule})
			bylaws = append(bylaws, strings.Split(rule, ".")[0])
		}
		p.ObjectMeta = metav1.ObjectMeta{
			Name:        slot,
			Labels:      map[string]string{v1alpha1.LabelPart: v1alpha1.PartBylaws},
			Annotations: map[string]string{v1alpha1.AnnotationSources: strings.Join(slices.Compact(bylaws), ",")},
		}
		b := &binding{ObjectMeta: *p.ObjectMeta.DeepCopy()}
		if tenant {
			p.Name, b.Labels[admission.LabelOwner] = "tenant-"+digest.Of([]byte(text)), "shop"
		}
		b.Spec.PolicyName = p.Name
		wanted.Add(Units([]admission.Object{p, b}, v1alpha1.PartBylaws))
	}
	return wanted
}

// world is a cluster whose API server may hold, of each object, any version since the last round.
// That allows for more disorder than real watches do.
type world struct {
	versions map[ref][]client.Object
	ledger   ledger
	// shown holds the index of each object's version when the round under way began.
	shown map[ref]int
}

func newWorld(t *testing.T, wanted *Goal) *world {
	w := &world{versions: map[ref][]client.Object{}, ledger: newLedger()}
	w.settle(t, wanted)
	return w
}

func (w *world) live() *live {
	cluster := newLive()
	for _, versions := range w.versions {
		if last := versions[len(versions)-1]; last != nil {
			cluster.set(last)
		}
	}
	cluster.unfold()
	return cluster
}

// pass makes those writes of the plan that happen says, and returns how many were planned.
func (w *world) pass(wanted *Goal, happen func() bool) int {
	cluster := w.live()
	s := plan(wanted.pooled(cluster, smallPool), cluster, w.ledger.seen)
	s.ration(wanted, w.ledger.spent)
	w.ledger.enter(s, cluster)
	s = cluster.fold(s)
	changes := maps.Clone(s.put)
	for at := range s.remove {
		changes[at] = nil
	}
	for _, at := range slices.SortedFunc(maps.Keys(changes), func(a, b ref) int { return cmp.Compare(a.String(), b.String()) }) {
		if w.versions[at] == nil {
			w.versions[at] = []client.Object{nil}
		}
		if happen() {
			w.versions[at] = append(w.versions[at], changes[at])
		}
	}
	return len(changes)
}

func (w *world) round() {
	w.begin()
	w.conclude()
}

// begin starts a round, which shows only that the server has the writes before it.
func (w *world) begin() {
	w.ledger.begun++
	w.shown = map[ref]int{}
	for at, versions := range w.versions {
		w.shown[at] = len(versions) - 1
	}
}

func (w *world) conclude() {
	if w.shown == nil {
		return
	}
	for at, latest := range w.shown {
		w.versions[at] = w.versions[at][latest:]
	}
	w.shown = nil
	w.ledger.conclude(round{})
}

// settle runs passes until the cluster is as wanted, and returns the number of writes in each.
func (w *world) settle(t *testing.T, wanted *Goal) (writes []int) {
	t.Helper()
	for w.round(); len(writes) < 10; w.round() {
		n := w.pass(wanted, func() bool { return true })
		if n > 0 {
			writes = append(writes, n)
			continue
		}
		cluster, policies := w.live(), map[string]bool{}
		wanted = wanted.pooled(cluster, smallPool)
		for _, u := range wanted.units {
			policies[u.policy.GetName()] = true
		}
		if left := wanted.unsettled(cluster); len(left) > 0 || len(cluster.objects) != len(wanted.units)+len(policies)+len(cluster.members) {
			t.Fatalf("the plan is empty, but %v are unsettled, and the cluster has %v", left, slices.Collect(maps.Keys(cluster.objects)))
		}
		return writes
	}
	t.Fatalf("the plan never ends: %v", writes)
	return nil
}

// enforces reports whether some binding holds the rule, whichever versions the API server has.
func (w *world) enforces(rule, resource string) bool {
	lacks := func(object client.Object) bool {
		p, ok := object.(*policy)
		return !ok || !slices.Contains(p.Spec.MatchConstraints.ResourceRules[0].Resources, resource) ||
			!slices.Contains(p.Spec.Validations, admissionv1.Validation{Expression: rule})
	}
	for at, versions := range w.versions {
		if at.isBinding && !slices.ContainsFunc(versions, func(object client.Object) bool {
			if object == nil {
				return true
			}
			policies := w.versions[policyOf(object)]
			return policies == nil || slices.ContainsFunc(policies, lacks)
		}) {
			return true
		}
	}
	return false
}

var (
	lastingRules = []string{"a.one", "a.two", "b.one", "c.one"}
	allResources = []string{"pods", "jobs"}
)

// randomLayout scatters the lasting rules, and some passing ones, over a few slots.
func randomLayout(random *rand.Rand) layout {
	groups := allResources
	if random.IntN(2) == 0 {
		groups = []string{strings.Join(allResources, ",")}
	}
	l := layout{}
	for _, group := range groups {
		for _, rule := range slices.Concat(lastingRules, []string{"c.two", "d.one"}[:random.IntN(3)]) {
			slot := fmt.Sprint(strings.Split(group, ",")[0], random.IntN(3))
			l[slot] = cmp.Or(l[slot], group) + " " + rule
		}
	}
	return l
}

func TestNoRuleLapsesWhateverMovesFailsOrCrashes(t *testing.T) {
	for seed := range uint64(400) {
		random, tenant := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		wanted := randomLayout(random).goal(tenant)
		w := newWorld(t, wanted)
		for step := range 30 {
			switch random.IntN(8) {
			case 0, 1:
				wanted = randomLayout(random).goal(tenant)
			case 2:
				w.ledger, w.shown = newLedger(), nil
			case 3, 4:
				w.round()
			case 5, 6:
				w.conclude()
				w.begin()
			}
			w.pass(wanted, func() bool { return random.IntN(4) > 0 })
			for _, rule := range lastingRules {
				for _, resource := range allResources {
					if !w.enforces(rule, resource) {
						t.Fatalf("seed %d, step %d: %s may lapse for %s", seed, step, rule, resource)
					}
				}
			}
		}
		w.settle(t, wanted)
	}
}

func TestAChangeTakesNoMoreWritesThanItNeeds(t *testing.T) {
	large := strings.Repeat("x", bytesPerRound*2/3)
	for name, test := range map[string]struct {
		before, after layout
		tenant        bool
		// want is the number of writes in each pass.
		want []int
	}{
		"nothing changes": {before: layout{"x": "pods a.1"}, after: layout{"x": "pods a.1"}},
		"an edit is made in place": {
			before: layout{"x": "pods a.1 b.1", "y": "jobs a.1", "z": "services b.1"},
			after:  layout{"x": "pods a.2 b.1", "y": "jobs a.2", "z": "services b.1"}, want: []int{2},
		},
		"an edit of a bylaw that spans two policies is made in place": {
			before: layout{"x": "pods a.1", "y": "pods a.2"}, after: layout{"x": "pods a.3", "y": "pods a.2"}, want: []int{1},
		},
		"a deleted bylaw is unbound without a round": {before: layout{"x": "pods a.1"}, after: layout{}, want: []int{1, 1}},
		"a swap goes over two bridges": {
			before: layout{"x": "pods a.1", "y": "pods a.2"}, after: layout{"x": "pods a.2", "y": "pods a.1"}, want: []int{4, 2, 2, 2},
		},
		"a tenant's large policies go one in a round, after its small ones": {
			before: layout{}, tenant: true, want: []int{4, 2, 2},
			after: layout{"w": "pods a.1", "x": "pods b." + large, "y": "pods c." + large, "z": "pods d." + large},
		},
		"the cluster's go at once": {before: layout{}, after: layout{"x": "pods b." + large, "y": "pods c." + large}, want: []int{4}},
		"a tenant's edit adds a policy, turns the binding and sweeps": {
			before: layout{"x": "pods a.1"}, after: layout{"x": "pods a.2"}, tenant: true, want: []int{1, 1, 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.before.goal(test.tenant))
			if got := w.settle(t, test.after.goal(test.tenant)); !slices.Equal(got, test.want) {
				t.Errorf("writes per pass = %v; want %v", got, test.want)
			}
		})
	}
}

func TestThePoliciesOfABylawThatNoLongerCompilesAreLeftInForce(t *testing.T) {
	w := newWorld(t, layout{"x": "pods a.1 b.1", "y": "jobs a.1"}.goal(false))
	wanted := layout{"x": "pods b.2"}.goal(false)
	wanted.Held.Insert(Source{v1alpha1.PartBylaws, "a"})
	for range 5 {
		w.pass(wanted, func() bool { return true })
		w.round()
	}
	if !w.enforces("a.1", "pods") || !w.enforces("a.1", "jobs") || !w.enforces("b.2", "pods") {
		t.Errorf("want the old rules of a beside the new ones of b; the cluster has %v", slices.Collect(maps.Keys(w.live().objects)))
	}
	wanted.Held.Clear()
	w.settle(t, wanted)
}
