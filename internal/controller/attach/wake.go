package attach

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// statusDelay gathers the changes to an offer's targets into one write of its status.
const statusDelay = 500 * time.Millisecond

// queue is a source through which any goroutine can wake a reconciler.
type queue[T comparable] struct {
	started atomic.Pointer[workqueue.TypedRateLimitingInterface[T]]
	// onStart makes up for what was added before the reconciler started.
	onStart func(context.Context)
}

// Start implements source.TypedSource.
func (q *queue[T]) Start(ctx context.Context, work workqueue.TypedRateLimitingInterface[T]) error {
	q.started.Store(&work)
	q.onStart(ctx)
	return nil
}

func (q *queue[T]) add(item T) { q.addAfter(item, 0) }

func (q *queue[T]) addAfter(item T, delay time.Duration) {
	if work := q.started.Load(); work != nil {
		(*work).AddAfter(item, delay)
	}
}

// changed wakes what depends on an object of a watched kind.
func (r *reconciler) changed(kind offer.Kind, old, object metav1.Object) {
	s := r.current.Load()
	if s == nil {
		// The first snapshot wakes all else, but may have read the namespaces already.
		r.survey.addAfter(struct{}{}, surveyDelay)
		return
	}
	relabelled := old == nil || object == nil || !maps.Equal(old.GetLabels(), object.GetLabels()) ||
		!old.GetDeletionTimestamp().Equal(object.GetDeletionTimestamp()) ||
		old.GetAnnotations()[hnc.AnnotationSubnamespaceOf] != object.GetAnnotations()[hnc.AnnotationSubnamespaceOf]
	for _, version := range []metav1.Object{old, object} {
		if version == nil {
			continue
		}
		target := offer.Target{Kind: kind.GroupVersionKind, Object: version}
		if kind.IsPolicy() {
			r.wakePolicyTargets(version)
		}
		if s.matters(target) {
			r.wakeTarget(target)
		}
		if relabelled && kind.GroupKind() == offer.NamespaceKind {
			r.namespaceRelabelled(s, target)
		}
		if relabelled {
			r.wakeRequiring(s, kind.GroupKind())
		}
	}
}

// matters reports whether a target may have something to do with attachment. Most have not.
func (s *snapshot) matters(target offer.Target) bool {
	_, closed := target.GetAnnotations()[v1alpha1.AnnotationClosedBy]
	return closed || len(offer.Labelled(target)) > 0 || len(s.Policies(target.Ref())) > 0
}

func (r *reconciler) wakeTarget(target offer.Target) {
	r.targets.add(target.Ref())
	for _, name := range offer.Labelled(target) {
		r.offers.addAfter(name, statusDelay)
	}
}

func (r *reconciler) wakePolicyTargets(policy metav1.Object) {
	from, isCopy := offer.CopiedFrom(policy)
	if isCopy {
		r.offers.addAfter(from, statusDelay)
	}
	if isCopy || offer.IsCritical(policy) {
		for _, target := range targetsOf(policy) {
			r.targets.add(target.Ref)
		}
	}
}

// wakeRequiring wakes the offers that count the objects that lack their label. A namespace bears on them all.
func (r *reconciler) wakeRequiring(s *snapshot, kind schema.GroupKind) {
	for name, o := range s.Offers {
		if o.Spec.Required && (kind == offer.NamespaceKind || slices.Contains(o.TargetKinds(), kind)) {
			r.offers.addAfter(name, statusDelay)
		}
	}
}

// namespaceRelabelled follows a change to what consent and inheritance are decided by.
func (r *reconciler) namespaceRelabelled(s *snapshot, namespace offer.Target) {
	r.survey.addAfter(struct{}{}, surveyDelay)
	r.targets.add(namespace.Ref())
	for _, target := range s.view.indexed(byHome, namespace.GetName()) {
		r.wakeTarget(target)
	}
	for _, name := range offer.Lineage(namespace)[1:] {
		if ancestor := s.Namespace(name); ancestor != nil {
			r.wakeTarget(offer.Target{Kind: namespace.Kind, Object: ancestor})
		}
	}
	if len(offer.Labelled(namespace)) > 0 {
		r.wakeSubtree(s, namespace.GetName())
	}
}

// surveyDelay gathers a burst of changes to namespaces into one survey.
const surveyDelay = 200 * time.Millisecond

func (r *reconciler) wakeSubtree(s *snapshot, root string) {
	for _, namespace := range s.Targets(offer.NamespaceKind) {
		if _, within := namespace.GetLabels()[hnc.TreeLabel(root)]; within {
			r.targets.add(namespace.Ref())
		}
	}
}

// wakeOffer wakes an offer, whether or not it exists, and all that attaches it.
func (r *reconciler) wakeOffer(s *snapshot, name types.NamespacedName) {
	r.offers.add(name)
	for _, target := range s.Labelled(name) {
		r.targets.add(target.Ref())
		if target.Kind.GroupKind() == offer.NamespaceKind {
			r.wakeSubtree(s, target.GetName())
		}
	}
}

func (r *reconciler) wakeAll(s *snapshot) {
	if s == nil {
		return
	}
	for name := range s.Offers {
		r.wakeOffer(s, name)
	}
	for kind := range s.view.targets {
		for _, target := range s.Targets(kind) {
			if s.matters(target) {
				r.targets.add(target.Ref())
			}
		}
	}
	// A copy can outlive its target.
	for _, w := range s.view.policies {
		for _, policy := range w.List() {
			r.wakePolicyTargets(policy)
		}
	}
}
