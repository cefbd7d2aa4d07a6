package attach

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// startPatience is how long a start waits for a kind whose list neither arrives nor fails.
const startPatience = time.Minute

// snapshot is the offers and kinds of one survey, with the watches that were full by then.
type snapshot struct {
	*offer.World
	view   *view
	bylaws []compile.Bylaw
}

// takeSurvey starts and stops watches as kinds, offers and rights change, and publishes a new snapshot.
func (r *reconciler) takeSurvey(ctx context.Context, _ struct{}) (reconcile.Result, error) {
	kinds, err := r.readKinds(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	offers, err := r.readOffers(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	// Offers are read against the tree, so namespaces come before the other kinds.
	v := &view{targets: map[schema.GroupKind]*watch{}, policies: map[schema.GroupKind]*watch{}, proofs: &r.proofs}
	namespaces := r.watches[offer.NamespaceKind]
	treeIsKnown := namespaces != nil && namespaces.HasSynced()
	if treeIsKnown {
		v.targets[offer.NamespaceKind] = namespaces
	}
	next := &snapshot{World: offer.NewWorld(v, kinds, offers), view: v}
	filling, err := r.keepWatches(ctx, next)
	if err != nil {
		return reconcile.Result{}, err
	}
	// A start must not take a cache that is still filling for a cluster in which nothing is attached.
	if treeIsKnown && (r.current.Load() != nil || !filling || time.Since(r.started) > startPatience) {
		r.publish(next)
	}
	if len(next.Unreadable)+len(next.Unwritable) > 0 {
		return reconcile.Result{RequeueAfter: askAgainAfter}, nil
	}
	return reconcile.Result{}, nil
}

// keepWatches gives a snapshot the watch of each kind that it needs, or the reason why there is none.
// It reports whether a watch is still filling.
func (r *reconciler) keepWatches(ctx context.Context, s *snapshot) (filling bool, err error) {
	targets, policies := s.TargetKinds(), s.PolicyKinds()
	wanted := targets.Union(policies)
	for name, w := range r.watches {
		if kind := s.Kinds[name]; !wanted.Has(name) || kind.Kind != w.kind.Kind || kind.IsPolicy() != w.kind.IsPolicy() {
			r.stopWatch(name)
		}
	}
	for name := range wanted {
		w, err := r.keepWatch(ctx, s, s.Kinds[name])
		switch {
		case err != nil:
			return false, err
		case w == nil:
		case w.HasSynced():
			if targets.Has(name) {
				s.view.targets[name] = w
			}
			if policies.Has(name) {
				s.view.policies[name] = w
			}
		default:
			message := fmt.Sprintf("the controller has yet to list %s", w.kind.GroupResource())
			if failure := w.Failure(); failure != nil {
				message += ": " + failure.Error()
			} else {
				filling = true
			}
			s.Unreadable[name] = offer.Verdict{State: offer.Pending, Reason: offer.ReasonPending, Message: message}
		}
	}
	return filling, nil
}

// keepWatch returns the watch of a kind, or nil if the controller may not read it.
func (r *reconciler) keepWatch(ctx context.Context, s *snapshot, kind offer.Kind) (*watch, error) {
	name := kind.GroupKind()
	rights, err := r.rightsOn(ctx, kind)
	switch {
	case err != nil:
		return nil, err
	case !rights.mayRead():
		s.Unreadable[name] = kind.MissingRights(rights.denied)
		r.stopWatch(name)
		return nil, nil
	case rights.denied != "":
		s.Unwritable[name] = kind.MissingRights(rights.denied)
	}
	if r.watches[name] == nil {
		r.watches[name] = r.startWatch(kind)
	}
	return r.watches[name], nil
}

func (r *reconciler) stopWatch(kind schema.GroupKind) {
	if w := r.watches[kind]; w != nil {
		w.Stop()
		delete(r.watches, kind)
	}
}

// publish makes a snapshot the current one, and wakes whatever it may change.
func (r *reconciler) publish(next *snapshot) {
	next.bylaws, next.view.wanted = next.Bylaws(), map[string]string{}
	for _, bylaw := range next.bylaws {
		next.view.wanted[bylaw.Key()] = digest.OfJSON(bylaw.Spec)
	}
	before := r.current.Swap(next)
	if before == nil || !maps.Equal(before.view.wanted, next.view.wanted) {
		r.bylawsChanged.Raise()
	}
	if before == nil || !sameKinds(before, next) {
		r.wakeAll(next)
		return
	}
	for name, o := range next.Offers {
		if was := before.Offers[name]; was == nil || terms(was) != terms(o) {
			r.wakeOffer(next, name)
		}
	}
	for name := range before.Offers {
		if next.Offers[name] == nil {
			r.wakeOffer(next, name)
		}
	}
}

func sameKinds(a, b *snapshot) bool {
	sameDefinition := func(name schema.GroupKind) bool { return a.Kinds[name].CRD.Generation == b.Kinds[name].CRD.Generation }
	same := maps.Equal(a.view.targets, b.view.targets) && maps.Equal(a.view.policies, b.view.policies) &&
		maps.Equal(a.Unreadable, b.Unreadable) && maps.Equal(a.Unwritable, b.Unwritable)
	for name := range a.view.policies {
		same = same && sameDefinition(name)
	}
	return same
}

// terms returns all of an offer that its attachments depend on.
func terms(o *offer.Offer) string {
	return fmt.Sprint(o.Revision(), o.Fault, o.TargetKinds(), o.Unclaimed)
}
