package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile/check"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/generating"
	"github.com/bylaw-dev/bylaw/internal/compile/lint"
	"github.com/bylaw-dev/bylaw/internal/compile/lookup"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/parse"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// stage is one step of the compiler. Those with `each` come first, and work on one bylaw: in
// parallel, and only if the cache lacks it. Those with `all` then work on the sound bylaws together.
type stage struct {
	name string
	each func(*job)
	// tolerant lets `each` run after an error, so that one run finds as many as it can.
	tolerant bool
	all      func(*run)
	// show prints the result.
	show func(*run) string
}

// stages lists the stages in the order in which they run.
var stages = []stage{
	{
		name: "parse", tolerant: true,
		each: func(j *job) { j.policy = parse.Parse(j.input, j.checker, &j.faults) },
		show: showEach(func(j *job) string { return fmt.Sprint(j.policy) }),
	},
	{
		name: "view", tolerant: true,
		each: func(j *job) { j.views = view.All(j.policy, &j.faults) },
		show: showEach(func(j *job) string {
			return joined(j.views, func(v *view.View) string { return j.input.Name + ": " + v.Describe() + "\n" })
		}),
	},
	{
		name: "check", tolerant: true,
		each: func(j *job) { check.Run(j.policy, j.views, &j.faults) },
		show: showFaults("check"),
	},
	{
		name: "lint",
		each: func(j *job) { lint.Run(j.policy, j.views, j.checker, &j.faults) },
		show: showFaults("lint"),
	},
	{
		name: "generating",
		each: func(j *job) { j.generator = generating.Compile(j.policy, &j.faults) },
		all:  (*run).collectGenerators,
		show: func(r *run) string { return joined(r.output.Generators, (*admission.Generator).String) },
	},
	{
		name: "lookup",
		each: func(j *job) { j.index = lookup.Run(j.policy, j.views, &j.faults) },
		all:  (*run).listIndexes,
		show: showEach(func(j *job) string { return j.input.Name + ": " + j.index.JSON() + "\n" }),
	},
	{
		name: "lower",
		each: func(j *job) { j.placements = lower.Lower(j.policy, j.views, j.checker, &j.faults) },
		show: showEach(func(j *job) string { return joined(j.placements, lower.Placement.String) }),
	},
	{
		name: "fuse",
		all:  (*run).fuse,
		show: func(r *run) string { return joined(r.groups, fuse.Group.String) },
	},
	{
		name: "validating",
		all:  (*run).writeValidating,
		show: func(r *run) string { return joined(r.output.Policies, admission.Policy.String) },
	},
	{
		name: "mutating",
		all:  (*run).writeMutating,
		show: func(r *run) string { return joined(r.output.Mutating, admission.MutatingPolicy.String) },
	},
}

// Stages returns the names of the stages, in order.
func Stages() []string {
	names := make([]string, len(stages))
	for i, s := range stages {
		names[i] = s.name
	}
	return names
}

// Show compiles the bylaws, and prints the result of one of the Stages. The text is for people, and may change.
func Show(name string, bylaws []Bylaw, options Options) (string, diag.List, error) {
	i := slices.Index(Stages(), name)
	if i < 0 {
		return "", nil, fmt.Errorf("%q is not one of the stages %s", name, strings.Join(Stages(), ", "))
	}
	r := compile(bylaws, options)
	return stages[i].show(r), r.diagnostics(), nil
}

func showEach(show func(*job) string) func(*run) string {
	return func(r *run) string { return joined(r.entries, func(e *entry) string { return show(e.job) }) }
}

// showFaults prints the faults that a stage found.
func showFaults(name string) func(*run) string {
	return showEach(func(j *job) string {
		return joined(j.found[name], func(f *diag.Fault) string {
			return fmt.Sprintf("%s: %s %s: %s: %s\n", j.input.Name, f.Severity, f.ID, f.At, f.Message)
		})
	})
}

func joined[T any](items []T, show func(T) string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(show(item))
	}
	return text.String()
}
