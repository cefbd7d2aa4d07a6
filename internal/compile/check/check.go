// Package check holds a policy against the kinds that it matches, and finds what cannot be compiled.
package check

import (
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type checker struct {
	*policy.Policy
	*diag.Collector
}

// checks lists the checks in the order in which they run.
var checks = []func(*checker, []*view.View){(*checker).tenant, (*checker).fields, (*checker).changes}

// Run applies every check.
func Run(p *policy.Policy, views []*view.View, f *diag.Collector) {
	for _, check := range checks {
		check(&checker{p, f}, views)
	}
}
