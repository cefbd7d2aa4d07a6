// Package migrate says whether a cluster's Kyverno or Gatekeeper can be switched off. It converts the
// engine's policies with its real settings, judges the live objects by the result, and compares that with
// what the engine itself reports. It only reads from the cluster.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// Options steers a migration.
type Options struct {
	frontend.Options
	Now time.Time
	// Folder is where the files go, for the steps to name.
	Folder string
}

// Plan is the answer. No list in it is nil.
type Plan struct {
	// Safe is true if every policy moves, something was compared, and nothing differs.
	Safe bool `json:"safe"`
	// Compared counts the verdicts on live objects that both engines gave.
	Compared    int               `json:"compared"`
	Rules       []convert.Outcome `json:"rules"`
	Differences []Difference      `json:"differences"`
	// Stale holds the verdicts that differ only from a result which is older than its object or its policy.
	Stale []Difference `json:"stale"`
	// Unreported holds the policies whose results the old engine should have published, and has not.
	Unreported []Note `json:"unreported"`
	// Unchecked holds the policies for which there is nothing to compare, such as those that mutate.
	Unchecked []Note `json:"unchecked"`
	// Keep is the smallest set of objects that the old engine still needs.
	Keep        []Note    `json:"keep"`
	Steps       []Step    `json:"steps"`
	WayBack     []Step    `json:"wayBack"`
	Diagnostics diag.List `json:"diagnostics"`

	Files []frontend.File `json:"-"`
}

// Note says something of one of the old engine's objects.
type Note struct {
	Kind   string `json:"kind"`
	Policy string `json:"policy"`
	Reason string `json:"reason"`
}

// Difference is an object on which the engines disagree.
type Difference struct {
	Policy string `json:"policy"`
	Rule   string `json:"rule,omitempty"`
	// Object is "Kind namespace/name".
	Object string `json:"object"`
	// Old and New are pass or fail. Old is none where the old engine has no result, and New may be unknown.
	Old     string `json:"old"`
	New     string `json:"new"`
	Message string `json:"message,omitempty"`
}

// Run reads the cluster, and makes the plan.
func Run(ctx context.Context, cluster *live.Cluster, options Options) (*Plan, error) {
	found, err := read(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if len(found.policies) == 0 {
		return nil, errors.New("the cluster has no policies of Kyverno or Gatekeeper")
	}
	conversion := frontend.Convert(found.objects(), found.context, options.Options, options.Now)
	plan := &Plan{
		Rules: conversion.Rules, Diagnostics: append(conversion.Diagnostics, found.diagnostics...),
		Differences: []Difference{}, Stale: []Difference{}, Unreported: []Note{}, Unchecked: []Note{}, Keep: []Note{},
	}
	if plan.Files, err = conversion.Files(); err != nil {
		return nil, err
	}
	found.assign(conversion)
	if err := compare(ctx, cluster, found, options, plan); err != nil {
		return nil, err
	}
	found.decideKept(plan, options.Version)
	plan.Safe = plan.Compared > 0 && len(plan.Differences)+len(plan.Unreported)+len(plan.Keep) == 0 && !plan.Diagnostics.Has(diag.Error)
	plan.Steps, plan.WayBack = found.steps(plan, options.Folder)
	return plan, nil
}

// assign gives each policy what became of it.
func (in *installation) assign(conversion frontend.Conversion) {
	for _, p := range in.policies {
		p.bylaws = slices.DeleteFunc(slices.Clone(conversion.Bylaws()), func(b compile.Bylaw) bool { return b.Locate.At(nil).File != p.File })
		p.outcomes = slices.DeleteFunc(slices.Clone(conversion.Rules), func(o convert.Outcome) bool { return o.Object.File != p.File })
	}
}

// decideKept decides which objects the old engine must keep.
func (in *installation) decideKept(plan *Plan, version expr.Version) {
	for _, p := range in.policies {
		for _, o := range p.outcomes {
			if o.Status == convert.Unsupported || o.Status == convert.Invalid {
				p.keep(cmp.Or(o.Rule, "it") + " cannot move: " + cmp.Or(append(o.Notes, string(o.Status))...))
			}
		}
		if p.has(func(spec v1alpha1.BylawSpec) bool { return slices.ContainsFunc(spec.Rules, v1alpha1.Rule.Mutates) }) && !in.mutates {
			p.keep("it changes objects, and this cluster of Kubernetes " + version.String() + " serves no MutatingAdmissionPolicy")
		}
	}
	in.eachNeed(func(p, needed *policy) {
		if needed.GetKind() == "PolicyException" && needed.kept != "" {
			p.keep("its " + needed.title() + " cannot move")
		}
	})
	in.eachNeed(func(p, needed *policy) {
		if p.kept != "" {
			needed.keep(p.title() + " needs it")
		}
	})
	for _, p := range in.policies {
		if p.kept != "" {
			plan.Keep = append(plan.Keep, p.note(p.kept))
		}
	}
}

func (in *installation) eachNeed(visit func(p, needed *policy)) {
	for _, p := range in.policies {
		for _, other := range in.policies {
			if p.needs(other) {
				visit(p, other)
			}
		}
	}
}
