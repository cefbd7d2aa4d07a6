package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
)

// types holds an empty object and an empty list of each kind.
var types = map[kind]struct {
	object client.Object
	list   client.ObjectList
}{
	{validating, false}: {&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyList{}},
	{validating, true}:  {&admissionv1.ValidatingAdmissionPolicyBinding{}, &admissionv1.ValidatingAdmissionPolicyBindingList{}},
	{mutating, false}:   {&admissionv1.MutatingAdmissionPolicy{}, &admissionv1.MutatingAdmissionPolicyList{}},
	{mutating, true}:    {&admissionv1.MutatingAdmissionPolicyBinding{}, &admissionv1.MutatingAdmissionPolicyBindingList{}},
}

// store reads and writes admission policies as the Go types of v1, whichever version the cluster serves.
// Their JSON is the same.
type store struct {
	client client.Client
	cache  client.Reader
	// general is the manager's client, for other kinds.
	general client.Client
	// reader reads other kinds past the cache.
	reader client.Reader
	kinds  []kind

	mutex sync.Mutex
	// written and watched hold the resource versions of the latest write and the latest event.
	written, watched map[kind]string
}

func openStore(mgr manager.Manager, c controller.TypedController[struct{}]) (*store, error) {
	apis, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	served, err := mutatingVersion(apis)
	if err != nil {
		return nil, err
	}
	s := &store{general: mgr.GetClient(), reader: mgr.GetAPIReader(), written: map[kind]string{}, watched: map[kind]string{}}
	scheme, versions := runtime.NewScheme(), map[family]schema.GroupVersion{validating: admissionv1.SchemeGroupVersion, mutating: served}
	for k, t := range types {
		if version := versions[k.family]; !version.Empty() {
			scheme.AddKnownTypes(version, t.object, t.list)
			metav1.AddToGroupVersion(scheme, version)
			s.kinds = append(s.kinds, k)
		}
	}
	config := rest.CopyConfig(mgr.GetConfig())
	config.ContentType = runtime.ContentTypeJSON
	s.client, err = client.New(config, client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: scheme, Mapper: mgr.GetRESTMapper(), FieldOwner: v1alpha1.ControllerName})
	if err != nil {
		return nil, err
	}
	informers, err := cache.New(config, cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: scheme, Mapper: mgr.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	s.cache = informers
	return s, errors.Join(mgr.Add(informers), s.watch(informers, c), mgr.Add(follow.Every(15*time.Second, func(context.Context) error {
		if now, err := mutatingVersion(apis); err == nil && now != served {
			return errors.New("the cluster has changed the version in which it serves MutatingAdmissionPolicies")
		}
		return nil
	})))
}

// mutatingVersion returns the version in which a cluster serves MutatingAdmissionPolicies. It is empty if there is none.
func mutatingVersion(apis discovery.ServerResourcesInterface) (schema.GroupVersion, error) {
	for _, version := range []schema.GroupVersion{admissionv1.SchemeGroupVersion, admissionv1beta1.SchemeGroupVersion} {
		list, err := apis.ServerResourcesForGroupVersion(version.String())
		if client.IgnoreNotFound(err) != nil {
			return schema.GroupVersion{}, fmt.Errorf("discover %s: %w", version, err)
		}
		if err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind{family: mutating}.String() }) {
			return version, nil
		}
	}
	return schema.GroupVersion{}, nil
}

// Mutates reports whether the cluster serves MutatingAdmissionPolicies. If that changes, the manager stops.
func (s *store) Mutates() bool { return slices.Contains(s.kinds, kind{family: mutating}) }

func (s *store) watch(informers cache.Cache, c controller.TypedController[struct{}]) error {
	arrived := predicate.NewPredicateFuncs(func(object client.Object) bool {
		s.note(s.watched, object)
		return true
	})
	// The status of a policy changes after each write, and is of no interest.
	touched := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{},
		predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() }})
	enqueue := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, client.Object) []struct{} { return []struct{}{{}} })
	var errs []error
	for _, k := range s.kinds {
		errs = append(errs, c.Watch(source.TypedKind(informers, clone(types[k].object), enqueue, arrived, touched)))
	}
	return errors.Join(errs...)
}

func (s *store) note(versions map[kind]string, object client.Object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if k := fieldsOf(object).kind; !follow.Older(object.GetResourceVersion(), versions[k]) {
		versions[k] = object.GetResourceVersion()
	}
}

func (s *store) caughtUp(context.Context) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for k, version := range s.written {
		if s.watched[k] == "" || follow.Older(s.watched[k], version) {
			return false, nil
		}
	}
	return true, nil
}

// read returns what the cluster holds, after the cache has received the store's own writes.
func (s *store) read(ctx context.Context) (*live, error) {
	if err := wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, 10*time.Second, true, s.caughtUp); err != nil {
		// A watch that was broken may never show a write that someone else has undone since.
		clear(s.written)
		return nil, fmt.Errorf("wait for the controller's own watch of admission policies: %w", err)
	}
	return readLive(ctx, s.cache, s.kinds...)
}
