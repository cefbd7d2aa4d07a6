package rollout

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/digest"
)

// steps is the writes of one pass. Each is safe by itself, so they may happen in any order, reach
// an API server in any order, or be cut short by a crash.
type steps struct {
	put, remove map[ref]client.Object
	// owners holds the namespace for which a tenant's policy is put.
	owners map[ref]string
}

// planner works out the writes that lead towards a goal without opening a gap.
//
// A policy that is edited in place changes atomically, so that is the usual step. But fusion can move
// a rule from one policy to another, and nothing is atomic across two. So a live unit may lose rules
// only once its heirs are in force: the wanted units that judge the same resources, with the same
// action, for one of its bylaws. Two units can be each other's heirs. A unit that has to wait therefore
// puts its new contents in force under another name, as a bridge, which goes when the unit has caught up.
type planner struct {
	goal *Goal
	*live
	// seen reports whether every API server has received the last write of an object.
	seen func(ref) bool

	holders map[Source][]Unit
	steps
}

func plan(goal *Goal, cluster *live, seen func(ref) bool) steps {
	p := &planner{
		goal: goal, live: cluster, seen: seen, holders: map[Source][]Unit{},
		steps: steps{put: map[ref]client.Object{}, remove: map[ref]client.Object{}, owners: map[ref]string{}},
	}
	for _, u := range goal.units {
		for _, source := range u.sources() {
			p.holders[source] = append(p.holders[source], u)
		}
	}
	for _, u := range goal.units {
		p.advance(u)
	}
	for _, u := range cluster.units() {
		if _, isWanted := goal.units[refOf(u.binding)]; !isWanted && p.mayRetire(u) {
			p.remove[refOf(u.binding)] = u.binding
		}
	}
	p.sweep()
	return p.steps
}

// advance brings one unit nearer to what is wanted.
func (p *planner) advance(want Unit) {
	if _, reads := want.reads("ConfigMap"); p.holdsUnit(want) || reads && p.goal.Early.HasAny(want.sources()...) {
		return
	}
	have := p.unitOf(want.binding)
	if binding := p.objects[refOf(want.binding)]; binding != nil {
		have = p.unitOf(binding)
	}
	turns := policyOf(have.binding) != refOf(want.policy)
	// A pool is named for its rules, so it differs only if someone has changed it.
	loses := have.policy != nil && !inPool(want.policy) && (turns || !sameSpec(have.policy, want.policy))
	switch {
	case loses && !p.mayRelease(have):
		want = bridgeOf(want)
		p.ensure(want.policy, want.binding)
	case loses && turns && !p.settled(want.policy):
		// A binding that turned to a policy that a server has not received would bind nothing there.
		p.ensure(want.policy)
	default:
		p.ensure(want.policy, want.binding)
	}
	if owner := ownerOf(want.binding); owner != "" && p.put[refOf(want.policy)] != nil {
		p.owners[refOf(want.policy)] = owner
	}
}

func (p *planner) ensure(objects ...client.Object) {
	for _, object := range objects {
		if !p.holds(object) {
			p.put[refOf(object)] = object
		}
	}
}

// mayRelease reports whether a live unit may give up its rules, other than to its own next version.
func (p *planner) mayRelease(have Unit) bool {
	next := p.goal.units[refOf(have.binding)].policy
	for _, source := range have.sources() {
		if p.goal.Held.Has(source) {
			return false
		}
		for _, heir := range p.holders[source] {
			if heir.policy != next && inherits(heir, have) && !p.inForce(heir) && !p.inForce(bridgeOf(heir)) {
				return false
			}
		}
	}
	return true
}

// mayRetire reports whether a live unit that is not wanted may go.
func (p *planner) mayRetire(have Unit) bool {
	if want, isBridge := p.goal.bridged(have); isBridge {
		return p.inForce(want)
	}
	return have.policy == nil || p.mayRelease(have)
}

// inherits reports whether one unit may take over rules of another. Only validating bindings have
// actions, so no unit inherits from another family.
func inherits(heir, from Unit) bool {
	return slices.Equal(fieldsOf(heir.binding).actions, fieldsOf(from.binding).actions) &&
		overlap(fieldsOf(heir.policy).match.ResourceRules, fieldsOf(from.policy).match.ResourceRules)
}

func (p *planner) settled(object client.Object) bool { return p.holds(object) && p.seen(refOf(object)) }

func (p *planner) inForce(u Unit) bool { return p.settled(u.policy) && p.settled(u.binding) }

// sweep removes the policies that nothing binds. A binding that turns away counts as a write of its old
// policy, which thus stays until every server has received that turn.
func (p *planner) sweep() {
	needed := map[ref]bool{}
	for _, u := range p.goal.units {
		needed[refOf(u.policy)] = true
	}
	for _, u := range p.units() {
		needed[policyOf(u.binding)] = true
	}
	for at, object := range p.put {
		if at.isBinding {
			needed[policyOf(object)] = true
		}
	}
	for at, object := range p.objects {
		if !at.isBinding && isKept(object) && !needed[at] && p.seen(at) {
			p.remove[at] = object
		}
	}
}

// annotationBridges on the binding of a bridge names the binding that it stands in for.
const annotationBridges = "bylaw.dev/bridges"

// bridgeOf returns a copy of a unit under names that depend on its contents, so that it never changes.
func bridgeOf(u Unit) Unit {
	p, b := clone(u.policy), clone(u.binding)
	p.SetName(p.GetName() + "-next-" + hashOf(p)[:10])
	annotate(b, annotationBridges, b.GetName())
	b.SetName(b.GetName() + "-next-" + digest.Of([]byte(p.GetName() + hashOf(b)))[:10])
	*fieldsOf(b).policyName = p.GetName()
	return Unit{p, b}
}

// bridged returns the wanted unit that a live one is the bridge of, if there is one.
func (g *Goal) bridged(have Unit) (Unit, bool) {
	want, ok := g.units[ref{refOf(have.binding).kind, have.binding.GetAnnotations()[annotationBridges]}]
	return want, ok && bridgeOf(want).binding.GetName() == have.binding.GetName()
}

// unsettled returns the bylaws whose rules the cluster does not hold just as they are wanted, each
// with the objects that are at fault.
func (g *Goal) unsettled(cluster *live) map[Source][]ref {
	found := map[Source][]ref{}
	note := func(u Unit) {
		for _, source := range u.sources() {
			found[source] = append(found[source], refOf(u.binding), policyOf(u.binding))
		}
	}
	for _, want := range g.units {
		if !cluster.holdsUnit(want) {
			note(want)
			note(bridgeOf(want))
		}
	}
	for _, have := range cluster.units() {
		want, isWanted := g.units[refOf(have.binding)]
		if _, isBridge := g.bridged(have); !isBridge && (!isWanted || !cluster.holdsUnit(want)) {
			note(have)
		}
	}
	return found
}
