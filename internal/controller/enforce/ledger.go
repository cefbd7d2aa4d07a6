package enforce

import (
	"fmt"
	"time"
)

// roundsForProof is explained at proof.Sentinel.
const roundsForProof = 2

// ledger counts the rounds of proof, and knows which writes came before which round. It starts empty,
// and then takes nothing that an earlier controller wrote to have been seen.
type ledger struct {
	// rounds counts those that have succeeded, and latest says how the last one went.
	rounds int
	latest round
	// unseen holds the objects that were written since the last round.
	unseen map[ref]bool
	// intact holds the hash of each wanted object that the last pass found as it should be.
	intact   map[ref]string
	progress map[id]*progress
	params   paramsCheck
}

// round is the result of asking the API servers.
type round struct {
	servers, unreachable int
	err                  error
}

// paramsCheck is the result of the last nonce, and when another may be tried.
type paramsCheck struct {
	err  error
	next time.Time
}

// progress is how far one version of a bylaw is on its way into force.
type progress struct {
	version string
	// written is true once the cluster has held all its rules and none of an earlier version,
	// and since is the count of rounds at that moment. Later writes for other bylaws keep it so.
	written bool
	since   int
	// provenBy is the round that finished its proof.
	provenBy round
	// obstacle is why it is not written yet, if that is more than a matter of time.
	obstacle error
	// inherited is true while nothing speaks against a proof that an earlier controller obtained.
	inherited bool
	// awaitsNonce is true until the API servers have shown that they follow ConfigMaps.
	awaitsNonce bool
}

func newLedger() ledger { return ledger{unseen: map[ref]bool{}, progress: map[id]*progress{}} }

func (l *ledger) seen(at ref) bool { return l.rounds > 0 && !l.unseen[at] }

// enter notes the writes of a pass, given the cluster before them. One that failed counts too, since
// it may have happened all the same.
func (l *ledger) enter(s steps, before *live) {
	for at := range s.put {
		l.unseen[at] = true
		if old, isBinding := before.objects[at].(*binding); isBinding && old.Spec.PolicyName != s.put[at].(*binding).Spec.PolicyName {
			l.unseen[ref{name: old.Spec.PolicyName}] = true
		}
	}
	for at := range s.remove {
		l.unseen[at] = true
	}
}

func (l *ledger) conclude(r round) {
	if l.latest = r; r.err != nil {
		return
	}
	l.rounds++
	clear(l.unseen)
	for _, p := range l.progress {
		if l.rounds == p.since+roundsForProof {
			p.provenBy = r
		}
	}
}

// doubt withdraws the proof of some bylaws.
func (l *ledger) doubt(bylaws []id) {
	for _, bylaw := range bylaws {
		l.progress[bylaw] = &progress{}
	}
}

// track starts afresh on each bylaw that has a new version in force, and drops those that have none.
// It comes before the writes of a pass.
func (l *ledger) track(wanted intent, cluster *live) {
	unsettled, tracked := wanted.unsettled(cluster), map[id]*progress{}
	for _, c := range wanted.candidates {
		if c.inForce == nil {
			continue
		}
		at, version := c.id(), c.edition(wanted.options.Now)
		p := l.progress[at]
		if p == nil || p.version != version {
			p = &progress{version: version, inherited: p == nil && unsettled[at] == nil, awaitsNonce: c.needsNonce()}
		}
		tracked[at] = p
	}
	l.progress = tracked
}

// edition changes whenever the candidate's rules in force do.
func (c *candidate) edition(now time.Time) string {
	expired := 0
	for _, exception := range c.inForce.Spec.Exceptions {
		if exception.Expires != nil && !now.Before(exception.Expires.Time) {
			expired++
		}
	}
	return fmt.Sprint(c.inForce.hash, expired, c.needsNonce())
}

// update notes the bylaws that the writes of a pass have completed, and what holds up the others.
func (l *ledger) update(wanted intent, cluster *live, unwritten failures[ref], unsaved failures[id]) {
	unsettled := wanted.unsettled(cluster)
	for at, p := range l.progress {
		if p.written {
			continue
		}
		p.obstacle = unsaved[at]
		for _, object := range unsettled[at] {
			// Always the same one of several, or each pass would change the status and so bring on another.
			if err := unwritten[object]; err != nil && (p.obstacle == nil || err.Error() < p.obstacle.Error()) {
				p.obstacle = err
			}
		}
		p.written, p.since = unsettled[at] == nil && p.obstacle == nil, l.rounds
	}
}

func (l *ledger) proven(p *progress) bool { return p.written && l.rounds >= p.since+roundsForProof }

// wantsRound reports whether a round would let a write go ahead, or a proof finish.
func (l *ledger) wantsRound() bool { return l.rounds == 0 || len(l.unseen) > 0 || l.proving() }

// proving reports whether some bylaw lacks nothing but rounds.
func (l *ledger) proving() bool {
	for _, p := range l.progress {
		if p.written && !l.proven(p) {
			return true
		}
	}
	return false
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
