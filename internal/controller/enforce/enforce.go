// Package enforce keeps the API server's admission policies in step with the bylaws, and reports
// what it has proven.
//
// Rules of many bylaws share a policy, so there is one reconcile for the whole cluster. A pass
// compiles what has changed (accept.go), makes the writes that cannot open a gap (plan.go), updates
// the statuses (status.go), and asks the API servers what they have loaded (prove.go). Each answer
// lets the next pass go further. All that the reconciler remembers can be rebuilt from API objects.
package enforce

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Options is what the reconciler needs beside a manager.
type Options struct {
	Servers *proof.Servers
	// Guards returns the guards of the installation, for a cluster with these kinds.
	Guards func(*schema.Catalog) guard.Set
	Caps   Caps
	// GuardedTrees is true if guards keep users from removing the tree labels of a namespace.
	GuardedTrees bool
}

// InForce is some bylaws as they are enforced: a broken one is replaced by its last good version, or
// left out. Compiling them with the options gives the policies. Nobody may change it.
type InForce struct {
	// Part is v1alpha1.PartBylaws, or that of a Supplier.
	Part    string
	Bylaws  []compile.Bylaw
	Options compile.Options
}

// Supplier has bylaws enforced that are not API objects. They are compiled apart from all others,
// keep their last good versions, and count against no cap.
type Supplier struct {
	// Part labels and names their policies.
	Part string
	// Bylaws returns them all, given the ClusterBylaws and Bylaws in force. After an error they stay as
	// they were, and it is called again soon.
	Bylaws func(ctx context.Context, declared InForce) ([]compile.Bylaw, error)
	// Changed, unless nil, says when to call Bylaws again.
	Changed follow.Signal
	// Observe, unless nil, is told after each pass how they stand, by key. It must not block.
	Observe func(map[string]Outcome)
}

// Outcome is how a supplied bylaw stands.
type Outcome struct {
	// Spec is what the conditions speak of.
	Spec               v1alpha1.BylawSpec
	Accepted, Enforced metav1.Condition
	// Inherited is true while a new controller has yet to repeat a proof, and has found the policies
	// just as they should be. What an earlier controller attested for this Spec may then stand.
	Inherited bool
}

// Reconciler is the one writer of admission policies.
type Reconciler struct {
	Options
	client client.Client
	// cache is the manager's. params is one of its own, which holds only labelled ConfigMaps.
	cache, params client.Reader
	versions      discovery.ServerVersionInterface
	events        events.EventRecorder
	controller    controller.TypedController[struct{}]
	suppliers     []Supplier

	// stale is set when an input of the compiler may have changed.
	stale atomic.Bool
	// owners holds the namespaces with Bylaws, whose places are among those inputs.
	owners atomic.Pointer[sets.Set[string]]
	kinds  kinds
	// compilers has one for each part, since each keeps a cache.
	compilers map[string]*compiler
	guards    []compile.Policy
	records   records
	intent    intent
	ledger    ledger

	published struct {
		sync.Mutex
		inForce     []InForce
		subscribers []follow.Signal
	}
}

// Setup adds the reconciler to a manager.
func Setup(mgr manager.Manager, options Options) (*Reconciler, error) {
	labelled, err := labels.Parse(v1alpha1.LabelParams)
	if err != nil {
		return nil, err
	}
	params, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultLabelSelector: labelled, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	r := &Reconciler{
		Options: options, client: mgr.GetClient(), cache: mgr.GetCache(), params: params,
		events:    mgr.GetEventRecorder(v1alpha1.ControllerName),
		compilers: map[string]*compiler{},
		records:   records{reader: mgr.GetAPIReader(), writer: mgr.GetClient()},
		ledger:    newLedger(),
	}
	r.stale.Store(true)
	resetMetrics()
	if r.versions, err = discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return nil, err
	}
	r.controller, err = controller.NewTyped("enforce", mgr, controller.TypedOptions[struct{}]{
		Reconciler:  r,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](250*time.Millisecond, 5*time.Second),
		// There is only one key, so there is nothing to put first.
		UsePriorityQueue: ptr.To(false),
	})
	if err != nil {
		return nil, err
	}
	return r, errors.Join(mgr.Add(params), r.watch(mgr.GetCache(), params))
}

// Supply adds a supplier. Call it before the manager starts.
func (r *Reconciler) Supply(supplier Supplier) error {
	r.suppliers = append(r.suppliers, supplier)
	return r.controller.Watch(source.TypedFunc[struct{}](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[struct{}]) error {
		go supplier.Changed.Listen(ctx, func() {
			r.stale.Store(true)
			queue.Add(struct{}{})
		})
		return nil
	}))
}

// InForce returns the bylaws of each part. It is nil until the first pass, and safe for concurrent use.
func (r *Reconciler) InForce() []InForce {
	r.published.Lock()
	defer r.published.Unlock()
	return r.published.inForce
}

// Subscribe returns a signal that is raised when InForce may have changed: after an edit, an
// expiry or a change of the CRDs.
func (r *Reconciler) Subscribe() follow.Signal {
	r.published.Lock()
	defer r.published.Unlock()
	changed := follow.NewSignal()
	r.published.subscribers = append(r.published.subscribers, changed)
	return changed
}

func (r *Reconciler) publish(inForce []InForce) {
	r.published.Lock()
	defer r.published.Unlock()
	r.published.inForce = inForce
	for _, subscriber := range r.published.subscribers {
		subscriber.Raise()
	}
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, _ struct{}) (reconcile.Result, error) {
	if r.stale.Swap(false) || r.intent.due(time.Now()) {
		if err := r.decide(ctx); err != nil {
			r.stale.Store(true)
			return reconcile.Result{}, err
		}
	}
	live, err := readLive(ctx, r.cache)
	if err != nil {
		return reconcile.Result{}, err
	}
	pausedGauge.Set(count(live.paused))
	if live.paused {
		r.ledger = newLedger()
		return reconcile.Result{}, r.report(ctx, pausedStanding)
	}

	moving, err := r.advance(ctx, live)
	if r.ledger.wantsRound() {
		failure := r.prove(ctx, live)
		if failure == nil && (moving || err == nil) {
			// One bylaw's trouble must not make the others wait out a back-off between their rounds.
			if err != nil {
				log.FromContext(ctx).Error(err, "going on with the other bylaws")
			}
			return reconcile.Result{RequeueAfter: time.Nanosecond}, nil
		}
		err = errors.Join(err, failure)
	}
	next := earliest(r.intent.until, r.ledger.params.next)
	if err != nil || next.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Nanosecond)}, nil
}

// advance makes the writes that are safe now, and updates the statuses. It reports whether anything
// is on its way, in spite of any error.
func (r *Reconciler) advance(ctx context.Context, cluster *live) (moving bool, err error) {
	r.noteDrift(ctx, cluster)
	r.ledger.track(r.intent, cluster)
	unsaved := r.records.save(ctx)
	next := plan(r.intent, cluster, r.ledger.seen)
	unwritten := r.write(ctx, cluster, next)
	r.ledger.update(r.intent, cluster, unwritten, unsaved)
	r.checkParams(ctx)
	moving = len(next.put)+len(next.remove) > len(unwritten) || r.ledger.proving()
	return moving, errors.Join(unsaved.join(), unwritten.join(), r.report(ctx, r.ledger.standing))
}

// earliest returns the earlier of two times, of which the zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
