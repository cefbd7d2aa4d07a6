// Package generate makes and keeps the objects that bylaws' generate entries call for.
//
// It works from stored objects alone, so it catches up after any downtime. One loop (configure.go) follows
// the bylaws: it takes the rights for the kinds in use, watches those, and writes the statuses. Workers (pass.go)
// each see to one trigger of one bylaw. What cannot be read from the objects is kept in a record (record.go).
package generate

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

const (
	workers = 8
	// settleTime lets the events of one pass's writes start one more pass, and not several.
	settleTime = 200 * time.Millisecond
)

// contributor gives bylaws with generate entries the condition Generated.
var contributor = enforce.Contributor{
	Condition: v1alpha1.ConditionGenerated,
	Concerns:  func(spec *v1alpha1.BylawSpec) bool { return len(spec.Generate) > 0 },
}

// key is the unit of work.
type key struct {
	bylaw   string
	trigger replica.Ref
}

// Controller keeps the generated objects of one cluster.
type Controller struct {
	enforcer     *enforce.Reconciler
	contribution *enforce.Contribution
	client       client.Client
	live         client.Reader
	dynamic      dynamic.Interface
	role         rights.Role
	log          logr.Logger
	queue        workqueue.TypedRateLimitingInterface[key]
	// reconfigure says that the bylaws or an informer have changed, and recount that a pass has ended.
	reconfigure, recount follow.Signal
	// cache is the configuring loop's own.
	cache compile.Cache

	// mutex guards what follows, and the changing fields of each bylaw. It is never held during a request.
	mutex   sync.Mutex
	bylaws  map[string]*bylaw
	watches map[watchKey]*watch
	stores  map[runtimeschema.GroupKind]*store
	// awaited holds, for each wanted object, the keys that want it.
	awaited map[replica.Ref]sets.Set[key]
	// lacks holds what is missing or in conflict, by the namespace of the trigger.
	lacks map[string]map[key]Lack
	// changed is told of each namespace whose Lacks have changed.
	changed func(namespace string)
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, enforcer *enforce.Reconciler) (*Controller, error) {
	dynamicClient, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	contribution, err := enforcer.Contribute(contributor)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		enforcer: enforcer, contribution: contribution, client: mgr.GetClient(), live: mgr.GetAPIReader(), dynamic: dynamicClient,
		role: rights.Of("generate", mgr.GetAPIReader(), mgr.GetClient()), log: mgr.GetLogger().WithName("generate"),
		reconfigure: enforcer.Subscribe(), recount: follow.NewSignal(),
		watches: map[watchKey]*watch{}, stores: map[runtimeschema.GroupKind]*store{}, awaited: map[replica.Ref]sets.Set[key]{},
		lacks: map[string]map[key]Lack{}, changed: func(string) {},
	}
	return c, mgr.Add(c)
}

// Start runs the controller until the context ends.
func (c *Controller) Start(ctx context.Context) error {
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[key](settleTime, 30*time.Second),
		workqueue.TypedRateLimitingQueueConfig[key]{Name: "generate"})
	var group errgroup.Group
	for range workers {
		group.Go(func() error {
			for c.work(ctx) {
				c.recount.Raise()
			}
			return nil
		})
	}
	c.follow(ctx)
	c.queue.ShutDown()
	return group.Wait()
}

func (c *Controller) work(ctx context.Context) (more bool) {
	k, shutDown := c.queue.Get()
	if shutDown {
		return false
	}
	defer c.queue.Done(k)
	err := c.reconcile(ctx, k)
	if err == nil {
		c.queue.Forget(k)
		return true
	}
	if !replicate.IsStale(err) && ctx.Err() == nil {
		c.log.Error(err, "generating", "bylaw", k.bylaw, "trigger", k.trigger.String())
	}
	c.queue.AddRateLimited(k)
	return true
}

// follow configures the controller and writes the statuses, until the context ends.
func (c *Controller) follow(ctx context.Context) {
	const (
		// repairEvery is how soon a role that was emptied is restored.
		repairEvery = 30 * time.Second
		// countEvery bounds the writes of statuses while many objects are made.
		countEvery = 500 * time.Millisecond
	)
	repair, count := time.NewTicker(repairEvery), time.NewTicker(countEvery)
	defer repair.Stop()
	defer count.Stop()
	configured, counted := false, false
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.reconfigure:
			configured = c.logged(c.configure(ctx))
			counted = false
		case <-repair.C:
			configured = false
		case <-c.recount:
			counted = false
		case <-count.C:
			if !configured {
				configured, counted = c.logged(c.configure(ctx)), false
			}
			counted = counted || c.logged(c.report(ctx))
		}
	}
}

// logged reports whether there is no error.
func (c *Controller) logged(err error) bool {
	if err != nil && !replicate.IsStale(err) {
		c.log.Error(err, "following the bylaws that generate")
	}
	return err == nil
}
