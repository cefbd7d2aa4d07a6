// Package lint finds the parts of a policy that would compile, but can never match, never refuse
// or never be evaluated. Such a policy would be proven to be enforced, and protect nothing.
package lint

import (
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type linter struct {
	*policy.Policy
	*diag.Collector
	views   []*view.View
	checker *expr.Checker
}

// lints lists the lints in the order in which they run.
var lints = []func(*linter){
	(*linter).kinds, (*linter).namespaces, (*linter).exemptions,
	(*linter).keywords, (*linter).operations, (*linter).params, (*linter).types, (*linter).subresources,
}

// Run applies every lint to a policy that has passed its checks. If the policy is lenient, or asks
// for `lint: Warn`, all that they find is a warning.
func Run(p *policy.Policy, views []*view.View, checker *expr.Checker, f *diag.Collector) {
	before := len(f.Faults)
	for _, lint := range lints {
		lint(&linter{p, f, views, checker})
	}
	if p.Lenient || p.Spec.Lint == v1alpha1.LintWarn {
		for _, fault := range f.Faults[before:] {
			fault.Severity = diag.Warning
		}
	}
}
