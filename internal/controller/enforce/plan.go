package enforce

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/digest"
)

// steps is the writes of one pass. Each is safe by itself, so they may happen in any order, reach
// an API server in any order, or be cut short by a crash.
type steps struct {
	put, remove map[ref]client.Object
}

// planner works out the writes that lead towards an intent without opening a gap.
//
// A policy that is edited in place changes atomically, so that is the usual step. But fusion can move
// a rule from one policy to another, and nothing is atomic across two. So a live unit may lose rules
// only once its heirs are in force: the wanted units that judge the same resources, with the same
// action, for one of its bylaws. Two units can be each other's heirs. A unit that has to wait therefore
// puts its new contents in force under another name, as a bridge, which goes when the unit has caught up.
type planner struct {
	intent
	*live
	// seen reports whether every API server has received the last write of an object.
	seen func(ref) bool

	holders map[id][]unit
	stuck   map[id]bool
	steps
}

func plan(wanted intent, cluster *live, seen func(ref) bool) steps {
	p := &planner{
		intent: wanted, live: cluster, seen: seen,
		holders: map[id][]unit{}, stuck: map[id]bool{},
		steps: steps{put: map[ref]client.Object{}, remove: map[ref]client.Object{}},
	}
	for _, c := range wanted.candidates {
		p.stuck[c.id()] = c.stuck
	}
	for _, u := range wanted.units {
		for _, source := range u.sources() {
			p.holders[source] = append(p.holders[source], u)
		}
	}
	for _, u := range wanted.units {
		p.advance(u)
	}
	for _, u := range cluster.units() {
		if _, isWanted := wanted.units[u.binding.Name]; !isWanted && p.mayRetire(u) {
			p.remove[refOf(u.binding)] = u.binding
		}
	}
	p.sweep()
	return p.steps
}

// advance brings one unit nearer to what is wanted.
func (p *planner) advance(want unit) {
	if p.holdsUnit(want) {
		return
	}
	have, bound := p.unit(want.binding.Name)
	if !bound {
		have = unit{p.policy(want.policy.Name), want.binding}
	}
	loses := have.policy != nil && (have.policy.Name != want.policy.Name || !sameSpec(have.policy, want.policy))
	switch {
	case loses && !p.mayRelease(have):
		p.ensure(bridgeOf(want).policy, bridgeOf(want).binding)
	case loses && have.policy.Name != want.policy.Name && !p.settled(want.policy):
		// A binding that turned to a policy that a server has not received would bind nothing there.
		p.ensure(want.policy)
	default:
		p.ensure(want.policy, want.binding)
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
func (p *planner) mayRelease(have unit) bool {
	next := p.intent.units[have.binding.Name].policy
	for _, source := range have.sources() {
		if p.stuck[source] {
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
func (p *planner) mayRetire(have unit) bool {
	if want, isBridge := p.bridged(have); isBridge {
		return p.inForce(want)
	}
	return have.policy == nil || p.mayRelease(have)
}

func inherits(heir, from unit) bool {
	return slices.Equal(heir.binding.Spec.ValidationActions, from.binding.Spec.ValidationActions) &&
		overlap(heir.policy.Spec.MatchConstraints.ResourceRules, from.policy.Spec.MatchConstraints.ResourceRules)
}

func (p *planner) settled(object client.Object) bool { return p.holds(object) && p.seen(refOf(object)) }

func (p *planner) inForce(u unit) bool { return p.settled(u.policy) && p.settled(u.binding) }

// sweep removes the policies that nothing binds. A binding that turns away counts as a write of its old
// policy, which thus stays until every server has received that turn.
func (p *planner) sweep() {
	needed := map[string]bool{}
	for _, u := range p.intent.units {
		needed[u.policy.Name] = true
	}
	for _, u := range p.live.units() {
		needed[u.binding.Spec.PolicyName] = true
	}
	for _, object := range p.put {
		if b, isBinding := object.(*binding); isBinding {
			needed[b.Spec.PolicyName] = true
		}
	}
	for at, object := range p.objects {
		if !at.isBinding && isKept(object) && !needed[at.name] && p.seen(at) {
			p.remove[at] = object
		}
	}
}

// annotationBridges on the binding of a bridge names the binding that it stands in for.
const annotationBridges = "bylaw.dev/bridges"

// bridgeOf returns a copy of a unit under names that depend on its contents, so that it never changes.
func bridgeOf(u unit) unit {
	p, b := *u.policy, u.binding.DeepCopy()
	p.Name += "-next-" + p.Annotations[annotationHash][:10]
	b.Annotations[annotationBridges] = b.Name
	b.Name += "-next-" + digest.Of([]byte(p.Name + b.Annotations[annotationHash]))[:10]
	b.Spec.PolicyName = p.Name
	return unit{&p, b}
}

// bridged returns the wanted unit that a live one is the bridge of, if there is one.
func (i *intent) bridged(have unit) (unit, bool) {
	want, ok := i.units[have.binding.Annotations[annotationBridges]]
	return want, ok && bridgeOf(want).binding.Name == have.binding.Name
}

// unsettled returns the bylaws whose rules the cluster does not hold just as they are wanted, each
// with the objects that are at fault.
func (i *intent) unsettled(cluster *live) map[id][]ref {
	found := map[id][]ref{}
	note := func(u unit) {
		for _, source := range u.sources() {
			found[source] = append(found[source], refOf(u.binding), ref{name: u.binding.Spec.PolicyName})
		}
	}
	for _, want := range i.units {
		if !cluster.holdsUnit(want) {
			note(want)
			note(bridgeOf(want))
		}
	}
	for _, have := range cluster.units() {
		want, isWanted := i.units[have.binding.Name]
		if _, isBridge := i.bridged(have); !isBridge && (!isWanted || !cluster.holdsUnit(want)) {
			note(have)
		}
	}
	return found
}
