package audit

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// maxLocalFeeds bounds the watches of one kind in single namespaces. Past it, one watch of the whole
// cluster is cheaper, though it receives objects that it then drops.
const maxLocalFeeds = 32

// feeds starts feeds as they are needed, and is safe for concurrent use.
type feeds struct {
	// ctx outlives the reconciliation that starts a feed.
	ctx     context.Context
	cluster *live.Cluster
	// namespaces is the manager's cache.
	namespaces client.Reader
	// changed is called with the namespace of each object that comes, changes or goes.
	changed func(namespace string)

	// granting is held while role is written.
	granting sync.Mutex
	role     rights.Role

	mutex sync.Mutex
	// rules are those that the running feeds are for.
	rules *rules
	// running holds each kind's feeds by their namespace, which is empty for one of the whole cluster.
	running map[runtimeschema.GroupKind]map[string]*feed
}

// current returns the latest rules, or nil before the first.
func (s *feeds) current() *rules {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.rules
}

// of returns a feed with the objects of a kind in a namespace, which may keep more than was asked for. For rules that
// have been replaced it starts none and returns nil, since their kind may have a version that is no longer served.
func (s *feeds) of(asking *rules, kind *ownership.Kind, namespace string, whole bool) *feed {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	name := kind.GroupKind()
	for _, f := range []*feed{s.running[name][""], s.running[name][namespace]} {
		if f != nil && (!whole || f.keeps(namespace)) {
			return f
		}
	}
	f := &feed{kind: kind, whole: whole, prepare: s.grant}
	switch {
	case asking != s.rules:
		return nil
	case namespace == "":
	case asking.everywhere.Has(name):
		f.whole = true
	case len(s.running[name]) < maxLocalFeeds || s.running[name][namespace] != nil:
		f.namespace = namespace
	default:
		f.whole, f.only = true, s.governing(name).Insert(namespace)
	}
	for _, old := range s.running[name] {
		if f.namespace == "" || f.namespace == old.namespace {
			s.stop(old)
		}
	}
	if s.running[name] == nil {
		s.running[name] = map[string]*feed{}
	}
	s.running[name][f.namespace] = s.start(f)
	return f
}

// governing returns the namespaces in which a kind is judged. One that it misses gets a feed of its own.
func (s *feeds) governing(kind runtimeschema.GroupKind) sets.Set[string] {
	var all corev1.NamespaceList
	utilruntime.HandleError(s.namespaces.List(s.ctx, &all, client.UnsafeDisableDeepCopy))
	governed := sets.New[string]()
	for _, namespace := range all.Items {
		if s.rules.governedIn(namespace.Labels).Has(kind) {
			governed.Insert(namespace.Name)
		}
	}
	return governed
}

// stop ends a feed. Its namespaces are looked at again, since the next feed will not tell of what went in between.
func (s *feeds) stop(f *feed) {
	f.Stop()
	name := f.kind.GroupKind()
	if delete(s.running[name], f.namespace); len(s.running[name]) == 0 {
		delete(s.running, name)
	}
	s.changed(f.namespace)
	for namespace := range f.only {
		s.changed(namespace)
	}
}

// serve replaces the rules, and stops the feeds that the new ones do not need.
func (s *feeds) serve(fresh *rules) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rules = fresh
	for _, ofKind := range s.running {
		for _, f := range ofKind {
			if !fresh.needs(f) {
				s.stop(f)
			}
		}
	}
}

// release stops the feeds of one namespace that its survey did not use, or used only for names while they keep more.
func (s *feeds) release(namespace string, usedWhole map[*feed]bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, ofKind := range s.running {
		f := ofKind[namespace]
		if whole, used := usedWhole[f]; f != nil && namespace != "" && (!used || f.whole && !whole) {
			s.stop(f)
		}
	}
}

// grant gives the controller the right to read the kinds that are judged or followed, and no others. If it
// cannot, a feed goes on all the same: it fails only if no other role allows it.
func (s *feeds) grant(ctx context.Context) {
	s.granting.Lock()
	defer s.granting.Unlock()
	if err := s.role.Set(ctx, rights.Rules(rights.Read, s.resources()...)); err != nil && ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "cannot set the rights for reports")
	}
}

func (s *feeds) resources() (all []runtimeschema.GroupResource) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, kind := range s.rules.judged {
		all = append(all, runtimeschema.GroupResource{Group: kind.Group, Resource: kind.Resource})
	}
	for _, ofKind := range s.running {
		for _, f := range ofKind {
			all = append(all, runtimeschema.GroupResource{Group: f.kind.Group, Resource: f.kind.Resource})
		}
	}
	return all
}
