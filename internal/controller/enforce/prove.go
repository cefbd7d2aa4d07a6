package enforce

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
	"github.com/bylaw-dev/bylaw/internal/guard"
)

const (
	// roundPatience allows for a busy server that has large policies to compile.
	roundPatience = 30 * time.Second
	// noncePatience is short, since a server follows ConfigMaps with no tick and no compiling.
	noncePatience = 5 * time.Second
	// nonceRetry spaces the checks of a frozen server, each of which holds up other work.
	nonceRetry = 15 * time.Second
)

// prove makes one round, and enters it in the ledger.
func (r *Reconciler) prove(ctx context.Context, cluster *live) error {
	start := time.Now()
	servers, unreachable, err := r.Servers.List(ctx)
	if err == nil {
		err = r.round(ctx, cluster, servers)
	}
	r.ledger.conclude(round{servers: len(servers), unreachable: unreachable, err: err})
	if err != nil {
		proofFailures.Inc()
		return err
	}
	proofSeconds.Observe(time.Since(start).Seconds())
	serversGauge.WithLabelValues("answering").Set(float64(len(servers)))
	serversGauge.WithLabelValues("unreachable").Set(float64(unreachable))
	return nil
}

func (r *Reconciler) round(ctx context.Context, cluster *live, servers []proof.Server) error {
	revision := rand.Text()
	sentinel := guard.Label([]compile.Policy{proof.Sentinel(revision)}, v1alpha1.PartProof)[0]
	complete(sentinel)
	objects := []client.Object{sentinel.VAP, sentinel.Bindings[0]}
	for _, want := range objects {
		if err := r.put(ctx, want, cluster.objects[refOf(want)]); err != nil {
			return err
		}
	}
	if err := proof.AwaitSentinel(ctx, servers, revision, roundPatience); err != nil {
		return err
	}
	// The same argument holds for the controller's own watches, so the next pass sees what this one wrote.
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, roundPatience, true, func(ctx context.Context) (bool, error) {
		for i, have := range []client.Object{&policy{}, &binding{}} {
			if err := r.cache.Get(ctx, client.ObjectKeyFromObject(objects[i]), have); err != nil || !sameSpec(have, objects[i]) {
				return false, client.IgnoreNotFound(err)
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("wait for the controller's own watch of admission policies: %w", err)
	}
	return nil
}

// checkParams finishes the proof of the bylaws whose ConfigMaps the API servers read themselves.
func (r *Reconciler) checkParams(ctx context.Context) {
	waiting := r.ledger.awaitingNonce()
	if len(waiting) > 0 && time.Now().Before(r.ledger.params.next) {
		return
	}
	r.ledger.params = paramsCheck{}
	if len(waiting) > 0 {
		if err := r.echo(ctx); err != nil {
			r.ledger.params = paramsCheck{err: err, next: time.Now().Add(nonceRetry)}
			waiting = nil
		}
	}
	frozenGauge.Set(count(errors.Is(r.ledger.params.err, proof.ErrNotShown)))
	for _, p := range waiting {
		p.awaitsNonce = false
	}
}

func (r *Reconciler) echo(ctx context.Context) error {
	servers, _, err := r.Servers.List(ctx)
	if err != nil {
		return err
	}
	nonce := rand.Text()
	switch err := r.client.Apply(ctx, proof.Nonce(nonce), client.ForceOwnership); {
	case err != nil && strings.Contains(err.Error(), "no params found"):
		// A bylaw on ConfigMaps has refused the nonce for want of parameters, which is an answer too.
		return fmt.Errorf("an API server %w", proof.ErrNotShown)
	case err != nil:
		return fmt.Errorf("write the nonce: %w", err)
	}
	return proof.AwaitNonce(ctx, servers, nonce, noncePatience)
}
