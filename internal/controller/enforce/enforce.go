// Package enforce keeps the API server's admission policies in step with the bylaws, and reports
// what it has proven.
//
// There is one reconcile for the whole cluster, and it waits for nothing slow. A pass has each owner's
// changed bylaws compiled in the background (accept.go, schedule.go), lets package rollout make the writes
// that are safe, and updates the statuses (status.go). All that it remembers can be rebuilt from API objects.
package enforce

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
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

// Reconciler decides which bylaws are in force. Other features reach it through features.go.
type Reconciler struct {
	Options
	client client.Client
	// cache is the manager's. params is one of its own, which holds only labelled ConfigMaps.
	cache, params client.Reader
	versions      discovery.ServerVersionInterface
	controller    controller.TypedController[struct{}]
	history       *follow.History
	rollout       *rollout.Driver
	suppliers     []Supplier
	contributions []*Contribution

	// stale is set when an input of the compiler may have changed. Raising changed sets it too.
	stale   atomic.Bool
	changed follow.Signal
	// owners holds the namespaces with Bylaws, whose places are among those inputs.
	owners   atomic.Pointer[sets.Set[string]]
	kinds    kinds
	decoder  decoder
	grants   grants
	secrets  secrets
	records  records
	schedule schedule
	guards   []rollout.Unit
	intent   intent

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
	changed := follow.NewSignal()
	r := &Reconciler{
		Options: options, client: mgr.GetClient(), cache: mgr.GetCache(), params: params, changed: changed,
		secrets:  secrets{reader: mgr.GetAPIReader(), changed: changed},
		records:  records{reader: mgr.GetAPIReader(), writer: mgr.GetClient()},
		schedule: newSchedule(changed, (*compiler).compile),
	}
	r.stale.Store(true)
	bylawsGauge.Reset()
	if r.versions, err = discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return nil, err
	}
	// The sentinel is written after every change of a policy, so it shows any restore that undoes one.
	if r.history, err = follow.WatchHistory(mgr, admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"), proof.SentinelName); err != nil {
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
	if r.rollout, err = rollout.New(mgr, r.controller, options.Servers); err != nil {
		return nil, err
	}
	return r, errors.Join(mgr.Add(params), mgr.Add(follow.Every(secretInterval, r.secrets.poll)), mgr.Add(r.watchVersion()), r.watch(mgr.GetCache(), params))
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, _ struct{}) (reconcile.Result, error) {
	if err := r.history.Check(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var undecided error
	if r.stale.Swap(false) || r.intent.due(time.Now()) {
		if undecided = r.decide(ctx); undecided != nil {
			r.stale.Store(true)
		}
	}
	if r.intent.goal == nil {
		return reconcile.Result{}, undecided
	}
	// What was decided before is still repaired and proven.
	unsaved, findings := r.records.save(ctx), r.findings()
	r.intent.goal.Early = findings.early(r.intent.candidates)
	again, unwritten := r.rollout.Advance(ctx, r.intent.goal, unsaved)
	err := errors.Join(undecided, unsaved.Join(), unwritten, r.report(ctx, findings))
	if again = follow.Earliest(again, r.intent.until); err != nil || again.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(again), time.Nanosecond)}, nil
}
