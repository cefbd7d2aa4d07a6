package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/controller/attach"
	"github.com/bylaw-dev/bylaw/internal/controller/audit"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/generate"
	"github.com/bylaw-dev/bylaw/internal/controller/hierarchy"
	"github.com/bylaw-dev/bylaw/internal/controller/lookup"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// shared is what the features of one manager have in common.
type shared struct {
	Options
	Servers *proof.Servers
	// Enforcer and Indexes are nil without the feature enforce.
	Enforcer *enforce.Reconciler
	Indexes  *lookup.Keeper
	// Generator is nil without the feature generate.
	Generator *generate.Controller
}

// features adds the reconcilers of each feature to a manager, in this order. A process may build
// several managers in turn, so a feature keeps nothing but its metrics in package variables.
var features = []struct {
	name  string
	setUp func(context.Context, manager.Manager, *shared) error
}{
	{install.Enforce, setUpEnforce},
	{install.Generate, setUpGenerate},
	{install.Audit, setUpAudit},
	{install.Hierarchy, setUpHierarchy},
	{install.Attach, setUpAttach},
}

func setUpGenerate(_ context.Context, mgr manager.Manager, s *shared) (err error) {
	s.Generator, err = generate.Setup(mgr, s.Enforcer)
	return err
}

func setUpAudit(_ context.Context, mgr manager.Manager, s *shared) error {
	return audit.Setup(mgr, s.Enforcer, s.Indexes, s.Generator)
}

func setUpAttach(_ context.Context, mgr manager.Manager, s *shared) error {
	return attach.Setup(mgr, s.Enforcer, s.CloseAfter)
}

func setUpEnforce(_ context.Context, mgr manager.Manager, s *shared) (err error) {
	caps := enforce.Caps{Bylaws: s.BylawsPerTree, Bytes: s.BytesPerTree}
	s.Enforcer, err = enforce.Setup(mgr, enforce.Options{Servers: s.Servers, Guards: s.Guards, Caps: caps, GuardedTrees: s.Has(install.Hierarchy)})
	if err == nil && !s.Has(install.Generate) {
		err = generate.SetupOff(mgr, s.Enforcer)
	}
	if err == nil {
		s.Indexes, err = lookup.Setup(mgr, s.Enforcer)
	}
	return err
}

func setUpHierarchy(_ context.Context, mgr manager.Manager, s *shared) error {
	if s.Enforcer == nil { // Otherwise that looks out for a restore of etcd.
		if _, err := follow.WatchHistory(mgr, corev1.SchemeGroupVersion.WithKind("Namespace"), v1alpha1.SystemNamespace); err != nil {
			return err
		}
	}
	return hierarchy.Setup(mgr, s.Tree, s.Enforcer)
}
