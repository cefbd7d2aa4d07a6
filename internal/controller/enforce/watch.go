package enforce

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/frontend/exception"
)

// watch brings on a pass after each change that matters, and a compilation too if an input has changed.
func (r *Reconciler) watch(all, params cache.Cache) error {
	on := func(from cache.Cache, object client.Object, recompile bool, only ...predicate.Predicate) error {
		enqueue := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, client.Object) []struct{} {
			r.stale.CompareAndSwap(false, recompile)
			return []struct{}{{}}
		})
		return r.controller.Watch(source.TypedKind(from, object, enqueue, only...))
	}
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, replaced)
	errs := []error{
		on(params, &corev1.ConfigMap{}, true),
		on(all, &apiextensionsv1.CustomResourceDefinition{}, true, edited),
		on(all, newBylaw(exception.Kind), true, approvalMatters),
		on(all, &corev1.Namespace{}, true, r.ownerMoved()),
		r.controller.Watch(r.changed.Source(func() { r.stale.Store(true) })),
	}
	for _, kind := range bylawKinds {
		errs = append(errs, on(all, newBylaw(kind), true, edited), on(all, newBylaw(kind), false))
	}
	return errors.Join(errs...)
}

// replaced passes the update that an informer reports when it has missed a deletion and a creation.
var replaced = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() }}

// watchVersion brings on a compilation when Kubernetes has been upgraded, since a bylaw may need the new version.
func (r *Reconciler) watchVersion() manager.Runnable {
	var last string
	return follow.Every(30*time.Second, func(context.Context) error {
		if info, err := r.versions.ServerVersion(); err == nil && info.GitVersion != last {
			last = info.GitVersion
			r.changed.Raise()
		}
		return nil
	})
}
