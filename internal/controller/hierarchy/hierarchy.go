// Package hierarchy keeps namespace trees: it makes and deletes subnamespaces, labels and marks
// namespaces, copies objects down, and opens each subnamespace to those who hold its anchor.
// Package tree makes the decisions.
//
// The unit of work is a name: one pass sees to the namespace of that name, and to every anchor of
// that name. So two anchors never race for a namespace, and the steps of a pass keep their order.
package hierarchy

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

const workers = 8

// Controller keeps the trees of one cluster.
type Controller struct {
	// client reads from the manager's cache, and live from the API server.
	client    client.Client
	live      client.Reader
	cache     cache.Cache
	dynamic   dynamic.Interface
	clientset kubernetes.Interface
	events    record.EventRecorder
	log       logr.Logger
	scope     *tree.Scope

	names, configuration priorityqueue.PriorityQueue[string]

	// mutex guards the indexes of the caches. It is never held during a request.
	mutex  sync.RWMutex
	forest *tree.Forest
	rights *tree.Rights
	// boundaries holds the subtrees that bylaws name. It is nil until the enforcer has read those.
	boundaries sets.Set[string]
	// stores starts with those of Roles and RoleBindings.
	stores []*store

	// births keeps the marks of a parent from being lifted while a child is made in it. Names share locks.
	births [64]sync.RWMutex
	seed   maphash.Seed

	fresh    freshForest
	resolved resolution
	// awaited publishes Forest.Awaited. It is nil until the caches are full.
	awaited        atomic.Pointer[[]string]
	awaitedChanged follow.Signal
}

// Setup adds the controller to a manager. Without an enforcer there are no bylaws, and no name is reserved.
func Setup(mgr manager.Manager, settings tree.Settings, enforcer *enforce.Reconciler) error {
	scope, err := settings.Scope()
	if err != nil {
		return err
	}
	dynamicClient, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	c := &Controller{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), cache: mgr.GetCache(),
		dynamic: dynamicClient, clientset: clientset, log: mgr.GetLogger().WithName("hierarchy"),
		scope: scope, forest: tree.NewForest(scope), rights: tree.NewRights(), seed: maphash.MakeSeed(),
		awaitedChanged: follow.NewSignal(),
	}
	if enforcer == nil {
		c.boundaries = sets.New[string]()
	} else {
		for _, supplier := range c.suppliers() {
			err = errors.Join(err, enforcer.Supply(supplier))
		}
	}
	return errors.Join(err, mgr.Add(c))
}

// Start runs the controller until the context ends. It changes no tree before its caches are full.
func (c *Controller) Start(ctx context.Context) error {
	c.mutex.Lock()
	c.names, c.configuration = newQueue("hierarchy"), newQueue("hierarchy-configuration")
	c.mutex.Unlock()
	defer c.names.ShutDown()
	defer c.configuration.ShutDown()
	// `kubectl hns describe` shows only the events with this source, which the manager's recorder cannot give.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: c.clientset.CoreV1().Events("")})
	c.events = broadcaster.NewRecorder(c.client.Scheme(), corev1.EventSource{Component: hnc.Group})

	if err := c.watch(ctx); err != nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return err
	}
	c.awaitBoundaries(ctx)
	// This fills the stores of the configured resources. The queue repeats it, and reports any error.
	_, _ = c.reconcileConfiguration(ctx, hnc.ConfigurationName)
	c.configuration.Add(hnc.ConfigurationName)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.work(ctx, "hierarchy", c.names, workers, c.reconcileName) })
	group.Go(func() error {
		return c.work(ctx, "hierarchy-configuration", c.configuration, 1, func(_ context.Context, name string) (reconcile.Result, error) {
			// The stores that a pass starts outlive it.
			return c.reconcileConfiguration(ctx, name)
		})
	})
	return group.Wait()
}

func newQueue(name string) priorityqueue.PriorityQueue[string] {
	return &ownedQueue{PriorityQueue: priorityqueue.New(name, func(options *priorityqueue.Opts[string]) {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 30*time.Second)
	})}
}

// ownedQueue may be shut down twice, by its loop and by Start, which a priority queue answers with a panic.
type ownedQueue struct {
	priorityqueue.PriorityQueue[string]
	once sync.Once
}

func (q *ownedQueue) ShutDown() { q.once.Do(q.PriorityQueue.ShutDown) }

// work runs a reconciler on a queue that has been filling since before the caches were full.
func (c *Controller) work(ctx context.Context, name string, queue priorityqueue.PriorityQueue[string], workers int, pass reconcile.TypedFunc[string]) error {
	loop, err := controller.NewTypedUnmanaged(name, controller.TypedOptions[string]{
		MaxConcurrentReconciles: workers,
		SkipNameValidation:      new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[string]) workqueue.TypedRateLimitingInterface[string] {
			return queue
		},
		LogConstructor: func(key *string) logr.Logger {
			if key == nil {
				return c.log
			}
			return c.log.WithValues("name", *key)
		},
		Reconciler: reconcile.TypedFunc[string](func(ctx context.Context, key string) (reconcile.Result, error) {
			result, err := pass(ctx, key)
			if err != nil && replicate.IsStale(err) {
				return reconcile.Result{RequeueAfter: time.Second}, nil
			}
			if err != nil {
				return reconcile.Result{}, err
			}
			return result, nil
		}),
	})
	if err != nil {
		return err
	}
	return loop.Start(ctx)
}

// failed reports whether there is an error, and more to it than an old view.
func failed(err error) bool { return err != nil && !replicate.IsStale(err) }

// read calls a function that sees the indexes at one moment.
func (c *Controller) read(look func(*tree.Forest)) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	look(c.forest)
}

func (c *Controller) birthLock(parent string) *sync.RWMutex {
	return &c.births[maphash.String(c.seed, parent)%uint64(len(c.births))]
}
