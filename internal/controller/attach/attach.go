// Package attach acts on PolicyOffers and attach labels. It keeps the copies of vendors' policies,
// closes and reopens routes, and attests where each offer is in force. Package offer makes the decisions.
//
// There are three reconcilers. The survey reads offers, kinds and rights into a snapshot. The second
// works on one target at a time, and the third writes the status of one offer.
package attach

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// targetWorkers is how many targets are worked on at once. They mostly wait for the API server.
const targetWorkers = 8

type reconciler struct {
	client client.Client
	// cache reads offers and CRDs, and reader asks the API server.
	cache, reader client.Reader
	dynamic       dynamic.Interface
	metadata      metadata.Interface
	events        events.EventRecorder
	closeAfter    time.Duration

	survey  queue[struct{}]
	targets queue[offer.Ref]
	offers  queue[types.NamespacedName]
	// bylawsChanged wakes the enforcer.
	bylawsChanged follow.Signal

	// Only the survey touches these. Its watches last until the manager stops.
	watches  map[schema.GroupKind]*watch
	lifetime context.Context
	started  time.Time

	current atomic.Pointer[snapshot]
	proofs  atomic.Pointer[map[string]proof]
	// rights maps a rightsKey to rights, and memories an offer.Ref to a memory.
	rights, memories sync.Map
}

// Setup adds the reconcilers to a manager. A critical policy may go unanswered for closeAfter before
// its route is closed.
func Setup(mgr manager.Manager, enforcer *enforce.Reconciler, closeAfter time.Duration) (err error) {
	r := &reconciler{
		client: mgr.GetClient(), cache: mgr.GetCache(), reader: mgr.GetAPIReader(),
		events: mgr.GetEventRecorder(v1alpha1.ControllerName), closeAfter: closeAfter,
		bylawsChanged: follow.NewSignal(), watches: map[schema.GroupKind]*watch{},
	}
	if r.dynamic, err = dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	if r.metadata, err = metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	r.survey.onStart = func(ctx context.Context) {
		r.lifetime, r.started = ctx, time.Now()
		r.survey.add(struct{}{})
	}
	r.targets.onStart = func(context.Context) { r.wakeAll(r.current.Load()) }
	r.offers.onStart = r.targets.onStart
	surveyAgain := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, client.Object) []struct{} { return []struct{}{{}} })
	// Someone else may have written the status.
	attestAgain := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []types.NamespacedName {
		r.offers.addAfter(client.ObjectKeyFromObject(o), statusDelay)
		return nil
	})
	return errors.Join(
		enforcer.Supply(enforce.Supplier{Part: v1alpha1.PartOffers, Bylaws: r.supply, Changed: r.bylawsChanged, Observe: r.observe}),
		newBuilder(mgr, "attach-survey", &r.survey, 1).
			Watches(&apiextensionsv1.CustomResourceDefinition{}, surveyAgain).
			Watches(storedOffer(), surveyAgain, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(reconcile.TypedFunc[struct{}](r.takeSurvey)),
		newBuilder(mgr, "attach-target", &r.targets, targetWorkers).
			Complete(reconcile.TypedFunc[offer.Ref](r.reconcileTarget)),
		newBuilder(mgr, "attach-status", &r.offers, 2).
			Watches(storedOffer(), attestAgain).
			Complete(reconcile.TypedFunc[types.NamespacedName](r.reconcileOffer)),
	)
}

func newBuilder[T comparable](mgr manager.Manager, name string, source *queue[T], workers int) *builder.TypedBuilder[T] {
	logger := mgr.GetLogger().WithValues("controller", name)
	return builder.TypedControllerManagedBy[T](mgr).Named(name).WatchesRawSource(source).WithOptions(controller.TypedOptions[T]{
		MaxConcurrentReconciles: workers,
		// A route may be closed while a write keeps failing, so the wait between tries stays short.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[T](50*time.Millisecond, 30*time.Second),
		LogConstructor: func(item *T) logr.Logger {
			if item == nil {
				return logger
			}
			return logger.WithValues("object", fmt.Sprint(*item))
		},
	})
}
