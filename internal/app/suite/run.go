package suite

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// Status is how a case or a suite came out.
type Status string

// The statuses.
const (
	Passed Status = "pass"
	Failed Status = "fail"
	// Undecided is for a case whose verdict only a cluster could give.
	Undecided Status = "unknown"
	// Skipped is for what needs a rule that cannot be translated.
	Skipped Status = "skip"
	// Broken is for a suite that cannot be run.
	Broken Status = "error"
)

// Options says how to run suites.
type Options struct {
	Version expr.Version
	Now     time.Time
	// SkipUnsupported runs a suite without the rules that cannot be translated.
	SkipUnsupported bool
}

// Result is how a suite came out.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Cases and Diagnostics are never nil.
	Cases       []CaseResult `json:"cases"`
	Diagnostics diag.List    `json:"diagnostics"`
}

// CaseResult is how a case came out.
type CaseResult struct {
	Name string `json:"name"`
	diag.Position
	Status Status       `json:"status"`
	Reason string       `json:"reason,omitempty"`
	Object check.Object `json:"object"`
}

// RunAll runs suites on all processors, and returns their results in the same order.
func RunAll(suites []Suite, options Options) []Result {
	return parallel.Map(suites, func(s Suite) Result { return s.Run(options) })
}

// Run judges each case alone.
func (s Suite) Run(options Options) Result {
	checker, faults := s.checker(Given{}, options)
	if slices.ContainsFunc(s.Cases, func(c Case) bool { return c.Given != nil }) {
		// The cases have values in place of what the policies look up.
		faults = slices.DeleteFunc(faults, func(d diag.Diagnostic) bool { return d.ID == check.AssumedNoObjects })
	}
	result := Result{Name: s.Name, Status: Broken, Cases: []CaseResult{}, Diagnostics: diag.List{}}
	result.Diagnostics = append(result.Diagnostics, slices.Concat(s.Diagnostics, faults, s.faults(checker))...)
	partial := result.Diagnostics.Has(diag.Unsupported)
	if result.Diagnostics.Has(diag.Error) || partial && !options.SkipUnsupported {
		return result
	}

	var assumed []eval.Assumption
	checkerFor := s.checkers(checker, options)
	for _, c := range s.Cases {
		ran := c.run(checker.Set(), checkerFor)
		// Without some rule, only a finding that should not be there proves anything.
		if partial && c.Precheck == nil && (checker.Policies().Count == 0 || ran.Status == Failed && len(ran.Object.Findings) == 0) {
			ran.Status, ran.Reason = Skipped, "it needs a rule that cannot be translated"
		}
		result.Cases, assumed = append(result.Cases, ran), append(assumed, ran.Object.Assumptions...)
	}
	if slices.ContainsFunc(s.Cases, func(c Case) bool { return c.Request.User != nil }) {
		// The author has thought of users, and means the other cases for an ordinary one.
		assumed = slices.DeleteFunc(assumed, func(a eval.Assumption) bool { return a.Topic == eval.AssumedUser })
	}
	for _, d := range eval.Describe(assumed) {
		d.File, d.Remedy = s.Name, remedies[eval.Topic(d.ID)]
		result.Diagnostics = append(result.Diagnostics, d)
	}
	result.Status = worst(result.Cases)
	if partial && checker.Policies().Count == 0 {
		result.Status = Skipped
	}
	return result
}

func (s Suite) checker(given Given, options Options) (*check.Checker, diag.List) {
	translation := convert.Options{Version: options.Version, Now: options.Now, AsWritten: true, Values: given.Values}
	translation.Unchecked = slices.ContainsFunc(s.Cases, func(c Case) bool { return c.Request.Stored })
	policies := slices.DeleteFunc(slices.Clone(s.Policies), func(o *manifest.Object) bool { return slices.Contains(given.Without, o) })
	return check.New(frontend.Load(policies, slices.Concat(s.With, given.With), frontend.Options{Options: translation}), options.Now)
}

// checkers returns a function that gives the checker for a case. Cases with equal values share one.
func (s Suite) checkers(plain *check.Checker, options Options) func(*Given) (*check.Checker, diag.List) {
	known := map[string]func() (*check.Checker, diag.List){}
	return func(given *Given) (*check.Checker, diag.List) {
		if given == nil {
			return plain, nil
		}
		key := fmt.Sprintf("%#v %d", given.Values, len(given.Without))
		if known[key] == nil {
			known[key] = sync.OnceValues(func() (*check.Checker, diag.List) { return s.checker(*given, options) })
		}
		return known[key]()
	}
}

// remedies says how a suite supplies what was assumed.
var remedies = map[eval.Topic]string{
	eval.AssumedNamespace: "put it in " + frontend.SuiteContext,
	eval.AssumedNoParams:  "put them in " + frontend.SuiteContext,
	eval.AssumedKind:      "put the CRD in " + frontend.SuiteContext,
	eval.AssumedUser:      "name the user in a Case",
}

// faults finds what would let a suite pass without testing what it seems to.
func (s Suite) faults(checker *check.Checker) (faults diag.List) {
	judges := len(s.Cases) == 0 || slices.ContainsFunc(s.Cases, func(c Case) bool { return c.Expect != nil })
	if judges && len(s.Diagnostics) == 0 && !slices.ContainsFunc(s.Policies, frontend.Judges) {
		faults = append(faults, diag.Diagnostic{
			ID: "no-policy", Severity: diag.Error, Position: diag.Position{File: s.Name}, Message: "the suite has no policy and no CRD",
		})
	}
	for _, c := range s.Cases {
		if r := c.Request; r.Resource != "" && !checker.Serves(r.Resource, cmp.Or(r.Object, r.Old)) {
			faults = append(faults, diag.Diagnostic{
				ID: "invalid-case", Severity: diag.Error, Position: c.Position, Path: "resource",
				Message: r.Resource + " is no subresource that takes a " + cmp.Or(r.Object, r.Old).GetKind(),
				Remedy:  "write a plural and a subresource, such as pods/ephemeralcontainers",
			})
		}
	}
	return faults
}

func (c Case) run(set *frontend.Set, checkerFor func(*Given) (*check.Checker, diag.List)) CaseResult {
	unjudged := func(status Status, reason string) CaseResult {
		return CaseResult{Name: c.Name, Position: c.Position, Status: status, Reason: reason, Object: check.Object{Findings: []check.Finding{}}}
	}
	if c.Precheck != nil {
		if status, reason := c.Precheck(set); status != "" {
			return unjudged(status, reason)
		}
	}
	checker, faults := checkerFor(c.Given)
	if i := slices.IndexFunc(faults, func(d diag.Diagnostic) bool { return d.Severity == diag.Error }); i >= 0 {
		return unjudged(Failed, "with the case's values the policy is invalid: "+faults[i].Message)
	}
	object := checker.Judge(c.Request)
	status, reason := c.Expect(object)
	return CaseResult{
		Name: cmp.Or(c.Name, object.Title()), Position: cmp.Or(c.Position, object.Position()),
		Status: status, Reason: reason, Object: object,
	}
}

func worst(cases []CaseResult) Status {
	for _, status := range []Status{Failed, Undecided, Passed, Skipped} {
		if slices.ContainsFunc(cases, func(c CaseResult) bool { return c.Status == status }) {
			return status
		}
	}
	return Passed
}
