package rollout

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// noteDrift reports the objects that someone else has edited or deleted, and withdraws the proof of
// the bylaws that they hold.
func (d *Driver) noteDrift(ctx context.Context, goal *Goal, cluster *live) {
	announced := map[ref]bool{}
	for _, u := range goal.units {
		for _, want := range []client.Object{u.policy, u.binding} {
			at := refOf(want)
			have := cluster.objects[at]
			wasWritten := d.ledger.intact[at] == hashOf(want) || have != nil && hashOf(have) == hashOf(want) && d.ledger.seen(at)
			if !wasWritten || cluster.holds(want) {
				continue
			}
			if d.ledger.doubt(u.sources()); isMember(want) {
				at, want, have = refOf(u.policy), u.policy, cluster.objects[refOf(u.policy)]
			}
			if !announced[at] {
				announced[at] = true
				d.announceDrift(ctx, want, have)
			}
		}
	}
}

func (d *Driver) announceDrift(ctx context.Context, want, have client.Object) {
	change := "edited"
	if have == nil {
		change, have = "deleted", want
	}
	drift.WithLabelValues(change).Inc()
	log.FromContext(ctx).Info("repairing drift", "object", refOf(want).String(), "change", change)
	d.events.Eventf(have, nil, corev1.EventTypeWarning, "DriftRepaired", "Restore",
		"%s was %s by someone else, and is being restored; change the bylaw instead", refOf(want), change)
}
