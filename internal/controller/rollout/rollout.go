// Package rollout brings a cluster's admission policies to a goal without opening a gap, and asks the
// API servers to prove what they have loaded. It treats validating and mutating policies alike.
//
// A pass makes the writes that are safe now (plan.go), and starts a round of proof (prove.go). It never
// waits for the answer, which brings on the next pass and lets that go further (ledger.go).
package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// Driver is the one writer of admission policies. Only one goroutine may use it.
type Driver struct {
	*store
	servers *proof.Servers
	events  events.EventRecorder
	// answered is raised when a question to the API servers has ended.
	answered follow.Signal

	ledger ledger
	round  *pendingRound
	nonce  *pendingNonce
	// paused and strays are as the last pass found them.
	paused bool
	strays map[Source][]string
}

// New returns a driver that gives the controller a turn whenever Advance may get further.
func New(mgr manager.Manager, c controller.TypedController[struct{}], servers *proof.Servers) (*Driver, error) {
	s, err := openStore(mgr, c)
	if err != nil {
		return nil, err
	}
	resetMetrics()
	d := &Driver{store: s, servers: servers, events: mgr.GetEventRecorder(v1alpha1.ControllerName), answered: follow.NewSignal(), ledger: newLedger()}
	return d, c.Watch(d.answered.Source(func() {}))
}

// Advance makes one pass. A bylaw with an obstacle is not proven. The time, unless zero, is when to
// call again although nothing has happened.
func (d *Driver) Advance(ctx context.Context, goal *Goal, obstacles map[Source]error) (again time.Time, err error) {
	cluster, err := d.read(ctx)
	if err != nil {
		return time.Time{}, err
	}
	d.paused, d.strays = cluster.paused(), cluster.strays()
	if pausedGauge.Set(count(d.paused)); d.paused {
		d.abandon()
		d.ledger = newLedger()
		return time.Time{}, nil
	}
	goal = goal.pooled(cluster, poolFrom)
	d.collectRound(ctx, cluster)
	d.collectNonce()
	d.noteDrift(ctx, goal, cluster)
	d.ledger.track(goal, cluster)
	next := plan(goal, cluster, d.ledger.seen)
	next.ration(goal, d.ledger.spent)
	unwritten := d.write(ctx, cluster, next)
	d.ledger.update(goal, cluster, unwritten, obstacles)
	nextRound, unstarted := d.startRound(ctx, goal, cluster)
	return follow.Earliest(nextRound, d.startNonce(ctx)), errors.Join(unwritten.Join(), unstarted)
}

// The reasons of a State.
const (
	Proven       = "Proven"
	Pending      = "Pending"
	WriteFailed  = "WriteFailed"
	ProofFailed  = "ProofFailed"
	ParamsFrozen = "ParamsFrozen"
	Paused       = "Paused"
)

// State is how far an edition of a bylaw is on its way into force.
type State struct {
	Reason, Message string
	// Inherited is true if a new controller found the policies just as they should be, and has learnt
	// nothing against them. What an earlier controller attested may stand until the proof is repeated.
	Inherited bool
}

// State returns the state of a bylaw after the last pass.
func (d *Driver) State(bylaw Source) State {
	if d.paused {
		return State{Reason: Paused, Message: fmt.Sprintf(
			"the controller writes no admission policies while the ValidatingAdmissionPolicy %s has the annotation %s", proof.SentinelName, v1alpha1.AnnotationPaused)}
	}
	const waiting = "waiting for the API servers to show that they enforce it"
	switch l, p := &d.ledger, d.ledger.progress[bylaw]; {
	case p == nil:
		return State{Reason: Pending, Message: waiting}
	case p.obstacle != nil:
		return State{Reason: WriteFailed, Message: p.obstacle.Error()}
	case !l.proven(p) && l.latest.err != nil:
		return State{Reason: ProofFailed, Message: l.latest.err.Error(), Inherited: p.inherited}
	case p.awaitsNonce && errors.Is(l.params.err, proof.ErrNotShown):
		return State{Reason: ParamsFrozen, Message: l.params.err.Error() + ": it has stopped following ConfigMaps, and judges by old " +
			"parameters or finds none; restart it, or set spec.params.configMap.delivery to Compiled"}
	case p.awaitsNonce && l.params.err != nil:
		return State{Reason: ProofFailed, Message: l.params.err.Error(), Inherited: p.inherited}
	case p.awaitsNonce || !l.proven(p):
		return State{Reason: Pending, Message: waiting, Inherited: p.inherited}
	default:
		return State{Reason: Proven, Message: p.provenBy.String(), Inherited: p.inherited}
	}
}

// Strays names the output of `bylaw compile` that holds a bylaw of the same name. It is empty if there is none.
func (d *Driver) Strays(bylaw Source) string {
	if len(d.strays[bylaw]) == 0 {
		return ""
	}
	return "an older copy from `bylaw compile` still applies as well, until you delete " + strings.Join(d.strays[bylaw], ", ")
}
