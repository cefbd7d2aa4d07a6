package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// expectation is what a case of a suite folder wants.
type expectation struct {
	// violates is set for a case of deny.yaml, which must break a rule, whatever the rule's action.
	violates bool
	// errorsViolate is set for Kyverno's policies, some of which rely on its taking an error for a violation.
	errorsViolate bool

	// Verdict narrows that to deny or warn.
	Verdict eval.Verdict `json:"verdict"`
	// Findings must each match a finding, and together match them all.
	Findings []expectedFinding `json:"findings"`
	// Object is what mutating rules must make of the case's.
	Object map[string]any `json:"object"`
	// Generated must be exactly the objects that the controller would make.
	Generated []map[string]any `json:"generated"`
}

// expectedFinding matches a finding in the fields that it has.
type expectedFinding struct {
	Policy string `json:"policy"`
	Rule   string `json:"rule"`
	Path   string `json:"path"`
	// Result is error for a rule that cannot be evaluated. Without it, only a violation matches.
	Result eval.Outcome `json:"result"`
	// Message may be any part of the finding's.
	Message string `json:"message"`
}

func (e expectedFinding) matches(f check.Finding) bool {
	return (e.Result == f.Result || e.Result == "" && f.Result != eval.Error) && (e.Policy == "" || e.Policy == f.Policy) && (e.Rule == "" || e.Rule == f.Rule) &&
		(e.Path == "" || e.Path == f.Path) && strings.Contains(f.Message, e.Message)
}

func (e expectation) compare(object check.Object) (Status, string) {
	if e.Generated != nil {
		if status, reason := compareGenerated(e.Generated, object.Generated); status != Passed {
			return status, reason
		}
	}
	violated := slices.ContainsFunc(object.Findings, func(f check.Finding) bool { return f.Verdict() == eval.Deny || f.Verdict() == eval.Warn })
	differs := ""
	if e.Object != nil {
		differs = difference(objectOf(e.Object), object.Mutated, func(value any) any { return value })
	}
	switch {
	case !e.violates && violated:
		return Failed, "it should be allowed, but breaks a rule"
	case object.Verdict == eval.Unknown && (!violated || e.Verdict != ""):
		return Undecided, "the verdict is not known offline"
	case e.violates && !violated:
		return Failed, "it should break a rule, but is allowed"
	case e.violates && !e.errorsViolate && onlyErrors(object) && !slices.ContainsFunc(e.Findings, func(f expectedFinding) bool { return f.Result == eval.Error }):
		return Failed, "it should break a rule, but a rule cannot be evaluated on it"
	case e.Verdict != "" && e.Verdict != object.Verdict:
		return Failed, fmt.Sprintf("the verdict should be %s, but is %s", e.Verdict, object.Verdict)
	case differs != "":
		return Failed, differs
	case e.Findings != nil:
		return e.compareFindings(object.Findings)
	case e.violates && onlyMisspelt(object):
		return Failed, "it should break a rule, but is only invalid for its kind"
	}
	return Passed, ""
}

// onlyErrors tells a case that would pass by a slip in the policy.
func onlyErrors(object check.Object) bool {
	return !slices.ContainsFunc(object.Findings, func(f check.Finding) bool { return f.Result == eval.Fail })
}

// onlyMisspelt tells a case that would pass by a slip in the case itself. A custom resource is
// different, since its CRD may be what the suite tests.
func onlyMisspelt(object check.Object) bool {
	builtIn := slices.ContainsFunc(schema.BuiltIn().Kinds(), func(k schema.Kind) bool {
		return k.Kind == object.Kind && k.GroupVersion().String() == object.APIVersion
	})
	return builtIn && !slices.ContainsFunc(object.Findings, func(f check.Finding) bool { return f.Policy != check.SchemaPolicy && f.Verdict() != eval.Allow })
}

func (e expectation) compareFindings(findings []check.Finding) (Status, string) {
	for _, expected := range e.Findings {
		if !slices.ContainsFunc(findings, expected.matches) {
			missing := eval.Finding{Policy: expected.Policy, Rule: expected.Rule, Path: expected.Path, Message: expected.Message}
			return Failed, "an expected finding is missing: " + missing.String()
		}
	}
	for _, f := range findings {
		if !slices.ContainsFunc(e.Findings, func(expected expectedFinding) bool { return expected.matches(f) }) {
			return Failed, "a finding is not expected: " + f.String()
		}
	}
	return Passed, ""
}
