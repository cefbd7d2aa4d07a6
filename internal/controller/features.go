package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// shared is what the features of one manager have in common.
type shared struct {
	Options
	Servers *proof.Servers
}

// features adds the reconcilers of each feature to a manager, in this order. A process may build
// several managers in turn, so a feature keeps nothing but its metrics in package variables.
var features = []struct {
	name  string
	setUp func(context.Context, manager.Manager, *shared) error
}{}
