package rollout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

const (
	// roundPatience allows for a busy server that has large policies to compile.
	roundPatience = 30 * time.Second
	// noncePatience is short, since a server follows ConfigMaps with no tick and no compiling.
	noncePatience = 5 * time.Second
	// nonceRetry spaces the checks of a frozen server.
	nonceRetry = 15 * time.Second
)

// sentinels has one for each family, since an API server loads each on a tick of its own.
var sentinels = map[family]struct {
	objects func(revision string) []admission.Object
	await   func(ctx context.Context, servers []proof.Server, revision string, patience time.Duration) error
}{
	validating: {proof.Sentinel, proof.AwaitSentinel},
	mutating:   {proof.MutatingSentinel, proof.AwaitMutatingSentinel},
}

// question is put to the API servers while passes go on.
type question[T any] struct {
	answer chan T
	cancel context.CancelFunc
}

func ask[T any](ctx context.Context, answered follow.Signal, find func(context.Context) T) question[T] {
	ctx, cancel := context.WithCancel(ctx)
	q := question[T]{answer: make(chan T, 1), cancel: cancel}
	go func() {
		defer cancel()
		q.answer <- find(ctx)
		answered.Raise()
	}()
	return q
}

type pendingRound struct {
	question[round]
	sentinels []Unit
}

type pendingNonce struct {
	question[error]
	bylaws []*progress
}

func (d *Driver) abandon() {
	if d.round != nil {
		d.round.cancel()
	}
	if d.nonce != nil {
		d.nonce.cancel()
	}
	d.round, d.nonce = nil, nil
}

// startRound writes new sentinels, if a round is wanted. If it has to wait, it says until when.
func (d *Driver) startRound(ctx context.Context, goal *Goal, cluster *live) (time.Time, error) {
	if d.round != nil || !d.ledger.wantsRound() {
		return time.Time{}, nil
	}
	if time.Now().Before(d.ledger.rest) {
		return d.ledger.rest, nil
	}
	d.ledger.begun++
	revision, families := rand.Text(), d.familiesInUse(goal, cluster)
	var units []Unit
	for _, f := range families {
		units = append(units, Units(sentinels[f].objects(revision), v1alpha1.PartProof)...)
	}
	for _, u := range units {
		for _, want := range []client.Object{u.policy, u.binding} {
			if err := d.put(ctx, want, cluster.objects[refOf(want)]); err != nil {
				proofFailures.Inc()
				d.ledger.conclude(round{err: err})
				return d.ledger.rest, err
			}
		}
	}
	d.round = &pendingRound{ask(ctx, d.answered, func(ctx context.Context) round { return d.awaitSentinels(ctx, families, revision) }), units}
	return time.Time{}, nil
}

// familiesInUse leaves out mutating policies until there are some, so that a cluster without them has no sentinel for them.
func (d *Driver) familiesInUse(goal *Goal, cluster *live) []family {
	used := false
	for at := range goal.units {
		used = used || at.family == mutating
	}
	for at := range d.ledger.unseen {
		used = used || at.family == mutating
	}
	for at, object := range cluster.objects {
		used = used || at.family == mutating && isKept(object)
	}
	if used && d.Mutates() {
		return []family{validating, mutating}
	}
	return []family{validating}
}

func (d *Driver) awaitSentinels(ctx context.Context, families []family, revision string) round {
	start := time.Now()
	servers, unreachable, err := d.servers.List(ctx)
	for _, f := range families {
		if err == nil {
			err = sentinels[f].await(ctx, servers, revision, roundPatience)
		}
	}
	if err == nil {
		proofSeconds.Observe(time.Since(start).Seconds())
	}
	return round{servers: len(servers), unreachable: unreachable, err: err}
}

// collectRound enters the answer in the ledger, if it has come. A round counts only if the cache holds
// its sentinels, and so all earlier writes. It is given up if someone else has changed them.
func (d *Driver) collectRound(ctx context.Context, cluster *live) {
	if d.round == nil {
		return
	}
	if slices.ContainsFunc(d.round.sentinels, func(u Unit) bool { return !cluster.holdsUnit(u) }) {
		d.round.cancel()
		d.round = nil
		d.ledger.backOff()
		return
	}
	select {
	case r := <-d.round.answer:
		d.round = nil
		d.ledger.conclude(r)
		if r.err != nil {
			proofFailures.Inc()
			log.FromContext(ctx).Error(r.err, "a round of proof failed")
			return
		}
		serversGauge.WithLabelValues("answering").Set(float64(r.servers))
		serversGauge.WithLabelValues("unreachable").Set(float64(r.unreachable))
	default:
	}
}

// startNonce begins the last step of proof for the bylaws whose ConfigMaps the API servers read
// themselves. If it has to wait, it says until when.
func (d *Driver) startNonce(ctx context.Context) time.Time {
	switch waiting := d.ledger.awaitingNonce(); {
	case d.nonce != nil:
	case len(waiting) == 0:
		d.ledger.params = paramsCheck{}
		frozenGauge.Set(0)
	case time.Now().Before(d.ledger.params.next):
		return d.ledger.params.next
	default:
		d.nonce = &pendingNonce{ask(ctx, d.answered, d.awaitNonce), waiting}
	}
	return time.Time{}
}

func (d *Driver) collectNonce() {
	if d.nonce == nil {
		return
	}
	select {
	case err := <-d.nonce.answer:
		frozen := errors.Is(err, proof.ErrNotShown)
		frozenGauge.Set(count(frozen))
		if d.ledger.params = (paramsCheck{}); err != nil {
			d.ledger.params, d.nonce.bylaws = paramsCheck{err: err, next: time.Now().Add(nonceRetry)}, nil
		}
		for _, p := range d.nonce.bylaws {
			p.awaitsNonce = false
		}
		// A frozen server is as wrong about the bylaws that were proven before.
		for _, p := range d.ledger.progress {
			p.awaitsNonce = p.awaitsNonce || frozen && p.needsNonce
		}
		d.nonce = nil
	default:
	}
}

func (d *Driver) awaitNonce(ctx context.Context) error {
	servers, _, err := d.servers.List(ctx)
	if err != nil {
		return err
	}
	nonce := rand.Text()
	switch err := d.general.Apply(ctx, proof.Nonce(nonce), client.ForceOwnership); {
	case err != nil && strings.Contains(err.Error(), "no params found"):
		// A bylaw on ConfigMaps has refused the nonce for want of parameters, which is an answer too.
		return fmt.Errorf("an API server %w", proof.ErrNotShown)
	case err != nil:
		return fmt.Errorf("write the nonce: %w", err)
	}
	return proof.AwaitNonce(ctx, servers, nonce, noncePatience)
}
