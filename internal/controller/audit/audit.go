// Package audit keeps reports on the objects that already break a bylaw.
//
// Feeds watch each kind where some policy matches it. The unit of work is a namespace: its changed
// objects are judged, their findings are folded onto their top owners, and the reports that follow
// from that are compared with those that are stored. So no report depends on the order of events,
// and a restart finds nothing to write.
package audit

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/generate"
	"github.com/bylaw-dev/bylaw/internal/controller/lookup"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

const (
	// settle is how long changes gather before a namespace is looked at. It bounds the writes to a
	// report under churn, and lets the feeds of owners catch up with those of their Pods.
	settle = time.Second
	// clockStep is how often the objects are judged again for a rule that reads the clock.
	clockStep = time.Minute
	// workers lets the other namespaces go on while a large one is judged.
	workers = 3
	// policiesKey stands in the queue for a change of the policies. No namespace can have the name.
	policiesKey = "/policies"
)

// Auditor reconciles the reports of namespaces. The empty name stands for cluster-scoped objects.
type Auditor struct {
	client   client.Client
	cache    client.Reader
	role     rights.Role
	cluster  *live.Cluster
	enforcer *enforce.Reconciler
	indexes  *lookup.Keeper
	// generator is nil without the feature generate.
	generator *generate.Controller

	// These are set when the controller starts.
	feeds  *feeds
	counts *counts
	// stored holds the feeds of bylaw's own reports, by kind.
	stored map[string]*feed
	// written maps a namespace to the resource version of its last report, until the feed has shown that.
	written sync.Map

	// compiled is the output for the bylaws in force. Only policiesKey touches it.
	compiled compiled
}

// Setup adds the auditor to a manager. It reports on the policies that the enforcer has in force.
func Setup(mgr manager.Manager, enforcer *enforce.Reconciler, indexes *lookup.Keeper, generator *generate.Controller) error {
	cluster, err := live.Connect(mgr.GetConfig())
	if err != nil {
		return err
	}
	a := &Auditor{
		client: mgr.GetClient(), cluster: cluster, enforcer: enforcer, indexes: indexes, generator: generator,
		cache: mgr.GetCache(), role: rights.Of("audit", mgr.GetAPIReader(), mgr.GetClient()),
	}
	c, err := controller.NewTyped("audit", mgr, controller.TypedOptions[string]{
		Reconciler: a, MaxConcurrentReconciles: workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[string](settle, time.Minute),
	})
	if err != nil {
		return err
	}
	if err := c.Watch(source.TypedKind(mgr.GetCache(), &corev1.Namespace{}, handler.TypedEnqueueRequestsFromMapFunc(
		func(_ context.Context, namespace *corev1.Namespace) []string { return []string{namespace.Name} }))); err != nil {
		return err
	}
	edits := enforcer.Subscribe()
	return c.Watch(source.TypedFunc[string](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string]) error {
		a.start(ctx, queue, edits)
		return nil
	}))
}

func (a *Auditor) start(ctx context.Context, queue workqueue.TypedDelayingInterface[string], edits follow.Signal) {
	a.feeds = &feeds{
		ctx: ctx, cluster: a.cluster, namespaces: a.cache, role: a.role, running: map[runtimeschema.GroupKind]map[string]*feed{},
		changed: func(namespace string) { queue.AddAfter(namespace, settle) },
	}
	a.counts = &counts{changed: func() { queue.AddAfter(countsKey, settle) }, byNamespace: map[string]map[types.NamespacedName]int64{}}
	ours := labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}.String()
	a.stored = map[string]*feed{
		reportKind.Kind:        a.feeds.start(&feed{kind: &ownership.Kind{Kind: reportKind}, whole: true, selector: ours}),
		clusterReportKind.Kind: a.feeds.start(&feed{kind: &ownership.Kind{Kind: clusterReportKind}, whole: true, selector: ours}),
	}
	if a.generator != nil {
		a.generator.OnChange(a.feeds.changed)
	}
	queue.Add(policiesKey)
	go a.indexes.Changed().Listen(ctx, func() { queue.AddAfter(policiesKey, settle) })
	go func() {
		edits.Listen(ctx, func() { queue.AddAfter(policiesKey, settle) })
		violations.Reset()
	}()
}

// Reconcile implements reconcile.TypedReconciler.
func (a *Auditor) Reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	switch key {
	case policiesKey:
		return reconcile.Result{}, a.loadPolicies(ctx)
	case countsKey:
		return reconcile.Result{}, a.writeCounts(ctx)
	}
	return a.reconcileNamespace(log.IntoContext(ctx, log.FromContext(ctx).WithValues("namespace", key)), key)
}

// loadPolicies replaces the rules, and has every namespace looked at again.
func (a *Auditor) loadPolicies(ctx context.Context) error {
	inForce := a.enforcer.InForce()
	if inForce == nil {
		return nil // The enforcer has not made its first pass, and will signal when it has.
	}
	a.compiled.update(inForce)
	options := a.compiled.options
	var readable kinds
	var err error
	if old := a.feeds.current(); old != nil && old.catalog == options.Catalog {
		readable = old.kinds
	} else if readable, err = readableKinds(a.cluster, options.Catalog); err != nil {
		return err
	}
	fresh, err := newRules(a.compiled.Policies, options, readable, a.indexes.Stored(a.compiled.Indexes, time.Now().Truncate(clockStep)))
	if err != nil {
		return err
	}
	fresh.describe(inForce)
	a.feeds.serve(fresh)
	a.feeds.grant(ctx)

	var namespaces corev1.NamespaceList
	if err := a.client.List(ctx, &namespaces, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	a.counts.expect(fresh.version, inForce, namespaces.Items)
	a.feeds.changed("")
	for _, namespace := range namespaces.Items {
		a.feeds.changed(namespace.Name)
	}
	return nil
}

func (a *Auditor) reconcileNamespace(ctx context.Context, name string) (reconcile.Result, error) {
	s := &survey{rules: a.feeds.current(), feeds: a.feeds, name: name, unreadable: map[runtimeschema.GroupKind]bool{}, used: map[*feed]bool{}}
	if s.rules == nil {
		return reconcile.Result{}, nil // Every namespace is queued once there are rules.
	}
	if name != "" {
		s.namespace = &corev1.Namespace{}
		// A namespace that is being deleted takes no new objects, and loses its reports by itself.
		if err := a.client.Get(ctx, client.ObjectKey{Name: name}, s.namespace); err != nil || s.namespace.DeletionTimestamp != nil {
			countViolations(name, nil)
			a.counts.note(s.version, name, nil)
			a.feeds.release(name, nil)
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	if a.generator != nil {
		s.lacks = a.generator.Lacks(name)
	}
	trees, err := s.run(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	stored, current := a.storedIn(name)
	if s.early || !current {
		return reconcile.Result{RequeueAfter: settle}, nil
	}
	countViolations(name, trees)
	a.counts.note(s.version, name, trees)
	a.feeds.release(name, s.used)
	return reconcile.Result{}, a.publish(ctx, s.guide(reportsFor(s.namespace, trees)), stored, s.unreadable)
}
