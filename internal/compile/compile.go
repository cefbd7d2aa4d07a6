// Package compile turns bylaws into the objects that an API server enforces. It is the driver:
// stages.go lists the stages, and each is a package below this one.
//
// A bylaw is parsed to a policy.Policy, checked against the kinds that it matches, and lowered to
// units: one for each rule, action and view of a resource. Units are fused into groups by owner,
// action and resource. Each group is written as one policy of the resulting admission.Set.
package compile

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/parse"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/parallel"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Compile returns the policies that enforce the bylaws. A bylaw with an error is left out whole,
// and the others are compiled. The output does not depend on the order of the input.
func Compile(bylaws []Bylaw, options Options) (Output, diag.List) {
	r := compile(bylaws, options)
	return r.output, r.diagnostics()
}

func (r *run) diagnostics() diag.List {
	var diagnostics diag.List
	for _, e := range r.entries {
		diagnostics = slices.Concat(diagnostics, e.own.Diagnostics(e.Key(), e.Locate), e.job.faults.Diagnostics(e.Key(), e.Locate))
	}
	return diagnostics
}

// run is one call of Compile.
type run struct {
	Options
	// entries has one for each bylaw, and sound holds those without errors, in the order of their keys.
	entries, sound []*entry
	groups         []fuse.Group
	mutationGroups []fuse.Group
	output         Output
}

// entry is one bylaw on its way through a run.
type entry struct {
	Bylaw
	job *job
	// own holds the faults that an equal bylaw elsewhere need not share.
	own diag.Collector
}

func (e *entry) failed() bool { return e.own.Failed() || e.job.faults.Failed() }

// job is what the stages make of one input. Equal bylaws and later runs share it, so it never
// changes once its stages have run.
type job struct {
	input   policy.Input
	checker *expr.Checker
	faults  diag.Collector
	// found holds the faults by the name of the stage that found them.
	found map[string][]*diag.Fault

	policy     *policy.Policy
	views      []*view.View
	generator  *admission.Generator
	index      index.Plan
	placements []lower.Placement
}

func compile(bylaws []Bylaw, options Options) *run {
	options.Cache = cmp.Or(options.Cache, &Cache{})
	defer options.Cache.begin(options)()

	r := &run{Options: options, entries: runEach(bylaws, options)}
	// A stage may find a fault in a bylaw that others share a policy with. They are then compiled again without it.
	for again := true; again; again = slices.ContainsFunc(r.sound, (*entry).failed) {
		r.sound = slices.DeleteFunc(slices.Clone(r.entries), (*entry).failed)
		slices.SortFunc(r.sound, func(a, b *entry) int { return cmp.Compare(a.Key(), b.Key()) })
		r.output = Output{NextExpiry: nextExpiry(r.sound)}
		for _, s := range stages {
			if s.all != nil {
				s.all(r)
			}
		}
	}
	return r
}

// runEach takes each bylaw through the stages that work on one.
func runEach(bylaws []Bylaw, options Options) []*entry {
	entries, jobs := make([]*entry, len(bylaws)), make([]func() *job, len(bylaws))
	first := map[string]Bylaw{}
	namePath := fieldpath.Of("metadata", "name")
	for i, b := range bylaws {
		e := &entry{Bylaw: b}
		input := inputOf(b, options, &e.own)
		if other, taken := first[b.Key()]; taken {
			e.own.Errorf("duplicate-policy", namePath, "another policy has this name, at %s", cmp.Or(other.Locate.At(namePath).String(), "an unknown place"))
		} else if first[b.Key()] = b; b.Name == "" {
			e.own.Errorf("missing-field", namePath, "a name is required")
		}
		key, err := json.Marshal(input)
		if err != nil {
			e.own.Errorf("invalid-value", policy.SpecPath, "%v", err)
		}
		entries[i], jobs[i] = e, options.Cache.jobs.of(digest.Of(key), func() *job {
			return withChecker(options.Cache, func(checker *expr.Checker) *job { return runJob(input, checker) })
		})
	}
	for i, j := range parallel.Call(jobs) {
		entries[i].job = j
	}
	return entries
}

func runJob(input policy.Input, checker *expr.Checker) (j *job) {
	j = &job{input: input, checker: checker, found: map[string][]*diag.Fault{}}
	defer func() {
		j.checker = nil // It was only lent.
		// One bylaw must not end the controller that compiles everybody's.
		if cause := recover(); cause != nil {
			j.faults.Errorf("internal-error", policy.SpecPath, "the compiler failed: %v", cause).Remedy = "please report this, with the bylaw"
		}
	}()
	for _, s := range stages {
		if s.each != nil && (s.tolerant || !j.faults.Failed()) {
			before := len(j.faults.Faults)
			s.each(j)
			j.found[s.name] = j.faults.Faults[before:]
		}
	}
	return j
}

func inputOf(b Bylaw, options Options, f *diag.Collector) policy.Input {
	in := policy.Input{
		Name: b.Name, ReportAs: b.ReportedName(), Tenant: b.Namespace != "", Attached: b.AttachedBy != "", Spec: b.Spec, Trees: b.Trees, Lenient: b.Lenient,
		Catalog: options.Catalog, Version: options.Version, Offline: options.Offline, Preview: options.Preview,
	}
	// A Bylaw governs its whole subtree anyway, so it can name its own namespace only to leave out the rest.
	in.Subnamespaces = options.Subnamespaces && !slices.Equal(b.Spec.Match.Namespaces, []string{b.Namespace})
	in.Values, in.Reference = parse.Params(b, options.ConfigMaps, f)
	in.ParamsFailed = f.Failed()
	in.Timeless = options.Now.IsZero()
	for _, exception := range b.Spec.Exceptions {
		in.Expired = append(in.Expired, exception.Expires != nil && !options.Now.Before(exception.Expires.Time))
	}
	return in
}

func nextExpiry(entries []*entry) (next time.Time) {
	for _, e := range entries {
		for i, exception := range e.Spec.Exceptions {
			if exception.Expires != nil && !e.job.input.Expired[i] && (next.IsZero() || exception.Expires.Time.Before(next)) {
				next = exception.Expires.Time
			}
		}
	}
	return next
}
