// Package compile turns bylaws into ValidatingAdmissionPolicies.
//
// Each bylaw is parsed, and lowered to units: one for each rule, action and way of looking at a
// resource. Units are fused into groups by owner, action and resource. Each group is written as
// one policy, which is compiled again as the API server will compile it, and then bound.
package compile

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// Compile returns the policies that enforce the bylaws. A bylaw with an error is left out whole,
// and the others are compiled. The output does not depend on the order of the input.
func Compile(bylaws []Bylaw, options Options) (Output, diag.List) {
	cache := cmp.Or(options.Cache, &Cache{})
	defer cache.begin(options)()

	entries := lowerAll(bylaws, options, cache)
	var output Output
	for done := false; !done; {
		sound := slices.DeleteFunc(slices.Clone(entries), (*entry).failed)
		slices.SortFunc(sound, func(a, b *entry) int { return cmp.Compare(a.Key(), b.Key()) })
		groups := fuse(sound, options.Separate)
		policies := writeAll(groups, cache)
		if done = !blame(sound, groups, policies, cache); done {
			output = Output{Policies: assemble(groups, policies, options), NextExpiry: nextExpiry(sound)}
		}
	}

	var diagnostics diag.List
	for _, e := range entries {
		diagnostics = slices.Concat(diagnostics, e.own.diagnostics(e.Bylaw), e.lowered.diagnostics(e.Bylaw))
	}
	return output, diagnostics
}

// entry is one bylaw on its way through Compile.
type entry struct {
	Bylaw
	job     *job
	lowered *lowered
	// own holds the faults that an equal bylaw elsewhere need not share.
	own faults
}

func (e *entry) failed() bool { return e.own.failed() || e.lowered.failed() }

// job is all that lowering depends on. It leaves out the namespace, so that tenants' equal bylaws
// are lowered once. The exported fields are its key in a Cache, which holds the others constant.
type job struct {
	Name, ReportAs string
	Tenant         bool
	Spec           v1alpha1.BylawSpec
	Values         map[string]any
	Reference      reference
	// ParamsFailed is true if Values may be incomplete.
	ParamsFailed bool
	// Expired has an entry for each exception.
	Expired []bool

	catalog *schema.Catalog
	version expr.Version
	offline bool
}

func newJob(b Bylaw, options Options, f *faults) *job {
	j := &job{
		Name: b.Name, ReportAs: b.ReportedName(), Tenant: b.Namespace != "", Spec: b.Spec,
		catalog: options.Catalog, version: options.Version, offline: options.Offline,
	}
	j.Values, j.Reference = resolveParams(b, options.ConfigMaps, f)
	j.ParamsFailed = f.failed()
	for i, exception := range b.Spec.Exceptions {
		if exception.Expires != nil && options.Now.IsZero() {
			f.errorf("needs-now", specPath.Key("exceptions").Index(i).Key("expires"), "the API server has no clock, so an expiry is settled when compiling").
				remedy = "give --now, and compile again when it has passed"
		}
		j.Expired = append(j.Expired, exception.Expires != nil && !options.Now.Before(exception.Expires.Time))
	}
	return j
}

func lowerAll(bylaws []Bylaw, options Options, cache *Cache) []*entry {
	entries, results := make([]*entry, len(bylaws)), make([]func() *lowered, len(bylaws))
	first := map[string]Bylaw{}
	namePath := fieldpath.Of("metadata", "name")
	for i, b := range bylaws {
		e := &entry{Bylaw: b}
		j := newJob(b, options, &e.own)
		if other, taken := first[b.Key()]; taken {
			e.own.errorf("duplicate-policy", namePath, "another policy has this name, at %s", cmp.Or(other.Locate.At(namePath).String(), "an unknown place"))
		} else if first[b.Key()] = b; b.Name == "" {
			e.own.errorf("missing-field", namePath, "a name is required")
		}
		key, err := json.Marshal(j)
		if err != nil {
			e.own.errorf("invalid-value", specPath, "%v", err)
		}
		e.job, entries[i] = j, e
		results[i] = cache.lowered.of(digest.Of(key), func() *lowered {
			return withChecker(cache, func(checker *expr.Checker) *lowered { return lower(j, checker) })
		})
	}
	for i, result := range parallel.Call(results) {
		entries[i].lowered = result
	}
	return entries
}

func writeAll(groups []group, cache *Cache) []*written {
	results := make([]func() *written, len(groups))
	for i, g := range groups {
		results[i] = cache.written.of(g.content(), func() *written {
			if cache.offline {
				return g.write()
			}
			return withChecker(cache, g.verified)
		})
	}
	return parallel.Call(results)
}

// blame fails the bylaws whose rules the API server would not accept, and reports whether there
// were any. If no rule fails alone, all that share the policy do.
func blame(entries []*entry, groups []group, policies []*written, cache *Cache) (found bool) {
	for i, g := range groups {
		if policies[i].err == nil {
			continue
		}
		singles := make([]group, len(g.units))
		for j := range g.units {
			singles[j] = group{bucket: g.bucket, targets: g.targets, units: g.units[j : j+1]}
		}
		alone := writeAll(singles, cache)
		if !slices.ContainsFunc(alone, func(w *written) bool { return w.err != nil }) {
			alone = slices.Repeat(policies[i:i+1], len(alone))
		}
		for j, u := range g.units {
			e := entries[slices.IndexFunc(entries, func(e *entry) bool { return e.Namespace == g.owner && e.Name == u.source.Bylaw })]
			if alone[j].err != nil && !e.failed() {
				e.own.errorf("rejected-output", u.at, "Kubernetes %s would not accept the compiled rule: %v", cache.version, alone[j].err)
			}
		}
		found = true
	}
	return found
}

func nextExpiry(entries []*entry) (next time.Time) {
	for _, e := range entries {
		for i, exception := range e.Spec.Exceptions {
			if exception.Expires != nil && !e.job.Expired[i] && (next.IsZero() || exception.Expires.Time.Before(next)) {
				next = exception.Expires.Time
			}
		}
	}
	return next
}
