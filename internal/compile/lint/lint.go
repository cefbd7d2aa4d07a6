// Package lint finds policies that compile, but cannot mean what their author wanted.
package lint

import (
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type linter struct {
	*policy.Policy
	*diag.Collector
}

// lints lists the lints in the order in which they run.
var lints = []func(*linter, []*view.View){(*linter).matches, (*linter).fields, (*linter).unknownKinds}

// Run applies every lint to a policy that has passed its checks.
func Run(p *policy.Policy, views []*view.View, f *diag.Collector) {
	for _, lint := range lints {
		lint(&linter{p, f}, views)
	}
}
