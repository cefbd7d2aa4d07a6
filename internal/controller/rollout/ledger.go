package rollout

import (
	"fmt"
	"maps"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ledger numbers the rounds of proof, and knows which writes came before which round. It starts empty,
// and then takes nothing that an earlier controller wrote to have been seen.
type ledger struct {
	// begun is the number of the latest round. Only one is under way at a time.
	begun int
	// passed and passedBefore are the numbers of the last two rounds that succeeded.
	passed, passedBefore int
	// latest is the last round that ended, and failures counts those since the last success.
	latest   round
	failures int
	// rest is when the next round may begin.
	rest time.Time
	// unseen holds the value of begun at each write that no successful round has followed.
	unseen map[ref]int
	// spent holds the bytes of policies that were written for each tree since a round last ended.
	spent map[string]int
	// intact holds the hash of each wanted object that the last pass left as it should be.
	intact   map[ref]string
	progress map[Source]*progress
	params   paramsCheck
}

// round is the result of asking the API servers.
type round struct {
	servers, unreachable int
	err                  error
}

func (r round) String() string {
	text := fmt.Sprintf("proven on %d API servers", r.servers)
	if r.servers == 1 {
		text = "proven on 1 API server"
	}
	if r.unreachable > 0 {
		text += fmt.Sprintf("; %d more could not be reached", r.unreachable)
	}
	return text
}

// paramsCheck is the result of the last nonce, and when another may be tried.
type paramsCheck struct {
	err  error
	next time.Time
}

// progress is how far one edition of a bylaw is on its way into force.
type progress struct {
	edition string
	// written is true once the cluster has held all its rules and none of an earlier edition,
	// and since is the value of begun at that moment. Later writes for other bylaws keep it so.
	written bool
	since   int
	// provenBy is the round that finished its proof.
	provenBy round
	// obstacle is why it is not written yet, if that is more than a matter of time.
	obstacle error
	// inherited is true while nothing speaks against a proof that an earlier controller obtained.
	inherited bool
	// needsNonce is true if the API servers read a ConfigMap for it, and awaitsNonce until they have
	// shown that they follow ConfigMaps.
	needsNonce, awaitsNonce bool
}

func newLedger() ledger {
	return ledger{unseen: map[ref]int{}, spent: map[string]int{}, progress: map[Source]*progress{}}
}

func (l *ledger) seen(at ref) bool { return l.passed > l.unseen[at] }

// proven takes two rounds, for the reason given at proof.Sentinel.
func (l *ledger) proven(p *progress) bool { return p.written && l.passedBefore > p.since }

// enter notes the writes of a pass, given the cluster before them. One that failed counts too, since
// it may have happened all the same.
func (l *ledger) enter(s steps, before *live) {
	for at, want := range s.put {
		l.unseen[at] = l.begun
		if old := before.objects[at]; at.isBinding && old != nil && policyOf(old) != policyOf(want) {
			l.unseen[policyOf(old)] = l.begun
		}
	}
	for at := range s.remove {
		l.unseen[at] = l.begun
	}
}

// conclude notes the end of the latest round.
func (l *ledger) conclude(r round) {
	clear(l.spent)
	if l.latest = r; r.err != nil {
		l.backOff()
		return
	}
	l.passed, l.passedBefore, l.failures = l.begun, l.passed, 0
	maps.DeleteFunc(l.unseen, func(at ref, _ int) bool { return l.seen(at) })
	for _, p := range l.progress {
		if l.proven(p) && p.provenBy.servers == 0 {
			p.provenBy = r
		}
	}
}

func (l *ledger) backOff() {
	l.rest = time.Now().Add(250 * time.Millisecond << min(l.failures, 4))
	l.failures++
}

// doubt withdraws the proof of some bylaws.
func (l *ledger) doubt(bylaws []Source) {
	for _, bylaw := range bylaws {
		l.progress[bylaw] = &progress{}
	}
}

// track starts afresh on each bylaw that has a new edition, and drops those that have none. It comes
// before the writes of a pass.
func (l *ledger) track(goal *Goal, cluster *live) {
	unsettled, tracked := goal.unsettled(cluster), map[Source]*progress{}
	for at, edition := range goal.Editions {
		p, needsNonce := l.progress[at], goal.referring.Has(at)
		if p == nil || p.edition != edition || p.needsNonce != needsNonce {
			p = &progress{edition: edition, inherited: p == nil && unsettled[at] == nil, needsNonce: needsNonce, awaitsNonce: needsNonce}
		}
		tracked[at] = p
	}
	l.progress = tracked
}

// update notes the bylaws that the writes of a pass have completed, and what holds up the others.
func (l *ledger) update(goal *Goal, cluster *live, unwritten map[ref]error, obstacles map[Source]error) {
	l.intact = map[ref]string{}
	for _, u := range goal.units {
		for _, want := range []client.Object{u.policy, u.binding} {
			if cluster.holds(want) {
				l.intact[refOf(want)] = hashOf(want)
			}
		}
	}
	unsettled := goal.unsettled(cluster)
	for at, p := range l.progress {
		if !p.written {
			p.obstacle = firstOf(obstacles[at], unsettled[at], unwritten)
			p.written, p.since = unsettled[at] == nil && p.obstacle == nil, l.begun
		}
	}
}

// firstOf always returns the same one of several errors, or each pass would change the status and so bring on another.
func firstOf(first error, objects []ref, unwritten map[ref]error) error {
	for _, object := range objects {
		if err := unwritten[object]; err != nil && (first == nil || err.Error() < first.Error()) {
			first = err
		}
	}
	return first
}

// wantsRound reports whether a round would let a write go ahead, or a proof finish.
func (l *ledger) wantsRound() bool {
	for _, p := range l.progress {
		if p.written && !l.proven(p) {
			return true
		}
	}
	return l.passed == 0 || len(l.unseen) > 0
}

// awaitingNonce returns the bylaws whose proof lacks only the nonce.
func (l *ledger) awaitingNonce() []*progress {
	var waiting []*progress
	for _, p := range l.progress {
		if p.awaitsNonce && l.proven(p) {
			waiting = append(waiting, p)
		}
	}
	return waiting
}
