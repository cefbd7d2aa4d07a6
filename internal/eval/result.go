package eval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Result is the judgement of one request.
type Result struct {
	Verdict Verdict
	// Findings are ordered by policy, then as the policy's rules are.
	Findings []Finding
	// Assumptions holds what the verdict rests on although nobody supplied it.
	Assumptions []Assumption
}

// Verdict is what becomes of a request.
type Verdict string

// The verdicts, from the mildest up.
const (
	// Allow admits the request in silence.
	Allow Verdict = "allow"
	// Warn admits the request, although it breaks a Warn or Audit rule, or one cannot be evaluated.
	Warn Verdict = "warn"
	// Unknown means that nothing is known to refuse the request, and that some rule cannot be decided offline.
	Unknown Verdict = "unknown"
	// Deny refuses the request.
	Deny Verdict = "deny"
)

var severity = []Verdict{Allow, Warn, Unknown, Deny}

// Outcome says why a rule did not pass.
type Outcome string

// The outcomes.
const (
	// Fail means that the rule is broken.
	Fail Outcome = "fail"
	// Error means that the API server could not evaluate the rule either.
	Error Outcome = "error"
	// Undecided means that the rule needs what only a cluster has.
	Undecided Outcome = "unknown"
)

// Finding is one rule that did not pass, at one place.
type Finding struct {
	// Policy is the name to report. It is that of the bylaw, unless the bylaw asks for another.
	Policy string `json:"policy"`
	// Owner is the namespace of a Bylaw. It is empty for a policy of the cluster.
	Owner string `json:"policyNamespace,omitempty"`
	// Bylaw is the name of the bylaw that holds the rule. It is empty for a native policy.
	Bylaw  string          `json:"-"`
	Rule   string          `json:"rule"`
	Action v1alpha1.Action `json:"action"`
	Result Outcome         `json:"result"`
	// Ignored marks an error that the policy lets pass, by onError or failurePolicy. The API server says nothing of it.
	Ignored bool `json:"ignored,omitempty"`
	// Path leads to the value at fault. It is empty for the whole object.
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Verdict returns the verdict on a request that has this finding alone.
func (f Finding) Verdict() Verdict {
	switch {
	case f.Ignored && f.Action == v1alpha1.Enforce:
		return Allow
	case f.Result == Undecided:
		return Unknown
	case f.Action == v1alpha1.Enforce:
		return Deny
	}
	return Warn
}

// ID returns "policy/rule", after the namespace of a Bylaw.
func (f Finding) ID() string { return join("/", f.Owner, f.Policy, f.Rule) }

// String returns the finding as a refusal words it: "policy/rule: path: message".
func (f Finding) String() string { return join(": ", f.ID(), f.Path, f.Message) }

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// Decide returns the verdict on a request with these findings.
func Decide(findings []Finding) Verdict {
	worst := 0
	for _, f := range findings {
		worst = max(worst, slices.Index(severity, f.Verdict()))
	}
	return severity[worst]
}

func compareFindings(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Bylaw, b.Bylaw))
}
