package enforce

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// noteDrift reports the objects that someone else has edited or deleted, and withdraws the proof of
// the bylaws that they hold.
func (r *Reconciler) noteDrift(ctx context.Context, cluster *live) {
	intact, drifted := map[ref]string{}, map[ref]string{}
	for _, u := range r.intent.units {
		for _, want := range []client.Object{u.policy, u.binding} {
			at, hash := refOf(want), want.GetAnnotations()[annotationHash]
			switch have := cluster.objects[at]; {
			case cluster.holds(want):
				intact[at] = hash
			case r.ledger.intact[at] == hash || have != nil && have.GetAnnotations()[annotationHash] == hash && r.ledger.seen(at):
				r.ledger.doubt(u.sources())
				if drifted[at] == "" {
					drifted[at] = r.announceDrift(ctx, want, have)
				}
			}
		}
	}
	r.ledger.intact = intact
}

func (r *Reconciler) announceDrift(ctx context.Context, want, have client.Object) (change string) {
	change = "edited"
	if have == nil {
		change, have = "deleted", want
	}
	drift.WithLabelValues(change).Inc()
	log.FromContext(ctx).Info("repairing drift", "object", refOf(want).String(), "change", change)
	r.events.Eventf(have, nil, corev1.EventTypeWarning, "DriftRepaired", "Restore",
		"%s was %s by someone else, and is being restored; change the bylaw instead", refOf(want), change)
	return change
}
